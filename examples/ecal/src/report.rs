//! The time of each module, per event. It is kept whether or not tickscope records.

use std::fmt;
use std::time::{Duration, Instant};

/// Runs a block as a module: in a scope of this name, and timed for the report.
macro_rules! module {
    ($report:expr, $name:literal, $work:expr) => {{
        tickscope::scope!($name);
        let start = std::time::Instant::now();
        let result = $work;
        $report.add($name, start);
        result
    }};
}
pub(crate) use module;

/// Where a module runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Processor {
    Cpu,
    Gpu,
}

/// The modules in the order in which they first ran, each with its time in every event.
#[derive(Default)]
pub struct TimeReport(Vec<((&'static str, Processor), Vec<Duration>)>);

impl TimeReport {
    fn times(&mut self, module: (&'static str, Processor)) -> &mut Vec<Duration> {
        let known = self.0.iter().position(|(other, _)| *other == module);
        let at = known.unwrap_or_else(|| {
            self.0.push((module, Vec::new()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }

    /// Adds a module of the host that began at `start`.
    pub fn add(&mut self, module: &'static str, start: Instant) {
        self.times((module, Processor::Cpu)).push(start.elapsed());
    }

    pub fn add_on_gpu(&mut self, module: &'static str, time: Duration) {
        self.times((module, Processor::Gpu)).push(time);
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(module, times)| self.times(module).extend(times));
    }
}

/// The two processors work at once, so a share is of its own processor's modules.
impl fmt::Display for TimeReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = |time: &Duration| time.as_secs_f64() * 1e3;
        writeln!(
            out,
            "{:<12} {:<3} {:>12} {:>10} {:>10} {:>7}",
            "module", "on", "ms per event", "min", "max", "share"
        )?;
        for (processor, name) in [(Processor::Cpu, "cpu"), (Processor::Gpu, "gpu")] {
            let modules = || self.0.iter().filter(|((_, on), _)| *on == processor);
            let all: f64 = modules().flat_map(|(_, times)| times).map(ms).sum();
            for ((module, _), times) in modules() {
                let total: f64 = times.iter().map(ms).sum();
                let [min, max] =
                    [times.iter().min(), times.iter().max()].map(|time| time.map_or(0.0, ms));
                let (mean, share) = (total / times.len() as f64, 100.0 * total / all);
                writeln!(
                    out,
                    "{module:<12} {name} {mean:>12.3} {min:>10.3} {max:>10.3} {share:>6.1}%"
                )?;
            }
        }
        Ok(())
    }
}
