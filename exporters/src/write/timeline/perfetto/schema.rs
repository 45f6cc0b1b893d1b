//! The numbers of the fields of Perfetto's messages that we write.

pub(crate) mod packet {
    /// In the trace itself, which is only a list of these.
    pub(crate) const ITSELF: u32 = 1;
    pub(crate) const CLOCK_SNAPSHOT: u32 = 6;
    pub(crate) const TIMESTAMP: u32 = 8;
    pub(crate) const SEQUENCE: u32 = 10;
    pub(crate) const TRACK_EVENT: u32 = 11;
    pub(crate) const INTERNED_DATA: u32 = 12;
    pub(crate) const SEQUENCE_FLAGS: u32 = 13;
    pub(crate) const COMPRESSED: u32 = 50;
    pub(crate) const CLOCK_ID: u32 = 58;
    pub(crate) const DEFAULTS: u32 = 59;
    pub(crate) const TRACK_DESCRIPTOR: u32 = 60;
    /// Our own message, in the range that Perfetto leaves to extensions. Viewers ignore it.
    pub(crate) const OWN: u32 = 1974;
}

/// Each such message has one of these.
pub(crate) mod own {
    /// In the first packet of a trace: the text [`SIGNATURE`].
    pub(crate) const START: u32 = 1;
    /// The next bytes of the capture that the trace was made from, as a whole zlib stream.
    pub(crate) const CAPTURE: u32 = 2;
    /// In the last packet of a trace.
    pub(crate) const END: u32 = 3;
    pub(crate) const SIGNATURE: &str = "tickscope";
}

pub(crate) mod event {
    pub(crate) const CATEGORY: u32 = 3;
    pub(crate) const ANNOTATION: u32 = 4;
    pub(crate) const LEGACY: u32 = 6;
    pub(crate) const TYPE: u32 = 9;
    pub(crate) const NAME: u32 = 10;
    pub(crate) const TRACK: u32 = 11;
    pub(crate) const INLINE_NAME: u32 = 23;
    pub(crate) const INTEGER_VALUE: u32 = 30;
    pub(crate) const DOUBLE_VALUE: u32 = 44;
}

pub(crate) mod annotation {
    pub(crate) const NAME: u32 = 1;
    pub(crate) const BOOL: u32 = 2;
    pub(crate) const UNSIGNED: u32 = 3;
    pub(crate) const SIGNED: u32 = 4;
    pub(crate) const DOUBLE: u32 = 5;
    pub(crate) const INLINE_TEXT: u32 = 6;
    pub(crate) const TEXT: u32 = 17;
}

pub(crate) mod track {
    pub(crate) const UUID: u32 = 1;
    pub(crate) const NAME: u32 = 2;
    pub(crate) const PROCESS: u32 = 3;
    pub(crate) const THREAD: u32 = 4;
    pub(crate) const PARENT: u32 = 5;
    pub(crate) const COUNTER: u32 = 8;
    /// In the description of a process or a thread.
    pub(crate) const PID: u32 = 1;
    pub(crate) const TID: u32 = 2;
    pub(crate) const THREAD_NAME: u32 = 5;
    pub(crate) const PROCESS_NAME: u32 = 6;
    pub(crate) const PROCESS_LABELS: u32 = 8;
}

#[derive(Clone, Copy)]
pub(crate) enum EventType {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}
