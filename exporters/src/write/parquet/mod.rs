//! `parquet`: one record for each call.
//!
//! The encoder is our own. It is the hot path of an export, and the `parquet` crate would take longer to build
//! than all the rest of the readers and writers, for the three encodings that are used here. A second thread
//! sorts and encodes each row group while the next is gathered.

mod chunk;
mod encoding;
mod fields;
mod file;
mod group;
mod thrift;

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::{io, mem, panic};

use tickscope_core::capture::Timebase;
use tickscope_core::{Kind, Nanos};

use super::Appender;
use super::json::Json;
use crate::files::Status;
use crate::model::{Call, Catalog, Ending, Health, ProcessIndex};
use chunk::{Cell, Chunk, Type, known};
use file::File;
use group::{Column, Common, Group, Order, Record};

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

/// A row group on its way to the encoding thread.
struct Closed {
    group: Group,
    order: Order,
    /// The columns that come from the catalog, which that thread cannot read.
    common: Vec<Chunk>,
}

impl Closed {
    fn new(mut group: Group, catalog: &Catalog) -> Self {
        let order = group.close(catalog);
        let encode = |(name, source)| match source {
            Source::Text(of) => {
                let runs =
                    order.kept().map(|it| (of(catalog, &it.common).map(Cell::Text), it.calls));
                Some(Chunk::of_runs((name, Type::Text), runs))
            }
            Source::Number(of) => {
                let runs =
                    order.kept().map(|it| (of(catalog, &it.common).map(Cell::Integer), it.calls));
                Some(Chunk::of_runs((name, Type::Integer), runs))
            }
            Source::Each(_) | Source::Fields => None,
        };
        Self { common: COLUMNS.into_iter().filter_map(encode).collect(), group, order }
    }

    fn write(&mut self, file: &mut File, spare: &mut Vec<i64>) -> io::Result<()> {
        let Self { group, order, common } = self;
        group.fields.look_up_values();
        group.sort(order);
        let (calls, mut common) = (group.column(Column::Start).len(), common.iter());
        if calls == 0 {
            return Ok(());
        }
        for (name, source) in COLUMNS {
            match source {
                Source::Text(_) | Source::Number(_) => {
                    common.next().map_or(Ok(()), |chunk| file.add_chunk(chunk))
                }
                Source::Each(column) => file.add_chunk(&match group.column(column) {
                    [] => Chunk::of_runs((name, Type::Integer), [(None, calls)].into_iter()),
                    values => Chunk::of_integers(name, values, spare),
                }),
                Source::Fields => {
                    let dictionaries = group.fields.take_dictionaries();
                    let (sizes, entries) =
                        (group.column(Column::FieldCount), &group.fields.entries);
                    let chunks = Chunk::of_maps(name, sizes, entries, dictionaries);
                    chunks.iter().try_for_each(|chunk| file.add_chunk(chunk))
                }
            }?;
        }
        file.end_group(calls)
    }
}

/// The encoding thread. It gives each group back, so that two sets of buffers serve the whole export.
fn write_groups(
    mut file: File,
    full: Receiver<Closed>,
    emptied: Sender<Group>,
) -> io::Result<File> {
    let mut spare = Vec::new();
    for mut closed in full {
        closed.write(&mut file, &mut spare)?;
        closed.group.clear();
        _ = emptied.send(closed.group);
    }
    Ok(file)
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
    encoder: io::Result<JoinHandle<io::Result<File>>>,
    full: SyncSender<Closed>,
    emptied: Receiver<Group>,
    group: Group,
    process: ProcessIndex,
}

impl ParquetWriter {
    pub(crate) fn new(file: Appender) -> Self {
        let ((full, to_write), (to_reuse, emptied)) = (mpsc::sync_channel(0), mpsc::channel());
        Self {
            encoder: thread::Builder::new()
                .spawn(|| write_groups(File::new(file), to_write, to_reuse)),
            full,
            emptied,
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
        // If the thread has failed, `finish` says why.
        _ = self.full.send(Closed::new(mem::take(&mut self.group), catalog));
        self.group = self.emptied.try_recv().unwrap_or_default();
    }

    pub(crate) fn finish(mut self, catalog: &Catalog, health: &Health) -> io::Result<Status> {
        self.write(catalog);
        drop(self.full);
        let file = self.encoder?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        let columns = COLUMNS.map(|(name, source)| (name, source.sort()));
        file.finish(&columns, &[("tickscope.health", &health_as_json(health))])?;
        Ok(Status::Written)
    }
}
