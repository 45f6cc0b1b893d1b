//! Short names for the spans of one run.

use crate::SpanId;

/// Guesses the span of each `SpanBegin` and `SpanEnd`, so that a capture holds only the *step* from the guess
/// to the truth, which is usually zero. The packer and the reader each keep one.
///
/// Subscribers reuse the latest free slot, and count its uses in the low bits of a [`SpanId`]. So a span's id
/// is usually one more than that of the last span at its depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpanIds {
    /// The latest id at each depth, modulo the length.
    pub latest: [u64; 16],
    /// Begins less ends, which may wrap.
    pub depth: usize,
}

/// Small differences of either sign give small steps.
#[inline(always)]
fn step(guess: u64, span: SpanId) -> u64 {
    let difference = span.0.wrapping_sub(guess) as i64;
    (difference << 1 ^ difference >> 63) as u64
}

#[inline(always)]
fn take(guess: u64, step: u64) -> u64 {
    guess.wrapping_add(step >> 1 ^ (step & 1).wrapping_neg())
}

impl SpanIds {
    #[inline(always)]
    fn descend(&mut self) -> &mut u64 {
        let index = self.depth % self.latest.len();
        self.depth = self.depth.wrapping_add(1);
        &mut self.latest[index]
    }

    #[inline(always)]
    fn ascend(&mut self) -> &mut u64 {
        self.depth = self.depth.wrapping_sub(1);
        &mut self.latest[self.depth % self.latest.len()]
    }

    /// The step for a begin of `span`.
    #[inline(always)]
    pub fn step_to_begin(&mut self, span: SpanId) -> u64 {
        step(core::mem::replace(self.descend(), span.0).wrapping_add(1), span)
    }

    /// The step for an end of `span`.
    #[inline(always)]
    pub fn step_to_end(&mut self, span: SpanId) -> u64 {
        step(core::mem::replace(self.ascend(), span.0), span)
    }

    /// The span of a begin.
    #[inline]
    pub fn begin(&mut self, step: u64) -> SpanId {
        let latest = self.descend();
        *latest = take(latest.wrapping_add(1), step);
        SpanId(*latest)
    }

    /// The span of an end.
    #[inline]
    pub fn end(&mut self, step: u64) -> SpanId {
        let latest = self.ascend();
        *latest = take(*latest, step);
        SpanId(*latest)
    }
}
