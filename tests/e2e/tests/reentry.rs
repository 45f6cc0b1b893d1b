//! Every instrument in an allocator and in a signal handler, and what may not allocate.

#![cfg(any(target_os = "linux", windows))]
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "some tests are for Linux only"))]
#![allow(unsafe_code, reason = "allocators and signal handlers are unsafe to install")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use tickscope::{Domain, profile};
use tickscope_e2e::{case, profiled, subject, use_every_instrument};
use tracing_subscriber::prelude::*;

static IS_INSTRUMENTED: AtomicBool = AtomicBool::new(false);
static USES: AtomicU64 = AtomicU64::new(0);
thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

fn use_and_count() {
    use_every_instrument();
    USES.fetch_add(1, Relaxed);
}

#[profile(api, domain = "heap")]
fn instrumented() {
    use_and_count();
}

struct Watched;

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if IS_INSTRUMENTED.load(Relaxed) {
            instrumented();
        }
        // SAFETY: as for this method.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as for this method.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn allocations_in(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
fn every_instrument_works_in_an_allocator_from_before_the_session() {
    let subject = subject!(|| {
        IS_INSTRUMENTED.store(true, Relaxed);
        let _session = tickscope::init();
        let work =
            || (0..1000).for_each(|size| drop(black_box(Vec::<u8>::with_capacity(size + 1))));
        thread::scope(|threads| (0..3).for_each(|_| _ = threads.spawn(work)));
    });
    subject.outputs("off").run();
    let table = subject.outputs("run.ticks,trace.json").run().table();
    let [calls, scopes] = table.assert_healthy().counts(["instrumented", "scope"]);
    assert!(calls >= 3000 && scopes == calls, "{calls} calls, {scopes} scopes");
    assert_eq!(table.counter("API calls").get("last"), calls);
}

#[test]
#[cfg(target_os = "linux")]
fn every_instrument_works_in_a_signal_handler_that_interrupts_any_other() {
    const SIGNALS: u64 = 3000;
    static HANDLED: AtomicU64 = AtomicU64::new(0);
    extern "C" fn handler(_: i32) {
        // The thread may be inside `malloc`.
        assert_eq!(allocations_in(use_and_count), 0);
        HANDLED.fetch_add(1, Relaxed);
    }
    let subject = profiled!(|| {
        let uses = Domain::new("every").counter("uses");
        // SAFETY: the handler only records and counts.
        let target = unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as usize);
            libc::pthread_self()
        };
        let sender = thread::spawn(move || {
            for sent in 1..=SIGNALS {
                // SAFETY: the target outlives this thread.
                unsafe { libc::pthread_kill(target, libc::SIGUSR1) };
                while HANDLED.load(Relaxed) < sent {
                    thread::sleep(std::time::Duration::from_micros(20));
                }
            }
        });
        // The first uses are the handler's own.
        while HANDLED.load(Relaxed) == 0 {
            thread::yield_now();
        }
        while !sender.is_finished() {
            use_and_count();
            (0..20).for_each(|_| uses.add(0));
        }
        uses.add(0);
        println!("{}", USES.load(Relaxed));
    });
    subject.outputs("off").run();
    let run = subject.env("TICKSCOPE_MODE", "summary").run();
    let (table, uses) = (run.table(), run.stdout().trim().parse::<u64>().unwrap());
    assert_eq!(table.counter("uses").get("last"), uses, "a counter stays exact");
    let [scopes] = table.counts(["scope"]);
    assert!(scopes > uses - SIGNALS, "some handlers were recorded");
    assert!(uses - scopes <= table.health("dropped"), "the others were counted");
}

#[test]
fn paused_or_filtered_out_records_and_domain_spans_allocate_nothing() {
    let subject = profiled!(|| {
        tracing_subscriber::registry().with(tickscope::layer()).init();
        let work = || {
            log::info!(target: "noisy", "record {}", 1);
            tracing::info_span!("text", domain = "noisy").in_scope(|| ());
            tracing::info_span!("formatted", domain = %"noisy").in_scope(|| ());
            tracing::info!(domain = "noisy", tickscope.frame = "render");
        };
        work();
        println!("{}", allocations_in(|| (0..100).for_each(|_| work())));
        if case() == "filtered" {
            let spans =
                ["noisy", "kept"].map(|domain| tracing::info_span!("entered later", domain));
            spans.iter().for_each(|span| span.in_scope(|| ()));
        }
    });
    assert_eq!(subject.env("TICKSCOPE_START", "paused").run().stdout(), "0\n");
    let run = subject.case("filtered").env("TICKSCOPE_FILTER", "-noisy").run();
    let table = run.table();
    assert_eq!((run.stdout().as_str(), table.names()), ("0\n", vec!["entered later"]));
    assert_eq!(table.rows()[0]["domain"], "kept");
}
