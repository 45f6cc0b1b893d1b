//! Running a subject in an empty folder, and reading what it leaves.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tickscope_exporters::analysis::{Statistics, Summary};
use tickscope_exporters::read::Input;
use tickscope_exporters::replay::Model;

pub struct Trial<'a> {
    pub folder: &'a Path,
    pub subject: &'a str,
    pub scopes: u64,
    /// Each as `KEY=VALUE`, without `TICKSCOPE_`.
    pub settings: &'a [&'a str],
}

pub struct Finished {
    pub seconds: f64,
    /// The most that the folder was seen to hold.
    pub disk_bytes: u64,
    pub stdout: String,
    pub stderr: String,
}

fn size_of_files(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).expect("the folder is there");
    entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
}

impl Trial<'_> {
    pub fn start(&self, outputs: &str, launcher: &[&str]) -> Child {
        _ = fs::remove_dir_all(self.folder);
        fs::create_dir_all(self.folder).expect("a folder can be made");
        let own = env::current_exe().expect("the driver has a path");
        let words: Vec<PathBuf> = launcher.iter().map(Into::into).chain([own]).collect();
        let settings = self.settings.iter().filter_map(|setting| setting.split_once('='));
        Command::new(&words[0])
            .args(&words[1..])
            .args(["subject", self.subject, &self.scopes.to_string()])
            .current_dir(self.folder)
            .env("TICKSCOPE", outputs)
            .envs(settings.map(|(key, value)| (format!("TICKSCOPE_{key}"), value)))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the subject starts")
    }

    pub fn run(&self, outputs: &str, launcher: &[&str]) -> Finished {
        let (started, mut child, mut disk_bytes) =
            (Instant::now(), self.start(outputs, launcher), 0);
        while child.try_wait().expect("it can be waited for").is_none() {
            disk_bytes = disk_bytes.max(size_of_files(self.folder));
            thread::sleep(Duration::from_millis(20));
        }
        let (seconds, output) =
            (started.elapsed().as_secs_f64(), child.wait_with_output().expect("it has ended"));
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8(bytes).expect("it prints text"));
        assert!(output.status.success(), "{}: {stderr}", output.status);
        Finished { seconds, disk_bytes: disk_bytes.max(size_of_files(self.folder)), stdout, stderr }
    }

    /// The table of `run.ticks`.
    pub fn table(&self) -> Summary {
        let mut model = Model::new(Statistics::default());
        Input::open(&self.folder.join("run.ticks"))
            .and_then(|input| input.read(&mut model))
            .expect("the capture is readable");
        model.sink.summary(&model.catalog, &model.health)
    }
}

/// The finished calls of each of the subjects' rows.
pub fn counts(table: &Summary) -> [u64; 3] {
    let count =
        |name| table.rows.iter().filter(|row| row.name.ends_with(name)).map(|row| row.count).sum();
    ["batch", "parent", "leaf"].map(count)
}
