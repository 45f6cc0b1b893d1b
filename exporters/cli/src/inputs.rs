//! Opening and reading the files that a command is given.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use tickscope_exporters::analysis::{Statistics, Summary};
use tickscope_exporters::model::{Catalog, Grouping};
use tickscope_exporters::read::{Alignment, align};
use tickscope_exporters::read::{Input, LiveStream, ReadOptions};
use tickscope_exporters::replay::{Model, Replay};
use tickscope_exporters::text::quantity::Time;
use tickscope_exporters::{Export, ExportOptions};

use crate::arguments::{Inputs, Merging, Reading, TimeSpan};
use crate::console::say;
use crate::link::{self, Link};

/// How long reading runs before the progress bar appears.
const PATIENCE: Duration = Duration::from_millis(300);

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Checks every file.
pub(crate) fn open_each(paths: &[impl AsRef<Path>], reading: &Reading) -> Result<Vec<Input>> {
    let options = ReadOptions { ops: reading.ops.clone(), ..reading.firmware.options() };
    let (firmware, limit) =
        (&reading.firmware, reading.listening_time.map(|time| Duration::from_nanos(time.0)));
    let asks_to_follow = reading.follow || limit.is_some();
    let is_of_one = asks_to_follow || firmware.save.is_some() || firmware.baud.is_some();
    if is_of_one && paths.len() > 1 {
        bail!(
            "--follow, --for, --save and --baud are for one stream, and {} are given",
            paths.len()
        );
    }
    let open = |path: &Path| {
        let follows = asks_to_follow || link::is_live(path, firmware);
        if !follows && !is_of_one {
            return Ok(Input::open_with(path, &options)?);
        }
        // A wrong ELF must not come to light only after a long recording.
        LiveStream::new(&options)?;
        let copy = Link::open(path, firmware)?.gather(path, follows, limit)?;
        anyhow::Ok(Input::of_copy(path, copy, &options)?)
    };
    let open = |path: &Path| open(path).with_context(|| cannot_read(path));
    let inputs = paths.iter().map(|path| open(path.as_ref())).collect::<Result<Vec<_>>>()?;
    let mut cautions: Vec<_> = inputs.iter().filter_map(Input::caution).collect();
    cautions.dedup();
    cautions.iter().for_each(|caution| say(caution));
    Ok(inputs)
}

/// Checks every file, and puts the earliest recording first so that it is time zero.
pub(crate) fn open_inputs(arguments: &Inputs) -> Result<Vec<Input>> {
    let mut inputs = open_each(&arguments.files, &arguments.reading)?;
    for input in inputs.iter_mut().filter(|_| arguments.files.len() > 1) {
        input.locate().with_context(|| cannot_read(input.path()))?;
    }
    inputs.sort_by_key(|input| input.identity.started);
    Ok(inputs)
}

/// A bar on stderr, if that is a terminal. It has no colours, and goes when it is dropped.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Self {
        let size = |input: &Input| {
            input.path().metadata().ok().filter(|_| input.is_file()).map(|found| found.len())
        };
        let total: Option<u64> = inputs.into_iter().map(size).sum();
        let template = if total.is_some() {
            "reading {wide_bar} {bytes}/{total_bytes}, {eta} left"
        } else {
            "reading {bytes}"
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(
            ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub(crate) fn read(&self, input: &Input, model: &mut dyn Replay) -> Result<()> {
        let advance = |len: usize| {
            if self.0.is_hidden() && self.0.elapsed() > PATIENCE {
                self.0.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.0.inc(len as u64);
        };
        input.read_with(model, &advance).with_context(|| cannot_read(input.path()))
    }
}

pub(crate) fn read_inputs(
    inputs: &[Input],
    merging: &Merging,
    model: &mut dyn Replay,
) -> Result<()> {
    if let Some(name) = &merging.align {
        if !inputs.iter().all(Input::is_file) {
            bail!("--align reads each input twice, and so cannot read a pipe");
        }
        let Alignment { starts, unaligned } = align(inputs, name)?;
        if unaligned == starts.len() {
            bail!("cannot align: no process recorded a marker, scope or task named {name:?}");
        } else if unaligned > 0 {
            say(&format!(
                "{unaligned} of the processes never recorded {name:?}, and keep their own clocks"
            ));
        }
        model.model().align(starts);
    }
    let progress = Progress::new(inputs);
    inputs.iter().try_for_each(|input| progress.read(input, model))?;
    check_window(&model.model().catalog)
}

/// Reads the files into their figures, their call tree and the work of their GPUs.
pub(crate) fn read_with_tree(
    inputs: &Inputs,
    merging: &Merging,
    grouping: Grouping,
    span: &TimeSpan,
) -> Result<(Model<Export>, Summary)> {
    let (window, symbols) = (span.window()?, inputs.reading.symbols.clone());
    let options =
        ExportOptions { grouping, window, symbols, keeps_tree: true, ..Default::default() };
    let mut model = Export::start(Vec::new(), options);
    read_inputs(&open_inputs(inputs)?, merging, &mut model)?;
    let summary = Export::named_summary(&mut model, &Statistics::default());
    Ok((model, summary))
}

/// Fails if the window starts after all that was read.
pub(crate) fn check_window(catalog: &Catalog) -> Result<()> {
    let end = catalog.processes().iter().map(|process| process.end).max().unwrap_or_default();
    if catalog.window.from > end {
        bail!("--from is after the end of the recording, which lasts {}", Time(end));
    }
    Ok(())
}
