//! A global allocator that is itself profiled, and so enters the recorder from everywhere.

#![cfg(any(target_os = "linux", windows))]
#![allow(unsafe_code, reason = "an allocator is unsafe to implement")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::thread;

use tickscope::{profile, scope};
use tickscope_e2e::{Table, profiled};
use tracing_subscriber::prelude::*;

struct Profiled;

#[profile(domain = "heap", fields(size = layout.size()))]
// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Profiled {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for this method.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for this method.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Profiled = Profiled;

#[test]
fn the_programs_allocations_are_recorded_and_nothing_hangs() {
    let subject = profiled!(|| {
        tracing_subscriber::registry().with(tickscope::layer()).init();
        let work = || {
            for round in 0..5000 {
                let _span = tracing::info_span!("span", round).entered();
                scope!("round", text = %format!("{round}"));
                black_box(vec![0u8; 12_345]);
            }
        };
        (0..4)
            .map(|_| thread::spawn(work))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
    })
    .outputs("run.ticks,table-json:table.json")
    .env("TICKSCOPE_BUFFER", "64KiB")
    .env("TICKSCOPE_PERIOD", "1ms");
    for emit_spans in ["off", "on"] {
        let run = subject.env("TICKSCOPE_EMIT_SPANS", emit_spans).run();
        assert_eq!(
            Table::parse(&run.read("table.json")).assert_healthy().counts(["round", "span"]),
            [20_000; 2]
        );
        let trace = run.trace();
        assert_eq!(
            trace
                .events("X", "alloc")
                .iter()
                .filter(|event| event["args"]["size"] == 12_345)
                .count(),
            20_000
        );
        assert!(
            trace.events("M", "thread_name").len() <= 6,
            "the profiler's own threads are left out"
        );
    }
}
