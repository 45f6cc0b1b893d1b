//! What became of each crate. The wrapper stores that, since Cargo does not run it for a crate that is fresh.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tickscope_exporters::text::quantity::Count;

use super::plan::{hash_of, write_whole};

/// What a function, a file or a crate is counted as, in the order in which the line lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Outcome {
    Profiled,
    Annotated,
    Trivial,
    NotChosen,
    Const,
    InMacro,
    FailedFunction,
    FailedFile,
    FailedCrate,
    BuildScript,
    ProcMacro,
    NoStd,
    OtherCrate,
}

impl Outcome {
    fn counted(self, count: usize) -> String {
        let (one, many) = match self {
            Self::Profiled => ("function", "functions"),
            Self::Annotated => ("that has its own site", "that have their own sites"),
            Self::Trivial => ("trivial", "trivial"),
            Self::NotChosen => ("not chosen", "not chosen"),
            Self::Const => ("const fn", "const fn"),
            Self::InMacro => ("inside a macro", "inside macros"),
            Self::FailedFunction => {
                ("function that cannot be rewritten", "functions that cannot be rewritten")
            }
            Self::FailedFile => ("file that cannot be rewritten", "files that cannot be rewritten"),
            Self::FailedCrate => {
                ("crate that cannot be rewritten", "crates that cannot be rewritten")
            }
            Self::BuildScript => ("build script", "build scripts"),
            Self::ProcMacro => ("proc macro", "proc macros"),
            Self::NoStd => ("no_std crate", "no_std crates"),
            Self::OtherCrate => ("dynamic or C library", "dynamic or C libraries"),
        };
        Count(count as u64, one, many).to_string()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Report {
    /// The place of each thing, so that one which is compiled twice counts once.
    places: BTreeMap<Outcome, BTreeSet<String>>,
    /// The rules that matched a function.
    pub(super) matched: BTreeSet<String>,
}

impl Report {
    /// Where the report is of the crate whose root is at the absolute path `root`.
    pub(super) fn path(folder: &Path, root: &Path, is_test: bool) -> PathBuf {
        folder.join(format!("reports/{}.json", hash_of((root, is_test))))
    }

    pub(super) fn add(&mut self, outcome: Outcome, place: impl ToString) {
        self.places.entry(outcome).or_default().insert(place.to_string());
    }

    pub(super) fn store(&self, path: &Path) -> Result<()> {
        write_whole(path, &serde_json::to_vec(self)?)
    }

    /// Adds the report at `path`, if there is one.
    pub(super) fn add_stored(&mut self, path: &Path) {
        let stored = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Self { places, matched } = stored.unwrap_or_default();
        places
            .into_iter()
            .for_each(|(outcome, places)| self.places.entry(outcome).or_default().extend(places));
        self.matched.extend(matched);
    }

    /// The one line that counts everything.
    pub(super) fn line(&self) -> String {
        let count = |outcome| self.places.get(&outcome).map_or(0, BTreeSet::len);
        let mut line = format!("profiling {}", Outcome::Profiled.counted(count(Outcome::Profiled)));
        if count(Outcome::Annotated) > 0 {
            line += &format!(", and {}", Outcome::Annotated.counted(count(Outcome::Annotated)));
        }
        let rest = Vec::from_iter(
            self.places
                .range(Outcome::Trivial..)
                .map(|(outcome, places)| outcome.counted(places.len())),
        );
        if rest.is_empty() {
            line
        } else {
            format!("{line}; left as they are: {}", rest.join(", "))
        }
    }

    /// Where the things are that could not be rewritten.
    pub(super) fn failures(&self) -> impl Iterator<Item = &String> {
        self.places
            .range(Outcome::FailedFunction..=Outcome::FailedCrate)
            .flat_map(|(_, places)| places)
    }
}
