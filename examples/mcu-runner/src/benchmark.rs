//! Several launches' metrics as one set.

use std::num::NonZeroUsize;

use crate::{Metric, Metrics, Value};

/// What stands for the launches' values of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Aggregate {
    /// Their average
    Avg,
    /// The smallest
    Min,
    /// The largest
    Max,
    /// All three
    All,
    /// The last launch's, under its own name
    None,
}

/// How often to launch, and what to report.
#[derive(Clone, Copy, Debug)]
pub struct Benchmark {
    /// Launches that come first, and are not measured.
    pub warm_up: usize,
    /// Launches that are measured.
    pub repeat: NonZeroUsize,
    /// How often the firmware invokes its model in its `Run` phase.
    pub num_runs: NonZeroUsize,
    /// What to report.
    pub aggregate: Aggregate,
    /// Whether to add the last launch's `Run` metrics undivided, as `Total Run Cycles` and so on.
    pub total: bool,
}

impl Default for Benchmark {
    /// One launch, reported as it is.
    fn default() -> Self {
        let one = NonZeroUsize::MIN;
        Self { warm_up: 0, repeat: one, num_runs: one, aggregate: Aggregate::None, total: false }
    }
}

fn sum(left: Value, right: Value) -> Value {
    match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => Value::Integer(left.saturating_add(right)),
        _ => Value::Real(left.to_f64().unwrap_or(0.0) + right.to_f64().unwrap_or(0.0)),
    }
}

fn order(left: &Value, right: &Value) -> std::cmp::Ordering {
    match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => left.cmp(right),
        _ => left.to_f64().unwrap_or(0.0).total_cmp(&right.to_f64().unwrap_or(0.0)),
    }
}

impl Benchmark {
    /// Aggregates the cycles, instructions and times of the measured launches. The other metrics are
    /// the last launch's, but a validation that failed in any launch has failed.
    pub fn reduce(&self, launches: &[Metrics]) -> Metrics {
        let mut reduced = Metrics::default();
        for metric in launches.last().into_iter().flat_map(Metrics::iter) {
            let Metric { name, value: last, .. } = metric;
            let values = || launches.iter().filter_map(|launch| launch.get(name));
            let lower = name.to_lowercase();
            if let Value::Truth(_) = last {
                let value = Value::Truth(values().all(|value| value == Value::Truth(true)));
                reduced.insert(Metric { value, ..metric.clone() });
                continue;
            } else if !["cycle", "time", "instruction"].iter().any(|word| lower.contains(word)) {
                reduced.insert(metric.clone());
                continue;
            }
            // Only this phase grows with the number of invocations.
            let is_run = name.starts_with("Run ");
            let runs = if is_run { self.num_runs.get() } else { 1 };
            let average = values().reduce(sum).map(|sum| sum.divided_by(values().count()));
            for (aggregate, prefix, value) in [
                (Aggregate::Avg, "Average", average),
                (Aggregate::Min, "Min", values().min_by(order)),
                (Aggregate::Max, "Max", values().max_by(order)),
            ] {
                if [aggregate, Aggregate::All].contains(&self.aggregate) {
                    reduced
                        .set(format!("{prefix} {name}"), value.unwrap_or(*last).divided_by(runs));
                }
            }
            if self.aggregate == Aggregate::None {
                reduced.insert(Metric { value: last.divided_by(runs), ..metric.clone() });
            }
            if self.total && is_run {
                reduced.set(format!("Total {name}"), *last);
            }
        }
        reduced
    }
}
