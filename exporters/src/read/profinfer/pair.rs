//! Pairing starts with ends on each thread, where any event may have been lost.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Class, Event};

/// How many threads are compared with each other.
const MAX_THREADS: usize = 256;

/// One thread's part of an operator, or a graph's computation.
pub(super) struct Stretch<'a> {
    pub(super) start: &'a Event,
    /// The place of the start among the events.
    pub(super) first: usize,
    /// `None` if it was lost.
    pub(super) end: Option<&'a Event>,
    /// When it is taken to end, and before which event; `None` if its thread has nothing after it.
    pub(super) last: Option<(u64, usize)>,
    pub(super) iteration: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Iteration {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) first: usize,
    pub(super) last: usize,
    pub(super) is_complete: bool,
    /// The thread that called it, if all of its events lie between the start and the end there.
    pub(super) thread: Option<u64>,
}

#[derive(Default)]
pub(super) struct Paired<'a> {
    pub(super) stretches: Vec<Stretch<'a>>,
    pub(super) iterations: BTreeMap<u64, Iteration>,
    pub(super) lost: u64,
}

impl Paired<'_> {
    /// Gives each event the number of its iteration, and finds the extent of each.
    fn number(&mut self, events: &[Event]) -> Vec<Option<u64>> {
        let is_numbered = events.iter().any(|event| event.iteration.is_some());
        let has_ends = events.iter().any(|event| event.class == Class::Iteration);
        // An end with no start shows that an iteration began after the end before it.
        let (mut lost_starts, mut after_end) = (FxHashSet::default(), Some(0));
        for (place, event) in
            events.iter().enumerate().filter(|(_, event)| event.class == Class::Iteration)
        {
            lost_starts.extend(after_end.filter(|_| !event.is_start));
            after_end = (!event.is_start).then_some(place + 1);
        }
        self.lost += lost_starts.len() as u64;
        let mut current = None::<u64>;
        let mut number = |(place, event): (usize, &Event)| {
            let is_first = event.class == Class::Iteration && event.is_start;
            // Iterations do not overlap, so one that is over stays over.
            current = match is_numbered {
                true => event.iteration.max(current),
                false if is_first || lost_starts.contains(&place) => {
                    Some(current.map_or(0, |before| before + 1))
                }
                false => current,
            };
            let new = Iteration {
                start: event.time,
                end: 0,
                first: place,
                last: 0,
                is_complete: !has_ends,
                thread: is_first.then_some(event.thread),
            };
            let iteration = self.iterations.entry(current?).or_insert(new);
            (iteration.end, iteration.last) = (event.time, place);
            let is_elsewhere =
                event.class == Class::Iteration && iteration.thread != Some(event.thread);
            iteration.thread.take_if(|_| {
                iteration.is_complete || is_elsewhere || is_first && place != iteration.first
            });
            iteration.is_complete |= event.class == Class::Iteration && !event.is_start;
            current
        };
        let numbers = events.iter().enumerate().map(&mut number).collect();
        for earlier in self.iterations.values_mut().rev().skip(1) {
            if !std::mem::replace(&mut earlier.is_complete, true) {
                (self.lost, earlier.thread) = (self.lost + 1, None);
            }
        }
        numbers
    }
}

/// The stretches whose end is really that of the next operator, with two events lost between.
///
/// An end event does not name its operator. But threads wait for each other after every operator. So if a
/// thread seems to stay in one operator while another thread starts the next, and then takes no part in that
/// next one, it lost an end and a start.
fn joined(stretches: &[Stretch<'_>]) -> Vec<usize> {
    let key = |index: usize| {
        let Stretch { start, iteration, .. } = &stretches[index];
        (iteration, start.op, start.tensors[0].0, &start.name)
    };
    // By thread, its latest operator, and the one that another thread went on to during that.
    let (mut latest, mut found) = (FxHashMap::<u64, (usize, Option<usize>)>::default(), Vec::new());
    let operators =
        stretches.iter().enumerate().filter(|(_, stretch)| stretch.start.class == Class::Operator);
    for (index, Stretch { start, .. }) in operators {
        let Some((before, next)) = latest.insert(start.thread, (index, None)) else { continue };
        found.extend(next.filter(|next| key(*next) != key(index)).map(|_| before));
        for (other, next) in latest.values_mut().take(MAX_THREADS) {
            let runs_on = stretches[*other].end.is_some_and(|end| end.time > start.time);
            if runs_on
                && *other != index
                && stretches[before].end.is_some()
                && key(*other) == key(before)
                && key(index) != key(before)
            {
                next.get_or_insert(index);
            }
        }
    }
    found.extend(latest.into_values().filter_map(|(index, next)| next.map(|_| index)));
    found
}

/// `events` must be in order of time.
pub(super) fn pair(events: &[Event]) -> Paired<'_> {
    let mut paired = Paired::default();
    let numbers = paired.number(events);
    let Paired { stretches, lost, .. } = &mut paired;
    let mut threads = FxHashMap::<_, Vec<usize>>::default();
    for (place, event) in events.iter().enumerate() {
        let open = threads.entry(event.thread).or_default();
        let class_of = |stretches: &[Stretch<'_>], index: usize| stretches[index].start.class;
        if !event.is_start
            && event.class != Class::Iteration
            && open.iter().all(|index| class_of(stretches, *index) != event.class)
        {
            *lost += 1;
            continue;
        }
        // Close whatever cannot enclose this event, whether or not its end was recorded.
        while let Some(index) = open.pop_if(|index| class_of(stretches, *index) >= event.class) {
            let is_its_end = !event.is_start && class_of(stretches, index) == event.class;
            (stretches[index].end, stretches[index].last) =
                (is_its_end.then_some(event), Some((event.time, place)));
            *lost += u64::from(!is_its_end);
        }
        if event.is_start && event.class != Class::Iteration {
            open.push(stretches.len());
            stretches.push(Stretch {
                start: event,
                first: place,
                end: None,
                last: None,
                iteration: numbers[place],
            });
        }
    }

    for index in joined(stretches) {
        (stretches[index].end, *lost) = (None, *lost + 2);
    }

    // Where another thread saw the operator end, that is a better guess than this thread's next event.
    let key = |stretch: &Stretch<'_>| {
        (
            stretch.iteration,
            stretch.start.op,
            stretch.start.tensors[0].0,
            stretch.start.name.clone(),
        )
    };
    let is_operator = |stretch: &Stretch<'_>| stretch.start.class != Class::Graph;
    let holders: FxHashSet<_> = stretches
        .windows(2)
        .filter(|pair| pair[1].start.class == Class::Accelerated)
        .map(|pair| pair[0].first)
        .collect();
    let wanting: FxHashSet<_> =
        stretches.iter().filter(|stretch| stretch.end.is_none()).map(key).collect();
    let ended = stretches.iter().filter(|stretch| {
        !wanting.is_empty() && stretch.end.is_some() && wanting.contains(&key(stretch))
    });
    let witnesses: FxHashMap<_, _> =
        ended.map(|stretch| (key(stretch), stretch.start.thread)).collect();
    for stretch in stretches.iter_mut().filter(|stretch| {
        stretch.end.is_none() && is_operator(stretch) && !holders.contains(&stretch.first)
    }) {
        if witnesses.get(&key(stretch)).is_some_and(|thread| *thread != stretch.start.thread) {
            *lost +=
                u64::from(stretch.last.replace((stretch.start.time, stretch.first + 1)).is_none());
        }
    }
    paired
}
