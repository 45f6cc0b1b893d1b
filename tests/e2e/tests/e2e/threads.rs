//! Many threads, dying threads, and a buffer that fills.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Barrier, mpsc};
use std::thread;

use tickscope::scope;
use tickscope_e2e::{Run, profiled, subject};

use crate::leaves;

fn small_stack() -> thread::Builder {
    thread::Builder::new().stack_size(128 << 10)
}

fn printed_number(run: &Run) -> u64 {
    run.stdout().trim().parse().unwrap()
}

#[test]
fn two_thousand_idle_threads_do_not_starve_a_busy_one() {
    let run = profiled!(|| {
        let (all_idle, done) = (Barrier::new(2001), Barrier::new(2001));
        thread::scope(|threads| {
            for _ in 0..2000 {
                let idle = || {
                    scope!("idle");
                    leaves(600);
                    all_idle.wait();
                    done.wait();
                };
                small_stack().spawn_scoped(threads, idle).unwrap();
            }
            all_idle.wait();
            leaves(300_000);
            done.wait();
        });
    })
    .env("TICKSCOPE_BUFFER", "256KiB")
    .run();
    assert_eq!(run.table().assert_healthy().counts(["idle", "leaf"]), [2000, 1_500_000]);
}

#[test]
fn ten_thousand_short_threads_reuse_their_chunks_and_keep_their_lanes() {
    let run = profiled!(|| {
        (0..10_000).for_each(|_| small_stack().spawn(|| leaves(2)).unwrap().join().unwrap());
        println!("{}", std::fs::metadata(".run.ticks.pool").map_or(0, |pool| pool.len()));
    })
    .env("TICKSCOPE_BUFFER", "1MiB")
    .run();
    assert_eq!(run.table().assert_healthy().counts(["leaf"]), [20_000]);
    assert!(printed_number(&run) < 2 << 20);
    assert_eq!(run.trace().events("M", "thread_name").len(), 10_000);
}

#[test]
fn lanes_have_their_threads_whole_names() {
    let run = profiled!(|| {
        for name in ["short", "a name that the kernel would cut", "ééééééééééé"] {
            thread::Builder::new()
                .name(name.to_owned())
                .spawn(|| leaves(1))
                .unwrap()
                .join()
                .unwrap();
        }
    })
    .run();
    let trace = run.trace();
    let lanes: Vec<_> =
        trace.events("X", "leaf").into_iter().map(|leaf| trace.lane_of(leaf)).collect();
    assert_eq!(lanes, ["short", "a name that the kernel would cut", "ééééééééééé"]);
}

#[test]
fn destructors_of_thread_locals_record_on_their_threads_lane() {
    struct Recording(Option<tickscope::Guard>);
    impl Drop for Recording {
        fn drop(&mut self) {
            leaves(2000);
            self.0.take();
        }
    }
    #[cfg(target_os = "linux")]
    extern "C" fn key_destructor(_: *mut libc::c_void) {
        scope!("after our own destructor");
    }
    let run = profiled!(|| {
        thread_local! {
            static BEFORE: Recording = const { Recording(None) };
            static AFTER: Recording = Recording(Some(tickscope::guard!("held to the end")));
        }
        let work = || {
            BEFORE.with(|_| ());
            AFTER.with(|_| ());
            #[cfg(target_os = "linux")]
            let mut key = 0;
            // SAFETY: `key` is writable, and the destructor ignores the value.
            #[cfg(target_os = "linux")]
            unsafe {
                libc::pthread_key_create(&mut key, Some(key_destructor));
                libc::pthread_setspecific(key, std::ptr::dangling());
            }
        };
        thread::spawn(work).join().unwrap();
    })
    .run();
    let table = run.table();
    assert_eq!(table.assert_healthy().counts(["leaf", "held to the end"]), [4000, 1]);
    #[cfg(target_os = "linux")]
    assert_eq!(table.counts(["after our own destructor"]), [1]);
    assert_eq!(run.trace().events("M", "thread_name").len(), 1);
}

fn nest(depth: u32, innermost: &dyn Fn()) {
    scope!("nested");
    if depth > 1 { nest(depth - 1, innermost) } else { innermost() }
}

/// The collector is held up for real: one of its outputs is a pipe that is not being read.
#[test]
#[cfg(target_os = "linux")]
fn a_stalled_collector_costs_counted_drops_and_never_an_end() {
    let subject = subject!(|| {
        // SAFETY: the path is a C string.
        assert_eq!(unsafe { libc::mkfifo(CString::new("pipe").unwrap().as_ptr(), 0o600) }, 0);
        let mut pipe = File::options().read(true).write(true).open("pipe").unwrap();
        let session = tickscope::init();
        nest(3000, &|| {
            for _ in 0..100_000 {
                scope!("parent");
                leaves(3);
            }
        });
        thread::spawn(move || io::copy(&mut pipe.by_ref(), &mut io::sink()));
        drop(session);
    });
    for policy in ["drop", "wait"] {
        let settings = subject.env("TICKSCOPE_WHEN_FULL", policy).env("TICKSCOPE_BUFFER", "64KiB");
        let run =
            settings.env("RUST_MIN_STACK", "16000000").outputs("run.ticks,capture:pipe").run();
        let table = run.table();
        let ([nested, parent, leaf], dropped) =
            (table.counts(["nested", "parent", "leaf"]), table.health("dropped"));
        assert_eq!((nested, table.health("unfinished"), table.health("misnested")), (3000, 0, 0));
        assert!(dropped > 0 && leaf <= 3 * parent, "a dropped parent takes its leaves");
        assert_eq!(parent + leaf + dropped, 400_000);
        assert_eq!(table.health("waited_ns") >= 900_000_000, policy == "wait");
        run.said(&format!("{dropped} events dropped"));
    }
}

#[test]
fn recorded_plus_dropped_is_produced_on_many_threads() {
    let subject = profiled!(|| {
        thread::scope(|threads| (0..16).for_each(|_| _ = threads.spawn(|| leaves(50_000))));
    });
    let table = |policy| {
        subject.env("TICKSCOPE_BUFFER", "16KiB").env("TICKSCOPE_WHEN_FULL", policy).run().table()
    };
    assert_eq!(table("wait").assert_healthy().counts(["leaf"]), [800_000]);
    let dropping = table("drop");
    assert_eq!(dropping.counts(["leaf"])[0] + dropping.health("dropped"), 800_000);
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_handler_may_record_while_it_interrupts_the_recorder() {
    static HANDLED: AtomicU64 = AtomicU64::new(0);
    static DONE: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: i32) {
        scope!("handler");
        HANDLED.fetch_add(1, Ordering::Relaxed);
    }
    let run = profiled!(|| {
        let (sender, receiver) = mpsc::channel();
        let worker = thread::spawn(move || {
            leaves(1);
            // SAFETY: it has no arguments.
            sender.send(unsafe { libc::pthread_self() }).unwrap();
            let mut count = 1;
            while !DONE.load(Ordering::Relaxed) {
                leaves(100);
                count += 100;
            }
            count
        });
        let target = receiver.recv().unwrap();
        // SAFETY: the handler only records and counts.
        unsafe { libc::signal(libc::SIGUSR1, handler as *const () as usize) };
        for sent in 1..=300 {
            // SAFETY: the worker runs until `DONE`.
            unsafe { libc::pthread_kill(target, libc::SIGUSR1) };
            while HANDLED.load(Ordering::Relaxed) < sent {
                thread::yield_now();
            }
        }
        DONE.store(true, Ordering::Relaxed);
        println!("{}", worker.join().unwrap());
    })
    .run();
    let table = run.table();
    assert_eq!(table.counts(["leaf"]), [printed_number(&run)]);
    let ([handled], dropped) = (table.counts(["handler"]), table.health("dropped"));
    assert!(
        handled > 0 && dropped > 0,
        "some came inside the recorder, and some outside: {}",
        table.0
    );
    assert_eq!(handled + dropped, 300);
    assert_eq!(["unfinished", "misnested", "gaps"].map(|key| table.health(key)), [0; 3]);
}

#[test]
fn errno_is_left_alone() {
    profiled!(|| {
        assert!(File::open("missing").is_err());
        leaves(200_000);
        assert_eq!(io::Error::last_os_error().kind(), io::ErrorKind::NotFound);
    })
    .env("TICKSCOPE_BUFFER", "8KiB")
    .run();
}

#[test]
#[cfg(target_os = "linux")]
fn our_threads_take_no_signal() {
    let run = profiled!(|| {
        leaves(200_000);
        for task in std::fs::read_dir("/proc/self/task").unwrap() {
            let status = std::fs::read_to_string(task.unwrap().path().join("status")).unwrap();
            let field =
                |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
            let blocked = u64::from_str_radix(field("SigBlk:"), 16).unwrap();
            println!(
                "{} {}",
                field("Name:").starts_with("tickscope"),
                blocked >> (libc::SIGTERM - 1) & 1
            );
        }
    })
    .outputs("table")
    .env("TICKSCOPE_BUFFER", "8KiB")
    .run();
    let mut threads: Vec<_> = run.stdout().lines().map(str::to_owned).collect();
    threads.dedup();
    assert_eq!(threads, ["false 0", "true 1"]);
}
