//! What every reader yields and every writer and analysis takes.
//!
//! What is *drawn* ([`Slice`]) is kept apart from what is *counted* ([`Call`]). A call may be drawn
//! several times, as an async one is with its polls, and is still counted once.

mod calls;
mod catalog;
mod ended;
mod frames;
mod gpu;
mod health;
mod moments;
mod operators;
mod pairing;
mod saved;
mod stack;
mod tasks;
mod tree;

use std::collections::HashMap;

use tickscope_core::choices::MarkerScope;
use tickscope_core::value::{Fields, Number};
use tickscope_core::{CallId, Nanos};

pub use catalog::{
    Catalog, Process, ProcessIndex, Row, RowIndex, Site, SiteIndex, Track, TrackIndex,
};
pub(crate) use gpu::Gpus;
pub use health::Health;
pub use operators::{EventCount, FrameId, Input, Operator, OperatorId};
pub(crate) use pairing::{Pairing, ThreadIndex};
pub(crate) use tree::PathId;
pub use tree::{CallTree, Path};

use crate::analysis::Statistics;

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It returned, or unwound.
    Finished,
    /// Its future was dropped before it was ready.
    Cancelled,
    /// It was still open when the recording ended.
    Unfinished,
}

/// Where a slice is drawn, and what it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A scope, nested in the others of its track.
    Scope {
        /// How many are open around it.
        depth: u32,
    },
    /// One poll of an async call, nested like a scope.
    Poll {
        /// How many slices are open around it.
        depth: u32,
        /// The time since the wake that asked for it, or zero.
        wake_delay: Nanos,
    },
    /// A frame, on a lane of its row.
    Frame {
        /// Counted from 0 in each row of a process.
        number: u64,
    },
    /// An async call from start to end, on a lane of its own.
    Lifetime(Polling),
    /// A task, or something that outlasted a slice around it: it needs a lane of its own.
    Overhang,
}

/// What an async call did between its start and its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Polling {
    /// Time inside polls.
    pub busy: Nanos,
    /// How often it was polled.
    pub polls: u64,
    /// Time from wakes to the polls that they asked for, summed.
    pub wake_delay: Nanos,
    /// The longest of those.
    pub max_wake_delay: Nanos,
}

/// A moment on a track. Times count from the start of the earliest recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// Where.
    pub track: TrackIndex,
    /// When.
    pub time: Nanos,
}

/// A stretch of time to draw.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a> {
    /// Gives its name and the names of its fields.
    pub site: SiteIndex,
    /// Where and when it starts.
    pub start: Point,
    /// How long it lasts.
    pub duration: Nanos,
    /// How it is drawn.
    pub shape: Shape,
    /// How its call ended.
    pub ending: Ending,
    /// Its fields.
    pub fields: Fields<'a>,
}

/// A call to count.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// Where it is counted.
    pub row: RowIndex,
    /// How long it lasted.
    pub duration: Nanos,
    /// Its time outside its children.
    pub own: Nanos,
    /// What it adds to its row's total, in which a call inside another of the row counts once.
    pub total: Nanos,
    /// How it ended.
    pub ending: Ending,
    /// Present if it was async.
    pub polling: Option<Polling>,
    /// If it was a frame, its number and its start.
    pub frame: Option<(u64, Nanos)>,
}

/// Work of the global allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heap {
    /// How many allocations and reallocations.
    pub allocations: u64,
    /// Their summed size.
    pub bytes: u64,
}

/// A named allocation on a device or in a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The counter of where it is.
    pub device: RowIndex,
    /// Its name, after those of its scopes.
    pub name: String,
    /// The bytes that were asked for.
    pub requested: u64,
    /// The bytes that it takes.
    pub actual: u64,
    /// Whether its memory had been used before.
    pub is_reused: bool,
}

/// A named moment.
#[derive(Clone, Copy, Debug)]
pub struct Marker<'a> {
    /// Gives its row and the names of its fields.
    pub site: SiteIndex,
    /// Where and when.
    pub at: Point,
    /// What to call it, where its site has no name of its own.
    pub message: Option<&'a str>,
    /// How much of the timeline it is drawn across.
    pub scope: MarkerScope,
    /// False for the far end of an arrow.
    pub is_counted: bool,
    /// Its fields.
    pub fields: Fields<'a>,
}

/// The work that is done only for a [`Sink`] that uses it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wants {
    /// Fields that take work to make: operators' names and shapes, and other formats' arguments.
    pub arguments: bool,
    /// The sources of operators' inputs, and the arrows from them.
    pub edges: bool,
}

/// Takes the events of a recording. Slices and calls come as they end, in no promised order; the
/// samples of a process come in order of time.
#[allow(unused_variables, reason = "the names document the methods")]
pub trait Sink {
    /// What it uses at the moment.
    fn wants(&self) -> Wants {
        Wants::default()
    }
    /// A process was added to the catalog.
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {}
    /// The figures of the current process up to `until`, from a checkpoint in place of its events.
    fn earlier(&mut self, totals: &Statistics, until: Nanos) {}
    /// Something to draw.
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {}
    /// A span's first stretch, whose slice comes only when it is entered again or closed.
    fn held_back(&mut self, catalog: &Catalog, site: SiteIndex, start: Nanos, duration: Nanos) {}
    /// Something to count.
    fn call(&mut self, call: &Call) {}
    /// How long a scope of `site` may be, and still come in a [`Sink::streak`].
    fn streak_limit(&mut self, catalog: &Catalog, site: SiteIndex) -> Option<Nanos> {
        None
    }
    /// Scopes with nothing inside that followed each other, in place of their slices and calls.
    fn streak(&mut self, row: RowIndex, durations: &[Nanos]) {}
    /// An operator, whose call has just been counted. They come in order of their ids.
    fn operator(&mut self, catalog: &Catalog, operator: Operator) {}
    /// Allocations that were made directly in a row's calls.
    fn heap(&mut self, row: RowIndex, heap: Heap) {}
    /// A named allocation of the current process, or its end.
    fn allocation(&mut self, id: CallId, allocation: Option<Allocation>) {}
    /// A marker.
    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {}
    /// A counter's new value, which is finite.
    fn sample(&mut self, catalog: &Catalog, row: RowIndex, at: Point, value: Number) {}
    /// An arrow between two nested slices, forward in time.
    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {}
    /// The next bytes of a capture that holds all that has been read.
    fn capture_bytes(&mut self, bytes: &[u8]) {}
}

/// What readers read into. Several recordings may share one.
#[derive(Debug, Default)]
pub struct Model<S> {
    /// The names so far.
    pub catalog: Catalog,
    /// What has been amiss so far.
    pub health: Health,
    /// Takes the events.
    pub sink: S,
    /// Corrected wall-clock starts of recordings, by their nonce.
    pub starts: HashMap<u64, Nanos>,
    /// Present if the callers of each call are wanted.
    pub tree: Option<CallTree>,
    operators: operators::Operators,
    /// The one end so far of each arrow that may lead to another process.
    arrows: HashMap<CallId, Point>,
}

impl<S> Model<S> {
    /// A model with nothing read yet.
    pub fn new(sink: S) -> Self {
        Self {
            catalog: Catalog::default(),
            health: Health::default(),
            sink,
            starts: HashMap::new(),
            tree: None,
            arrows: HashMap::new(),
            operators: operators::Operators::default(),
        }
    }

    /// Places recordings by these starts in place of their own.
    pub fn align(&mut self, starts: HashMap<u64, Nanos>) {
        self.catalog.epoch = starts.values().filter(|start| **start > Nanos::ZERO).min().copied();
        self.starts = starts;
    }
}
