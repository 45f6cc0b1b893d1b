//! What can be asked of a session while it runs.

use std::path::PathBuf;

use tickscope_core::choices::Mode;
use tickscope_core::session::{Settings, Switch};
use tickscope_exporters::output::Class;
use tickscope_exporters::text::escape::printable;
use tickscope_exporters::text::quantity::Time;
use tickscope_layers::Selection;

use super::running::{Running, main_capture};
use crate::environment;
use crate::files::plan::cannot_write;

impl Running {
    fn select(&mut self) {
        self.selection.is_paused = self.settings.paused || self.is_stopped;
        self.selection.kinds.clone_from(&self.settings.kinds);
        self.recording.select(self.selection.clone());
    }

    pub(crate) fn switch(&mut self, switch: Switch) {
        match switch {
            Switch::Pause => self.settings.paused = true,
            Switch::Resume => self.settings.paused = false,
            Switch::Stop => self.is_stopped = true,
            Switch::Run => (self.settings.paused, self.is_stopped) = (false, false),
        }
        self.was_narrowed |= self.settings.paused || self.is_stopped;
        self.select();
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        environment::change(&mut self.settings, key, value)?;
        self.was_narrowed |= matches!(key, "FILTER" | "KINDS");
        if key == "FILTER" {
            self.selection = Selection::new(&self.settings.filter, "", false);
        }
        self.spool.set_period(self.settings.period);
        self.spool.nudge();
        self.exporter.set_budgets(&self.settings);
        self.select();
        Ok(())
    }

    pub(crate) fn status(&self) -> String {
        let Settings { filter, kinds, period, budget, paused, .. } = &self.settings;
        let state = match (self.is_stopped, paused) {
            (true, _) => "stopped",
            (_, true) => "paused",
            _ => "running",
        };
        let period = period.map_or("off".to_owned(), |period| Time(period.into()).to_string());
        let outputs: Vec<_> = self.outputs.iter().map(|output| output.name()).collect();
        let (outputs, dropped) = (outputs.join(","), self.recording.losses().dropped);
        let status = format!(
            "{state}\nfilter={filter}\nkinds={kinds}\nperiod={period}\nbudget={budget}\noutputs={outputs}\ndropped={dropped}\n"
        );
        let capture = main_capture(&self.outputs)
            .map(|capture| format!("capture={}\n", printable(&capture.absolute.to_string_lossy())));
        status + &capture.unwrap_or_default() + &self.exporter.status()
    }

    /// `None` outside flight mode.
    pub(crate) fn snapshot(&self) -> Option<Result<PathBuf, String>> {
        (self.settings.mode == Mode::Flight).then(|| {
            self.recording.flush();
            self.exporter.snapshot().ok_or("no snapshot was saved: the export thread has failed")?
        })
    }

    #[cfg(feature = "outputs")]
    pub(crate) fn summary(&self, resets: bool) -> Option<tickscope_exporters::analysis::Summary> {
        self.recording.flush();
        self.exporter.summary(resets)
    }

    /// `None` in timeline mode.
    #[cfg(feature = "outputs")]
    pub(crate) fn checkpoint(&self) -> Option<crate::flight::Excerpt> {
        self.exporter.checkpoint()
    }

    /// Gives a line for each thing that went wrong.
    pub(crate) fn dump(&self) -> Vec<String> {
        if !self.recording.flush() {
            return vec!["cannot dump: the capture is not being written".to_owned()];
        }
        let (captures, exported): (Vec<_>, Vec<_>) = self
            .outputs
            .iter()
            .enumerate()
            .partition(|(_, output)| output.class() == Class::Capture);
        let mut causes = Vec::new();
        if !exported.is_empty() || self.settings.mode != Mode::Timeline {
            match self.exporter.dump() {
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
