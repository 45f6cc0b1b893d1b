//! A function's body, kept as the tokens that the compiler gave.
//!
//! It is never parsed. An unfinished one then still expands, errors in it stay where they were, and
//! an `$expression` from `macro_rules!` keeps its precedence, which the compiler forgets once a
//! macro has taken that token apart.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Result};

use crate::precedence::keeping_precedence;

pub(crate) struct Body {
    span: Span,
    /// `#![…]`, which must stay first in the function.
    inner_attributes: Vec<Attribute>,
    statements: TokenStream,
    /// The statements in braces: the compiler's own group where possible, since it has each brace's span.
    block: Group,
}

/// The braces that come next, looking through the invisible group of a `$block`.
pub(crate) fn parse_braces(input: ParseStream<'_>) -> Result<Group> {
    let mut tree: TokenTree = input.parse()?;
    loop {
        tree = match tree {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => return Ok(group),
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                syn::parse2(group.stream())?
            }
            other => return Err(syn::Error::new(other.span(), "expected `{`")),
        };
    }
}

pub(crate) fn braces(span: Span, contents: TokenStream) -> Group {
    let mut group = Group::new(Delimiter::Brace, contents);
    group.set_span(span);
    group
}

impl Parse for Body {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let group = parse_braces(input)?;
        let split = |input: ParseStream<'_>| {
            Ok((Attribute::parse_inner(input)?, input.parse::<TokenStream>()?))
        };
        let (inner_attributes, statements) = match split.parse2(group.stream()) {
            Ok((attributes, rest)) if !attributes.is_empty() => {
                (attributes, rest.into_iter().map(keeping_precedence).collect())
            }
            _ => (Vec::new(), group.stream()),
        };
        let span = group.span();
        let block =
            if inner_attributes.is_empty() { group } else { braces(span, statements.clone()) };
        Ok(Self { span, inner_attributes, statements, block })
    }
}

impl Body {
    /// The statements' outermost tokens.
    pub(crate) fn trees(&self) -> Vec<TokenTree> {
        self.statements.clone().into_iter().collect()
    }

    /// Whether it has a `return` or a macro, which might hide one, outside its async blocks.
    pub(crate) fn may_return_early(&self) -> bool {
        fn search(tokens: TokenStream) -> bool {
            let trees: Vec<_> = tokens.into_iter().collect();
            let is_word =
                |tree: &TokenTree, word| matches!(tree, TokenTree::Ident(ident) if ident == word);
            (0..trees.len()).any(|at| match &trees[..=at] {
                [.., keyword, TokenTree::Group(_)] if is_word(keyword, "async") => false,
                [.., keyword, capture, TokenTree::Group(_)]
                    if is_word(keyword, "async") && is_word(capture, "move") =>
                {
                    false
                }
                [.., TokenTree::Ident(_), TokenTree::Punct(bang), TokenTree::Group(_)]
                    if bang.as_char() == '!' =>
                {
                    true
                }
                [.., TokenTree::Group(group)] => search(group.stream()),
                [.., last] => is_word(last, "return"),
                [] => false,
            })
        }
        search(self.statements.clone())
    }

    /// A function's body with these statements in place of the user's.
    pub(crate) fn replaced_by(&self, statements: &TokenStream) -> Group {
        let attributes = &self.inner_attributes;
        braces(self.span, quote!(#(#attributes)* #statements))
    }

    fn starts_with_item(&self) -> bool {
        let mut found = false;
        let look = |input: ParseStream<'_>| {
            found = !matches!(input.parse()?, syn::Item::Macro(_));
            Ok(())
        };
        // An error says only that something follows the item, or that there is none.
        _ = look.parse2(self.statements.clone());
        found
    }

    /// The body with `first` before the user's statements.
    pub(crate) fn starting_with(&self, first: &TokenStream) -> Group {
        let Self { statements, block, .. } = self;
        let is_unfinished = match &self.trees()[..] {
            [.., TokenTree::Punct(before), TokenTree::Punct(_)] if before.as_char() == '.' => false,
            [.., TokenTree::Punct(last)] => ".:=+-*/&|,".contains(last.as_char()),
            _ => false,
        };
        // Keep the user's braces in these two cases. Otherwise Clippy would see items after a
        // statement, and the compiler would report a syntax error at the closing brace twice.
        if self.starts_with_item() || is_unfinished {
            return self.replaced_by(&quote!(#first #block));
        }
        self.replaced_by(&quote!(#first #statements))
    }

    /// The user's statements as an expression, which drops its temporaries as a function's body does:
    /// before anything that was declared outside it.
    pub(crate) fn as_expression(&self) -> TokenStream {
        let block = &self.block;
        quote!(match () { () => #block })
    }
}

impl ToTokens for Body {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if self.inner_attributes.is_empty() {
            self.block.to_tokens(tokens);
        } else {
            self.replaced_by(&self.statements).to_tokens(tokens);
        }
    }
}
