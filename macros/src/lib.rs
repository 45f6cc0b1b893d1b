//! The attributes of `tickscope`, which is the crate to depend on and where they are documented.
//!
//! Each goes through three stages: `arguments` and `item` parse, `check` rejects misuse, and `expand`
//! generates. After an error the item is given back unchanged, so that there is only that one error.

mod arguments;
mod body;
mod budget;
mod check;
mod expand;
mod item;
mod precedence;

use proc_macro::TokenStream;

use arguments::{Arguments, Automatic, Origin};

fn run(
    arguments: TokenStream,
    item: TokenStream,
    expand: impl FnOnce(Arguments, item::Item) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let expanded =
        syn::parse(arguments).and_then(|arguments| expand(arguments, syn::parse(item.clone())?));
    match expanded {
        Ok(expanded) => expanded.into(),
        Err(error) => TokenStream::from_iter([error.into_compile_error().into(), item]),
    }
}

#[allow(missing_docs, reason = "documented where `tickscope` exports it")]
#[proc_macro_attribute]
pub fn profile(arguments: TokenStream, item: TokenStream) -> TokenStream {
    run(arguments, item, |arguments, item| expand::profile(arguments, item, Origin::Written))
}

/// What `#[profile]` on an `impl`, `trait` or `mod` puts on each item inside.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn inherited_profile(arguments: TokenStream, item: TokenStream) -> TokenStream {
    run(arguments, item, |arguments, item| expand::profile(arguments, item, Origin::Inherited))
}

/// What `cargo tickscope` puts on a function. It takes the words `always` and `has_span`.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn automatic_profile(words: TokenStream, item: TokenStream) -> TokenStream {
    let has = |wanted: &str| words.clone().into_iter().any(|word| word.to_string() == wanted);
    let automatic = Automatic { may_be_throttled: !has("always"), has_span: has("has_span") };
    run(quote::quote!(crate = ::__tickscope).into(), item, |mut arguments, item| {
        arguments.automatic = Some(automatic);
        expand::profile(arguments, item, Origin::Inherited)
    })
}

#[allow(missing_docs, reason = "documented where `tickscope` exports it")]
#[proc_macro_attribute]
pub fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    run(arguments, item, |arguments, item| {
        Ok(expand::defer_main(&arguments, check::main(&arguments, item)?))
    })
}

/// `#[tickscope::main]`, once every other attribute has had its turn.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn deferred_main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    run(arguments, item, |arguments, item| {
        Ok(expand::main(&arguments, &check::main(&arguments, item)?))
    })
}
