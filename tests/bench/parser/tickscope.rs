//! The parser under tickscope. `TICKSCOPE` chooses the outputs.

mod workload;

fn main() {
    let _session = tickscope::init();
    workload::measure(|| ());
}
