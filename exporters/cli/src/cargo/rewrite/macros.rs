//! What can be told from tokens that are not parsed, such as the body of a macro.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

fn is_word(tree: &TokenTree, word: &str) -> bool {
    matches!(tree, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(tree: &TokenTree, character: char) -> bool {
    matches!(tree, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// Shows `look` each run of tokens that ends a group, at any depth.
fn each_tail(tokens: TokenStream, look: &mut dyn FnMut(&[TokenTree])) {
    let trees = Vec::from_iter(tokens);
    for (place, tree) in trees.iter().enumerate() {
        look(&trees[place..]);
        if let TokenTree::Group(group) = tree {
            each_tail(group.stream(), look);
        }
    }
}

/// The strings that are written directly in `tokens`.
pub(super) fn strings(tokens: TokenStream) -> impl Iterator<Item = String> {
    tokens
        .into_iter()
        .filter_map(|tree| Some(syn::parse2::<syn::LitStr>(tree.into()).ok()?.value()))
}

/// The paths that `include_str!` and `include_bytes!` are given.
pub(super) fn quoted_files(tokens: TokenStream) -> Vec<String> {
    let mut paths = Vec::new();
    each_tail(tokens, &mut |tail| {
        if let [name, _, TokenTree::Group(arguments), ..] = tail
            && (is_word(name, "include_str") || is_word(name, "include_bytes"))
        {
            paths.extend(strings(arguments.stream()));
        }
    });
    paths
}

/// What a macro seems to declare.
#[derive(Default)]
pub(super) struct Declared {
    /// The name in each `mod name;`.
    pub(super) modules: Vec<String>,
    /// The keyword in each `#[test] fn`.
    pub(super) tests: Vec<Span>,
    /// How many functions there are, with those tests.
    pub(super) functions: usize,
}

impl Declared {
    pub(super) fn by(tokens: TokenStream) -> Self {
        let mut declared = Self::default();
        each_tail(tokens, &mut |tail| match tail {
            [keyword, TokenTree::Ident(name), end, ..]
                if is_word(keyword, "mod") && is_punct(end, ';') =>
            {
                declared.modules.push(name.to_string());
            }
            [TokenTree::Group(attribute), rest @ ..]
                if attribute.delimiter() == Delimiter::Bracket
                    && attribute
                        .stream()
                        .into_iter()
                        .next()
                        .is_some_and(|first| is_word(&first, "test")) =>
            {
                let is_attribute =
                    |tree: &&TokenTree| is_punct(tree, '#') || matches!(tree, TokenTree::Group(_));
                let next = rest.iter().find(|tree| !is_attribute(tree));
                declared.tests.extend(next.filter(|next| is_word(next, "fn")).map(TokenTree::span));
            }
            [keyword, name, ..]
                if is_word(keyword, "fn") && !matches!(name, TokenTree::Group(_)) =>
            {
                declared.functions += 1;
            }
            _ => {}
        });
        declared
    }
}
