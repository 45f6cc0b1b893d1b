//! The generated code. It reaches `tickscope` only through `__private` and hidden macros.

mod container;
mod future;
mod operator;
mod parameters;
mod returns;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Result;
use syn::ext::IdentExt;

use crate::arguments::{Arguments, Origin};
use crate::check;
use crate::item::{Function, Item, Shape, is_named};
use returns::Returns;

/// A variable that the user's code can neither see nor shadow.
fn hidden(name: &str) -> Ident {
    // Hygiene does not keep it from a `static` or a `const` of the same name.
    Ident::new(&format!("__tickscope_{name}"), Span::mixed_site())
}

/// The pieces that every kind of function needs.
struct Site {
    tickscope: TokenStream,
    /// The domain, the name and any budget, as the hidden macros take them.
    identity: TokenStream,
    fields: TokenStream,
    is_api: bool,
}

impl Site {
    fn new(arguments: &Arguments, function: &Function) -> Self {
        let domain = arguments.domain.as_ref().map(|domain| &domain.value);
        let own_name = function.signature.ident.unraw().to_string();
        let name = arguments.name.as_ref().map(|name| name.value.to_token_stream());
        let name = name.unwrap_or_else(|| quote!(fn #own_name));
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
    fn scope(&self) -> TokenStream {
        let (Self { tickscope, identity, fields, is_api }, guard) = (self, hidden("scope"));
        let (open, kind) = if *is_api {
            (quote!(__api_guard), quote!(Api))
        } else {
            (quote!(__guard), quote!(Scope))
        };
        quote!(let #guard = #tickscope::__fields!(#open (#kind #identity) [] #fields);)
    }
}

pub(crate) fn profile(
    mut arguments: Arguments,
    mut item: Item,
    origin: Origin,
) -> Result<TokenStream> {
    check::arguments(&arguments, &item)?;
    // The attribute on the item itself comes first, and takes the place of its container's.
    for inherited in
        item.attributes.extract_if(.., |attribute| is_named(attribute, "inherited_profile"))
    {
        arguments = arguments.inside(inherited.parse_args()?);
    }
    let verdict = check::can_be_profiled(&item);
    if arguments.skip.is_some() || origin == Origin::Inherited && verdict.is_err() {
        return Ok(item.into_token_stream());
    }
    verdict?;
    let rest = match &item.shape {
        Shape::Container(container) => container::expand(&arguments, container)?,
        Shape::Function(function) => {
            check::operator(&arguments, function)?;
            match &arguments.op {
                Some(op) => operator::expand(&arguments, &op.value, &item, function),
                None => expand_function(&Site::new(&arguments, function), &item, function),
            }
        }
        Shape::Declaration(tokens, _) | Shape::Other(tokens, _) => tokens.clone(),
    };
    let attributes = &item.attributes;
    Ok(quote!(#(#attributes)* #rest))
}

fn expand_function(site: &Site, item: &Item, function: &Function) -> TokenStream {
    let Function { qualifiers, signature, body } = function;
    let mut signature = signature.clone();
    let body = match Returns::of(function) {
        Returns::Value => body.starting_with(&site.scope()),
        _ if cfg!(not(feature = "enabled")) => body.starting_with(&future::unrecorded(site)),
        Returns::Async => future::async_body(site, item, &mut signature, body),
        Returns::Future(wrapping) => {
            future::returned_future(site, item, &mut signature, body, wrapping)
        }
    };
    quote!(#qualifiers #signature #body)
}

/// Moves `#[tickscope::main]` behind the other attributes, so that the session is around whatever
/// they add: a `#[profile]` scope, or an async runtime.
pub(crate) fn defer_main(arguments: &Arguments, mut item: Item) -> TokenStream {
    let tickscope = arguments.tickscope();
    item.attributes.push(syn::parse_quote!(#[#tickscope::__private::deferred_main(#arguments)]));
    item.into_token_stream()
}

pub(crate) fn main(arguments: &Arguments, item: &Item) -> TokenStream {
    let Shape::Function(function) = &item.shape else { return item.to_token_stream() };
    let (Function { qualifiers, signature, body }, attributes) = (&**function, &item.attributes);
    let (tickscope, session) = (arguments.tickscope(), hidden("session"));
    let body = body.starting_with(&quote!(let #session = #tickscope::init();));
    quote!(#(#attributes)* #qualifiers #signature #body)
}
