//! Futures and spans in a checkpoint.

use super::{Calls, Enclosing, Live};
use crate::checkpoint::{Loader, Saved, Saver, saved};

saved!(Calls { live } .. { closed_spans: Vec::new() });
saved!(Live {
    site, row, made, first_run, latest_run, latest_end as moment, running as count, polling, own,
    enclosing, credited_inside, deferred_total, deferred_busy, fields, held, frame, parent, causes,
});

/// The call's key, if it is a call.
impl Saved for Enclosing {
    fn save(&self, out: &mut Saver) {
        out.put(&match *self {
            Self::Scope => None,
            Self::Call(key) => Some(key),
        });
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        Some(input.take::<Option<_>>()?.map_or(Self::Scope, Self::Call))
    }
}
