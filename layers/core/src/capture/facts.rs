//! Payloads that describe the recording as a whole. Each is its fields in order, as varints and
//! texts.

use crate::bytes::{Reader, Writer};
use crate::{Nanos, Ticks};

/// One moment on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClockPair {
    /// The recording clock.
    pub ticks: Ticks,
    /// Monotonic time since the recording began.
    pub time: Nanos,
}

impl ClockPair {
    /// Appends the payload.
    pub fn encode(&self, out: &mut Writer<'_>) {
        out.varint(self.ticks.0);
        out.varint(self.time.0);
    }

    /// Takes the payload.
    pub fn decode(input: &mut Reader<'_>) -> Option<Self> {
        Some(Self { ticks: Ticks(input.varint()?), time: Nanos(input.varint()?) })
    }
}

/// Where a recording's times come from. The discriminants are stored in captures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timebase {
    /// The recorder's own clock.
    #[default]
    Measured = 0,
    /// Another format, whose times are kept exactly, ties included.
    Given = 1,
    /// As `Given`, but the clock's rate is unknown, so every "nanosecond" is a cycle.
    Cycles = 2,
}

/// The recorded process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process<'a> {
    /// Ties the capture to its pool, so that a pool left by another run is never mixed in.
    pub nonce: u64,
    /// The process id.
    pub pid: u32,
    /// When the recording began, since the Unix epoch; zero if that is unknown.
    pub started: Nanos,
    /// The recording clock at that moment.
    pub origin: Ticks,
    /// A second moment, which gives the clock's rate even if the process dies at once.
    pub first_pair: ClockPair,
    /// What one scope costs its thread, as measured when the recording began.
    pub scope_cost: Nanos,
    /// The program's file name.
    pub program: &'a str,
    /// The machine's name.
    pub host: &'a str,
    /// Its rank under a launcher. It is stored plus one, with zero for none.
    pub rank: Option<u32>,
    /// Where its times come from.
    pub timebase: Timebase,
    /// How long after `started` the process is placed on the timeline, as for firmware that has restarted.
    pub delay: Nanos,
    /// Whether the events lost in gaps of this recording are already included in the count of dropped events.
    pub counts_gaps: bool,
    /// What the first release did not store.
    pub context: Context<'a>,
}

/// The fields at the end of a [`Process`]. Each is empty if the payload ends before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context<'a> {
    /// The processor and its number of cores, or the device, in words.
    pub hardware: &'a str,
    /// The nonce of the process that this one is only a lane or a device of. It is stored plus one.
    pub part_of: Option<u64>,
    /// The fields that rows are grouped by, separated by commas.
    pub by: &'a str,
    /// The spans that count once for each entry, written as a filter.
    pub per_entry: &'a str,
}

impl<'a> Context<'a> {
    fn encode(&self, out: &mut Writer<'_>) {
        out.text(self.hardware);
        out.varint(self.part_of.map_or(0, |nonce| nonce.wrapping_add(1)));
        out.text(self.by);
        out.text(self.per_entry);
    }

    fn decode(input: &mut Reader<'a>) -> Self {
        Self {
            hardware: input.text().unwrap_or_default(),
            part_of: input.varint().and_then(|stored| stored.checked_sub(1)),
            by: input.text().unwrap_or_default(),
            per_entry: input.text().unwrap_or_default(),
        }
    }
}

impl<'a> Process<'a> {
    /// Appends the payload.
    pub fn encode(&self, out: &mut Writer<'_>) {
        out.varint(self.nonce);
        out.varint(self.pid.into());
        out.varint(self.started.0);
        out.varint(self.origin.0);
        self.first_pair.encode(out);
        out.varint(self.scope_cost.0);
        out.text(self.program);
        out.text(self.host);
        out.varint(self.rank.map_or(0, |rank| u64::from(rank) + 1));
        out.varint(self.timebase as u64);
        out.varint(self.delay.0);
        out.varint(self.counts_gaps.into());
        self.context.encode(out);
    }

    /// Takes the payload.
    pub fn decode(input: &mut Reader<'a>) -> Option<Self> {
        Some(Self {
            nonce: input.varint()?,
            pid: input.varint32()?,
            started: Nanos(input.varint()?),
            origin: Ticks(input.varint()?),
            first_pair: ClockPair::decode(input)?,
            scope_cost: Nanos(input.varint()?),
            program: input.text()?,
            host: input.text()?,
            rank: input.varint()?.checked_sub(1).and_then(|rank| rank.try_into().ok()),
            timebase: match input.varint()? {
                0 => Timebase::Measured,
                2 => Timebase::Cycles,
                _ => Timebase::Given,
            },
            delay: Nanos(input.varint()?),
            counts_gaps: input.varint()? != 0,
            context: Context::decode(input),
        })
    }
}

/// What the count of a [`super::block::BlockKind::SKIPPED`] is of. The discriminants are stored in captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// Things that were left out.
    Skipped = 0,
    /// Slices that are drawn and not counted, since they repeat others.
    Uncounted = 1,
    /// Things that could be read in more than one way.
    Ambiguous = 2,
}

impl Remark {
    /// Takes it from the end of a payload, where the first release had nothing.
    pub fn decode(input: &mut Reader<'_>) -> Self {
        match input.varint() {
            Some(1) => Self::Uncounted,
            Some(2) => Self::Ambiguous,
            _ => Self::Skipped,
        }
    }
}

/// What the recorder could not keep, and what keeping the rest cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Scopes, polls, markers and samples that were not recorded.
    pub dropped: u64,
    /// Time that threads spent waiting for room, summed.
    pub waited: Nanos,
    /// Field values that were cut short or left out.
    pub cut_fields: u64,
}

impl Losses {
    /// Appends the payload.
    pub fn encode(&self, out: &mut Writer<'_>) {
        out.varint(self.dropped);
        out.varint(self.waited.0);
        out.varint(self.cut_fields);
    }

    /// Takes the payload.
    pub fn decode(input: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            dropped: input.varint()?,
            waited: Nanos(input.varint()?),
            cut_fields: input.varint()?,
        })
    }
}
