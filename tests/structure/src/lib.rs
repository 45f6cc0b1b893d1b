//! Finds import cycles between the modules of a crate, and between its folders.
//!
//! An import counts as one of the file that defines the item, however it is re-exported. Every
//! `cfg` is taken to be on, except for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Item, ItemMod, UseTree, Visibility};

/// A module's path from the crate's root, or any other path.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    /// The module whose file it is written in.
    file: Names,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Names>,
    /// Every path that it mentions, but for its re-exports.
    paths: Vec<Names>,
}

impl Module {
    fn add_use(&mut self, mut prefix: Names, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use(prefix, &path.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(prefix.clone(), tree, is_reexport));
            }
            UseTree::Glob(_) => return self.paths.push(prefix),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        prefix.extend((name != "self").then(|| name.to_string()));
        let alias =
            if alias == "self" { prefix[prefix.len() - 1].clone() } else { alias.to_string() };
        self.paths.extend((!is_reexport).then(|| prefix.clone()));
        self.aliases.insert(alias, prefix);
    }

    /// Adds the paths among the arguments of a macro.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Names::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                token => {
                    if std::mem::take(&mut colons) != 2 {
                        self.paths
                            .extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                    }
                    match token {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.add_tokens(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.paths.extend(Some(path).filter(|path| path.len() > 1));
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Names::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Names = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.paths.extend(Some(names).filter(|names| names.len() > 1));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        // The body of a macro's definition is resolved where it is used.
        if !call.path.is_ident("macro_rules") {
            self.add_tokens(call.tokens.clone());
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn attributes_of(module: &ItemMod) -> String {
    let written = module.attrs.iter().filter(|attribute| !attribute.path().is_ident("doc"));
    written.map(|attribute| attribute.to_token_stream().to_string()).collect::<Vec<_>>().join(" ")
}

/// Every module of a crate.
#[derive(Default)]
pub struct Crate(BTreeMap<Names, Module>);

impl Crate {
    /// Reads the crate whose root file is `root`.
    pub fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        modules.add_file(root, Names::new());
        modules
    }

    fn add_file(&mut self, path: &Path, name: Names) {
        let text =
            fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        // A root, a `mod.rs` and a file that `#[path]` names have their modules beside them.
        let folder = Some(path.with_extension(""))
            .filter(|own| own.is_dir())
            .unwrap_or(path.with_file_name(""));
        self.add_items(&syn::parse_file(&text).unwrap().items, &folder, &name, &name);
    }

    fn add_items(&mut self, items: &[Item], folder: &Path, name: &Names, file: &Names) {
        self.0.entry(name.clone()).or_default().file.clone_from(file);
        for item in items {
            let Item::Mod(module) = item else {
                self.0.get_mut(name).unwrap().visit_item(item);
                continue;
            };
            let (child, attributes) =
                ([&name[..], &[module.ident.to_string()]].concat(), attributes_of(module));
            if attributes.split(|c: char| !c.is_alphanumeric()).any(|word| word == "test") {
                continue;
            }
            if let Some((_, items)) = &module.content {
                self.add_items(items, folder, &child, file);
                continue;
            }
            let usual = [format!("{}.rs", module.ident), format!("{}/mod.rs", module.ident)];
            let given =
                attributes.split('"').filter(|text| text.ends_with(".rs")).map(str::to_owned);
            let files: Vec<_> = usual
                .into_iter()
                .chain(given)
                .map(|file| folder.join(file))
                .filter(|file| file.exists())
                .collect();
            assert!(!files.is_empty(), "no file for {child:?} in {}", folder.display());
            files.iter().for_each(|file| self.add_file(file, child.clone()));
        }
    }

    /// The module that defines what `path` names in the module `from`; `None` outside the crate.
    fn resolve(&self, from: &Names, path: &[String]) -> Option<Names> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            let is_last = index + 1 == path.len();
            // A function may have the name of its module, and be re-exported beside it.
            let alias = self.0[&at]
                .aliases
                .get(name)
                .filter(|alias| alias[0] != *name || is_last && alias.len() > 1);
            match (name.as_str(), alias) {
                ("crate", _) => at.clear(),
                ("super", _) => _ = at.pop(),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(alias)) => {
                    return self.resolve(&at, &[alias, &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    /// Each pair of a file's module and one that it imports from.
    pub fn imports(&self) -> BTreeSet<(Names, Names)> {
        let mut imports = BTreeSet::new();
        for (name, module) in &self.0 {
            // Naming a module imports nothing yet.
            let names_item =
                |path: &&Names| self.resolve(name, path).is_none_or(|to| to.last() != path.last());
            let targets =
                module.paths.iter().filter(names_item).filter_map(|path| self.resolve(name, path));
            imports.extend(targets.map(|to| (module.file.clone(), self.0[&to].file.clone())));
        }
        imports.retain(|(from, to)| from != to);
        imports
    }

    /// A line for each import that is part of a cycle. Seen from outside, a folder is one module.
    pub fn cycles(&self) -> Vec<String> {
        let lifted = |(from, to): &(Names, Names)| {
            let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
            [from, to].map(|name| {
                name[..name.len().min(shared + 1)].join("::")
                    + if name.len() == shared { "::self" } else { "" }
            })
        };
        let imports = self.imports();
        let edges: BTreeSet<_> = imports.iter().map(lifted).collect();
        let is_in_cycle = |import: &&(Names, Names)| {
            let [from, to] = lifted(import);
            let (mut reached, mut waiting) = (BTreeSet::new(), vec![&to]);
            while let Some(next) = waiting.pop() {
                waiting.extend(
                    edges
                        .iter()
                        .filter(|[start, end]| start == next && reached.insert(end))
                        .map(|[_, end]| end),
                );
            }
            reached.contains(&from)
        };
        imports
            .iter()
            .filter(is_in_cycle)
            .map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::")))
            .collect()
    }
}
