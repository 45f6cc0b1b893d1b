//! What can be asked of a session while it runs.

use std::path::PathBuf;
use std::sync::mpsc;

use tickscope_exporters::analysis::Summary;
use tickscope_exporters::output::Format;
use tickscope_exporters::quantity::Time;
use tickscope_layers::Selection;

use super::follower::Request;
use super::plan::cannot_write;
use super::prelude::*;
use super::running::Running;
use super::settings;
use crate::control::Switch;
use crate::{Config, Mode};

impl Running {
    fn select(&mut self) {
        self.selection.is_paused = self.config.paused || self.is_stopped;
        self.selection.kinds.clone_from(&self.config.kinds);
        self.recording.select(self.selection.clone());
    }

    pub(super) fn switch(&mut self, switch: Switch) {
        match switch {
            Switch::Pause => self.config.paused = true,
            Switch::Resume => self.config.paused = false,
            Switch::Stop => self.is_stopped = true,
            Switch::Run => (self.config.paused, self.is_stopped) = (false, false),
        }
        self.was_narrowed |= self.config.paused || self.is_stopped;
        self.select();
    }

    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        settings::change(&mut self.config, key, value)?;
        self.was_narrowed = true;
        if key == "FILTER" {
            self.selection = Selection::new(&self.config.filter, "", false);
        }
        self.spool.set_period(self.config.period);
        self.spool.nudge();
        self.flight.iter().for_each(|flight| flight.set_budgets(&self.config));
        self.select();
        Ok(())
    }

    pub(super) fn status(&self) -> String {
        let Config { filter, kinds, period, budget, paused, .. } = &self.config;
        let state = match (self.is_stopped, paused) {
            (true, _) => "stopped",
            (_, true) => "paused",
            _ => "running",
        };
        let period = period.map_or("off".to_owned(), |period| Time(period.into()).to_string());
        let outputs: Vec<_> = self.outputs.iter().map(|output| output.name()).collect();
        let (outputs, dropped) = (outputs.join(","), self.recording.losses().dropped);
        let mut status = format!(
            "{state}\nfilter={filter}\nkinds={kinds}\nperiod={period}\nbudget={budget}\noutputs={outputs}\ndropped={dropped}\n"
        );
        if let Some([overruns, snapshots, _]) = self.flight.as_ref().map(|flight| flight.counts()) {
            status += &format!("over_budget={overruns}\nsnapshots={snapshots}\n");
        }
        status
    }

    /// `None` outside flight mode.
    pub(super) fn snapshot(&self) -> Option<Result<PathBuf, String>> {
        (self.config.mode == Mode::Flight).then(|| {
            self.recording.flush();
            self.ask(Request::Snapshot)
                .ok_or("no snapshot was saved: the export thread has failed")?
        })
    }

    /// Has the export thread answer once it has read everything so far.
    fn ask<T>(&self, request: impl FnOnce(mpsc::Sender<T>) -> Request) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        self.spool.request(request(sender));
        answer.recv().ok()
    }

    pub(super) fn summary(&self, resets: bool) -> Option<Summary> {
        self.recording.flush();
        self.ask(|answer| Request::Summary { resets, answer })
    }

    /// Gives a line for each thing that went wrong.
    pub(super) fn dump(&self) -> Vec<String> {
        if !self.recording.flush() {
            return vec!["cannot dump: the capture is not being written".to_owned()];
        }
        let (captures, exported): (Vec<_>, Vec<_>) = self
            .outputs
            .iter()
            .enumerate()
            .partition(|(_, output)| output.format == Format::Capture);
        let mut causes = Vec::new();
        if !exported.is_empty() || self.flight.is_some() {
            match self.ask(Request::Dump) {
                Some(failures) => causes.extend(
                    failures
                        .iter()
                        .map(|(place, error)| cannot_write(&exported[*place].1.name(), error)),
                ),
                None => causes.push("cannot dump: the export thread has failed".to_owned()),
            }
        }
        let asked_for = captures.iter().filter(|(_, capture)| !capture.is_implicit);
        causes.extend(asked_for.filter_map(|(place, capture)| {
            Some(format!("cannot write {}: {}", capture.name(), self.spool.failure(*place)?))
        }));
        causes
    }
}
