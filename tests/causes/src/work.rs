//! Pieces that the programs are made of. None has an attribute.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use tokio::runtime::Builder;

pub fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

pub fn sleep(microseconds: u64) {
    thread::sleep(micros(microseconds));
}

pub async fn pause(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Computes for roughly this many microseconds, as part of its caller.
#[inline(always)]
pub fn compute(microseconds: u64) {
    let mut state = black_box(microseconds);
    for _ in 0..microseconds * 600 {
        state = (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}

pub fn cores() -> u64 {
    thread::available_parallelism().unwrap().get() as u64
}

/// Calls `work` this many `times` on each of `count` threads, with a number that is different for each call.
pub fn on_threads(count: u64, times: u64, work: impl Fn(u64) + Sync) {
    let work = &work;
    thread::scope(|threads| {
        for thread in 0..count {
            threads.spawn(move || (0..times).for_each(|time| work(thread * times + time)));
        }
    });
}

pub fn block_on(main: impl Future<Output = ()>) {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap().block_on(main);
}

/// The same as [`on_threads`], in tasks.
pub async fn in_tasks<F: Future<Output = ()> + Send + 'static>(
    count: u64,
    times: u64,
    work: fn(u64) -> F,
) {
    let spawn = |task| {
        tokio::spawn(async move {
            for time in 0..times {
                work(task * times + time).await;
            }
        })
    };
    for task in Vec::from_iter((0..count).map(spawn)) {
        task.await.unwrap();
    }
}

/// A socket whose other end answers each byte after this many microseconds.
pub fn peer(delay: u64) -> UnixStream {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    thread::spawn(move || {
        while theirs.read_exact(&mut [0]).is_ok() {
            sleep(delay);
            _ = theirs.write_all(&[0]);
        }
    });
    ours
}

pub fn ask(mut peer: &UnixStream) {
    peer.write_all(&[0]).unwrap();
    peer.read_exact(&mut [0]).unwrap();
}

/// The least, the median and the most.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|place| values[place])
}

/// Renders the manual's longest pages with pulldown-cmark.
pub fn render_markdown() {
    let pages = [
        include_str!("../../../docs/reference/results.md"),
        include_str!("../../../docs/reference/performance.md"),
    ];
    for page in pages {
        let mut html = String::with_capacity(2 * page.len());
        pulldown_cmark::html::push_html(
            &mut html,
            pulldown_cmark::Parser::new_ext(page, pulldown_cmark::Options::all()),
        );
        black_box(html);
    }
}
