//! One run of one contender, in a fresh process and an empty folder.

use std::io::Read;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tickscope_bench::{Usage, wait_with_usage};

#[derive(Clone, Copy)]
pub struct Contender {
    pub label: &'static str,
    pub program: &'static str,
    pub variant: &'static str,
    /// The value of `TICKSCOPE`.
    pub outputs: &'static str,
    /// The value of `TICKSCOPE_MODE`.
    pub mode: &'static str,
    pub scopes: u64,
}

#[derive(Clone, Copy)]
pub struct Sample {
    /// What the program printed: the time of its loop.
    pub thread_ns: f64,
    /// User and system time of the whole process.
    pub cpu_ns: f64,
    pub file_bytes: f64,
    pub peak_bytes: f64,
}

impl Contender {
    pub fn run(&self, scopes: u64) -> Sample {
        let own = env::current_exe().expect("the driver has a path");
        // Beside the programs, and so on a real disk where the temporary folder may be memory.
        let folder = tempfile::tempdir_in(own.parent().expect("a path has a folder"))
            .expect("a folder can be made");
        let mut child = Command::new(own.with_file_name(self.program))
            .args([self.variant, &scopes.to_string()])
            .current_dir(folder.path())
            .env_clear()
            .envs([
                ("TICKSCOPE", self.outputs),
                ("TICKSCOPE_MODE", self.mode),
                ("TICKSCOPE_MAX_JSON", "off"),
                ("HOTPATH_METRICS_SERVER_OFF", "1"),
            ])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| {
                panic!("cannot run {}: {error}; use tests/bench/run", self.program)
            });
        let mut printed = String::new();
        child
            .stdout
            .take()
            .expect("it is piped")
            .read_to_string(&mut printed)
            .expect("it prints text");

        let Usage { cpu_ns, peak_bytes } = wait_with_usage(child);
        Sample {
            thread_ns: printed
                .lines()
                .next()
                .and_then(|line| line.parse().ok())
                .expect("it prints a number"),
            cpu_ns,
            file_bytes: size_of_files(folder.path()) as f64,
            peak_bytes,
        }
    }
}

fn size_of_files(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).expect("the folder is there");
    entries
        .map(|entry| entry.and_then(|entry| entry.metadata()).expect("a file has a size").len())
        .sum()
}
