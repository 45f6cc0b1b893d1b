//! The fast path of pairing, for plain scopes that begin and end close together.
//!
//! They are paired on a small stack of their own, whose entries have no room for anything unusual. At the
//! first entry of another kind, the scopes that are still open move to the thread's [`Stack`], as if they had
//! been pushed there. No time here can overflow, since each is near a [`Segment`].

use tickscope_core::capture::run::{Entries, Lengths};
use tickscope_core::pool::CHUNK_WORDS;
use tickscope_core::{Nanos, SiteId};

use super::places::{InTree, Place, Places, Recent, WithoutTree};
use super::{Credit, Key, Open, Stack};
use crate::model::{CallTree, PathId, PlainScope};
use crate::replay::clock::Segment;
use crate::replay::sites::Sites;

/// As many as a chunk holds.
const MAX_SCOPES: usize = CHUNK_WORDS.div_ceil(2);
const LEVELS: usize = 64;
/// Looking for a streak only after this many scopes costs next to nothing where there is none.
const STREAK_PERIOD: usize = 64;
/// Scopes of at most this many bytes on average are in a tight loop, where lengths hardly vary.
const MAX_REGULAR_LEN: usize = 4;

/// How far a thread has been read.
pub(in crate::replay) struct Progress<'a> {
    pub(in crate::replay) entries: Entries<'a>,
    /// The time of the latest entry, and the least time from one to the next.
    pub(in crate::replay) latest: Nanos,
    pub(in crate::replay) step: Nanos,
    /// The serial numbers of the latest scope, and of the one that a plain end closes.
    pub(in crate::replay) begun: u64,
    pub(in crate::replay) innermost: u64,
}

/// A scope that has begun in this batch. The first level stands for whatever is around the batch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Level {
    place: Place,
    start: u64,
    credit_before: Nanos,
    /// The children that it has had in this batch, and their time.
    children: u32,
    children_time: u64,
    /// The time of the entry before it, which ended a sibling or began the parent.
    previous: u64,
    /// How many scopes of the batch had ended.
    ended_before: usize,
}

impl Level {
    /// As [`Open::settle`].
    #[inline(always)]
    fn end(&self, end: u64, depth: u32, credit: &mut Credit) -> PlainScope {
        let Self { place: Place { site, row, .. }, start, credit_before, children, .. } = *self;
        let (start, duration) = (Nanos(start), Nanos(end - start));
        let (own, credit) = (Nanos(duration.0 - self.children_time), credit.of(row));
        let total = duration.minus(credit.minus(credit_before));
        *credit += total;
        PlainScope { site, row, depth, children, start, duration, own, total }
    }

    #[inline(always)]
    fn add_children(&mut self, count: u32, time: u64) {
        self.children += count;
        self.children_time += time;
    }
}

/// A scope with nothing inside.
#[inline(always)]
fn leaf(Place { site, row, .. }: Place, depth: u32, start: u64, end: u64) -> PlainScope {
    let (start, duration) = (Nanos(start), Nanos(end - start));
    PlainScope { site, row, depth, children: 0, start, duration, own: duration, total: duration }
}

/// How far a batch has got. Each loop works on a copy, which can stay in registers.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    /// Their ticks count from the start of `clock`.
    entries: Entries<'a>,
    clock: Segment,
    latest: u64,
    step: u64,
    ended: usize,
    /// How many scopes are open on the thread's stack, and in the batch.
    outside: u32,
    depth: usize,
}

impl Cursor<'_> {
    /// Takes the next entry if it is a begin, and gives its time and its site.
    #[inline(always)]
    fn take_begin(&mut self, lengths: Lengths) -> Option<(u64, SiteId)> {
        let mut ahead = self.entries;
        let (ticks, id) = ahead.next_if_begin(lengths)?;
        let start = self.clock.time(ticks)?.max(self.latest + self.step);
        self.entries = ahead;
        Some((start, id))
    }

    /// The same if it begins a plain scope. Any other is left for the general path.
    #[inline(always)]
    fn take_plain_begin(
        &mut self,
        lengths: Lengths,
        parent: PathId,
        places: &mut impl Places,
    ) -> Option<(u64, Place)> {
        let mut ahead = *self;
        let (start, id) = ahead.take_begin(lengths)?;
        let place = places.find(parent, id)?;
        self.entries = ahead.entries;
        Some((start, place))
    }

    /// Takes the next entry if it is an end, which follows an entry at `previous`.
    #[inline(always)]
    fn take_end(&mut self, lengths: Lengths, previous: u64) -> Option<u64> {
        let mut ahead = self.entries;
        self.latest = self.clock.time(ahead.next_if_end(lengths)?)?.max(previous + self.step);
        self.entries = ahead;
        Some(self.latest)
    }

    #[inline(always)]
    fn whole_depth(&self) -> u32 {
        self.outside.wrapping_add(self.depth as u32)
    }
}

#[derive(Debug)]
struct Scopes {
    ended: [PlainScope; MAX_SCOPES],
    levels: [Level; LEVELS],
    /// Whether the latest had [`Lengths::Regular`].
    is_regular: bool,
    /// Whether they looked like a streak.
    is_streak: bool,
}

#[derive(Debug)]
pub(in crate::replay) struct Batch {
    scopes: Scopes,
    recent: Recent,
}

impl Batch {
    /// Never inlined, or its caller would set up a stack frame of this size on every call.
    #[inline(never)]
    pub(in crate::replay) fn new() -> Box<Self> {
        let (ended, levels) = ([PlainScope::default(); MAX_SCOPES], [Level::default(); LEVELS]);
        Box::new(Self {
            scopes: Scopes { ended, levels, is_regular: true, is_streak: false },
            recent: Recent::default(),
        })
    }

    /// Takes begins and ends for as long as they are plain, and gives the scopes that ended, in that order.
    /// `clock` starts at the latest entry.
    pub(in crate::replay) fn fill(
        &mut self,
        progress: &mut Progress<'_>,
        stack: &mut Stack,
        clock: Segment,
        sites: &Sites,
        tree: &mut Option<CallTree>,
    ) -> &[PlainScope] {
        let outside = stack.open.len();
        // An adoption that has outlasted its scope would change the paths further in.
        let has_stray_adoption = stack.adoptions.iter().any(|adoption| adoption.depth > outside);
        // A span that was left on another thread can end after this thread's latest entry.
        let may_overlap = stack.open.last().is_some_and(|open| open.children_end > progress.latest);
        if has_stray_adoption || may_overlap || progress.latest >= Segment::LATEST {
            return &[];
        }
        let place = Place { path: stack.current_path(), ..Place::default() };
        self.scopes.levels[0] = Level { place, ..Level::default() };
        let origin = std::mem::take(&mut progress.entries.latest);
        let mut at = Cursor {
            entries: progress.entries,
            clock,
            latest: progress.latest.0,
            step: progress.step.0,
            ended: 0,
            outside: outside as u32,
            depth: 0,
        };
        let (Self { scopes, recent }, credit) = (self, &mut stack.credit);
        match tree {
            Some(tree) => scopes.take_all(&mut at, credit, &mut InTree { sites, tree, recent }),
            None => scopes.take_all(&mut at, credit, &mut WithoutTree(sites)),
        }
        at.entries.latest.0 = at.entries.latest.0.wrapping_add(origin.0);
        (progress.entries, progress.latest) = (at.entries, Nanos(at.latest));
        scopes.move_open_to(stack, progress, &at);
        &scopes.ended[..at.ended]
    }
}

impl Scopes {
    fn take_all(&mut self, at: &mut Cursor<'_>, credit: &mut Credit, places: &mut impl Places) {
        loop {
            if self.is_streak {
                self.take_streak(at, credit, places);
            }
            let (ended_before, len_before) = (at.ended, at.entries.rest.0.len());
            let until =
                if self.is_regular { MAX_SCOPES.min(at.ended + STREAK_PERIOD) } else { MAX_SCOPES };
            match self.is_regular {
                true => self.pair::<true>(at, until, credit, places),
                false => self.pair::<false>(at, until, credit, places),
            }
            if let ended @ [.., one, other] = &self.ended[ended_before..at.ended] {
                self.is_streak = (one.site, one.children, other.children) == (other.site, 0, 0);
                if ended.len() >= STREAK_PERIOD {
                    self.is_regular =
                        len_before - at.entries.rest.0.len() <= MAX_REGULAR_LEN * ended.len();
                }
            }
            if at.ended < until || until == MAX_SCOPES {
                return;
            }
        }
    }

    /// Takes begins and ends while fewer than `until` scopes have ended.
    #[inline(never)]
    fn pair<const IS_REGULAR: bool>(
        &mut self,
        cursor: &mut Cursor<'_>,
        until: usize,
        credit: &mut Credit,
        places: &mut impl Places,
    ) {
        let (mut at, lengths) =
            (*cursor, if IS_REGULAR { Lengths::Regular } else { Lengths::Mixed });
        while at.ended < until.min(MAX_SCOPES) {
            let innermost = &self.levels[at.depth % LEVELS];
            if let Some((start, place)) = at.take_plain_begin(lengths, innermost.place.path, places)
            {
                if let Some(end) = at.take_end(lengths, start) {
                    *credit.of(place.row) += Nanos(end - start);
                    let scope = leaf(place, at.whole_depth(), start, end);
                    self.add(&mut at, place.path, places, scope);
                    continue;
                }
                at.depth += 1;
                self.levels[at.depth % LEVELS] = Level {
                    place,
                    start,
                    credit_before: *credit.of(place.row),
                    children: 0,
                    children_time: 0,
                    previous: std::mem::replace(&mut at.latest, start),
                    ended_before: at.ended,
                };
                if at.depth == LEVELS - 1 {
                    break;
                }
            } else if at.depth > 0
                && let Some(end) = at.take_end(lengths, at.latest)
            {
                at.depth -= 1;
                let (path, scope) =
                    (innermost.place.path, innermost.end(end, at.whole_depth(), credit));
                self.add(&mut at, path, places, scope);
            } else {
                break;
            }
        }
        *cursor = at;
    }

    /// Adds a scope that has ended to the batch, to its parent and to the tree.
    #[inline(always)]
    fn add(
        &mut self,
        at: &mut Cursor<'_>,
        path: PathId,
        places: &mut impl Places,
        scope: PlainScope,
    ) {
        self.ended[at.ended] = scope;
        self.levels[at.depth % LEVELS].add_children(1, scope.duration.0);
        places.add(path, scope.duration);
        at.ended += 1;
    }

    /// Takes scopes of one site with nothing inside, which need only one lookup between them.
    #[inline(never)]
    fn take_streak(
        &mut self,
        cursor: &mut Cursor<'_>,
        credit: &mut Credit,
        places: &mut impl Places,
    ) -> Option<()> {
        let (_, id) = { *cursor }.take_begin(Lengths::Regular)?;
        let parent = &mut self.levels[cursor.depth % LEVELS];
        let place = places.find(parent.place.path, id)?;
        let (mut at, depth, mut count, mut sum) = (*cursor, cursor.whole_depth(), 0, 0);
        for out in &mut self.ended[at.ended..] {
            let mut ahead = at;
            let Some((start, _)) =
                ahead.take_begin(Lengths::Regular).filter(|(_, next)| *next == id)
            else {
                break;
            };
            let Some(end) = ahead.take_end(Lengths::Regular, start) else { break };
            *out = leaf(place, depth, start, end);
            (at, count, sum) = (ahead, count + 1, sum + (end - start));
        }
        (cursor.entries, cursor.latest) = (at.entries, at.latest);
        cursor.ended += count as usize;
        parent.add_children(count, sum);
        *credit.of(place.row) += Nanos(sum);
        places.add_many(place.path, count.into(), Nanos(sum));
        Some(())
    }

    /// Gives the innermost on `stack` its children, and pushes what is still open.
    fn move_open_to(&self, stack: &mut Stack, progress: &mut Progress<'_>, at: &Cursor<'_>) {
        let levels = &self.levels[..=at.depth];
        let children_end =
            |depth: usize| Nanos(levels.get(depth + 1).map_or(at.latest, |inner| inner.previous));
        if let Some(outer) = stack.open.last_mut().filter(|_| levels[0].children > 0) {
            outer.children += Nanos(levels[0].children_time);
            outer.children_end = children_end(0);
            outer.inner_entries += u64::from(levels[0].children);
        }
        for (depth, level) in levels.iter().enumerate().skip(1) {
            let Place { site, row, path } = level.place;
            let serial = progress.begun + (level.ended_before + depth) as u64;
            stack.open.push(Open {
                outer: std::mem::replace(&mut progress.innermost, serial),
                path,
                children: Nanos(level.children_time),
                children_end: children_end(depth),
                credit_before: level.credit_before,
                inner_entries: level.children.into(),
                ..Open::new(Key::Scope(serial), site, row, Nanos(level.start))
            });
        }
        progress.begun += (at.ended + at.depth) as u64;
    }
}
