//! The functions and the modules of one file.

use proc_macro2::{Delimiter, TokenTree};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{AttrStyle, Attribute, Block, Expr, Item, Meta, Path, Signature, Stmt, Type, Visibility};

use super::cfg::{Cfg, string_value};
use super::facts::{Function, Module};
use super::macros::{self, Declared};
use super::text::Places;
use super::trivial::Weight;

/// What one file holds, less what its configuration certainly leaves out.
#[derive(Debug, Default)]
pub struct Scan {
    /// Those that can be given an attribute.
    pub functions: Vec<Function>,
    /// How many more functions are written inside macros.
    pub(crate) in_macros: usize,
    /// Whether, as the root of a crate, it does without `std`.
    pub(crate) is_no_std: bool,
    pub(super) modules: Vec<Module>,
    /// The files whose text it includes, relative to itself.
    pub(super) quoted_files: Vec<String>,
}

impl Scan {
    /// Fails if `source` is not Rust that syn can parse.
    pub fn of(source: &str, cfg: &Cfg) -> syn::Result<Self> {
        let (places, tokens) = Places::lex(source)?;
        let quoted_files = macros::quoted_files(tokens.clone());
        let file: syn::File = syn::parse2(tokens)?;
        let scan = Self { quoted_files, is_no_std: is_no_std(&file, cfg), ..Self::default() };
        let (site_attributes, context) = (vec!["profile".to_owned()], Context::default());
        let mut scanner = Scanner { scan, cfg, places, site_attributes, context };
        if !cfg.excludes(&file.attrs) {
            scanner.visit_file(&file);
        }
        Ok(scanner.scan)
    }
}

/// Tests are ignored, so that a library is treated alike in its unit tests and in its other tests.
fn is_no_std(file: &syn::File, cfg: &Cfg) -> bool {
    let cfg = Cfg { is_test: Some(false), ..cfg.clone() };
    let links_std = |item: &Item| matches!(item, Item::ExternCrate(item) if item.ident == "std" && !cfg.excludes(&item.attrs));
    cfg.expand(&file.attrs).iter().any(|meta| meta.path().is_ident("no_std"))
        && !file.items.iter().any(links_std)
}

fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default()
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Path(ty) => last_name(&ty.path),
        Type::Reference(ty) => type_name(&ty.elem),
        _ => "_".to_owned(),
    }
}

/// The macro that a statement starts with, as in `scope!(…);` or `let _span = span!(…).entered();`.
fn leading_macro(statement: &Stmt) -> Option<&syn::Macro> {
    let mut expression = match statement {
        Stmt::Macro(statement) => return Some(&statement.mac),
        Stmt::Local(local) => &*local.init.as_ref()?.expr,
        _ => return None,
    };
    while let Expr::MethodCall(call) = expression {
        expression = &call.receiver;
    }
    if let Expr::Macro(call) = expression { Some(&call.mac) } else { None }
}

/// What the scanner is inside.
#[derive(Clone, Default)]
struct Context {
    names: Vec<String>,
    folders: Vec<String>,
    is_profiled: bool,
    is_in_cfg_module: bool,
}

struct Scanner<'a> {
    scan: Scan,
    cfg: &'a Cfg,
    places: Places,
    /// What `#[profile]` is called in this file.
    site_attributes: Vec<String>,
    context: Context,
}

impl Scanner<'_> {
    fn path_to(&self, name: &str) -> String {
        Vec::from_iter(self.context.names.iter().map(String::as_str).chain([name])).join("::")
    }

    fn has_site(&self, attributes: &[Meta]) -> bool {
        self.context.is_profiled
            || attributes.iter().any(|meta| self.site_attributes.contains(&last_name(meta.path())))
    }

    /// Runs `visit` inside an item, unless that is not compiled.
    fn enter(&mut self, name: String, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        if !self.cfg.excludes(attributes) {
            let outer = self.context.clone();
            self.context.is_profiled = self.has_site(&self.cfg.expand(attributes));
            self.context.names.push(name);
            visit(self);
            self.context = outer;
        }
    }

    fn add_function(
        &mut self,
        written: &[Attribute],
        visibility: &Visibility,
        signature: &Signature,
        body: &Block,
    ) {
        if self.cfg.excludes(written) {
            return;
        }
        let (name, attributes) = (signature.ident.unraw().to_string(), self.cfg.expand(written));
        let has = |wanted: &[&str]| {
            attributes.iter().any(|meta| wanted.contains(&&*last_name(meta.path())))
        };
        let is_test = has(&["test", "bench", "rstest", "test_case"]);
        if is_test && self.cfg.is_test == Some(false) {
            return;
        }
        let opens_namesake = |endings: &[&str]| {
            body.stmts.iter().filter_map(leading_macro).any(|call| {
                endings.iter().any(|ending| last_name(&call.path).ends_with(ending))
                    && macros::strings(call.tokens.clone()).any(|text| text == name)
            })
        };
        let first = if matches!(visibility, Visibility::Inherited) {
            signature.span()
        } else {
            visibility.span()
        };
        let first_line =
            written.first().map_or(first, Spanned::span).start().line.min(first.start().line);
        let (braces, is_async) = (body.brace_token.span, signature.asyncness.is_some());
        // Inner attributes must stay first in the body.
        let inner = written.iter().rfind(|each| matches!(each.style, AttrStyle::Inner(_)));
        self.scan.functions.push(Function {
            statement_place: Some(self.places.after(inner.map_or(braces.open(), Spanned::span))),
            is_const: signature.constness.is_some(),
            is_in_cfg_module: self.context.is_in_cfg_module,
            is_async,
            is_test,
            weight: if is_async || name == "main" {
                Weight::Heavy
            } else {
                Weight::of(&attributes, body)
            },
            has_site: self.has_site(&attributes) || opens_namesake(&["scope", "guard", "frame"]),
            has_span: has(&["instrument"]) || opens_namesake(&["span"]),
            ..Function::new(
                self.path_to(&name),
                self.places.before(first),
                first_line..=braces.close().end().line,
            )
        });
        self.enter(name, &[], |scanner| {
            // The attribute does not reach into a function's body.
            scanner.context.is_profiled = false;
            scanner.visit_block(body);
        });
    }

    fn add_module(&mut self, name: String, files: Vec<String>) {
        let (path, folders) = (self.path_to(&name), self.context.folders.clone());
        self.scan.modules.push(Module { path, name, folders, files });
    }

    /// Visits the items in a macro that only adds a `cfg` to them, as `cfg_if!` does. False if it is not one.
    fn visit_wrapped_items(&mut self, call: &syn::Macro) -> bool {
        let name = last_name(&call.path);
        if !name.starts_with("cfg_") && name != "feature" {
            return false;
        }
        let branch = |tree| match tree {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                syn::parse2(group.stream()).ok()
            }
            _ => None,
        };
        let lists: Vec<syn::File> = match call.parse_body() {
            Ok(items) => vec![items],
            Err(_) => call.tokens.clone().into_iter().filter_map(branch).collect(),
        };
        lists.iter().for_each(|items| self.visit_file(items));
        !lists.is_empty()
    }

    fn add_macro(&mut self, attributes: &[Attribute], call: &syn::Macro) {
        if self.cfg.excludes(attributes) || self.visit_wrapped_items(call) {
            return;
        }
        let Declared { modules, mut tests, functions } = Declared::by(call.tokens.clone());
        modules.into_iter().for_each(|name| self.add_module(name, Vec::new()));
        tests.retain(|_| self.cfg.is_test == Some(true));
        self.scan.in_macros += functions.saturating_sub(tests.len());
        let lines = call.path.span().start().line..=call.delimiter.span().close().end().line;
        for keyword in tests {
            let function =
                Function::new(self.path_to("_"), self.places.before(keyword), lines.clone());
            self.scan.functions.push(Function { is_test: true, ..function });
        }
    }
}

impl Visit<'_> for Scanner<'_> {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.add_function(&function.attrs, &function.vis, &function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.add_function(&function.attrs, &function.vis, &function.sig, &function.block);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.add_function(&function.attrs, &Visibility::Inherited, &function.sig, body);
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        self.enter(type_name(&item.self_ty), &item.attrs, |scanner| {
            visit::visit_item_impl(scanner, item)
        });
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        self.enter(item.ident.to_string(), &item.attrs, |scanner| {
            visit::visit_item_trait(scanner, item)
        });
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let (name, attributes) = (module.ident.unraw().to_string(), self.cfg.expand(&module.attrs));
        let files = Vec::from_iter(attributes.iter().filter_map(|meta| string_value(meta, "path")));
        if module.content.is_some() {
            self.enter(name.clone(), &module.attrs, |scanner| {
                scanner.context.folders.push(files.into_iter().next().unwrap_or(name));
                scanner.context.is_in_cfg_module |=
                    attributes.iter().any(|meta| meta.path().is_ident("cfg"));
                visit::visit_item_mod(scanner, module);
            });
        } else if !self.cfg.excludes(&module.attrs) {
            self.add_module(name, files);
        }
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        self.add_macro(&item.attrs, &item.mac);
    }

    fn visit_impl_item_macro(&mut self, item: &syn::ImplItemMacro) {
        self.add_macro(&item.attrs, &item.mac);
    }

    fn visit_use_rename(&mut self, rename: &syn::UseRename) {
        if rename.ident == "profile" {
            self.site_attributes.push(rename.rename.to_string());
        }
    }
}
