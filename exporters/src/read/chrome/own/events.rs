//! The events of our own traces as stated entries, with the writer's guesses made again.

use rustc_hash::FxHashMap;
use tickscope_core::{Kind, Nanos};

use super::parts::{Process, Site, exact, unsigned, with_stored};
use crate::checkpoint::wire::push_varint;
use crate::model::stated::{Fact, Nesting};
use crate::model::{NamedFields, push_field};
use crate::read::chrome::escapes;
use crate::read::chrome::event::Event;
use crate::read::chrome::gather::Counts;
use crate::read::chrome::scan::Value;
use crate::replay::stated::{Facts, Sort};

#[derive(Clone, Copy, Debug, Default)]
struct Lane {
    process: usize,
    /// Its track's position in the writer's catalog, and its id in the process.
    position: usize,
    track: u64,
}

/// An event that is yet to become an entry. Its times are still those of the trace.
#[derive(Debug, Default)]
struct Parsed {
    facts: Facts,
    lane: Lane,
    site: usize,
    fields: Vec<u8>,
    extra: Vec<u8>,
}

/// The members of an event that is read later than it comes.
#[derive(Debug)]
struct Held([Vec<u8>; 7]);

impl Held {
    fn of(event: &Event<'_>) -> Self {
        let Event { name, category, tid, time, duration, arguments, stated, .. } = *event;
        Self([name, category, tid, time, duration, arguments, stated].map(|value| value.0.to_vec()))
    }

    fn event(&self) -> Event<'_> {
        let [name, category, tid, time, duration, arguments, stated] =
            self.0.each_ref().map(|bytes| Value(bytes));
        Event { name, category, tid, time, duration, arguments, stated, ..Event::default() }
    }
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    pub(super) processes: Vec<Process>,
    pub(super) sites: Vec<Site>,
    /// The `tickscope` of the statement that ends the trace, if it has one.
    pub(super) end: Vec<u8>,
    pub(super) skipped: Counts,
    pub(super) cut_fields: u64,
    by_pid: FxHashMap<u64, usize>,
    lanes: FxHashMap<u64, Lane>,
    site_places: FxHashMap<u64, usize>,
    /// By category and name as the file has them, joined.
    labels: FxHashMap<Box<[u8]>, usize>,
    key: Vec<u8>,
    nesting: Nesting,
    /// Slices that wait for the one inside them, outermost first.
    outers: Vec<Held>,
    /// A begin, which waits for the end that follows it.
    begin: Option<Held>,
    /// Sets this trace's arrows apart from those of others.
    first_arrow: u64,
    allocations: u64,
    parsed: Parsed,
}

fn nanos(value: Value<'_>) -> Option<u64> {
    value.scaled(3)?.try_into().ok()
}

impl Reading {
    fn set_key(&mut self, category: Value<'_>, name: Value<'_>) {
        self.key.clear();
        self.key.extend_from_slice(category.0);
        self.key.extend_from_slice(name.0);
    }

    /// Starts on an event, with the facts that it states.
    #[inline]
    fn read_facts(&mut self, stated: Value<'_>) {
        let Parsed { facts, fields, extra, .. } = &mut self.parsed;
        facts.clear();
        fields.clear();
        extra.clear();
        for (key, value) in stated.members() {
            match Fact::of_key(key).zip(unsigned(value)) {
                Some((fact, value)) => facts.set(fact, value),
                None => {
                    value.items().filter_map(unsigned).for_each(|poll| push_varint(extra, poll))
                }
            }
        }
    }

    /// Finds the site that the facts name, or else the label.
    #[inline]
    fn read_site(&mut self, event: &Event<'_>) -> Option<()> {
        self.parsed.site = match self.parsed.facts.get(Fact::Site) {
            Some(id) => *self.site_places.get(&id)?,
            None => {
                self.set_key(event.category, event.name);
                *self.labels.get(&self.key[..])?
            }
        };
        Some(())
    }

    /// Takes the arguments as fields of the site. Those that it has no key for are ours.
    #[inline]
    fn read_fields(&mut self, arguments: Value<'_>) {
        let Parsed { facts, fields, site, .. } = &mut self.parsed;
        let (keys, mut next) = (&self.sites[*site].keys, 0);
        for (raw, value) in arguments.members() {
            // Fields mostly come in the order of their keys, and few keys have escapes.
            let is_next = keys.get(next).is_some_and(|key| {
                let is_same = |(own, raw): (u8, &u8)| own == *raw && own != b'\\';
                key.len() == raw.len() && key.bytes().zip(raw).all(is_same)
            });
            let place = is_next.then_some(next).or_else(|| {
                let key = escapes::exact(raw);
                (next..keys.len()).chain(0..next).find(|place| keys[*place] == key)
            });
            if let Some(place) = place {
                with_stored(value, |value| push_field(place, value, fields));
                next = place + 1;
            } else if let Some((fact, value)) = Fact::of_key(raw).zip(unsigned(value)) {
                facts.set(fact, value);
            } else {
                self.cut_fields += 1;
            }
        }
    }

    #[inline]
    fn read_point(&mut self, event: &Event<'_>) -> Option<()> {
        self.parsed.lane = *self.lanes.get(&unsigned(event.tid)?)?;
        self.parsed.facts.set(Fact::Track, self.parsed.lane.track);
        self.parsed.facts.set(Fact::Time, nanos(event.time)?);
        Some(())
    }

    /// Adds the entry to its process.
    #[inline]
    fn push(&mut self, sort: Sort) {
        let Parsed { facts, lane, site, fields, extra } = &mut self.parsed;
        let process = &mut self.processes[lane.process];
        if !matches!(sort, Sort::ArrowTail | Sort::ArrowHead) {
            let used = &mut self.sites[*site].latest_use;
            used.take_if(|(user, _)| *user != lane.process);
            let (_, id) = *used.get_or_insert_with(|| {
                process.sites.push(*site);
                (lane.process, process.sites.len() as u64)
            });
            facts.set(Fact::Site, id);
        }
        for fact in [Fact::Time, Fact::Start, Fact::Inside] {
            facts.get(fact).inspect(|time| facts.set(fact, time.saturating_sub(process.start)));
        }
        facts.encode(sort, fields, extra, &mut process.entries);
    }

    /// Takes a complete event, or a begin and its `end`.
    #[inline]
    fn slice(&mut self, event: &Event<'_>, end: Option<&Event<'_>>) -> Option<()> {
        self.read_facts(end.unwrap_or(event).stated);
        self.read_site(event)?;
        self.read_point(event)?;
        self.read_fields(event.arguments);
        let Parsed { facts, lane, site, fields, .. } = &mut self.parsed;
        let (site, start) = (&self.sites[*site], facts.number(Fact::Time));
        let length = match end {
            Some(end) => facts.get(Fact::Length).or(nanos(end.time)?.checked_sub(start))?,
            None => nanos(event.duration)?,
        };
        facts.set(Fact::Length, length);
        if end.is_none() && !facts.has(Fact::Frame) {
            let guess =
                self.nesting.add(lane.position, site.row as usize, Nanos(start), Nanos(length));
            let is_call = !site.is_poll && (site.kind != Kind::Op || fields.is_empty());
            let total = if facts.has(Fact::Unfinished) { length } else { guess.total.0 };
            let guesses = [
                (Fact::SelfTime, guess.own.0, length),
                (Fact::Total, total, length),
                (Fact::Intervals, guess.intervals, 1),
            ];
            for (fact, value, assumed) in guesses {
                if value != assumed && is_call && !facts.has(fact) {
                    facts.set(fact, value);
                }
            }
        }
        let sort = if site.is_poll { Sort::Poll } else { Sort::Nested };
        self.push(if end.is_some() { Sort::Unnested } else { sort });
        Some(())
    }

    fn moment(&mut self, event: &Event<'_>, sort: Sort) -> Option<()> {
        self.read_facts(event.stated);
        self.read_site(event)?;
        self.read_point(event)?;
        if sort == Sort::Sample {
            let fields = &mut self.parsed.fields;
            with_stored(event.arguments.get("value"), |value| push_field(0, value, fields));
        } else {
            self.read_fields(event.arguments);
            let name = exact(event.name);
            if name != self.sites[self.parsed.site].name {
                self.parsed.facts.set(Fact::Title, 1);
                self.parsed.extra = name.into_owned().into_bytes();
            }
        }
        let Parsed { facts, lane, site, .. } = &self.parsed;
        let (row, time) = (self.sites[*site].row as usize, facts.time(Fact::Time)?);
        self.nesting.add(lane.position, row, time, Nanos::ZERO);
        self.push(sort);
        Some(())
    }

    fn arrow_end(&mut self, event: &Event<'_>, sort: Sort) -> Option<()> {
        self.read_facts(Value::default());
        self.read_point(event)?;
        self.parsed.facts.set(Fact::Count, self.first_arrow.wrapping_add(unsigned(event.id)?));
        self.push(sort);
        Some(())
    }

    fn add_site(&mut self, stated: Value<'_>) -> Option<()> {
        let like = unsigned(stated.get("like")).and_then(|id| self.site_places.get(&id));
        let (site, is_like) = (Site::of(stated, like.map(|it| &self.sites[*it]))?, like.is_some());
        self.site_places.insert(unsigned(stated.get("site"))?, self.sites.len());
        let label = Some(stated.get("label")).filter(|label| !label.0.is_empty());
        if !is_like && label.is_none_or(Value::is_string) {
            self.set_key(stated.get("domain"), label.unwrap_or(stated.get("name")));
            self.labels.insert(self.key[..].into(), self.sites.len());
        }
        self.sites.push(site);
        Some(())
    }

    fn add_lane(&mut self, event: &Event<'_>, process: usize) -> Option<()> {
        let (stated, Process { tracks, track_ids, .. }) =
            (event.stated, &mut self.processes[process]);
        let position = unsigned(stated.get("track"))?;
        let track = *track_ids.entry(position).or_insert_with(|| {
            let id = unsigned(stated.get("id")).and_then(|id| id.try_into().ok());
            tracks.push((exact(stated.get("name")).into_owned(), id.unwrap_or(0)));
            tracks.len() as u64
        });
        self.lanes
            .insert(unsigned(event.tid)?, Lane { process, position: position as usize, track });
        Some(())
    }

    fn statement(&mut self, event: &Event<'_>) -> Option<()> {
        let (pid, stated) = (unsigned(event.pid)?, event.stated);
        let sort = match event.name.bare() {
            b"process_name" => {
                let start = unsigned(stated.get("start_ns"))?;
                self.first_arrow = self.first_arrow.rotate_left(7) ^ unsigned(stated.get("nonce"))?;
                self.by_pid.insert(pid, self.processes.len());
                self.processes.push(Process {
                    stated: stated.0.to_vec(),
                    start,
                    ..Process::default()
                });
                return Some(());
            }
            b"process_sort_index" | b"process_labels" => return Some(()),
            b"thread_name" => return self.add_lane(event, *self.by_pid.get(&pid)?),
            b"tickscope_site" => return self.add_site(stated),
            b"tickscope_end" => {
                self.end = stated.0.to_vec();
                return Some(());
            }
            b"tickscope_extent" => {
                let process = &mut self.processes[*self.by_pid.get(&pid)?];
                let from = unsigned(stated.get(Fact::Time.key()))?.saturating_sub(process.start);
                let to = from.saturating_add(unsigned(stated.get(Fact::Length.key()))?);
                process.extent = Some((from, to));
                return Some(());
            }
            b"tickscope_call" => Sort::Call,
            b"tickscope_polls" | b"tickscope_heap" => Sort::Part,
            b"tickscope_path" => Sort::Path,
            b"tickscope_allocation" => Sort::Allocation,
            _ => return None,
        };
        self.read_facts(stated);
        self.read_site(event)?;
        self.parsed.lane = Lane { process: *self.by_pid.get(&pid)?, ..Lane::default() };
        match sort {
            Sort::Path => event.arguments.members().for_each(|(key, value)| {
                let (key, fields) = (escapes::exact(key), &mut self.parsed.fields);
                with_stored(value, |value| NamedFields::encode(&key, value, fields))
            }),
            Sort::Allocation => {
                self.allocations += 1;
                self.parsed.facts.set(Fact::Count, self.allocations);
                self.parsed.extra = exact(event.arguments.get("name")).into_owned().into_bytes();
            }
            _ => self.read_fields(event.arguments),
        }
        self.push(sort);
        Some(())
    }

    /// Takes the slices that waited for the latest.
    #[inline]
    fn release_outers(&mut self) {
        while let Some(outer) = self.outers.pop() {
            let taken = self.slice(&outer.event(), None);
            self.count_unless(taken);
        }
    }

    #[inline]
    fn count_unless(&mut self, taken: Option<()>) {
        if taken.is_none() {
            self.skipped.count("events that are not as tickscope writes them");
        }
    }

    pub(super) fn add(&mut self, event: &Event<'_>) {
        let taken = match event.phase.bare() {
            b"X" if !event.stated.get(Fact::Outer.key()).0.is_empty() => {
                return self.outers.push(Held::of(event));
            }
            b"X" => {
                let taken = self.slice(event, None);
                self.release_outers();
                taken
            }
            b"b" | b"e" | b"M" if !event.stated.get("health").0.is_empty() => return,
            b"b" => self.begin.replace(Held::of(event)).is_none().then_some(()),
            b"e" => self.begin.take().and_then(|begin| self.slice(&begin.event(), Some(event))),
            b"i" => match event.scope.bare() {
                b"g" => self.moment(event, Sort::GlobalMarker),
                b"p" => self.moment(event, Sort::ProcessMarker),
                _ => self.moment(event, Sort::ThreadMarker),
            },
            b"C" => self.moment(event, Sort::Sample),
            b"s" => self.arrow_end(event, Sort::ArrowTail),
            b"f" => self.arrow_end(event, Sort::ArrowHead),
            b"M" => self.statement(event),
            _ => None,
        };
        self.count_unless(taken);
    }

    /// Takes what still waits at the end of a file that is cut off.
    pub(super) fn finish(&mut self) {
        self.release_outers();
        if self.begin.take().is_some() {
            self.count_unless(None);
        }
    }
}
