//! The rare moments of the hot path: a signal at each of its instructions, and the wrap of the clock's low half.

use std::time::{Duration, Instant};

use tickscope::scope;
use tickscope_e2e::{MS, Trace, profiled, sleep_ms};

use crate::{get_killed, leaves};

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_signal_handler_may_fill_the_chunk_at_any_instruction() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    static STEP: AtomicU64 = AtomicU64::new(0);
    static SCOPES_EACH: AtomicU64 = AtomicU64::new(0);
    static PRODUCED: AtomicU64 = AtomicU64::new(0);
    const TRAP_FLAG: i64 = 1 << 8;
    /// The handler records after one instruction in this many, so that most calls start on the hot path.
    const STRIDE: u64 = 40;

    /// The processor calls this after every instruction while the trap flag is set.
    extern "C" fn handler(_: i32) {
        if STEP.fetch_add(1, Relaxed).is_multiple_of(STRIDE) {
            leaves(SCOPES_EACH.load(Relaxed));
            PRODUCED.fetch_add(SCOPES_EACH.load(Relaxed), Relaxed);
        }
    }

    fn step_through(work: fn()) {
        // SAFETY: these change only the trap flag, and the handler is installed.
        unsafe {
            std::arch::asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG);
            work();
            std::arch::asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG);
        }
    }

    fn work() {
        let early = tickscope::guard!("early");
        scope!("late", number = 7);
        tickscope::counter!("level", 1);
        drop(tickscope::guard!("inner"));
        drop(early);
    }

    let run = profiled!(|| {
        // SAFETY: the handler only records and counts.
        unsafe { libc::signal(libc::SIGTRAP, handler as *const () as usize) };
        scope!("outer");
        leaves(1);
        work();
        // One scope; and about a chunk of them, which ends at every distance from a full one.
        for scopes in [1, 475] {
            SCOPES_EACH.store(scopes, Relaxed);
            for first in 0..STRIDE {
                STEP.store(first, Relaxed);
                step_through(work);
            }
        }
        println!("{}", 1 + PRODUCED.load(Relaxed));
    })
    .run();
    let (table, runs) = (run.table(), 1 + 2 * STRIDE);
    assert!(table.counts(["leaf"])[0] > 10_000 && table.health("dropped") > 0);
    assert_eq!(table.counts(["outer", "early", "late", "inner"]), [1, runs, runs, runs]);
    assert_eq!(
        table.counts(["leaf"])[0] + table.health("dropped"),
        run.stdout().trim().parse::<u64>().unwrap()
    );
    assert_eq!(["unfinished", "gaps", "unreadable_bytes"].map(|key| table.health(key)), [0; 3]);
}

#[test]
fn times_are_true_across_seconds_in_one_chunk_and_after_a_crash() {
    let mut run = profiled!(|| {
        let started = Instant::now();
        scope!("long");
        // The low half of a counter of 1 GHz wraps in 4.3 s.
        while started.elapsed() < Duration::from_millis(4500) {
            scope!("nap");
            sleep_ms(100);
        }
        let before = started.elapsed();
        leaves(1);
        println!("{} {}", before.as_nanos(), started.elapsed().as_nanos());
        get_killed();
    })
    .start();
    run.status();
    let elapsed: Vec<u64> =
        run.stdout().split_whitespace().map(|word| word.parse().unwrap()).collect();
    let (table, trace) = (run.table(), run.trace());
    assert!(table.row("nap").get("min_ns") >= 99 * MS);
    let [first, last] =
        [trace.events("X", "nap")[0], trace.only("X", "leaf")].map(|slice| Trace::extent(slice).0);
    // A wrong high half would be out by more than this.
    assert!(
        (elapsed[0] - 500 * MS..elapsed[1] + MS).contains(&(last - first)),
        "{first} {last} {elapsed:?}"
    );
}
