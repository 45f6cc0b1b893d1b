//! `parquet`: one record for each call.
//!
//! The encoder is our own. It is the hot path of an export, and the `parquet` crate would take longer to build
//! than all the rest of the readers and writers, for the three encodings that are used here.

mod encoding;
mod file;
mod group;
mod thrift;

use std::io;

use tickscope_core::capture::Timebase;
use tickscope_core::{Kind, Nanos};

use super::Appender;
use super::json::Json;
use crate::files::Status;
use crate::model::{Call, Catalog, Ending, Health, ProcessIndex};
use crate::sort::by_key;
use file::{Cell, File, Type};
use group::{Common, Group, Series};

/// Where a column's values come from.
#[derive(Clone, Copy)]
enum Source {
    /// Text that a series has in common.
    Text(for<'a> fn(&'a Catalog, &Common) -> Option<&'a str>),
    /// A number that it has in common.
    Number(fn(&Catalog, &Common) -> Option<i64>),
    /// A number of each call.
    Each(fn(&Series) -> &[u64]),
    /// The same, where zero stands for none.
    Id(fn(&Series) -> &[u64]),
    /// The part of a call's duration that it does not add to its row's total.
    Uncounted,
    Fields,
}

const COLUMNS: [(&str, Source); 22] = {
    use Source::*;
    [
        ("name", Text(|catalog, calls| Some(&catalog[calls.row].name))),
        ("domain", Text(|catalog, calls| Some(&catalog[calls.row].domain))),
        ("kind", Text(|catalog, calls| Some(kind_of(catalog, calls).name()))),
        ("start_ns", Each(|series| &series.start)),
        ("duration_ns", Each(|series| &series.duration)),
        ("self_ns", Each(|series| &series.own)),
        ("uncounted_ns", Uncounted),
        ("busy_ns", Each(|series| &series.busy)),
        ("polls", Each(|series| &series.polls)),
        ("ending", Text(|_, calls| Some(name_of(calls.ending)))),
        ("fields", Fields),
        ("id", Id(|series| &series.id)),
        ("parent_id", Id(|series| &series.parent)),
        ("thread", Text(|catalog, calls| Some(&catalog[calls.track?].name))),
        ("thread_id", Number(|catalog, calls| known(catalog[calls.track?].thread_id.into()))),
        ("program", Text(|catalog, calls| Some(&catalog[calls.process].program))),
        ("pid", Number(|catalog, calls| known(catalog[calls.process].pid.into()))),
        ("rank", Number(|catalog, calls| catalog[calls.process].rank.map(i64::from))),
        (
            "host",
            Text(|catalog, calls| Some(&*catalog[calls.process].host).filter(|it| !it.is_empty())),
        ),
        ("recording", Number(|catalog, calls| Some(catalog[calls.process].nonce as i64))),
        ("epoch_ns", Number(epoch_of)),
        ("time_unit", Text(|catalog, calls| Some(unit_of(catalog[calls.process].timebase)))),
    ]
};

fn kind_of(catalog: &Catalog, calls: &Common) -> Kind {
    match catalog[calls.row].kind {
        Kind::Scope if calls.is_polled => Kind::Async,
        kind => kind,
    }
}

fn name_of(ending: Ending) -> &'static str {
    match ending {
        Ending::Finished => "finished",
        Ending::Cancelled => "cancelled",
        Ending::Unfinished => "unfinished",
    }
}

fn unit_of(timebase: Timebase) -> &'static str {
    if timebase == Timebase::Cycles { "cycles" } else { "ns" }
}

fn epoch_of(catalog: &Catalog, calls: &Common) -> Option<i64> {
    known(catalog.epoch.filter(|_| catalog[calls.process].started > Nanos::ZERO)?.0)
}

/// Signed, since Spark takes an unsigned column for a decimal.
#[inline]
fn signed(value: u64) -> i64 {
    value.min(i64::MAX as u64) as i64
}

#[inline]
fn known(value: u64) -> Option<i64> {
    (value > 0).then(|| signed(value))
}

impl Source {
    fn sort(self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Fields => Type::Map,
            Self::Number(_) | Self::Each(_) | Self::Id(_) | Self::Uncounted => Type::Integer,
        }
    }
}

fn write_group(group: Group, catalog: &Catalog, file: &mut File) -> io::Result<()> {
    let Group { mut series, fields, .. } = group;
    series.retain(|common, _| catalog[common.row].kind != Kind::Echo);
    let all = by_key(series);
    if all.is_empty() {
        return Ok(());
    }
    let each = || all.iter().map(|(_, series)| &**series);
    for (name, source) in COLUMNS {
        match source {
            Source::Text(of) => {
                let runs =
                    all.iter().map(|(it, series)| (of(catalog, it).map(Cell::Text), series.len()));
                file.add_runs((name, Type::Text), runs)
            }
            Source::Number(of) => {
                let runs = all
                    .iter()
                    .map(|(it, series)| (of(catalog, it).map(Cell::Integer), series.len()));
                file.add_runs((name, Type::Integer), runs)
            }
            Source::Each(of) => {
                let values = each().flat_map(|series| {
                    let nulls = std::iter::repeat_n(None, series.len() - of(series).len());
                    of(series).iter().map(|value| Some(signed(*value))).chain(nulls)
                });
                file.add_integers(name, values)
            }
            Source::Id(of) => file.add_integers(name, each().flat_map(of).map(|id| known(*id))),
            Source::Uncounted => {
                let values = all.iter().flat_map(|(common, series)| {
                    // The total of a row whose calls overlap is the plain sum of those that finished.
                    let totals = match (catalog[common.row].overlaps_itself, common.ending) {
                        (false, _) => &series.total[..],
                        (true, Ending::Unfinished) => &[],
                        (true, _) => &series.duration,
                    };
                    let totals = totals.iter().chain(std::iter::repeat(&0));
                    series
                        .duration
                        .iter()
                        .zip(totals)
                        .map(|(all, it)| Some(signed(*all) - signed(*it)))
                });
                file.add_integers(name, values)
            }
            Source::Fields => file.add_maps(
                name,
                each().flat_map(|series| &series.field_counts).map(|count| *count as usize),
                each().flat_map(|series| &series.fields).copied(),
                [&fields.keys.dictionary, &fields.values.dictionary],
            ),
        }?;
    }
    file.end_group(each().map(Series::len).sum())
}

fn health_as_json(health: &Health) -> Vec<u8> {
    let mut out = b"{".to_vec();
    health.figures().into_iter().for_each(|(key, figure)| _ = out.key(key).integer(figure));
    out.key("notes").raw("[");
    for note in health.note_on_events().iter().chain(&health.notes()) {
        out.next_item().string(note);
    }
    out.raw("]}");
    out
}

pub(crate) struct ParquetWriter {
    file: io::Result<File>,
    group: Group,
    process: ProcessIndex,
}

impl ParquetWriter {
    pub(crate) fn new(file: Appender) -> Self {
        Self {
            file: Ok(File::new(file)),
            group: Group::default(),
            process: ProcessIndex::default(),
        }
    }

    /// Says whose calls come next.
    pub(crate) fn process(&mut self, process: ProcessIndex) {
        self.process = process;
    }

    #[inline(never)]
    pub(crate) fn call(&mut self, call: Call<'_>) {
        if self.file.is_ok() {
            self.group.add(&call, self.process);
        }
    }

    /// Writes a row group, if there are enough calls for one.
    #[inline]
    pub(crate) fn write_if_full(&mut self, catalog: &Catalog) {
        if self.group.is_full() {
            self.write(catalog);
        }
    }

    #[inline(never)]
    fn write(&mut self, catalog: &Catalog) {
        let group = std::mem::take(&mut self.group);
        if let Ok(Err(error)) = self.file.as_mut().map(|file| write_group(group, catalog, file)) {
            self.file = Err(error);
        }
    }

    pub(crate) fn finish(mut self, catalog: &Catalog, health: &Health) -> io::Result<Status> {
        self.write(catalog);
        let columns = COLUMNS.map(|(name, source)| (name, source.sort()));
        self.file?.finish(&columns, &[("tickscope.health", &health_as_json(health))])?;
        Ok(Status::Written)
    }
}
