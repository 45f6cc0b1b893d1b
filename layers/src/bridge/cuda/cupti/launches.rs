//! The calls that have launched work which has not been reported yet.

use std::collections::BTreeMap;

use tickscope_core::Ticks;
use tickscope_core::gpu::Caller;

use super::decode::Correlation;

/// Far more than can wait in CUPTI's buffers. Some calls never get work: those that fail, or are captured.
const MAX_KEPT: usize = 1 << 20;

/// How much work a function launches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Yield {
    Nothing,
    OneKernel,
    /// As a graph does, or a copy that the driver makes in stages.
    Any,
}

impl Yield {
    pub(super) fn of(function: &str) -> Self {
        let has = |part| function.contains(part);
        if has("Launch") && has("Kernel") && !has("MultiDevice") {
            Self::OneKernel
        } else if has("Launch") || has("Memcpy") || has("Memset") {
            Self::Any
        } else {
            Self::Nothing
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) caller: Caller,
    pub(super) start: Ticks,
    pub(super) is_recorded: bool,
    pub(super) yields: Yield,
}

#[derive(Default)]
pub(super) struct Launches(BTreeMap<Correlation, Launch>);

impl Launches {
    pub(super) fn add(&mut self, correlation: Correlation, launch: Launch) {
        if launch.yields != Yield::Nothing {
            if self.0.len() == MAX_KEPT {
                self.0.pop_first();
            }
            self.0.insert(correlation, launch);
        }
    }

    /// The launch of a piece of work, which is forgotten if it can have no other.
    pub(super) fn take(&mut self, correlation: Correlation) -> Option<Launch> {
        let launch = *self.0.get(&correlation)?;
        if launch.yields == Yield::OneKernel {
            self.0.remove(&correlation);
        }
        Some(launch)
    }

    pub(super) fn forget_before(&mut self, time: Ticks) {
        // Ids rise with time, until they wrap.
        while self.0.first_key_value().is_some_and(|(_, launch)| launch.start < time) {
            self.0.pop_first();
        }
        while self.0.last_key_value().is_some_and(|(_, launch)| launch.start < time) {
            self.0.pop_last();
        }
    }
}
