//! The events of a recording and the names that they refer to: what `replay` produces, and what `analysis`
//! and `write` consume.

mod catalog;
mod events;
mod health;
mod limits;
mod operator;
mod profile;
mod saved;
mod sink;
mod tree;

pub use catalog::{
    Catalog, Process, ProcessIndex, Row, RowIndex, Site, SiteIndex, Track, TrackIndex,
};
pub use events::{Allocation, Call, Ending, Heap, Marker, Point, Polling, Sample, Shape, Slice};
pub use health::Health;
pub use limits::Limits;
pub use operator::{EventCount, FrameId, Input, Operator, OperatorId};
pub use profile::Profile;
pub use saved::{Restoring, Saving};
pub(crate) use saved::{checked_count, pairs};
pub use sink::{
    CopiesNothing, CopySink, CountSink, Counted, DrawSink, Drawn, DrawsNothing, Sink, Wants,
};
pub(crate) use tree::PathId;
pub use tree::{CallTree, Path};
