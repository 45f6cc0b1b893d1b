//! `#[profile(op = "…")]`: the body as the expression of an `op!`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Expr, ReturnType};

use super::hidden;
use super::returns::nameable_output;
use crate::arguments::Arguments;
use crate::item::{Function, Item};

pub(super) fn expand(
    arguments: &Arguments,
    op: &Expr,
    item: &Item,
    function: &Function,
) -> TokenStream {
    let Function { qualifiers, signature, body } = function;
    let (tickscope, value) = (arguments.tickscope(), hidden("value"));
    let domain = arguments.domain.iter().map(|domain| &domain.value);
    let name = arguments.name.as_ref().map_or_else(
        || signature.ident.unraw().to_string().into_token_stream(),
        |name| name.value.to_token_stream(),
    );
    let operands = arguments.operands.iter().map(|(key, value)| quote!(#key = #value));
    let lacks_output = matches!(signature.output, ReturnType::Default)
        && arguments.operands.iter().all(|(key, _)| key != "output");
    let no_output = lacks_output.then(|| quote!(output = (),));

    let output = nameable_output(signature).map_or_else(|| quote!(_), |output| quote!(#output));
    let mut work = body.as_expression();
    // Only a closure can catch what is returned early, but it would hide the caller.
    if body.may_return_early() && !item.has_attribute("track_caller") {
        work = quote!(#tickscope::__private::call_once::<#output, _>(|| #work));
    }
    let body = body.replaced_by(&quote! {
        return #tickscope::op!(
            #(domain: #domain,)* #op, name = #name, #(#operands,)* #no_output
            { let #value: #output = #work; #value }
        );
    });
    quote!(#qualifiers #signature #body)
}
