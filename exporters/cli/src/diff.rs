//! `tickscope diff`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use tickscope_exporters::analysis::diff::{Comparison, Options, Run, SelfTimes, Timing};
use tickscope_exporters::read::Input;
use tickscope_exporters::replay::Model;
use tickscope_exporters::write::diff;

use crate::arguments::{Counting, Reading, ReportFormat, TimeSpan};
use crate::console::{print, say};
use crate::inputs::{Progress, open_each};

/// The exit status when there is a regression.
const REGRESSED: u8 = 1;

#[derive(Args)]
pub(crate) struct Diff {
    /// The runs before the change, one in each file
    #[arg(required = true)]
    before: Vec<PathBuf>,
    /// The runs after it. Five a side, taken in turns, is a good number
    #[arg(long, required = true, num_args = 1.., value_name = "AFTER")]
    against: Vec<PathBuf>,
    /// Exit with 1 if the run, or a row's self time, wall time or p99, is slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_over: Option<f64>,
    /// How much two runs of one program may differ, such as 5% or 0 [default: measured from the runs]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    noise: Option<f64>,
    /// Compare only time on the CPU, which a busy machine hardly changes. Record with TICKSCOPE_CAUSES=waits
    #[arg(long)]
    cpu: bool,
    /// How to write it
    #[arg(long, ignore_case = true, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    span: TimeSpan,
    #[command(flatten)]
    reading: Reading,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    percent
        .filter(|percent| (0.0..f64::MAX).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("use a percentage, such as 10%")
}

pub(crate) fn run(arguments: &Diff) -> Result<u8> {
    let inputs =
        open_each(&[&arguments.before[..], &arguments.against].concat(), &arguments.reading)?;
    let (window, progress) = (arguments.span.window()?, Progress::new(&inputs));
    let read = |input: &Input| {
        let mut model = Model::<SelfTimes>::default();
        (model.catalog.asked_grouping, model.catalog.window) =
            (arguments.counting.grouping(), window);
        progress.read(input, &mut model)?;
        // A firmware's times are always those on the CPU.
        let is_firmware = model.catalog.processes().iter().all(|process| process.is_firmware());
        let timing = if arguments.cpu && !is_firmware { Timing::Cpu } else { Timing::Wall };
        Ok(Run::new(&model.sink, model.profile(), &arguments.reading.symbols, timing))
    };
    let runs = inputs.iter().map(read).collect::<Result<Vec<_>>>()?;
    drop(progress);
    for (input, run) in inputs.iter().zip(&runs) {
        run.notes.iter().for_each(|note| say(&format!("{}: {note}", input.path().display())));
        if arguments.cpu && !run.has_waits() && !run.is_of_firmware() {
            bail!(
                "{} has no CPU times for --cpu; record a capture with TICKSCOPE_CAUSES=waits",
                input.path().display()
            );
        }
        // A gate must not pass because nothing was measured.
        if run.is_empty() {
            let place = if window.is_whole() { "" } else { " between --from and --to" };
            bail!("{} has no finished call to compare{place}", input.path().display());
        }
    }
    let first = |wanted| inputs.iter().zip(&runs).find(|(_, run)| run.is_in_cycles() == wanted);
    if let Some(((cycles, _), (time, _))) = first(true).zip(first(false)) {
        bail!(
            "{} is in cycles and {} is in time; give the firmware's stream its rate with --clock",
            cycles.path().display(),
            time.path().display()
        );
    }
    let (before, after) = runs.split_at(arguments.before.len());
    for side in [before, after] {
        if (1..side.len()).any(|place| {
            side[..place].iter().any(|earlier| earlier.is_same_recording(&side[place]))
        }) {
            say(
                "one recording is given twice on a side, which makes the noise look smaller than it is",
            );
        }
    }

    let options = Options { noise: arguments.noise, limit: arguments.fail_over };
    let comparison = Comparison::new(before, after, options);
    print(&match arguments.format {
        ReportFormat::Text => diff::text(&comparison).into_bytes(),
        ReportFormat::Md => diff::markdown(&comparison).into_bytes(),
        ReportFormat::Json => diff::json(&comparison),
    })?;
    // The log of a job whose output goes to a file must show why its gate may be wrong.
    if arguments.fail_over.is_some() {
        diff::hardware_warning(&comparison).inspect(|warning| say(warning));
    }
    let (doubts, regressions) = (comparison.doubts(), comparison.regressions());
    if !doubts.is_empty() {
        say(&format!(
            "past --fail-over, but not by enough to fail while the noise is unknown: {}",
            listed(&doubts)
        ));
    }
    if regressions.is_empty() {
        return Ok(0);
    }
    say(&format!("slower than --fail-over allows: {}", listed(&regressions)));
    Ok(REGRESSED)
}

/// The first few names. That of a GPU kernel can fill a screen.
fn listed(names: &[String]) -> String {
    const MAX_NAMES: usize = 10;
    const MAX_CHARS: usize = 80;
    let shorten = |name: &String| match name.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.clone(),
    };
    let more = (names.len() > MAX_NAMES).then(|| format!("and {} more", names.len() - MAX_NAMES));
    Vec::from_iter(names.iter().take(MAX_NAMES).map(shorten).chain(more)).join(", ")
}
