//! Keeping what the analysis needs as a recording streams past.

use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use super::roles::{Role, WorkKind};
use crate::model::{
    Call, Catalog, Drawn, Ending, GroupIndex, PlainScope, Point, RowIndex, Shape, Slice, TrackIndex,
};

/// Until a recording shows a GPU, only about this many of its latest slices are kept.
const KEPT_WITHOUT_GPU: usize = 1 << 15;
/// What CUPTI gives for the stream of a wait that has none.
const NO_STREAM: u64 = u32::MAX as u64;

/// What all slices have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) track: TrackIndex,
    pub(super) row: RowIndex,
    pub(super) group: Option<GroupIndex>,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct HostEvent {
    pub(super) event: Event,
    pub(super) role: Role,
    pub(super) correlation: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WorkEvent {
    pub(super) event: Event,
    pub(super) kind: WorkKind,
    pub(super) fields: KnownFields,
    /// Whether it is a scope on a stream, with others perhaps inside it.
    pub(super) may_nest: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FrameEvent {
    pub(super) event: Event,
    pub(super) number: u64,
    pub(super) is_finished: bool,
}

/// The fields that PyTorch and our recorder give to work, to calls and to records of waits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KnownFields {
    pub(super) correlation: Option<u32>,
    pub(super) device: Option<u32>,
    pub(super) stream: Option<u64>,
    pub(super) bytes: u64,
    pub(super) is_pageable: bool,
    /// The stream of an event that is waited for, and the correlation id of the call that recorded it.
    pub(super) awaited: (Option<u64>, Option<u32>),
}

impl KnownFields {
    fn of(catalog: &Catalog, slice: &Slice<'_>) -> Self {
        let mut known = Self::default();
        for (key, value) in catalog.arguments(slice.site, slice.fields).iter() {
            let number = match value {
                Stored::Number(Number::Unsigned(number)) => number,
                // A table program may have saved a whole number as `7.0`.
                Stored::Number(Number::Float(number)) if number >= 0.0 => number as u64,
                Stored::Bool(truth) => truth.into(),
                _ => continue,
            };
            let stream = Some(number).filter(|number| *number != NO_STREAM);
            match key {
                "correlation" => known.correlation = Some(number as u32),
                "device" => known.device = number.try_into().ok(),
                "stream" => known.stream = stream,
                "bytes" => known.bytes = number,
                "pageable" => known.is_pageable = number > 0,
                "wait_on_stream" => known.awaited.0 = stream,
                "wait_on_cuda_event_record_corr_id" => known.awaited.1 = Some(number as u32),
                _ => {}
            }
        }
        known
    }
}

/// The slices of hosts and devices, and the arrows between them.
#[derive(Debug, Default)]
pub(crate) struct Collector {
    /// In the order of their ends on each track.
    pub(super) host: Vec<HostEvent>,
    pub(super) work: Vec<WorkEvent>,
    pub(super) frames: Vec<FrameEvent>,
    pub(super) sync_records: Vec<(TrackIndex, KnownFields)>,
    pub(super) arrows: Vec<[Point; 2]>,
    /// Dispensable slices that are shorter than this were left out.
    pub(super) shortest: Nanos,
    /// How many other events there was no room for.
    pub(super) left_out: u64,
    /// The most dispensable slices to keep, and the most other events.
    pub(super) limit: usize,
    /// How many of each there are.
    dispensable: usize,
    essential: usize,
    /// By the position of a row.
    roles: Vec<Role>,
    has_gpu: bool,
}

impl Collector {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Whether it wants arrows by now.
    pub(crate) fn has_gpu(&self) -> bool {
        self.has_gpu
    }

    fn learn_rows(&mut self, catalog: &Catalog) {
        for row in catalog.rows().iter().skip(self.roles.len()) {
            let role = Role::of(row);
            self.has_gpu |= role.shows_gpu();
            self.roles.push(role);
        }
    }

    /// Takes the room for an event that cannot be dispensed with, or counts it as left out.
    fn admits(&mut self) -> bool {
        let has_room = self.essential < self.limit || !self.has_gpu;
        self.essential += usize::from(has_room && self.has_gpu);
        self.left_out += u64::from(!has_room);
        has_room
    }

    #[inline]
    fn add_host(&mut self, host: HostEvent) {
        if !host.role.is_dispensable() {
            if !self.admits() {
                return;
            }
        } else if host.event.end.minus(host.event.start) >= self.shortest {
            self.dispensable += 1;
        } else {
            return;
        }
        self.host.push(host);
        let is_full = match self.has_gpu {
            true => self.dispensable > self.limit,
            false => self.host.len() >= 2 * KEPT_WITHOUT_GPU,
        };
        if is_full {
            self.make_room();
        }
    }

    #[cold]
    fn make_room(&mut self) {
        let count = |host: &[HostEvent]| host.iter().filter(|it| it.role.is_dispensable()).count();
        if !self.has_gpu {
            self.host.drain(..KEPT_WITHOUT_GPU);
            self.frames.drain(..self.frames.len().saturating_sub(KEPT_WITHOUT_GPU));
            self.dispensable = count(&self.host);
            return;
        }
        while self.dispensable > self.limit / 2 && self.shortest.0 < u64::MAX {
            let shortest = Nanos(self.shortest.0.saturating_mul(2).max(100));
            self.host.retain(|HostEvent { event, role, .. }| {
                !role.is_dispensable() || event.end.minus(event.start) >= shortest
            });
            (self.shortest, self.dispensable) = (shortest, count(&self.host));
        }
    }

    pub(crate) fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        self.learn_rows(catalog);
        let (row, Point { track, time: start }) = (catalog[slice.site].row, slice.start);
        let event = Event { track, row, group: None, start, end: start + slice.duration };
        let fields = || KnownFields::of(catalog, slice);
        match (self.roles[row.position()], slice.shape) {
            (Role::Work(kind), shape) => {
                if catalog.window.contains(start) && self.admits() {
                    let may_nest = &*catalog[row].domain == "gpu" && shape != Shape::Overhang;
                    let mut fields = fields();
                    fields.is_pageable |=
                        kind == WorkKind::Memory && catalog[row].name.contains("Pageable");
                    self.work.push(WorkEvent { event, kind, fields, may_nest });
                }
            }
            (Role::SyncRecord, _) if self.admits() => self.sync_records.push((track, fields())),
            (Role::SyncRecord | Role::Ignored, _) => {}
            (role @ Role::Call(_), _) => {
                self.add_host(HostEvent { event, role, correlation: fields().correlation })
            }
            (_, Shape::Frame { number }) => {
                if self.admits() {
                    let is_finished = slice.ending != Ending::Unfinished;
                    self.frames.push(FrameEvent { event, number, is_finished });
                    self.add_host(HostEvent { event, role: Role::Frame, correlation: None });
                }
            }
            (role, Shape::Scope { .. } | Shape::Poll { .. }) => {
                self.add_host(HostEvent { event, role, correlation: None })
            }
            (_, Shape::Lifetime(_) | Shape::Overhang) => {}
        }
    }

    pub(crate) fn batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        self.learn_rows(catalog);
        for scope @ &PlainScope { row, start, duration, .. } in batch {
            if self.roles[row.position()] == Role::Scope {
                let event = Event { track, row, group: None, start, end: start + duration };
                self.add_host(HostEvent { event, role: Role::Scope, correlation: None });
            } else {
                self.slice(catalog, &scope.slice(track));
            }
        }
    }

    /// Gives the latest slice the group of its call, which comes right after it.
    #[inline]
    pub(crate) fn call(&mut self, call: &Call<'_>) {
        if call.group.is_some() {
            let host = self.host.last_mut().map(|host| &mut host.event);
            let latest = host.into_iter().chain(self.work.last_mut().map(|work| &mut work.event));
            latest
                .filter(|event| (event.row, event.start) == (call.row, call.start))
                .for_each(|event| event.group = call.group);
        }
    }

    pub(crate) fn draw(&mut self, event: Drawn<'_>) {
        if let Drawn::Flow(from, to) = event
            && self.has_gpu
            && (self.is_latest_work_waiting_at(to) || self.admits())
        {
            self.arrows.push([from, to]);
        }
    }

    /// An arrow comes right after its work. A limit that fell between them would leave the work with no launcher.
    fn is_latest_work_waiting_at(&self, head: Point) -> bool {
        self.essential == self.limit
            && self
                .work
                .last()
                .is_some_and(|work| (work.event.track, work.event.start) == (head.track, head.time))
            && self.arrows.last().is_none_or(|[_, latest]| *latest != head)
    }
}
