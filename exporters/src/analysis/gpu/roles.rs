//! What a row means to a GPU, by the names that CUDA, HIP, PyTorch and our own recorder give.

use tickscope_core::Kind;

use crate::model::Row;

/// What a piece of GPU work does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum WorkKind {
    Compute,
    Communication,
    Memory,
}

impl WorkKind {
    pub(crate) const ALL: [Self; 3] = [Self::Compute, Self::Communication, Self::Memory];

    pub(crate) fn name(self) -> &'static str {
        ["compute", "communication", "memory"][self as usize]
    }

    pub(crate) fn of(Row { domain, name, .. }: &Row) -> Self {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let holds = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_transfer =
            ["memcpy", "memset"].iter().any(|end| domain.to_lowercase().ends_with(end));
        if starts(&["nccl", "rccl", "hccl", "msccl"]) || holds(&["ncclKernel", "ncclDevKernel"]) {
            Self::Communication
        } else if is_transfer || starts(&["Memcpy", "Memset", "MEMCPY", "MEMSET", "[CUDA mem"]) {
            Self::Memory
        } else {
            Self::Compute
        }
    }
}

/// What a call of a GPU's API does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CallKind {
    Launch,
    Copy {
        is_async: bool,
    },
    /// It waits for a stream, or for an event on one.
    StreamSync,
    DeviceSync,
    /// It frees memory, for which it first waits for the device.
    Free,
    /// It records an event, or makes a stream wait for one.
    Event,
    Other,
}

impl CallKind {
    fn of(name: &str) -> Self {
        let (has, is_async) = (|part| name.contains(part), name.contains("Async"));
        match () {
            _ if has("StreamSynchronize") || has("EventSynchronize") => Self::StreamSync,
            _ if has("Synchronize") => Self::DeviceSync,
            _ if has("Memcpy") => Self::Copy { is_async },
            _ if has("Launch") || has("Memset") => Self::Launch,
            _ if has("Free") && !is_async => Self::Free,
            _ if has("EventRecord") || has("StreamWaitEvent") => Self::Event,
            _ => Self::Other,
        }
    }
}

/// What the slices of a row are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Work(WorkKind),
    Call(CallKind),
    /// The host's side of work that is marked with `tickscope::cuda::Stream`.
    Mark,
    /// Anything else that a thread runs, such as an operator.
    Scope,
    Frame,
    /// PyTorch's record of what a call waited for.
    SyncRecord,
    Ignored,
}

/// What the name of a mark starts with. The rest is that of its work.
pub(super) const MARK: &str = "launch ";

impl Role {
    pub(super) fn of(row: &Row) -> Self {
        let is_old_call = &*row.domain == "Runtime" && row.name.starts_with("cuda");
        match row.kind {
            Kind::Gpu => Self::Work(WorkKind::of(row)),
            _ if &*row.domain == "cuda_sync" => Self::SyncRecord,
            _ if row.is_on_device() => Self::Ignored,
            _ if &*row.domain == "cuda" && row.name.starts_with(MARK) => Self::Mark,
            Kind::Api if row.domain.starts_with("cuda") => Self::Call(CallKind::of(&row.name)),
            _ if is_old_call => Self::Call(CallKind::of(&row.name)),
            Kind::Frame => Self::Frame,
            Kind::Echo | Kind::Task => Self::Ignored,
            _ => Self::Scope,
        }
    }

    /// Whether only a program that uses a GPU has such rows.
    pub(super) fn shows_gpu(self) -> bool {
        matches!(self, Self::Work(_) | Self::Call(_) | Self::Mark)
    }

    /// Whether its short slices can be left out, at the price of less exact names.
    pub(super) fn is_dispensable(self) -> bool {
        matches!(self, Self::Scope | Self::Call(CallKind::Other))
    }
}
