//! The parser under Tracy's client. With no viewer attached, it keeps everything in memory.

mod workload;

fn main() {
    let _client = tracy_client::Client::start();
    let _viewer = tickscope_bench::TracyViewer::if_requested();
    workload::measure(|| ());
}
