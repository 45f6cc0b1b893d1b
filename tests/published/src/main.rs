//! Puts `#[profile]` on every function of the files given, in place and on the same line, and prints
//! how many there were.

use std::{env, fs};

use proc_macro2::LineColumn;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Signature, Visibility};

const ATTRIBUTE: &str = "#[::autostart::profile(crate = ::autostart)] ";

/// Where each function starts, after its other attributes.
#[derive(Default)]
struct Starts(Vec<LineColumn>);

impl Starts {
    fn add(&mut self, visibility: &Visibility, signature: &Signature) {
        if signature.constness.is_none() {
            let first = if matches!(visibility, Visibility::Inherited) {
                signature.span()
            } else {
                visibility.span()
            };
            self.0.push(first.start());
        }
    }
}

impl Visit<'_> for Starts {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.add(&function.vis, &function.sig);
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.add(&function.vis, &function.sig);
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if function.default.is_some() {
            self.add(&Visibility::Inherited, &function.sig);
        }
        visit::visit_trait_item_fn(self, function);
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
    let mut count = 0;
    for path in env::args().skip(1) {
        let source = fs::read_to_string(&path).expect("the file can be read");
        let mut starts = Starts::default();
        starts.visit_file(
            &syn::parse_file(&source).unwrap_or_else(|error| panic!("{path}: {error}")),
        );
        starts.0.sort();
        let mut lines: Vec<String> = source.split_inclusive('\n').map(str::to_owned).collect();
        for LineColumn { line, column } in starts.0.iter().rev() {
            let line = &mut lines[line - 1];
            line.insert_str(
                line.char_indices().nth(*column).expect("it starts on its line").0,
                ATTRIBUTE,
            );
        }
        fs::write(&path, lines.concat()).expect("the file can be written");
        count += starts.0.len();
    }
    println!("{count}");
}
