//! What no profiler can beat: two clock reads and one 16-byte store. Also the call with neither.

use std::cell::Cell;

use tickscope_bench::{arguments, call_leaves, counter, measure, measure_on_two_threads, work};

const SLOTS: usize = 4096;

thread_local! {
    static NEXT: Cell<usize> = const { Cell::new(0) };
    static RING: [Cell<[u64; 2]>; SLOTS] = const { [const { Cell::new([0; 2]) }; SLOTS] };
}

#[inline(never)]
fn timed(value: u64) -> u64 {
    let start = counter();
    let result = work(value);
    let pair = [start, counter()];
    RING.with(|ring| ring[NEXT.replace(NEXT.get() + 1) % SLOTS].set(pair));
    result
}

#[inline(never)]
fn bare(value: u64) -> u64 {
    work(value)
}

fn main() {
    match arguments() {
        (variant, scopes) if variant == "bare" => measure(scopes, || call_leaves(bare)),
        (variant, scopes) if variant == "two threads" => {
            measure_on_two_threads(scopes, || call_leaves(timed))
        }
        (_, scopes) => measure(scopes, || call_leaves(timed)),
    }
    RING.with(|ring| _ = std::hint::black_box(ring));
}
