//! Polls, and the feature `tokio`.

use tickscope::{FutureExt, profile};
use tickscope_e2e::{MODES, MS, Row, eventually, sleep_ms, subject};

use super::{assert_has, finding, start, why, with_each_source};
use crate::futures::{pause, runtime};

#[test]
fn a_poll_that_sleeps_is_split_and_found() {
    #[profile(name = "handle")]
    async fn handle() {
        pause(30).await;
        sleep_ms(60);
    }
    let subject = subject!(|| {
        let _session = start();
        let runtime = runtime();
        (0..5).for_each(|_| runtime.block_on(runtime.spawn(handle())).unwrap());
    });
    for subject in with_each_source(&subject) {
        let run = subject.run();
        let table = run.table();
        let sum =
            |row: Row<'_>| row.get("cpu_ns") + row.get("blocked_ns") + row.get("preempted_ns");
        let row = table.row("handle");
        assert_eq!(sum(Row(row.0)), row.get("busy_ns"));
        assert_eq!(sum(Row(&row.0["max_poll_split"])), row.get("max_poll_ns"));
        assert!(row.get("blocked_ns") >= 200 * MS, "{}", row.0);
        let report = why(&run, &["run.ticks"]);
        assert_eq!(finding(&report, "blocking_poll")["row"], "e2e/handle");
        assert_has(&finding(&report, "blocking_poll")["text"], "a sleep");
    }
}

#[test]
fn a_task_that_hangs_until_the_runtime_ends_is_stuck() {
    #[profile(name = "reply", fields(id))]
    async fn reply(id: u64) {
        if id == 13 {
            std::future::pending().await
        }
    }
    let subject = subject!(|| {
        let _session = start();
        let runtime = runtime();
        (0..50).for_each(|id| _ = runtime.spawn(reply(id)));
        // A server's last `accept` is no fault.
        let accept = |id| {
            async move {
                if id == 49 {
                    std::future::pending().await
                }
            }
            .profiled(tickscope::site!("accept"))
        };
        (0..50).for_each(|id| _ = runtime.spawn(accept(id)));
        sleep_ms(1500);
    });
    for run in MODES.map(|mode| subject.env("TICKSCOPE_MODE", mode).start()) {
        let report = why(&run.succeeded(), &["run.ticks"]);
        assert_has(&finding(&report, "stuck")["text"], "reply (id=13) had not ended");
        assert!(!report.to_string().contains("call of accept"), "{report:#}");
    }
}

#[test]
fn a_runtime_has_counters_and_its_tasks_have_places() {
    let subject = subject!(|| {
        let _session = start();
        drop(tickscope::tokio::watch());
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let (_inside, _watch) = (runtime.enter(), tickscope::tokio::watch());
        let seen = |name: &str, value: f64| {
            let is_it = |it: &tickscope::CounterStats| it.name == name && it.max >= value;
            eventually(name, || tickscope::stats().counters().iter().any(is_it).then_some(()));
        };
        seen("parked time", 100.0);
        let ((release, held), (began, has_begun)) =
            (std::sync::mpsc::channel(), std::sync::mpsc::channel());
        let first = tickscope::tokio::spawn(async move { (began.send(()), held.recv()).1 });
        has_begun.recv().unwrap();
        let (line, queued) = (line!(), [(); 7].map(|()| tickscope::tokio::spawn(async {})));
        seen("queue depth", 7.0);
        sleep_ms(500);
        release.send(()).unwrap();
        runtime.block_on(first).unwrap().unwrap();
        queued.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        println!("{line}");
    });
    let run = subject.run();
    let table = run.table();
    let maxima =
        ["queue depth", "live tasks", "parked workers"].map(|name| table.counter(name).get("max"));
    assert_eq!(maxima, [7, 8, 1]);
    let (parked, whole) =
        (table.counter("parked time").get("last"), Row(&table.0).get("duration_ns") / 1_000_000);
    assert!((100..=whole - 450).contains(&parked), "{parked} of {whole}");
    assert_eq!(table.counts([&format!("task {}:{}", file!(), run.stdout().trim())]), [7]);
}
