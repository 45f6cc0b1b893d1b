//! hotpath, which makes only a table.

use tickscope_bench::{arguments, call_leaves, measure, work};

#[hotpath::measure]
#[inline(never)]
fn leaf(value: u64) -> u64 {
    work(value)
}

#[hotpath::measure]
fn parent() {
    call_leaves(leaf);
}

fn main() {
    let _report = hotpath::HotpathGuardBuilder::new("main").output_path("report.txt").build();
    measure(arguments().1, parent);
}
