//! Tracy's client. With no viewer attached, it keeps everything in memory.

use tickscope_bench::{TracyViewer, arguments, call_leaves, measure, work};

#[inline(never)]
fn leaf(value: u64) -> u64 {
    let _zone = tracy_client::span!("leaf");
    work(value)
}

fn main() {
    let _client = tracy_client::Client::start();
    let _viewer = TracyViewer::if_requested();
    measure(arguments().1, || {
        let _zone = tracy_client::span!("parent");
        call_leaves(leaf);
    });
}
