//! The nodes of operator graphs.

use tickscope_core::Nanos;
use tickscope_core::operator::Operand;

use super::{ProcessIndex, RowIndex, TrackIndex};

/// Counts operators in the order in which their first pieces ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperatorId(pub u64);

/// One frame of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId {
    /// Its process.
    pub process: ProcessIndex,
    /// Its row.
    pub row: RowIndex,
    /// Its number there.
    pub number: u64,
}

/// Something that an operator reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The first identity that it covers.
    pub identity: u64,
    /// How many it covers.
    pub extent: u64,
    /// Its dimensions.
    pub shape: Box<[usize]>,
    /// The latest earlier operator that wrote it, if any did.
    pub source: Option<OperatorId>,
}

/// What a hardware or software counter saw of an operator, on all its threads.
#[derive(Clone, Debug, PartialEq)]
pub struct EventCount {
    /// The counter's name.
    pub name: String,
    /// How often its event happened.
    pub count: u64,
    /// The bytes that each event stands for.
    pub bytes_each: Option<u64>,
    /// Each thread's own events per second, summed.
    pub summed_rate: f64,
}

/// Names one thread's piece of an operator that has other operators inside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NestId(pub u64);

/// How an operator lies in others on its threads. One that is inside may be a part of the other, or
/// unrelated work that a pool ran while the other waited; only the whole frame can tell.
#[derive(Clone, Debug, Default)]
pub struct Nesting {
    /// The pieces that it ran directly inside, each with how long it ran there.
    pub within: Vec<(NestId, Nanos)>,
    /// Its own pieces that have operators inside.
    pub holds: Vec<NestId>,
    /// The time that it spent running the operators of other frames.
    pub in_other_frames: Nanos,
}

/// A node of an operator graph.
#[derive(Clone, Debug)]
pub struct Operator {
    /// Higher than that of any operator that it reads from.
    pub id: OperatorId,
    /// Its type.
    pub row: RowIndex,
    /// Its name; it may be empty.
    pub name: String,
    /// The frame that was open on its thread, or else the latest to start before it.
    pub frame: Option<FrameId>,
    /// The earliest start on any thread.
    pub start: Nanos,
    /// The latest end.
    pub end: Nanos,
    /// The threads that ran it.
    pub tracks: Vec<TrackIndex>,
    /// The summed time of its pieces.
    pub busy: Nanos,
    /// Absent if it neither holds an operator nor is inside one.
    pub nesting: Option<Box<Nesting>>,
    /// How many frees of outputs had gone unrecorded by its end. Absent unless the allocator records them.
    pub missed_frees: Option<u64>,
    /// What it reads.
    pub inputs: Vec<Input>,
    /// What it writes.
    pub output: Option<Operand>,
    /// The bytes that it says it moves.
    pub bytes: Option<u64>,
    /// The floating-point operations that it says it does.
    pub flops: Option<u64>,
    /// What the counters saw.
    pub events: Vec<EventCount>,
}
