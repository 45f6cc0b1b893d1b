//! tickscope's attribute. `TICKSCOPE` chooses the outputs.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use tickscope::{Operand, op, profile};
use tickscope_bench::{
    CALLS_PER_PARENT, arguments, call_leaves, measure, measure_on_two_threads, work,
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

/// A random call tree over 64 functions, each of which works for up to a few microseconds.
struct Tree {
    random: fastrand::Rng,
    scopes_left: u64,
}

macro_rules! functions {
    ($($row:literal)*) => { [$(functions!($row: "0" "1" "2" "3" "4" "5" "6" "7")),*] };
    ($row:literal: $($column:literal)*) => {
        [$(|tree: &mut Tree, depth| {
            tickscope::scope!(concat!("f", $row, $column));
            tree.descend(depth);
        }),*]
    };
}

impl Tree {
    fn call(&mut self, depth: u32) {
        type Function = fn(&mut Tree, u32);
        const FUNCTIONS: [[Function; 8]; 8] = functions!("0" "1" "2" "3" "4" "5" "6" "7");
        self.scopes_left -= 1;
        FUNCTIONS[self.random.usize(..8)][self.random.usize(..8)](self, depth);
    }

    fn work(&mut self) {
        (0..1u64 << self.random.u32(..12)).for_each(|step| _ = black_box(step));
    }

    fn descend(&mut self, depth: u32) {
        self.work();
        for _ in 0..if depth < 12 { self.random.u32(..4) } else { 0 } {
            if self.scopes_left > 0 {
                self.call(depth + 1);
                self.work();
            }
        }
    }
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
        "operator" => measure(scopes, || parent(operator)),
        "poll" => measure(scopes, || {
            let mut task = pin!(task());
            while !poll_once(task.as_mut()) {}
        }),
        "tree" => {
            let mut tree = Tree { random: fastrand::Rng::with_seed(1), scopes_left: scopes };
            measure(CALLS_PER_PARENT, || {
                while tree.scopes_left > 0 {
                    tree.call(0);
                }
            });
        }
        "empty" => {
            drop(session);
            println!("{}", started.elapsed().as_nanos());
        }
        other => panic!("no variant {other}"),
    }
}
