//! What a firmware takes of ROM and RAM. Sections are judged by their flags, since their names are
//! up to the linker script.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, Object, elf};

use crate::target::Architecture;
use crate::{Metrics, Value};

/// What a section is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Constants.
    ReadOnly,
    /// Instructions.
    Code,
    /// Vectors, unwind tables, notes and lists of constructors.
    Misc,
    /// Variables. Their first values also take ROM, which counts as `ROM misc`.
    Data,
    /// Variables that start as zero, or as anything.
    ZeroInit,
    /// What is set aside for the stack or the heap, which is often all the rest. It is in no total.
    Reserved,
}

impl Use {
    /// Where it is counted.
    pub const fn label(self) -> &'static str {
        match self {
            Self::ReadOnly => "ROM read-only",
            Self::Code => "ROM code",
            Self::Misc => "ROM misc",
            Self::Data => "RAM data",
            Self::ZeroInit => "RAM zero-init data",
            Self::Reserved => "not counted",
        }
    }

    fn of(name: &str, sort: u32, flags: u64) -> Option<Self> {
        let has = |flag: u32| flags & u64::from(flag) != 0;
        let is_named = |words: &[&str]| name.split(['.', '_']).any(|word| words.contains(&word));
        // No flag tells a stack from variables, or a vector table from constants.
        let is_reserved = is_named(&["stack", "heap"]) && !is_named(&["bss", "sbss"]);
        Some(match sort {
            _ if !has(elf::SHF_ALLOC) => return None,
            elf::SHT_NOBITS if is_reserved => Self::Reserved,
            elf::SHT_NOBITS => Self::ZeroInit,
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => Self::Misc,
            _ if has(elf::SHF_WRITE) => Self::Data,
            _ if has(elf::SHF_EXECINSTR) => Self::Code,
            elf::SHT_PROGBITS if name.starts_with(".rodata") => Self::ReadOnly,
            elf::SHT_PROGBITS if !is_named(&["vector", "vectors", "eh", "extab"]) => Self::ReadOnly,
            _ => Self::Misc,
        })
    }
}

/// Whether MLonMCU counts a section as ROM. It goes by names alone, in this order of rules.
fn is_rom_to_mlonmcu(name: &str) -> bool {
    const MISC: [&str; 8] = [
        ".vectors",
        ".iram0.vectors",
        "iram0.vectors",
        ".fini_array",
        ".init",
        ".fini",
        ".eh_frame",
        ".eh_frame_hdr",
    ];
    let is_code = name.starts_with(".text") || name.ends_with(".text") || name == "text";
    let is_other = name.ends_with(".rodata")
        || name == "rodata"
        || name.starts_with(".init_array")
        || MISC.contains(&name);
    is_code || name.starts_with(".srodata") || !name.starts_with(".sdata") && is_other
}

/// A section that takes memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Its name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// What it is for.
    pub used_for: Use,
}

fn sections_of<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Vec<Section>> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    let table = header.sections(endian, bytes)?;
    if table.is_empty() {
        bail!("it has no section headers");
    }
    let mut sections = Vec::new();
    for section in table.iter() {
        let name = String::from_utf8_lossy(table.section_name(endian, section)?).into_owned();
        let used_for = Use::of(&name, section.sh_type(endian), section.sh_flags(endian).into());
        if let (Some(used_for), size @ 1..) = (used_for, section.sh_size(endian).into()) {
            sections.push(Section { name, size, used_for });
        }
    }
    Ok(sections)
}

/// The sections of the ELF at `path` that take memory.
///
/// # Errors
///
/// If it cannot be read, or is no ELF.
#[tickscope::profile(name = "inspect")]
pub fn sections(path: &Path) -> Result<Vec<Section>> {
    let read = || {
        let bytes = fs::read(path)?;
        match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf32) => sections_of::<elf::FileHeader32<Endianness>>(&bytes),
            Ok(FileKind::Elf64) => sections_of::<elf::FileHeader64<Endianness>>(&bytes),
            _ => bail!("it is not an ELF file"),
        }
    };
    read().with_context(|| format!("cannot inspect {}", path.display()))
}

/// The sums of `sections`, as MLonMCU names and orders them. `MLonMCU ROM` is what that tool would give as
/// `Total ROM`: it leaves out the first values of variables, and any section whose name it does not know.
pub fn sizes(sections: &[Section]) -> Metrics {
    let sum = |uses: &[Use]| {
        let sections = sections.iter().filter(|section| uses.contains(&section.used_for));
        Value::Integer(sections.map(|section| i128::from(section.size)).sum())
    };
    let mut sizes = Metrics::default();
    sizes.set("Total ROM", sum(&[Use::ReadOnly, Use::Code, Use::Misc, Use::Data]));
    sizes.set("Total RAM", sum(&[Use::Data, Use::ZeroInit]));
    for uses in [
        &[Use::ReadOnly][..],
        &[Use::Code],
        &[Use::Misc, Use::Data],
        &[Use::Data],
        &[Use::ZeroInit],
    ] {
        sizes.set(uses[0].label(), sum(uses));
    }
    let known = sections.iter().filter(|section| is_rom_to_mlonmcu(&section.name));
    sizes.set("MLonMCU ROM", Value::Integer(known.map(|section| i128::from(section.size)).sum()));
    sizes
}

/// All that `program`, which is a `readelf`, says of the ELF at `path` when given `--all` and `arguments`.
///
/// # Errors
///
/// If it is missing, or fails.
pub fn dump(path: &Path, program: &str, arguments: &[String]) -> Result<Vec<u8>> {
    // An absolute path cannot be taken for an option.
    let mut command = Command::new(program);
    command.arg(std::path::absolute(path)?).arg("--all").args(arguments).stdin(Stdio::null());
    let output = command.output().with_context(|| {
        format!("cannot start {program}; install binutils, or name another readelf with --program")
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} ended with {}: {}",
        output.status,
        complaint.trim()
    );
    Ok(output.stdout)
}

/// What the file at `path` runs on, if it is an ELF.
pub(crate) fn architecture(path: &Path) -> Option<Architecture> {
    Some(match object::File::parse(&*fs::read(path).ok()?).ok()?.architecture() {
        object::Architecture::Arm => Architecture::Arm,
        object::Architecture::Aarch64 => Architecture::Aarch64,
        object::Architecture::Riscv32 => Architecture::Riscv32,
        object::Architecture::X86_64 => Architecture::X86_64,
        _ => Architecture::Other,
    })
}

/// Whether the firmware at `path` was built with tickscope's `firmware` feature.
pub fn has_sites(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    object::File::parse(&*bytes).is_ok_and(|elf| elf.section_by_name(".tickscope").is_some())
}
