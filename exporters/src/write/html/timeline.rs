//! The timeline that the report carries, and the buttons that open it in Perfetto.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::analysis::SlowCall;
use crate::text::escape::markup;
use crate::write::timeline::overview::Outline;

/// The most bytes of it, before base64 adds a third.
pub(super) const MAX_LEN: usize = 900 << 10;

pub(super) const BUTTON: &str =
    r#"<button id="open-timeline" class="timeline">Open the timeline</button>"#;

/// A button that opens the timeline at `call`.
pub(super) fn link(call: &SlowCall) -> String {
    let (start, end) = (call.start.0, (call.start + call.duration).0);
    format!(r#"<button class="timeline" data-start={start} data-end={end}>timeline</button>"#)
}

pub(super) fn section(Outline { bytes, note }: &Outline) -> String {
    let note = note.as_ref().map(|note| {
        format!(
            "<p>To stay small, {}. <code>tickscope timeline CAPTURE</code> opens all of it.</p>",
            markup(note)
        )
    });
    format!(
        r#"<p><button class="timeline">Open it in Perfetto</button> or <a id="trace" download="timeline.pftrace.gz" href="data:application/gzip;base64,{}">save it</a>. Perfetto runs in your browser, and nothing is uploaded.</p>{}"#,
        BASE64_STANDARD.encode(bytes),
        note.unwrap_or_default(),
    )
}
