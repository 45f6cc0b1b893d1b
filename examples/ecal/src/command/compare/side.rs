//! One of the two sets of results, and how their hits pair up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::backend::Backend;
use crate::digi::{Detector, Hit};
use crate::generate::{Event, Generator};
use crate::pipeline;
use crate::quantity::{COLUMNS, FLAG_COLUMN};
use crate::report::TimeReport;
use crate::table::read::{Table, whole_number};

fn flag_value(name: &str) -> Option<f64> {
    let is_it = |flags: &u64| Hit { flags: *flags, ..Hit::default() }.flag_name() == name;
    [0, Hit::SATURATED, Hit::GAIN_SWITCH, Hit::FAILED].into_iter().find(is_it).map(|bit| bit as f64)
}

fn values(hit: &Hit) -> [f64; COLUMNS.len()] {
    let mut all = [flag_value(hit.flag_name()).unwrap_or(f64::NAN); COLUMNS.len()];
    all[..FLAG_COLUMN].copy_from_slice(&hit.values());
    all
}

/// A value on each side, the reference first.
pub type Pair = [Option<f64>; 2];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    detector: Detector,
    event: u64,
    channel: u64,
}

pub struct Side {
    /// Safe to print.
    pub name: String,
    pub has_column: [bool; COLUMNS.len()],
    /// Whether the keys are the file's own. Otherwise they only count its rows.
    names_channels: bool,
    hits: Vec<(Key, [f64; COLUMNS.len()])>,
}

impl Side {
    pub fn fit(
        name: &str,
        backend: &mut Backend,
        generator: &Generator,
        events: u64,
        report: &mut TimeReport,
    ) -> Result<Self> {
        let mut all = Vec::new();
        let keep = |number, event: &Event, hits: &[Hit]| {
            let key = |at: usize| Key {
                detector: event.digis[at].detector,
                event: number,
                channel: event.channels[at].into(),
            };
            all.extend(hits.iter().enumerate().map(|(at, hit)| (key(at), values(hit))));
            Ok(())
        };
        report.merge(pipeline::process(backend, events, |number| generator.event(number), keep)?);
        Ok(Self {
            name: name.into(),
            has_column: [true; COLUMNS.len()],
            names_channels: true,
            hits: all,
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let table = Table::open(path)?;
        ensure!(!table.rows.is_empty(), "{} has no rows", path.display());
        let columns =
            COLUMNS.iter().map(|name| table.optional(name)).collect::<Result<Vec<_>>>()?;
        let (event, channel) = (table.optional("event")?, table.optional("channel")?);

        let (mut hits, mut seen) = (Vec::new(), BTreeSet::new());
        for row in &table.rows {
            let id = |column: Option<_>| {
                column
                    .map_or(Ok(0), |column| table.cell(row, column, "a whole number", whole_number))
            };
            let key =
                Key { detector: table.detector(row)?, event: id(event)?, channel: id(channel)? };
            ensure!(
                channel.is_none() || seen.insert(key),
                "{}: event {} has channel {} twice",
                table.place(row),
                key.event,
                key.channel
            );
            let mut values = [f64::NAN; COLUMNS.len()];
            for (value, column) in values[..FLAG_COLUMN].iter_mut().zip(&columns) {
                if let Some(column) = *column {
                    *value = table.cell(row, column, "a number", |cell| cell.parse().ok())?;
                }
            }
            if let Some(column) = columns[FLAG_COLUMN] {
                // A row may end before an empty flag.
                let has_cell = table.cell(row, column, "", |_| Some(())).is_ok();
                let wanted = "empty, saturated, gain_switch or failed";
                values[FLAG_COLUMN] =
                    if has_cell { table.cell(row, column, wanted, flag_value)? } else { 0.0 };
            }
            hits.push((key, values));
        }
        Ok(Self {
            name: path.display().to_string().replace(char::is_control, "\u{fffd}"),
            has_column: std::array::from_fn(|at| columns[at].is_some()),
            names_channels: channel.is_some(),
            hits,
        })
    }
}

/// Unless both files name their channels, makes each detector's rows pair up in order.
pub fn agree_on_keys(sides: &mut [Side; 2]) {
    if sides.iter().all(|side| side.names_channels) {
        return;
    }
    let has_events = sides.iter().all(|side| side.hits.iter().any(|(key, _)| key.event != 0));
    for side in sides {
        let mut rows_seen = BTreeMap::new();
        for (key, _) in &mut side.hits {
            key.event = if has_events { key.event } else { 0 };
            let seen = rows_seen.entry((key.detector, key.event)).or_insert(0);
            key.channel = *seen;
            *seen += 1;
        }
    }
}

/// A detector's values in one of [`COLUMNS`], or else the sizes of its events.
pub fn pairs(sides: &[Side; 2], detector: Detector, column: Option<usize>) -> Vec<Pair> {
    let mut pairs = BTreeMap::<Key, Pair>::new();
    for (at, side) in sides.iter().enumerate() {
        for (key, values) in side.hits.iter().filter(|(key, _)| key.detector == detector) {
            if let Some(column) = column {
                pairs.entry(*key).or_default()[at] = Some(values[column]);
            } else {
                let sizes = pairs.entry(Key { channel: 0, ..*key }).or_insert([Some(0.0); 2]);
                sizes[at] = sizes[at].map(|size| size + 1.0);
            }
        }
    }
    pairs.into_values().collect()
}
