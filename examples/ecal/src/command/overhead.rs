//! `ecal overhead`. All times are the whole process's CPU time, so the collector's work counts.

use std::ffi::OsString;
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use tickscope::Config;

use super::bench::Workload;
use super::{mean_and_spread, say};
use crate::arguments::{BackendChoice, Detail, Overhead, Resources};
use crate::backend::Backend;

const EMPTY_SCOPES: u32 = 1_000_000;
/// Student's t for 95%, at the fewest pairs that the command line takes.
const T_95: f64 = 2.045;

pub fn run(arguments: &Overhead) -> Result<()> {
    let is_setting = |name: &OsString| name.as_encoded_bytes().starts_with(b"TICKSCOPE");
    if let Some(name) = std::env::vars_os().map(|(name, _)| name).find(is_setting) {
        anyhow::bail!("unset {}: this command turns profiling on and off itself", name.display());
    }
    let folder = tempfile::tempdir()?;
    let files: &[_] =
        if arguments.export { &["trace.json", "table.txt"] } else { &["capture.ticks"] };
    let outputs = files.iter().map(|file| folder.path().join(file));
    let recording =
        outputs.fold(Detail::Channel.config().quiet(true).max_json(None), Config::output);
    let resources = Resources { threads: Some(1), ..Resources::default() };
    let mut workload =
        Workload::new(Backend::open(BackendChoice::Cpu, &resources)?, arguments.simulation);
    let mut fit = || workload.measure(arguments.events).map(drop);

    let session = recording.clone().start()?;
    fit()?;
    let scopes: u64 = tickscope::stats().rows().iter().map(|row| row.count).sum();
    session.finish()?;
    ensure!(scopes > 0, "nothing was recorded");

    let (mut unprofiled, mut changes) = (Vec::new(), Vec::new());
    for pair in 0..arguments.pairs {
        let mut times = [0.0; 2];
        // Taking turns to go first cancels a drift in the machine's speed.
        for is_on in [pair % 2 == 0, pair % 2 != 0] {
            let config = if is_on { recording.clone() } else { Config::new() };
            times[usize::from(is_on)] = cpu_time(config, &mut fit)?.as_secs_f64();
        }
        unprofiled.push(times[0]);
        // Noise alone would put the mean of plain ratios above 1.
        changes.push((times[1] / times[0]).ln());
    }

    let empty_scopes = || {
        for count in 0..EMPTY_SCOPES {
            tickscope::scope!("empty");
            black_box(count);
        }
        Ok(())
    };
    let costs = (0..5).map(|_| {
        Ok(cpu_time(recording.clone(), empty_scopes)?.as_secs_f64() / f64::from(EMPTY_SCOPES))
    });
    let (cost, _) = mean_and_spread(&costs.collect::<Result<Vec<_>>>()?);
    let ((seconds, _), (change, spread)) =
        (mean_and_spread(&unprofiled), mean_and_spread(&changes));
    let margin = T_95 * spread / f64::from(arguments.pairs).sqrt();
    let [change, low, high] =
        [change, change - margin, change + margin].map(|log| 100.0 * log.exp_m1());

    say!(
        "scopes × cost:  {scopes} × {:.1} ns in {:.1} ms = {:.2}%",
        cost * 1e9,
        seconds * 1e3,
        100.0 * scopes as f64 * cost / seconds
    );
    say!(
        "on against off: {change:+.2}% (95% interval {low:+.2}% to {high:+.2}%, {} pairs)",
        arguments.pairs
    );
    Ok(())
}

/// The time of `work`, and of starting and finishing a session around it.
fn cpu_time(config: Config, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = ProcessTime::try_now()?;
    let session = config.start()?;
    work()?;
    session.finish()?;
    Ok(start.try_elapsed()?)
}
