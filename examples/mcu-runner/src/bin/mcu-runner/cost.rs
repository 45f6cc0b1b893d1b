//! What the profiler adds: the difference between a firmware's figures with it and without.

use mcu_runner::{Metrics, Value};

fn difference(with: Value, without: Value) -> Option<Value> {
    match (with, without) {
        (Value::Integer(with), Value::Integer(without)) => Some(Value::Integer(with - without)),
        _ => Some(Value::Real(with.to_f64()? - without.to_f64()?)),
    }
}

/// Adds `Profiler ROM` and so on to `plain`, for each total that `profiled` has too.
pub(crate) fn add(plain: &mut Metrics, profiled: &Metrics) {
    for what in ["Cycles", "Instructions", "Runtime [s]", "ROM", "RAM"] {
        let name = format!("Total {what}");
        let aggregates = ["", "Average ", "Min ", "Max "];
        let without = aggregates.iter().find_map(|prefix| plain.get(&format!("{prefix}{name}")));
        let added =
            profiled.get(&name).zip(without).and_then(|(with, without)| difference(with, without));
        added.into_iter().for_each(|added| plain.set(format!("Profiler {what}"), added));
    }
}
