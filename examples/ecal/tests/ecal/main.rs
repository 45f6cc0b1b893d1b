//! Runs the `ecal` program as a user would.

mod compare;
mod fit;
mod gpu;
mod physics;
mod run;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const REFERENCE: &str = include_str!("../data/reference_fits.csv");
const AMPLITUDES: [&str; 10] = [
    "amp_m5", "amp_m4", "amp_m3", "amp_m2", "amp_m1", "amp_0", "amp_p1", "amp_p2", "amp_p3",
    "amp_p4",
];

type Row = HashMap<String, String>;

fn rows(text: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let named = |cells: csv::StringRecord| {
        header.iter().map(String::from).zip(cells.iter().map(String::from)).collect()
    };
    reader.records().map(|cells| named(cells.unwrap())).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// An empty folder, on a machine with no GPU unless the variables give it one.
struct Desk {
    folder: TempDir,
    environment: Vec<(&'static str, OsString)>,
}

struct Output {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            environment: vec![("CUDA_VISIBLE_DEVICES", "".into())],
        }
    }

    fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a command line whose words have no spaces.
    fn run(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ecal"));
        command.args(line.split_whitespace()).current_dir(self.path("")).env_clear();
        let output = command.envs(self.environment.iter().cloned()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Output { status: output.status.code(), stdout, stderr }
    }

    /// What a command that must succeed prints.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.run(line);
        assert_eq!(status, Some(0), "{line}:\n{stdout}{stderr}");
        stdout
    }

    #[track_caller]
    fn assert_refuses(&self, line: &str, message: &str) {
        let Output { status, stderr, .. } = self.run(line);
        assert!(status == Some(2) && stderr.contains(message), "{line}: {status:?}: {stderr}");
    }

    #[track_caller]
    fn fit(&self, input: &str) -> Vec<Row> {
        self.write("in.csv", input);
        rows(&self.ok("fit in.csv"))
    }
}
