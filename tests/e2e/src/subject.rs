//! Child processes. A session belongs to a whole process, so each test has its own.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;
use std::{env, process};

use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::{Graph, Table, Trace};

const IS_SUBJECT: &str = "E2E_SUBJECT";
const CASE: &str = "E2E_CASE";
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// In a subject, what [`Subject::case`] set.
pub fn case() -> String {
    env::var(CASE).unwrap_or_default()
}

/// The emulator that must start our own programs, if they are built for another processor.
pub fn runner() -> Option<String> {
    env::var("E2E_RUNNER").ok()
}

/// The words that start one of our own programs.
fn words_for(program: impl Into<OsString>) -> Vec<OsString> {
    runner().map(Into::into).into_iter().chain([program.into()]).collect()
}

/// As `Command::new`, for one of our own programs.
pub fn command(program: impl Into<OsString>) -> Command {
    let words = words_for(program);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// A program to run in a new, empty folder. Unless told otherwise, it records to `run.ticks`.
#[derive(Clone)]
pub struct Subject {
    cli: &'static str,
    test: String,
    environment: Vec<(OsString, OsString)>,
}

impl Subject {
    /// In the test's process, describes the program. In the child, runs it and exits.
    pub fn new<F: FnOnce()>(cli: &'static str, program: F) -> Self {
        if env::var_os(IS_SUBJECT).is_some() {
            program();
            process::exit(0);
        }
        let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
        let test = path.split_once("::").expect("a test is in a crate").1.to_owned();
        Self { cli, test, environment: Vec::new() }.env(IS_SUBJECT, "1").outputs("run.ticks")
    }

    /// Sets a variable.
    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut changed = self.clone();
        changed.environment.push((name.into(), value.as_ref().into()));
        changed
    }

    /// Sets `TICKSCOPE`.
    pub fn outputs(&self, list: &str) -> Self {
        self.env("TICKSCOPE", list)
    }

    /// Tells the program which of its cases to run.
    pub fn case(&self, case: &str) -> Self {
        self.env(CASE, case)
    }

    fn words(&self) -> Vec<OsString> {
        let arguments = [&self.test, "--exact", "--nocapture", "--include-ignored", "--quiet"];
        words_for(env::current_exe().unwrap())
            .into_iter()
            .chain(arguments.map(Into::into))
            .collect()
    }

    /// Starts the program under a launcher, where the word `tickscope` means the one under test.
    pub fn start_under(&self, launcher: &[&str]) -> Run {
        let launcher = launcher.iter().flat_map(|word| {
            if *word == "tickscope" { words_for(self.cli) } else { vec![word.into()] }
        });
        let words: Vec<OsString> = launcher.chain(self.words()).collect();
        let folder = Rc::new(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path().join("work")).unwrap();
        Run::start(self.cli, folder, &words, &self.environment)
    }

    /// Starts the program.
    pub fn start(&self) -> Run {
        self.start_under(&[])
    }

    /// Runs the program, which must succeed.
    #[track_caller]
    pub fn run(&self) -> Run {
        self.start().succeeded()
    }
}

/// A program that has been started, and its folder.
pub struct Run {
    cli: &'static str,
    folder: Rc<TempDir>,
    child: Child,
    streams: TempDir,
}

impl Run {
    fn start(
        cli: &'static str,
        folder: Rc<TempDir>,
        words: &[OsString],
        environment: &[(OsString, OsString)],
    ) -> Self {
        let streams = tempfile::tempdir_in(folder.path()).unwrap();
        let stream = |name| {
            File::options().create(true).append(true).open(streams.path().join(name)).unwrap()
        };
        let is_inherited = |(name, _): &(OsString, OsString)| {
            !(name.to_string_lossy().starts_with("TICKSCOPE")
                || name == "COLUMNS"
                || name == "RUST_LOG")
        };
        let child = Command::new(&words[0])
            .args(&words[1..])
            .current_dir(folder.path().join("work"))
            .env_clear()
            .envs(env::vars_os().filter(is_inherited).chain(environment.iter().cloned()))
            .stdin(Stdio::null())
            .stdout(stream("stdout"))
            .stderr(stream("stderr"))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", words[0]));
        Self { cli, folder, child, streams }
    }

    /// Starts another program in the same folder.
    pub fn then_start(&self, subject: &Subject) -> Self {
        Self::start(self.cli, Rc::clone(&self.folder), &subject.words(), &subject.environment)
    }

    /// Starts `tickscope` in the same folder, with these variables.
    pub fn cli_with(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let words: Vec<OsString> =
            words_for(self.cli).into_iter().chain(arguments.iter().map(Into::into)).collect();
        let environment: Vec<_> =
            environment.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self::start(self.cli, Rc::clone(&self.folder), &words, &environment)
    }

    /// Runs `tickscope` in the same folder. It must succeed.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Self {
        self.cli_with(arguments, &[]).succeeded()
    }

    /// The process's id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the end.
    #[track_caller]
    pub fn status(&mut self) -> ExitStatus {
        let patience = if runner().is_some() { 5 * PATIENCE } else { PATIENCE };
        let status = self.child.wait_timeout(patience).unwrap();
        status.unwrap_or_else(|| panic!("the program hangs:\n{}", self.stderr()))
    }

    /// Waits for the end, which must be a success.
    #[track_caller]
    pub fn succeeded(mut self) -> Self {
        let status = self.status();
        assert!(status.success(), "{status}:\n{}", self.stderr());
        self
    }

    /// Sends it a signal, such as `INT`.
    pub fn signal(&self, name: &str) {
        let command = format!("kill -s {name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Waits until it has made a file of this name.
    pub fn wait_for(&self, name: &str) -> &Self {
        crate::eventually(name, || self.path(name).exists().then_some(self))
    }

    /// Ends the program with `SIGKILL`, or `TerminateProcess`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.status();
    }

    fn stream(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.path().join(name)).unwrap()).into_owned()
    }

    /// What it has printed.
    pub fn stdout(&self) -> String {
        let printed = self.stream("stdout").replacen("\nrunning 1 test\n", "", 1);
        let is_harness = |line: &str| line.ends_with(" has been running for over 60 seconds\n");
        printed.split_inclusive('\n').filter(|line| !is_harness(line)).collect()
    }

    /// What it has written to stderr.
    pub fn stderr(&self) -> String {
        self.stream("stderr")
    }

    /// The one line of stderr that holds `text`.
    #[track_caller]
    pub fn said(&self, text: &str) -> String {
        let stderr = self.stderr();
        let lines: Vec<_> = stderr.lines().filter(|line| line.contains(text)).collect();
        assert_eq!(lines.len(), 1, "lines with {text:?} in:\n{stderr}");
        lines[0].to_owned()
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    /// The folder's entries, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A file's text.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{}", self.stderr()))
    }

    /// What `tickscope table` makes of a capture.
    #[track_caller]
    pub fn table_of(&self, capture: &str) -> Table {
        Table::parse(&self.cli(&["table", capture, "--format", "json"]).stdout())
    }

    /// The table of `run.ticks`.
    #[track_caller]
    pub fn table(&self) -> Table {
        self.table_of("run.ticks")
    }

    /// Each chain of callers in `run.ticks`, in order.
    #[track_caller]
    pub fn stacks(&self) -> Vec<String> {
        let folded = self.cli(&["export", "run.ticks", "-o", "folded:-"]).stdout();
        let mut stacks: Vec<_> =
            folded.lines().map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect();
        stacks.sort();
        stacks
    }

    /// What `tickscope dag` makes with these arguments.
    #[track_caller]
    pub fn graph(&self, arguments: &[&str]) -> Graph {
        Graph(
            serde_json::from_str(
                &self.cli(&[&["dag", "-o", "dag-json:-"], arguments].concat()).stdout(),
            )
            .unwrap(),
        )
    }

    /// What `tickscope export` makes of `run.ticks`, which it leaves in `exported.json`.
    #[track_caller]
    pub fn trace(&self) -> Trace {
        self.cli(&["export", "run.ticks", "-o", "exported.json"]);
        Trace::open(&self.path("exported.json"))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
