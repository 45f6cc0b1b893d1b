//! Which functions are plainly too small to be worth a scope: those with no loop, whose calls are all cheap.
//!
//! Text alone cannot prove that, so this errs towards profiling. Throttling catches the rest at run time, but even a
//! site that is off keeps a tiny function from being inlined.

use std::collections::HashMap;

use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprMethodCall, Item, Macro, Meta};

/// Methods of `std` that take a few instructions.
const CHEAP_METHODS: &str = "abs add ceil cloned copied count_ones deref deref_mut expect first first_mut floor get \
    get_mut get_unchecked get_unchecked_mut index index_mut is_empty is_err is_none is_null is_ok is_some iter \
    iter_mut last last_mut leading_zeros len len_utf8 offset ok ok_or pop push rotate_left rotate_right split_at \
    sqrt trailing_zeros truncate unwrap unwrap_or";
/// Those that are cheap with an argument. With none, they run an iterator.
const CHEAP_COMPARISONS: &str = "max min";
/// Those that only call the closure that they are given.
const COMBINATORS: &str =
    "and_then is_none_or is_some_and map map_err map_or ok_or_else unwrap_or_else";
const CHEAP_PREFIXES: [&str; 7] =
    ["as_", "checked_", "is_ascii", "overflowing_", "saturating_", "to_ascii", "wrapping_"];
/// The starts of cheap functions' last two names.
const CHEAP_FUNCTIONS: &str = "char:: cmp::m f32:: f64:: i16::from i32::from i64::from mem::replace mem::size_of \
    mem::swap mem::take mem::transmute NonNull:: NonZero ptr::null ptr::read ptr::write slice::from_raw String::new \
    u16::from u32::from u64::from u8::from usize::from Vec::new";
/// Macros that do little, or run at most once.
const CHEAP_MACROS: &str =
    "cfg debug_assert debug_assert_eq debug_assert_ne matches todo unimplemented unreachable";
/// An `#[inline]` function with no loop is trivial if it has at most this many expressions, whatever it calls.
const SMALL: usize = 24;
/// Functions that only call trivial ones are trivial too, this many levels up.
const LEVELS: usize = 3;

/// What it takes for a function to be trivial.
#[derive(Clone, Debug)]
pub(super) enum Weight {
    /// It is not.
    Heavy,
    /// These must be trivial functions of its own crate. Each is `.method`, `function` or `Type::function`.
    Calls(Vec<String>),
}

#[derive(Default)]
struct Work {
    expressions: usize,
    has_loop: bool,
    has_unknown_call: bool,
    calls: Vec<String>,
}

fn is_listed(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

fn is_cheap(call: &ExprMethodCall) -> bool {
    let name = call.method.to_string();
    is_listed(&name, CHEAP_METHODS)
        || is_listed(&name, CHEAP_COMPARISONS) && !call.args.is_empty()
        || is_listed(&name, COMBINATORS) && matches!(call.args.last(), Some(Expr::Closure(_)))
        || CHEAP_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl Work {
    fn add_call(&mut self, callee: &Expr) {
        let Expr::Path(callee) = callee else { return self.has_unknown_call = true };
        let mut names = callee.path.segments.iter().rev().map(|segment| segment.ident.to_string());
        let (last, owner) = (names.next().unwrap_or_default(), names.next());
        // A capital starts a variant or a tuple struct.
        if last.starts_with(char::is_uppercase) {
            return;
        }
        let name = match owner {
            Some(owner) if owner == "Self" => format!(".{last}"),
            Some(owner) => format!("{owner}::{last}"),
            None => last,
        };
        if !CHEAP_FUNCTIONS.split_whitespace().any(|start| name.starts_with(start)) {
            self.calls.push(name);
        }
    }
}

impl Visit<'_> for Work {
    fn visit_expr(&mut self, expression: &Expr) {
        self.expressions += 1;
        match expression {
            Expr::ForLoop(_) | Expr::Loop(_) | Expr::While(_) | Expr::Async(_) => {
                self.has_loop = true
            }
            Expr::MethodCall(call) if !is_cheap(call) => {
                self.calls.push(format!(".{}", call.method))
            }
            Expr::Call(call) => self.add_call(&call.func),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.has_unknown_call |=
            !call.path.get_ident().is_some_and(|name| is_listed(&name.to_string(), CHEAP_MACROS));
    }

    /// An item inside a function is not run by it.
    fn visit_item(&mut self, _: &Item) {}
}

impl Weight {
    pub(super) fn of(attributes: &[Meta], body: &Block) -> Self {
        let mut work = Work::default();
        work.visit_block(body);
        let inline = attributes.iter().find(|meta| meta.path().is_ident("inline"));
        let hint = inline.map(|meta| {
            meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default()
        });
        match hint.as_deref() {
            _ if work.has_loop => Self::Heavy,
            Some("never") => Self::Heavy,
            Some(hint) if hint == "always" || work.expressions <= SMALL => Self::Calls(Vec::new()),
            _ if work.has_unknown_call => Self::Heavy,
            _ => Self::Calls(work.calls),
        }
    }
}

/// Whether each function of a crate is trivial, given its path and its weight.
pub(super) fn find_trivial(functions: &[(String, &Weight)]) -> Vec<bool> {
    // Types are not known, so a call may mean any function that its words fit.
    let mut meanings = HashMap::<_, Vec<_>>::new();
    for (place, (path, _)) in functions.iter().enumerate() {
        let mut names = path.rsplit("::");
        let (last, owner) = (names.next().unwrap_or_default(), names.next().unwrap_or("crate"));
        let is_method = owner.starts_with(char::is_uppercase) || owner == "_";
        let short = if is_method { format!(".{last}") } else { last.to_owned() };
        for call in [short, format!("{owner}::{last}")] {
            meanings.entry(call).or_default().push(place);
        }
    }
    (0..=LEVELS).fold(vec![false; functions.len()], |known, _| {
        let is_cheap =
            |call| meanings.get(call).is_some_and(|all| all.iter().all(|place| known[*place]));
        let weights = functions.iter().map(|(_, weight)| weight);
        weights
            .map(|weight| matches!(weight, Weight::Calls(calls) if calls.iter().all(is_cheap)))
            .collect()
    })
}
