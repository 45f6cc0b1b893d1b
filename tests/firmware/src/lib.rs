//! Builds the firmware in `cases/` and `frameworks/`, and runs it in QEMU with no code of the product.

pub mod elf;
pub mod masking;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use object::{Object, ObjectSection, SectionFlags, SectionKind};
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// A Rust target, and a machine of QEMU's that runs it.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    /// The target.
    pub triple: &'static str,
    qemu: &'static str,
    /// GNU ld for it, and any flags that this needs, as Cargo encodes them.
    gnu_ld: &'static str,
    uses_gnu_ld: bool,
    /// Cycles of its clock that one instruction takes.
    pub cycles_per_instruction: f64,
}

/// Cortex-M0, with SysTick at 16 MHz and 64 ns to an instruction.
pub const M0: Board = Board {
    triple: "thumbv6m-none-eabi",
    qemu: "qemu-system-arm -machine microbit -icount shift=6,sleep=off",
    gnu_ld: "arm-none-eabi-ld",
    uses_gnu_ld: false,
    cycles_per_instruction: 1.024,
};
/// Cortex-M4, with SysTick at 25 MHz.
pub const M4: Board = Board {
    triple: "thumbv7em-none-eabihf",
    qemu: "qemu-system-arm -machine mps2-an386 -icount shift=6,sleep=off",
    gnu_ld: "arm-none-eabi-ld",
    uses_gnu_ld: false,
    cycles_per_instruction: 1.6,
};
/// 32-bit RISC-V.
pub const RISCV: Board = Board {
    triple: "riscv32imac-unknown-none-elf",
    qemu: "qemu-system-riscv32 -machine virt -bios none -icount shift=0,sleep=off",
    gnu_ld: "riscv64-unknown-elf-ld\x1f-Clink-arg=-melf32lriscv",
    uses_gnu_ld: false,
    cycles_per_instruction: 1.0,
};
/// Two Cortex-M33s, which really run at once. It starts neither from the table of a program at address zero.
pub const TWO_CORES: Board =
    Board { qemu: "qemu-system-arm -machine mps2-an521 -device loader,file=elf,cpu-num=0", ..M4 };
/// The three that run the same programs.
pub const BOARDS: [Board; 3] = [M0, M4, RISCV];

/// What firmware is optimised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The example's own profile.
    Size,
    /// Cargo's default release profile.
    Speed,
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn rustc(arguments: &[&str]) -> String {
    let output = Command::new("rustc").args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// What a run left.
#[derive(Debug)]
pub struct Ran {
    /// The firmware.
    pub elf: PathBuf,
    /// What it printed.
    pub log: String,
    /// What it drained.
    pub stream: Vec<u8>,
}

impl Ran {
    /// The number that it printed after `name: `.
    #[track_caller]
    pub fn printed(&self, name: &str) -> u64 {
        let found = self.log.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        found.unwrap_or_else(|| panic!("no {name} in {}", self.log)).parse().unwrap()
    }
}

impl Board {
    /// Cargo in the firmware's workspace, set to build for this.
    pub fn cargo(self, subcommand: &str) -> Command {
        let workspace = repository().join("examples/firmware");
        let mut flags =
            Vec::from_iter(self.uses_gnu_ld.then(|| format!("-Clinker={}", self.gnu_ld)));
        if !Path::new(&rustc(&["--print", "target-libdir", "--target", self.triple])).is_dir() {
            let version = rustc(&["--version"]).split(' ').nth(1).unwrap().to_owned();
            flags.push(format!("--sysroot={}/.tools/sysroot-{version}", repository().display()));
        }
        let mut cargo = Command::new("cargo");
        cargo.args([subcommand, "--quiet", "--release", "--target", self.triple]);
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_TARGET_DIR", workspace.join("target"));
        cargo.current_dir(workspace);
        cargo
    }

    /// The ELF of a program of the firmware's workspace, with the `firmware` feature or without.
    pub fn build(self, program: &str, is_profiled: bool) -> PathBuf {
        self.build_for(Goal::Size, program, is_profiled)
    }

    /// The same, with either profile.
    pub fn build_for(self, goal: Goal, program: &str, is_profiled: bool) -> PathBuf {
        let package = if program == "digits" { "digits" } else { "cases" };
        let mut arguments = format!("--package {package}");
        if !is_profiled {
            arguments += " --no-default-features";
        }
        if goal == Goal::Speed {
            for setting in ["opt-level=3", "lto=false", "codegen-units=16"] {
                arguments += &format!(" --config=profile.release.{setting}");
            }
        }
        self.build_as(&format!("{goal:?}-{is_profiled}"), program, &arguments)
    }

    /// The ELF of a program of `cases/`, linked by GNU ld.
    pub fn build_with_gnu_ld(self, program: &str) -> PathBuf {
        Self { uses_gnu_ld: true, ..self }.build_as("gnu", program, "--package cases")
    }

    /// The ELF of a program of `frameworks/`, with one of its features.
    pub fn build_framework(self, program: &str, feature: &str) -> PathBuf {
        let arguments = format!("--package frameworks --no-default-features --features {feature}");
        self.build_as(feature, program, &arguments)
    }

    fn build_as(self, variant: &str, program: &str, arguments: &str) -> PathBuf {
        static BUILT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
        let built = repository().join("examples/firmware/target");
        let folder = built.join(format!("tested/{}/{variant}", self.triple));
        let elf = folder.join(program);
        let mut done = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if !done.contains(&elf) {
            // Other test programs and `mcu-runner` build in the same place.
            fs::create_dir_all(&folder).unwrap();
            let lock = File::create(built.join("mcu-runner.lock")).unwrap();
            lock.lock().unwrap();
            let mut cargo = self.cargo("build");
            cargo.args(["--locked", "--bin", program]).args(arguments.split(' '));
            assert!(
                cargo.status().unwrap().success(),
                "{cargo:?}; has tests/firmware/install run?"
            );
            fs::copy(built.join(self.triple).join("release").join(program), folder.join("new"))
                .unwrap();
            fs::rename(folder.join("new"), &elf).unwrap();
            done.insert(elf.clone());
        }
        elf
    }

    /// Runs an ELF to its end. Its stream is what it sent by semihosting, or else on its UART.
    pub fn run_elf(self, elf: PathBuf, argument: &str) -> Ran {
        let folder = self.emulate(self.qemu, &elf, argument);
        let read = |name| fs::read(folder.path().join(name));
        let stream = read("firmware.stream").or_else(|_| read("uart")).unwrap();
        Ran { elf, log: String::from_utf8(read("log").unwrap()).unwrap(), stream }
    }

    /// The address of every instruction that an ELF executes.
    pub fn trace(self, elf: &Path) -> Vec<u64> {
        // Counting instructions would have some of them run, and so be logged, twice.
        let (qemu, _) = self.qemu.split_once(" -icount").unwrap();
        let help = Command::new(qemu.split(' ').next().unwrap()).arg("-help").output().unwrap();
        let singly = match String::from_utf8_lossy(&help.stdout).contains("one-insn-per-tb") {
            true => "-accel tcg,one-insn-per-tb=on",
            false => "-singlestep",
        };
        let folder = self.emulate(&format!("{qemu} {singly} -d exec,nochain -D trace"), elf, "");
        let trace = fs::read_to_string(folder.path().join("trace")).unwrap();
        let addresses = trace.lines().filter_map(|line| line.split('/').nth(1));
        addresses.map(|address| u64::from_str_radix(address, 16).unwrap()).collect()
    }

    fn emulate(self, command: &str, elf: &Path, argument: &str) -> TempDir {
        let folder = TempDir::new().unwrap();
        fs::copy(elf, folder.path().join("elf")).unwrap();
        let mut words = command.split(' ');
        let mut qemu = Command::new(words.next().unwrap());
        qemu.args(words).args(["-display", "none", "-monitor", "none", "-nic", "none"]);
        qemu.args(["-no-reboot", "-serial", "file:uart", "-semihosting-config"]);
        qemu.arg(format!("enable=on,target=native,arg=firmware,arg={argument}"));
        qemu.args((!command.contains("loader")).then_some(["-kernel", "elf"]).iter().flatten());
        let log = folder.path().join("log");
        qemu.current_dir(&folder).stdin(Stdio::null()).stdout(File::create(&log).unwrap());
        let mut child = qemu.spawn().unwrap();
        // The limit only turns a hang into a failure.
        let status = child.wait_timeout(Duration::from_secs(120)).unwrap();
        _ = child.kill();
        _ = child.wait();
        assert!(
            status.is_some(),
            "{argument} hangs on {}: {:?}",
            self.triple,
            fs::read_to_string(log)
        );
        folder
    }

    /// Runs one of the cases of `cases/src/bin/cases.rs`.
    pub fn run(self, case: &str) -> Ran {
        self.run_elf(self.build("cases", true), case)
    }
}

/// The bytes that an ELF puts in flash, and how many it takes of RAM.
pub fn image(elf: &Path) -> (Vec<u8>, u64) {
    let (bytes, mut flash, mut ram) = (fs::read(elf).unwrap(), Vec::new(), 0);
    for section in object::File::parse(&*bytes).unwrap().sections() {
        let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
        if sh_flags & u64::from(object::elf::SHF_ALLOC) != 0 && section.name() != Ok(".stack") {
            flash.extend(section.data().unwrap());
            let is_in_ram =
                matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData);
            ram += if is_in_ram { section.size() } else { 0 };
        }
    }
    (flash, ram)
}
