//! Instruments every function of the files given, in place and on the same line, and prints how many
//! there were.
//!
//! `annotate [--attribute TEXT | --statement TEXT] [--skip-cfg-modules] FILE...`
//!
//! An attribute goes before each function, and a statement at the start of its body. The default is
//! `#[profile]`. `--skip-cfg-modules` leaves out inline modules that have a `cfg`, such as unit tests.

use std::{env, fs};

use proc_macro2::LineColumn;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{AttrStyle, Attribute, Block, Signature, Visibility};

struct Options {
    text: String,
    is_statement: bool,
    skips_cfg_modules: bool,
    paths: Vec<String>,
}

impl Options {
    fn from_arguments() -> Self {
        let text = "#[::autostart::profile(crate = ::autostart)]".to_owned();
        let mut options =
            Self { text, is_statement: false, skips_cfg_modules: false, paths: Vec::new() };
        let mut arguments = env::args().skip(1);
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--attribute" | "--statement" => {
                    options.text = arguments.next().expect("the option has a text");
                    options.is_statement = argument == "--statement";
                }
                "--skip-cfg-modules" => options.skips_cfg_modules = true,
                _ => options.paths.push(argument),
            }
        }
        options
    }
}

/// Where the text goes in each function of a file.
struct Places<'a> {
    options: &'a Options,
    found: Vec<LineColumn>,
}

impl Places<'_> {
    fn add(
        &mut self,
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &Signature,
        body: &Block,
    ) {
        if signature.constness.is_some() {
            return;
        }
        let place = if self.options.is_statement {
            // Inner attributes must stay first in the body.
            let inner = attributes.iter().rfind(|each| matches!(each.style, AttrStyle::Inner(_)));
            inner.map_or(body.brace_token.span.open(), Spanned::span).end()
        } else if matches!(visibility, Visibility::Inherited) {
            signature.span().start()
        } else {
            visibility.span().start()
        };
        self.found.push(place);
    }
}

impl Visit<'_> for Places<'_> {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.add(&function.attrs, &function.vis, &function.sig, &function.block);
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.add(&function.attrs, &function.vis, &function.sig, &function.block);
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.add(&function.attrs, &Visibility::Inherited, &function.sig, body);
        }
        visit::visit_trait_item_fn(self, function);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let has_cfg = module.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"));
        if !(has_cfg && self.options.skips_cfg_modules) {
            visit::visit_item_mod(self, module);
        }
    }

    /// Some crates wrap whole items in macros that only add a `cfg`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let is_cfg = call.path.get_ident().is_some_and(|name| name.to_string().starts_with("cfg_"));
        if let (true, Ok(items)) = (is_cfg, call.parse_body::<syn::File>()) {
            self.visit_file(&items);
        }
    }
}

fn main() {
    let options = Options::from_arguments();
    let (text, mut count) = (format!("{} ", options.text), 0);
    for path in &options.paths {
        let source = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
        let mut places = Places { options: &options, found: Vec::new() };
        places.visit_file(
            &syn::parse_file(&source).unwrap_or_else(|error| panic!("{path}: {error}")),
        );
        places.found.sort();
        let mut lines: Vec<String> = source.split_inclusive('\n').map(str::to_owned).collect();
        for LineColumn { line, column } in places.found.iter().rev() {
            let line = &mut lines[line - 1];
            let offset = line.chars().take(*column).map(char::len_utf8).sum();
            line.insert_str(offset, &text);
        }
        fs::write(path, lines.concat()).expect("the file can be written");
        count += places.found.len();
    }
    println!("{count}");
}
