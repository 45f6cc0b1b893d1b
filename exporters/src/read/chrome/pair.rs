//! Pairing begins with ends, where the file is in any order and times may tie.
//!
//! Time decides first. Among equal times, names decide, and then the pairs that the file's own order
//! suggests.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::arguments::{Arguments, KeysId};
use super::gather::{Class, Counts, Entry, Keyed, Label, OPEN};

/// How far an end looks for its begin.
const SEARCH_DEPTH: usize = 4096;
/// The start that is guessed for an end with no begin before it in the file.
const UNKNOWN: i64 = i64::MIN;

pub(super) trait Event: Copy {
    /// Whether an end may close a begin from under a later one, and none of another name.
    const IS_BY_NAME: bool;
    fn entry(&self) -> &Entry;
    fn entry_mut(&mut self) -> &mut Entry;
    fn process(&self) -> u32;
}

impl Event for Entry {
    const IS_BY_NAME: bool = false;

    fn entry(&self) -> &Entry {
        self
    }

    fn entry_mut(&mut self) -> &mut Entry {
        self
    }

    fn process(&self) -> u32 {
        0
    }
}

impl Event for Keyed {
    const IS_BY_NAME: bool = true;

    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn entry_mut(&mut self) -> &mut Entry {
        &mut self.entry
    }

    fn process(&self) -> u32 {
        self.process
    }
}

pub(super) struct Pairer<'a> {
    /// For each label, a number for its name, since an end often lacks the category. `None` if it
    /// has no name.
    names: Vec<Option<usize>>,
    /// For each of those numbers, whether a thread has a slice of it.
    is_on_thread: Vec<bool>,
    arguments: Option<&'a mut Arguments>,
    skipped: &'a mut Counts,
}

/// Ends of earlier slices, then begins, outermost first, and then what takes no time.
fn tie_order(entry: &Entry) -> (u8, Reverse<i64>, u32) {
    match entry.class {
        Class::End if entry.end < entry.start => (0, Reverse(entry.end), entry.order),
        Class::Begin if entry.end > entry.start => (1, Reverse(entry.end), entry.order),
        _ => (2, Reverse(0), entry.order),
    }
}

impl<'a> Pairer<'a> {
    pub(super) fn new(
        labels: &[Label],
        arguments: Option<&'a mut Arguments>,
        skipped: &'a mut Counts,
    ) -> Self {
        let (mut known, mut is_on_thread) = (FxHashMap::default(), vec![false; labels.len()]);
        let names = labels.iter().enumerate().map(|(place, label)| {
            let name = *known.entry(&*label.name).or_insert(place);
            is_on_thread[name] |= label.is_on_thread;
            (!label.name.is_empty()).then_some(name)
        });
        Self { names: names.collect(), is_on_thread, arguments, skipped }
    }

    /// Whether their names let `end` close `begin`. On a thread, a name that no slice has says nothing.
    fn fits<E: Event>(&self, begin: &E, end: &E) -> bool {
        let name = |event: &E| self.names[event.entry().label.0 as usize];
        name(end)
            .is_none_or(|own| name(begin) == Some(own) || !E::IS_BY_NAME && !self.is_on_thread[own])
    }

    /// Makes a first guess at the pairs from the order of the file, and stores the time of each event's
    /// partner in its `end`.
    fn guess<E: Event>(&self, events: &mut [E]) {
        let mut open = Vec::<usize>::new();
        for place in 0..events.len() {
            let event = events[place];
            let Entry { start: time, class, .. } = *event.entry();
            if class == Class::Begin {
                events[place].entry_mut().end = OPEN;
                open.push(place);
            } else if class == Class::End {
                let is_its = |begin: &mut usize| {
                    events[*begin].entry().start <= time && self.fits(&events[*begin], &event)
                };
                let begin = open.pop_if(is_its).map(|begin| events[begin].entry_mut());
                events[place].entry_mut().end = begin.map_or(UNKNOWN, |begin| {
                    begin.end = time;
                    begin.start
                });
            }
        }
    }

    /// The place in `open` of what `end` closes.
    fn find<E: Event>(&self, events: &[E], open: &[usize], end: &E) -> Option<usize> {
        let begins = open.iter().map(|begin| &events[*begin]).enumerate().rev().take(SEARCH_DEPTH);
        let found = if E::IS_BY_NAME {
            let mut named = begins.filter(|(_, begin)| self.fits(*begin, end));
            named
                .clone()
                .find(|(_, begin)| begin.process() == end.process())
                .or_else(|| named.next())
        } else {
            let latest = begins.clone().next()?;
            let mut tied =
                begins.take_while(|(_, begin)| begin.entry().start == latest.1.entry().start);
            tied.find(|(_, begin)| self.fits(*begin, end)).or(Some(latest))
        };
        found.map(|(place, _)| place)
    }

    fn close<E: Event>(&mut self, events: &mut [E], open: &mut Vec<usize>, end: &E) {
        let Some(place) = self.find(events, open, end) else {
            return self.skipped.count("ends with no begin");
        };
        let (begin, end) = (events[open.remove(place)].entry_mut(), end.entry());
        begin.end = end.start;
        if let Some(arguments) =
            self.arguments.as_mut().filter(|arguments| arguments.of(end.order).0 != KeysId::NONE)
        {
            arguments.ends.insert(begin.order, end.order);
        }
    }

    /// Whether the begin of `end` is among `later`, the events that have the same time but sort after it.
    fn comes_early<E: Event>(&self, events: &[E], open: &[usize], end: &E, later: &[E]) -> bool {
        let is_spare =
            |event: &&E| event.entry().class == Class::Begin && event.entry().end == OPEN;
        let is_open =
            || open.iter().rev().take(SEARCH_DEPTH).any(|begin| self.fits(&events[*begin], end));
        !later.is_empty()
            && self.names[end.entry().label.0 as usize].is_some()
            && !is_open()
            && later.iter().take(SEARCH_DEPTH).filter(is_spare).any(|begin| self.fits(begin, end))
    }

    /// Gives each begin its end. `events` are those of one thread or one id, in the order of the file.
    pub(super) fn pair<E: Event>(&mut self, events: &mut [E]) {
        self.guess(events);
        events.sort_unstable_by_key(|event| (event.entry().start, event.entry().order));
        let (mut open, mut early, mut first) = (Vec::new(), Vec::new(), 0);
        while let Some(time) = events.get(first).map(|event| event.entry().start) {
            let ties = events[first..].iter().take_while(|event| event.entry().start == time);
            let after = first + ties.count();
            events[first..after].sort_unstable_by_key(|event| tie_order(event.entry()));
            for place in first..after {
                let event = events[place];
                match event.entry().class {
                    Class::Begin => open.push(place),
                    Class::End
                        if self.comes_early(events, &open, &event, &events[place + 1..after]) =>
                    {
                        early.push(event)
                    }
                    Class::End => self.close(events, &mut open, &event),
                    _ => {}
                }
            }
            early.drain(..).for_each(|end| self.close(events, &mut open, &end));
            first = after;
        }
        open.into_iter().for_each(|place| events[place].entry_mut().end = OPEN);
    }
}
