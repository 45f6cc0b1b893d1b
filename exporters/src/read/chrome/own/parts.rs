//! The processes, the sites and the values of our own traces.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tickscope_core::Kind;
use tickscope_core::value::{Number, Stored};

use crate::read::chrome::arguments::{MAX_KEYS_LEN, number};
use crate::read::chrome::escapes;
use crate::read::chrome::scan::Value;

pub(super) fn exact(value: Value<'_>) -> Cow<'_, str> {
    escapes::exact(value.bare())
}

/// A whole number; or 1 for `true`.
#[inline]
pub(super) fn unsigned(value: Value<'_>) -> Option<u64> {
    match number(value) {
        Some(Number::Unsigned(number)) => Some(number),
        _ => (value.0 == b"true").then_some(1),
    }
}

/// Shows `take` a field's value.
#[inline]
pub(super) fn with_stored(value: Value<'_>, take: impl FnOnce(Stored<'_>)) {
    match value.0 {
        [b'"', ..] => take(Stored::Text(&exact(value))),
        b"true" | b"false" => take(Stored::Bool(value.0 == b"true")),
        _ => match number(value) {
            Some(number) => take(Stored::Number(number)),
            None => take(Stored::Text(&String::from_utf8_lossy(value.0))),
        },
    }
}

#[derive(Clone, Debug)]
pub(super) struct Site {
    /// Its row's position in the writer's catalog.
    pub(super) row: u64,
    pub(super) kind: Kind,
    pub(super) domain: String,
    pub(super) name: String,
    pub(super) unit: Option<String>,
    pub(super) keys: Vec<String>,
    pub(super) is_poll: bool,
    /// The process that used it last, and its id there.
    pub(super) latest_use: Option<(usize, u64)>,
}

impl Site {
    /// `like` is a site of the same row, if the statement does not describe that.
    pub(super) fn of(stated: Value<'_>, like: Option<&Self>) -> Option<Self> {
        let mut len = 0;
        let keys = stated.get("keys").items().map(|key| exact(key).into_owned());
        let keys = Vec::from_iter(keys.take_while(|key| {
            len += key.len() + 2;
            len <= MAX_KEYS_LEN
        }));
        if let Some(like) = like {
            return Some(Self { keys, is_poll: false, latest_use: None, ..like.clone() });
        }
        let (kind, unit) = (stated.get("kind").bare(), stated.get("unit"));
        Some(Self {
            row: unsigned(stated.get("row"))?,
            kind: (0..).map_while(Kind::from_code).find(|known| known.name().as_bytes() == kind)?,
            domain: exact(stated.get("domain")).into_owned(),
            name: exact(stated.get("name")).into_owned(),
            unit: unit.is_string().then(|| exact(unit).into_owned()),
            keys,
            is_poll: !stated.get("poll").0.is_empty(),
            latest_use: None,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Process {
    /// The `tickscope` of the event that names it.
    pub(super) stated: Vec<u8>,
    /// When it began, in the trace's times.
    pub(super) start: u64,
    /// The part of it that the trace covers, from its start.
    pub(super) extent: Option<(u64, u64)>,
    /// The places of its sites among those of the trace. Their ids count from 1, as do those of its tracks.
    pub(super) sites: Vec<usize>,
    /// Each track's name, and its thread's id.
    pub(super) tracks: Vec<(String, u32)>,
    /// The id of each, by its position in the writer's catalog.
    pub(super) track_ids: FxHashMap<u64, u64>,
    pub(super) entries: Vec<u8>,
}
