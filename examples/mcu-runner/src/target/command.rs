//! Any other simulator, or a probe.

use std::process::Command;

use anyhow::{Result, ensure};

use super::{Architecture, Capabilities, Kind, STREAM, Target};
use crate::{Launch, Setting, Settings};

const ARGUMENTS: &str = "{args}";

pub(super) struct Template {
    program: String,
    arguments: Vec<String>,
}

impl Template {
    const SETTINGS: &[Setting] = &[Setting::new(
        "command",
        "",
        "What to run, with {elf}, {dir}, {stream} and {args}; no shell reads it",
    )];

    fn new(settings: &Settings) -> Result<Self> {
        let mut arguments = settings.words("command")?;
        ensure!(!arguments.is_empty(), "give what to run, as in `--command 'spike {{elf}}'`");
        Ok(Self { program: arguments.remove(0), arguments })
    }
}

/// Replaces placeholders in one pass, so that a path which looks like one stays as it is.
fn fill(word: &str, launch: &Launch) -> String {
    let stream = launch.folder.join(STREAM);
    let paths = [("{elf}", &launch.elf), ("{dir}", &launch.folder), ("{stream}", &stream)];
    let fill_end = |part: &str| {
        let filled = paths.iter().find_map(|(placeholder, path)| {
            Some(format!("{}{}", part.strip_suffix(placeholder)?, path.display()))
        });
        filled.unwrap_or_else(|| part.to_owned())
    };
    word.split_inclusive('}').map(fill_end).collect()
}

impl Target for Template {
    fn kind() -> Kind {
        Kind {
            name: "command",
            about: "Any other simulator, or a probe",
            settings: Self::SETTINGS,
            features: &[],
            new: |settings| Ok(Box::new(Self::new(settings)?)),
        }
    }

    fn name(&self) -> &'static str {
        Self::kind().name
    }

    fn capabilities(&self) -> Capabilities {
        let argv = self.arguments.iter().any(|word| word == ARGUMENTS);
        Capabilities { argv, ..Capabilities::STDOUT }
    }

    fn architecture(&self) -> Option<Architecture> {
        None
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        let mut command = Command::new(super::program(&fill(&self.program, launch))?);
        for word in &self.arguments {
            match word.as_str() {
                ARGUMENTS => command.args(&launch.arguments),
                word => command.arg(fill(word, launch)),
            };
        }
        Ok(command)
    }

    fn how_to_install(&self) -> String {
        "install it, or give its path in the command".into()
    }
}
