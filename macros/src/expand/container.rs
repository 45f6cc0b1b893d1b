//! `#[profile]` on an `impl`, a `trait` or a `mod`.
//!
//! Each function inside gets an attribute of its own, after all its others. So it expands after
//! `cfg_attr`, `async_trait` and any `#[profile]` that the user put there have had their turn.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Result, parse_quote};

use crate::arguments::Arguments;
use crate::body::braces;
use crate::item::{Container, Item, Shape};

pub(super) fn expand(arguments: &Arguments, container: &Container) -> Result<TokenStream> {
    let tickscope = arguments.tickscope();
    let mark_items = |input: ParseStream<'_>| {
        let mut contents: TokenStream =
            Attribute::parse_inner(input)?.iter().map(ToTokens::to_token_stream).collect();
        while !input.is_empty() {
            let mut item: Item = input.parse()?;
            let mut inherited = arguments.clone();
            if let (Some(name), Shape::Function(function)) = (&mut inherited.name, &item.shape) {
                let (prefix, own) = (&name.value, function.signature.ident.unraw().to_string());
                name.value = parse_quote!(::core::concat!(#prefix, "::", #own));
            }
            if matches!(item.shape, Shape::Function(_) | Shape::Container(_)) {
                item.attributes
                    .push(parse_quote!(#[#tickscope::__private::inherited_profile(#inherited)]));
            }
            item.to_tokens(&mut contents);
        }
        Ok(contents)
    };
    let contents =
        braces(container.contents.span(), mark_items.parse2(container.contents.stream())?);
    let header = &container.header;
    Ok(quote!(#header #contents))
}
