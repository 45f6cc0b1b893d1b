//! Instruments whose names are given at run time.

use tickscope_core::Kind;

use crate::backend::handles;
use crate::{CounterValue, Guard, MarkerScope};

/// A group of instruments whose names are known only at run time.
///
/// ```
/// use tickscope::{Domain, MarkerScope};
///
/// let io = Domain::new("io");
/// let running = io.task(format!("shard {}", 3)).start();
/// std::thread::spawn(move || drop(running)).join().unwrap();
///
/// let depth = io.counter("depth");
/// depth.set(3);
/// depth.add(-1);
/// io.marker("checkpoint").mark(MarkerScope::Process);
/// ```
///
/// Making a handle looks its name up; using one does not. Handles are `Copy`, work across sessions,
/// and may be made before one starts. Names are kept for the life of the process, so past 100,000 of
/// them, or past [`Config::memory`](crate::Config::memory), new ones share one row.
#[derive(Clone, Copy, Debug)]
pub struct Domain(handles::Domain);

impl Domain {
    /// The domain of this name.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(handles::Domain::new(name.as_ref()))
    }

    /// The task of this name.
    pub fn task(&self, name: impl AsRef<str>) -> Task {
        Task(self.0.handle(Kind::Task, name.as_ref()))
    }

    /// The frame of this name.
    pub fn frame(&self, name: impl AsRef<str>) -> Frame {
        Frame(self.0.handle(Kind::Frame, name.as_ref()))
    }

    /// The counter of this name. It starts at 0, and all its handles share its value.
    pub fn counter(&self, name: impl AsRef<str>) -> Counter {
        Counter(self.0.counter(name.as_ref()))
    }

    /// The marker of this name.
    pub fn marker(&self, name: impl AsRef<str>) -> Marker {
        Marker(self.0.handle(Kind::Marker, name.as_ref()))
    }

    /// The flow of this name.
    pub fn flow(&self, name: impl AsRef<str>) -> Flow {
        Flow(self.0.handle(Kind::Marker, name.as_ref()))
    }
}

/// Work that may end on another thread than it began on. Tasks nest and recurse among themselves.
#[derive(Clone, Copy, Debug)]
pub struct Task(handles::Handle);

impl Task {
    /// Starts one run of it. Any number may be running at once.
    pub fn start(&self) -> Running {
        Running { _started: self.0.start() }
    }
}

/// A turn of a main loop. Frames are numbered from 0, and drawn on a lane of their own.
#[derive(Clone, Copy, Debug)]
pub struct Frame(handles::Handle);

impl Frame {
    /// Starts the next one.
    pub fn start(&self) -> Running {
        Running { _started: self.0.start() }
    }
}

/// A task or a frame, which ends when this is dropped, on any thread.
#[derive(Debug)]
#[must_use = "it ends when this is dropped"]
pub struct Running {
    _started: handles::Started,
}

/// A region of one thread, named at run time and in no domain of yours. It is a scope, listed under
/// `event`.
#[derive(Clone, Copy, Debug)]
pub struct Event(handles::Handle);

impl Event {
    /// The event of this name.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(handles::Domain::new("event").handle(Kind::Scope, name.as_ref()))
    }

    /// Begins it on this thread.
    pub fn start(&self) -> Guard {
        self.0.scope()
    }
}

/// A number that is sampled whenever it changes. It keeps changing while nothing records.
///
/// It is exact as long as it has been given only integers and stays within 64 bits, however many
/// threads change it.
#[derive(Clone, Copy, Debug)]
pub struct Counter(handles::Counter);

impl Counter {
    /// Gives it a unit. Do so before its first change; the first unit stays.
    #[must_use]
    pub fn with_unit(self, unit: impl AsRef<str>) -> Self {
        self.0.set_unit(unit.as_ref());
        self
    }

    /// Replaces its value.
    pub fn set(&self, value: impl CounterValue) {
        self.0.set(value.to_number());
    }

    /// Adds an amount, which may be negative.
    pub fn add(&self, amount: impl CounterValue) {
        self.0.adjust(amount.to_number());
    }
}

/// A named moment.
#[derive(Clone, Copy, Debug)]
pub struct Marker(handles::Handle);

impl Marker {
    /// Records it now.
    pub fn mark(&self, scope: MarkerScope) {
        self.0.mark(scope);
    }
}

/// An arrow from one place in the program to another, such as from a queue's sender to its receiver.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// sender.send(("job", tickscope::Domain::new("queue").flow("job").start())).unwrap();
/// let (job, arrow) = receiver.recv().unwrap();
/// drop(arrow);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Flow(handles::Handle);

impl Flow {
    /// Starts an arrow here. Both of its ends are markers, which count once.
    pub fn start(&self) -> InFlight {
        InFlight { _arrow: self.0.send() }
    }
}

/// An arrow, which ends where this is dropped.
#[derive(Debug)]
#[must_use = "the arrow ends where this is dropped"]
pub struct InFlight {
    _arrow: handles::InFlight,
}

/// Leaves out whatever this thread begins while the result lives. Such regions nest, and what was
/// already open still ends. The time counts as that of the scope around it.
pub fn ignore() -> Ignoring {
    Ignoring { _region: handles::Ignore::start() }
}

/// A region that is left out. [`ignore`] makes one.
#[derive(Debug)]
#[must_use = "recording goes on when this is dropped"]
pub struct Ignoring {
    _region: handles::Ignore,
}
