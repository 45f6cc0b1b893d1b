//! Functions that a framework's macro has made, and has given a copy of the user's attributes.

use proc_macro2::{Delimiter, TokenTree};

use crate::item::Function;

fn has_words(trees: &[TokenTree], words: &[&str]) -> bool {
    let idents: Vec<_> = trees.iter().filter(|tree| matches!(tree, TokenTree::Ident(_))).collect();
    idents
        .windows(words.len())
        .any(|run| run.iter().zip(words).all(|(tree, word)| tree.to_string() == *word))
}

/// Whether `function` only starts or calls the user's, which has the attribute too and is the one to profile.
pub(super) fn is_wrapper(function: &Function) -> bool {
    let Function { signature, body, .. } = function;
    let trees = body.trees();
    // Embassy's function that spawns a task.
    let spawns = has_words(&trees, &["const", "POOL_SIZE", "usize"])
        && has_words(&trees, &["static", "POOL"]);
    // RTIC's handler for the interrupt that a task is bound to.
    let is_run = |tree: &TokenTree| match tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => {
            has_words(&Vec::from_iter(group.stream()), &["PRIORITY", "exec"])
        }
        _ => false,
    };
    let handles = has_words(&trees, &["rtic", "export", "run"]) && trees.iter().any(is_run);
    handles || spawns && quote::quote!(#signature).to_string().contains("SpawnToken")
}
