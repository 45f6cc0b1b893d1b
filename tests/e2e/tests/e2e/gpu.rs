//! `tickscope gpu`, and GPU work in the other outputs.

mod figures;
mod machine;
mod paths;
mod real;

use serde_json::Value;
use tickscope_e2e::Run;

/// What `tickscope gpu` says in JSON.
fn report(run: &Run, arguments: &[&str]) -> Value {
    serde_json::from_str(&run.cli(&[&["gpu", "--format", "json"], arguments].concat()).stdout())
        .unwrap()
}

/// The times `keys` of an object, in whole microseconds.
fn micros<const N: usize>(object: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| {
        object[format!("{key}_ns")].as_u64().unwrap_or_else(|| panic!("no {key} in {object}"))
            / 1000
    })
}

fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().unwrap()
}

/// The kind and the row of each finding.
fn findings(run: &Run, files: &[&str]) -> Vec<String> {
    let why: Value =
        serde_json::from_str(&run.cli(&[&["why", "--format", "json"], files].concat()).stdout())
            .unwrap();
    list(&why, "findings")
        .iter()
        .map(|it| format!("{} {}", it["kind"], it["row"]).replace('"', ""))
        .collect()
}
