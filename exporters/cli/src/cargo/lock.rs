//! The workspace's `Cargo.lock`. Cargo insists on writing one that is missing or out of date, so it is put back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::invoke::{Stopped, cargo, output_of};
use super::plan::modified;

/// Dropping it gives the user's file back.
pub(super) struct Lock {
    path: PathBuf,
    original: Option<(String, Option<SystemTime>)>,
    resolved: String,
}

impl Lock {
    /// Has Cargo bring the file up to date, as a build would. `folder` is ours, and `options` are for Cargo.
    pub(super) fn resolve(root: &Path, folder: &Path, options: Vec<OsString>) -> Result<Self> {
        let (path, kept) = (root.join("Cargo.lock"), folder.join("Cargo.lock"));
        let original = fs::read_to_string(&path).ok().map(|text| (text, modified(&path)));
        // A workspace with none gets the versions that it got last time.
        let is_locked = options.iter().any(|option| option == "--locked" || option == "--frozen");
        if !path.exists() && !is_locked && kept.exists() {
            _ = fs::copy(&kept, &path);
        }
        let update = || {
            let mut update = cargo();
            update.args(["update", "--workspace", "--quiet"]).args(&options).stdin(Stdio::null());
            update
        };
        // An update asks the registry for news even if it changes nothing, which a build does not.
        let mut check = update();
        check.args((!options.iter().any(|option| option == "--frozen")).then_some("--frozen"));
        let result = match output_of(check.stderr(Stdio::null())) {
            Ok((1..=128, _)) => output_of(&mut update()),
            other => other,
        };
        let lock = Self { resolved: fs::read_to_string(&path).unwrap_or_default(), path, original };
        match result? {
            (0, _) if lock.original.is_some() => Ok(lock),
            (0, _) => fs::write(&kept, &lock.resolved)
                .map(|()| lock)
                .with_context(|| format!("cannot write {}", kept.display())),
            (status, _) => Err(Stopped(status).into()),
        }
    }

    /// Each package's name, with those of its dependencies. Cargo writes one name on a line.
    pub(super) fn packages(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut packages = BTreeMap::<_, Vec<_>>::new();
        for table in self.resolved.split("\n[").filter(|table| table.starts_with("[package]]")) {
            let after = |start| {
                table
                    .lines()
                    .filter_map(move |line| line.strip_prefix(start)?.split(['"', ' ']).next())
            };
            if let Some(name) = after("name = \"").next() {
                packages.entry(name).or_default().extend(after(" \""));
            }
        }
        packages
    }

    /// The package `name`, and all that it needs. Empty if there is no such package.
    pub(super) fn closure_of(&self, name: &str) -> BTreeSet<&str> {
        let (packages, mut found, mut waiting) = (self.packages(), BTreeSet::new(), vec![name]);
        while let Some(next) = waiting.pop() {
            if let Some((name, dependencies)) = packages.get_key_value(next)
                && found.insert(*name)
            {
                waiting.extend(dependencies);
            }
        }
        found
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The user may have changed it while the program ran.
        if fs::read_to_string(&self.path).is_ok_and(|text| text != self.resolved) {
            return;
        }
        match &self.original {
            None => _ = fs::remove_file(&self.path),
            Some((text, _)) if *text == self.resolved => {}
            Some((text, time)) => {
                _ = fs::write(&self.path, text);
                if let (Ok(file), Some(time)) = (File::options().write(true).open(&self.path), time)
                {
                    _ = file.set_modified(*time);
                }
            }
        }
    }
}
