//! Indexes the words of a folder on every core.
//!
//! `TICKSCOPE=1 cargo run --release -p quickstart -- [FOLDER]`

mod index;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::{env, fs, io, thread};

use tickscope::{counter, marker, profile};
use tracing_subscriber::prelude::*;

use index::Index;

/// Larger files are data, not text.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[tickscope::main]
fn main() -> ExitCode {
    // Only the `tracing` span below needs this line.
    tracing_subscriber::registry().with(tickscope::layer()).init();

    let repository = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = env::args_os().nth(1).map_or_else(repository, PathBuf::from);
    let files = match find_files(&folder) {
        Ok(files) => files,
        Err(error) => {
            eprintln!("quickstart: cannot read {}: {error}", folder.display());
            return ExitCode::FAILURE;
        }
    };
    let index = build_index(files);

    let _report = tracing::info_span!("report", words = index.distinct_words()).entered();
    println!("{} distinct words in {} text files", index.distinct_words(), index.files);
    for (word, found) in index.most_common(5) {
        println!("  {word:<12} {:>7} times in {} files", found.times, found.files);
    }
    ExitCode::SUCCESS
}

/// Every file below `folder`, leaving out hidden ones, build output and links.
#[profile(domain = "io")]
fn find_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if name.as_encoded_bytes().starts_with(b".") || name == "target" || name == "node_modules" {
            continue;
        }
        if kind.is_dir() {
            match find_files(&entry.path()) {
                Ok(inside) => files.extend(inside),
                Err(error) => marker!(domain: "io", "unreadable folder", %error),
            }
        } else if kind.is_file() && entry.metadata()?.len() <= MAX_FILE_BYTES {
            files.push(entry.path());
        }
    }
    Ok(files)
}

#[profile(fields(files = files.len()))]
fn build_index(files: Vec<PathBuf>) -> Index {
    let queue = Mutex::new(files);
    let workers = thread::available_parallelism().map_or(2, usize::from);
    thread::scope(|threads| {
        let spawn = |number| {
            let builder = thread::Builder::new().name(format!("worker {number}"));
            builder.spawn_scoped(threads, || work(&queue)).expect("a thread starts")
        };
        let workers: Vec<_> = (1..=workers).map(spawn).collect();
        let indexes = workers.into_iter().map(|worker| worker.join().expect("a worker finishes"));
        indexes.reduce(Index::merge).unwrap_or_default()
    })
}

fn work(queue: &Mutex<Vec<PathBuf>>) -> Index {
    let next = || {
        let mut queue = queue.lock().expect("no worker panics");
        let path = queue.pop();
        counter!("files waiting", queue.len());
        path
    };
    let mut index = Index::default();
    while let Some(path) = next() {
        index_file(&path, &mut index);
    }
    index
}

#[profile(fields(file = %path.file_name().unwrap_or_default().display()))]
fn index_file(path: &Path, index: &mut Index) {
    match read(path) {
        Ok(text) => index.add_file(&text),
        Err(error) => marker!(domain: "io", "not text", %error),
    }
}

#[profile(domain = "io")]
fn read(path: &Path) -> io::Result<String> {
    fs::read_to_string(path)
}
