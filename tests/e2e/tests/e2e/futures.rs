//! Async calls, on real executors and polled by hand.

use std::future::{pending, poll_fn, ready};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{panic, thread};

use futures::FutureExt as _;
use futures::executor::{LocalPool, block_on};
use futures::future::{BoxFuture, join_all};
use futures::task::LocalSpawnExt;
use serde_json::json;
use tickscope::{FutureExt, guard, profile, scope, site};
use tickscope_e2e::{MS, Trace, profiled, sleep_ms, subject};

use crate::leaves;

pub(crate) fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_all().build().unwrap()
}

/// It has no I/O driver, whose `log` events would be recorded too.
pub(crate) fn timer_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_time().build().unwrap()
}

/// Is pending at least once, even if the thread is descheduled until the time has passed.
pub(crate) async fn pause(milliseconds: u64) {
    let mut sleep = pin!(tokio::time::sleep(Duration::from_millis(milliseconds)));
    let mut is_first = true;
    poll_fn(|context| match (std::mem::take(&mut is_first), sleep.as_mut().poll(context)) {
        (true, Poll::Ready(())) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        (_, poll) => poll,
    })
    .await;
}

/// Is pending once, on any executor.
pub(crate) async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

pub(crate) fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[profile(fields(milliseconds))]
async fn child(milliseconds: u64) {
    pause(milliseconds).await;
}

#[test]
fn concurrent_calls_each_have_a_lifetime_and_their_parent_only_its_own() {
    #[profile]
    async fn parent() {
        // Whenever one timer fires, `join_all` polls every child that is left.
        let polls = &std::cell::Cell::new(0);
        let counted = |_| {
            let mut child = Box::pin(child(30));
            poll_fn(move |context| {
                polls.set(polls.get() + 1);
                child.as_mut().poll(context)
            })
        };
        join_all((0..10).map(counted)).await;
        println!("{}", polls.get());
    }
    let run = profiled!(|| runtime().block_on(parent())).run();
    let (table, trace) = (run.table(), run.trace());
    let (parent, child) = (table.assert_healthy().row("parent"), table.row("child"));
    assert_eq!(
        (&child.0["kind"], child.get("count"), child.get("polls")),
        (&json!("async"), 10, run.stdout().trim().parse().unwrap())
    );
    assert!(child.get("min_ns") >= 30 * MS && child.get("total_ns") >= 300 * MS);
    assert!(parent.get("total_ns") >= child.get("max_ns"));
    assert_eq!(parent.get("self_ns") + child.get("busy_ns"), parent.get("busy_ns"));

    let lifetimes = trace.events("b", "child");
    let ids: std::collections::BTreeSet<_> =
        lifetimes.iter().map(|event| event["id"].as_u64()).collect();
    assert_eq!((ids.len(), &lifetimes[0]["args"]["milliseconds"]), (10, &json!(30)));
}

#[test]
fn a_task_polled_on_many_threads_is_one_call() {
    #[profile]
    async fn task() {
        for _ in 1..200 {
            leaves(1);
            yield_once().await;
        }
    }
    let run = profiled!(|| {
        let mut task = Box::pin(task());
        while !thread::scope(|threads| threads.spawn(|| poll_once(task.as_mut())).join().unwrap()) {
        }
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let (row, polls) = (table.assert_healthy().row("task"), trace.events("X", "task (poll)"));
    assert_eq!((row.get("count"), row.get("polls"), polls.len()), (1, 200, 200));
    let busy: u64 =
        polls.iter().map(|poll| Trace::extent(poll)).map(|(start, end)| end - start).sum();
    assert_eq!(row.get("busy_ns"), busy);
    assert_eq!(row.get("total_ns"), Trace::extent(polls[199]).1 - Trace::extent(polls[0]).0);
    assert!(
        trace
            .events("X", "leaf")
            .iter()
            .zip(&polls)
            .all(|(leaf, poll)| Trace::is_inside(leaf, poll))
    );
    assert_eq!(trace.events("M", "thread_name").len(), 200);
}

#[test]
fn many_tasks_on_a_work_stealing_runtime_add_up() {
    #[profile]
    async fn request(steps: u64) {
        for _ in 0..steps {
            tokio::task::yield_now().profiled(site!(domain: "runtime", "yield")).await;
        }
    }
    let run = profiled!(|| {
        runtime()
            .block_on(async { join_all((0..20_000).map(|n| tokio::spawn(request(n % 5)))).await });
    })
    .env("TICKSCOPE_BUFFER", "256KiB")
    .run();
    let table = run.table();
    assert_eq!(table.assert_healthy().counts(["request", "yield"]), [20_000, 40_000]);
    assert_eq!(
        [table.row("request").get("polls"), table.row("yield").get("polls")],
        [60_000, 80_000]
    );
}

#[async_trait::async_trait]
trait Service {
    async fn under(&self, _: u8);
    async fn over(&mut self);
}

struct Plain;
struct Marked;

#[async_trait::async_trait]
impl Service for Plain {
    #[profile]
    async fn under(&self, _: u8) {
        pause(20).await;
    }

    async fn over(&mut self) {}
}

#[profile]
#[async_trait::async_trait]
impl Service for Marked {
    #[profile(skip)]
    async fn under(&self, _: u8) {}

    async fn over(&mut self) {
        pause(20).await;
    }
}

#[profile]
fn opaque_block() -> impl Future<Output = ()> + Send {
    async { pause(20).await }
}

#[profile(fields(early))]
fn opaque_call(early: bool) -> impl Future<Output = ()> {
    if early {
        return pause(20);
    }
    pause(20)
}

#[profile]
fn boxed(early: bool) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    sleep_ms(10);
    if early {
        return Box::pin(pause(10));
    }
    Box::pin(async { pause(10).await })
}

#[profile]
fn aliased<'a>() -> BoxFuture<'a, ()> {
    pause(20).boxed()
}

type Answer = Pin<Box<dyn Future<Output = ()>>>;

#[profile]
#[rustfmt::skip]
#[allow(clippy::needless_return, reason = "the spelling is what is tested")]
fn own_alias() -> Answer {
    return Box::pin(async move { pause(20).await },);
}

#[test]
fn every_way_to_return_a_future_is_timed_to_its_end() {
    let run = profiled!(|| {
        runtime().block_on(async {
            Plain.under(0).await;
            Marked.under(0).await;
            Plain.over().await;
            Marked.over().await;
            opaque_block().await;
            aliased().await;
            own_alias().await;
            for early in [true, false] {
                opaque_call(early).await;
                boxed(early).await;
            }
        });
    })
    .run();
    let table = run.table();
    let names = [
        "Plain::under",
        "Marked::over",
        "opaque_block",
        "aliased",
        "own_alias",
        "opaque_call",
        "boxed",
    ];
    assert_eq!(
        (table.assert_healthy().counts(names), table.rows().len()),
        ([1, 1, 1, 1, 1, 2, 2], 7)
    );
    for row in names.map(|name| table.row(name)) {
        assert!(
            row.get("min_ns") >= 20 * MS && row.get("polls") == 2 * row.get("count"),
            "{row:?}"
        );
    }
    assert!(
        table.row("boxed").get("busy_ns") >= 20 * MS,
        "what runs before the future is busy time"
    );
    assert_eq!(run.trace().events("b", "opaque_call")[0]["args"]["early"], true);
}

#[test]
fn cancelled_panicked_and_pending_calls_are_marked() {
    let run = profiled!(|| {
        drop(pending::<()>().profiled(site!("never polled")));
        let mut cancelled = Box::pin(pending::<()>().profiled(site!("cancelled")));
        poll_once(cancelled.as_mut());
        thread::spawn(|| drop(cancelled)).join().unwrap();
        panic::catch_unwind(|| {
            block_on(async { panic!("on purpose") }.profiled(site!("panicked")))
        })
        .unwrap_err();
        poll_once(Pin::new(Box::leak(Box::new(pending::<()>().profiled(site!("pending"))))));
        block_on(ready(()).profiled(site!("finished")));
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let figures = |name| ["count", "cancelled", "unfinished"].map(|key| table.row(name).get(key));
    assert_eq!(
        ["cancelled", "panicked", "pending", "finished"].map(figures),
        [[1, 1, 0], [1, 1, 0], [0, 0, 1], [1, 0, 0]]
    );
    assert_eq!(table.rows().len(), 4);
    assert_eq!(
        [
            &trace.only("b", "cancelled")["args"]["cancelled"],
            &trace.only("b", "pending")["args"]["unfinished"]
        ],
        [true; 2]
    );
}

async fn holds_a_guard() {
    let held = guard!("held");
    scope!("also held");
    yield_once().await;
    leaves(1);
    drop(held);
    yield_once().await;
}

fn beside_another_task(task: impl Future<Output = ()> + 'static) {
    let mut pool = LocalPool::new();
    pool.spawner().spawn_local(task).unwrap();
    let other = async {
        scope!("other task");
        sleep_ms(30);
    };
    pool.spawner().spawn_local(other).unwrap();
    pool.run();
}

#[test]
fn a_guard_held_across_await_is_suspended_between_polls() {
    let run = profiled!(|| {
        scope!("executor");
        beside_another_task(holds_a_guard().profiled(site!("task")));
        let mut cancelled = pin!(holds_a_guard().profiled(site!("task")));
        poll_once(cancelled.as_mut());
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    assert_eq!(
        table.counts(["held", "also held", "other task", "executor", "task"]),
        [2, 2, 1, 1, 2]
    );
    assert_eq!(table.health("unfinished"), 0);
    assert!(table.row("held").get("total_ns") <= table.row("task").get("busy_ns"));
    let pieces = trace.events("X", "held");
    assert!(
        pieces.len() == 3
            && !pieces.iter().any(|piece| Trace::is_inside(trace.only("X", "other task"), piece))
    );
    assert!(Trace::is_inside(trace.only("X", "leaf"), pieces[1]));
}

#[test]
fn outside_a_profiled_future_a_guard_held_across_await_is_a_warning() {
    let task = |name: &'static str| async move {
        scope!("held", name);
        yield_once().await;
    };
    let run = profiled!(move || drop(block_on(join_all([task("first"), task("second")]))))
        .outputs("table")
        .run();
    assert!(run.stderr().contains("1 scope was misnested"));
}

#[test]
fn async_recursion_counts_once_in_the_total() {
    #[profile]
    async fn tree(depth: u32) {
        match depth {
            0 => pause(5).await,
            _ => drop(join_all([Box::pin(tree(depth - 1)), Box::pin(tree(depth - 1))]).await),
        }
    }
    let table = profiled!(|| runtime().block_on(tree(3))).run().table();
    assert_eq!(table.row("tree").get("busy_ns"), table.row("tree").get("self_ns"));
    assert_eq!(
        [table.row("tree").get("count"), table.row("tree").get("total_ns")],
        [15, table.row("tree").get("max_ns")]
    );
}

#[test]
fn wake_delay_tells_a_starved_executor_from_a_slow_peer() {
    let subject = profiled!(|| {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let mut task = pin!(receiver.profiled(site!("task")));
        poll_once(task.as_mut());
        sleep_ms(60);
        sender.send(()).unwrap();
        sleep_ms(20);
        assert!(poll_once(task));
        block_on(yield_once().profiled(site!("still woken")));
    });
    assert_eq!(subject.run().table().row("task").get("wake_delay_ns"), 0);
    let table = subject.env("TICKSCOPE_WAKE_DELAY", "on").run().table();
    let task = table.row("task");
    assert!(
        (20 * MS..=task.get("total_ns") - 60 * MS).contains(&task.get("wake_delay_ns")),
        "{task:?}"
    );
    assert_eq!(table.row("still woken").get("polls"), 2);
}

#[test]
fn a_call_that_spans_sessions_shows_in_each_as_far_as_it_ran() {
    let run = subject!(|| {
        let mut task =
            pin!(async { (yield_once().await, yield_once().await) }.profiled(site!("task")));
        poll_once(task.as_mut());
        for is_last in [false, true] {
            let _session = tickscope::init();
            assert_eq!(poll_once(task.as_mut()), is_last);
        }
    })
    .outputs("{session}.ticks")
    .run();
    assert_eq!(run.table_of("1.ticks").row("task").get("unfinished"), 1);
    assert_eq!(run.table_of("2.ticks").assert_healthy().row("task").get("polls"), 1);
}

#[test]
fn a_guard_that_a_future_returns_runs_on() {
    #[profile]
    async fn open() -> tickscope::Guard {
        guard!("held")
    }
    let table = profiled!(|| {
        let _held = block_on(open());
        sleep_ms(20);
    })
    .run()
    .table();
    assert!(table.row("held").get("total_ns") >= 20 * MS && table.health("misnested") == 1);
}
