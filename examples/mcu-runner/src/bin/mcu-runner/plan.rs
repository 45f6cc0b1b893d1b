//! Which targets to run, with which settings. All are checked before any is run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use mcu_runner::target::{self, Kind, Target};
use mcu_runner::{Runner, Settings};

use crate::arguments;

pub(crate) struct Job {
    /// Tells it from the others, in tables and as a folder.
    pub(crate) label: String,
    pub(crate) target: Box<dyn Target>,
    pub(crate) settings: Settings,
    pub(crate) out: PathBuf,
}

fn pair(text: &str) -> Result<(&str, &str)> {
    let (key, value) =
        text.split_once('=').with_context(|| format!("`{text}` is not KEY=VALUE"))?;
    Ok((key.trim(), value))
}

/// Gives each of the user's settings to the targets that it is for.
fn share_out(arguments: &arguments::Run, targets: &mut [(Kind, Settings)]) -> Result<()> {
    let mut given = arguments.settings.iter().map(|text| pair(text)).collect::<Result<Vec<_>>>()?;
    given.extend(arguments.features.iter().map(|feature| (feature.as_str(), "true")));
    given.extend(arguments.command.as_deref().map(|command| ("command", command)));
    given.extend(arguments.fclk.as_deref().map(|fclk| ("fclk", fclk)));
    // One for a single target counts for more than one for all, so it goes last.
    let owner = |key: &str| target::find(key.split_once('.')?.0).ok().map(|kind| kind.name);
    given.sort_by_key(|(key, _)| owner(key).is_some());
    for (key, value) in given {
        let owner = owner(key);
        let bare = owner.map_or(key, |name| &key[name.len() + 1..]);
        let mut is_taken = false;
        for (kind, settings) in &mut *targets {
            if owner.map_or(kind.takes(bare), |name| name == kind.name) {
                settings.set(bare, value);
                is_taken = true;
            }
        }
        if !is_taken {
            bail!(
                "no target here has the setting or feature `{key}`; `mcu-runner targets` lists them"
            );
        }
    }
    Ok(())
}

pub(crate) fn jobs(arguments: &arguments::Run) -> Result<Vec<Job>> {
    let kind = |text: &String| target::find(text.split(':').next().unwrap_or_default().trim());
    let targets = arguments.targets.iter().map(|text| Ok((kind(text)?, Settings::default())));
    let mut targets = targets.collect::<Result<Vec<_>>>()?;
    share_out(arguments, &mut targets)?;

    let mut jobs: Vec<Job> = Vec::new();
    for (text, (kind, mut settings)) in arguments.targets.iter().zip(targets) {
        let mut label = kind.name.to_owned();
        for own in text.split(':').skip(1) {
            let (key, value) = pair(own)?;
            settings.set(key, value);
            label.extend(["-", &value.replace(|letter: char| !letter.is_alphanumeric(), "-")]);
        }
        ensure!(jobs.iter().all(|job| job.label != label), "the target {label} is given twice");
        if arguments.elf.is_none() {
            settings.suggest("validate", "true");
        }
        let target = kind.create(&mut settings)?;
        Runner::new(target.as_ref(), &settings)?;
        let is_alone = arguments.targets.len() == 1;
        let out = if is_alone { arguments.out.clone() } else { arguments.out.join(&label) };
        jobs.push(Job { label, target, settings, out });
    }
    Ok(jobs)
}
