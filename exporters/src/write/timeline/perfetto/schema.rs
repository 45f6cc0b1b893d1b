//! Protobuf's wire format, and the numbers of the fields of Perfetto's messages that we write.

pub(super) mod packet {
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
}

pub(super) mod event {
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

pub(super) mod annotation {
    pub(crate) const NAME: u32 = 1;
    pub(crate) const BOOL: u32 = 2;
    pub(crate) const UNSIGNED: u32 = 3;
    pub(crate) const SIGNED: u32 = 4;
    pub(crate) const DOUBLE: u32 = 5;
    pub(crate) const INLINE_TEXT: u32 = 6;
    pub(crate) const TEXT: u32 = 17;
}

pub(super) mod track {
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
pub(super) enum EventType {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}

#[inline(always)]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends fields to bytes.
pub(super) trait Message {
    fn number(&mut self, field: u32, value: u64) -> &mut Self;
    fn double(&mut self, field: u32, value: f64) -> &mut Self;
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self;
    fn text(&mut self, field: u32, text: &str) -> &mut Self;
}

impl Message for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) -> &mut Self {
        varint(self, u64::from(field) << 3);
        varint(self, value);
        self
    }

    fn double(&mut self, field: u32, value: f64) -> &mut Self {
        varint(self, u64::from(field) << 3 | 1);
        self.extend(value.to_le_bytes());
        self
    }

    #[inline(always)]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        varint(self, u64::from(field) << 3 | 2);
        // Most are short enough for a length of one byte.
        self.push(0);
        let start = self.len();
        fill(self);
        match self.len() - start {
            len @ ..0x80 => self[start - 1] = len as u8,
            len => {
                let mut length = Vec::new();
                varint(&mut length, len as u64);
                self.splice(start - 1..start, length);
            }
        }
        self
    }

    fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.nested(field, |out| out.extend_from_slice(text.as_bytes()))
    }
}
