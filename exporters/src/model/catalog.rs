//! The names that events refer to.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use tickscope_core::capture::SiteDefinition;
use tickscope_core::{Kind, Nanos};

/// A recorded process.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its id on its machine.
    pub pid: u32,
    /// Its program's file name.
    pub program: String,
    /// Its machine's name.
    pub host: String,
    /// When its recording began, on the shared timeline.
    pub start: Nanos,
    /// When its recording ended, or the latest time read so far.
    pub end: Nanos,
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

/// A line of a table. Sites with the same domain and name share one.
#[derive(Clone, Debug)]
pub struct Row {
    /// The group that it is listed under.
    pub domain: String,
    /// Its name.
    pub name: String,
    /// What its first site records.
    pub kind: Kind,
    /// The function that it is named after, if any.
    origin: String,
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
}

/// Every process, track, site and row so far. Index it with their indices.
#[derive(Debug, Default)]
pub struct Catalog {
    processes: Vec<Process>,
    tracks: Vec<Track>,
    sites: Vec<Site>,
    rows: Vec<Row>,
    rows_by_name: HashMap<(Kind, String, String), RowIndex>,
    /// Time zero, since the Unix epoch: the start of the first recording that was read.
    pub epoch: Option<Nanos>,
}

macro_rules! indices {
    ($($index:ident: $list:ident of $item:ident, $add:ident;)*) => {$(
        #[doc = concat!("The place of a [`", stringify!($item), "`] in its [`Catalog`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $index(u32);

        impl $index {
            /// Counts from 0 in order of addition.
            #[inline]
            pub fn position(self) -> usize {
                self.0 as usize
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
}

impl IndexMut<ProcessIndex> for Catalog {
    fn index_mut(&mut self, index: ProcessIndex) -> &mut Process {
        &mut self.processes[index.position()]
    }
}

impl Catalog {
    pub(crate) fn define_site(&mut self, definition: &SiteDefinition<'_>) -> SiteIndex {
        let SiteDefinition { kind, domain, name, origin, file, line, .. } = *definition;
        let keys: Vec<String> = definition.keys.map(str::to_owned).collect();
        let is_unnamed = kind == Kind::Marker && name.is_empty();
        let message_key = keys.iter().position(|key| key == "message").filter(|_| is_unnamed);
        let row = if is_unnamed {
            self.row_named(kind, domain, &format!("event {file}:{line}"), "")
        } else {
            self.row_named(kind, domain, name, origin)
        };
        self.add_site(Site { row, kind, keys, message_key })
    }

    fn row_named(&mut self, kind: Kind, domain: &str, name: &str, origin: &str) -> RowIndex {
        // A span shows whether it is async only by how it is used, so the two share their rows.
        let class = if kind == Kind::Async { Kind::Scope } else { kind };
        let key = (class, domain.to_owned(), name.to_owned());
        if let Some(&row) = self.rows_by_name.get(&key) {
            let taken_by = &self[row].origin;
            let is_other_function =
                !origin.is_empty() && !taken_by.is_empty() && taken_by != origin;
            return match (is_other_function, name == origin) {
                (false, _) => row,
                (true, false) => self.row_named(kind, domain, origin, origin),
                (true, true) => self.row_named(kind, domain, &format!("crate::{origin}"), ""),
            };
        }
        let (domain, name, origin) = (key.1.clone(), key.2.clone(), origin.to_owned());
        let row = self.add_row(Row { domain, name, kind, origin });
        self.rows_by_name.insert(key, row);
        row
    }
}
