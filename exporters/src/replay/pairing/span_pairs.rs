//! What a thread keeps to read the records that stand for two of a span's.

use tickscope_core::SpanId;
use tickscope_core::capture::SpanIds;

use crate::checkpoint::schema;

#[derive(Debug, Default)]
pub(crate) struct SpanPairs {
    ids: SpanIds,
    /// A span that has been made, and whose entry waits for other threads.
    made: Option<SpanId>,
}

impl SpanPairs {
    /// The span of a `SpanBegin`, and whether it has been made already.
    pub(crate) fn begin(&mut self, step: u64) -> (SpanId, bool) {
        self.made.take().map_or_else(|| (self.ids.begin(step), false), |span| (span, true))
    }

    /// The latest `SpanBegin` will be read again, for its entry.
    pub(crate) fn stop_before_entry(&mut self, span: SpanId) {
        self.made = Some(span);
    }

    /// The span of a `SpanEnd`.
    pub(crate) fn end(&mut self, step: u64) -> SpanId {
        self.ids.end(step)
    }

    pub(super) fn save(&self, out: &mut schema::Thread) {
        (out.span_ids, out.span_depth) = (self.ids.latest.into(), self.ids.depth as u64);
        out.made_span = self.made.map(|span| span.0);
    }

    pub(super) fn restored(saved: &schema::Thread) -> Option<Box<Self>> {
        let (latest, depth) = (saved.span_ids[..].try_into().ok()?, saved.span_depth as usize);
        Some(Self { ids: SpanIds { latest, depth }, made: saved.made_span.map(SpanId) }.into())
    }
}
