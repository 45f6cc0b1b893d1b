//! The runner, with shell scripts for firmware, and with real firmware in QEMU.

#![cfg(unix)]

mod inspect;
mod launches;
mod logs;
mod real;
mod settings;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A finished `mcu-runner`, and the folder that it ran in.
#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
    folder: TempDir,
}

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcu-runner"));
    command.args(arguments).current_dir(folder).env_remove("TICKSCOPE");
    command
}

/// Runs it beside a file called `input`.
fn runner(input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("input"), input).unwrap();
    let output = command(folder.path(), arguments).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        status: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
        folder,
    }
}

/// The names and values of one of MLonMCU's files, whose layout is checked.
#[track_caller]
fn metrics(text: &str) -> BTreeMap<String, String> {
    assert!(text.ends_with("\r\n") && text.matches("\r\n").count() == 2, "{text:?}");
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let (names, values) =
        (reader.headers().unwrap().clone(), reader.records().next().unwrap().unwrap());
    names.iter().map(String::from).zip(values.iter().map(String::from)).collect()
}

impl Ran {
    #[track_caller]
    fn passed(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    fn failed(self, status: i32, cause: &str) -> Self {
        assert!(self.status == Some(status) && self.stderr.contains(cause), "{self:#?}");
        self
    }

    fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}
