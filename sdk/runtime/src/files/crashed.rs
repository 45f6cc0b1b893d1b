//! The recordings that crashes left: keeping them through a restart, in bounded number.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tickscope_exporters::files::capture::{
    Identity, companions, is_finished, pool_path, remove_companions, write_pool_note,
};
use tickscope_exporters::text::quantity::Count;
use tickscope_layers::os;

use crate::console::{say, table_command};
use tickscope_exporters::sort::OrderBy;

/// Whose recording the file at `path` is, if it is an unfinished capture.
pub(crate) fn unfinished(path: &Path) -> Option<Identity> {
    path.is_file().then(|| File::open(path).ok())?.filter(|file| !is_finished(file))?;
    Identity::of_capture(path)
}

/// Whether this very process left it unfinished, by calling `exec`. A restart may have the same pid
/// too, as in a container.
pub(crate) fn is_from_before_exec(path: &Path) -> bool {
    unfinished(path).is_some_and(|old| {
        let age = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos()
            .saturating_sub(old.started.0.into());
        old.pid == std::process::id() && os::process_age().is_some_and(|own| age <= own.as_nanos())
    })
}

/// Each `PREFIX` + digits and dashes + `.ticks` in the folder of `prefix`, with its digits.
fn numbered(prefix: &Path) -> Vec<(PathBuf, String)> {
    let start = prefix.file_name().unwrap_or_default().to_string_lossy();
    let folder = prefix.parent().filter(|folder| !folder.as_os_str().is_empty());
    let matching = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let digits =
            name.to_string_lossy().strip_prefix(&*start)?.strip_suffix(".ticks")?.to_owned();
        let is_number = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        is_number.then(|| (prefix.with_file_name(name), digits))
    };
    folder
        .unwrap_or(".".as_ref())
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(matching)
        .collect()
}

/// Renames the unfinished capture at `path`, with its pool and parts, and tells the user. Gives the
/// path prefix that all captures renamed from `path` share.
pub(crate) fn move_aside(path: &Path) -> io::Result<PathBuf> {
    // Through any link, so that the link stays.
    let capture = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
    let prefix = capture.with_extension("crashed-");
    let last = numbered(&prefix).iter().filter_map(|(_, digits)| digits.parse::<u64>().ok()).max();
    let aside =
        capture.with_extension(format!("crashed-{}.ticks", last.unwrap_or(0).saturating_add(1)));
    // The capture goes last, so that another crash now leaves the rest for the next start to find.
    for (from, to) in companions(path).into_iter().zip(companions(&aside)) {
        if from.symlink_metadata().is_ok() {
            fs::rename(from, to)?;
        }
    }
    fs::rename(capture, &aside)?;
    if pool_path(&aside).exists() {
        _ = write_pool_note(&std::path::absolute(&aside)?);
    }
    say(&format!(
        "{} held an unfinished recording; moved it to {}, which {} reads",
        path.display(),
        aside.display(),
        table_command(&aside)
    ));
    Ok(prefix)
}

/// Keeps at most `limit` of the unfinished captures that are [`numbered`] and `is_ours`.
pub(crate) fn remove_oldest(prefix: &Path, limit: usize, is_ours: impl Fn(&Identity) -> bool) {
    let is_dead = |path: &Path| File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok());
    let started = |(path, _): (PathBuf, _)| {
        let identity = unfinished(&path).filter(|identity| is_ours(identity) && is_dead(&path))?;
        Some((identity.started, path))
    };
    let mut old: Vec<_> = numbered(prefix).into_iter().filter_map(started).collect();
    old.order_by(Ord::cmp);
    // The short runs of a crash loop must not push out the long one that began it.
    let keeps_largest = limit > 1;
    old.truncate(old.len().saturating_sub(limit - usize::from(keeps_largest)));
    let size = |path: &PathBuf| -> u64 {
        companions(path)
            .iter()
            .chain([path])
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum()
    };
    let largest = (0..old.len()).max_by_key(|index| size(&old[*index].1)).filter(|_| keeps_largest);
    largest.map(|index| old.remove(index));
    old.retain(|(_, path)| fs::remove_file(path).inspect(|()| remove_companions(path)).is_ok());
    if let Some((_, first)) = old.first() {
        let removed = Count(old.len() as u64, "unfinished recording", "unfinished recordings");
        say(&format!(
            "removed {removed} from {} on, to keep TICKSCOPE_CRASHES ({limit})",
            first.display()
        ));
    }
}
