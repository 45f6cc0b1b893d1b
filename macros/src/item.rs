//! The item under the attribute, parsed no further than is needed.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Result, Signature, Token, Visibility};

use crate::body::{Body, parse_braces};
use crate::precedence::{KeepPrecedence, keeping_precedence};

pub(crate) struct Function {
    /// `pub`, and `default` in a specialising impl.
    pub(crate) qualifiers: TokenStream,
    pub(crate) signature: Signature,
    pub(crate) body: Body,
}

/// An `impl`, a `trait` or an inline `mod`.
pub(crate) struct Container {
    pub(crate) is_module: bool,
    /// Everything before the braces.
    pub(crate) header: TokenStream,
    pub(crate) contents: Group,
}

pub(crate) enum Shape {
    Function(Box<Function>),
    Container(Container),
    /// A function with no body, and where its `;` is.
    Declaration(TokenStream, Span),
    /// Anything else, and where its keyword is.
    Other(TokenStream, Span),
}

pub(crate) struct Item {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) shape: Shape,
}

/// Takes tokens while `more` says so.
fn take_while(input: ParseStream<'_>, mut more: impl FnMut(&TokenTree) -> bool) -> TokenStream {
    let mut tokens = TokenStream::new();
    while input.fork().parse().is_ok_and(|tree| more(&tree)) {
        tokens.extend(input.parse().map(keeping_precedence));
    }
    tokens
}

fn is_braces(tree: &TokenTree) -> bool {
    matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is_punct(tree: &TokenTree, character: char) -> bool {
    matches!(tree, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn function(input: ParseStream<'_>, visibility: &Visibility) -> Result<Shape> {
    let default: Option<Token![default]> = input.parse()?;
    let (qualifiers, mut signature) = (quote!(#visibility #default), input.parse::<Signature>()?);
    KeepPrecedence.visit_signature_mut(&mut signature);
    if let Some(end) = input.parse::<Option<Token![;]>>()? {
        return Ok(Shape::Declaration(quote!(#qualifiers #signature #end), end.span));
    }
    Ok(Shape::Function(Box::new(Function { qualifiers, signature, body: input.parse()? })))
}

fn container(input: ParseStream<'_>, visibility: &Visibility) -> Result<Shape> {
    let unsafety: Option<Token![unsafe]> = input.parse()?;
    let is_module = input.peek(Token![mod]);
    if !(is_module || input.peek(Token![impl]) || input.peek(Token![trait])) {
        return Err(input.error("not a container"));
    }
    // Braces inside angle brackets are a const argument.
    let (mut depth, mut after_dash) = (0, false);
    let rest = take_while(input, |tree| {
        depth += i32::from(is_punct(tree, '<')) - i32::from(is_punct(tree, '>') && !after_dash);
        after_dash = is_punct(tree, '-');
        !(is_punct(tree, ';') || depth == 0 && is_braces(tree))
    });
    let header = quote!(#visibility #unsafety #rest);
    Ok(Shape::Container(Container { is_module, header, contents: parse_braces(input)? }))
}

impl Parse for Item {
    /// Takes one item, or else everything up to the next place where one could start.
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        // An `$item` from `macro_rules!`.
        if let Ok(TokenTree::Group(group)) = input.fork().parse()
            && group.delimiter() == Delimiter::None
            && syn::parse2::<syn::Item>(group.stream()).is_ok()
            && let Ok(item) = syn::parse2(group.stream())
        {
            input.parse::<TokenTree>()?;
            return Ok(item);
        }
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        for parse in [function, container] {
            let ahead = input.fork();
            if let Ok(shape) = parse(&ahead, &visibility) {
                input.advance_to(&ahead);
                return Ok(Self { attributes, shape });
            }
        }
        let (keyword, mut has_ended) = (input.span(), false);
        let rest = take_while(input, |tree| {
            let is_inside = !has_ended || is_punct(tree, ';');
            has_ended = is_punct(tree, ';') || is_braces(tree);
            is_inside
        });
        Ok(Self { attributes, shape: Shape::Other(quote!(#visibility #rest), keyword) })
    }
}

impl ToTokens for Item {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let attributes = &self.attributes;
        tokens.extend(quote!(#(#attributes)*));
        tokens.extend(match &self.shape {
            Shape::Function(function) => {
                let Function { qualifiers, signature, body } = &**function;
                quote!(#qualifiers #signature #body)
            }
            Shape::Container(Container { header, contents, .. }) => quote!(#header #contents),
            Shape::Declaration(tokens, _) | Shape::Other(tokens, _) => tokens.clone(),
        });
    }
}

impl Item {
    /// Whether an attribute's path ends in `name`, as such or inside `unsafe(…)`.
    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| {
            is_named(attribute, name)
                || attribute.path().is_ident("unsafe")
                    && attribute.parse_args::<syn::Ident>().is_ok_and(|inner| inner == name)
        })
    }
}

pub(crate) fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == name)
}
