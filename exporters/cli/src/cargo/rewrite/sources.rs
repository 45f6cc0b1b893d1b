//! The files of a crate, found as the compiler finds them: by following `mod` from its root.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::cfg::Cfg;
use super::facts::Module;
use super::scan::Scan;
use super::trivial::find_trivial;

/// `path` without `.` and `..`, whatever links it passes through.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = result.pop(),
            Component::CurDir => {}
            other => result.push(other),
        }
    }
    result
}

pub(crate) struct Source {
    /// Absolute and [`normalised`].
    pub(crate) path: PathBuf,
    /// Its module's path in the crate, with `::` after each name.
    pub(crate) prefix: String,
    pub(crate) text: String,
    /// `None` if it must stay as it is: it cannot be parsed, or the program holds its text.
    pub(crate) scan: Option<Scan>,
}

pub(crate) struct Sources {
    /// The root comes first, if it could be read.
    pub(crate) files: Vec<Source>,
    pub(crate) is_no_std: bool,
    /// The files whose text the program holds, by `include_str!` or `include_bytes!`.
    pub(crate) quoted: HashSet<PathBuf>,
}

/// Where a module's file may be.
struct Candidate {
    path: PathBuf,
    /// The folder of the modules that it declares.
    folder: PathBuf,
    prefix: String,
}

impl Candidate {
    /// A file whose modules are beside it, as a root's and a `mod.rs`'s are.
    fn owning_its_folder(path: PathBuf, prefix: String) -> Self {
        Self { folder: path.with_file_name(""), path, prefix }
    }

    fn children(&self, module: &Module) -> Vec<Self> {
        let prefix = format!("{}{}::", self.prefix, module.path);
        let mut folder = self.folder.clone();
        folder.extend(&module.folders);
        let base =
            if module.folders.is_empty() { self.path.with_file_name("") } else { folder.clone() };
        let own_folder = folder.join(&module.name);
        let given =
            module.files.iter().map(|file| base.join(file)).chain([own_folder.join("mod.rs")]);
        let mut children =
            Vec::from_iter(given.map(|path| Self::owning_its_folder(path, prefix.clone())));
        children.push(Self { path: own_folder.with_extension("rs"), folder: own_folder, prefix });
        children
    }
}

fn mark_trivial(files: &mut [Source]) {
    let mut weights = Vec::new();
    for Source { prefix, scan, .. } in &*files {
        let functions = scan.iter().flat_map(|scan| &scan.functions);
        weights.extend(functions.map(|it| (format!("{prefix}{}", it.name), &it.weight)));
    }
    let found = find_trivial(&weights);
    let functions =
        files.iter_mut().flat_map(|file| &mut file.scan).flat_map(|scan| &mut scan.functions);
    functions.zip(found).for_each(|(function, is_trivial)| function.is_trivial = is_trivial);
}

impl Sources {
    /// `root` is absolute. What is not found is left to the compiler, which may not need it.
    pub(crate) fn of(root: &Path, cfg: &Cfg) -> Self {
        let (mut files, mut seen, mut quoted) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut waiting = vec![Candidate::owning_its_folder(root.to_owned(), String::new())];
        while let Some(candidate) = waiting.pop() {
            let path = normalised(&candidate.path);
            let is_new = seen.insert(path.clone());
            let Some(Ok(text)) = is_new.then(|| fs::read_to_string(&candidate.path)) else {
                continue;
            };
            let scan = Scan::of(&text, cfg).ok();
            if let Some(scan) = &scan {
                waiting.extend(scan.modules.iter().flat_map(|module| candidate.children(module)));
                let folder = path.with_file_name("");
                quoted.extend(scan.quoted_files.iter().map(|file| normalised(&folder.join(file))));
            }
            files.push(Source { path, prefix: candidate.prefix, text, scan });
        }
        let is_no_std =
            files.first().and_then(|root| root.scan.as_ref()).is_some_and(|scan| scan.is_no_std);
        files
            .iter_mut()
            .filter(|file| quoted.contains(&file.path))
            .for_each(|file| file.scan = None);
        mark_trivial(&mut files);
        Self { files, is_no_std, quoted }
    }
}
