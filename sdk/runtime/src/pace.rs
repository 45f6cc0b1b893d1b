//! How often table files are rewritten.

use std::time::{Duration, Instant};

/// Rewriting large tables takes at most one part in this many of a core.
const REST_PER_WORK: u32 = 20;
/// A write that stalls must not hold up the next ones for long.
const MAX_REST: Duration = Duration::from_secs(20);

/// When the latest rewrite began, and the least time until the next.
#[derive(Debug, Default)]
pub(crate) struct Pace(Option<(Instant, Duration)>);

impl Pace {
    /// Runs `rewrite` if it is due. The first is due at once, so that no file stays empty.
    pub(crate) fn run_if_due(&mut self, period: Option<Duration>, rewrite: impl FnOnce()) {
        let Some(period) = period else { return };
        if self.0.is_none_or(|(began, rest)| began.elapsed() >= period.max(rest)) {
            let began = Instant::now();
            rewrite();
            self.0 = Some((began, (began.elapsed() * REST_PER_WORK).min(MAX_REST)));
        }
    }
}
