//! Works out what had each core.
//!
//! The stream has no event for an interrupt's entry or return. An interrupt is taken to run while it has a scope
//! open, and since interrupts nest, all that was running before it is then held up.

use std::collections::{BTreeMap, btree_map};

use rustc_hash::FxHashMap;
use tickscope_core::capture::load::{Entry, RunnerKind};
use tickscope_core::firmware::Context;
use tickscope_core::{SiteId, Ticks};

use super::tracks::Tracks;

/// What a scope is to the load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Work,
    Idle,
    /// A poll of the call that has this number.
    Poll(u64),
    /// The same, as an executor reports it. Between those polls the executor waits for work.
    ExecutorPoll(u64),
}

/// What is running in one context.
#[derive(Debug, Default)]
struct Level {
    context: u32,
    /// By serial number. Guards that a poll leaves open are not running, and are not here.
    open: BTreeMap<u64, (Role, SiteId)>,
    /// The serial number of the outermost poll.
    task: Option<u64>,
    /// How many scopes are open around an executor, once it has polled here.
    around_executor: Option<usize>,
    interrupted_since: Ticks,
}

impl Level {
    fn runner(&self, is_main: bool) -> (RunnerKind, SiteId) {
        let kind =
            match (self.task.and_then(|task| self.open.get(&task)), self.open.values().next()) {
                (Some((_, site)), _) => return (RunnerKind::Task, *site),
                (None, Some((_, site))) if !is_main => return (RunnerKind::Interrupt, *site),
                _ if self.around_executor.is_some_and(|around| self.open.len() <= around) => {
                    RunnerKind::Idle
                }
                _ if matches!(self.open.values().next_back(), Some((Role::Idle, _))) => {
                    RunnerKind::Idle
                }
                (None, Some(_)) => RunnerKind::Main,
                (None, None) => RunnerKind::Unmarked,
            };
        (kind, SiteId(0))
    }
}

#[derive(Debug)]
struct Core {
    /// The main program, and each interrupt that has come on top of the one before.
    levels: Vec<Level>,
    /// What has the core, and since when.
    running: Option<(u32, RunnerKind, Ticks)>,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    origin: Ticks,
    cores: BTreeMap<u32, Core>,
    runners: FxHashMap<(u32, RunnerKind, SiteId), u32>,
    /// When the latest run of each runner began. Tasks that share a function each have their own.
    starts: FxHashMap<(u32, u64), Ticks>,
    is_in_gap: bool,
    /// The longest time for which the firmware was known to be idle.
    pub(super) longest_idle: u64,
}

/// The most tasks whose latest runs are remembered, for an executor that makes a new one for each job.
const MAX_STARTS: usize = 4096;

impl Schedule {
    pub(super) fn starting_at(origin: Ticks) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Whether any scope of `context` has been timed as an interrupt's or a task's.
    pub(super) fn has_timed(&self, context: Context) -> bool {
        self.runners.keys().any(|(known, ..)| *known == context.0)
    }

    fn core(&mut self, number: u32, out: &mut Tracks<'_>) -> &mut Core {
        if let btree_map::Entry::Vacant(place) = self.cores.entry(number) {
            let main = Level { context: number * Context::SECOND_CORE, ..Level::default() };
            place.insert(Core { levels: vec![main], running: None });
            self.switch(number, self.origin, None, out);
        }
        self.cores.entry(number).or_insert(Core { levels: Vec::new(), running: None })
    }

    /// Gives a core to what is now on top of it. If that begins a run, `instance` tells it from others of its kind.
    fn switch(&mut self, number: u32, at: Ticks, instance: Option<u64>, out: &mut Tracks<'_>) {
        let Some(core) = self.cores.get_mut(&number) else { return };
        let Some(level) = core.levels.last() else { return };
        let (kind, site) = match self.is_in_gap {
            true => (RunnerKind::Lost, SiteId(0)),
            false => level.runner(core.levels.len() == 1),
        };
        let count = self.runners.len() as u32;
        let runner = *self.runners.entry((level.context, kind, site)).or_insert_with(|| {
            let context = &out.firmware.track_name(Context(level.context));
            out.add_load(Entry::Runner { kind, core: number, site, context });
            count
        });
        match (instance, core.running) {
            (None, Some((running, ..))) if running == runner => return,
            (None, _) => out.add_load(Entry::Resume { runner, at }),
            (Some(instance), _) => {
                if self.starts.len() >= MAX_STARTS {
                    self.starts.clear();
                }
                let before = self.starts.insert((runner, instance), at).unwrap_or(at);
                out.add_load(Entry::Run {
                    runner,
                    at,
                    period: Ticks(at.0.saturating_sub(before.0)),
                });
            }
        }
        if let Some((_, RunnerKind::Idle, since)) = core.running.replace((runner, kind, at)) {
            self.longest_idle = self.longest_idle.max(at.0.saturating_sub(since.0));
        }
    }

    /// Ends the interrupts of a core until `height` levels are left.
    fn unwind(&mut self, number: u32, height: usize, at: Ticks, out: &mut Tracks<'_>) {
        let Some(Core { levels, .. }) = self.cores.get_mut(&number) else { return };
        while levels.len() > height {
            levels.pop();
            if let Some(level) = levels.last().filter(|level| !level.open.is_empty()) {
                out.interrupted(Context(level.context), [level.interrupted_since, at]);
            }
        }
        self.switch(number, at, None, out);
    }

    /// Something has happened in `context`, so all that had interrupted it has returned. Call this before that
    /// is recorded. Gives its core, and whether it is among the levels there.
    pub(super) fn reach(
        &mut self,
        context: Context,
        at: Ticks,
        out: &mut Tracks<'_>,
    ) -> (u32, bool) {
        if std::mem::take(&mut self.is_in_gap) {
            Vec::from_iter(self.cores.keys().copied())
                .into_iter()
                .for_each(|core| self.switch(core, at, None, out));
        }
        let (number, _) = out.firmware.core_of(context);
        let levels = &self.core(number, out).levels;
        let height =
            levels.iter().rposition(|level| level.context == context.0).map(|place| place + 1);
        if let Some(height) = height.filter(|height| *height < levels.len()) {
            self.unwind(number, height, at, out);
        }
        (number, height.is_some())
    }

    pub(super) fn begin(
        &mut self,
        context: Context,
        serial: u64,
        (role, site): (Role, SiteId),
        at: Ticks,
        out: &mut Tracks<'_>,
    ) {
        let (number, is_running) = self.reach(context, at, out);
        let levels = &mut self.core(number, out).levels;
        if !is_running {
            levels.last_mut().into_iter().for_each(|level| level.interrupted_since = at);
            levels.push(Level { context: context.0, ..Level::default() });
        }
        let Some(level) = levels.last_mut() else { return };
        let instance = match role {
            Role::Poll(instance) | Role::ExecutorPoll(instance) if level.task.is_none() => {
                level.task = Some(serial);
                if matches!(role, Role::ExecutorPoll(_)) {
                    level.around_executor = Some(level.open.len());
                }
                Some(instance)
            }
            _ => (!is_running).then_some(0),
        };
        level.open.insert(serial, (role, site));
        self.switch(number, at, instance, out);
    }

    /// Call [`Self::reach`] first, and this once the end has been recorded.
    pub(super) fn end(&mut self, context: Context, serial: u64, at: Ticks, out: &mut Tracks<'_>) {
        let (number, _) = out.firmware.core_of(context);
        let levels = &mut self.core(number, out).levels;
        let height = levels.len();
        let Some(level) = levels.last_mut().filter(|level| level.context == context.0) else {
            return;
        };
        if let Some((Role::Poll(_) | Role::ExecutorPoll(_), _)) = level.open.remove(&serial) {
            level.open.split_off(&serial);
            level.task.take_if(|task| *task >= serial);
        }
        let has_returned = level.open.is_empty() && height > 1;
        self.unwind(number, height - usize::from(has_returned), at, out);
    }

    /// Events are missing from here on. Only the main program's scopes that `will_end` are still believed.
    pub(super) fn gap(&mut self, at: Ticks, will_end: impl Fn(u64) -> bool, out: &mut Tracks<'_>) {
        self.is_in_gap = !self.cores.is_empty();
        self.starts.clear();
        self.finish(at, out);
        for level in self.cores.values_mut().flat_map(|core| &mut core.levels) {
            level.open.retain(|serial, _| will_end(*serial));
            level.task.take_if(|task| !will_end(*task));
        }
    }

    /// Ends the interrupts that are running.
    pub(super) fn finish(&mut self, at: Ticks, out: &mut Tracks<'_>) {
        Vec::from_iter(self.cores.keys().copied())
            .into_iter()
            .for_each(|core| self.unwind(core, 1, at, out));
    }
}
