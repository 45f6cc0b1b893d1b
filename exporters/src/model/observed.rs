//! What an observed process had loaded.

use tickscope_core::capture::observation;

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
