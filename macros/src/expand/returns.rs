//! Whether a function's work is done by the time it returns, as far as its text shows.

use proc_macro2::{Delimiter, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Path, PathArguments, ReturnType, Signature, Type, TypeParamBound, parse_quote,
};

use crate::body::Body;
use crate::item::Function;

/// How a returned future, stream or iterator can be wrapped without changing the function's type.
#[derive(Clone, Copy)]
pub(super) enum Wrapping {
    /// `impl Future` hides the wrapper.
    Opaque,
    /// So does `impl Stream`.
    Stream,
    /// So does `impl Iterator`.
    Iterator,
    /// The wrapper goes in another box.
    Boxed,
}

pub(super) enum Returns {
    Value,
    Async,
    Future(Wrapping),
}

fn bare(mut ty: &Type) -> &Type {
    loop {
        ty = match ty {
            Type::Group(inner) => &inner.elem,
            Type::Paren(inner) => &inner.elem,
            _ => return ty,
        };
    }
}

fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn trait_names<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> Vec<String> {
    let name = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => Some(last_name(&bound.path)),
        _ => None,
    };
    bounds.into_iter().filter_map(name).collect()
}

/// The `T` of `outer<T>`.
fn argument_of<'a>(ty: &'a Type, outer: &str) -> Option<&'a Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == outer)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(argument) = arguments.args.first()? else { return None };
    Some(bare(argument))
}

fn is_word(tree: &TokenTree, word: &str) -> bool {
    matches!(tree, TokenTree::Ident(ident) if ident == word)
}

/// `trees` without a last `,` or `;`.
fn unterminated(trees: &[TokenTree]) -> &[TokenTree] {
    match trees {
        [rest @ .., TokenTree::Punct(last)] if ",;".contains(last.as_char()) => rest,
        _ => trees,
    }
}

fn is_async_block(trees: &[TokenTree]) -> bool {
    let trees = unterminated(trees);
    matches!(trees, [first, TokenTree::Group(_)] | [first, _, TokenTree::Group(_)] if is_word(first, "async"))
}

/// Whether the last statement is `Box::pin(…)` or ends in `.boxed()`, and if it boxes an async block.
fn boxes_its_tail(trees: &[TokenTree]) -> Option<bool> {
    let [before @ .., name, TokenTree::Group(arguments)] = unterminated(trees) else { return None };
    if arguments.delimiter() != Delimiter::Parenthesis {
        return None;
    }
    match before {
        [.., owner, _, _] if is_word(owner, "Box") && is_word(name, "pin") => {
            Some(is_async_block(&arguments.stream().into_iter().collect::<Vec<_>>()))
        }
        [receiver @ .., _] if is_word(name, "boxed") || is_word(name, "boxed_local") => {
            Some((2..=3).any(|len| is_async_block(&receiver[receiver.len().saturating_sub(len)..])))
        }
        _ => None,
    }
}

/// Whether the body is one async block, boxed or not, so that calling the function does no work.
pub(super) fn is_only_a_future(body: &Body) -> bool {
    let trees = body.trees();
    let is_path_or_block = |tree: &TokenTree| match tree {
        TokenTree::Punct(punct) => matches!(punct.as_char(), ':' | '.'),
        TokenTree::Ident(ident) => {
            ["std", "alloc", "boxed", "boxed_local", "Box", "pin", "async", "move"]
                .iter()
                .any(|word| ident == word)
        }
        _ => true,
    };
    is_async_block(&trees)
        || boxes_its_tail(&trees) == Some(true) && trees.iter().all(is_path_or_block)
}

/// Whether `trees` seem to call the function `name`, directly or on `self`.
fn calls(trees: &[TokenTree], name: &str) -> bool {
    trees.iter().enumerate().any(|(place, tree)| match (tree, &trees[..place]) {
        (TokenTree::Group(group), _) => calls(&Vec::from_iter(group.stream()), name),
        _ if !is_word(tree, name) => false,
        (_, [.., receiver, TokenTree::Punct(dot)]) if dot.as_char() == '.' => {
            is_word(receiver, "self")
        }
        _ => match &trees[place + 1..] {
            [TokenTree::Group(arguments), ..] => arguments.delimiter() == Delimiter::Parenthesis,
            [TokenTree::Punct(_), TokenTree::Punct(_), TokenTree::Punct(next), ..] => {
                next.as_char() == '<'
            }
            _ => false,
        },
    })
}

impl Returns {
    /// An iterator is wrapped only if `is_chosen`, by an attribute on the function itself. The accessors of
    /// a profiled `impl` would otherwise record every item.
    pub(super) fn of(function: &Function, is_chosen: bool) -> Self {
        /// The traits that a wrapper has whenever the value inside does. A box keeps only the first two.
        const KEPT: [&str; 5] = ["Send", "Sync", "Unpin", "Sized", "UnwindSafe"];
        const ITERATORS: [&str; 4] =
            ["Iterator", "DoubleEndedIterator", "ExactSizeIterator", "FusedIterator"];
        if function.signature.asyncness.is_some() {
            return Self::Async;
        }
        let ReturnType::Type(_, ty) = &function.signature.output else { return Self::Value };
        let is_only = |names: &[String], wanted: &[&str], kept: &[&str]| {
            names.iter().any(|name| wanted.contains(&name.as_str()))
                && names.iter().all(|name| wanted.iter().chain(kept).any(|known| known == name))
        };
        let wrapping = match bare(ty) {
            Type::ImplTrait(opaque) => {
                let names = trait_names(&opaque.bounds);
                let choices = [
                    (&["Future"][..], Wrapping::Opaque),
                    (&["Stream", "FusedStream"], Wrapping::Stream),
                    (&ITERATORS, Wrapping::Iterator),
                ];
                let found = choices.into_iter().find(|(wanted, _)| is_only(&names, wanted, &KEPT));
                // What a call of itself gives is already wrapped, and so has another type than the rest.
                let is_recursive =
                    || calls(&function.body.trees(), &function.signature.ident.to_string());
                found.map(|(_, wrapping)| wrapping).filter(|wrapping| match wrapping {
                    Wrapping::Iterator => is_chosen && !is_recursive(),
                    Wrapping::Stream => !is_recursive(),
                    _ => true,
                })
            }
            Type::Path(path) => {
                let name = last_name(&path.path);
                let is_boxed =
                    match argument_of(ty, "Pin").and_then(|pinned| argument_of(pinned, "Box")) {
                        Some(Type::TraitObject(object)) => {
                            is_only(&trait_names(&object.bounds), &["Future"], &KEPT[..2])
                        }
                        Some(_) => false,
                        None => {
                            let tail = boxes_its_tail(&function.body.trees());
                            name.contains("Fut") && (name.contains("Box") || tail.is_some())
                                || tail == Some(true)
                        }
                    };
                is_boxed.then_some(Wrapping::Boxed)
            }
            _ => None,
        };
        wrapping.map_or(Self::Value, Self::Future)
    }
}

pub(super) fn is_never(signature: &Signature) -> bool {
    matches!(&signature.output, ReturnType::Type(_, ty) if matches!(bare(ty), Type::Never(_)))
}

/// The return type as an expression can name it, with `_` for each `impl Trait`. `None` where that
/// would say nothing, or cannot be written, as for `!`.
pub(super) fn nameable_output(signature: &Signature) -> Option<Type> {
    struct Erase;
    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                // A macro may expand to `impl Trait`.
                Type::ImplTrait(_) | Type::Macro(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let ReturnType::Type(_, ty) = &signature.output else { return Some(parse_quote!(())) };
    let mut ty = bare(ty).clone();
    Erase.visit_type_mut(&mut ty);
    (!matches!(ty, Type::Never(_) | Type::Infer(_))).then_some(ty)
}
