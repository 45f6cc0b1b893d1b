//! Names for the numbers in events. A definition is a varint tag (1 site, 2 track), then its
//! fields in order, as varints and texts. It comes before its first use and may be repeated.

use crate::bytes::{Reader, Writer};
use crate::{Kind, Nanos, SiteId, TrackId};

const SITE: u64 = 1;
const TRACK: u64 = 2;

/// An instrumented place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteDefinition<'a> {
    /// Its number in events.
    pub id: SiteId,
    /// What it records.
    pub kind: Kind,
    /// The group that it is listed under.
    pub domain: &'a str,
    /// Its name.
    pub name: &'a str,
    /// For a name taken from a function, that function's full path; otherwise empty. It tells
    /// apart functions whose names are the same, such as a type's `Debug` and `Display` `fmt`.
    pub origin: &'a str,
    /// The source file.
    pub file: &'a str,
    /// The line in that file.
    pub line: u32,
    /// The names of its fields; for a counter, its unit if it has one.
    pub keys: Keys<'a>,
    /// How long a call may take, or zero. Zero is left out.
    pub budget: Nanos,
}

/// Field names, as consecutive texts. A definition stores them after a varint of their length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys<'a>(pub &'a [u8]);

impl<'a> Iterator for Keys<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut input = Reader(core::mem::take(&mut self.0));
        let key = input.text()?;
        self.0 = input.0;
        Some(key)
    }
}

/// A thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackDefinition<'a> {
    /// Its number in runs.
    pub id: TrackId,
    /// The operating system's id for it, or zero.
    pub thread_id: u32,
    /// Its name, if it has one.
    pub name: &'a str,
}

/// Any definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition<'a> {
    /// Of a site.
    Site(SiteDefinition<'a>),
    /// Of a track.
    Track(TrackDefinition<'a>),
}

impl<'a> Definition<'a> {
    /// Appends the definition.
    pub fn encode(&self, out: &mut Writer<'_>) {
        match self {
            Self::Site(site) => {
                out.varint(SITE);
                out.varint(site.id.0.into());
                out.varint(site.kind as u64);
                for text in [site.domain, site.name, site.origin, site.file] {
                    out.text(text);
                }
                out.varint(site.line.into());
                out.varint(site.keys.0.len() as u64);
                out.bytes(site.keys.0);
                if site.budget > Nanos::ZERO {
                    out.varint(site.budget.0);
                }
            }
            Self::Track(track) => {
                out.varint(TRACK);
                out.varint(track.id.0.into());
                out.varint(track.thread_id.into());
                out.text(track.name);
            }
        }
    }

    /// Reads one definition; `None` if it is malformed or of an unknown sort.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        match input.varint()? {
            SITE => Some(Self::Site(SiteDefinition {
                id: SiteId(input.varint32().filter(|id| *id <= SiteId::MAX.0)?),
                kind: Kind::from_code(input.varint()?)?,
                domain: input.text()?,
                name: input.text()?,
                origin: input.text()?,
                file: input.text()?,
                line: input.varint32()?,
                keys: Keys(input.sized()?),
                budget: Nanos(input.varint().unwrap_or(0)),
            })),
            TRACK => Some(Self::Track(TrackDefinition {
                id: TrackId(input.varint32()?),
                thread_id: input.varint32()?,
                name: input.text()?,
            })),
            _ => None,
        }
    }
}
