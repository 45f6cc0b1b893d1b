//! What can be learnt about a process from outside. Without Linux's `/proc`, only its socket tells.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tickscope_exporters::files::capture::Identity;

/// How long a program may take to answer. One that is stopped never does.
const PATIENCE: Duration = Duration::from_secs(5);

/// The answer of process `pid` to a command.
pub(super) fn ask(pid: u32, command: &str) -> Result<String> {
    crate::ctl::send(pid, command, Some(PATIENCE))
}

fn entry(pid: u32, name: &str) -> PathBuf {
    format!("/proc/{pid}/{name}").into()
}

/// False only where it is certain that there is no such process.
pub(super) fn may_exist(pid: u32) -> bool {
    !cfg!(target_os = "linux") || entry(pid, "").exists()
}

/// The capture that process `pid` is recording to.
pub(super) fn capture_of(pid: u32) -> Option<PathBuf> {
    let descriptors = fs::read_dir(entry(pid, "fd")).into_iter().flatten().flatten();
    let mut captures = descriptors.filter_map(|descriptor| {
        let path = fs::read_link(descriptor.path()).ok().filter(|path| path.is_absolute())?;
        // Summary mode may have replaced its capture just now, or be writing the next.
        let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        let path = replaced.map_or(path.clone(), PathBuf::from);
        // A session locks the files that it writes. Any other file of the program is left unopened.
        let details = entry(pid, "fdinfo").join(descriptor.file_name());
        fs::read_to_string(details).ok().filter(|details| details.contains("FLOCK"))?;
        let is_companion = path
            .extension()
            .is_some_and(|end| end == "tmp" || end.as_encoded_bytes().starts_with(b"part"));
        let recorded = Identity::of_capture(&descriptor.path()).filter(|_| !is_companion)?;
        Identity::of_capture(&path).filter(|found| found.started == recorded.started).map(|_| path)
    });
    captures.next().or_else(|| {
        let status = ask(pid, "status").ok()?;
        status.lines().find_map(|line| line.strip_prefix("capture=")).map(PathBuf::from)
    })
}

/// Whether process `pid` is recording to the capture at `path`. The id in a capture may since have gone to
/// another process, or be from another machine.
pub(super) fn records_to(pid: u32, path: &Path) -> bool {
    capture_of(pid).and_then(|own| own.canonicalize().ok()).is_some_and(|own| own == path)
}

/// How a process was started, by which its restart is known.
pub(super) struct Launch {
    command_line: Vec<u8>,
    folder: PathBuf,
    /// Those that were started in the same way, and ran at the same time.
    peers: Vec<u32>,
}

impl Launch {
    pub(super) fn of(pid: u32) -> Option<Self> {
        let command_line = fs::read(entry(pid, "cmdline")).ok()?;
        let folder = fs::read_link(entry(pid, "cwd")).ok()?;
        let launch = Self { command_line, folder, peers: Vec::new() };
        Some(Self { peers: launch.others().filter(|other| *other != pid).collect(), ..launch })
    }

    /// The processes that were started in the same way, other than the peers.
    pub(super) fn others(&self) -> impl Iterator<Item = u32> {
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|pid| {
            !self.peers.contains(pid)
                && fs::read_link(entry(*pid, "cwd")).is_ok_and(|folder| folder == self.folder)
                && fs::read(entry(*pid, "cmdline")).is_ok_and(|line| line == self.command_line)
        })
    }
}
