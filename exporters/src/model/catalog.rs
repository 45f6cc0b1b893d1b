//! The names that events refer to.

mod groups;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::capture::load::RunnerKind;
use tickscope_core::capture::observation::Sources;
use tickscope_core::capture::{SiteDefinition, Timebase};
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos};

use super::grouping::GroupKeys;
use super::{Arguments, Grouping, Module, NamedFields, Overruns, Usage, Window, conventions};

/// The arguments of an operator's slice.
const OPERATOR_KEYS: [&str; 6] = ["name", "inputs", "output", "bytes", "flops", "events"];

/// A recorded process.
#[derive(Clone, Debug)]
#[cfg_attr(test, derive(Default))]
pub struct Process {
    /// Its id on its machine.
    pub pid: u32,
    /// Its program's file name.
    pub program: String,
    /// Its machine's name.
    pub host: String,
    /// Its processor or device in words, or nothing if that is not known.
    pub hardware: String,
    /// The nonce of the process that this one is only a lane or a device of.
    pub part_of: Option<u64>,
    /// Its rank under a launcher.
    pub rank: Option<u32>,
    /// Where its times come from.
    pub timebase: Timebase,
    /// Tells its recording from every other.
    pub nonce: u64,
    /// When its recording began, by its own wall clock.
    pub started: Nanos,
    /// When its recording began, on the shared timeline.
    pub start: Nanos,
    /// When its recording ended, or the latest time read so far.
    pub end: Nanos,
    /// Its waits and samples, if it has any.
    pub observed: Arc<Observed>,
}

impl Process {
    /// Whether it is a microcontroller's, whose figures tell of its interrupts.
    pub fn is_firmware(&self) -> bool {
        self.observed.load.is_some()
    }

    /// What to call it among others.
    pub fn label(&self) -> String {
        match (self.rank, self.pid) {
            (Some(rank), _) => format!("rank {rank}"),
            (None, 0) => self.program.clone(),
            (None, pid) => format!("pid {pid}"),
        }
    }
}

/// How a process was observed.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Where its waits and samples come from.
    pub sources: Sources,
    /// Why any of those is not the best one; or nothing.
    pub remark: String,
    /// What it had loaded, in the order in which that was seen.
    pub modules: Vec<Module>,
    /// Present if it is firmware.
    pub load: Option<Load>,
}

/// What only firmware has.
#[derive(Clone, Debug, Default)]
pub struct Load {
    /// Between them they have all of each core's time.
    pub runners: Vec<(Runner, Usage)>,
    /// Of the rows that have any.
    pub overruns: BTreeMap<RowIndex, Overruns>,
}

/// Something that gets a core's time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Runner {
    /// Counted from 0.
    pub core: u32,
    /// What it is.
    pub kind: RunnerKind,
    /// The name of its track: the main program's, or an interrupt's.
    pub context: String,
    /// That of a task, or of an interrupt's outermost scope.
    pub row: Option<RowIndex>,
}

/// A thread.
#[derive(Clone, Debug)]
pub struct Track {
    /// The process that it is in.
    pub process: ProcessIndex,
    /// The operating system's id for it, or zero.
    pub thread_id: u32,
    /// Its name.
    pub name: String,
}

impl Track {
    /// Whether it is not its thread's own track, but that of the thread's calls as CUPTI reports them.
    pub(crate) fn is_of_cuda_calls(&self) -> bool {
        self.name.starts_with("CUDA driver (") || self.name.starts_with("CUDA runtime (")
    }
}

/// A line of a table. Sites with the same domain and name share one.
#[derive(Clone, Debug)]
pub struct Row {
    /// The group that it is listed under.
    pub domain: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// What its first site records.
    pub kind: Kind,
    /// A counter's unit, if it has one.
    pub unit: Option<Arc<str>>,
    /// Whether two of its calls were seen to overlap on one thread. One that lies inside another is then
    /// taken for chance, and not for recursion.
    pub overlaps_itself: bool,
    /// Whether its spans are known to be around futures, so that even a first entry is a poll.
    pub has_async_spans: bool,
    /// False where several stretches are known to be no polls: those of an iterator, or of a blocking task.
    pub is_polled_by_executor: bool,
    /// The file of its first site, as a place among the catalog's, and the line.
    source: (u32, u32),
    /// Whether one of its sites was switched off for being called too often, so that its later calls are missing.
    pub is_throttled: bool,
    function: Option<Box<Function>>,
}

impl Row {
    /// Whether its slices are GPU work, or PyTorch's notes on a stream.
    pub(crate) fn is_on_device(&self) -> bool {
        self.kind == Kind::Gpu || conventions::GPU_NOTES.contains(&&*self.domain)
    }

    /// The path of the function that it is named after, or else its name.
    pub fn function_path(&self) -> &str {
        self.function.as_ref().map_or(&self.name, |function| &function.path)
    }
}

/// The function that a row is named after.
#[derive(Clone, Debug)]
struct Function {
    path: String,
    file: String,
    line: u32,
    /// How many processes had been added when it was first seen.
    seen_in: usize,
}

impl Function {
    /// Lines are compared only within a process, since another may be another build.
    fn is(&self, other: &Self) -> bool {
        self.path == other.path
            && self.file == other.file
            && (self.line == other.line || self.seen_in != other.seen_in)
    }
}

/// An instrumented place.
#[derive(Clone, Debug)]
pub struct Site {
    /// Where it is counted.
    pub row: RowIndex,
    /// What it records.
    pub kind: Kind,
    /// The names of its fields.
    pub keys: Vec<String>,
    /// The field that names its markers, if it has no name of its own.
    pub message_key: Option<usize>,
    /// How long a call may take, or zero.
    pub budget: Nanos,
    /// Whether each entry of one of its spans is a call.
    pub counts_entries: bool,
    /// Whether its spans stand for an executor's tasks.
    pub(crate) is_task: bool,
    pub(crate) group_keys: Option<Box<GroupKeys>>,
}

/// The calls of a row that have the same values in some fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The row.
    pub row: RowIndex,
    /// The values. There are none in the group of all that came past the limit.
    pub fields: NamedFields,
    /// Whether the values are the calls' name, by a known convention.
    pub is_title: bool,
}

/// Finds groups by their values, and keeps their number within the limits.
#[derive(Debug, Default)]
struct GroupFinder {
    by_row: FxHashMap<RowIndex, FxHashMap<Box<[u8]>, GroupIndex>>,
    bytes: usize,
    scratch: Vec<u8>,
}

/// Every process, track, site and row so far. Index it with their indices.
#[derive(Debug, Default)]
pub struct Catalog {
    processes: Vec<Process>,
    tracks: Vec<Track>,
    sites: Vec<Site>,
    rows: Vec<Row>,
    groups: Vec<Group>,
    group_finder: GroupFinder,
    /// The grouping that the user asks for now. What it leaves empty is as each process recorded it.
    pub asked_grouping: Grouping,
    /// The grouping of the process being read.
    pub(crate) grouping: Grouping,
    /// The part of the recording that figures cover.
    pub window: Window,
    rows_by_name: HashMap<(Kind, Arc<str>, Arc<str>), RowIndex>,
    /// The nonce of each process.
    pub(crate) nonces: HashSet<u64>,
    /// Domains and units, which many rows share.
    shared: HashSet<Arc<str>>,
    /// The source files of rows, and the place of each.
    files: (Vec<Arc<str>>, HashMap<Arc<str>, u32>),
    /// When a snapshot was taken, and why.
    pub snapshot: Option<(Nanos, String)>,
    /// Time zero, since the Unix epoch: the start of the first recording that was read.
    pub epoch: Option<Nanos>,
    /// Threads that had exited before a checkpoint, and have no track.
    pub gone_threads: usize,
    /// Whether operators were read from one of our Chrome traces, which lacks their operands.
    pub(crate) lacks_operands: bool,
}

macro_rules! indices {
    ($($index:ident: $list:ident of $item:ident, $add:ident;)*) => {$(
        #[doc = concat!("The place of a [`", stringify!($item), "`] in its [`Catalog`].")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $index(u32);

        impl $index {
            /// Counts from 0 in order of addition.
            #[inline]
            pub fn position(self) -> usize {
                self.0 as usize
            }

            /// The inverse of [`Self::position`].
            #[allow(dead_code, reason = "not every list is walked by position")]
            pub(crate) fn at(position: usize) -> Self {
                Self(position as u32)
            }
        }

        impl Index<$index> for Catalog {
            type Output = $item;

            #[inline]
            fn index(&self, index: $index) -> &$item {
                &self.$list[index.position()]
            }
        }

        impl Catalog {
            #[doc = concat!("Every [`", stringify!($item), "`], in order of addition.")]
            pub fn $list(&self) -> &[$item] {
                &self.$list
            }

            pub(crate) fn $add(&mut self, item: $item) -> $index {
                self.$list.push(item);
                $index(self.$list.len() as u32 - 1)
            }
        }
    )*};
}

indices! {
    ProcessIndex: processes of Process, add_process;
    TrackIndex: tracks of Track, add_track;
    SiteIndex: sites of Site, add_site;
    RowIndex: rows of Row, add_row;
    GroupIndex: groups of Group, add_group;
}

impl IndexMut<ProcessIndex> for Catalog {
    fn index_mut(&mut self, index: ProcessIndex) -> &mut Process {
        &mut self.processes[index.position()]
    }
}

impl Catalog {
    pub(crate) fn define_site(&mut self, definition: &SiteDefinition<'_>) -> SiteIndex {
        let SiteDefinition { kind, domain, name, origin, file, line, .. } = *definition;
        let mut keys: Vec<String> = match kind {
            Kind::Op => OPERATOR_KEYS.map(str::to_owned).into(),
            _ => definition.keys.map(str::to_owned).collect(),
        };
        let unit = keys
            .pop_if(|_| matches!(kind, Kind::Counter | Kind::Memory))
            .map(|unit| self.share(&unit));
        keys.shrink_to_fit();
        let is_unnamed = kind == Kind::Marker && name.is_empty();
        let message_key = keys.iter().position(|key| key == "message").filter(|_| is_unnamed);

        let seen_in = self.processes.len();
        let function = (!origin.is_empty()).then(|| Function {
            path: origin.into(),
            file: file.into(),
            line,
            seen_in,
        });
        let name = match (is_unnamed, file) {
            (false, _) => name.into(),
            (true, "") => "event".into(),
            (true, _) => format!("event {file}:{line}").into(),
        };
        let (domain, function) = (self.share(domain), function.map(Box::new));
        let is_task = conventions::is_task(definition.name);
        let mut row = Row {
            domain,
            name,
            kind,
            unit,
            overlaps_itself: false,
            has_async_spans: is_task,
            is_polled_by_executor: !conventions::is_blocking_task(definition.domain),
            source: (self.file_number(file), line),
            is_throttled: false,
            function,
        };
        // If another function already has this name, use the full path; if that is taken too, add the file
        // and line.
        let mut other_names = [false, true].into_iter().map(|has_place| match has_place {
            false => origin.into(),
            true => format!("{origin} ({file}:{line})").into(),
        });
        // A span shows whether it is async only by how it is used, so the two share their rows.
        let class = if kind == Kind::Async { Kind::Scope } else { kind };
        let row = loop {
            let key = (class, row.domain.clone(), row.name.clone());
            let Some(&taken) = self.rows_by_name.get(&key) else {
                let added = self.add_row(row);
                self.rows_by_name.insert(key, added);
                break added;
            };
            let is_another = self[taken]
                .function
                .as_ref()
                .zip(row.function.as_ref())
                .is_some_and(|(first, own)| !first.is(own));
            match is_another.then(|| other_names.next()).flatten() {
                Some(name) => row.name = name,
                None => break taken,
            }
        };
        let names = [&*self[row].domain, &*self[row].name];
        let counts_entries = self.grouping.counts_entries(names, kind, &keys);
        let (group_keys, budget) = (self.grouping.keys_of(names, kind, &keys), definition.budget);
        self.add_site(Site {
            row,
            kind,
            keys,
            message_key,
            budget,
            counts_entries,
            is_task,
            group_keys,
        })
    }

    pub(crate) fn note_async_spans(&mut self, row: RowIndex) {
        self.rows[row.position()].has_async_spans = true;
    }

    pub(crate) fn note_iterator(&mut self, row: RowIndex) {
        self.rows[row.position()].is_polled_by_executor = false;
    }

    pub(crate) fn note_throttled(&mut self, row: RowIndex) {
        self.rows[row.position()].is_throttled = true;
    }

    pub(crate) fn note_overlap(&mut self, row: RowIndex) {
        self.rows[row.position()].overlaps_itself = true;
    }

    /// `fields`, with the names that `site` gives them.
    pub fn arguments<'a>(&'a self, site: SiteIndex, fields: Fields<'a>) -> Arguments<'a> {
        Arguments { keys: &self[site].keys, fields }
    }

    /// The file and the line of a row, if they are known.
    pub fn source(&self, row: &Row) -> Option<(&str, u32)> {
        let (file, line) = row.source;
        Some((&**self.files.0.get(file as usize)?, line)).filter(|(file, _)| !file.is_empty())
    }

    fn file_number(&mut self, file: &str) -> u32 {
        let (files, numbers) = &mut self.files;
        numbers.get(file).copied().unwrap_or_else(|| {
            let (file, number) = (Arc::<str>::from(file), files.len() as u32);
            files.push(file.clone());
            numbers.insert(file, number);
            number
        })
    }

    fn share(&mut self, text: &str) -> Arc<str> {
        let shared = self.shared.get(text).cloned().unwrap_or_else(|| text.into());
        self.shared.insert(shared.clone());
        shared
    }
}
