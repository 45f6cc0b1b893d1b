//! tickscope's attribute. `TICKSCOPE` chooses the outputs.

use std::future::poll_fn;
use std::hint::black_box;
use std::path::Path;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Instant;
use std::{env, fs};

use tickscope::{Operand, op, profile, scope};
use tickscope_bench::tree::{Functions, Tree, Work};
use tickscope_bench::{
    CALLS_PER_PARENT, arguments, call_leaves, functions, measure, measure_on_two_threads, work,
};

#[profile]
#[inline(never)]
fn leaf(value: u64) -> u64 {
    work(value)
}

#[profile]
#[inline(never)]
fn other_leaf(value: u64) -> u64 {
    work(value)
}

#[profile(fields(value, half = value / 2))]
#[inline(never)]
fn leaf_with_fields(value: u64) -> u64 {
    work(value)
}

#[inline(never)]
fn counter(value: u64) -> u64 {
    tickscope::counter!("level", value);
    work(value)
}

/// Describes its operands as a tensor library would, from an address and a shape.
#[inline(never)]
fn operator(value: u64) -> u64 {
    let describe =
        |id: u64| Operand::new(black_box(0x7f00_0000_0000 + 64 * id), black_box(&[576, 64]));
    op!(
        "MUL_MAT",
        name = "Qcur",
        with = describe,
        inputs = [value, value / 2],
        output = value + 1,
        work(value)
    )
}

#[profile]
fn parent(leaf: impl Fn(u64) -> u64) {
    call_leaves(leaf);
}

#[profile]
async fn task() {
    let mut left = CALLS_PER_PARENT;
    poll_fn(|_| {
        left -= 1;
        if black_box(left) == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[inline(never)]
fn poll_once(task: Pin<&mut impl Future>) -> bool {
    task.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

const TREE: Functions = functions!(scope);

/// Prints the CPU time of the collector, in nanoseconds, once it has counted all of `scopes`.
fn print_collector_cpu(scopes: u64) {
    let counted: u64 = tickscope::stats().rows().iter().map(|row| row.count).sum();
    assert!(counted >= scopes, "only {counted} of {scopes} scopes were counted");
    let read = |thread: &Path, name| fs::read_to_string(thread.join(name)).unwrap_or_default();
    let collector = fs::read_dir("/proc/self/task")
        .expect("Linux lists the threads")
        .map(|thread| thread.expect("a thread has a folder").path())
        .find(|thread| read(thread, "comm") == "tickscope\n")
        .expect("a session has a collector");
    let times = read(&collector, "schedstat");
    println!("{}", times.split_whitespace().next().expect("the kernel keeps CPU times"));
}

fn main() {
    let (variant, scopes) = arguments();
    let started = Instant::now();
    let session = tickscope::init();
    match variant.as_str() {
        "scope" => measure(scopes, || parent(leaf)),
        "two threads" => measure_on_two_threads(scopes, || parent(leaf)),
        "in turn" => measure(scopes, || {
            parent(|value| if value % 2 == 0 { leaf(value) } else { other_leaf(value) })
        }),
        "fields" => measure(scopes, || parent(leaf_with_fields)),
        "counter" => measure(scopes, || parent(counter)),
        "operator" => measure(scopes, || parent(operator)),
        "poll" => measure(scopes, || {
            let mut task = pin!(task());
            while !poll_once(task.as_mut()) {}
        }),
        "tree" => Tree::measure(&TREE, Work::Random, scopes),
        "nested" => Tree::measure(&TREE, Work::None, scopes),
        "empty" => {
            drop(session);
            println!("{}", started.elapsed().as_nanos());
        }
        other => panic!("no variant {other}"),
    }
    if env::var("TICKSCOPE_MODE").is_ok_and(|mode| mode == "summary") {
        print_collector_cpu(scopes);
    }
}
