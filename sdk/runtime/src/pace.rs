//! How often table files are rewritten.

use std::time::{Duration, Instant};

/// Rewriting large tables takes at most one part in this many of a core.
const REST_PER_WORK: u32 = 20;
/// Even the largest tables are rewritten this often.
const MAX_REST: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub(crate) struct Pace {
    /// When the latest rewrite began.
    began: Option<Instant>,
    /// How long the latest two took. The shorter sets the pace, so that one write that stalls does not hold up the
    /// next, which may be all that a crash leaves.
    took: [Duration; 2],
}

impl Pace {
    /// Runs `rewrite` if it is due. The first is due at once, so that no file stays empty.
    pub(crate) fn run_if_due(&mut self, period: Option<Duration>, rewrite: impl FnOnce()) {
        let Some(period) = period else { return };
        let rest = (self.took[0].min(self.took[1]) * REST_PER_WORK).min(MAX_REST);
        if self.began.is_none_or(|began| began.elapsed() >= period.max(rest)) {
            let began = *self.began.insert(Instant::now());
            rewrite();
            self.took = [self.took[1], began.elapsed()];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_slow_rewrites_in_a_row_put_off_the_next() {
        let (mut pace, mut count) = (Pace::default(), 0);
        for _ in 0..3 {
            pace.run_if_due(Some(Duration::ZERO), || {
                count += 1;
                std::thread::sleep(MAX_REST / REST_PER_WORK);
            });
        }
        assert_eq!(count, 2);
    }
}
