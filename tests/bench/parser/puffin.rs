//! The parser under puffin, with a frame for each pass, kept in memory unpacked. It also prints how many
//! scopes the frames hold.

mod workload;

use std::sync::mpsc;

use puffin::GlobalProfiler;

fn main() {
    let (sender, frames) = mpsc::channel();
    GlobalProfiler::lock().add_sink(Box::new(move |frame| _ = sender.send(frame)));
    puffin::set_scopes_on(true);
    workload::measure(|| GlobalProfiler::lock().new_frame());
    println!("{}", frames.try_iter().map(|frame| frame.meta().num_scopes).sum::<usize>());
}
