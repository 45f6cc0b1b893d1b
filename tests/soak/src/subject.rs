//! The programs under test. Each prints numbers, one a line.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use tickscope::{profile, scope};

/// Scopes in one call of [`batch`].
pub const BATCH: u64 = 100;
/// Threads of a program that runs until it is killed.
pub const DOOMED_THREADS: u64 = 3;

#[profile]
fn leaf(value: u64) -> u64 {
    black_box(value)
}

/// How many values the field `shard` has.
pub const SHARDS: u64 = 16;

fn next_shard() -> u64 {
    static BATCHES: AtomicU64 = AtomicU64::new(0);
    BATCHES.fetch_add(1, Ordering::Relaxed) % SHARDS
}

/// Nine parents, each with ten leaves.
#[profile]
fn batch() {
    for _ in 0..9 {
        scope!("parent");
        (0..10).for_each(|value| _ = black_box(leaf(value)));
    }
}

/// A batch in one of several groups, and now and then a wait.
fn request() {
    let shard = next_shard();
    scope!("request", shard);
    batch();
    if shard == 0 && fastrand::u16(..1000) == 0 {
        thread::sleep(Duration::from_millis(1));
    }
}

fn print_peak_memory() {
    let status = fs::read_to_string("/proc/self/status").expect("this is Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("it has a peak");
    println!("{}", peak.trim_end_matches("kB").trim());
}

/// Prints the peak memory in KiB after a quarter of the steps, and after all.
fn in_quarters(steps: u64, step: impl Fn()) {
    (0..steps / 4).for_each(|_| step());
    print_peak_memory();
    (steps / 4..steps).for_each(|_| step());
    print_peak_memory();
}

/// Each thread notes in the file `progress` how many batches it has finished.
fn until_killed(batch: fn()) {
    let progress = &File::create("progress").expect("the folder is writable");
    thread::scope(|threads| {
        for place in 0..DOOMED_THREADS {
            threads.spawn(move || {
                for finished in 1u64.. {
                    batch();
                    progress
                        .write_all_at(&finished.to_le_bytes(), 8 * place)
                        .expect("there is room");
                }
            });
        }
    });
}

/// Fills the disk after a third of the batches, and frees it again after two thirds.
fn through_a_full_disk(batches: u64) {
    let third = || (0..batches / 3).for_each(|_| batch());
    third();
    let filler = File::create("filler").expect("the folder is writable");
    // Again and again, since the profiler frees room of its own.
    for _ in 0..batches / 3 {
        while filler
            .write_all_at(&[0; 4096], filler.metadata().expect("it has a size").len())
            .is_ok()
        {}
        batch();
    }
    filler.set_len(0).expect("a file can shrink");
    third();
    (0..batches % 3).for_each(|_| batch());
}

pub fn run(name: &str, scopes: u64) {
    let _session = tickscope::init();
    let batch = if std::env::var_os("TICKSCOPE_BY").is_some() { request } else { batch };
    let batches = scopes / BATCH;
    match name {
        "steady" => in_quarters(batches, batch),
        "churn" => in_quarters(batches, || {
            thread::spawn(batch).join().expect("it does not panic");
            thread::sleep(Duration::from_micros(100));
        }),
        "crowd" => thread::scope(|threads| {
            for place in 0..64 {
                threads.spawn(move || (place..batches).step_by(64).for_each(|_| batch()));
            }
        }),
        "doomed" => until_killed(batch),
        "full disk" => through_a_full_disk(batches),
        other => panic!("no subject {other}"),
    }
}
