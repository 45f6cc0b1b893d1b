//! Writing entries: the hot path, and the slow paths behind it.

pub(super) mod cost;
pub(super) mod entries;
pub(super) mod frees;
pub(super) mod heap;
pub(super) mod hot_path;
mod marks;
pub(super) mod scope;
