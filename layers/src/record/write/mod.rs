//! Writing entries: the hot path, and the slow paths behind it.

pub(super) mod cost;
pub(super) mod entries;
pub(super) mod heap;
pub(super) mod scope;
