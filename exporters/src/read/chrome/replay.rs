//! Writing one process's lanes as a recorder would have.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Writer;
use tickscope_core::choices::MarkerScope;
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{Fields, Number, Value};
use tickscope_core::{CallId, Kind, SiteId, Ticks, TrackId};

use super::flows::ArrowEnd;
use super::gather::{self, Arguments, Class, Entry, Label, LabelId, OPEN, ThreadEvents, Use};
use super::scan::unescaped;
use crate::read::transcode::Transcoder;

/// The keys of one site take at most this many bytes.
const MAX_KEYS_LEN: usize = 4000;

pub(super) struct Player<'a, 'm> {
    pub(super) out: Transcoder<'m>,
    pub(super) labels: &'a [Label],
    pub(super) arguments: Option<&'a Arguments>,
    pub(super) origin: i64,
    /// By their keys too, since a site has only one list of those.
    pub(super) sites: FxHashMap<(LabelId, Kind, Vec<String>), SiteId>,
}

fn kind_of(label: &Label, used_for: Use) -> Kind {
    let is = |categories: &[&str]| {
        categories.iter().any(|known| known.eq_ignore_ascii_case(&label.category))
    };
    match used_for {
        Use::Frames => Kind::Frame,
        Use::Thread if label.is_summary => Kind::Echo,
        // MXNet draws each operator both on its device and as a task.
        Use::Async if label.is_on_thread && is(&["operator"]) => Kind::Echo,
        Use::Async => Kind::Async,
        // PyTorch's, of today and of old.
        Use::Thread if is(&["kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"]) => Kind::Gpu,
        Use::Thread if is(&["cuda_runtime", "cuda_driver"]) => Kind::Api,
        Use::Thread => Kind::Scope,
    }
}

impl Player<'_, '_> {
    fn ticks(&self, time: i64) -> Ticks {
        Ticks(time.saturating_sub(self.origin).max(0) as u64)
    }

    fn site(&mut self, id: LabelId, kind: Kind, keys: Vec<String>) -> SiteId {
        *self.sites.entry((id, kind, keys)).or_insert_with_key(|(.., keys)| {
            let Label { category, name, .. } = &self.labels[id.0 as usize];
            let domain = match &**category {
                "" => "trace",
                other if kind == Kind::Frame => other.trim_end_matches(",frame"),
                other => other.trim_end_matches(",instant_marker"),
            };
            let keys: Vec<_> = keys.iter().map(String::as_str).collect();
            self.out.site(kind, domain, if name.is_empty() { "(unnamed)" } else { name }, &keys)
        })
    }

    /// Encodes an entry's arguments after `keys`, and adds their keys. Arrays and objects stay JSON.
    fn add_arguments(&mut self, order: u32, keys: &mut Vec<String>, out: &mut Writer<'_>) {
        let Some(arguments) = self.arguments else { return };
        // Where both have a key, the end's value counts.
        let orders = arguments.ends.get(&order).into_iter().chain([&order]);
        let mut keys_len = 0;
        for (key, value) in orders.flat_map(|order| arguments.of(*order).members()) {
            let (key, text) = (unescaped(key), value.text());
            let value = match (value.0, gather::number(value).filter(|_| !value.is_string())) {
                _ if keys.iter().any(|taken| *taken == key) => continue,
                (b"true" | b"false", _) => Value::Bool(value.0 == b"true"),
                (b"null", _) => Value::Text("null"),
                (_, Some(number)) => Value::Number(number),
                _ => Value::Text(&text),
            };
            keys_len += key.len() + 2;
            let fits = keys_len <= MAX_KEYS_LEN;
            self.out.losses.cut_fields += u64::from(!(fits && value.encode(keys.len(), out)));
            keys.extend(fits.then(|| key.into_owned()));
        }
    }

    /// Writes anything but the end of a slice.
    fn start(&mut self, track: TrackId, entry: Entry, used_for: Use, buffer: &mut [u8]) {
        let (time, mut keys, mut out) = (self.ticks(entry.start), Vec::new(), Writer::new(buffer));
        let (kind, first) = match entry.class {
            Class::IntegerSample => (Kind::Counter, Value::Number(entry.end.into())),
            Class::FloatSample => {
                (Kind::Counter, Value::Number(Number::Float(f64::from_bits(entry.end as u64))))
            }
            Class::GlobalInstant => (Kind::Marker, Value::Text(MarkerScope::Global.name())),
            Class::ProcessInstant => (Kind::Marker, Value::Text(MarkerScope::Process.name())),
            Class::ThreadInstant => (Kind::Marker, Value::Absent),
            _ => (kind_of(&self.labels[entry.label.0 as usize], used_for), Value::Absent),
        };
        first.encode(0, &mut out);
        if kind != Kind::Counter {
            keys.extend((out.position() > 0).then(|| MarkerScope::KEY.to_owned()));
            self.add_arguments(entry.order, &mut keys, &mut out);
        }
        let (site, fields) = (self.site(entry.label, kind, keys), Fields(out.into_written()));
        match kind {
            Kind::Counter => self.out.record(track, time, Record::Counter { site, fields }),
            Kind::Marker => self.out.record(track, time, Record::Marker { site, fields }),
            _ => {
                self.out.begin(track, time, site);
                if !fields.0.is_empty() {
                    self.out.record(track, time, Record::Fields { site, fields });
                }
            }
        }
    }

    /// `first_id` sets this file's arrows apart from those of others.
    pub(super) fn lane(&mut self, lane: ThreadEvents, arrows: &[ArrowEnd], first_id: u64) {
        let (track, mut buffer) =
            (self.out.track(&lane.name, lane.thread_id), [0; MAX_FIELD_BYTES]);
        // The open slices, earliest end first and then innermost first: each one's end, its serial number,
        // and the serial number of the slice that was innermost before it.
        let mut open = BinaryHeap::<(Reverse<i64>, u64, u64)>::new();
        // A cache of sites by label, for the common case of slices without arguments.
        let mut plain_sites = FxHashMap::default();
        let (mut begun, mut innermost, mut latest) = (0, 0, self.origin);
        for entry in lane.entries.into_iter().map(Some).chain([None]) {
            let now = entry.map_or(OPEN - 1, |entry| entry.start);
            while let Some(&(Reverse(end), serial, outer)) =
                open.peek().filter(|next| next.0.0 <= now)
            {
                (latest, _) = (end, open.pop());
                if serial == innermost {
                    self.out.end(track, self.ticks(end));
                    innermost = outer;
                } else {
                    self.out.record(
                        track,
                        self.ticks(end),
                        Record::EndOf { later_begins: begun - serial },
                    );
                }
            }
            let Some(entry) = entry else { break };
            if entry.class == Class::Slice && self.arguments.is_none() {
                let label = entry.label;
                let kind = || kind_of(&self.labels[label.0 as usize], lane.used_for);
                let site =
                    plain_sites.get(&label).copied().ok_or_else(kind).unwrap_or_else(|kind| {
                        *plain_sites.entry(label).or_insert(self.site(label, kind, Vec::new()))
                    });
                self.out.begin(track, self.ticks(entry.start), site);
            } else {
                self.start(track, entry, lane.used_for, &mut buffer);
            }
            latest = entry.start;
            if entry.class == Class::Slice {
                begun += 1;
                open.push((Reverse(entry.end), begun, std::mem::replace(&mut innermost, begun)));
            }
        }
        for end in arrows {
            let (arrow, at) =
                (CallId(first_id.wrapping_add(end.arrow.into())), self.ticks(end.time));
            self.out.record(
                track,
                self.ticks(latest),
                Record::ArrowEnd { arrow, at, is_head: end.is_head },
            );
        }
    }
}
