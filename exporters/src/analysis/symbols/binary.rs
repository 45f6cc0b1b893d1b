//! The files of one module: finding them by build id, and what they say of an address.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::Loader;
use framehop::ExplicitModuleSectionInfo;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use crate::model::{Frame, INLINED_CODE, Module};

/// Where distributions keep debug information.
const SYSTEM_FOLDER: &str = "/usr/lib/debug";
/// How many files of a folder are opened in search of a build id.
const MAX_TRIED: usize = 2000;
const STANDARD_CRATES: [&str; 6] = ["core::", "std::", "alloc::", "hashbrown::", "__rust", "__rdl"];
const SYSTEM_LIBRARIES: [&str; 7] =
    ["libc.", "libc-", "libm.", "ld-", "libgcc", "libstdc++", "[vdso]"];

/// How the names start of functions that only call a closure or poll a future, which is mostly inlined into them.
const TRAMPOLINES: [&str; 12] = [
    "std::sys::backtrace::__rust_begin_short_backtrace",
    "core::ops::function::Fn",
    "std::rt::lang_start::",
    "std::thread::local::LocalKey",
    "<core::future::poll_fn::PollFn",
    "<tracing::instrument::Instrumented",
    "<tickscope::future::Profiled",
    "tickscope_layers::instrument::future::poll_with",
    "tickscope_layers::instrument::future::Call::poll",
    "tokio::runtime::task::core::Core<T,S>::poll",
    "tokio::runtime::park::CachedParkThread::block_on",
    "<tokio::runtime::blocking::task::BlockingTask",
];

pub(super) type Sections = ExplicitModuleSectionInfo<Arc<[u8]>>;

#[derive(Default)]
pub(super) struct Binary {
    /// Its file name.
    pub(super) name: String,
    pub(super) is_system: bool,
    /// Whether any file was found.
    pub(super) is_found: bool,
    /// Whether its path leads to another build.
    pub(super) has_changed: bool,
    /// Whether it has the symbols that are not exported too.
    pub(super) has_all_symbols: bool,
    pub(super) sections: Sections,
    /// Functions and statics, by address.
    symbols: Vec<(Range<u64>, Box<str>)>,
    debug: Option<Loader>,
}

/// The files that may belong to `module`, best first.
fn candidates(module: &Module, places: &[PathBuf]) -> Vec<PathBuf> {
    let id: String = module.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let by_id = |folder: &Path| {
        let (first, rest) = id.split_at_checked(2)?;
        Some(folder.join(format!(".build-id/{first}/{rest}.debug")))
    };
    let mut all = Vec::new();
    for place in places {
        let entries = fs::read_dir(place).into_iter().flatten().flatten().take(MAX_TRIED);
        all.extend(
            [place.clone()]
                .into_iter()
                .chain(by_id(place))
                .chain(entries.map(|entry| entry.path())),
        );
    }
    all.extend([module.path.clone().into(), format!("{}.debug", module.path).into()]);
    all.extend(by_id(SYSTEM_FOLDER.as_ref()));
    // With no build id, only its name ties a file to the module.
    all.retain(|path| !id.is_empty() || path.file_name() == Path::new(&module.path).file_name());
    all
}

fn demangled(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let cpp = || cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok();
    symbol.starts_with("_Z").then(cpp).flatten().unwrap_or_else(|| symbol.to_owned())
}

/// Whether it is part of a site. Where that is inlined, its few instructions count as the function's own.
fn is_instrumentation(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    path.starts_with("tickscope_layers::") || path.starts_with("tickscope::future::")
}

impl Binary {
    pub(super) fn open(module: &Module, places: &[PathBuf]) -> Self {
        let name = module.path.rsplit('/').next().unwrap_or_default().to_owned();
        let is_system = SYSTEM_LIBRARIES.iter().any(|start| name.starts_with(start));
        let mut binary = Self { name, is_system, ..Self::default() };
        // A capture may name any path, and opening a pipe would hang.
        for path in candidates(module, places).iter().filter(|path| path.is_file()) {
            let Ok(file) = File::open(path).map(ReadCache::new) else { continue };
            let Ok(file) = object::File::parse(&file) else { continue };
            if file.build_id().ok().flatten().unwrap_or_default() == module.build_id {
                binary.add(&file, path);
            } else {
                binary.has_changed |= *path == Path::new(&module.path);
            }
        }
        // Of several names for one address, the shortest is usually the one that programmers know.
        binary.symbols.sort_by_key(|(range, name)| (range.start, name.len()));
        binary.symbols.dedup_by_key(|(range, _)| range.start);
        binary
    }

    /// Takes from `file` what earlier files lacked.
    fn add<'a>(&mut self, file: &impl Object<'a>, path: &Path) {
        self.is_found = true;
        let section = |name| {
            let section = file.section_by_name(name)?;
            let data = section.data().ok().filter(|data| !data.is_empty())?;
            Some((
                section.address()..section.address().saturating_add(section.size()),
                Arc::from(data),
            ))
        };
        if self.sections.eh_frame.is_none() {
            let sections = &mut self.sections;
            (sections.eh_frame_svma, sections.eh_frame) = section(".eh_frame").unzip();
            (sections.eh_frame_hdr_svma, sections.eh_frame_hdr) = section(".eh_frame_hdr").unzip();
        }
        if !self.has_all_symbols {
            self.has_all_symbols = file.symbols().next().is_some();
            for symbol in file.symbols().chain(file.dynamic_symbols()) {
                let is_wanted = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)
                    && symbol.size() > 0;
                if let (true, Ok(name)) = (is_wanted && !symbol.is_undefined(), symbol.name()) {
                    self.symbols.push((
                        symbol.address()..symbol.address().saturating_add(symbol.size()),
                        name.into(),
                    ));
                }
            }
        }
        if self.debug.is_none() && file.has_debug_symbols() {
            self.debug = Loader::new(path).ok();
        }
    }

    /// The function or the static at an address of the file.
    pub(super) fn symbol(&self, address: u64) -> Option<String> {
        let after = self.symbols.partition_point(|(range, _)| range.start <= address);
        let (range, name) = &self.symbols[after.checked_sub(1)?];
        range.contains(&address).then(|| demangled(name))
    }

    fn frame(&self, name: String, source: Option<(&str, u32)>, is_inlined: bool) -> Frame {
        let is_library = self.is_system
            || match source {
                Some((file, _)) => {
                    ["/rustc/", "/rust/deps/", "library/"]
                        .iter()
                        .any(|start| file.starts_with(start))
                        || file.contains("/lib/rustlib/src/")
                }
                None => {
                    let path = name
                        .trim_start_matches(['<', '&', '*', '[', '('])
                        .trim_start_matches("mut ");
                    STANDARD_CRATES.iter().any(|start| path.starts_with(start))
                }
            };
        Frame {
            name: name.into(),
            source: source.map(|(file, line)| (file.into(), line)),
            is_inlined,
            is_library,
        }
    }

    /// The function at an address of the file, and then those of the program's own that were inlined there.
    pub(super) fn frames(&self, address: u64) -> Vec<Frame> {
        let mut found = Vec::new();
        if let Some(mut frames) =
            self.debug.as_ref().and_then(|debug| debug.find_frames(address).ok())
        {
            while let Ok(Some(frame)) = frames.next() {
                let name =
                    frame.function.and_then(|function| Some(demangled(&function.raw_name().ok()?)));
                found.push((name, frame.location.and_then(|place| place.file.zip(place.line))));
            }
        }
        let (name, source) = found.pop().unwrap_or_default();
        let name = self.symbol(address).or(name).unwrap_or_else(|| format!("(in {})", self.name));
        // With no debug information, their names would blame the standard library or an executor for the program's code.
        if source.is_none() && TRAMPOLINES.iter().any(|start| name.starts_with(start)) {
            return vec![Frame {
                name: INLINED_CODE.into(),
                source: None,
                is_inlined: false,
                is_library: false,
            }];
        }
        let inlined = found
            .into_iter()
            .rev()
            .filter_map(|(name, source)| Some(self.frame(name?, source, true)));
        [self.frame(name, source, false)]
            .into_iter()
            .chain(inlined.filter(|frame| !frame.is_library && !is_instrumentation(&frame.name)))
            .collect()
    }
}
