//! Tracy's client with no viewer attached, so that it keeps everything in memory.

use tickscope_bench::{arguments, call_leaves, measure, work};

#[inline(never)]
fn leaf(value: u64) -> u64 {
    let _zone = tracy_client::span!("leaf");
    work(value)
}

fn main() {
    let _client = tracy_client::Client::start();
    measure(arguments().1, || {
        let _zone = tracy_client::span!("parent");
        call_leaves(leaf);
    });
}
