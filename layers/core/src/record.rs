//! What a thread can record, other than the plain begin and end of a scope.
//!
//! A record is an operation code and a payload: up to three varints, then a field list
//! ([`crate::value`]) where the record has one. [`Record::parts`] is the table of codes.

use crate::bytes::Reader;
use crate::pool::Entry;
use crate::value::Fields;
use crate::{CallId, Nanos, SiteId, SpanId, Ticks};

/// The longest field list in one record.
pub const MAX_FIELD_BYTES: usize = 4096;

/// Names a place in one thread's calls, so that work on others can be listed under it. A thread takes
/// a series for itself, and numbers its parents in order within that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ParentId(pub u64);

impl ParentId {
    /// How many ids a series has.
    pub const SERIES_LEN: u64 = 1 << 16;

    /// The lowest id of its series.
    pub fn first_of_series(self) -> Self {
        Self(self.0 - self.0 % Self::SERIES_LEN)
    }
}

/// One entry of a track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's line explains its fields")]
pub enum Record<'a> {
    /// Fields of the innermost open scope or poll, provided that it belongs to `site`.
    Fields { site: SiteId, fields: Fields<'a> },
    /// Ends a scope that may not be the innermost: the one that `later_begins` scopes began after. The
    /// count is modulo 2³².
    EndOf { later_begins: u64 },
    /// The thread is exiting. Destructors may still add to the track.
    ThreadExit,
    /// A moment.
    Marker { site: SiteId, fields: Fields<'a> },
    /// A counter's new value, as the only field.
    Counter { site: SiteId, fields: Fields<'a> },
    /// A poll starts. `wake_delay` is the time since the wake that asked for it, or zero.
    Poll { site: SiteId, call: CallId, wake_delay: Nanos },
    /// A function that returns a future starts to build it. Ends as a poll does.
    Setup { site: SiteId, call: CallId },
    /// The innermost poll ends, and its call goes on.
    Pending,
    /// The innermost poll ends, and so does its call.
    Ready,
    /// A call ends outside any recorded poll.
    CallEnd { call: CallId, cancelled: bool },
    /// A span is made. `parent` is its explicit parent, or zero.
    SpanNew { site: SiteId, span: SpanId, parent: SpanId, fields: Fields<'a> },
    /// The thread enters a span.
    SpanEnter { site: SiteId, span: SpanId },
    /// The thread leaves a span.
    SpanExit { span: SpanId },
    /// Fields recorded after a span was made.
    SpanFields { span: SpanId, fields: Fields<'a> },
    /// `span` follows from `cause`.
    SpanFollows { span: SpanId, cause: SpanId },
    /// A span ends, and its id is free.
    SpanClose { span: SpanId },
    /// A task or a frame starts.
    TaskStart { site: SiteId, call: CallId },
    /// It ends, on any thread.
    TaskEnd { call: CallId },
    /// A counter's value after its `change`th change, as the only field.
    Level { site: SiteId, change: u64, fields: Fields<'a> },
    /// An arrow starts or ends.
    Flow { site: SiteId, call: CallId, is_end: bool },
    /// Heap allocations since the thread's last entry. It has no time of its own.
    Allocated { count: u64, bytes: u64 },
    /// A named allocation. Its fields are the name, the requested and actual size, and whether it
    /// was reused.
    Allocation { site: SiteId, call: CallId, fields: Fields<'a> },
    /// It is freed.
    Free { call: CallId },
    /// Inputs or the output of the innermost open scope, provided that it belongs to `site`, as
    /// [`crate::operator`] describes them. An operator with many inputs has several.
    Operands { site: SiteId, is_output: bool, description: &'a [u8] },
    /// The allocator takes back a block that may hold an operator's output. If `is_moving`, it is being
    /// reallocated, and the thread's next `Moved` says where to.
    Freed { address: u64, size: u64, is_moving: bool },
    /// The block's place after that.
    Moved { address: u64, size: u64 },
    /// Work of a GPU or its driver, with times of its own, as [`crate::gpu`] describes it.
    Gpu { site: SiteId, payload: &'a [u8] },
    /// The number of a row's next frame, where another format gives it.
    NextFrame { site: SiteId, number: u64 },
    /// One end of an arrow of another format, with its own time. The other may be in another process.
    ArrowEnd { arrow: CallId, at: Ticks, is_head: bool },
    /// The task that a span stands for is woken.
    SpanWoken { span: SpanId },
    /// A call of this site is an iterator, which no executor polls.
    Iterator { site: SiteId },
    /// What is innermost on this thread gets a name.
    Parent { id: ParentId },
    /// The thread starts to work for that parent.
    Adoption { parent: ParentId },
    /// Its latest such work ends.
    AdoptionEnd,
    /// A `SpanNew` with no parent, and its `SpanEnter`, `gap` later. `step` gives the span: see
    /// [`SpanIds`](crate::capture::SpanIds). Only a capture has this and the next two.
    SpanBegin { site: SiteId, gap: Ticks, step: u64, fields: Fields<'a> },
    /// A `SpanExit` and its `SpanClose`.
    SpanEnd { step: u64 },
    /// The thread's `SpanIds` start afresh.
    SpanIdsReset,
    /// Interrupts have had this firmware's core from `since` until now.
    Interrupted { since: Ticks },
}

/// A record, taken apart for writing.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    /// The operation code, below 64.
    pub code: u8,
    numbers: [u64; 3],
    count: usize,
    /// The end of the payload.
    pub fields: &'a [u8],
}

impl<'a> Parts<'a> {
    #[inline(always)]
    fn new<const N: usize>(code: u8, given: [u64; N], fields: Fields<'a>) -> Self {
        let mut numbers = [0; 3];
        numbers[..N].copy_from_slice(&given);
        Self { code, numbers, count: N, fields: fields.0 }
    }

    /// A counter's new value, from [`Number::as_varints`]. They go as numbers, which the collector encodes.
    ///
    /// [`Number::as_varints`]: crate::value::Number::as_varints
    #[inline(always)]
    pub fn of_integer_counter(site: SiteId, [sort, varint]: [u64; 2]) -> Self {
        let code = Record::Counter { site, fields: Fields(&[]) }.parts().code;
        Self::new(code, [site.0.into(), sort, varint], Fields(&[]))
    }

    /// The numbers that start the payload.
    #[inline(always)]
    pub fn numbers(&self) -> &[u64] {
        &self.numbers[..self.count]
    }

    /// The record as a chunk's word describes it.
    #[inline(always)]
    pub fn entry(&self) -> Entry {
        Entry::Record { code: self.code, numbers: self.count, field_len: self.fields.len() }
    }
}

impl<'a> Record<'a> {
    /// The operation code and the payload's contents.
    #[inline(always)]
    pub fn parts(&self) -> Parts<'a> {
        let none = Fields(&[]);
        match *self {
            Self::Fields { site, fields } => Parts::new(0, [site.0.into()], fields),
            Self::EndOf { later_begins } => Parts::new(1, [later_begins], none),
            Self::ThreadExit => Parts::new(2, [], none),
            Self::Marker { site, fields } => Parts::new(3, [site.0.into()], fields),
            Self::Counter { site, fields } => Parts::new(4, [site.0.into()], fields),
            Self::Poll { site, call, wake_delay } => {
                Parts::new(5, [site.0.into(), call.0, wake_delay.0], none)
            }
            Self::Setup { site, call } => Parts::new(6, [site.0.into(), call.0], none),
            Self::Pending => Parts::new(7, [], none),
            Self::Ready => Parts::new(8, [], none),
            Self::CallEnd { call, cancelled } => Parts::new(9, [call.0, cancelled.into()], none),
            Self::SpanNew { site, span, parent, fields } => {
                Parts::new(10, [site.0.into(), span.0, parent.0], fields)
            }
            Self::SpanEnter { site, span } => Parts::new(11, [site.0.into(), span.0], none),
            Self::SpanExit { span } => Parts::new(12, [span.0], none),
            Self::SpanFields { span, fields } => Parts::new(13, [span.0], fields),
            Self::SpanFollows { span, cause } => Parts::new(14, [span.0, cause.0], none),
            Self::SpanClose { span } => Parts::new(15, [span.0], none),
            Self::TaskStart { site, call } => Parts::new(16, [site.0.into(), call.0], none),
            Self::TaskEnd { call } => Parts::new(17, [call.0], none),
            Self::Level { site, change, fields } => Parts::new(18, [site.0.into(), change], fields),
            Self::Flow { site, call, is_end } => {
                Parts::new(19, [site.0.into(), call.0, is_end.into()], none)
            }
            Self::Allocated { count, bytes } => Parts::new(20, [count, bytes], none),
            Self::Allocation { site, call, fields } => {
                Parts::new(21, [site.0.into(), call.0], fields)
            }
            Self::Free { call } => Parts::new(22, [call.0], none),
            Self::Operands { site, is_output, description } => {
                Parts::new(23 + u8::from(is_output), [site.0.into()], Fields(description))
            }
            Self::Freed { address, size, is_moving } => {
                Parts::new(40, [address, size, is_moving.into()], none)
            }
            Self::Moved { address, size } => Parts::new(41, [address, size], none),
            Self::NextFrame { site, number } => Parts::new(26, [site.0.into(), number], none),
            Self::ArrowEnd { arrow, at, is_head } => {
                Parts::new(27, [arrow.0, at.0, is_head.into()], none)
            }
            Self::SpanWoken { span } => Parts::new(28, [span.0], none),
            Self::Iterator { site } => Parts::new(35, [site.0.into()], none),
            Self::Parent { id } => Parts::new(29, [id.0], none),
            Self::Adoption { parent } => Parts::new(30, [parent.0], none),
            Self::AdoptionEnd => Parts::new(31, [], none),
            Self::SpanBegin { site, gap, step: 0, fields: Fields([]) } => {
                Parts::new(32, [site.0.into(), gap.0], none)
            }
            Self::SpanBegin { site, gap, step, fields } => {
                Parts::new(32, [site.0.into(), gap.0, step], fields)
            }
            Self::SpanEnd { step: 0 } => Parts::new(33, [], none),
            Self::SpanEnd { step } => Parts::new(33, [step], none),
            Self::SpanIdsReset => Parts::new(34, [], none),
            Self::Interrupted { since } => Parts::new(48, [since.0], none),
            Self::Gpu { site, payload } => Parts::new(25, [site.0.into()], Fields(payload)),
        }
    }

    /// The inverse of [`Record::parts`]; `None` for an unknown code or a malformed payload.
    #[inline(always)]
    pub fn decode(code: u8, payload: &'a [u8]) -> Option<Self> {
        let input = &mut Reader(payload);
        let site = |input: &mut Reader<'_>| input.varint32().map(SiteId);
        let call = |input: &mut Reader<'_>| input.varint().map(CallId);
        let span = |input: &mut Reader<'_>| input.varint().map(SpanId);
        let step = |input: &mut Reader<'_>| if input.is_empty() { Some(0) } else { input.varint() };
        Some(match code {
            0 => Self::Fields { site: site(input)?, fields: Fields(input.0) },
            1 => Self::EndOf { later_begins: input.varint()? },
            2 => Self::ThreadExit,
            3 => Self::Marker { site: site(input)?, fields: Fields(input.0) },
            4 => Self::Counter { site: site(input)?, fields: Fields(input.0) },
            5 => Self::Poll {
                site: site(input)?,
                call: call(input)?,
                wake_delay: Nanos(input.varint()?),
            },
            6 => Self::Setup { site: site(input)?, call: call(input)? },
            7 => Self::Pending,
            8 => Self::Ready,
            9 => Self::CallEnd { call: call(input)?, cancelled: input.varint()? != 0 },
            10 => Self::SpanNew {
                site: site(input)?,
                span: span(input)?,
                parent: span(input)?,
                fields: Fields(input.0),
            },
            11 => Self::SpanEnter { site: site(input)?, span: span(input)? },
            12 => Self::SpanExit { span: span(input)? },
            13 => Self::SpanFields { span: span(input)?, fields: Fields(input.0) },
            14 => Self::SpanFollows { span: span(input)?, cause: span(input)? },
            15 => Self::SpanClose { span: span(input)? },
            16 => Self::TaskStart { site: site(input)?, call: call(input)? },
            17 => Self::TaskEnd { call: call(input)? },
            18 => {
                Self::Level { site: site(input)?, change: input.varint()?, fields: Fields(input.0) }
            }
            19 => {
                Self::Flow { site: site(input)?, call: call(input)?, is_end: input.varint()? != 0 }
            }
            20 => Self::Allocated { count: input.varint()?, bytes: input.varint()? },
            21 => {
                Self::Allocation { site: site(input)?, call: call(input)?, fields: Fields(input.0) }
            }
            22 => Self::Free { call: call(input)? },
            23 | 24 => {
                Self::Operands { site: site(input)?, is_output: code == 24, description: input.0 }
            }
            25 => Self::Gpu { site: site(input)?, payload: input.0 },
            26 => Self::NextFrame { site: site(input)?, number: input.varint()? },
            27 => Self::ArrowEnd {
                arrow: call(input)?,
                at: Ticks(input.varint()?),
                is_head: input.varint()? != 0,
            },
            28 => Self::SpanWoken { span: span(input)? },
            35 => Self::Iterator { site: site(input)? },
            29 => Self::Parent { id: ParentId(input.varint()?) },
            30 => Self::Adoption { parent: ParentId(input.varint()?) },
            31 => Self::AdoptionEnd,
            32 => Self::SpanBegin {
                site: site(input)?,
                gap: Ticks(input.varint()?),
                step: step(input)?,
                fields: Fields(input.0),
            },
            33 => Self::SpanEnd { step: step(input)? },
            34 => Self::SpanIdsReset,
            40 => Self::Freed {
                address: input.varint()?,
                size: input.varint()?,
                is_moving: input.varint()? != 0,
            },
            41 => Self::Moved { address: input.varint()?, size: input.varint()? },
            48 => Self::Interrupted { since: Ticks(input.varint()?) },
            _ => return None,
        })
    }

    /// Whether losing a record with this code loses a call, marker or sample of its own.
    pub fn starts_something(code: u8) -> bool {
        matches!(code, 3..=6 | 11 | 16 | 18 | 19 | 21 | 25 | 32)
    }
}
