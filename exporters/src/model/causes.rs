//! Why calls took their time: the waits of their threads, and samples of their stacks.

use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Reason, Wait};

use super::{CallCauses, PathId, ProcessIndex, RowIndex};

/// What was open on a thread at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The row of the innermost call.
    pub row: RowIndex,
    /// That of the call around it.
    pub caller: Option<RowIndex>,
    /// That of the innermost poll, or entry of a span that is known to be async.
    pub poll: Option<RowIndex>,
    /// That of the innermost entry of any span.
    pub span: Option<RowIndex>,
}

/// Where a thread was running.
#[derive(Clone, Debug)]
pub struct StackSample {
    pub(crate) process: ProcessIndex,
    /// The row of the innermost call, if any was open.
    pub(crate) row: Option<RowIndex>,
    pub(crate) path: PathId,
    pub(crate) time: Nanos,
    /// The CPU time that it stands for.
    pub(crate) weight: Nanos,
    /// As [`tickscope_core::capture::stack`] specifies.
    pub(crate) stack: Arc<[u8]>,
}

/// A call whose thread was blocked when the recording ended.
#[derive(Clone, Copy, Debug)]
pub struct StillBlocked {
    pub(crate) process: ProcessIndex,
    pub(crate) row: RowIndex,
    pub(crate) reason: Reason,
    /// How long it had been.
    pub(crate) time: Nanos,
}

/// An observation, with the calls that it fell in.
pub enum Cause<'a> {
    /// A wait, and how often blocked threads were looked at.
    Wait(Place, Wait, Nanos),
    /// A row that was running on another thread during a wait for the lock at this address, and how much that
    /// speaks for its holding the lock.
    Suspect(u64, RowIndex, Nanos),
    /// A sample.
    Sample(StackSample),
    /// A poll in which something was observed: its row, its end and its duration.
    Poll(RowIndex, [Nanos; 2], &'a CallCauses),
    /// A wait that has not ended.
    StillBlocked(StillBlocked),
}

/// The name of a frame whose code was inlined into a caller that says nothing of it.
pub(crate) const INLINED_CODE: &str = "(inlined closure or future)";

/// A function in a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its name.
    pub name: Arc<str>,
    /// The file and the line that it was at, if there is debug information.
    pub source: Option<(Arc<str>, u32)>,
    /// Whether it was inlined into the frame before it.
    pub is_inlined: bool,
    /// Whether it is of the standard library or the system.
    pub is_library: bool,
}

/// A sample whose functions are known.
#[derive(Clone, Debug)]
pub struct NamedSample {
    /// As it was taken.
    pub(crate) sample: StackSample,
    /// From the outermost to the innermost.
    pub(crate) frames: Arc<[Frame]>,
    /// How many of those are outside its scope, or are the function that the scope is in.
    pub(crate) outside: usize,
}

impl NamedSample {
    /// The functions that its scope had called.
    pub(crate) fn below_scope(&self) -> &[Frame] {
        &self.frames[self.outside..]
    }
}
