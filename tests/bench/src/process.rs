//! Running a contender in a fresh process, and what it used.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use tempfile::TempDir;

/// What a process printed and used.
pub struct Finished {
    pub printed: String,
    pub wall_ns: f64,
    /// User and system time.
    pub cpu_ns: f64,
    pub system_ns: f64,
    pub peak_bytes: f64,
}

impl Finished {
    /// The number that it printed on a line, counted from zero.
    pub fn number(&self, line: usize) -> Option<f64> {
        self.printed.lines().nth(line)?.parse().ok()
    }
}

/// A program that was built beside this one, with no environment to change its settings.
pub fn sibling(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().expect("it has a path").with_file_name(name));
    command.env_clear();
    command
}

/// An empty folder beside the programs, and so on a real disk where the temporary folder may be memory.
pub fn scratch_folder() -> TempDir {
    let own = env::current_exe().expect("it has a path");
    tempfile::tempdir_in(own.parent().expect("a path has a folder")).expect("a folder can be made")
}

pub fn size_of_files(folder: &TempDir) -> u64 {
    let entries = fs::read_dir(folder).expect("the folder is there");
    entries
        .map(|entry| entry.and_then(|entry| entry.metadata()).expect("a file has a size").len())
        .sum()
}

/// Runs `command`, which must succeed.
pub fn run(command: &mut Command) -> Finished {
    let started = Instant::now();
    let mut child = (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn())
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (mut stdout, mut printed) = (child.stdout.take().expect("it is piped"), String::new());
    stdout.read_to_string(&mut printed).expect("it prints text");
    let usage = wait_with_usage(child).unwrap_or_else(|| panic!("{command:?} failed"));
    let nanos = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    Finished {
        printed,
        wall_ns: started.elapsed().as_nanos() as f64,
        cpu_ns: nanos(usage.ru_utime) + nanos(usage.ru_stime),
        system_ns: nanos(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }
}

/// `None` if `child` failed.
fn wait_with_usage(child: Child) -> Option<libc::rusage> {
    let (mut status, mut usage) = (-1, std::mem::MaybeUninit::<libc::rusage>::zeroed());
    // SAFETY: both pointers are writable, and all zeros is a valid `rusage`.
    let usage = unsafe {
        libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr());
        usage.assume_init()
    };
    (status == 0).then_some(usage)
}
