//! Tokio with `--cfg tokio_unstable` and its feature `tracing`, under which every task is a span.

use std::fs;
use std::future::pending;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickscope_e2e::{MODES, MS, Row, Subject, Table, eventually, profiled, sleep_ms};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, yield_now};
use tracing::{Instrument, info_span};

use crate::install;

/// Keeps Tokio's tasks, and leaves out its timers, locks, wakers and worker threads.
const FILTER: &str = "-runtime,-tokio,tokio::task,-tokio::task::*";

fn runtime(workers: usize) -> Runtime {
    install();
    Builder::new_multi_thread().worker_threads(workers).enable_time().build().unwrap()
}

fn spawn(name: &str, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::task::Builder::new().name(name).spawn(task).unwrap()
}

/// The row of tasks. Worker threads and `spawn_blocking` have a row of this name in another domain.
fn tasks(table: &Table) -> Row<'_> {
    let is_it = |row: &&Value| row["domain"] == "tokio::task" && row["name"] == "runtime.spawn";
    Row(table.rows().iter().find(is_it).unwrap())
}

fn task<'a>(table: &'a Table, name: &str) -> Row<'a> {
    tasks(table).group(json!({"task.name": name}))
}

/// The program in each mode, with the manual's filter and with none.
fn in_every_way(subject: &Subject) -> impl Iterator<Item = Subject> {
    let modes = MODES.into_iter().map(|mode| subject.env("TICKSCOPE_MODE", mode));
    modes.flat_map(|subject| [subject.env("TICKSCOPE_FILTER", FILTER), subject])
}

#[test]
fn tasks_are_grouped_by_their_names_or_else_by_their_places() {
    let subject = profiled!(|| {
        runtime(2).block_on(async {
            let work = |turns| async move {
                for _ in 0..turns {
                    sleep_ms(2);
                    yield_now().await;
                }
            };
            let mut all: Vec<_> = (0..3).map(|_| spawn("indexer", work(4))).collect();
            all.extend((0..5).map(|_| tokio::spawn(work(1))));
            println!("{}", line!() - 1);
            for task in all {
                task.await.unwrap();
            }
        })
    });
    for subject in in_every_way(&subject) {
        let run = subject.run();
        let (table, line) = (run.table(), run.stdout().trim().parse::<u32>().unwrap());
        let named = task(table.assert_healthy(), "indexer");
        let unnamed = tasks(&table).group(json!({"loc.file": file!(), "loc.line": line}));
        // Besides its turns, a task has a last poll, and an entry in which it is dropped.
        assert_eq!(["count", "polls"].map(|key| named.get(key)), [3, 3 * (4 + 2)]);
        assert_eq!(["count", "polls"].map(|key| unnamed.get(key)), [5, 5 * (1 + 2)]);
        assert!(named.get("busy_ns") >= 24 * MS && unnamed.get("busy_ns") >= 10 * MS);
        assert!(named.get("p90_poll_ns") >= 2 * MS * 99 / 100);
    }
}

#[test]
fn the_manuals_filter_leaves_only_tasks_of_tokios_rows() {
    let subject = profiled!(|| {
        runtime(1).block_on(async {
            let nap = tokio::time::sleep(Duration::from_millis(1));
            spawn("napper", nap.instrument(info_span!("nap"))).await.unwrap();
        })
    });
    assert!(subject.run().table().names().contains(&"runtime.resource"));
    let table = subject.env("TICKSCOPE_FILTER", FILTER).run().table();
    let mut names = table.names();
    names.sort_unstable();
    assert_eq!(names, ["nap", "runtime.spawn"]);
}

/// On one worker, `hog` wakes `starved` and then keeps the thread for 80 ms. It prints an upper bound on
/// that wait.
fn starvation() {
    runtime(1).block_on(async {
        let ((wake, woken), (waits, is_waiting)) = (oneshot::channel(), oneshot::channel());
        let query = async {
            waits.send(()).unwrap();
            let since: Instant = woken.await.unwrap();
            println!("{}", since.elapsed().as_nanos());
        };
        let starved = spawn("starved", async {
            query.instrument(info_span!("query")).await;
            async {}.instrument(info_span!("reply")).await;
        });
        is_waiting.await.unwrap();
        // Waiting for a peer is no wake delay.
        sleep_ms(40);
        let hog = spawn("hog", async {
            yield_now().await;
            wake.send(Instant::now()).unwrap();
            sleep_ms(80);
        });
        hog.await.and(starved.await).unwrap();
    });
}

#[test]
fn a_starved_task_and_the_span_that_waited_in_it_have_the_wake_delay() {
    let subject = profiled!(starvation);
    for subject in in_every_way(&subject) {
        let run = subject.run();
        let (table, bound) = (run.table(), run.stdout().trim().parse::<u64>().unwrap());
        let (starved, query) = (task(&table, "starved"), table.row("query"));
        let delay = query.get("wake_delay_ns");
        assert!((80 * MS..=bound + bound / 100).contains(&delay), "{delay} against {bound}");
        assert!(starved.get("max_wake_delay_ns") >= delay);
        assert!(task(&table, "hog").get("max_poll_ns") >= 80 * MS);
        // It began after the wait.
        assert_eq!(table.row("reply").0["wake_delay_ns"], Value::Null);
    }
}

#[test]
fn a_poll_over_its_budget_gets_a_snapshot_that_names_the_task() {
    let run = profiled!(starvation)
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_FILTER", FILTER)
        .env("TICKSCOPE_BUDGET", "*/runtime.spawn{kind=task}=poll:70ms")
        .run();
    let message = run.said("a poll of tokio::task/runtime.spawn took");
    assert!(message.contains("task.name=hog"), "{message}");
    assert!(task(&run.table_of("run.snapshot-1.ticks"), "hog").get("max_poll_ns") >= 80 * MS);
}

#[test]
fn guards_across_await_keep_their_times_on_whichever_thread_they_end() {
    const CALLS: u64 = 24;
    let subject = profiled!(|| {
        runtime(3).block_on(async {
            let call = |number| async move {
                let (span, started) = (info_span!(target: "app", "guarded"), Instant::now());
                let guard = span.enter();
                // Each ends after the one before it, and keeps a worker busy so that others move.
                tokio::time::sleep(Duration::from_millis(20 + number)).await;
                sleep_ms(2);
                drop(guard);
                started.elapsed().as_nanos()
            };
            let mut sum = 0;
            for task in (0..CALLS).map(|number| tokio::spawn(call(number))).collect::<Vec<_>>() {
                sum += task.await.unwrap();
            }
            println!("{sum}");
        })
    });
    for subject in in_every_way(&subject) {
        let run = subject.run();
        let (table, bound) = (run.table(), run.stdout().trim().parse::<u64>().unwrap());
        let guarded = table.row("guarded");
        assert_eq!([guarded.get("count"), table.health("unfinished")], [CALLS, 0]);
        let least: u64 = (0..CALLS).map(|number| (22 + number) * MS).sum();
        let total = guarded.get("total_ns");
        assert!((least..=bound + bound / 100).contains(&total), "{total} against {bound}");
        assert!(run.stacks().iter().all(|stack| stack.matches("guarded").count() <= 1));
        let notes = table.0["health"]["notes"].as_array().unwrap().iter();
        assert_eq!(notes.filter(|note| note.as_str().unwrap().contains("app/guarded")).count(), 1);
    }
}

#[test]
fn a_task_that_never_ends_shows_its_work_so_far_through_ctl() {
    let subject = profiled!(|| {
        runtime(1).block_on(async {
            spawn("actor", async {
                for _ in 0..3 {
                    sleep_ms(20);
                    yield_now().await;
                }
                fs::write("idle", "").unwrap();
                pending().await
            });
            pending::<()>().await
        })
    })
    .env("TICKSCOPE_CONTROL", "on");
    for subject in in_every_way(&subject) {
        let run = subject.start();
        let pid = run.wait_for("idle").pid().to_string();
        let stats = || Table::parse(&run.cli(&["ctl", &pid, "stats", "format=json"]).stdout());
        let first = stats();
        let actor = task(&first, "actor");
        assert_eq!(["count", "unfinished", "polls"].map(|key| actor.get(key)), [0, 1, 4]);
        assert!(actor.get("busy_ns") >= 60 * MS && actor.get("max_poll_ns") >= 20 * MS);
        assert!(actor.get("oldest_open_ns") >= actor.get("busy_ns"));
        eventually("the task to age while it does nothing", || {
            let idle_for = |row: &Row| row.get("oldest_open_ns") - row.get("busy_ns");
            (idle_for(&task(&stats(), "actor")) > idle_for(&actor) + 50 * MS).then_some(())
        });
    }
}
