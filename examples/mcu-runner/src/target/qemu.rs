//! QEMU, with its clock tied to the instructions that it runs, so that every launch counts the same.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Architecture, Capabilities, GDB_PORT, GDBSERVER, Hardware, Kind, Target};
use crate::log::PHASES;
use crate::{Hertz, Launch, Metrics, Setting, Settings, Value};

const EXTRA_ARGS: Setting = Setting::new("extra_args", "", "More arguments for QEMU");
const LOG_INSTRUCTIONS: Setting =
    Setting::feature("log_instructions", "Writes each block that runs to instructions.log");
const CAPABILITIES: Capabilities =
    Capabilities { filesystem: true, argv: true, uart: true, ..Capabilities::STDOUT };

/// What the two architectures share.
struct Qemu {
    program: PathBuf,
    machine: String,
    /// An instruction takes two to this power of nanoseconds.
    shift: u32,
    more_arguments: Vec<String>,
}

impl Qemu {
    fn new(settings: &Settings) -> Result<Self> {
        let mut more_arguments = settings.words(EXTRA_ARGS.key)?;
        if let Some(address) = super::debugger_address(settings)? {
            more_arguments.extend(["-S".into(), "-gdb".into(), format!("tcp:{address}")]);
        }
        if settings.is_on(LOG_INSTRUCTIONS.key)? {
            more_arguments
                .extend(["-d", "in_asm,exec,nochain", "-D", "instructions.log"].map(Into::into));
        }
        let shift = settings.get("shift")?;
        ensure!(shift <= 10, "`shift={shift}`: QEMU takes 0 to 10");
        let program = super::program(&settings.get::<String>("qemu")?)?;
        Ok(Self { program, machine: settings.get("machine")?, shift, more_arguments })
    }

    fn command(&self, launch: &Launch) -> Command {
        let mut semihosting = String::from("enable=on,target=native,arg=firmware");
        for argument in &launch.arguments {
            semihosting.extend([",arg=", &argument.replace(',', ",,")]);
        }
        let mut command = Command::new(&self.program);
        command.args([
            "-machine",
            &self.machine,
            "-icount",
            &format!("shift={},sleep=off", self.shift),
        ]);
        command.args(["-display", "none", "-monitor", "none", "-nic", "none", "-serial", "stdio"]);
        command.args(["-semihosting-config", &semihosting]).args(&self.more_arguments);
        command.arg("-kernel").arg(&launch.elf);
        command
    }
}

fn how_to_install(package: &str) -> String {
    format!("install QEMU (on Debian, `apt install {package}`), or give `--config qemu=PATH`")
}

struct Board {
    machine: &'static str,
    cpu: &'static str,
    triple: &'static str,
    systick_rate: u64,
}

const BOARDS: [Board; 3] = [
    Board {
        machine: "microbit",
        cpu: "cortex-m0",
        triple: "thumbv6m-none-eabi",
        systick_rate: 16_000_000,
    },
    Board {
        machine: "mps2-an385",
        cpu: "cortex-m3",
        triple: "thumbv7m-none-eabi",
        systick_rate: 25_000_000,
    },
    Board {
        machine: "mps2-an386",
        cpu: "cortex-m4",
        triple: "thumbv7em-none-eabihf",
        systick_rate: 25_000_000,
    },
];

pub(super) struct CortexM {
    qemu: Qemu,
    /// Any other machine runs too, but nothing is known of it.
    board: Option<&'static Board>,
}

impl CortexM {
    const SETTINGS: &[Setting] = &[
        Setting::new(
            "machine",
            "mps2-an386",
            "The board; microbit, mps2-an385 and mps2-an386 are known",
        ),
        Setting::new("qemu", "qemu-system-arm", "The program"),
        Setting::new("shift", "6", "An instruction takes 2^shift ns"),
        EXTRA_ARGS,
        GDB_PORT,
    ];
}

impl Target for CortexM {
    fn kind() -> Kind {
        Kind {
            name: "qemu-cortex-m",
            about: "A Cortex-M board in QEMU",
            settings: Self::SETTINGS,
            features: &[GDBSERVER, LOG_INSTRUCTIONS],
            new: |settings| {
                let qemu = Qemu::new(settings)?;
                let board = BOARDS.iter().find(|board| board.machine == qemu.machine);
                Ok(Box::new(Self { qemu, board }))
            },
        }
    }

    fn name(&self) -> &'static str {
        Self::kind().name
    }

    fn capabilities(&self) -> Capabilities {
        CAPABILITIES
    }

    fn architecture(&self) -> Option<Architecture> {
        Some(Architecture::Arm)
    }

    fn hardware(&self) -> Hardware {
        self.board.map_or_else(Hardware::default, |board| Hardware {
            cpu: Some(board.cpu.into()),
            cores: Some(1),
            has_fpu: Some(board.triple.ends_with("hf")),
            vector_bits: None,
            fclk: NonZeroU64::new(board.systick_rate).map(Hertz),
        })
    }

    fn platform_settings(&self) -> Vec<(&'static str, String)> {
        self.board.iter().map(|board| ("triple", board.triple.into())).collect()
    }

    fn backend_settings(&self) -> Vec<(&'static str, String)> {
        self.board.iter().map(|board| ("cpu", board.cpu.into())).collect()
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        Ok(self.qemu.command(launch))
    }

    fn how_to_install(&self) -> String {
        how_to_install("qemu-system-arm")
    }

    /// A Cortex-M cannot count its instructions, but here SysTick goes at a fixed pace to them.
    fn add_metrics(&self, metrics: &mut Metrics) {
        let Some(board) = self.board else { return };
        let ticks_per_instruction = (board.systick_rate << self.qemu.shift) as f64 / 1e9;
        for phase in PHASES {
            let name = format!("{phase} Instructions");
            let cycles = metrics.get(&format!("{phase} Cycles")).and_then(Value::to_f64);
            if let (Some(cycles), None) = (cycles, metrics.get(&name)) {
                metrics.set_measured(
                    name,
                    Value::Integer((cycles / ticks_per_instruction).round() as i128),
                );
            }
        }
    }
}

pub(super) struct Riscv32 {
    qemu: Qemu,
    vector_bits: Option<u32>,
}

impl Riscv32 {
    /// The machine has no rate of its own. This is the one that MLonMCU assumes for ETISS.
    const NOMINAL_RATE: u64 = 100_000_000;

    const SETTINGS: &[Setting] = &[
        Setting::new("machine", "virt", "The board"),
        Setting::new("qemu", "qemu-system-riscv32", "The program"),
        Setting::new("shift", "0", "An instruction takes 2^shift cycles"),
        Setting::new("vlen", "128", "The bits of a vector register, with `vext`"),
        EXTRA_ARGS,
        GDB_PORT,
    ];
    const FEATURES: &[Setting] =
        &[GDBSERVER, LOG_INSTRUCTIONS, Setting::feature("vext", "Adds the vector extension")];

    fn new(settings: &Settings) -> Result<Self> {
        let vlen = Some(settings.get::<u32>("vlen")?).filter(|bits| bits.is_power_of_two());
        let vlen = vlen.context("`vlen` must be a power of two")?;
        Ok(Self {
            qemu: Qemu::new(settings)?,
            vector_bits: settings.is_on("vext")?.then_some(vlen),
        })
    }
}

impl Target for Riscv32 {
    fn kind() -> Kind {
        Kind {
            name: "qemu-riscv32",
            about: "A 32-bit RISC-V machine in QEMU",
            settings: Self::SETTINGS,
            features: Self::FEATURES,
            new: |settings| Ok(Box::new(Self::new(settings)?)),
        }
    }

    fn name(&self) -> &'static str {
        Self::kind().name
    }

    fn capabilities(&self) -> Capabilities {
        CAPABILITIES
    }

    fn architecture(&self) -> Option<Architecture> {
        Some(Architecture::Riscv32)
    }

    fn hardware(&self) -> Hardware {
        Hardware {
            cpu: Some("rv32".into()),
            cores: Some(1),
            has_fpu: Some(true),
            vector_bits: self.vector_bits,
            fclk: NonZeroU64::new(Self::NOMINAL_RATE).map(Hertz),
        }
    }

    fn platform_settings(&self) -> Vec<(&'static str, String)> {
        vec![("triple", "riscv32imac-unknown-none-elf".into())]
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        let vector =
            self.vector_bits.map(|bits| format!(",v=true,vlen={bits},elen=32,vext_spec=v1.0"));
        let mut command = self.qemu.command(launch);
        command.args(["-bios", "none", "-cpu", &format!("rv32{}", vector.unwrap_or_default())]);
        Ok(command)
    }

    fn how_to_install(&self) -> String {
        how_to_install("qemu-system-misc")
    }
}
