//! The `firmware` feature and its reader: simulated on the host, and for real in QEMU.

mod diff;
mod draining;
mod format;
mod frameworks;
#[cfg(unix)]
mod live;
mod load;
mod qemu;
mod reach;
mod simulated;
mod streams;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use tickscope_e2e::Table;

/// Runs `tickscope COMMAND STREAM --elf ELF ARGUMENTS…` in `folder`.
fn tickscope(
    folder: &Path,
    command: &str,
    stream: &[u8],
    elf: &Path,
    arguments: &[&str],
) -> Output {
    std::fs::write(folder.join("stream"), stream).unwrap();
    let mut tickscope = Command::new(env!("CARGO_BIN_EXE_tickscope-for-firmware"));
    tickscope.args([command, "stream", "--elf"]).arg(elf).args(arguments);
    tickscope.current_dir(folder).env_remove("COLUMNS").output().unwrap()
}

#[track_caller]
fn printed(command: &str, stream: &[u8], elf: &Path, arguments: &[&str]) -> String {
    let output = tickscope(TempDir::new().unwrap().path(), command, stream, elf, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn table(stream: &[u8], elf: &Path) -> Table {
    Table::parse(&printed("table", stream, elf, &["--format", "json"]))
}

/// The line of a table's CPU load that has this name.
#[track_caller]
fn load_of<'a>(table: &'a Table, name: &str) -> &'a Value {
    let load = &table.0["load"];
    let found = load.as_array().and_then(|lines| lines.iter().find(|line| line["name"] == name));
    found.unwrap_or_else(|| panic!("no {name} in {load}"))
}

fn notes(table: &Table) -> String {
    table.0["health"]["notes"].to_string()
}

/// Why the stream is refused.
#[track_caller]
fn refusal(stream: &[u8], elf: &Path) -> String {
    let output = tickscope(TempDir::new().unwrap().path(), "table", stream, elf, &[]);
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}
