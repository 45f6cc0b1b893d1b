//! The fit on a pool of threads, which share out each stage in batches of channels.

use std::sync::Arc;

use anyhow::Result;
use rayon::ThreadPool;
use rayon::prelude::*;
use tickscope::scope;

use crate::digi::{Digi, Hit, Signal};
use crate::fit::{amplitude, time};
use crate::report::{TimeReport, module};

/// About a millisecond of work, so that the threads finish a stage together.
const BATCH: usize = 256;

pub struct Stream {
    pool: Arc<ThreadPool>,
    signals: Vec<Signal>,
}

impl Stream {
    pub fn new(pool: &Arc<ThreadPool>) -> Self {
        Self { pool: Arc::clone(pool), signals: Vec::new() }
    }

    fn for_batches(
        &self,
        digis: &[Digi],
        hits: &mut [Hit],
        stage: impl Fn(&[Digi], &[Signal], &mut [Hit]) + Sync,
    ) {
        let batches =
            (digis.par_chunks(BATCH), self.signals.par_chunks(BATCH), hits.par_chunks_mut(BATCH));
        self.pool.install(|| {
            batches.into_par_iter().for_each(|(digis, signals, hits)| stage(digis, signals, hits))
        });
    }
}

impl super::Stream for Stream {
    fn fit(&mut self, digis: &[Digi], report: &mut TimeReport) -> Result<Vec<Hit>> {
        let mut hits = module!(report, "unpack", {
            self.signals.clear();
            self.signals.extend(digis.iter().map(Digi::unpack));
            vec![Hit::default(); digis.len()]
        });
        module!(report, "multifit", self.for_batches(digis, &mut hits, fit_amplitudes));
        module!(report, "timing", self.for_batches(digis, &mut hits, fit_times));
        Ok(hits)
    }
}

fn fit_amplitudes(digis: &[Digi], signals: &[Signal], hits: &mut [Hit]) {
    scope!("multifit batch");
    for ((digi, signal), hit) in digis.iter().zip(signals).zip(hits) {
        *hit = amplitude::fit(digi, signal);
    }
}

fn fit_times(digis: &[Digi], signals: &[Signal], hits: &mut [Hit]) {
    scope!("timing batch");
    for ((digi, signal), hit) in digis.iter().zip(signals).zip(hits) {
        time::fit(digi, signal, hit);
    }
}
