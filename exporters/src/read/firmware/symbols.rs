//! The names that an ELF's symbols give: of functions, tasks and interrupts.

use std::collections::HashMap;
use std::ops::Range;

use object::{Architecture, File, Object, ObjectSection, ObjectSymbol, SymbolKind};
use tickscope_core::firmware::SiteNumber;

/// No context has a higher number.
const MAX_VECTORS: usize = 512;

/// The path that a symbol stands for, as `type_name` would give it.
pub(super) fn path_of(symbol: &str) -> Option<String> {
    let path = format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?);
    // `cortex-m-rt` renames handlers, and the two manglings spell a closure differently.
    let spell =
        |segment| if str::starts_with(segment, "{closure#") { "{{closure}}" } else { segment };
    Some(path.replace("__cortex_m_rt_", "").split("::").map(spell).collect::<Vec<_>>().join("::"))
}

/// The statics that may hold tasks.
pub(super) struct Statics(Vec<(Range<u64>, String)>);

impl Statics {
    pub(super) fn of(file: &File<'_>) -> Self {
        let is_variable = |index| {
            let kind = file.section_by_index(index).map(|section| section.kind());
            matches!(kind, Ok(object::SectionKind::Data | object::SectionKind::UninitializedData))
        };
        let variables = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data);
        let found = variables
            .filter(|symbol| symbol.section_index().is_some_and(is_variable))
            .filter_map(|symbol| {
                Some((
                    symbol.address()..symbol.address().saturating_add(symbol.size()),
                    path_of(symbol.name().ok()?)?,
                ))
            });
        Self(found.collect())
    }

    /// The path of the one that holds the task whose address ends in `low_bits`. Embassy's attribute puts each
    /// function's tasks in a static called `POOL` inside that function.
    pub(super) fn around_task(&self, low_bits: u32) -> Option<&str> {
        let holds_it = |(range, _): &&(Range<u64>, String)| {
            let offset = u64::from(low_bits).wrapping_sub(range.start)
                % (1 << SiteNumber::TASK_ADDRESS_BITS);
            offset < range.end - range.start
        };
        self.0
            .iter()
            .filter(holds_it)
            .max_by_key(|(_, path)| path.ends_with("::POOL"))
            .map(|(_, path)| &**path)
    }

    pub(super) fn has_embassy_main(&self) -> bool {
        self.0.iter().any(|(_, path)| path.ends_with("::__embassy_main::POOL"))
    }
}

/// The words of the table of handlers, and the context of the first.
fn vectors<'a>(file: &File<'a>) -> Option<(&'a [u8], u32)> {
    if file.architecture() == Architecture::Arm {
        let section = [".vector_table", ".isr_vector", ".vectors"]
            .into_iter()
            .find_map(|name| file.section_by_name(name));
        return Some((section?.data().ok()?, 0));
    }
    let table = file.symbol_by_name("__CORE_INTERRUPTS")?;
    let section = file.section_by_index(table.section_index()?).ok()?;
    Some((section.data_range(table.address(), table.size()).ok()??, 1))
}

/// The name of each context's handler, but for those that share the default one.
pub(super) fn handlers(file: &File<'_>) -> HashMap<u32, String> {
    let Some((table, first)) = vectors(file) else { return HashMap::new() };
    let mut names = HashMap::<_, Vec<_>>::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        // The low bit of a function's address marks Thumb code.
        names
            .entry(symbol.address() & !1)
            .or_default()
            .extend(symbol.name().ok().map(|name| (symbol.is_global(), name)));
    }
    let name_of = |word: &[u8; 4]| {
        let aliases = names.get(&(u64::from(u32::from_le_bytes(*word)) & !1))?;
        let is_default = |(_, name): &(bool, &str)| {
            name.contains("DefaultHandler") || *name == "Default_Handler"
        };
        let (_, name) = aliases.iter().max().filter(|_| !aliases.iter().any(is_default))?;
        Some(path_of(name).unwrap_or_else(|| (*name).to_owned()))
    };
    let numbered = (first..).zip(table.as_chunks().0.iter().take(MAX_VECTORS));
    numbered.filter_map(|(context, word)| Some((context, name_of(word)?))).collect()
}
