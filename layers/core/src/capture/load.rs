//! What had each core of a firmware, and when.
//!
//! The payload is entries. One is a varint tag, and its fields in order, as varints and texts. The times of one
//! core's entries never go back.

use crate::bytes::{Reader, Writer};
use crate::{SiteId, Ticks};

/// What a runner is. The discriminants are stored in captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunnerKind {
    /// An async call that nothing but an executor polls.
    Task = 0,
    /// An interrupt, while one outermost scope is open in it.
    Interrupt = 1,
    /// The main program, in a scope and outside tasks.
    Main = 2,
    /// The main program, waiting for work.
    Idle = 3,
    /// The main program outside all scopes, which may be working or waiting.
    Unmarked = 4,
    /// Whatever ran while the stream has a gap.
    Lost = 5,
}

impl RunnerKind {
    const ALL: [Self; 6] =
        [Self::Task, Self::Interrupt, Self::Main, Self::Idle, Self::Unmarked, Self::Lost];
}

/// Any entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's line explains its fields")]
pub enum Entry<'a> {
    /// Defines the next runner, from 0. `site` is its outermost scope, or zero, and `context` names its track.
    Runner { kind: RunnerKind, core: u32, site: SiteId, context: &'a str },
    /// A runner gets its core back.
    Resume { runner: u32, at: Ticks },
    /// A runner gets its core for a new run, `period` after the one before began; zero if that is not known.
    Run { runner: u32, at: Ticks, period: Ticks },
    /// A call took longer than its site's budget, or had when the stream ended.
    Overrun { site: SiteId, track: u32, start: Ticks, end: Ticks },
    /// All is known up to this time.
    Until(Ticks),
    /// A sentence about what the figures may get wrong.
    Note(&'a str),
}

impl<'a> Entry<'a> {
    /// Appends it.
    pub fn encode(&self, out: &mut Writer<'_>) {
        let mut numbers = |numbers: &[u64]| numbers.iter().for_each(|number| out.varint(*number));
        match *self {
            Self::Runner { kind, core, site, context } => {
                numbers(&[1, kind as u64, core.into(), site.0.into()]);
                out.text(context);
            }
            Self::Resume { runner, at } => numbers(&[2, runner.into(), at.0]),
            Self::Run { runner, at, period } => numbers(&[3, runner.into(), at.0, period.0]),
            Self::Overrun { site, track, start, end } => {
                numbers(&[4, site.0.into(), track.into(), start.0, end.0])
            }
            Self::Until(time) => numbers(&[5, time.0]),
            Self::Note(text) => {
                numbers(&[6]);
                out.text(text);
            }
        }
    }

    /// Takes one; `None` if it is malformed or of an unknown sort.
    pub fn decode(input: &mut Reader<'a>) -> Option<Self> {
        let ticks = |input: &mut Reader<'_>| input.varint().map(Ticks);
        let site =
            |input: &mut Reader<'_>| input.varint32().filter(|id| *id <= SiteId::MAX.0).map(SiteId);
        Some(match input.varint()? {
            1 => Self::Runner {
                kind: *RunnerKind::ALL.get(input.varint32()? as usize)?,
                core: input.varint32()?,
                site: site(input)?,
                context: input.text()?,
            },
            2 => Self::Resume { runner: input.varint32()?, at: ticks(input)? },
            3 => Self::Run { runner: input.varint32()?, at: ticks(input)?, period: ticks(input)? },
            4 => Self::Overrun {
                site: site(input)?,
                track: input.varint32()?,
                start: ticks(input)?,
                end: ticks(input)?,
            },
            5 => Self::Until(ticks(input)?),
            6 => Self::Note(input.text()?),
            _ => return None,
        })
    }
}
