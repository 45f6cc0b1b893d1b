//! What each `tracing` callsite becomes, worked out once from its metadata.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::{Kind, Name, Nanos, SiteInfo};
use tracing_core::Metadata;

use crate::platform::os::PerProcess;
use crate::record;
use crate::record::mirror::spans;
use crate::record::names;
use crate::record::registry;
use crate::record::site::Site;

/// A field that gives the domain, in place of the target.
const DOMAIN: &str = "domain";
/// The field in which a record of the `log` crate has its target.
const LOG_TARGET: &str = "log.target";
/// A field that makes a span a frame, or an event the boundary between two.
const FRAME: &str = "tickscope.frame";
/// The field with which Bevy and the `profiling` crate mark an event as such a boundary.
const TRACY_FRAME: &str = "tracy.frame_mark";
/// The target of the events in which Tokio reports what is done with a task's waker.
const TOKIO_WAKER: &str = "tokio::task::waker";
/// Starts a field of an event that sets the counter named by the rest.
const COUNTER: &str = "tickscope.counter.";
/// The field that events are given for their level.
const LEVEL: &str = "level";

/// Fields are named by their index in the callsite.
pub(super) struct Callsite {
    /// The scope, frame or marker; none for an event that only sets counters.
    pub(super) site: Option<Site>,
    domain_field: Option<usize>,
    log_target_field: Option<usize>,
    /// Where a record of the `log` crate has its file and its line. All its statements share a callsite.
    pub(super) log_place_fields: Option<(usize, usize)>,
    /// Where an event of Tokio's has the operation on a waker, and the span of the waker's task.
    pub(super) waker_fields: Option<(usize, usize)>,
    /// The latest session in which the domain of one of its spans was left out.
    left_out_in: AtomicU64,
    pub(super) frame_field: Option<usize>,
    pub(super) counters: Vec<(usize, Site)>,
    pub(super) level_key: Option<usize>,
}

impl Callsite {
    fn new(metadata: &'static Metadata<'static>) -> Self {
        let mut keys: Vec<&'static str> =
            metadata.fields().iter().map(|field| field.name()).collect();
        let position = |wanted| keys.iter().position(|key| *key == wanted);
        let [domain_field, log_target_field, frame_field] =
            [DOMAIN, LOG_TARGET, FRAME].map(position);
        let frame_field = frame_field.or(position(TRACY_FRAME).filter(|_| metadata.is_event()));
        let log_place_fields = position("log.file").zip(position("log.line"));
        let waker_fields =
            position("op").zip(position("task.id")).filter(|_| metadata.target() == TOKIO_WAKER);
        let level_key = (metadata.is_event() && position(LEVEL).is_none()).then_some(keys.len());
        keys.extend(level_key.map(|_| LEVEL));

        // `tracing` names an event after its line unless told otherwise. A marker with no name is
        // shown by its message.
        let is_unnamed = metadata.is_event()
            && (metadata.name().starts_with("event ") || metadata.name() == "log event");
        let (kind, name) = match (frame_field, is_unnamed) {
            (Some(_), true) => (Kind::Frame, "frame"),
            (Some(_), false) => (Kind::Frame, metadata.name()),
            (None, true) => (Kind::Marker, ""),
            (None, false) if metadata.is_event() => (Kind::Marker, metadata.name()),
            (None, false) => (Kind::Scope, metadata.name()),
        };
        let info = SiteInfo {
            kind,
            name: Name::Given(name),
            domain: Some(metadata.target()),
            module: metadata.module_path().unwrap_or_default(),
            file: metadata.file().unwrap_or_default(),
            line: metadata.line().unwrap_or_default(),
            keys: keys.leak(),
            budget: Nanos::ZERO,
        };
        let counter = |(index, key): (usize, &&'static str)| {
            let name = Name::Given(key.strip_prefix(COUNTER).filter(|_| metadata.is_event())?);
            Some((index, Site::new(SiteInfo { kind: Kind::Counter, name, keys: &[], ..info })))
        };
        let counters: Vec<_> = info.keys.iter().enumerate().filter_map(counter).collect();
        let is_recorded = if counters.is_empty() {
            !spans::is_ours(metadata)
        } else {
            frame_field.is_some() || info.keys.contains(&"message")
        };
        let site = is_recorded.then(|| Site::new(info));
        let left_out_in = AtomicU64::new(0);
        Self {
            site,
            domain_field,
            log_target_field,
            log_place_fields,
            waker_fields,
            left_out_in,
            frame_field,
            counters,
            level_key,
        }
    }

    /// The field that gives the domain in this session.
    #[inline]
    pub(super) fn domain_field(&self) -> Option<usize> {
        self.domain_field.filter(|_| registry::uses_domain_field()).or(self.log_target_field)
    }

    pub(super) fn note_left_out_span(&self) {
        if !self.has_left_out_a_span() {
            registry::running()
                .inspect(|now| self.left_out_in.store(now.0.get(), Ordering::Relaxed));
        }
    }

    pub(super) fn has_left_out_a_span(&self) -> bool {
        registry::running()
            .is_some_and(|now| now.0.get() == self.left_out_in.load(Ordering::Relaxed))
    }

    /// The callsite of `metadata`.
    #[inline(always)]
    pub(super) fn of(metadata: &'static Metadata<'static>) -> Option<&'static Self> {
        const SLOTS: usize = 128;
        type Slot = Cell<(usize, Option<&'static Callsite>)>;
        thread_local!(static RECENT: [Slot; SLOTS] = const { [const { Cell::new((0, None)) }; SLOTS] });

        let address = std::ptr::from_ref(metadata).addr();
        let index = address / size_of::<Metadata<'_>>() % SLOTS;
        let (known, callsite) = RECENT.with(|recent| recent[index].get());
        if known == address {
            return callsite;
        }
        // An allocator may make a span while this thread holds the lock that looking up takes.
        if record::may_hold_locks() {
            record::count_interrupting_drop();
            return None;
        }
        let callsite = Self::look_up(address, metadata);
        RECENT.with(|recent| recent[index].set((address, callsite)));
        callsite
    }

    #[cold]
    #[inline(never)]
    fn look_up(address: usize, metadata: &'static Metadata<'static>) -> Option<&'static Self> {
        static ALL: PerProcess<HashMap<usize, &'static Callsite>> = PerProcess::empty();
        record::own_work(|| {
            let mut all = ALL.lock()?;
            let entry = all.get_or_insert_default().entry(address);
            Some(*entry.or_insert_with(|| &*Box::leak(Box::new(Self::new(metadata)))))
        })
    }
}

/// `site`, or one like it with the domain and name that fields gave.
pub(super) fn renamed(
    site: &'static Site,
    domain: Option<&str>,
    name: Option<&str>,
) -> &'static Site {
    match site.info.name {
        Name::Given(own) if domain.is_some() || name.is_some() => {
            let domain = domain.unwrap_or(site.info.domain());
            names::site_named(&site.info, Some(domain), name.unwrap_or(own))
        }
        _ => site,
    }
}
