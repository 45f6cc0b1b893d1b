//! Instruments whose names are given at run time. `tickscope` wraps each in a public type.

mod counter;
mod device;
mod name_scope;

use std::panic::Location;

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::Value;
use tickscope_core::{CallId, Kind, SiteInfo};

pub use counter::{ApiCall, Counter, api_call};
pub use device::{Allocation, Device};
pub use name_scope::NameScope;

use crate::buffer::Admission;
use crate::instrument::scope::{self, Guard};
use crate::record;
use crate::record::mirror::vtune;
use crate::record::names;
use crate::record::registry::{self, SessionId};
use crate::record::site::{Site, template};

/// A domain's name; none if it came past the limit.
#[derive(Clone, Copy, Debug)]
pub struct Domain(Option<&'static str>);

impl Domain {
    /// The domain of this name.
    pub fn new(name: &str) -> Self {
        Self(names::shared_text(name).copied())
    }

    /// The task, frame, marker or scope of this name.
    pub fn handle(self, kind: Kind, name: &str) -> Handle {
        let keys: &[_] = if kind == Kind::Marker { &[MarkerScope::KEY] } else { &[] };
        Handle(names::site_named(&template(kind, keys), self.0, name))
    }
}

/// The site of the futures that are spawned at `place`. It is otherwise the same as `like`, which stands for it
/// while that is off.
pub fn site_at(like: &'static Site, place: &'static Location<'static>) -> &'static Site {
    if !like.is_enabled() {
        return like;
    }
    let (file, line) = (place.file(), place.line());
    let name = format!("task {file}:{line}");
    names::site_named(&SiteInfo { file, line, ..like.info }, like.info.domain, &name)
}

/// Whether a session is running, paused or not.
pub fn has_session() -> bool {
    registry::running().is_some()
}

/// A site that was named at run time.
#[derive(Clone, Copy, Debug)]
pub struct Handle(&'static Site);

impl Handle {
    /// Begins a scope on this thread.
    pub fn scope(self) -> Guard {
        scope::scope(self.0)
    }

    /// Starts a task or a frame.
    pub fn start(self) -> Started {
        let started = Pending::start(self.0, |site, call| Record::TaskStart { site, call });
        started.iter().for_each(|started| vtune::task_start(self.0, started.id));
        Started(started)
    }

    /// Records a marker.
    pub fn mark(self, scope: MarkerScope) {
        if self.0.is_enabled() {
            scope::scoped_marker(self.0, &[Value::Text(scope.name())], scope);
        }
    }

    /// Records a marker that an arrow starts from.
    pub fn send(self) -> InFlight {
        InFlight(Pending::start(self.0, |site, call| Record::Flow { site, call, is_end: false }))
    }
}

/// Something recorded that any thread may end.
#[derive(Debug)]
pub(crate) struct Pending {
    site: &'static Site,
    id: CallId,
    session: SessionId,
}

impl Pending {
    pub(crate) fn start<'a>(
        site: &'static Site,
        record: impl Fn(tickscope_core::SiteId, CallId) -> Record<'a>,
    ) -> Option<Self> {
        if site.is_off() {
            return None;
        }
        let id = record::next_id();
        record::note(site, |site| record(site, id)).then(registry::running)?.map(|session| Self {
            site,
            id,
            session,
        })
    }

    /// Records the end, unless the session that recorded the start is over. True if the end was recorded.
    pub(crate) fn end(&self, record: Record<'_>) -> bool {
        Some(self.session) == registry::running() && record::amend(record, Admission::Closing)
    }
}

/// A task or a frame, until it is dropped.
#[derive(Debug)]
pub struct Started(Option<Pending>);

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(task) =
            self.0.as_ref().filter(|task| task.end(Record::TaskEnd { call: task.id }))
        {
            vtune::task_end(task.site, task.id);
        }
    }
}

/// An arrow, which ends where this is dropped.
#[derive(Debug)]
pub struct InFlight(Option<Pending>);

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(flow) = &self.0
            && let Some(site) = flow.site.defined_in(flow.session)
        {
            flow.end(Record::Flow { site, call: flow.id, is_end: true });
        }
    }
}
