//! The events of a recording and the names that they refer to: what `replay` produces, and what `analysis`
//! and `write` consume.

mod catalog;
mod causes;
mod conventions;
mod events;
mod fields;
mod grouping;
mod health;
mod limits;
mod load;
mod observed;
mod operator;
mod profile;
mod saved;
mod sink;
pub(crate) mod stated;
mod tree;
mod waited;
mod window;

pub use catalog::{
    Catalog, Group, GroupIndex, Load, Observed, Process, ProcessIndex, Row, RowIndex, Runner, Site,
    SiteIndex, Track, TrackIndex,
};
pub(crate) use causes::INLINED_CODE;
pub use causes::{Cause, Frame, NamedSample, Place, StackSample, StillBlocked};
#[cfg(feature = "inputs")]
pub(crate) use conventions::GPU_NOTES;
pub(crate) use conventions::is_idle;
pub use events::{
    Allocation, Call, Ending, Heap, InProgress, Lineage, Marker, PlainScope, Point, Polling,
    Sample, Shape, Slice,
};
pub(crate) use fields::push_field;
pub use fields::{Arguments, NamedFields, Plain};
pub use grouping::Grouping;
pub use health::Health;
pub use limits::{Limits, MAX_GROUPS};
pub use load::{Interrupted, Overruns, Periods, Usage};
pub use observed::Module;
pub use operator::{EventCount, FrameId, Input, NestId, Nesting, Operator, OperatorId};
pub use profile::Profile;
pub use saved::{Restoring, Saving};
pub(crate) use saved::{checked_count, pairs, saved_group};
pub use sink::{
    CopiesNothing, CopySink, CountSink, Counted, Detail, DrawSink, Drawn, DrawsNothing, Sink, Wants,
};
pub(crate) use tree::PathId;
pub use tree::{CallTree, Corrections, LaunchPath, Path, Step};
pub(crate) use waited::restored_reason;
pub use waited::{CallCauses, Waited};
pub use window::Window;
