//! The parsers of Rust: the attributes, and the rewriter of `cargo tickscope`.

use proc_macro2::TokenStream;
use tickscope_cli::cargo::rewrite::{Cfg, Scan, with_insertions};

use crate::arguments::{Arguments, Automatic, Origin};
use crate::item::Item;
use crate::{check, expand};

/// `syn` recurses at each bracket and each prefix, as the compiler does.
const MAX_LEN: usize = 2048;
const STACK_BYTES: usize = 256 << 20;

/// Runs `parse` on a thread of its own, which also frees the text that `proc_macro2` keeps for its spans.
fn with_source(bytes: &[u8], parse: fn(&str) -> Option<()>) -> bool {
    let Some(source) = str::from_utf8(bytes).ok().filter(|source| source.len() <= MAX_LEN) else {
        return false;
    };
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(threads, || parse(source)).unwrap().join().unwrap().is_some()
    })
}

/// The first line is the attribute's arguments, and the rest its item.
pub(crate) fn attribute(bytes: &[u8]) -> bool {
    with_source(bytes, |source| {
        let (arguments, item) = source.split_once('\n')?;
        let [arguments, item] = [arguments, item].map(|text| text.parse::<TokenStream>().ok());
        let parsed = || {
            syn::parse2::<Arguments>(arguments.clone()?)
                .ok()
                .zip(syn::parse2::<Item>(item.clone()?).ok())
        };
        let (arguments, item) = parsed()?;
        if let Ok(function) = check::main(&arguments, item) {
            expand::main(&arguments, &function);
            expand::defer_main(&arguments, function);
        }
        let (mut arguments, item) = parsed()?;
        arguments.automatic = Some(Automatic { may_be_throttled: true, has_span: false });
        _ = expand::profile(arguments, item, Origin::Inherited);
        let (arguments, item) = parsed()?;
        expand::profile(arguments, item, Origin::Written).ok().map(drop)
    })
}

/// Each function must have a place of its own. With its attributes, a file must have as many lines and the same functions.
pub(crate) fn rewriter(bytes: &[u8]) -> bool {
    with_source(bytes, |source| {
        let cfg = Cfg::default();
        let functions = Scan::of(source, &cfg).ok()?.functions;
        assert!(functions.windows(2).all(|two| two[0].attribute_place != two[1].attribute_place));
        let places = functions.iter().map(|function| (function.attribute_place, " #[marked] "));
        let rewritten = with_insertions(source, places.collect());
        let again = Scan::of(&rewritten, &cfg).unwrap().functions;
        assert_eq!(
            (rewritten.lines().count(), again.len()),
            (source.lines().count(), functions.len())
        );
        Some(())
    })
}
