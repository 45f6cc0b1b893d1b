//! Writing one process's lanes as a recorder would have.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Writer;
use tickscope_core::choices::MarkerScope;
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{Fields, Number, Stored, Value};
use tickscope_core::{CallId, Kind, SiteId, Ticks, TrackId};

use super::arguments::{Arguments, FieldList, KeysId, MAX_KEYS_LEN};
use super::flows::ArrowEnd;
use super::gather::{Class, Entry, Label, LabelId, OPEN, ThreadEvents, Use};
use crate::read::transcode::Transcoder;

/// How many sites a process may have beyond one for each label. Past that, new lists of keys are left
/// out, so that they cannot use up the sites that names need.
const MAX_EXTRA_SITES: usize = 100_000;

/// The lists that an entry's fields come from: a marker's scope, the arguments of the end, those of the
/// begin, and the number of a step. Where several have a key, the first counts.
type Lists<T> = [T; 4];
const BEGIN: usize = 2;

/// A site, and where its keys come from.
pub(super) struct Layout {
    site: SiteId,
    /// For each key of each list, its place among the site's. `None` if the begin's fields serve as they are.
    places: Option<Box<Lists<Vec<Option<usize>>>>>,
    /// How many keys had no room.
    left_out: u64,
}

pub(super) struct Player<'a, 'm> {
    pub(super) out: Transcoder<'m>,
    pub(super) labels: &'a [Label],
    pub(super) arguments: &'a Arguments,
    pub(super) origin: i64,
    /// By their keys too, since a site has only one list of those.
    pub(super) sites: FxHashMap<(LabelId, Kind, Lists<KeysId>), Layout>,
}

impl Layout {
    fn new(out: &mut Transcoder<'_>, label: &Label, kind: Kind, lists: Lists<&[Box<str>]>) -> Self {
        let (mut keys, mut keys_len, mut left_out) = (Vec::<&str>::new(), 0, 0);
        let places = lists.map(|list| {
            let places = list.iter().map(|key| {
                if keys.contains(&&**key) {
                    return None;
                }
                keys_len += key.len() + 2;
                left_out += u64::from(keys_len > MAX_KEYS_LEN);
                (keys_len <= MAX_KEYS_LEN).then(|| {
                    keys.push(key);
                    keys.len() - 1
                })
            });
            Vec::from_iter(places)
        });
        let is_plain = places[BEGIN].iter().copied().eq((0..keys.len()).map(Some));
        let domain = match &*label.category {
            "" => "trace",
            other if kind == Kind::Frame => other.trim_end_matches(",frame"),
            other => other.trim_end_matches(",instant_marker"),
        };
        let name = if label.name.is_empty() { "(unnamed)" } else { &label.name };
        let site = out.site(kind, domain, name, &keys);
        Self { site, places: (!is_plain).then(|| places.into()), left_out }
    }
}

/// Joins `lists` into one with the keys of a site, and gives how many values did not fit.
fn join(
    lists: Lists<FieldList<'_>>,
    places: &Lists<Vec<Option<usize>>>,
    out: &mut Writer<'_>,
) -> u64 {
    let mut cut = 0;
    for ((_, fields), places) in lists.into_iter().zip(places) {
        for (place, value) in fields.filter_map(|(key, value)| Some(((*places.get(key)?)?, value)))
        {
            let value = match value {
                Stored::Number(number) => Value::Number(number),
                Stored::Bool(truth) => Value::Bool(truth),
                Stored::Text(text) => Value::Text(text),
            };
            cut += u64::from(!value.encode(place, out));
        }
    }
    cut
}

/// A list of the one field `value`.
fn only<'a>(value: Value<'_>, buffer: &'a mut [u8; 64]) -> Fields<'a> {
    let mut out = Writer::new(buffer);
    value.encode(0, &mut out);
    Fields(out.into_written())
}

impl Player<'_, '_> {
    fn ticks(&self, time: i64) -> Ticks {
        Ticks(time.saturating_sub(self.origin).max(0) as u64)
    }

    /// The site of a label with these lists of fields, and the fields as that site has them.
    #[inline]
    fn site<'f>(
        &mut self,
        id: LabelId,
        kind: Kind,
        mut lists: Lists<FieldList<'f>>,
        buffer: &'f mut [u8],
    ) -> (SiteId, Fields<'f>) {
        let Self { out, labels, arguments, sites, .. } = self;
        let mut keys = lists.map(|(keys, _)| keys);
        if sites.len() >= labels.len() + MAX_EXTRA_SITES && !sites.contains_key(&(id, kind, keys)) {
            out.losses.cut_fields += lists.iter().map(|list| list.1.count() as u64).sum::<u64>();
            (keys, lists) = Default::default();
        }
        let layout = sites.entry((id, kind, keys)).or_insert_with(|| {
            Layout::new(out, &labels[id.0 as usize], kind, keys.map(|id| arguments.keys(id)))
        });
        let Some(places) = &layout.places else { return (layout.site, lists[BEGIN].1) };
        let mut joined = Writer::new(buffer);
        out.losses.cut_fields += layout.left_out + join(lists, places, &mut joined);
        (layout.site, Fields(joined.into_written()))
    }

    /// Writes a counter's sample or a marker.
    fn moment(&mut self, track: TrackId, entry: Entry, buffer: &mut [u8]) {
        let (time, own, none) = (self.ticks(entry.start), &mut [0; 64], FieldList::default());
        let scope = match entry.class {
            Class::IntegerSample | Class::FloatSample => {
                let value = match entry.class {
                    Class::IntegerSample => entry.end.into(),
                    _ => Number::Float(f64::from_bits(entry.end as u64)),
                };
                let (site, _) = self.site(entry.label, Kind::Counter, [none; 4], buffer);
                let fields = only(Value::Number(value), own);
                return self.out.record(track, time, Record::Counter { site, fields });
            }
            Class::GlobalInstant => Some(MarkerScope::Global),
            Class::ProcessInstant => Some(MarkerScope::Process),
            _ => None,
        };
        let scope =
            scope.map_or(none, |scope| (KeysId::SCOPE, only(Value::Text(scope.name()), own)));
        let lists = [scope, none, self.arguments.of(entry.order), none];
        let kind = if entry.class == Class::FrameMark { Kind::Frame } else { Kind::Marker };
        let (site, fields) = self.site(entry.label, kind, lists, buffer);
        self.out.record(track, time, Record::Marker { site, fields });
    }

    /// Begins a slice. `known` has the kind of each label of its lane so far, and its site with no fields.
    #[inline]
    fn begin(
        &mut self,
        track: TrackId,
        entry: Entry,
        used_for: Use,
        known: &mut FxHashMap<LabelId, (Kind, Option<SiteId>)>,
        buffer: &mut [u8],
    ) {
        let (time, label) = (self.ticks(entry.start), &self.labels[entry.label.0 as usize]);
        let (kind, plain_site) =
            known.entry(entry.label).or_insert_with(|| (label.kind(used_for), None));
        let (begin, end) = (self.arguments.of(entry.order), self.arguments.of_end(entry.order));
        let is_plain = (begin.0, end.0, label.step) == (KeysId::NONE, KeysId::NONE, None);
        if let Some(site) = plain_site.filter(|_| is_plain) {
            return self.out.begin(track, time, site);
        }
        let (own, none) = (&mut [0; 64], FieldList::default());
        let step = label
            .step
            .map_or(none, |step| (KeysId::STEP, only(Value::Number(Number::Unsigned(step)), own)));
        let (site, fields) = self.site(entry.label, *kind, [none, end, begin, step], buffer);
        if is_plain {
            *plain_site = Some(site);
        }
        if let Some(number) = label.step.filter(|_| *kind == Kind::Frame) {
            self.out.record(track, time, Record::NextFrame { site, number });
        }
        self.out.begin(track, time, site);
        if !fields.0.is_empty() {
            self.out.record(track, time, Record::Fields { site, fields });
        }
    }

    /// `first_id` sets this file's arrows apart from those of others.
    pub(super) fn lane(&mut self, lane: ThreadEvents, arrows: &[ArrowEnd], first_id: u64) {
        let (track, mut buffer) =
            (self.out.track(&lane.name, lane.thread_id), [0; MAX_FIELD_BYTES]);
        // The open slices, earliest end first and then innermost first: each one's end, its serial number,
        // and the serial number of the slice that was innermost before it.
        let mut open = BinaryHeap::<(Reverse<i64>, u64, u64)>::new();
        let mut known = FxHashMap::default();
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
            latest = entry.start;
            if entry.class == Class::Slice {
                self.begin(track, entry, lane.used_for, &mut known, &mut buffer);
                begun += 1;
                open.push((Reverse(entry.end), begun, std::mem::replace(&mut innermost, begun)));
            } else {
                self.moment(track, entry, &mut buffer);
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
        // Slices that end together must reach a writer together, to be put in order.
        self.out.flush(track);
    }
}
