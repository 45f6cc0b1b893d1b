//! Moving a function's parameters into an async block or a closure, without changing when they drop.
//!
//! Left to itself, a block would capture only what it mentions, and drop that in another order. So
//! each parameter is bound again inside, exactly as the compiler does for an `async fn`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{FnArg, Pat, PatIdent, Signature, parse_quote};

use crate::item::Item;

/// Attributes that never read a signature.
const INERT: [&str; 11] = [
    "allow",
    "cfg",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "forbid",
    "inline",
    "must_use",
    "warn",
];

/// Leaves plain names in `signature`, and gives the statements that bind its patterns.
pub(super) fn rebind(
    tickscope: &TokenStream,
    item: &Item,
    signature: &mut Signature,
) -> TokenStream {
    // Hidden names keep lints about shadowing quiet, but another macro may need to see the real ones.
    let can_hide = item
        .attributes
        .iter()
        .all(|attribute| INERT.iter().any(|name| attribute.path().is_ident(name)));
    let mut statements = TokenStream::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        let parameter = match input {
            FnArg::Receiver(receiver) => {
                // It cannot be bound again. As the first parameter it drops last, as a capture does.
                let receiver = receiver.self_token;
                statements.extend(quote!(#tickscope::__private::capture(&#receiver);));
                continue;
            }
            FnArg::Typed(parameter) => parameter,
        };
        let attributes = parameter.attrs.clone();
        parameter.attrs.retain(|attribute| attribute.path().is_ident("cfg"));
        let (pattern, conditions) = (&parameter.pat, &parameter.attrs);
        let (name, value) = match &**pattern {
            // One that starts with a capital is a unit struct or a constant.
            Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. })
                if !ident.to_string().starts_with(char::is_uppercase) =>
            {
                let mut name = ident.clone();
                if can_hide {
                    name.set_span(Span::mixed_site().located_at(ident.span()));
                }
                // Through a call, or Clippy would take the binding of an `_unused` to have no effect.
                let value = quote!(::core::convert::identity(#name));
                (name, value)
            }
            _ => {
                let name = Ident::new(&format!("__arg{index}"), Span::mixed_site());
                statements.extend(quote!(#(#conditions)* let mut #name = #name;));
                (name.clone(), quote!(#name))
            }
        };
        statements.extend(quote!(#(#attributes)* let #pattern = #value;));
        *parameter.pat = parse_quote!(#name);
    }
    statements
}
