//! `perf_event` counters around each operator. Every thread has its own, so a move to another core
//! changes nothing.

mod counter;

use std::cell::{LazyCell, RefCell};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event::events::{Hardware, Software};
use tickscope_core::operator::key;
use tickscope_core::value::{Number, Value};

use self::counter::{Counter, Reading, Source};
use crate::platform::os::{KeptErrno, PerProcess};
use crate::record::{self, FieldWriter};

/// Each takes a descriptor on every thread, and a system call at both ends of every operator, for each
/// kind of core.
const MAX_EVENTS: usize = 8;

/// By the names that `perf list` gives them.
const NAMED: [(&str, Source); 13] = [
    ("cycles", Source::Hardware(Hardware::CPU_CYCLES)),
    ("instructions", Source::Hardware(Hardware::INSTRUCTIONS)),
    ("cache-references", Source::Hardware(Hardware::CACHE_REFERENCES)),
    ("cache-misses", Source::Hardware(Hardware::CACHE_MISSES)),
    ("branches", Source::Hardware(Hardware::BRANCH_INSTRUCTIONS)),
    ("branch-misses", Source::Hardware(Hardware::BRANCH_MISSES)),
    ("stalled-cycles-frontend", Source::Hardware(Hardware::STALLED_CYCLES_FRONTEND)),
    ("stalled-cycles-backend", Source::Hardware(Hardware::STALLED_CYCLES_BACKEND)),
    ("task-clock", Source::Software(Software::TASK_CLOCK)),
    ("page-faults", Source::Software(Software::PAGE_FAULTS)),
    ("major-faults", Source::Software(Software::PAGE_FAULTS_MAJ)),
    ("context-switches", Source::Software(Software::CONTEXT_SWITCHES)),
    ("cpu-migrations", Source::Software(Software::CPU_MIGRATIONS)),
];

#[derive(Clone, Debug)]
struct Event {
    name: String,
    source: Source,
    bytes: Option<u64>,
    /// The PMU of each kind of core.
    pmus: Arc<[u32]>,
}

impl Event {
    /// Reads `NAME` or `NAME*BYTES`.
    fn parse(item: &str, pmus: Arc<[u32]>) -> Option<Self> {
        let (name, bytes) = match item.split_once('*') {
            Some((name, bytes)) => (name.trim(), Some(bytes.trim().parse().ok()?)),
            None => (item, None),
        };
        let named = NAMED.iter().find(|(known, _)| *known == name).map(|(_, source)| *source);
        let raw = || u64::from_str_radix(name.strip_prefix('r')?, 16).ok().map(Source::Raw);
        Some(Self { name: name.to_owned(), source: named.or_else(raw)?, bytes, pmus })
    }

    /// A counter of the calling thread.
    fn open(&self) -> io::Result<Counter> {
        Counter::open(self.source, &self.pmus)
    }
}

static SELECTED: PerProcess<Vec<Event>> = PerProcess::empty();
/// Goes up with each selection, and is odd if that has any events.
static SELECTION: AtomicU64 = AtomicU64::new(0);

/// An event, and a thread's counter of it if one could be opened.
type Opened = (Event, Option<Counter>);

thread_local! {
    static OPENED: RefCell<(u64, Vec<Opened>)> = const { RefCell::new((0, Vec::new())) };
}

/// Chooses the events of a comma-separated list, and gives a line for each that cannot be counted.
pub(crate) fn select(list: &str) -> Vec<String> {
    let (mut events, mut problems) = (Vec::<Event>::new(), Vec::new());
    let pmus =
        LazyCell::new(|| Arc::<[u32]>::from(counter::core_pmus(Path::new(counter::DEVICES))));
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let cause = match Event::parse(&item.to_ascii_lowercase(), Arc::clone(&pmus)) {
            None => format!(
                "it is not understood; use NAME or NAME*BYTES, with rHEX or one of {}",
                NAMED.map(|(name, _)| name).join(", ")
            ),
            Some(event) if events.iter().any(|earlier| earlier.name == event.name) => continue,
            Some(_) if events.len() == MAX_EVENTS => format!("at most {MAX_EVENTS} are counted"),
            Some(event) => match event.open() {
                Ok(_) => {
                    events.push(event);
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    format!("{error}; see /proc/sys/kernel/perf_event_paranoid")
                }
                Err(error) => format!("this machine has no such counter ({error})"),
            },
        };
        problems.push(format!("TICKSCOPE_PERF goes on without {item:?}: {cause}"));
    }
    let selection = (SELECTION.load(Ordering::Relaxed) | 1) + 1 + u64::from(!events.is_empty());
    SELECTED.lock().iter_mut().for_each(|selected| **selected = Some(events.clone()));
    SELECTION.store(selection, Ordering::Relaxed);
    problems
}

fn read(counter: &mut Option<Counter>) -> Option<Reading> {
    counter.as_mut()?.read()
}

/// Runs `action` on this thread's counters, opening them if need be.
fn with_counters<R>(action: impl FnOnce(&mut [Opened]) -> R) -> Option<R> {
    let _errno = KeptErrno::new();
    let run = |opened: &RefCell<(u64, Vec<_>)>| {
        let (selection, counters) = &mut *opened.try_borrow_mut().ok()?;
        let current = SELECTION.load(Ordering::Relaxed);
        if std::mem::replace(selection, current) != current {
            let events = SELECTED.lock()?.clone().unwrap_or_default();
            *counters =
                events.into_iter().map(|event| (event.clone(), event.open().ok())).collect();
        }
        Some(action(counters))
    };
    record::own_work(|| OPENED.try_with(run).ok()?)
}

/// The readings at the start of an operator.
#[derive(Debug)]
pub(crate) struct Started(Vec<Option<Reading>>);

#[inline]
pub(crate) fn is_counting() -> bool {
    SELECTION.load(Ordering::Relaxed) & 1 != 0
}

#[inline]
pub(crate) fn start() -> Started {
    if !is_counting() {
        return Started::NONE;
    }
    let readings = with_counters(|all| all.iter_mut().map(|(_, counter)| read(counter)).collect());
    Started(readings.unwrap_or_default())
}

impl Started {
    pub(crate) const NONE: Self = Self(Vec::new());

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds each event's count since the start. One that could not be read has only its name.
    #[inline]
    pub(crate) fn add_since(&self, writer: &mut FieldWriter<'_>) {
        let number = |value: Option<u64>| {
            value.map_or(Value::Absent, |value| Value::Number(Number::Unsigned(value)))
        };
        let add = |counters: &mut [Opened]| {
            for ((event, counter), before) in counters.iter_mut().zip(&self.0) {
                let count = before.as_ref().and_then(|before| read(counter)?.since(before));
                writer.add(key::EVENT, Value::Text(&event.name));
                writer.add(key::EVENT_COUNT, number(count));
                writer.add(key::EVENT_BYTES, number(event.bytes));
            }
        };
        if !self.is_empty() {
            with_counters(add);
        }
    }
}

impl Drop for Started {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            record::own_work(|| self.0 = Vec::new());
        }
    }
}
