//! The profiler's own calls of the driver, which CUPTI reports along with the program's.

use std::collections::BTreeMap;

use tickscope_core::Ticks;

use super::decode::Report;
use crate::platform::clock;
use crate::platform::os::{self, PerProcess};

/// The most intervals of our own driver calls to keep. At this many, they are forgotten.
const KEPT_SPANS: usize = 1 << 14;

/// The end of each span of such calls, by its thread and its start.
static SPANS: PerProcess<BTreeMap<(u32, Ticks), Ticks>> = PerProcess::empty();

/// Runs `calls`, which must be the profiler's own work, and keeps them out of the profile.
pub(in crate::bridge::cuda) fn unlisted<R>(calls: impl FnOnce() -> R) -> R {
    let key = (os::describe_thread(true, |id, _| id), clock::now());
    let end_at = |end| {
        if let Some(mut spans) = SPANS.lock() {
            let spans = spans.get_or_insert_default();
            if spans.len() == KEPT_SPANS {
                spans.clear();
            }
            spans.insert(key, end);
        }
    };
    // The first call may be reported before the last returns.
    end_at(Ticks(u64::MAX));
    let result = calls();
    end_at(clock::now());
    result
}

pub(super) fn remove_from(reports: &mut Vec<Report>) {
    if let Some(spans) = SPANS.lock().as_deref().and_then(Option::as_ref) {
        reports.retain(|report| {
            let Report::Call(call) = report else { return true };
            let thread = call.thread_id;
            let latest = spans.range((thread, Ticks(0))..=(thread, call.start)).next_back();
            latest.is_none_or(|(_, end)| *end < call.start)
        });
    }
}
