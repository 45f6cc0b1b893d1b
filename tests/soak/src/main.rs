//! `soak FOLDER [DIVISOR [WORD]]` runs every trial whose name holds the word, and prints a table.

mod subject;
mod trial;

use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use subject::{BATCH, DOOMED_THREADS, SHARDS};
use tickscope_exporters::text::quantity::Count;
use trial::{Trial, counts};

/// The buffer, the history twice, and the program itself.
const MAX_MEMORY: u64 = (8 + 16 + 16) << 20;
/// The history, the buffer with a quarter to spare, and the finished capture.
const FLIGHT_DISK: u64 = (8 + 11 + 8) << 20;

const GROUPS: &str = "BY=shard";

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

fn long_run(trial: &Trial<'_>, max_disk: u64) -> String {
    let finished = trial.run("run.ticks", &[]);
    let (table, batches) = (trial.table(), trial.scopes / BATCH);
    assert_eq!(counts(&table), [batches, 9 * batches, 90 * batches]);
    assert_eq!((table.health.dropped, table.health.gaps, table.health.unreadable_bytes), (0, 0, 0));
    if trial.settings.contains(&GROUPS) {
        let requests =
            table.rows.iter().find(|row| &*row.name == "request").expect("there are requests");
        let sizes = Vec::from_iter(requests.groups.iter().map(|group| group.figures.count));
        assert_eq!((sizes.len() as u64, sizes.iter().sum::<u64>()), (SHARDS, batches));
        assert!(requests.split().is_some(), "no waits: {:?}", table.health);
        // A thread that ends before its first period of CPU time is never sampled.
        assert!(trial.subject == "churn" || table.causes.needs_symbols(), "no samples");
    }
    let peaks: Vec<u64> =
        finished.stdout.lines().map(|line| line.parse().expect("a number")).collect();
    assert!(peaks[1] << 10 <= MAX_MEMORY, "memory grew: {peaks:?} KiB");
    assert!(finished.disk_bytes <= max_disk, "{} bytes on disk", finished.disk_bytes);
    let [early, late, disk] = [peaks[0] << 10, peaks[1] << 10, finished.disk_bytes].map(megabytes);
    format!(
        "{} scopes on {} in {:.0} s, all counted; peak memory {early} after a quarter and {late} at the end; disk {disk}",
        trial.scopes,
        Count(table.threads as u64, "thread", "threads"),
        finished.seconds
    )
}

fn crowd(trial: &Trial<'_>) -> String {
    trial.run("run.ticks", &[]);
    let table = trial.table();
    let (recorded, dropped) = (counts(&table).iter().sum::<u64>(), table.health.dropped);
    assert_eq!((recorded + dropped, table.health.unfinished), (trial.scopes, 0));
    format!("{recorded} recorded + {dropped} dropped = {} produced", trial.scopes)
}

/// `trial.scopes` is the number of kills.
fn kills(trial: &Trial<'_>) -> String {
    let (mut random, mut most) = (fastrand::Rng::with_seed(trial.scopes), 0);
    let progress = trial.folder.join("progress");
    for _ in 0..trial.scopes {
        let mut child = trial.start("run.ticks", &[]);
        while !progress.exists() {
            assert!(child.try_wait().expect("it can be waited for").is_none(), "the subject ended");
            thread::yield_now();
        }
        thread::sleep(Duration::from_micros(random.u64(..200_000)));
        child.kill().and_then(|()| child.wait()).expect("it can be killed");

        let noted = fs::read(&progress).expect("it was made");
        let known: u64 = noted.as_chunks().0.iter().copied().map(u64::from_le_bytes).sum();
        let table = trial.table();
        // Each thread may be up to one batch further than it has noted.
        for (count, per_batch) in counts(&table).into_iter().zip([1, 9, 90]) {
            let possible = known * per_batch..=(known + DOOMED_THREADS) * per_batch;
            assert!(
                possible.contains(&count),
                "{count} is not in {possible:?}: {:?}",
                table.health
            );
        }
        let health = &table.health;
        assert_eq!(
            [health.recovered, health.dropped, health.gaps, health.unreadable_bytes],
            [1, 0, 0, 0]
        );
        most = most.max(known * BATCH);
    }
    format!(
        "{} kills, after up to {most} scopes; each capture had every scope known to have ended",
        trial.scopes
    )
}

fn full_disk(trial: &Trial<'_>) -> String {
    // A file system with room for flight mode, which only this process sees. The table goes to a pipe.
    let mount = r#"mount -t tmpfs -o size=32m none "$PWD" && cd "$PWD" && exec "$@""#;
    let launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"];
    let finished = trial.run("run.ticks,table-csv:-", &launcher);
    let leaves =
        finished.stdout.lines().find(|line| line.contains("leaf,")).expect("the table has the row");
    assert!(leaves.contains(&format!(",{},", trial.scopes / BATCH * 90)), "{leaves}");
    let complaints = finished.stderr.matches("No space left").count();
    assert_eq!(complaints, 1, "{}", finished.stderr);
    format!("{} scopes; one line named the cause, and the table was exact", trial.scopes)
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let number =
        |place: usize| arguments.get(place).map(|text| text.parse::<u64>().expect("a number"));
    if arguments[0] == "subject" {
        return subject::run(&arguments[1], number(2).expect("a count is given"));
    }
    let (folder, divisor) = (Path::new(&arguments[0]), number(1).unwrap_or(1));
    let (million, summary, flight) = (1_000_000 / divisor, "MODE=summary", "MODE=flight");
    let causes = "CAUSES=on";
    type Check = fn(&Trial<'_>) -> String;
    let trials: [(&str, &str, u64, &[&str], Check); 17] = [
        ("Summary mode", "steady", 1000 * million, &[summary], |trial| long_run(trial, 100_000)),
        ("Flight mode", "steady", 1000 * million, &[flight], |trial| long_run(trial, FLIGHT_DISK)),
        ("Flight mode, a thread for every 100 scopes", "churn", 20 * million, &[flight], |trial| {
            long_run(trial, FLIGHT_DISK)
        }),
        ("To a capture", "steady", 100 * million, &[], |trial| long_run(trial, u64::MAX)),
        ("64 threads that wait", "crowd", 100 * million, &["WHEN_FULL=wait"], crowd),
        ("64 threads that drop", "crowd", 100 * million, &["WHEN_FULL=drop"], crowd),
        (
            "64 threads that drop, flight mode",
            "crowd",
            100 * million,
            &["WHEN_FULL=drop", flight],
            crowd,
        ),
        ("`SIGKILL`", "doomed", 200u64.div_ceil(divisor).max(10), &[], kills),
        (
            "`SIGKILL`, flight mode with 256 KiB of history",
            "doomed",
            200u64.div_ceil(divisor).max(10),
            &[flight, "HISTORY=256KiB"],
            kills,
        ),
        (
            "Observed and grouped: summary mode",
            "steady",
            1000 * million,
            &[summary, causes, GROUPS],
            |trial| long_run(trial, FLIGHT_DISK),
        ),
        (
            "Observed and grouped: flight mode",
            "steady",
            1000 * million,
            &[flight, causes, GROUPS],
            |trial| long_run(trial, FLIGHT_DISK),
        ),
        (
            "Observed and grouped: a thread for every 100 scopes",
            "churn",
            20 * million,
            &[flight, causes, GROUPS],
            |trial| long_run(trial, FLIGHT_DISK),
        ),
        (
            "Observed and grouped: to a capture",
            "steady",
            100 * million.max(100_000),
            &[causes, GROUPS],
            |trial| long_run(trial, u64::MAX),
        ),
        (
            "Observed and grouped: 64 threads that wait",
            "crowd",
            100 * million,
            &[causes, GROUPS],
            crowd,
        ),
        (
            "Observed and grouped: `SIGKILL`, flight mode",
            "doomed",
            200u64.div_ceil(divisor).max(10),
            &[flight, causes, GROUPS],
            kills,
        ),
        ("A disk that fills", "full disk", 30 * million.max(200_000), &[], full_disk),
        (
            "A disk that fills, flight mode",
            "full disk",
            30 * million.max(200_000),
            &[flight],
            full_disk,
        ),
    ];
    println!("| Trial | Result |\n|---|---|");
    for (name, subject, scopes, settings, check) in trials {
        if arguments.get(2).is_none_or(|word| name.contains(word)) {
            println!("| {name} | {} |", check(&Trial { folder, subject, scopes, settings }));
        }
    }
    _ = fs::remove_dir_all(folder);
}
