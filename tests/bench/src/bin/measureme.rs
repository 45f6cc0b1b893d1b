//! measureme, with its names registered beforehand.

use measureme::{EventId, Profiler, StringId};
use tickscope_bench::{arguments, call_leaves, measure, measure_on_two_threads, work};

#[inline(never)]
fn leaf(profiler: &Profiler, kind: StringId, id: EventId, value: u64) -> u64 {
    let _timer = profiler.start_recording_interval_event(kind, id, 1);
    work(value)
}

fn main() {
    let profiler = Profiler::new("profile").expect("the file can be made");
    let kind = profiler.alloc_string("scope");
    let [parent_id, leaf_id] =
        ["parent", "leaf"].map(|name| EventId::from_label(profiler.alloc_string(name)));
    let parent = || {
        let _timer = profiler.start_recording_interval_event(kind, parent_id, 1);
        call_leaves(|value| leaf(&profiler, kind, leaf_id, value));
    };
    match arguments() {
        (variant, scopes) if variant == "two threads" => measure_on_two_threads(scopes, parent),
        (_, scopes) => measure(scopes, parent),
    }
}
