//! Records a little of everything. The stored captures in `tests/data` come from it.
//! Usage: `sample STEPS [abort]`.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{env, process, thread};

use tickscope::{Device, Domain, MarkerScope, Operand, counter, frame, marker, op, profile, scope};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: tickscope::Allocator = tickscope::Allocator::system();

#[profile(fields(depth), budget = "1h")]
fn recurse(depth: u32) {
    if depth > 0 {
        recurse(depth - 1);
    }
}

#[profile(api)]
fn allocate() -> Vec<u8> {
    vec![1; 100_000]
}

#[profile]
async fn yield_once(meanwhile: impl FnOnce()) {
    let mut meanwhile = Some(meanwhile);
    poll_fn(|_| meanwhile.take().map(|run| run()).map_or(Poll::Ready(()), |()| Poll::Pending))
        .await;
}

fn finish(future: impl Future) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}

fn step(number: u64) {
    frame!("step");
    let describe = |id: u64| Operand::new(id, &[2, 3]);
    op!("MUL", name = "first", with = describe, inputs = [1, 2], output = 3, ());
    op!("ADD", name = "second", with = describe, inputs = [3, 1], output = 4, ());
    counter!("level", number as f64 - 1.5);
    marker!("mark", text = "é\"", is_odd = number % 2 == 1);
    recurse(2);
    drop(allocate());
    finish(yield_once(|| ()));
    tracing::info_span!("span", number).in_scope(|| tracing::info!("event"));
    tracing::info_span!("bare span").in_scope(|| tracing::info_span!("inner span").in_scope(|| ()));
    let (io, early) = (Domain::new("io"), tickscope::guard!("early"));
    let (task, flow, late) =
        (io.task("task").start(), io.flow("flow").start(), tickscope::guard!("late"));
    drop(early);
    drop(late);
    thread::spawn(move || drop((task, flow))).join().unwrap();
    io.counter("depth").with_unit("requests").add(2);
    io.marker("checkpoint").mark(MarkerScope::Global);
}

fn main() {
    let _session = tickscope::init();
    tracing_subscriber::registry().with(tickscope::layer()).init();
    scope!("main");
    let _weights = Device::new("pool").allocated("weights", 1000, 1024);
    let _job = Domain::new("io").task("job").start();
    // Inside a poll and a span, so that a checkpoint has those too.
    finish(yield_once(|| {
        let _span = tracing::info_span!("outer span").entered();
        for number in 0..env::args().nth(1).and_then(|steps| steps.parse().ok()).unwrap() {
            // Each step is then a round of the collector, but the last is only in the pool.
            thread::sleep(Duration::from_millis(80));
            step(number);
        }
        if env::args().any(|argument| argument == "abort") {
            process::abort();
        }
        tickscope::snapshot().unwrap();
    }));
}
