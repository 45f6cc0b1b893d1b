//! The text of a trace on its way to the file, within the size limit.

use std::io;

use tickscope_core::value::Stored;

use crate::model::stated::Fact;
use crate::write::Appender;
use crate::write::json::Json;

const WRITE_SIZE: usize = 256 << 10;
const CLOSING: &[u8] = b"\n]\n";
/// Room under the size limit for the statement of health that ends a trace.
const HEALTH_ROOM: u64 = 4096;

pub(super) struct Text {
    file: Appender,
    pub(super) pending: Vec<u8>,
    /// Where the latest run of events starts in `pending`. A run is kept whole or not at all.
    run_start: usize,
    /// The length of `pending` when a fact was last added to it.
    facts_end: usize,
    /// Bytes of JSON before `pending`.
    pub(super) written: u64,
    /// The length of `pending` past which it is written, or the limit is checked.
    pending_limit: usize,
    max_len: Option<u64>,
    pub(super) is_full: bool,
    pub(super) error: Option<io::Error>,
}

impl Text {
    pub(super) fn new(file: Appender, max_len: Option<u64>) -> Self {
        Self {
            file,
            pending: b"[\n".to_vec(),
            run_start: 0,
            facts_end: 0,
            written: 0,
            pending_limit: 0,
            max_len,
            is_full: false,
            error: None,
        }
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        !self.is_full && self.error.is_none()
    }

    /// Ends a run of events, and says whether another may follow.
    #[inline(always)]
    pub(super) fn next_run(&mut self) -> bool {
        if self.pending.len() > self.pending_limit {
            self.write_or_stop();
        }
        self.run_start = self.pending.len();
        self.is_open()
    }

    #[cold]
    fn write_or_stop(&mut self) {
        if !self.has_room() {
            self.pending.truncate(self.run_start);
            self.is_full = true;
        }
        self.write(false);
    }

    fn room(&self) -> u64 {
        self.max_len.map_or(u64::MAX, |max| max.saturating_sub(self.written + HEALTH_ROOM))
    }

    /// Whether what is pending fits under the limit.
    pub(super) fn has_room(&self) -> bool {
        self.pending.len() as u64 <= self.room()
    }

    /// Writes what is pending, whatever the limit.
    pub(super) fn write(&mut self, is_last: bool) {
        self.written += self.pending.len() as u64;
        self.pending_limit = self.room().min(WRITE_SIZE as u64) as usize;
        if self.error.is_none() && (is_last || !self.pending.is_empty()) {
            self.error = self.file.append(&mut self.pending, CLOSING, is_last).err();
        }
        self.pending.clear();
        (self.run_start, self.facts_end) = (0, 0);
    }

    /// Moves the events from `start` on to the front of their run.
    pub(super) fn move_to_front(&mut self, start: usize) {
        let len = self.pending.len() - start;
        self.pending[self.run_start..].rotate_right(len);
        self.facts_end = 0;
    }

    /// Adds a member, whose value `write` appends, to the `tickscope` of the latest event.
    #[inline(never)]
    pub(super) fn state_with(&mut self, key: &str, write: &dyn Fn(&mut Vec<u8>)) {
        let out = &mut self.pending;
        if out.len() == self.facts_end {
            out.truncate(out.len() - 2);
        } else {
            out.pop();
            out.raw(r#","tickscope":{"#);
        }
        write(out.next_item().raw("\"").raw(key).raw("\":"));
        self.facts_end = out.raw("}}").len();
    }

    pub(super) fn state(&mut self, fact: Fact, value: u64) {
        self.state_with(fact.key(), &|out| _ = out.integer(value));
    }

    /// States a fact if it is not what the reader would take it to be.
    #[inline(always)]
    pub(super) fn state_unless(&mut self, fact: Fact, value: u64, assumed: u64) {
        if value != assumed {
            self.state(fact, value);
        }
    }

    #[inline(always)]
    pub(super) fn flag(&mut self, fact: Fact, is_set: bool) {
        if is_set {
            self.state_with(fact.key(), &|out| _ = out.raw("true"));
        }
    }

    /// Ends an event with its arguments.
    pub(super) fn end_with<'a>(&mut self, arguments: impl Iterator<Item = (&'a str, Stored<'a>)>) {
        let (out, mut arguments) = (&mut self.pending, arguments.peekable());
        if arguments.peek().is_some() {
            out.raw(r#","args":{"#);
            arguments.for_each(|(key, value)| _ = out.key(key).value(value));
            out.raw("}");
        }
        out.raw("}");
    }

    /// Adds a metadata event of ours with these arguments, ready for its facts. Viewers ignore it.
    pub(super) fn statement<'a>(
        &mut self,
        name: &str,
        pid: u32,
        arguments: impl Iterator<Item = (&'a str, Stored<'a>)>,
    ) {
        let out = self.pending.raw(",\n").raw(r#"{"ph":"M","name":"tickscope_"#).raw(name);
        out.raw(r#"","pid":"#).integer(pid.into());
        self.end_with(arguments);
    }
}
