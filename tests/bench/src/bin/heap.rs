//! One allocation and its free: from the system's allocator, and through the counting wrapper.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use tickscope::{Allocator, scope};
use tickscope_bench::{arguments, call_leaves, measure};

#[inline(never)]
fn allocate_and_free(allocator: &impl GlobalAlloc, value: u64) -> u64 {
    let layout = Layout::new::<[u64; 8]>();
    // SAFETY: the layout is not empty, and the memory is freed with it, unused.
    unsafe { allocator.dealloc(black_box(allocator.alloc(layout)), layout) };
    value
}

fn run(allocator: &impl GlobalAlloc, has_own_scope: bool, count: u64) {
    let in_own_scope = |value| {
        scope!("leaf");
        allocate_and_free(allocator, value)
    };
    measure(count, || {
        scope!("parent");
        if has_own_scope {
            call_leaves(in_own_scope)
        } else {
            call_leaves(|value| allocate_and_free(allocator, value))
        }
    });
}

fn main() {
    let (variant, count) = arguments();
    let _session = tickscope::init();
    if variant.starts_with("counted") {
        run(&Allocator::system(), variant.ends_with("scoped"), count);
    } else {
        run(&System, variant.ends_with("scoped"), count);
    }
}
