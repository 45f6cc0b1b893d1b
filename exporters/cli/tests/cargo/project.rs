//! A workspace in a temporary folder, and what commands make of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// A manifest, to which more tables can be added.
pub fn package(name: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n")
}

pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::Builder::new().prefix("a project ").tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// One program, called `app`.
    pub fn of_main(text: &str) -> Self {
        Self::new(&[("Cargo.toml", &package("app")), ("src/main.rs", text)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Every file outside the target folder, with its bytes and its time.
    pub fn tree(&self) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
        let (mut found, mut waiting) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = waiting.pop() {
            if path.is_file() {
                let facts =
                    (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
                found.insert(path, facts);
            } else if !path.ends_with("target") {
                waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            }
        }
        found
    }

    /// A line for the shell, which finds the programs under test.
    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_cargo-tickscope")).with_file_name("");
        let usual = env::var_os("PATH").unwrap();
        let home = env::var_os("CARGO_HOME")
            .map_or(env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        // Cargo looks in its own folder first, unless the path has that.
        let path = [programs].into_iter().chain(env::split_paths(&usual)).chain([home.join("bin")]);
        let is_inherited = |name: &str| {
            !["TICKSCOPE", "CARGO_TARGET", "CARGO_TERM", "RUST_BACKTRACE"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| is_inherited(&name.to_string_lossy())));
        command.env("PATH", env::join_paths(path).unwrap()).env("CARGO_NET_OFFLINE", "true");
        command
            .env("CARGO_TICKSCOPE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("recorder"));
        command
    }

    pub fn attempt(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// The line must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        let ran = self.attempt(line);
        assert_eq!(ran.status, 0, "{line}:\n{}{}", ran.stdout, ran.stderr);
        ran
    }

    #[track_caller]
    pub fn table_of(&self, file: &str) -> Table {
        let json = self.run(&format!("tickscope table {file} --format json")).stdout;
        Table(serde_json::from_str(&json).unwrap())
    }

    /// The table of the last run that had the usual outputs.
    #[track_caller]
    pub fn table(&self) -> Table {
        self.table_of("target/tickscope/profile.ticks")
    }
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn said(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_said(&self, text: &str) -> &Self {
        assert!(!self.stderr.contains(text), "{text:?} in:\n{}", self.stderr);
        self
    }
}

/// A `table-json`.
pub struct Table(pub Value);

impl Table {
    /// Each row as `domain/name=count`, in order and with spaces between.
    pub fn counts(&self) -> String {
        let shown = |row: &Value| {
            format!("{}/{}={}", row["domain"], row["name"], row["count"]).replace('"', "")
        };
        let mut rows = Vec::from_iter(self.0["rows"].as_array().unwrap().iter().map(shown));
        rows.sort();
        rows.join(" ")
    }

    #[track_caller]
    pub fn row(&self, name: &str) -> &Value {
        let found = self.0["rows"].as_array().unwrap().iter().find(|row| row["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} among {}", self.counts()))
    }
}
