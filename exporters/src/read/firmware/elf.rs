//! What the ELF file says of a firmware.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use object::{Architecture, Object, ObjectSection, ObjectSymbol};
use tickscope_core::Kind;
use tickscope_core::capture::Keys;
use tickscope_core::firmware::dump::Dump;
use tickscope_core::firmware::site::{Description, Installation, SECTION};
use tickscope_core::firmware::wire::{Header, VERSION};
use tickscope_core::firmware::{BuildId, Context, SiteNumber};
use tickscope_core::name::{FunctionPath, crate_of};

use super::symbols::{self, Statics};
use crate::read::{ReadError, ReadOptions};

/// A function's crate, and its name within that.
type FunctionName = (String, String);

pub(super) struct Firmware {
    /// The ELF's path, and its name alone.
    pub(super) path: String,
    pub(super) program: String,
    /// The clock's ticks in a second, if the user or the ELF gives them.
    pub(super) rate: Option<u64>,
    /// All zeros in format 1.
    pub(super) installation: Installation,
    pub(super) ring_address: u32,
    pub(super) is_arm: bool,
    /// Whether its code has an instruction that puts the core to sleep.
    pub(super) may_sleep: bool,
    builds: HashSet<BuildId>,
    sites: Vec<u8>,
    /// The paths of the statics in `sites`.
    paths: HashMap<SiteNumber, String>,
    /// The sites that `#[profile]` has put on Embassy's tasks.
    task_sites: HashMap<FunctionName, SiteNumber>,
    pub(super) statics: Statics,
    handlers: HashMap<u32, String>,
}

fn function_around(path: &str, module: &str) -> FunctionName {
    let mut name = String::new();
    _ = FunctionPath::around(path, module).write_name(&mut name);
    (crate_of(module).to_owned(), name)
}

/// A constant that looks like one only makes the reader more cautious.
fn has_sleep(code: &[u8], is_arm: bool) -> bool {
    // `wfi` and `wfe`; and RISC-V's `wfi`.
    let instructions: &[&[u8]] =
        if is_arm { &[b"\x30\xbf", b"\x20\xbf"] } else { &[b"\x73\x00\x50\x10"] };
    (0..code.len())
        .step_by(2)
        .any(|at| instructions.iter().any(|bytes| code[at..].starts_with(bytes)))
}

impl Firmware {
    /// The one that `options` name.
    pub(super) fn open(options: &ReadOptions) -> Result<Self, ReadError> {
        let missing = "it is a firmware stream, whose names are in the ELF; give --elf FIRMWARE";
        let path = options.elf.as_ref().ok_or_else(|| ReadError::Invalid(missing.into()))?;
        let bytes = std::fs::read(path).map_err(|error| error.to_string());
        let firmware = bytes.and_then(|bytes| Self::parse(&bytes, path, options.clock_rate));
        firmware.map_err(|cause| ReadError::Invalid(format!("--elf {}: {cause}", path.display())))
    }

    fn parse(bytes: &[u8], path: &Path, rate: Option<u64>) -> Result<Self, String> {
        let file = object::File::parse(bytes).map_err(|_| "it is not a whole ELF file")?;
        let table = file.section_by_name(SECTION).ok_or(format!(
            "it has no {SECTION} section: it was built without tickscope's `firmware` feature, or the \
             section was removed"
        ))?;
        let code = file.section_by_name(".text").ok_or("it has no .text section")?;
        let (Ok(sites), Ok(instructions)) = (table.data(), code.data()) else {
            return Err("it is cut off".into());
        };
        let unaligned = (code.address().wrapping_neg() % 4) as usize;
        let words = instructions.get(unaligned..).unwrap_or_default().as_chunks().0;
        let builds = match sites.first().copied().unwrap_or(1) {
            1 => HashSet::from([BuildId::of_format_1(sites.len() as u32, words)]),
            2..=VERSION => BuildId::all(sites.len() as u32, words).collect(),
            version => {
                return Err(format!(
                    "its sites are of format version {version}; it needs a newer tickscope"
                ));
            }
        };
        let statics = file.symbols().filter(|symbol| symbol.section_index() == Some(table.index()));
        let paths = statics.filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| name.contains("__TICKSCOPE_SITE"))?;
            Some((SiteNumber((symbol.address() / 4) as u32), symbols::path_of(name)?))
        });
        let (ring_address, installation) = Installation::find(sites).unwrap_or_default();
        let is_arm = file.architecture() == Architecture::Arm;
        let mut firmware = Self {
            path: path.display().to_string(),
            program: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            rate: rate.or(Some(installation.rate.into()).filter(|rate| *rate > 0)),
            installation,
            ring_address,
            is_arm,
            may_sleep: has_sleep(instructions, is_arm),
            builds,
            sites: sites.to_vec(),
            paths: paths.collect(),
            task_sites: HashMap::new(),
            statics: Statics::of(&file),
            handlers: symbols::handlers(&file),
        };
        let of_tasks = firmware.paths.iter().filter_map(|(number, path)| {
            path.replace("::{{closure}}", "")
                .strip_suffix("_task_inner_function::__TICKSCOPE_SITE")?;
            let site = firmware.site(*number).filter(|site| site.is_function || site.is_renamed)?;
            Some((function_around(path, site.module), *number))
        });
        firmware.task_sites = of_tasks.collect();
        Ok(firmware)
    }

    pub(super) fn has_sent(&self, header: &Header) -> bool {
        self.builds.contains(&header.build)
    }

    /// Its ring, if `memory` is a copy of its RAM.
    pub(super) fn ring_in<'a>(&self, memory: &'a [u8]) -> Option<Dump<'a>> {
        Dump::find(memory, self.installation.slots, |build| self.builds.contains(&build))
    }

    pub(super) fn site(&self, site: SiteNumber) -> Option<Description<'_, Keys<'_>>> {
        Description::find(&self.sites, site)
    }

    /// The name and the whole path of the function that a site is in, as a host would give them. A
    /// stripped ELF does not tell a method's type.
    pub(super) fn function(
        &self,
        site: SiteNumber,
        found: &Description<'_, Keys<'_>>,
    ) -> (String, String) {
        let guess = || format!("{}::{}::site", found.module, found.name);
        let (path, mut origin) =
            (self.paths.get(&site).cloned().unwrap_or_else(guess), String::new());
        _ = FunctionPath::around(&path, found.module).write_origin(&mut origin);
        (function_around(&path, found.module).1, origin)
    }

    /// Whether a function of this name only starts one of Embassy's tasks, and has a copy of its attributes.
    pub(super) fn only_spawns(&self, site: &Description<'_, Keys<'_>>, name: &str) -> bool {
        let is_task =
            self.task_sites.contains_key(&(crate_of(site.module).to_owned(), name.to_owned()));
        site.is_function
            && site.kind == Kind::Scope
            && (is_task || name == "main" && self.statics.has_embassy_main())
    }

    /// The function of the task whose address ends in `low_bits`, and its site if it is profiled.
    pub(super) fn task(&self, low_bits: u32) -> (FunctionName, Option<SiteNumber>) {
        let function = match self.statics.around_task(low_bits) {
            Some(path) if path.ends_with("::POOL") => function_around(path, path),
            // A task that was given a static of its own.
            Some(path) => function_around(&format!("{path}::task"), path),
            None => (self.program.clone(), format!("task at …{:05x}", low_bits % (1 << 20))),
        };
        let site = self.task_sites.get(&function).copied();
        (function, site)
    }

    /// The core that a context is on, and its number there.
    pub(super) fn core_of(&self, context: Context) -> (u32, u32) {
        match self.installation.has_two_cores {
            true => ((context.0 / Context::SECOND_CORE).min(1), context.0 % Context::SECOND_CORE),
            false => (0, context.0),
        }
    }

    pub(super) fn track_name(&self, context: Context) -> String {
        let (core, number) = self.core_of(context);
        let name = match (self.is_arm, number, self.handlers.get(&number)) {
            (_, 0, _) => "main".into(),
            (true, 2, _) => "NMI".into(),
            (true, 3, _) => "HardFault".into(),
            (true, 4, _) => "MemManage".into(),
            (true, 5, _) => "BusFault".into(),
            (true, 6, _) => "UsageFault".into(),
            (true, 11, _) => "SVCall".into(),
            (true, 14, _) => "PendSV".into(),
            (true, 15, _) => "SysTick".into(),
            (true, ..16, _) => format!("exception {number}"),
            (_, _, Some(handler)) => handler.clone(),
            (true, _, None) => format!("interrupt {}", number - 16),
            (false, 4, None) => "software interrupt".into(),
            (false, 8, None) => "timer interrupt".into(),
            (false, 12, None) => "external interrupt".into(),
            (false, _, None) => format!("interrupt {}", number - 1),
        };
        if core == 0 { name } else { format!("{name} on core {core}") }
    }
}
