//! Running one program in a process of its own.

use std::process::Command;

use serde_json::Value;

/// As the outputs name them.
pub const SOURCES: [&str; 2] = ["perf", "fallback"];

pub type Program = (&'static str, fn());

pub fn command(name: &str, source: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["child", name, source]).env_remove("TICKSCOPE");
    command
}

/// What a program printed, which is JSON.
pub fn printed(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

/// What a program printed, and its output of a JSON `format`.
pub fn observe(name: &str, source: &str, format: &str) -> [Value; 2] {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(name, source);
    command
        .current_dir(&folder)
        .env("TICKSCOPE", format!("{format}:out"))
        .env("TICKSCOPE_CAUSES", "on");
    let printed = printed(&mut command);
    let output: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("out")).unwrap()).unwrap();
    assert_eq!(output["waits_source"], source);
    [printed, output]
}

pub fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

pub fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}
