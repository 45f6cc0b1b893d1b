//! What the ELF file says of a firmware.

use std::collections::HashMap;

use object::{Architecture, Object, ObjectSection, ObjectSymbol};
use tickscope_core::capture::Keys;
use tickscope_core::firmware::site::{Description, SECTION};
use tickscope_core::firmware::wire::VERSION;
use tickscope_core::firmware::{BuildId, Context, SiteNumber};
use tickscope_core::name::FunctionPath;

pub(super) struct Firmware<'a> {
    pub(super) build: BuildId,
    sites: &'a [u8],
    /// The mangled names of the statics in `sites`, by address.
    symbols: HashMap<u64, &'a str>,
    is_arm: bool,
}

impl<'a> Firmware<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let file = object::File::parse(bytes).map_err(|_| "it is not a whole ELF file")?;
        let table = file.section_by_name(SECTION).ok_or(format!(
            "it has no {SECTION} section: it was built without tickscope's `firmware` feature, or the \
             section was removed"
        ))?;
        let code = file.section_by_name(".text").ok_or("it has no .text section")?;
        let (Ok(sites), Ok(instructions)) = (table.data(), code.data()) else {
            return Err("it is cut off".into());
        };
        if sites.first().is_some_and(|version| *version != VERSION) {
            return Err(format!(
                "its sites are not of format version {VERSION}; it needs a newer tickscope"
            ));
        }
        let unaligned = (code.address().wrapping_neg() % 4) as usize;
        let words = instructions.get(unaligned..).unwrap_or_default().as_chunks().0;
        let symbols = file.symbols().filter(|symbol| symbol.section_index() == Some(table.index()));
        let symbols = symbols.filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?)));
        Ok(Self {
            build: BuildId::of(sites.len() as u32, words.iter().copied().map(u32::from_le_bytes)),
            sites,
            symbols: symbols.filter(|(_, name)| name.contains("__TICKSCOPE_SITE")).collect(),
            is_arm: file.architecture() == Architecture::Arm,
        })
    }

    pub(super) fn site(&self, site: SiteNumber) -> Option<Description<'a, Keys<'a>>> {
        Description::find(self.sites, site)
    }

    /// The name and the whole path of the function that a site is in, as a host would give them. A
    /// stripped ELF does not tell a method's type.
    pub(super) fn function(
        &self,
        site: SiteNumber,
        found: &Description<'_, Keys<'_>>,
    ) -> (String, String) {
        let symbol = self.symbols.get(&(u64::from(site.0) * 4));
        let demangled = symbol.and_then(|symbol| rustc_demangle::try_demangle(symbol).ok());
        let path = match demangled.map(|path| format!("{path:#}")) {
            // `cortex-m-rt` renames handlers, and the two manglings spell a closure differently.
            Some(path) => path
                .replace("__cortex_m_rt_", "")
                .split("::")
                .map(spell_closure)
                .collect::<Vec<_>>()
                .join("::"),
            None => format!("{}::{}::site", found.module, found.name),
        };
        let function = FunctionPath::around(&path, found.module);
        let (mut name, mut origin) = (String::new(), String::new());
        _ = function.write_name(&mut name).and(function.write_origin(&mut origin));
        (name, origin)
    }

    pub(super) fn track_name(&self, context: Context) -> String {
        let name = match (self.is_arm, context.0) {
            (_, 0) => "main",
            (true, 2) => "NMI",
            (true, 3) => "HardFault",
            (true, 4) => "MemManage",
            (true, 5) => "BusFault",
            (true, 6) => "UsageFault",
            (true, 11) => "SVCall",
            (true, 14) => "PendSV",
            (true, 15) => "SysTick",
            (true, number @ ..16) => return format!("exception {number}"),
            (true, number) => return format!("interrupt {}", number - 16),
            (false, 4) => "software interrupt",
            (false, 8) => "timer interrupt",
            (false, 12) => "external interrupt",
            (false, number) => return format!("interrupt {}", number - 1),
        };
        name.to_owned()
    }
}

fn spell_closure(segment: &str) -> &str {
    if segment.starts_with("{closure#") { "{{closure}}" } else { segment }
}
