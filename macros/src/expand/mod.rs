//! The generated code. It reaches `tickscope` only through `__private` and hidden macros.

mod container;
mod copies;
mod future;
mod operator;
mod parameters;
mod returns;
mod site;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Result;

use crate::arguments::{Arguments, Origin};
use crate::check;
use crate::item::{Function, Item, Shape, is_named};
use returns::Returns;
use site::{Site, hidden};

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
    let is_copy = matches!(&item.shape, Shape::Function(function) if copies::is_wrapper(function));
    if arguments.skip.is_some() || is_copy || origin == Origin::Inherited && verdict.is_err() {
        return Ok(item.into_token_stream());
    }
    verdict?;
    let rest = match &item.shape {
        Shape::Container(container) => container::expand(&arguments, container)?,
        Shape::Function(function) => {
            check::operator(&arguments, function)?;
            match &arguments.op {
                Some(op) => operator::expand(&arguments, &op.value, &item, function),
                None => expand_function(&Site::new(&arguments, function), &item, function, origin),
            }
        }
        Shape::Declaration(tokens, _) | Shape::Other(tokens, _) => tokens.clone(),
    };
    let attributes = &item.attributes;
    Ok(quote!(#(#attributes)* #rest))
}

fn expand_function(site: &Site, item: &Item, function: &Function, origin: Origin) -> TokenStream {
    let Function { qualifiers, signature, body } = function;
    let mut signature = signature.clone();
    let body = match Returns::of(function, origin != Origin::Inherited) {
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
