//! Each thread's state.

pub(super) mod attachment;
pub(super) mod batch;
pub(super) mod fields;
pub(super) mod gate;
pub(super) mod ignore;
pub(super) mod local;
pub(super) mod token;
