//! The launches of one firmware on one target.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::TempDir;
use tickscope::{profile, scope};

use crate::failure::MISMATCH;
use crate::log::split_off_frames;
use crate::process::{self, Ending};
use crate::target::{STREAM, Target};
use crate::{Benchmark, Failure, Hertz, Launch, Log, Metrics, Setting, Settings, Value, elf};

/// A file that a run left.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// Its path in the output folder.
    pub name: PathBuf,
    /// Where it is until the [`Run`] is dropped.
    pub path: PathBuf,
}

/// What came of the launches. After a failure, it is what came of the one that failed.
#[derive(Debug, Default)]
pub struct Run {
    /// All that the last launch printed, less any frames of a tickscope stream.
    pub log: Vec<u8>,
    /// The launches' metrics, as one set.
    pub metrics: Metrics,
    /// The files in the last launch's folder.
    pub artifacts: Vec<Artifact>,
    /// Lines of the log that were passed over.
    pub warnings: Vec<String>,
    /// When the last launch began.
    pub launched: Option<SystemTime>,
    /// Why it failed, if it did. That is a [`Failure`] if the firmware was started.
    pub error: Option<anyhow::Error>,
    _scratch: Option<TempDir>,
}

/// Adds the files in `folder` and below it. A link to a folder is not followed, since it may loop.
fn find_artifacts(folder: &Path, prefix: &Path, found: &mut Vec<Artifact>) -> Result<()> {
    let entries = fs::read_dir(folder);
    for entry in entries.with_context(|| format!("cannot read {}", folder.display()))?.flatten() {
        let (name, path) = (prefix.join(entry.file_name()), entry.path());
        if entry.file_type()?.is_dir() {
            find_artifacts(&path, &name, found)?;
        } else if path.is_file() {
            found.push(Artifact { name, path });
        }
    }
    Ok(())
}

type Callback<'a, T> = Box<dyn FnMut(&mut T) -> Result<()> + 'a>;

/// Launches firmware on a target.
pub struct Runner<'a> {
    /// How often, and what to report.
    pub benchmark: Benchmark,
    /// How long one launch may take.
    pub timeout: Duration,
    /// Whether to copy the firmware's output to stderr as it comes.
    pub print_outputs: bool,
    target: &'a dyn Target,
    fclk: Option<Hertz>,
    temp_dir_base: PathBuf,
    variables: Vec<(String, String)>,
    validates: bool,
    fail_on_error: bool,
    before: Vec<Callback<'a, Launch>>,
    after: Vec<Callback<'a, Run>>,
    remap_exit: Box<dyn Fn(i32) -> i32 + 'a>,
}

impl<'a> Runner<'a> {
    /// What it reads of a target's settings.
    pub const SETTINGS: &'static [Setting] = crate::launch::SETTINGS;

    /// A runner that launches once, for up to a minute.
    ///
    /// # Errors
    ///
    /// If a setting is bad.
    pub fn new(target: &'a dyn Target, settings: &Settings) -> Result<Self> {
        Ok(Self {
            benchmark: Benchmark::default(),
            timeout: Duration::from_secs(60),
            print_outputs: false,
            target,
            fclk: settings.optional("fclk")?.or(target.hardware().fclk),
            temp_dir_base: settings.optional("temp_dir_base")?.unwrap_or_else(std::env::temp_dir),
            variables: settings.variables("env")?,
            validates: settings.is_on("validate")?,
            fail_on_error: settings.is_on("fail_on_error")?,
            before: Vec::new(),
            after: Vec::new(),
            remap_exit: Box::new(|code| code),
        })
    }

    /// The rate at which cycles are turned into time.
    pub fn fclk(&self) -> Option<Hertz> {
        self.fclk
    }

    /// Calls `callback` before each launch. It may add arguments, and files to the folder.
    pub fn before(&mut self, callback: impl FnMut(&mut Launch) -> Result<()> + 'a) {
        self.before.push(Box::new(callback));
    }

    /// Calls `callback` once, after every launch has passed. It may change the log, the metrics and
    /// the artifacts.
    pub fn after(&mut self, callback: impl FnMut(&mut Run) -> Result<()> + 'a) {
        self.after.push(Box::new(callback));
    }

    /// Passes each exit code through `remap` before it is judged.
    pub fn remap_exit(&mut self, remap: impl Fn(i32) -> i32 + 'a) {
        self.remap_exit = Box::new(remap);
    }

    /// Launches `elf` until the benchmark is done or a launch fails.
    #[profile(name = "run", fields(target = self.target.name()))]
    pub fn run(&mut self, elf: &Path, arguments: &[String]) -> Run {
        let mut run = Run::default();
        run.error = self.launch_all(elf, arguments, &mut run).err();
        run
    }

    fn launch_all(&mut self, elf: &Path, arguments: &[String], run: &mut Run) -> Result<()> {
        let started = Instant::now();
        let elf = elf.canonicalize().with_context(|| format!("cannot read {}", elf.display()))?;
        if let (Some(wanted), Some(found)) = (self.target.architecture(), elf::architecture(&elf)) {
            let name = self.target.name();
            ensure!(found == wanted, "{} is for {found}, but {name} runs {wanted}", elf.display());
        }
        let Benchmark { warm_up, repeat, .. } = self.benchmark;
        let mut measured = Vec::new();
        for number in 0..warm_up.saturating_add(repeat.get()) {
            scope!("launch", number, is_warm_up = number < warm_up);
            let base = &self.temp_dir_base;
            let scratch = TempDir::with_prefix_in("mcu-runner-", base)
                .with_context(|| format!("cannot make a scratch folder in {}", base.display()))?;
            let folder = scratch.path().canonicalize()?;
            *run = Run { _scratch: Some(scratch), ..Run::default() };
            let mut launch =
                Launch { number, elf: elf.clone(), folder, arguments: arguments.into() };
            for callback in &mut self.before {
                scope!("before");
                callback(&mut launch)?;
            }
            self.launch(&launch, run)?;
            if number >= warm_up {
                measured.push(run.metrics.clone());
            }
        }
        run.metrics = self.benchmark.reduce(&measured);
        run.metrics
            .set_optional("Run Stage Time [s]", Value::Real(started.elapsed().as_secs_f64()));
        self.after.iter_mut().try_for_each(|callback| {
            scope!("after");
            callback(run)
        })
    }

    fn launch(&self, launch: &Launch, run: &mut Run) -> Result<()> {
        if !launch.arguments.is_empty() && !self.target.capabilities().argv {
            bail!("{} cannot pass arguments to the firmware", self.target.name());
        }
        let mut command = self.target.command(launch)?;
        command.current_dir(&launch.folder).envs(self.variables.iter().cloned());
        let program = command.get_program().display().to_string();
        run.launched = Some(SystemTime::now());
        let execution = process::execute(command, self.timeout, self.print_outputs);
        let execution = execution.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                anyhow!("{program} was not found; {}", self.target.how_to_install())
            }
            _ => anyhow!("cannot start {program}: {error}"),
        })?;

        scope!("parse", bytes = execution.output.len());
        let stream;
        (run.log, stream) = split_off_frames(&execution.output);
        if !stream.is_empty() {
            fs::write(launch.folder.join(STREAM), stream)?;
        }
        let is_flood = matches!(execution.ending, Ending::Ended(Failure::Flood(_)));
        let mut log = Log::parse(if is_flood { &[] } else { &run.log });
        let status = match execution.ending {
            Ending::Exited(status) => Some(status),
            _ => None,
        };
        let has_exit_line = log.exit_code.is_some();
        log.exit_code =
            log.exit_code.or(status.and_then(|status| status.code())).map(&self.remap_exit);
        self.target.add_metrics(&mut log.metrics);
        log.derive(self.fclk);
        if self.validates && log.exit_code == Some(0) {
            log.metrics.set("Validation", Value::Truth(true));
        }
        log.metrics.set("End-to-End Runtime [s]", Value::Real(execution.duration.as_secs_f64()));
        tickscope::counter!("log bytes", run.log.len());

        let is_passing = |code| code == 0 || code == MISMATCH && !self.fail_on_error;
        let verdict = match (log.fault(), execution.ending, log.exit_code) {
            // A launch that was ended may stop in the middle of a line.
            (Some(Failure::Malformed(..)), Ending::Ended(failure), _) => Err(failure),
            (Some(fault), ..) => Err(fault.clone()),
            (_, Ending::Ended(failure), _) => Err(failure),
            (_, _, Some(code)) if is_passing(code) => log.check(),
            (_, _, Some(code)) if has_exit_line || log.check().is_ok() => Err(Failure::Exit(code)),
            (_, Ending::Exited(status), _) => {
                let text = String::from_utf8_lossy(&run.log);
                let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
                let last: String = last.trim().chars().take(200).collect();
                Err(Failure::Simulator(format!(
                    "{program} ended with {status}; it last printed: {last}"
                )))
            }
            (_, Ending::Lingered, _) => log.check(),
        };
        (run.metrics, run.warnings) = (log.metrics, log.warnings);
        find_artifacts(&launch.folder, Path::new(""), &mut run.artifacts)?;
        Ok(verdict?)
    }
}
