//! `mcu-runner run`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mcu_runner::target::{self, CAPTURE, STREAM};
use mcu_runner::{
    Aggregate, Artifact, Benchmark, Failure, Metrics, Run, Runner, Value, elf, example,
};
use tickscope::scope;

use crate::console::{print, say};
use crate::outcome::Outcome;
use crate::plan::{self, Job};
use crate::profile::{self, Recording};
use crate::{arguments, cost, report};

const RUN_METRICS: &str = "run_metrics.csv";
const COMPILE_METRICS: &str = "compile_metrics.csv";
const COMPARISON: &str = "comparison.csv";
const PROFILED_LOG: &str = "profiled_out.log";

fn write(path: PathBuf, bytes: &[u8]) -> Result<()> {
    fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn shell(script: &str, folder: &Path, variables: &[(&str, &std::ffi::OsStr)]) -> Result<()> {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(program);
    command.args([flag, script]).current_dir(folder).envs(variables.iter().copied());
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "the callback `{script}` ended with {status}");
    Ok(())
}

/// The firmware whose figures are reported, and any build of it with the profiler.
struct Builds {
    plain: PathBuf,
    profiled: Option<PathBuf>,
}

/// Builds the example without the profiler, and unless the user has turned that off, with it.
fn build_example(job: &Job, arguments: &arguments::Run) -> Result<Builds> {
    say(&format!("{}: building the example", job.label));
    let (num_runs, mut without) = (arguments.benchmark().num_runs, job.settings.clone());
    without.set("platform.profile", "false");
    let path = |ending| job.out.join(format!("digits-{}{ending}.elf", job.label));
    let profiled = job.settings.is_on("platform.profile")?.then(|| path(""));
    let plain = path(if profiled.is_some() { "-plain" } else { "" });
    example::build(&without, num_runs, &plain)?;
    profiled.iter().try_for_each(|elf| example::build(&job.settings, num_runs, elf))?;
    Ok(Builds { plain, profiled })
}

/// The user's firmware or the example, and its sizes.
fn firmware(job: &Job, arguments: &arguments::Run) -> Result<(Builds, Metrics)> {
    let started = Instant::now();
    let builds = match &arguments.elf {
        Some(elf) => Builds { plain: elf.clone(), profiled: arguments.profiled.clone() },
        None => build_example(job, arguments)?,
    };
    if elf::has_sites(&builds.plain) {
        say(&format!(
            "{}: the figures include the profiler; give a build without it, and this one with --profiled",
            job.label
        ));
    }
    // A target may also run a script or a raw image, which has no sections.
    let sizes_of = |path: &PathBuf| {
        elf::sections(path).map(|sections| elf::sizes(&sections)).unwrap_or_default()
    };
    let mut sizes = sizes_of(&builds.plain);
    builds.profiled.iter().for_each(|profiled| cost::add(&mut sizes, &sizes_of(profiled)));
    if arguments.elf.is_none() {
        sizes.set_optional("Compile Stage Time [s]", Value::Real(started.elapsed().as_secs_f64()));
    }
    if sizes != Metrics::default() {
        write(job.out.join(COMPILE_METRICS), &sizes.to_csv())?;
    }
    Ok((builds, sizes))
}

fn log_name(target: &str) -> String {
    format!("{target}_out.log")
}

/// The files that the runner itself writes.
fn own_names() -> impl Iterator<Item = String> {
    let fixed = [RUN_METRICS, COMPILE_METRICS, COMPARISON, PROFILED_LOG]
        .into_iter()
        .chain(profile::OUTPUTS);
    fixed.map(String::from).chain(target::kinds().into_iter().map(|kind| log_name(kind.name)))
}

/// What an earlier run left must not pass for this one's.
fn prepare(out: &Path) -> Result<()> {
    fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    for name in own_names().chain([STREAM, CAPTURE].map(String::from)) {
        _ = fs::remove_file(out.join(name));
    }
    Ok(())
}

fn save(job: &Job, run: &Run, log: &Path) -> Result<()> {
    scope!("save");
    for Artifact { name, path } in &run.artifacts {
        let mut to = job.out.join(name);
        if let Some(own) = own_names().find(|own| name == Path::new(own)) {
            to.set_file_name(format!("firmware-{own}"));
            say(&format!("{}: the firmware's {own} is kept as firmware-{own}", job.label));
        }
        let copied = fs::create_dir_all(to.parent().unwrap_or(&job.out)).and(fs::copy(path, &to));
        copied.with_context(|| format!("cannot write {}", to.display()))?;
    }
    write(log.to_owned(), &run.log)?;
    // Firmware that exits with an error still prints its phases.
    match run.error.as_ref().map(anyhow::Error::downcast_ref) {
        None | Some(Some(Failure::Exit(_))) => {
            write(job.out.join(RUN_METRICS), &run.metrics.to_csv())
        }
        Some(_) => Ok(()),
    }
}

/// Launches the build with the profiler once. It gives the recording, and `plain` gets what that cost.
fn run_profiled(
    job: &Job,
    runner: &mut Runner<'_>,
    elf: &Path,
    arguments: &[String],
    plain: &mut Run,
) -> Result<Run> {
    let (repeat, aggregate) = (NonZeroUsize::MIN, Aggregate::None);
    runner.benchmark = Benchmark { warm_up: 0, repeat, aggregate, ..runner.benchmark };
    let run = runner.run(elf, arguments);
    write(job.out.join(PROFILED_LOG), &run.log)?;
    let is_recording =
        |artifact: &&Artifact| [STREAM, CAPTURE].map(Path::new).contains(&&*artifact.name);
    plain.artifacts.extend(run.artifacts.iter().filter(is_recording).cloned());
    if run.error.is_none() {
        cost::add(&mut plain.metrics, &run.metrics);
    }
    Ok(run)
}

fn run_job(job: &Job, arguments: &arguments::Run, outcome: &mut Outcome) -> Result<()> {
    scope!("target", label = job.label);
    let log = job.out.join(log_name(job.target.name()));
    let builds;
    (builds, outcome.sizes) = firmware(job, arguments)?;

    let mut runner = Runner::new(job.target.as_ref(), &job.settings)?;
    runner.benchmark = arguments.benchmark();
    (runner.timeout, runner.print_outputs) = (arguments.timeout, arguments.print_outputs);
    for script in &arguments.before {
        runner.before(|launch| {
            let number = launch.number.to_string();
            shell(
                script,
                &launch.folder,
                &[("ELF", launch.elf.as_ref()), ("LAUNCH", number.as_ref())],
            )
        });
    }
    let mut run = runner.run(&builds.plain, &arguments.arguments);
    report::warn(&run.warnings);
    let profiled = builds.profiled.as_ref().filter(|_| run.error.is_none());
    let second = profiled
        .map(|elf| run_profiled(job, &mut runner, elf, &arguments.arguments, &mut run))
        .transpose()?;
    save(job, &run, &log)?;
    let launched = second.as_ref().unwrap_or(&run).launched;
    outcome.recording =
        Recording::find(job, profiled.unwrap_or(&builds.plain), runner.fclk(), launched);
    if let Some(error) = run.error {
        if let Some(Failure::Exit(_)) = error.downcast_ref() {
            outcome.metrics = run.metrics;
        }
        say(&format!("{}: the log is in {}", job.label, log.display()));
        return Err(error);
    }
    outcome.metrics = run.metrics;
    if let Some(error) = second.and_then(|second| second.error) {
        say(&format!(
            "{}: the build with the profiler failed; its log is {PROFILED_LOG}",
            job.label
        ));
        return Err(error);
    }
    arguments.after.iter().try_for_each(|script| {
        scope!("after");
        shell(script, &job.out, &[])
    })
}

/// The firmware's own code where that can be an exit status, and otherwise 1.
fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Failure::Exit(code)) => u8::try_from(*code).unwrap_or(1),
        _ => 1,
    }
}

pub(crate) fn run(arguments: &arguments::Run) -> Result<u8> {
    let jobs = plan::jobs(arguments)?;
    for elf in arguments.elf.iter().chain(&arguments.profiled) {
        let metadata = elf.metadata().with_context(|| format!("cannot read {}", elf.display()))?;
        ensure!(metadata.is_file(), "{} is not a file", elf.display());
    }
    prepare(&arguments.out)?;
    jobs.iter().try_for_each(|job| prepare(&job.out))?;
    mcu_runner::stop_on_signals()?;

    let session = profile::Session::start()?;
    let mut outcomes = Vec::new();
    for job in &jobs {
        let mut outcome = Outcome { label: job.label.clone(), ..Outcome::default() };
        outcome.error = run_job(job, arguments, &mut outcome).err();
        outcome.error.iter().for_each(|error| say(&format!("{}: {error:#}", job.label)));
        let cause = outcome.error.as_ref().and_then(anyhow::Error::downcast_ref);
        let is_interrupted = cause == Some(&Failure::Interrupted);
        outcomes.push(outcome);
        if is_interrupted {
            break;
        }
    }
    let recordings: Vec<_> = outcomes.iter().filter_map(|each| each.recording.as_ref()).collect();
    let is_profiled = session.finish(&recordings, &arguments.out)?;

    if jobs.len() > 1 {
        write(arguments.out.join(COMPARISON), &report::comparison_csv(&outcomes))?;
    }
    print(report::comparison(&outcomes))?;
    say(&format!("the artifacts are in {}", arguments.out.display()));
    let failure = outcomes.iter().find_map(|outcome| outcome.error.as_ref());
    Ok(failure.map_or(u8::from(!is_profiled), exit_status))
}
