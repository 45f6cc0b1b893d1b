//! Functions whose work is done in a future.

use proc_macro2::{Group, TokenStream};
use quote::quote;
use syn::Signature;

use super::returns::{Wrapping, is_never, is_only_a_future, nameable_output};
use super::{Site, hidden, parameters};
use crate::body::Body;
use crate::item::Item;

impl Site {
    /// A statement that names the site, and one that gives its fields to the call being polled.
    fn call(&self) -> (TokenStream, TokenStream) {
        let (Self { tickscope, identity, fields, is_api }, site) = (self, hidden("site"));
        let kind = if *is_api { quote!(Api) } else { quote!(Async) };
        (
            quote!(let #site = #tickscope::__fields!(__site_only (#kind #identity) [] #fields);),
            quote!(#tickscope::__fields!(__call_fields (#site) [] #fields);),
        )
    }
}

/// Statements that only check the fields, for a build in which nothing records.
pub(super) fn unrecorded(site: &Site) -> TokenStream {
    let (name_site, add_fields) = site.call();
    quote!({ #name_site #add_fields })
}

/// The body of an `async fn`: the user's, in a block whose polls are recorded.
pub(super) fn async_body(
    site: &Site,
    item: &Item,
    signature: &mut Signature,
    body: &Body,
) -> Group {
    let (tickscope, site_name, never) = (&site.tickscope, hidden("site"), hidden("never"));
    let (name_site, add_fields) = site.call();
    let add_fields = (!site.fields.is_empty()).then_some(add_fields);
    let parameters = parameters::rebind(tickscope, item, signature);
    // An async block declares no return type, but `?`, coercions and closures need one. Putting the
    // same `return` in the function and in the block makes the compiler infer one type for both.
    let output = hidden("output");
    let fix_output = (!is_never(signature)).then(
        || quote!(if let ::core::option::Option::Some(#never) = #output.none() { return #never; }),
    );
    let name_output = fix_output
        .as_ref()
        .map(|fix| quote!(let #output = #tickscope::__private::Output::UNKNOWN; #fix));
    let statements = body.as_expression();
    // An explicit `return`, for crates that forbid implicit ones. For `!` it would be unreachable code.
    let explicit = (!is_never(signature)).then(|| quote!(return));
    body.replaced_by(&quote! {
        #name_site
        #name_output
        #explicit #tickscope::__private::profiled(
            async move { #parameters #fix_output #add_fields #statements },
            #tickscope::__private::Call::new(#site_name),
        ).await
    })
}

/// The body of a function that returns a future, a stream or an iterator. What it does first is part of the same call.
pub(super) fn returned_future(
    site: &Site,
    item: &Item,
    signature: &mut Signature,
    body: &Body,
    wrapping: Wrapping,
) -> Group {
    let tickscope = &site.tickscope;
    let [site_name, call, set_up, future] = ["site", "call", "set_up", "future"].map(hidden);
    let (name_site, add_fields) = site.call();
    let is_lazy = is_only_a_future(body);
    let start =
        (!is_lazy || !site.fields.is_empty()).then(|| quote!(let #set_up = #call.set_up();));
    let output = nameable_output(signature).map_or_else(|| quote!(_), |output| quote!(#output));

    let statements = body.as_expression();
    let make = if !body.may_return_early() {
        quote!(#add_fields #statements)
    } else if item.has_attribute("track_caller") {
        // Only a closure could catch the early returns, and it would hide the caller.
        return body.starting_with(&site.scope());
    } else {
        let parameters = parameters::rebind(tickscope, item, signature);
        quote!(#tickscope::__private::call_once::<#output, _>(move || { #parameters #add_fields #statements }))
    };
    // A type or a trait may only share its name with the one that can be wrapped.
    let if_it_is = |known: TokenStream| {
        quote!({
            use #tickscope::__private::{#known as _, UnknownBox as _};
            (&#tickscope::__private::type_of(&#future)).tickscope_wrapper()(#future, #call)
        })
    };
    let wrap = match wrapping {
        Wrapping::Opaque => quote!(#tickscope::__private::profiled(#future, #call)),
        Wrapping::Stream => if_it_is(quote!(KnownStream)),
        Wrapping::Iterator => if_it_is(quote!(KnownIterator)),
        Wrapping::Boxed => if_it_is(quote!(KnownBox)),
    };
    body.replaced_by(&quote! {
        #name_site
        let mut #call = #tickscope::__private::Call::new(#site_name);
        let #future: #output = { #start #make };
        return #wrap;
    })
}
