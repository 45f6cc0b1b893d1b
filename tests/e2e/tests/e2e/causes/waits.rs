//! The three parts of a row's time, and what it was blocked in.

use std::io::{Read, Write};
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tickscope::{guard, scope};
use tickscope_e2e::{MODES, MS, Row, Table, case, eventually, sleep_ms, subject};

use super::{assert_has, finding, spin, start, why, with_each_source};
use crate::die_of;

fn parts(row: &Row<'_>) -> [u64; 3] {
    ["cpu_ns", "blocked_ns", "preempted_ns"].map(|key| row.get(key))
}

/// The nanoseconds that a hypervisor has taken from this machine. A thread's own counts have them nowhere.
fn stolen() -> u64 {
    let counts = std::fs::read_to_string("/proc/stat").unwrap();
    counts.split_whitespace().nth(8).unwrap().parse::<u64>().unwrap() * 10 * MS
}

#[test]
fn the_parts_sum_to_the_total_and_agree_with_the_kernel_in_every_mode() {
    let subject = subject!(|| {
        let _session = start();
        drop(guard!("first"));
        let before = causes::kernel_counts();
        for _ in 0..10 {
            scope!("call");
            spin(10);
            scope!("rest");
            sleep_ms(20);
        }
        let after = causes::kernel_counts();
        println!("[{}, {}]", after[0] - before[0], after[1] - before[1]);
    });
    for (subject, mode) in
        with_each_source(&subject).iter().flat_map(|it| MODES.map(|mode| (it, mode)))
    {
        let before = stolen();
        let run =
            subject.env("TICKSCOPE_MODE", mode).outputs("run.ticks,table-json:own.json").run();
        let stolen = stolen() - before;
        let (table, own) = (run.table(), Table::parse(&run.read("own.json")));
        let (call, [cpu, queued]): (_, [u64; 2]) =
            (table.row("call"), serde_json::from_str(&run.stdout()).unwrap());
        let total = call.get("total_ns");
        assert_eq!(parts(&call).iter().sum::<u64>(), total);
        assert_eq!(parts(&call), parts(&own.row("call")));
        for (found, truth) in
            parts(&call).into_iter().zip([cpu, total.saturating_sub(cpu + queued), queued])
        {
            assert!(
                found.abs_diff(truth) < total / 5 + stolen,
                "{mode}: {found} for {truth} in {}",
                call.0
            );
        }
        let slowest = Row(&call.0["slowest"][0]);
        assert_eq!(parts(&slowest).iter().sum::<u64>(), slowest.get("duration_ns"));
        // The sleep is its child's, and not its own.
        assert!(
            Row(&call.0["self_split"]).get("blocked_ns") < call.get("blocked_ns") / 4,
            "{}",
            call.0
        );
    }
}

#[test]
fn it_says_which_source_it_used_and_is_off_unless_asked_for() {
    let subject = subject!(|| {
        let _session = start();
        scope!("call");
        sleep_ms(20);
    });
    // The test harness has started a second thread before the session, which must not force the fallback.
    let best = with_each_source(&subject)[0].run();
    let is_refused = ["os error 1)", "os error 13)", "os error 38)"]
        .iter()
        .any(|cause| best.stderr().contains(cause));
    assert_eq!(
        best.table().0["waits_source"],
        if is_refused { "fallback" } else { "perf" },
        "{}",
        best.stderr()
    );

    let refused = with_each_source(&subject)[1].run();
    refused.said("by the fallback (perf_event_open failed");
    assert_eq!(
        [&refused.table().0["waits_source"], &refused.table().0["samples_source"]],
        ["fallback"; 2]
    );
    assert!(refused.cli(&["why", "run.ticks"]).stdout().contains("count as CPU"));

    let sources = |setting| {
        let table = subject.env("TICKSCOPE_CAUSES", setting).run().table();
        let has_split = table.row("call").0["cpu_ns"].is_u64();
        [table.0["waits_source"].is_string(), has_split, table.0["samples_source"].is_string()]
    };
    assert_eq!(["", "off"].map(sources), [[false; 3]; 2]);
    assert_eq!(["waits", "samples"].map(sources), [[true, true, false], [false, false, true]]);

    subject.env("TICKSCOPE_CAUSES", "sometimes").run().said("TICKSCOPE_CAUSES");
}

/// Has a thread block in `wait` under this name, until `release` is called some time after it has begun.
fn block(name: &str, wait: impl FnOnce() + Send, release: impl FnOnce()) {
    let (sender, has_begun) = std::sync::mpsc::channel();
    thread::scope(|threads| {
        threads.spawn(|| {
            let _event = tickscope::Event::new(name).start();
            sender.send(()).unwrap();
            wait();
        });
        has_begun.recv().unwrap();
        sleep_ms(500);
        release();
    });
}

#[test]
fn waits_are_named_and_drawn_under_their_scopes() {
    static ORDERS: Mutex<()> = Mutex::new(());
    let subject = subject!(|| {
        let _session = start();
        let held = ORDERS.lock();
        block("mutex", || drop(ORDERS.lock()), || drop(held));
        let shared = RwLock::new(());
        let (held, ()) = (shared.write(), println!("{:p}", &shared));
        block("reader", || drop(shared.read()), || drop(held));
        let held = shared.read();
        block("writer", || drop(shared.write()), || drop(held));
        let (is_set, changed) = (Mutex::new(false), Condvar::new());
        let set = || (*is_set.lock().unwrap() = true, changed.notify_one()).1;
        block(
            "condition",
            || drop(changed.wait_while(is_set.lock().unwrap(), |is_set| !*is_set)),
            set,
        );
        block("sleep", || thread::sleep(Duration::from_millis(500)), || ());
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        block("read", || reader.read_exact(&mut [0]).unwrap(), || writer.write_all(&[0]).unwrap());
        block("write", || _ = writer.write_all(&vec![0; 4 << 20]), || drop(reader));
    });
    for subject in with_each_source(&subject) {
        let run = subject.run();
        let table = run.table();
        let reason = |row: &str| -> &Value { &table.row(row).0["blocked_in"][0] };
        let rows = ["mutex", "reader", "writer", "condition", "sleep", "read", "write"];
        let reasons = ["lock", "lock", "lock", "condition", "sleep", "read", "write"];
        assert_eq!(rows.map(|row| reason(row)["reason"].as_str().unwrap()), reasons);
        assert_has(&reason("mutex")["name"], "ORDERS");
        assert_has(&reason("read")["text"], "pipe");
        assert_eq!(
            [&reason("reader")["address"], &reason("writer")["address"]],
            [run.stdout().trim(); 2]
        );

        let trace = run.trace();
        let state = trace.events("X", "blocked in a sleep").into_iter().next().unwrap();
        assert!(tickscope_e2e::Trace::is_inside(state, trace.only("X", "sleep")));
    }
}

#[test]
fn waits_and_samples_survive_a_kill() {
    let subject = subject!(|| {
        let _session = start();
        for _ in 0..5 {
            scope!("call");
            spin(20);
            sleep_ms(20);
        }
        sleep_ms(1500);
        // Summary mode keeps what it last wrote, and writes less often on a slow machine.
        if std::env::var("TICKSCOPE_MODE").unwrap() == "summary" {
            let written = || std::fs::metadata("run.ticks").unwrap().modified().unwrap();
            for _ in 0..3 {
                let before = written();
                eventually("a rewrite", || (written() != before).then_some(()));
            }
        }
        die_of(libc::SIGKILL);
    });
    let runs = with_each_source(&subject).map(|it| {
        MODES.map(|mode| it.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_PERIOD", "100ms").start())
    });
    for mut run in runs.into_iter().flatten() {
        assert!(!run.status().success());
        let table = run.table();
        let call = table.row("call");
        assert!(call.get("cpu_ns") >= 80 * MS && call.get("blocked_ns") >= 50 * MS, "{}", call.0);
        assert!(call.0["functions"][0]["samples"].as_u64() > Some(0), "{}", call.0);
    }
}

#[test]
fn a_lock_s_finding_names_it_and_infers_its_holder() {
    static STOCK: Mutex<()> = Mutex::new(());
    let subject = subject!(|| {
        let _session = start();
        for _ in 0..4 {
            let (holding, held) = (guard!("restock"), STOCK.lock());
            let waiters = [(); 3].map(|()| thread::spawn(|| drop((guard!("sell"), STOCK.lock()))));
            sleep_ms(100);
            drop((held, holding));
            waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
        }
        if case() == "deadlock" {
            std::mem::forget(STOCK.lock());
            thread::spawn(|| drop((guard!("audit"), STOCK.lock())));
            sleep_ms(1000);
        }
    });
    for subject in with_each_source(&subject) {
        let report = why(&subject.case("deadlock").run(), &["run.ticks"]);
        let lock = finding(&report, "lock");
        assert_eq!(lock["row"], "e2e/sell");
        assert_has(&lock["text"], "STOCK");
        assert_has(&lock["text"], "By inference, restock most likely held it");
        assert_has(&lock["file"], "causes/waits.rs");
        assert_eq!(finding(&report, "stuck")["row"], "e2e/audit");
        assert_has(&finding(&report, "stuck")["text"], "STOCK");
    }
}
