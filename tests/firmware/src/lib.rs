//! Builds the firmware in `cases/`, and runs it in QEMU with no code of the product.

pub mod elf;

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
    /// Cycles of its clock that one instruction takes.
    pub cycles_per_instruction: f64,
}

/// Cortex-M0, with SysTick at 16 MHz and 64 ns to an instruction.
pub const M0: Board = Board {
    triple: "thumbv6m-none-eabi",
    qemu: "qemu-system-arm -machine microbit -icount shift=6,sleep=off",
    cycles_per_instruction: 1.024,
};
/// Cortex-M4, with SysTick at 25 MHz.
pub const M4: Board = Board {
    triple: "thumbv7em-none-eabihf",
    qemu: "qemu-system-arm -machine mps2-an386 -icount shift=6,sleep=off",
    cycles_per_instruction: 1.6,
};
/// 32-bit RISC-V.
pub const RISCV: Board = Board {
    triple: "riscv32imac-unknown-none-elf",
    qemu: "qemu-system-riscv32 -machine virt -bios none -icount shift=0,sleep=off",
    cycles_per_instruction: 1.0,
};
/// All three.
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
        let mut flags = String::new();
        if !Path::new(&rustc(&["--print", "target-libdir", "--target", self.triple])).is_dir() {
            let version = rustc(&["--version"]).split(' ').nth(1).unwrap().to_owned();
            flags = format!("--sysroot={}/.tools/sysroot-{version}", repository().display());
        }
        let mut cargo = Command::new("cargo");
        cargo.args([subcommand, "--quiet", "--release", "--target", self.triple]);
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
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
        static BUILT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
        let built = repository().join("examples/firmware/target");
        let folder = built.join(format!("tested/{}/{goal:?}-{is_profiled}", self.triple));
        let elf = folder.join(program);
        let mut done = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if !done.contains(&elf) {
            // Other test programs and `mcu-runner` build in the same place.
            fs::create_dir_all(&folder).unwrap();
            let lock = File::create(built.join("mcu-runner.lock")).unwrap();
            lock.lock().unwrap();
            let mut cargo = self.cargo("build");
            let package = if program == "digits" { "digits" } else { "cases" };
            cargo.args(["--locked", "--package", package, "--bin", program]);
            cargo.args((!is_profiled).then_some("--no-default-features"));
            if goal == Goal::Speed {
                let settings = ["opt-level=3", "lto=false", "codegen-units=16"];
                cargo.args(settings.map(|setting| format!("--config=profile.release.{setting}")));
            }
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

    /// Runs an ELF to its end.
    pub fn run_elf(self, elf: PathBuf, argument: &str) -> Ran {
        let folder = TempDir::new().unwrap();
        let mut words = self.qemu.split(' ');
        let mut qemu = Command::new(words.next().unwrap());
        qemu.args(words)
            .args(["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]);
        qemu.args([
            "-semihosting-config",
            &format!("enable=on,target=native,arg=firmware,arg={argument}"),
        ]);
        qemu.arg("-kernel").arg(&elf).current_dir(&folder).stdin(Stdio::null());
        let mut child =
            qemu.stdout(File::create(folder.path().join("log")).unwrap()).spawn().unwrap();
        // The limit only turns a hang into a failure.
        let status = child.wait_timeout(Duration::from_secs(120)).unwrap();
        _ = child.kill();
        _ = child.wait();
        let log = fs::read_to_string(folder.path().join("log")).unwrap();
        assert!(status.is_some(), "{argument} hangs on {}: {log}", self.triple);
        Ran {
            elf,
            log,
            stream: fs::read(folder.path().join("firmware.stream")).unwrap_or_default(),
        }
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
