//! This machine.

use std::process::Command;

use anyhow::Result;

use super::{Architecture, CAPTURE, Capabilities, GDB_PORT, GDBSERVER, Hardware, Kind, Target};
use crate::Launch;

pub(super) struct Host {
    debugger: Option<String>,
}

impl Target for Host {
    fn kind() -> Kind {
        Kind {
            name: "host",
            about: "This machine",
            settings: &[GDB_PORT],
            features: &[GDBSERVER],
            new: |settings| Ok(Box::new(Self { debugger: super::debugger_address(settings)? })),
        }
    }

    fn name(&self) -> &'static str {
        Self::kind().name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { filesystem: true, argv: true, ..Capabilities::STDOUT }
    }

    fn architecture(&self) -> Option<Architecture> {
        match std::env::consts::ARCH {
            "x86_64" => Some(Architecture::X86_64),
            "aarch64" => Some(Architecture::Aarch64),
            _ => None,
        }
    }

    fn hardware(&self) -> Hardware {
        let cores = std::thread::available_parallelism().ok().map(usize::from);
        Hardware { cores, ..Hardware::default() }
    }

    fn platform_settings(&self) -> Vec<(&'static str, String)> {
        vec![("triple", "host".into())]
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        // An archive or a CI artifact loses the right to execute.
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = launch.elf.metadata()?.permissions().mode();
            if mode & 0o111 == 0 {
                std::fs::set_permissions(&launch.elf, PermissionsExt::from_mode(mode | 0o100))?;
            }
        }
        let mut command = Command::new(&launch.elf);
        if let Some(address) = &self.debugger {
            command = Command::new("gdbserver");
            command.arg(address).arg(&launch.elf);
        }
        command.args(&launch.arguments).env("TICKSCOPE", CAPTURE).env("TICKSCOPE_QUIET", "on");
        Ok(command)
    }

    fn how_to_install(&self) -> String {
        match self.debugger {
            Some(_) => "install gdbserver".into(),
            None => "its interpreter or its loader is missing".into(),
        }
    }
}
