//! How a process was observed, and what it had loaded.

use tickscope_core::capture::observation::{self, Sources};

use super::load::Load;

/// How a process was observed.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Where its waits and samples come from.
    pub sources: Sources,
    /// Why any of those is not the best one; or nothing.
    pub remark: String,
    /// What it had loaded, in the order in which that was seen.
    pub modules: Vec<Module>,
    /// Present if it is firmware.
    pub load: Option<Load>,
}

/// As [`observation::Module`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Module {
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    pub build_id: Vec<u8>,
    pub path: String,
}

impl Module {
    pub(crate) fn of(
        observation::Module { start, end, bias, build_id, path }: observation::Module<'_>,
    ) -> Self {
        Self { start, end, bias, build_id: build_id.into(), path: path.into() }
    }

    pub(crate) fn saved(&self) -> observation::Module<'_> {
        let Self { start, end, bias, ref build_id, ref path } = *self;
        observation::Module { start, end, bias, build_id, path }
    }
}
