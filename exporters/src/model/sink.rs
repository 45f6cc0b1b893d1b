//! What takes the events of a recording: one trait to count them, one to draw them, one to copy them.
//!
//! No method has a default, and rare events come as an enum. So a sink that wraps others cannot forget
//! to pass one on, and a new kind of event does not compile until every sink has dealt with it.

use tickscope_core::{CallId, Nanos};

use super::{
    Allocation, Call, Catalog, Cause, GroupIndex, Heap, Marker, Operator, PlainScope, Point,
    Polling, ProcessIndex, Restoring, RowIndex, Sample, Slice, TrackIndex,
};
use crate::checkpoint::schema;

/// An event for statistics, other than a call.
#[allow(clippy::large_enum_variant, reason = "it is only passed, never stored")]
pub enum Counted<'a> {
    /// A process was added to the catalog.
    Process(ProcessIndex),
    /// The figures of the current process up to a moment, in place of its events.
    Checkpoint(&'a schema::Statistics, &'a Restoring, Nanos),
    /// The durations of some polls of one async call. They come before the call does.
    Polls(RowIndex, Option<GroupIndex>, &'a [Nanos]),
    /// A poll in the window, of a call that began before it: what it adds to its row, and to its group.
    EarlierCall(RowIndex, Option<GroupIndex>, [Polling; 2]),
    /// Allocations that were made directly in a row's calls.
    Heap(RowIndex, Option<GroupIndex>, Heap),
    /// A named allocation of the current process, or its end.
    Allocation(CallId, Option<Allocation>),
    /// A marker.
    Marker(&'a Marker<'a>),
    /// The samples of a process come in order of time.
    Sample(Sample),
    /// An operator whose call has just been counted. It comes after those of other frames with lower ids.
    Operator(Operator),
    /// Something that was observed of a thread of the current process.
    Cause(Cause<'a>),
}

/// Takes what tables and graphs are made from. Calls come as they end, in no promised order.
pub trait CountSink {
    /// Takes a call.
    fn call(&mut self, call: &Call);
    /// Takes the calls of a batch.
    fn count_batch(&mut self, batch: &[PlainScope]);
    /// Takes any other event.
    fn count(&mut self, catalog: &Catalog, event: Counted<'_>);
}

/// An event for a timeline, other than a slice.
#[derive(Clone, Copy)]
pub enum Drawn<'a> {
    /// A process was added to the catalog.
    Process(ProcessIndex),
    /// A marker.
    Marker(&'a Marker<'a>),
    /// The samples of a process come in order of time.
    Sample(Sample),
    /// An arrow between two nested slices, forward in time.
    Flow(Point, Point),
    /// A span's first entry, which comes as a slice only when the span is entered again or closed.
    FirstEntry(&'a Slice<'a>),
    /// What a trace must state to be counted again, perhaps in other groups.
    Detail(Detail<'a>),
}

/// A figure that no slice shows. Each [`Slice`] here only tells which call it is of.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// As [`Counted::Polls`], with the call so far.
    Polls(&'a Slice<'a>, Option<GroupIndex>, &'a [Nanos]),
    /// As [`Counted::Heap`], with the scope or the poll that is open.
    Heap(&'a Slice<'a>, Option<GroupIndex>, Heap),
    /// The future or the span that was just drawn ran inside one of its row, which began at this time.
    Inside(Nanos),
    /// A poll that was just drawn; whether its call has a group yet; when that began; and whether the poll ran
    /// inside another call of its row, and of its group.
    PollOf(&'a Slice<'a>, bool, Nanos, [bool; 2]),
}

/// Details that take work to make, and so are made only for a sink that asks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wants {
    /// Fields that take work to make: operators' names and shapes, and other formats' arguments.
    pub arguments: bool,
    /// The sources of operators' inputs, and the arrows from them.
    pub edges: bool,
    /// Slices for the waits of threads.
    pub states: bool,
}

/// Takes what timelines are made from. Slices come as they end, in no promised order.
pub trait DrawSink {
    /// The details that it uses at the moment.
    fn wants(&self) -> Wants;
    /// Takes a slice.
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>);
    /// Takes the slices of a batch, whose calls come next.
    fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]);
    /// Takes any other event.
    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>);
}

/// Takes the input itself.
pub trait CopySink {
    /// Takes the next bytes of a capture that holds all that has been read.
    fn copy(&mut self, bytes: &[u8]);
}

/// A sink that counts, draws and copies. Every type with those three traits is one.
pub trait Sink: CountSink + DrawSink + CopySink {
    /// For code that is not worth compiling again for each type of sink.
    fn as_dyn(&mut self) -> &mut dyn Sink;
}

impl<S: CountSink + DrawSink + CopySink> Sink for S {
    fn as_dyn(&mut self) -> &mut dyn Sink {
        self
    }
}

/// Makes a [`DrawSink`] that discards everything.
pub trait DrawsNothing {}

impl<S: DrawsNothing> DrawSink for S {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    fn slice(&mut self, _: &Catalog, _: &Slice<'_>) {}

    fn draw_batch(&mut self, _: &Catalog, _: TrackIndex, _: &[PlainScope]) {}

    fn draw(&mut self, _: &Catalog, _: Drawn<'_>) {}
}

/// Makes a [`CopySink`] that discards everything.
pub trait CopiesNothing {}

impl<S: CopiesNothing> CopySink for S {
    fn copy(&mut self, _: &[u8]) {}
}
