//! Carrying a place in one thread's calls to another thread.

use std::cell::Cell;

use tickscope_core::record::{ParentId, Record};

use crate::buffer::Admission;
use crate::record;
use crate::record::registry::{self, SessionId};

/// What was innermost on some thread at some moment.
#[derive(Clone, Copy, Debug)]
pub struct Parent(Option<(SessionId, ParentId)>);

/// Work for a [`Parent`], which ends when this is dropped.
#[derive(Debug)]
pub struct Adoption(Option<SessionId>);

fn recording_session() -> Option<SessionId> {
    registry::running().filter(|_| !registry::is_paused() && !record::is_ignoring())
}

fn next_id() -> ParentId {
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    let mut id = NEXT.get();
    if id.is_multiple_of(ParentId::SERIES_LEN) {
        id = record::next_id().0.wrapping_mul(ParentId::SERIES_LEN);
    }
    NEXT.set(id.wrapping_add(1));
    ParentId(id)
}

impl Parent {
    /// What is innermost on this thread now.
    pub fn current() -> Self {
        let named = recording_session().map(|session| (session, next_id()));
        Self(named.filter(|&(_, id)| record::amend(Record::Parent { id }, Admission::Opening)))
    }

    /// Lists what this thread records under the parent, while the result lives.
    pub fn adopt(self) -> Adoption {
        let is_recorded = |&(session, parent): &(SessionId, ParentId)| {
            recording_session() == Some(session)
                && record::amend(Record::Adoption { parent }, Admission::Opening)
        };
        Adoption(self.0.filter(is_recorded).map(|(session, _)| session))
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        if self.0.is_some() && self.0 == registry::running() {
            record::amend(Record::AdoptionEnd, Admission::Closing);
        }
    }
}
