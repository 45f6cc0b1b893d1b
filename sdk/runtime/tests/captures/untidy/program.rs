//! A made-up program whose calls overlap, move between threads and never end, with its true times.

use tickscope_core::capture::Context;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::record::{ParentId, Record};
use tickscope_core::value::{Fields, Value};
use tickscope_core::{CallId, Kind, Nanos, SiteId, SpanId};

use crate::builder::Step::{self, Begin, End, Other};
use crate::builder::{Builder, fields};

pub const THREADS: usize = 3;
const ROUTES: [Option<&str>; 4] = [None, Some("/a"), Some("/b"), Some("/c")];

/// Each is a row, whose site's id is its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Scope = 5,
    /// A span that is entered once.
    Span,
    /// A span that is kept, and counts for each entry.
    Kept,
    Future,
    /// A span around a future, which gets its route late.
    Request,
    /// A span whose guard is held across `.await`.
    Guard,
    /// A span that is never entered.
    Idle,
}

use Sort::{Future, Guard, Idle, Kept, Request, Scope, Span};

pub const SORTS: [Sort; 7] = [Scope, Span, Kept, Future, Request, Guard, Idle];

/// What truly happened to a call.
#[derive(Clone, Debug)]
pub struct Truth {
    pub sort: Sort,
    pub route: Option<&'static str>,
    pub start: u64,
    pub end: Option<u64>,
    /// The time in which it was innermost.
    pub own: u64,
    pub polls: Vec<u64>,
    /// The calls that it was inside when it ended.
    pub inside: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Open {
    /// A call, and when its stretch began.
    Call(usize, u64),
    Adoption,
}

#[derive(Default)]
pub struct Program {
    pub calls: Vec<Truth>,
    /// Whether two guards have overlapped, or one has changed threads.
    pub guards_overlap: bool,
    pub now: u64,
    stacks: [Vec<Open>; THREADS],
    steps: [Vec<(u64, Step)>; THREADS],
    /// Futures and requests between two polls.
    waiting: Vec<usize>,
    parents: u64,
}

fn span(call: usize) -> SpanId {
    SpanId(100 + call as u64)
}

fn route_field(route: Option<&str>) -> Fields<'static> {
    fields(&[route.map_or(Value::Absent, Value::Text)])
}

impl Program {
    /// Each choice is a thread, an action, a further number for the action, and a time to work first.
    pub fn run(choices: &[(usize, u8, usize, u64)]) -> Self {
        let mut program = Self::default();
        for (number, route) in (1..).zip(ROUTES) {
            let (site, fields) = (SiteId(Kept as u32), route_field(route));
            program.record(
                0,
                Record::SpanNew { site, span: SpanId(number), parent: SpanId(0), fields },
            );
        }
        for &(thread, action, pick, time) in choices {
            program.work(time);
            program.act(thread, action, pick);
        }
        // Only scopes and plain spans at the bottom of a stack are running when the recording ends.
        for thread in 0..THREADS {
            let may_stay = |sort| matches!(sort, Scope | Span | Kept);
            while !program.sorts_on(thread).all(may_stay) {
                program.leave(thread, 1);
            }
        }
        program.work(100);
        program
    }

    fn calls_on(&self, thread: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.stacks[thread].iter().filter_map(|open| match open {
            Open::Call(call, _) => Some(*call),
            Open::Adoption => None,
        })
    }

    fn sorts_on(&self, thread: usize) -> impl Iterator<Item = Sort> {
        self.calls_on(thread).map(|call| self.calls[call].sort)
    }

    fn has_only_guards(&self, thread: usize) -> bool {
        self.sorts_on(thread).filter(|sort| *sort == Guard).count() == self.stacks[thread].len()
    }

    fn work(&mut self, time: u64) {
        self.now += time;
        for thread in 0..THREADS {
            let innermost = self.calls_on(thread).next_back();
            innermost.into_iter().for_each(|call| self.calls[call].own += time);
        }
    }

    fn step(&mut self, thread: usize, step: Step) {
        self.work(1);
        self.steps[thread].push((self.now, step));
    }

    fn record(&mut self, thread: usize, record: Record<'static>) {
        self.step(thread, Other(record));
    }

    /// Adds a call whose first entry has just been recorded.
    fn begin(&mut self, thread: usize, sort: Sort, route: Option<&'static str>) {
        self.stacks[thread].push(Open::Call(self.calls.len(), self.now));
        let (start, polls, inside) = (self.now, Vec::new(), Vec::new());
        self.calls.push(Truth { sort, route, start, end: None, own: 0, polls, inside });
    }

    fn begin_span(
        &mut self,
        thread: usize,
        sort: Sort,
        route: Option<&'static str>,
        parent: SpanId,
    ) {
        let (site, span) = (SiteId(sort as u32), span(self.calls.len()));
        self.record(thread, Record::SpanNew { site, span, parent, fields: route_field(route) });
        if sort != Idle {
            self.record(thread, Record::SpanEnter { site, span });
        }
        self.begin(thread, sort, route);
    }

    fn poll(&mut self, thread: usize, call: usize, sort: Sort) {
        let site = SiteId(sort as u32);
        let start = match sort {
            Future => Record::Poll { site, call: CallId(call as u64), wake_delay: Nanos::ZERO },
            _ => Record::SpanEnter { site, span: span(call) },
        };
        self.record(thread, start);
    }

    fn act(&mut self, thread: usize, action: u8, pick: usize) {
        let (route, other) = (ROUTES[pick % 4], (thread + 1 + pick % 2) % THREADS);
        let has = |sort| self.sorts_on(thread).any(|open| open == sort);
        match action {
            0..3 => {
                self.step(thread, Begin(SiteId(Scope as u32)));
                self.begin(thread, Scope, route);
                self.add_route(thread, Scope, route);
            }
            3 | 4 => {
                // Half of them name a span on another thread as their parent.
                let parent = self.calls_on(other).rfind(|call| self.calls[*call].sort == Span);
                self.begin_span(
                    thread,
                    Span,
                    route,
                    parent.filter(|_| action == 4).map_or(SpanId(0), span),
                );
            }
            5 if (0..THREADS)
                .all(|any| self.calls_on(any).all(|call| self.kept(call) != Some(pick % 4))) =>
            {
                let (site, span) = (SiteId(Kept as u32), SpanId(1 + pick as u64 % 4));
                self.record(thread, Record::SpanEnter { site, span });
                self.begin(thread, Kept, route);
            }
            6 if !has(Future) => {
                self.poll(thread, self.calls.len(), Future);
                self.begin(thread, Future, route);
                self.add_route(thread, Future, route);
            }
            7 if !has(Request) => self.begin_span(thread, Request, None, SpanId(0)),
            8..11 if !self.waiting.is_empty() => {
                let place = pick % self.waiting.len();
                let (call, sort) = (self.waiting[place], self.calls[self.waiting[place]].sort);
                if !has(sort) {
                    self.waiting.remove(place);
                    self.poll(thread, call, sort);
                    self.stacks[thread].push(Open::Call(call, self.now));
                }
            }
            11..14 if self.has_only_guards(thread) => {
                self.begin_span(thread, Guard, route, SpanId(0))
            }
            14 if self.has_only_guards(thread) => self.drop_guard(thread, thread, pick),
            15 if self.has_only_guards(other) => self.drop_guard(other, thread, pick),
            16 => {
                self.begin_span(thread, Idle, route, SpanId(0));
                let call = self.calls.len() - 1;
                self.stacks[thread].pop();
                self.record(thread, Record::SpanClose { span: span(call) });
                self.calls[call].end = Some(self.now);
            }
            17 => {
                self.parents += 1;
                let id = ParentId(self.parents + other as u64 * ParentId::SERIES_LEN);
                self.record(other, Record::Parent { id });
                self.record(thread, Record::Adoption { parent: id });
                self.stacks[thread].push(Open::Adoption);
            }
            18 => {
                for _ in 0..2 + pick % 12 {
                    self.act(thread, 0, 0);
                    self.work(pick as u64 * self.now % 41);
                    self.leave(thread, 0);
                }
            }
            _ => self.leave(thread, pick),
        }
    }

    fn add_route(&mut self, thread: usize, sort: Sort, route: Option<&str>) {
        if route.is_some() {
            self.record(
                thread,
                Record::Fields { site: SiteId(sort as u32), fields: route_field(route) },
            );
        }
    }

    /// Which of the kept spans `call` is an entry of.
    fn kept(&self, call: usize) -> Option<usize> {
        let Truth { sort, route, .. } = self.calls[call];
        ROUTES.iter().position(|known| *known == route).filter(|_| sort == Kept)
    }

    /// Has `thread` leave one of the guards that are entered on `owner`.
    fn drop_guard(&mut self, owner: usize, thread: usize, pick: usize) {
        let guards: Vec<_> = self.calls_on(owner).collect();
        let Some(place) = pick.checked_rem(guards.len()) else { return };
        let call = guards[place];
        self.record(thread, Record::SpanExit { span: span(call) });
        self.stacks[owner].remove(place);
        (self.calls[call].end, self.calls[call].inside) = (Some(self.now), guards[..place].into());
        self.guards_overlap |= owner != thread || place + 1 < guards.len();
        // The registry closes a span only after an exit on its own thread. A reader learns of another
        // thread's exit only when the owner next records something about a span.
        let span = if owner == thread { span(call) } else { SpanId(99) };
        self.record(owner, Record::SpanClose { span });
    }

    /// Ends what is innermost. An even `pick` lets an async call finish.
    fn leave(&mut self, thread: usize, pick: usize) {
        let Some(&open) = self.stacks[thread].last() else { return };
        let Open::Call(call, since) = open else {
            self.record(thread, Record::AdoptionEnd);
            self.stacks[thread].pop();
            return;
        };
        let Truth { sort, ref polls, .. } = self.calls[call];
        let is_done = match sort {
            Future => pick.is_multiple_of(2),
            Request => pick.is_multiple_of(2) && !polls.is_empty(),
            _ => true,
        };
        if sort == Request && polls.is_empty() {
            let route = ROUTES[pick / 2 % 4];
            self.calls[call].route = route;
            self.record(
                thread,
                Record::SpanFields { span: span(call), fields: route_field(route) },
            );
        }
        let id = self.kept(call).map_or(span(call), |kept| SpanId(1 + kept as u64));
        let last = match sort {
            Scope => End,
            Future => Other(if is_done { Record::Ready } else { Record::Pending }),
            _ => Other(Record::SpanExit { span: id }),
        };
        self.step(thread, last);
        self.stacks[thread].pop();
        self.calls[call].polls.push(self.now - since);
        if !is_done {
            return self.waiting.push(call);
        }
        (self.calls[call].end, self.calls[call].inside) =
            (Some(self.now), self.calls_on(thread).collect());
        if matches!(sort, Span | Request | Guard) {
            self.record(thread, Record::SpanClose { span: id });
        }
    }

    /// Its capture, in which the threads take turns every `period`.
    pub fn capture(&self, period: u64) -> Vec<u8> {
        let context = Context { by: "route", per_entry: "d/Kept", ..Context::default() };
        let mut builder = Builder::of_process(None, Nanos(1), context);
        for sort in SORTS {
            let kind = if sort == Future { Kind::Async } else { Kind::Scope };
            builder.define(SiteId(sort as u32), &format!("{sort:?}"), kind, &["route"]);
        }
        for from in (0..self.now).step_by(period as usize) {
            let to = (from + period).min(self.now);
            builder.clock(to);
            for (track, steps) in (1..).zip(&self.steps) {
                let due: Vec<_> =
                    steps.iter().copied().filter(|(time, _)| (from..to).contains(time)).collect();
                due.chunks(100).for_each(|steps| _ = builder.run(track, steps));
            }
            builder.settled(to - 1);
        }
        builder.block(BlockKind::END, |_| ());
        builder.bytes
    }
}
