//! The runner's own recording and those of the firmware, as a trace, tables and graphs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use mcu_runner::target::{CAPTURE, STREAM};
use mcu_runner::{Hertz, elf};
use tempfile::TempDir;
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::output::Outputs;
use tickscope_exporters::read::{Input, ReadOptions};
use tickscope_exporters::replay::Model;
use tickscope_exporters::{Destination, Export, ExportOptions, Nanos, Status};

use crate::console::say;
use crate::plan::Job;

const TRACE: &str = "trace.json";
const TABLE: &str = "table.txt";
const GRAPH: &str = "graph.svg";
pub(crate) const OUTPUTS: [&str; 3] = [TRACE, TABLE, GRAPH];

/// Writes one output, whose format its name gives, from what `read` reads.
fn export(path: &Path, read: impl FnOnce(&mut Model<Export>) -> Result<()>) -> Result<Summary> {
    let write = || {
        let mut outputs = Outputs::default();
        outputs.add(&path.file_name().unwrap_or_default().to_string_lossy());
        let format = outputs.outputs.first().context("its format is unknown")?.format;
        let destination = Destination::to_file(format, File::create(path)?);
        let mut model = Export::start(vec![destination], ExportOptions::default());
        read(&mut model)?;
        let mut exported = Export::finish(model);
        match exported.statuses.pop() {
            Some(Status::Failed(error)) => Err(error.into()),
            _ => anyhow::Ok(exported.summary),
        }
    };
    let written = write().with_context(|| format!("cannot write {}", path.display()));
    written.inspect_err(|_| _ = fs::remove_file(path))
}

/// What a firmware recorded in its last launch.
pub(crate) struct Recording {
    label: String,
    path: PathBuf,
    elf: PathBuf,
    fclk: Option<Hertz>,
    launched: Option<SystemTime>,
}

impl Recording {
    pub(crate) fn find(
        job: &Job,
        elf: &Path,
        fclk: Option<Hertz>,
        launched: Option<SystemTime>,
    ) -> Option<Self> {
        let path = [STREAM, CAPTURE]
            .map(|name| job.out.join(name))
            .into_iter()
            .find(|path| path.is_file());
        if path.is_none() && launched.is_some() && elf::has_sites(elf) {
            say(&format!("{}: the firmware is instrumented, but left no {STREAM}", job.label));
        }
        Some(Self { label: job.label.clone(), path: path?, elf: elf.to_owned(), fclk, launched })
    }

    fn read(&self, fclk: Option<Hertz>, model: &mut Model<Export>) -> Result<()> {
        let (elf, clock_rate) = (Some(self.elf.clone()), fclk.map(Hertz::get));
        let options = ReadOptions { elf, clock_rate, ..ReadOptions::default() };
        let read = Input::open_with(&self.path, &options).and_then(|input| input.read(model));
        read.with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// Writes its table and its graph, in cycles where it has them.
    fn summarise(&self) -> Result<Summary> {
        let summary = export(&self.path.with_file_name(TABLE), |model| self.read(None, model))?;
        for note in summary.health.recording_notes() {
            say(&format!("{}: {note}", self.label));
        }
        if summary.rows.iter().any(|row| row.kind.name() == "op") {
            export(&self.path.with_file_name(GRAPH), |model| self.read(None, model))?;
        }
        Ok(summary)
    }
}

/// The recording of the runner's own stages.
pub(crate) struct Session {
    session: tickscope::Session,
    folder: TempDir,
}

impl Session {
    const CAPTURE: &str = "runner.ticks";

    pub(crate) fn start() -> Result<Self> {
        let folder = TempDir::with_prefix("mcu-runner-").context("cannot make a scratch folder")?;
        let session = tickscope::Config::new()
            .output(folder.path().join(Self::CAPTURE))
            .quiet(true)
            .start()?;
        Ok(Self { session, folder })
    }

    /// Writes every output. False if a firmware's recording could not be used.
    pub(crate) fn finish(self, recordings: &[&Recording], out: &Path) -> Result<bool> {
        self.session.finish()?;
        let mut readable = Vec::new();
        for recording in recordings {
            match recording.summarise() {
                Ok(summary) => readable.push((recording, summary)),
                Err(error) => say(&format!("{}: {error:#}", recording.label)),
            }
        }
        export(&out.join(TRACE), |model| {
            match Input::open(&self.folder.path().join(Self::CAPTURE)) {
                Ok(own) => own.read(model)?,
                Err(_) => say("TICKSCOPE is set, so the runner's own stages are not in its trace"),
            }
            for (recording, summary) in &readable {
                // A stream has no wall clock, so it is drawn from the moment of its launch.
                let launched =
                    recording.launched.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
                for process in
                    summary.processes.iter().filter(|process| process.started == Nanos::ZERO)
                {
                    model.starts.extend(launched.map(|time| (process.nonce, time.into())));
                }
                recording.read(recording.fclk, model)?;
            }
            Ok(())
        })?;
        Ok(readable.len() == recordings.len())
    }
}
