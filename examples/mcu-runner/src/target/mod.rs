//! Where firmware runs.

mod command;
mod host;
mod kinds;
mod qemu;

pub use kinds::{find, kinds};

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{Hertz, Launch, Metrics, Setting, Settings, example};

/// The file, in its working folder, to which firmware drains its tickscope stream.
pub const STREAM: &str = "firmware.stream";
/// The file in which a program on the host records.
pub const CAPTURE: &str = "firmware.ticks";

/// What firmware can use on a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The files of its working folder.
    pub filesystem: bool,
    /// Printing.
    pub stdout: bool,
    /// Reading input.
    pub stdin: bool,
    /// Arguments.
    pub argv: bool,
    /// A serial port, whose output joins the log.
    pub uart: bool,
}

impl Capabilities {
    /// The least that a target must have.
    pub const STDOUT: Self =
        Self { filesystem: false, stdout: true, stdin: false, argv: false, uart: false };
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "their names say it all")]
pub enum Architecture {
    Arm,
    Aarch64,
    Riscv32,
    X86_64,
    Other,
}

impl fmt::Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Arm => "32-bit Arm",
            Self::Aarch64 => "64-bit Arm",
            Self::Riscv32 => "32-bit RISC-V",
            Self::X86_64 => "x86-64",
            Self::Other => "another architecture",
        })
    }
}

/// What is known of a target's processor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hardware {
    /// Its model.
    pub cpu: Option<String>,
    /// How many cores it has.
    pub cores: Option<usize>,
    /// Whether it has a floating-point unit.
    pub has_fpu: Option<bool>,
    /// The width of its vector registers, if it has any.
    pub vector_bits: Option<u32>,
    /// The rate of the clock whose cycles firmware counts.
    pub fclk: Option<Hertz>,
}

/// A simulator, a board or this machine.
pub trait Target {
    /// What it is called and what it takes, which is known before one is made.
    fn kind() -> Kind
    where
        Self: Sized;

    /// The name of its [`Kind`].
    fn name(&self) -> &'static str;

    /// What firmware can use on it.
    fn capabilities(&self) -> Capabilities {
        Capabilities::STDOUT
    }

    /// What it runs, if that is known.
    fn architecture(&self) -> Option<Architecture>;

    /// Its processor.
    fn hardware(&self) -> Hardware {
        Hardware::default()
    }

    /// How firmware is built for it: keys without their `platform.`, and values.
    fn platform_settings(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// How kernels are tuned for it: keys without their `backend.`, and values.
    fn backend_settings(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What launches the firmware. The runner sets its folder and its streams.
    ///
    /// # Errors
    ///
    /// If the launch cannot be prepared.
    fn command(&self, launch: &Launch) -> Result<Command>;

    /// What to do if that command's program is missing.
    fn how_to_install(&self) -> String;

    /// Adds what it can tell from the firmware's own metrics.
    fn add_metrics(&self, _metrics: &mut Metrics) {}
}

/// A sort of target.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// What `--target` takes.
    pub name: &'static str,
    /// What it is.
    pub about: &'static str,
    /// Its own settings.
    pub settings: &'static [Setting],
    /// Its switches.
    pub features: &'static [Setting],
    /// Makes one, from settings that have all their defaults.
    pub new: fn(&Settings) -> Result<Box<dyn Target>>,
}

impl Kind {
    /// Its own settings and features, and those that every target takes.
    pub fn all_settings(&self) -> impl Iterator<Item = &'static Setting> {
        [self.settings, self.features, crate::launch::SETTINGS, example::SETTINGS]
            .into_iter()
            .flatten()
    }

    /// Whether `key` means something to it.
    pub fn takes(&self, key: &str) -> bool {
        self.all_settings().any(|setting| setting.key == key)
    }

    /// Makes a target from the user's `settings`, and fills in those that the user left open.
    ///
    /// # Errors
    ///
    /// If a setting is unknown or bad.
    pub fn create(&self, settings: &mut Settings) -> Result<Box<dyn Target>> {
        if let Some((key, _)) = settings.iter().find(|(key, _)| !self.takes(key)) {
            let known: Vec<_> = self.all_settings().map(|setting| setting.key).collect();
            bail!("{} has no setting or feature `{key}`; it has {}", self.name, known.join(", "));
        }
        for setting in self.all_settings().filter(|setting| !setting.default.is_empty()) {
            settings.suggest(setting.key, setting.default);
        }
        let target =
            (self.new)(settings).with_context(|| format!("cannot set up {}", self.name))?;
        let suggestions =
            [("platform", target.platform_settings()), ("backend", target.backend_settings())];
        for (group, suggested) in suggestions {
            for (key, value) in suggested {
                settings.suggest(format!("{group}.{key}"), value);
            }
        }
        Ok(target)
    }
}

/// A launch runs in its own folder, but a path to a program is meant from the user's.
fn program(name: &str) -> Result<PathBuf> {
    let is_path = Path::new(name).components().count() > 1;
    Ok(if is_path { std::path::absolute(name)? } else { name.into() })
}

const GDBSERVER: Setting = Setting::feature("gdbserver", "Waits for a debugger on `gdb_port`");
const GDB_PORT: Setting = Setting::new("gdb_port", "2222", "The debugger's port, on loopback");

/// Where to wait for a debugger, if the user wants that.
fn debugger_address(settings: &Settings) -> Result<Option<String>> {
    let port: u16 = settings.get(GDB_PORT.key)?;
    Ok(settings.is_on(GDBSERVER.key)?.then(|| format!("127.0.0.1:{port}")))
}
