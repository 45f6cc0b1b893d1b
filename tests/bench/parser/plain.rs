//! The parser with no profiler.

mod workload;

fn main() {
    workload::measure(|| ());
}
