//! Starting and stopping a recording.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::SystemTime;

use tickscope_core::Nanos;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::capture::{self, Losses, Process};
use tickscope_core::choices::Observing;
use tickscope_core::pool::{CHUNK_WORDS, WhenFull};

use crate::bridge::GpuTiming;
use crate::bridge::cuda;
use crate::buffer::Pool;
use crate::buffer::PoolHeader;
use crate::collect::{Blocks, CaptureSink, Collector, Throttle, spawn_own_thread};
use crate::observe::Observer;
use crate::platform::clock;
use crate::platform::os::{self, Memory, PerProcess};
use crate::record;
use crate::record::mirror::vtune;
use crate::record::names;
use crate::record::registry::{self, Recorder, SessionId};
use crate::record::selection::Selection;

/// How to record.
#[derive(Clone, Debug)]
pub struct Options {
    /// Which sites record at first.
    pub selection: Selection,
    /// Bytes that may wait for the collector.
    pub buffer: u64,
    /// What a thread does when the buffer is full.
    pub when_full: WhenFull,
    /// The file that keeps the pool through a crash, if one should.
    pub pool_path: Option<PathBuf>,
    /// Whether profiled scopes are also `tracing` spans.
    pub emit_spans: bool,
    /// Whether polls record how long after their wake they came.
    pub wake_delay: bool,
    /// What is observed of threads.
    pub observing: Observing,
    /// Whether a `tracing` field called `domain` gives the domain.
    pub domain_field: bool,
    /// Bytes that this process may spend on keeping names made at run time.
    pub name_bytes: usize,
    /// The total weight of run-time names that get their own rows: see
    /// [`NAME_WEIGHT`](crate::NAME_WEIGHT). Names past this quota share a row.
    pub name_quota: usize,
    /// Whether CUPTI times GPU work where it can.
    pub cupti: bool,
    /// Tells the user, from any thread, of something that has gone wrong.
    pub warn: fn(&str),
    /// The fields that readers are to group rows by.
    pub by: String,
    /// The spans that readers are to count once for each entry.
    pub per_entry: String,
    /// The program's name, for the capture.
    pub program: String,
    /// The process's rank under a launcher.
    pub rank: Option<u32>,
    /// How many calls automatic sites may record in a burst before some are switched off.
    pub throttle: Option<u64>,
}

/// Where the pool is.
#[derive(Debug)]
pub enum PoolPlace {
    /// In the file that was asked for.
    File,
    /// In shared memory, with a link in place of that file, whose file system is not safe to map.
    SharedMemory,
    /// In plain memory: by choice, or because of this error.
    Memory(Option<io::Error>),
}

/// How a recording went.
#[derive(Debug)]
pub struct Outcome {
    /// What was lost.
    pub losses: Losses,
    /// Whether anything at all was recorded.
    pub has_events: bool,
    /// The collector panicked, so the capture stops early and the pool's file was kept.
    pub has_failed: bool,
}

/// A running recording. There is at most one in a process.
pub struct Recording {
    recorder: Arc<Recorder>,
    collector: JoinHandle<Option<bool>>,
    gpus: cuda::Watch,
    remark: String,
}

impl Recording {
    /// Writes the start of the capture to `sink`, and turns the sites on.
    pub fn start(
        options: Options,
        mut sink: Box<dyn CaptureSink>,
    ) -> io::Result<(Self, PoolPlace, GpuTiming)> {
        static SESSIONS: AtomicU64 = AtomicU64::new(0);
        os::stay_loaded();
        names::set_max_bytes(options.name_bytes);
        let origin = clock::pair(Nanos::ZERO);
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into();
        let nonce = RandomState::new().hash_one((started, std::process::id()));
        let (mut memory, mut place) =
            match options.pool_path.map(|path| Memory::durable(&path, nonce)) {
                Some(Ok((memory, false))) => (memory, PoolPlace::File),
                Some(Ok((memory, true))) => (memory, PoolPlace::SharedMemory),
                other => (Memory::default(), PoolPlace::Memory(other.and_then(Result::err))),
            };
        let header = PoolHeader::new(&mut memory, nonce).ok_or(io::ErrorKind::OutOfMemory)?;
        let budget =
            usize::try_from(options.buffer / (8 * CHUNK_WORDS as u64)).unwrap_or(usize::MAX);
        let observer =
            options.observing.is_on().then(|| Observer::start(options.observing, origin.time));
        let remark = observer.as_ref().map_or("", Observer::remark).to_owned();
        let recorder = Arc::new(Recorder {
            session: SessionId(
                NonZero::<u64>::MIN.saturating_add(SESSIONS.fetch_add(1, Ordering::Relaxed)),
            ),
            pool: Pool::new(memory, budget, options.when_full),
            header,
            highest_site: AtomicU32::new(0),
            emit_spans: options.emit_spans,
            wake_delay: options.wake_delay,
            domain_field: options.domain_field,
            is_mirrored: vtune::attach(),
            gauge_threshold: observer.as_ref().and_then(Observer::gauge_threshold),
            on_thread_exit: record::on_thread_exit,
            round: AtomicU64::new(0),
        });
        keep_allocation(&recorder);
        if let Some(error) = recorder.pool.with_memory(Memory::take_failure) {
            recorder.pool.with_memory(Memory::remove_files);
            place = PoolPlace::Memory(Some(error));
        }

        // Before the cost of a scope is measured, which runs profiled code.
        registry::cancel_fork_notice();
        let host = os::host_name();
        let hardware = &os::hardware();
        let context = capture::Context {
            hardware,
            part_of: None,
            by: &options.by,
            per_entry: &options.per_entry,
        };
        let process = Process {
            nonce,
            pid: std::process::id(),
            started,
            origin: origin.ticks,
            scope_cost: record::measure_scope_cost(),
            first_pair: clock::pair(origin.time),
            program: &options.program,
            host: &host,
            rank: options.rank,
            timebase: capture::Timebase::Measured,
            delay: Nanos::ZERO,
            counts_gaps: false,
            context,
        };

        let texts =
            [process.host, process.program, context.hardware, context.by, context.per_entry];
        let max_len = 160 + texts.iter().map(|text| text.len()).sum::<usize>();
        let mut first = Blocks::default();
        first.push(BlockKind::PROCESS, max_len, |out| process.encode(out));
        sink.append(
            &[&capture::SIGNATURE, &capture::VERSION.to_le_bytes()[..], first.as_bytes()].concat(),
        );

        record::take_stray_losses();
        let throttle = Throttle::new(options.throttle, process.scope_cost);
        let collector =
            Collector::new(Arc::clone(&recorder), sink, observer, origin.time, throttle);
        let collector = spawn_own_thread("tickscope", move || collector.run())?;
        if !record::own_work(|| {
            if options.selection.is_paused {
                vtune::set_paused(true);
            }
            os::call_in_forked_child(|| {
                registry::on_fork();
                record::on_fork();
            });
            registry::install(&recorder, options.selection.clone(), options.name_quota)
        }) {
            recorder.pool.close();
            _ = collector.join();
            return Err(io::Error::other("a recording is already running"));
        }
        let (gpus, timing) =
            record::own_work(|| cuda::Watch::start(options.selection, options.cupti, options.warn));
        Ok((Self { recorder, collector, gpus, remark }, place, timing))
    }

    /// Why waits or samples do not come from the best source; or nothing.
    pub fn remark_on_observing(&self) -> &str {
        &self.remark
    }

    /// Whether this thread can stop a recording now. It cannot from a signal handler or an allocator
    /// that interrupted the recorder.
    pub fn can_stop_here() -> bool {
        !record::is_interrupted()
    }

    /// Changes which sites record.
    pub fn select(&self, selection: Selection) {
        record::own_work(|| {
            self.gpus.select(&selection);
            if selection.is_paused != registry::is_paused() {
                vtune::set_paused(selection.is_paused);
            }
            registry::select(selection);
        });
    }

    /// Waits until everything recorded so far has gone to the sink; false if the collector stalls.
    pub fn flush(&self) -> bool {
        record::own_work(|| self.gpus.flush());
        let round = || self.recorder.round.load(Ordering::SeqCst);
        // The end of the first round that starts from now.
        let wanted = round().next_multiple_of(2) + 2;
        record::own_work(|| self.recorder.pool.wait_for_collector(|| round() >= wanted))
    }

    /// What has been lost so far.
    pub fn losses(&self) -> Losses {
        self.recorder.header.losses()
    }

    /// Turns the sites off, completes the capture and removes the pool's file. Follow it with
    /// [`crate::detach`], outside any [`crate::own_work`].
    pub fn stop(self) -> Outcome {
        record::own_work(|| {
            self.gpus.stop();
            registry::uninstall();
            self.recorder.pool.close();
        });
        let has_events = self.collector.join().ok().flatten();
        let dispose = if has_events.is_some() { Memory::remove_files } else { Memory::keep_files };
        record::own_work(|| self.recorder.pool.with_memory(dispose));
        let losses = self.recorder.header.losses();
        Outcome { losses, has_events: has_events != Some(false), has_failed: has_events.is_none() }
    }
}

/// The last thread to let go of a recorder may do so in a signal handler, where it must not free
/// memory. So a weak reference keeps the allocation until a later session starts.
fn keep_allocation(recorder: &Arc<Recorder>) {
    static KEPT: PerProcess<Vec<Weak<Recorder>>> = PerProcess::empty();
    if let Some(mut kept) = KEPT.lock() {
        let kept = kept.get_or_insert_default();
        kept.retain(|old| old.strong_count() > 0);
        kept.push(Arc::downgrade(recorder));
    }
}

/// Chooses the `perf_event` counters that operators read, and gives a line for each that cannot be.
pub fn select_perf_events(list: &str) -> Vec<String> {
    crate::instrument::perf::select(list)
}
