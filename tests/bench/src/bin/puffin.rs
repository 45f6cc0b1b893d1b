//! puffin, with every frame kept in memory, unpacked.

use std::sync::{Arc, Mutex};

use tickscope_bench::{arguments, call_leaves, measure, work};

#[inline(never)]
fn leaf(value: u64) -> u64 {
    puffin::profile_scope!("leaf");
    work(value)
}

fn main() {
    let frames = Arc::new(Mutex::new(Vec::new()));
    puffin::GlobalProfiler::lock()
        .add_sink(Box::new(move |frame| frames.lock().unwrap().push(frame)));
    puffin::set_scopes_on(true);
    measure(arguments().1, || {
        {
            puffin::profile_scope!("parent");
            call_leaves(leaf);
        }
        puffin::GlobalProfiler::lock().new_frame();
    });
}
