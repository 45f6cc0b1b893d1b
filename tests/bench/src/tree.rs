//! A random call tree over 64 functions, up to 13 deep, so that neither the next site nor the depth can be
//! predicted.

use std::hint::black_box;

use crate::{CALLS_PER_PARENT, measure};

/// The tree's functions, each of which opens a scope and calls [`Tree::descend`].
pub type Functions = [[fn(&mut Tree, u32); 8]; 8];

/// Makes [`Functions`] whose scopes are opened by the macro `$open`, which takes a name.
#[macro_export]
macro_rules! functions {
    ($open:ident) => { $crate::functions!($open rows "0" "1" "2" "3" "4" "5" "6" "7") };
    ($open:ident rows $($row:literal)*) => {
        [$($crate::functions!($open $row: "0" "1" "2" "3" "4" "5" "6" "7")),*]
    };
    ($open:ident $row:literal: $($column:literal)*) => {
        [$(|tree: &mut $crate::tree::Tree, depth| {
            $open!(concat!("f", $row, $column));
            tree.descend(depth);
        }),*]
    };
}

/// What the functions do between their calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    None,
    /// Up to a few microseconds, which makes the times in a capture irregular.
    Random,
}

pub struct Tree {
    functions: &'static Functions,
    work: Work,
    random: fastrand::Rng,
    scopes_left: u64,
}

impl Tree {
    /// Makes `scopes` calls, always the same ones, and prints the nanoseconds that took.
    pub fn measure(functions: &'static Functions, work: Work, scopes: u64) {
        let random = fastrand::Rng::with_seed(1);
        let mut tree = Self { functions, work, random, scopes_left: scopes };
        measure(CALLS_PER_PARENT, || {
            while tree.scopes_left > 0 {
                tree.call(0);
            }
        });
    }

    fn call(&mut self, depth: u32) {
        self.scopes_left -= 1;
        self.functions[self.random.usize(..8)][self.random.usize(..8)](self, depth);
    }

    fn work(&mut self) {
        if self.work == Work::Random {
            (0..1u64 << self.random.u32(..12)).for_each(|step| _ = black_box(step));
        }
    }

    pub fn descend(&mut self, depth: u32) {
        self.work();
        for _ in 0..if depth < 12 { self.random.u32(..4) } else { 0 } {
            if self.scopes_left > 0 {
                self.call(depth + 1);
                self.work();
            }
        }
    }
}
