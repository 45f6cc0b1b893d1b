//! The tracks of a trace, and the process and the lane of each.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::schema::{counter, track};
use super::wire::Message;

/// How far a track's parents are followed. They may be a cycle.
const MAX_ANCESTORS: usize = 32;

/// Where events are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lane {
    /// A pid and a tid.
    Thread(i32, i64),
    /// A track that is no thread, after the pid of its process.
    Track(i32, u64),
}

#[derive(Default)]
pub(super) struct Counter<'a> {
    pub(super) category: Cow<'a, str>,
    pub(super) multiplier: i64,
    pub(super) is_incremental: bool,
    /// Whether it is a thread's CPU time or its count of instructions, which come with every event.
    pub(super) is_builtin: bool,
}

#[derive(Default)]
pub(super) struct Track<'a> {
    pub(super) name: Option<Cow<'a, str>>,
    pub(super) counter: Option<Counter<'a>>,
    parent: Option<u64>,
    pid: Option<i32>,
    tid: Option<i64>,
}

impl Track<'_> {
    pub(super) fn is_process(&self) -> bool {
        self.pid.is_some() && self.tid.is_none()
    }
}

#[derive(Default)]
pub(super) struct Tracks<'a> {
    pub(super) by_uuid: BTreeMap<u64, Track<'a>>,
    pub(super) process_names: BTreeMap<i32, Cow<'a, str>>,
    pub(super) thread_names: BTreeMap<(i32, i64), Cow<'a, str>>,
}

fn name_in(message: Message<'_>, field: u32) -> Option<Cow<'_, str>> {
    message.text(field).filter(|name| !name.is_empty())
}

impl<'a> Tracks<'a> {
    /// Takes the description of a process, and gives its pid.
    pub(super) fn add_process(&mut self, process: Message<'a>) -> i32 {
        let pid = process.number(track::PID).unwrap_or(0) as i32;
        let command = || process.messages(track::COMMAND_LINE).next().map(Message::as_text);
        self.process_names
            .extend(name_in(process, track::PROCESS_NAME).or_else(command).map(|it| (pid, it)));
        pid
    }

    /// The same for a thread.
    pub(super) fn add_thread(&mut self, thread: Message<'a>) -> (i32, i64) {
        let ids = thread_ids(thread);
        self.thread_names.extend(name_in(thread, track::THREAD_NAME).map(|name| (ids, name)));
        ids
    }

    /// A track may be described many times. What a later description leaves out stays.
    pub(super) fn add(&mut self, descriptor: Message<'a>) {
        let pid = descriptor.message(track::PROCESS).map(|process| self.add_process(process));
        let thread = descriptor.message(track::THREAD).map(|thread| self.add_thread(thread));
        let names = [track::NAME, track::STATIC_NAME, track::ATRACE_NAME];
        let name = names.into_iter().find_map(|field| name_in(descriptor, field));
        if let Some((ids, name)) = thread.zip(name.clone()) {
            self.thread_names.entry(ids).or_insert(name);
        }
        let counter = descriptor.message(track::COUNTER).map(|counter| Counter {
            category: counter.text(counter::CATEGORY).unwrap_or_default(),
            multiplier: counter.number(counter::MULTIPLIER).filter(|it| *it > 0).unwrap_or(1)
                as i64,
            is_incremental: counter.is_set(counter::IS_INCREMENTAL),
            is_builtin: counter.is_set(counter::BUILTIN_TYPE),
        });
        let known = self.by_uuid.entry(descriptor.number(track::UUID).unwrap_or(0)).or_default();
        *known = Track {
            name: name.or(known.name.take()),
            counter: counter.or(known.counter.take()),
            parent: descriptor.number(track::PARENT).or(known.parent),
            pid: thread.map(|(pid, _)| pid).or(pid).or(known.pid),
            tid: thread.map(|(_, tid)| tid).or(known.tid),
        };
    }

    pub(super) fn lane_of(&self, uuid: u64) -> Lane {
        let own = self.by_uuid.get(&uuid);
        let outwards = std::iter::successors(own, |track| self.by_uuid.get(&track.parent?));
        let pid = outwards.take(MAX_ANCESTORS).find_map(|track| track.pid).unwrap_or(0);
        own.and_then(|track| track.tid).map_or(Lane::Track(pid, uuid), |tid| Lane::Thread(pid, tid))
    }

    /// What to call a lane, if anything but its number.
    pub(super) fn name_of(&self, lane: Lane) -> Option<&str> {
        match lane {
            Lane::Thread(pid, tid) => self.thread_names.get(&(pid, tid)).map(|name| &**name),
            Lane::Track(_, uuid) => self.by_uuid.get(&uuid)?.name.as_deref(),
        }
    }
}

pub(super) fn thread_ids(thread: Message<'_>) -> (i32, i64) {
    let [pid, tid] = [track::PID, track::TID].map(|field| thread.number(field).unwrap_or(0));
    (pid as i32, tid as i64)
}
