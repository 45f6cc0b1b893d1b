//! The numbers of the fields that we read, beside those that we write, from `perfetto_trace.proto`.

pub(super) use crate::write::timeline::perfetto::schema::{EventType, own};

pub(super) mod packet {
    pub(crate) use crate::write::timeline::perfetto::schema::packet::*;

    pub(crate) const FTRACE_EVENTS: u32 = 1;
    pub(crate) const TRACE_STATS: u32 = 35;
    pub(crate) const STATE_CLEARED: u32 = 41;
    pub(crate) const PREVIOUS_DROPPED: u32 = 42;
    pub(crate) const PROCESS_DESCRIPTOR: u32 = 43;
    pub(crate) const THREAD_DESCRIPTOR: u32 = 44;
    pub(crate) const MACHINE: u32 = 98;
    pub(crate) const ZSTD_COMPRESSED: u32 = 133;
}

pub(super) mod event {
    pub(crate) use crate::write::timeline::perfetto::schema::event::*;

    pub(crate) const TIME_DELTA_US: u32 = 1;
    pub(crate) const EXTRA_VALUES: u32 = 12;
    pub(crate) const TIME_US: u32 = 16;
    pub(crate) const INLINE_CATEGORY: u32 = 22;
    pub(crate) const EXTRA_TRACKS: u32 = 31;
    pub(crate) const OLD_FLOWS: u32 = 36;
    pub(crate) const OLD_ENDING_FLOWS: u32 = 42;
    pub(crate) const EXTRA_DOUBLE_TRACKS: u32 = 45;
    pub(crate) const EXTRA_DOUBLE_VALUES: u32 = 46;
    pub(crate) const FLOWS: u32 = 47;
    pub(crate) const ENDING_FLOWS: u32 = 48;
}

/// What an event has in Chrome's older model.
pub(super) mod legacy {
    pub(crate) const NAME: u32 = 1;
    pub(crate) const PHASE: u32 = 2;
    pub(crate) const DURATION_US: u32 = 3;
    pub(crate) const ID: u32 = 6;
    pub(crate) const ID_SCOPE: u32 = 7;
    pub(crate) const BIND_ID: u32 = 8;
    pub(crate) const LOCAL_ID: u32 = 10;
    pub(crate) const GLOBAL_ID: u32 = 11;
    pub(crate) const BINDS_TO_ENCLOSING: u32 = 12;
    pub(crate) const FLOW_DIRECTION: u32 = 13;
    pub(crate) const INSTANT_SCOPE: u32 = 14;
    pub(crate) const PID: u32 = 18;
    pub(crate) const TID: u32 = 19;
}

pub(super) mod annotation {
    pub(crate) use crate::write::timeline::perfetto::schema::annotation::*;

    pub(crate) const POINTER: u32 = 7;
    pub(crate) const NESTED: u32 = 8;
    pub(crate) const JSON: u32 = 9;
    pub(crate) const INLINE_NAME: u32 = 10;
    pub(crate) const MEMBERS: u32 = 11;
    pub(crate) const ITEMS: u32 = 12;
}

/// The older form of an annotation that has members or items.
pub(super) mod nested {
    pub(crate) const TYPE: u32 = 1;
    /// A value of `TYPE`.
    pub(crate) const ARRAY: u64 = 2;
    pub(crate) const KEYS: u32 = 2;
    pub(crate) const VALUES: u32 = 3;
    pub(crate) const ITEMS: u32 = 4;
    pub(crate) const SIGNED: u32 = 5;
    pub(crate) const DOUBLE: u32 = 6;
    pub(crate) const BOOL: u32 = 7;
    pub(crate) const TEXT: u32 = 8;
}

pub(super) mod track {
    pub(crate) use crate::write::timeline::perfetto::schema::track::*;

    pub(crate) const STATIC_NAME: u32 = 10;
    pub(crate) const ATRACE_NAME: u32 = 13;
    pub(crate) const COMMAND_LINE: u32 = 2;
    pub(crate) const THREAD_TIME_US: u32 = 6;
}

pub(super) mod counter {
    pub(crate) const BUILTIN_TYPE: u32 = 1;
    pub(crate) const CATEGORY: u32 = 2;
    pub(crate) const MULTIPLIER: u32 = 4;
    pub(crate) const IS_INCREMENTAL: u32 = 5;
}

pub(super) mod interned {
    pub(crate) const CATEGORIES: u32 = 1;
    pub(crate) const NAMES: u32 = 2;
    pub(crate) const KEYS: u32 = 3;
    pub(crate) const TEXTS: u32 = 29;
    pub(crate) const ID: u32 = 1;
    pub(crate) const TEXT: u32 = 2;
}

/// A snapshot, and each of its readings.
pub(super) mod clock {
    pub(crate) const READING: u32 = 1;
    pub(crate) const TRACE_CLOCK: u32 = 2;
    pub(crate) const ID: u32 = 1;
    pub(crate) const TIME: u32 = 2;
    pub(crate) const IS_INCREMENTAL: u32 = 3;
    pub(crate) const MULTIPLIER: u32 = 4;
}

pub(super) mod stats {
    pub(crate) const BUFFER: u32 = 1;
    pub(crate) const CHUNKS_OVERWRITTEN: u32 = 3;
    pub(crate) const CHUNKS_DISCARDED: u32 = 18;
}

/// Fields of a packet that hold data of other sorts.
pub(super) const OTHER_DATA: [(&[u32], &str); 7] = [
    (&[packet::FTRACE_EVENTS, 95, 117, 118], "packets of kernel events"),
    (&[54, 66, 135], "packets of samples"),
    (&[37, 56, 68, 73, 74, 75], "packets of memory profiles"),
    (&[7, 9, 38, 40, 77, 91], "packets of the system's counters"),
    (&[52, 53, 57, 62, 63, 65, 71, 76, 129], "packets of GPU and graphics events"),
    (&[39, 84, 132], "packets of logs"),
    (&[99, 100, 101, 102, 103], "packets of V8's code"),
];

/// Whether a field of an event is one of the arguments that have a message of their own, as Chromium's have.
pub(super) fn is_typed_argument(field: u32) -> bool {
    matches!(field, 5 | 21 | 24..=29 | 32..=35 | 38..=41 | 43 | 49 | 50 | 55.. )
}
