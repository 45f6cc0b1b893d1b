//! Conditional compilation, as far as the compiler's arguments decide it.

use std::collections::BTreeSet;

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, MetaList, Token};

/// What is known of a crate's configuration. By default, nothing is.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    pub(crate) features: Option<BTreeSet<String>>,
    pub(crate) is_test: Option<bool>,
}

fn items(list: &MetaList) -> Vec<Meta> {
    let parsed = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    parsed.map(Vec::from_iter).unwrap_or_default()
}

/// The string in `name = "string"`.
pub(super) fn string_value(meta: &Meta, name: &str) -> Option<String> {
    match meta.require_name_value().ok().filter(|pair| pair.path.is_ident(name))?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(ref text), .. }) => Some(text.value()),
        _ => None,
    }
}

impl Cfg {
    /// `None` if it depends on something else, such as the target.
    fn holds(&self, predicate: &Meta) -> Option<bool> {
        let Meta::List(list) = predicate else {
            return match string_value(predicate, "feature") {
                Some(feature) => Some(self.features.as_ref()?.contains(&feature)),
                None => self.is_test.filter(|_| predicate.path().is_ident("test")),
            };
        };
        let values = Vec::from_iter(items(list).iter().map(|item| self.holds(item)));
        let decided_by = |value| match values.contains(&Some(value)) {
            true => Some(value),
            false => (!values.contains(&None)).then_some(!value),
        };
        match list.path.get_ident()?.to_string().as_str() {
            "any" => decided_by(true),
            "all" => decided_by(false),
            "not" => values.first()?.map(|value| !value),
            _ => None,
        }
    }

    /// Whether an item with these attributes is certainly not compiled.
    pub(super) fn excludes(&self, attributes: &[Attribute]) -> bool {
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let mut predicates = conditions.filter_map(|attribute| attribute.parse_args().ok());
        predicates.any(|predicate| self.holds(&predicate) == Some(false))
    }

    /// The attributes that may apply, with each `cfg_attr` opened.
    pub(super) fn expand(&self, attributes: &[Attribute]) -> Vec<Meta> {
        let mut found = Vec::from_iter(attributes.iter().map(|attribute| attribute.meta.clone()));
        while let Some(place) = found.iter().position(|meta| meta.path().is_ident("cfg_attr")) {
            let inside = found.remove(place).require_list().map(items).unwrap_or_default();
            if inside.first().is_some_and(|predicate| self.holds(predicate) != Some(false)) {
                found.extend(inside.into_iter().skip(1));
            }
        }
        found
    }
}
