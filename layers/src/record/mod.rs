//! From a site to an entry in the pool.
//!
//! [`site`], [`names`] and [`registry`] say what records. `thread` is each thread's state, `mirror`
//! repeats entries to other tools, and `write` is the hot path with its slow paths.

mod call_id;
pub(crate) mod level;
pub(crate) mod mirror;
pub(crate) mod names;
pub(crate) mod registry;
pub(crate) mod selection;
pub(crate) mod site;
mod thread;
mod write;

pub(crate) use call_id::next_id;
pub(crate) use thread::fields::{Contained, FieldWriter, count_cut_field, with_fields};
pub use thread::ignore::Ignore;
pub(crate) use thread::ignore::is_ignoring;
#[cfg(feature = "cuda")]
pub(crate) use thread::local::as_program;
pub use thread::local::{ON_FIRST_SITE, detach, own_work};
pub(crate) use thread::local::{
    count_interrupting_drop, is_doing_own_work, is_interrupted, may_hold_locks, never_record,
    on_fork, take_stray_losses,
};
pub(crate) use thread::token::{Outer, Token};
pub(crate) use write::cost::measure_scope_cost;
pub use write::entries::counter;
pub(crate) use write::entries::{
    Opened, amend, amend_or_count, amend_untimed, close, note, open, open_after, sample,
};
pub(crate) use write::frees::watch_output;
pub use write::frees::{after_move, before_free};
pub(crate) use write::heap::on_thread_exit;
pub use write::heap::{count as count_heap, sample_heap};
pub(crate) use write::hot_path::Payload;
pub(crate) use write::scope::{
    begin, begin_before, begin_in_place, begin_with, end, end_after, end_in_place, restore_scopes,
    set_scopes_aside,
};
