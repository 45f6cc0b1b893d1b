//! CUPTI's activity records. They grow with each release, so only their unchanging starts are read.
#![allow(unsafe_code)]

use std::ffi::c_char;

use tickscope_core::Ticks;
use tickscope_core::gpu::{DeviceId, StreamId};

use crate::bridge::cuda::library;
use crate::bridge::cuda::work::{COPY_NAMES, Detail, MEMSET_NAME};

const COPY: u32 = 1;
const FILL: u32 = 2;
const DRIVER_CALL: u32 = 4;
const RUNTIME_CALL: u32 = 5;
/// Unlike kind 3, this lets kernels run side by side.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
pub(super) const WORK_KINDS: &[u32] = &[CONCURRENT_KERNEL, COPY, PEER_COPY, FILL];
pub(super) const CALL_KINDS: &[u32] = &[DRIVER_CALL, RUNTIME_CALL];
const PAGEABLE: u8 = 1;

/// Joins a call to the work that it launched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Correlation(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub(super) is_runtime: bool,
    pub(super) id: u32,
}

pub(super) enum Report {
    Call(Call),
    Job(Job),
}

pub(super) struct Call {
    pub(super) function: Function,
    pub(super) thread_id: u32,
    pub(super) correlation: Correlation,
    pub(super) start: Ticks,
    pub(super) end: Ticks,
}

/// A kernel, a copy or a fill.
pub(super) struct Job {
    pub(super) name: Name,
    pub(super) detail: Detail,
    pub(super) device: DeviceId,
    pub(super) stream: StreamId,
    pub(super) correlation: Correlation,
    pub(super) start: Ticks,
    pub(super) end: Ticks,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Fixed(&'static str),
    Symbol(String),
}

impl Name {
    pub(super) fn readable(&self) -> String {
        match self {
            Self::Fixed(name) => (*name).to_owned(),
            Self::Symbol(symbol) => {
                // Without the prefix, a kernel called `f` would be read as the type `float`.
                let parsed =
                    symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok());
                parsed
                    .flatten()
                    .and_then(|parsed| parsed.demangle().ok())
                    .unwrap_or_else(|| symbol.clone())
            }
        }
    }
}

/// `CUpti_ActivityAPI`.
#[repr(C)]
struct CallRecord {
    kind: u32,
    function: u32,
    start: u64,
    end: u64,
    process_id: u32,
    thread_id: u32,
    correlation: u32,
}

/// The start of `CUpti_ActivityMemcpy` and `CUpti_ActivityMemset`.
#[repr(C)]
struct TransferRecord {
    kind: u32,
    direction: u8,
    /// The kinds of a copy's source and destination.
    memories: [u8; 2],
    bytes: u64,
    start: u64,
    end: u64,
    device: u32,
    context: u32,
    stream: u32,
    correlation: u32,
}

/// The start of `CUpti_ActivityMemcpyPtoP`, which has its two ends where the others' correlation is.
#[repr(C)]
struct PeerRecord {
    transfer: TransferRecord,
    ends: [u32; 3],
    correlation: u32,
}

/// The start of `CUpti_ActivityKernel`.
#[repr(C)]
struct KernelRecord {
    kind_and_caches: [u32; 4],
    start: u64,
    end: u64,
    completed: u64,
    device: u32,
    context: u32,
    stream: u32,
    grid_and_block: [[u32; 3]; 2],
    memory_sizes: [u32; 4],
    correlation: u32,
    grid_id: i64,
    name: *const c_char,
}

impl TransferRecord {
    fn job(&self, correlation: u32) -> Report {
        let copy = COPY_NAMES.get(usize::from(self.direction)).unwrap_or(&COPY_NAMES[0]);
        Report::Job(Job {
            name: Name::Fixed(if self.kind == FILL { MEMSET_NAME } else { copy }),
            detail: match self.kind != FILL && self.memories.contains(&PAGEABLE) {
                true => Detail::PageableBytes(self.bytes),
                false => Detail::Bytes(self.bytes),
            },
            device: DeviceId(self.device),
            stream: StreamId(self.stream.into()),
            correlation: Correlation(correlation),
            start: Ticks(self.start),
            end: Ticks(self.end),
        })
    }
}

/// `None` for a kind that was not asked for.
///
/// # Safety
///
/// `record` is one that `cuptiActivityGetNextRecord` gave, and its buffer is still there.
pub(super) unsafe fn report(record: *const u8) -> Option<Report> {
    // SAFETY: a record is aligned, starts with its kind, and is at least as long as our view of that
    // kind. A kernel's name is null or a text.
    unsafe {
        Some(match *record.cast::<u32>() {
            DRIVER_CALL | RUNTIME_CALL => {
                let call = &*record.cast::<CallRecord>();
                Report::Call(Call {
                    function: Function { is_runtime: call.kind == RUNTIME_CALL, id: call.function },
                    thread_id: call.thread_id,
                    correlation: Correlation(call.correlation),
                    start: Ticks(call.start),
                    end: Ticks(call.end),
                })
            }
            COPY | FILL => {
                let transfer = &*record.cast::<TransferRecord>();
                transfer.job(transfer.correlation)
            }
            PEER_COPY => {
                let peer = &*record.cast::<PeerRecord>();
                peer.transfer.job(peer.correlation)
            }
            CONCURRENT_KERNEL => {
                let kernel = &*record.cast::<KernelRecord>();
                Report::Job(Job {
                    name: library::text(kernel.name)
                        .map_or(Name::Fixed("[CUDA kernel]"), Name::Symbol),
                    detail: Detail::Kernel(kernel.grid_and_block),
                    device: DeviceId(kernel.device),
                    stream: StreamId(kernel.stream.into()),
                    correlation: Correlation(kernel.correlation),
                    start: Ticks(kernel.start),
                    end: Ticks(kernel.end),
                })
            }
            _ => return None,
        })
    }
}
