//! The site of a profiled function, and the names that generated code uses.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

use crate::arguments::{Arguments, Automatic};
use crate::item::Function;

/// A variable that the user's code can neither see nor shadow.
pub(super) fn hidden(name: &str) -> Ident {
    // Hygiene does not keep it from a `static` or a `const` of the same name.
    Ident::new(&format!("__tickscope_{name}"), Span::mixed_site())
}

/// The pieces that every kind of function needs.
pub(super) struct Site {
    pub(super) tickscope: TokenStream,
    /// The domain, the name and any budget, as the hidden macros take them.
    pub(super) identity: TokenStream,
    pub(super) fields: TokenStream,
    pub(super) is_api: bool,
}

impl Site {
    pub(super) fn new(arguments: &Arguments, function: &Function) -> Self {
        let domain = arguments.domain.as_ref().map(|domain| &domain.value);
        let own_name = function.signature.ident.unraw().to_string();
        let name = arguments.name.as_ref().map(|name| &name.value);
        // Firmware's reader must know that an async function's site is no other future's, however it is named.
        let marker = function.signature.asyncness.map(|_| quote!(fn =));
        let name = name.map(|name| quote!(#marker #name));
        let name = name.unwrap_or_else(|| match arguments.automatic {
            Some(Automatic { may_be_throttled, has_span }) => {
                quote!(fn #may_be_throttled #has_span)
            }
            None => quote!(fn #own_name),
        });
        let fields = arguments.fields();
        let budget = arguments.budget.as_ref().map(|budget| budget.value.nanos);
        Self {
            tickscope: arguments.tickscope(),
            identity: quote!([#domain] [#name] #budget),
            fields: quote!(#(#fields),*),
            is_api: arguments.api.is_some(),
        }
    }

    /// A statement that opens a scope to the end of the block.
    pub(super) fn scope(&self) -> TokenStream {
        let (Self { tickscope, identity, fields, is_api }, guard) = (self, hidden("scope"));
        let (open, kind) = if *is_api {
            (quote!(__api_guard), quote!(Api))
        } else {
            (quote!(__guard), quote!(Scope))
        };
        quote!(let #guard = #tickscope::__fields!(#open (#kind #identity) [] #fields);)
    }
}
