//! Observing leaves the program as it is.

use std::sync::Barrier;
use std::{fs, process, thread};

use tickscope::scope;
use tickscope_e2e::{MODES, MS, eventually, sleep_ms, subject};

use super::{spin, start, with_each_source};

#[test]
fn no_system_call_is_interrupted() {
    let subject = subject!(|| {
        let _session = start();
        scope!("calls");
        let (end, pause) =
            (causes::cpu_time() + 150 * MS, libc::timespec { tv_sec: 0, tv_nsec: 1000 });
        while causes::cpu_time() < end {
            // Neither call is restarted after a signal, and `std` would hide that.
            // SAFETY: both only read `pause`.
            let results = unsafe {
                use std::ptr::{null, null_mut};
                [libc::nanosleep(&pause, null_mut()), libc::ppoll(null_mut(), 0, &pause, null())]
            };
            assert_eq!(results, [0, 0]);
            std::hint::black_box((0..3000).sum::<u64>());
        }
    });
    for subject in with_each_source(&subject) {
        assert!(subject.run().table().row("calls").0["functions"].is_array());
    }
}

#[test]
fn a_program_keeps_its_own_handler_of_the_signal() {
    extern "C" fn own(_: libc::c_int) {
        process::abort();
    }
    let subject = subject!(|| {
        // SAFETY: the handler only aborts.
        unsafe { libc::signal(libc::SIGURG, own as *const () as libc::sighandler_t) };
        let _session = start();
        scope!("call");
        spin(50);
    });
    let run = with_each_source(&subject)[1].run();
    run.said("the program uses SIGURG");
    assert!(run.table().row("call").get("cpu_ns") >= 40 * MS);
}

#[test]
fn two_thousand_threads_are_observed_with_few_descriptors() {
    let subject = subject!(|| {
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let (before, _session, all) = (descriptors(), start(), Barrier::new(2001));
        thread::scope(|threads| {
            for _ in 0..2000 {
                let work = || {
                    scope!("worker");
                    all.wait();
                    sleep_ms(400);
                };
                thread::Builder::new().stack_size(128 << 10).spawn_scoped(threads, work).unwrap();
            }
            // A thread that is starting has a file open for a moment.
            let limit = before + 20 + 2 * thread::available_parallelism().unwrap().get();
            eventually("few descriptors", || (descriptors() < limit).then_some(()));
            all.wait();
        });
    });
    for (subject, mode) in with_each_source(&subject).iter().zip([MODES[0], MODES[2]]) {
        let table = subject.env("TICKSCOPE_MODE", mode).run().table();
        let worker = table.row("worker");
        assert_eq!([worker.get("count"), table.health("dropped")], [2000, 0]);
        // On a busy machine records may be lost, and then there is a count in place of a wrong figure.
        match worker.0["cpu_ns"].as_u64() {
            Some(cpu) => assert!(cpu < worker.get("total_ns") / 20, "{}", worker.0),
            None => assert!(table.health("unobserved_ns") > worker.get("total_ns") / 10),
        }
    }
}

#[test]
fn a_forked_child_is_left_alone_and_may_observe_itself() {
    let subject = subject!(|| {
        let call = || {
            scope!("call");
            spin(60);
            sleep_ms(60);
        };
        let session = start();
        call();
        // SAFETY: glibc keeps its allocator usable in the child, which needs no other lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            call();
            drop(session);
            let own = tickscope::init();
            call();
            drop(own);
            process::exit(0);
        }
        let mut status = 0;
        // SAFETY: `status` is writable.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
        call();
        println!("{child}");
    });
    for subject in with_each_source(&subject) {
        let run = subject.run();
        for (capture, calls) in
            [("run.ticks".to_owned(), 2), (format!("run.{}.ticks", run.stdout().trim()), 1)]
        {
            let table = run.table_of(&capture);
            let call = table.row("call");
            assert_eq!(call.get("count"), calls);
            assert!(
                call.get("blocked_ns") >= calls * 30 * MS && call.0["functions"].is_array(),
                "{}",
                call.0
            );
        }
    }
}
