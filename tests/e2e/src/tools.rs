//! Outside tools, which `tests/tools/install` sets up.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The repository's root.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A file of another project's, in the folder that `SHARED_DATA` names.
pub fn shared_data(name: &str) -> PathBuf {
    let folder = std::env::var_os("SHARED_DATA").expect("SHARED_DATA names no folder");
    Path::new(&folder).join(name)
}

/// Loads `trace` in Perfetto's trace processor, which must report no error or loss, and gives the
/// rows of each query.
#[track_caller]
pub fn perfetto<const N: usize>(trace: &Path, queries: [&str; N]) -> [Vec<Value>; N] {
    const PROBLEMS: &str = "select name, value from stats where value > 0 and \
                            (severity in ('error', 'data_loss') or name like 'flow%' or name like 'json%')";
    let script = repository().join("tests/tools/query-trace.mjs");
    let output = Command::new("node")
        .arg(script)
        .arg(trace)
        .arg(PROBLEMS)
        .args(queries)
        .output()
        .expect("node runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut results = printed.lines().map(|line| serde_json::from_str::<Vec<Value>>(line).unwrap());
    assert_eq!(results.next(), Some(Vec::new()), "Perfetto's problems with {}", trace.display());
    queries.map(|_| results.next().unwrap())
}
