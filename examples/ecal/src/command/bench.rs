//! `ecal bench`. The first job is this process, and it tells the others when to start each repeat.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cpu_time::ProcessTime;

use super::{mean_and_spread, say};
use crate::arguments::{Bench, Events};
use crate::backend::{Backend, counted, hardware};
use crate::generate::{Event, Generator};
use crate::pipeline;

/// Set in every job but the first.
const IS_FOLLOWER: &str = "ECAL_BENCH_FOLLOWER";
/// Starts a follower's answers, which an output of tickscope on stdout does not.
const ANSWER: &str = "answer: ";
/// Events are made beforehand and used in turn, so that making them is not measured.
const DISTINCT_EVENTS: u64 = 8;

/// A backend with events to fit.
pub struct Workload {
    backend: Backend,
    events: Vec<Event>,
}

impl Workload {
    pub fn new(backend: Backend, simulation: Events) -> Self {
        let generator = Generator::new(simulation);
        Self {
            backend,
            events: (0..DISTINCT_EVENTS).map(|number| generator.event(number)).collect(),
        }
    }

    /// Fits `events` events, and gives the time on the wall and that of all processors.
    pub fn measure(&mut self, events: u64) -> Result<(Duration, Duration)> {
        let source = |number| &self.events[(number % DISTINCT_EVENTS) as usize];
        let (wall, processor) = (Instant::now(), ProcessTime::try_now()?);
        pipeline::process(&mut self.backend, events, source, |_, _, _| Ok(()))?;
        Ok((wall.elapsed(), processor.try_elapsed()?))
    }
}

struct Follower {
    child: Child,
    answers: io::Lines<BufReader<ChildStdout>>,
}

impl Follower {
    fn start() -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).env(IS_FOLLOWER, "1");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a job")?;
        let answers = BufReader::new(child.stdout.take().context("a job has no stdout")?).lines();
        Ok(Self { child, answers })
    }

    fn start_repeat(&mut self) -> Result<()> {
        writeln!(self.child.stdin.as_ref().context("a job has no stdin")?)
            .context("a job has ended")
    }

    fn answer(&mut self) -> Result<String> {
        let mut lines = self.answers.by_ref().map_while(Result::ok);
        lines
            .find_map(|line| line.strip_prefix(ANSWER).map(String::from))
            .context("a job has ended")
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        // It ends when its stdin does.
        drop(self.child.stdin.take());
        self.answers.by_ref().map_while(Result::ok).for_each(drop);
        _ = self.child.wait();
    }
}

pub fn run(arguments: &Bench) -> Result<()> {
    let Bench { events, warm_up, simulation, execution, .. } = arguments;
    let session = execution.detail.config().start()?;
    let mut workload =
        Workload::new(Backend::open(execution.backend, &execution.resources)?, *simulation);
    if env::var_os(IS_FOLLOWER).is_some() {
        workload.measure(*warm_up)?;
        say!("{ANSWER}{}", workload.backend.description);
        for _ in io::stdin().lines().map_while(Result::ok) {
            say!("{ANSWER}{}", *events as f64 / workload.measure(*events)?.0.as_secs_f64());
        }
    } else {
        lead(arguments, &mut workload)?;
    }
    drop(workload);
    Ok(session.finish()?)
}

fn lead(arguments: &Bench, workload: &mut Workload) -> Result<()> {
    let Bench { events, warm_up, repeats, jobs, simulation, .. } = *arguments;
    let mut followers = (1..jobs).map(|_| Follower::start()).collect::<Result<Vec<_>>>()?;
    say!("{}\nbackend: {}", hardware(), workload.backend.description);
    say!(
        "{}, {} an event, {} of warm-up",
        counted(jobs.into(), "job"),
        counted(simulation.channels as usize, "channel"),
        counted(warm_up as usize, "event")
    );
    workload.measure(warm_up)?;
    for follower in &mut followers {
        let backend = follower.answer()?;
        if backend != workload.backend.description {
            say!("but one job has the backend: {backend}");
        }
    }

    let (mut rates, mut channel_micros) = (Vec::new(), Vec::new());
    for _ in 0..repeats {
        followers.iter_mut().try_for_each(Follower::start_repeat)?;
        let (wall, processor) = workload.measure(events)?;
        let mut rate = events as f64 / wall.as_secs_f64();
        for follower in &mut followers {
            rate += follower.answer()?.parse::<f64>()?;
        }
        say!("{rate:8.1} ev/s ({})", counted(events as usize * usize::from(jobs), "event"));
        rates.push(rate);
        channel_micros
            .push(processor.as_secs_f64() * 1e6 / events as f64 / f64::from(simulation.channels));
    }
    let summary = |values: &[f64], digits: usize| match mean_and_spread(values) {
        (mean, _) if repeats == 1 => format!("{mean:8.digits$}"),
        (mean, spread) => format!("{mean:8.digits$} ± {spread:5.digits$}"),
    };
    say!("{}\n{} ev/s", "-".repeat(22), summary(&rates, 1));
    say!("{} µs of CPU time per channel", summary(&channel_micros, 2));
    Ok(())
}
