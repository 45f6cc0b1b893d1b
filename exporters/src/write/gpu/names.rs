//! How the report shows rows, devices and times.

use std::collections::BTreeMap;

use tickscope_core::Nanos;

use crate::analysis::gpu::{Activity, DeviceId, Doing, Lane, Part};
use crate::model::{Catalog, RowIndex};
use crate::text::escape::abridged;
use crate::text::quantity::Time;
use crate::text::templates::short_forms;

const MAX_NAME_LEN: usize = 90;
/// The launcher of work that has none.
pub(super) const NO_LAUNCHER: &str = "(none)";
pub(super) const OUTSIDE: &str = "(outside scopes)";

pub(crate) struct Names<'a> {
    pub(crate) activity: &'a Activity,
    pub(crate) catalog: &'a Catalog,
    short: BTreeMap<&'a str, String>,
}

pub(super) fn time(time: Nanos) -> String {
    if time == Nanos::ZERO { "-".to_owned() } else { Time(time).to_string() }
}

pub(super) fn share(part: Nanos, whole: Nanos) -> String {
    if whole == Nanos::ZERO {
        "-".to_owned()
    } else {
        format!("{:.1}%", 100.0 * part.0 as f64 / whole.0 as f64)
    }
}

impl<'a> Names<'a> {
    pub(crate) fn new(activity: &'a Activity, catalog: &'a Catalog) -> Self {
        Self { activity, catalog, short: short_forms(catalog.rows().iter().map(|row| &*row.name)) }
    }

    pub(super) fn row(&self, row: RowIndex) -> String {
        let name = &*self.catalog[row].name;
        abridged(self.short.get(name).map_or(name, |short| short), MAX_NAME_LEN)
    }

    pub(super) fn launcher(&self, row: Option<RowIndex>) -> String {
        row.map_or(NO_LAUNCHER.to_owned(), |row| self.row(row))
    }

    pub(super) fn doing(&self, Doing { row, inside }: Doing) -> String {
        let inside = inside.map(|row| format!(" in {}", self.row(row)));
        row.map_or(OUTSIDE.to_owned(), |row| self.row(row)) + &inside.unwrap_or_default()
    }

    pub(crate) fn device(&self, device: DeviceId) -> String {
        self.activity.device_name(device, self.catalog)
    }

    /// What a stretch of a path is spent on.
    pub(crate) fn on_path(&self, part: Part, row: Option<RowIndex>) -> String {
        match (row, part) {
            (Some(row), _) => self.row(row),
            (None, Part::Host) => OUTSIDE.to_owned(),
            (None, Part::Latency) => "(launch latency)".to_owned(),
            (None, _) => "(an unrecorded wait)".to_owned(),
        }
    }

    pub(crate) fn lane(&self, lane: Lane) -> String {
        match lane {
            Lane::Thread(track) => self.catalog[track].name.clone(),
            Lane::Stream(device, stream) => format!("{} stream {stream}", self.device(device)),
        }
    }
}
