//! `parquet`: one record for each call.
//!
//! The encoder is our own. It is the hot path of an export, and the `parquet` crate would take longer to build
//! than all the rest of the readers and writers, for the three encodings that are used here.

mod encoding;
mod fields;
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
use file::{Cell, File, Type, known};
use group::{Column, Common, Group, Record};

/// Where a column's values come from.
#[derive(Clone, Copy)]
enum Source {
    /// Text that a series has in common.
    Text(for<'a> fn(&'a Catalog, &Common) -> Option<&'a str>),
    /// A number that it has in common.
    Number(fn(&Catalog, &Common) -> Option<i64>),
    /// A number of each call.
    Each(Column),
    Fields,
}

const COLUMNS: [(&str, Source); 22] = {
    use Source::*;
    [
        ("name", Text(|catalog, calls| Some(&catalog[calls.row].name))),
        ("domain", Text(|catalog, calls| Some(&catalog[calls.row].domain))),
        ("kind", Text(|catalog, calls| Some(kind_of(catalog, calls).name()))),
        ("start_ns", Each(Column::Start)),
        ("duration_ns", Each(Column::Duration)),
        ("self_ns", Each(Column::Own)),
        ("uncounted_ns", Each(Column::Uncounted)),
        ("busy_ns", Each(Column::Busy)),
        ("polls", Each(Column::Polls)),
        ("ending", Text(|_, calls| Some(name_of(calls.ending)))),
        ("fields", Fields),
        ("id", Each(Column::Id)),
        ("parent_id", Each(Column::Parent)),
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

impl Source {
    fn sort(self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Fields => Type::Map,
            Self::Number(_) | Self::Each(_) => Type::Integer,
        }
    }
}

fn write_group(group: &Group, catalog: &Catalog, file: &mut File) -> io::Result<()> {
    let calls = group.column(Column::Start).len();
    if calls == 0 {
        return Ok(());
    }
    let series = || group.series.iter();
    for (name, source) in COLUMNS {
        match source {
            Source::Text(of) => {
                let runs = series().map(|it| (of(catalog, &it.common).map(Cell::Text), it.calls));
                file.add_runs((name, Type::Text), runs)
            }
            Source::Number(of) => {
                let runs =
                    series().map(|it| (of(catalog, &it.common).map(Cell::Integer), it.calls));
                file.add_runs((name, Type::Integer), runs)
            }
            Source::Each(column) => match group.column(column) {
                [] => file.add_runs((name, Type::Integer), [(None, calls)].into_iter()),
                values => file.add_integers(name, values),
            },
            Source::Fields => {
                let (sizes, fields) = (group.column(Column::FieldCount), &group.fields);
                file.add_maps(name, sizes, &fields.entries, fields.dictionaries())
            }
        }?;
    }
    file.end_group(calls)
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

    #[inline(always)]
    pub(crate) fn call(&mut self, call: &Call<'_>) {
        self.group.add(&Record::new(call, self.process));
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
        self.group.sort(catalog);
        if let Ok(Err(error)) =
            self.file.as_mut().map(|file| write_group(&self.group, catalog, file))
        {
            self.file = Err(error);
        }
        self.group.clear();
    }

    pub(crate) fn finish(mut self, catalog: &Catalog, health: &Health) -> io::Result<Status> {
        self.write(catalog);
        let columns = COLUMNS.map(|(name, source)| (name, source.sort()));
        self.file?.finish(&columns, &[("tickscope.health", &health_as_json(health))])?;
        Ok(Status::Written)
    }
}
