//! Work that rayon spreads over its pool, in the call tree.

use std::collections::BTreeMap;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tickscope::{Parent, carry, scope};
use tickscope_e2e::{MODES, MS, Run, profiled, sleep_ms};
use tracing::info_span;

use crate::layer::install;

const ITEMS: u64 = 16;

fn start_pool() {
    ThreadPoolBuilder::new().num_threads(4).build_global().unwrap();
}

fn item() {
    scope!("item");
    sleep_ms(1);
}

/// Checks that the tree has just these chains of callers, and that each row's self time is that of the
/// chains that end in it.
#[track_caller]
fn assert_tree(run: &Run, expected: &[&str]) {
    assert_eq!(run.stacks(), expected);
    let (table, folded) =
        (run.table(), run.cli(&["export", "run.ticks", "-o", "folded:-"]).stdout());
    let mut self_times = BTreeMap::<_, u64>::new();
    for (stack, time) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        let row = stack.rsplit(';').next().unwrap();
        *self_times.entry(row).or_default() += time.parse::<u64>().unwrap();
    }
    for (row, time) in self_times {
        assert_eq!(time, table.assert_healthy().row(row).get("self_ns"), "{row} in\n{folded}");
    }
}

#[test]
fn parallel_iterators_and_jobs_are_under_the_parent_that_they_carry() {
    let subject = profiled!(|| {
        start_pool();
        {
            scope!("iterate");
            let items = (0..ITEMS).into_par_iter();
            items.for_each_with(Parent::current(), |parent, _| parent.run(item));
        }
        {
            scope!("join");
            rayon::join(carry(item), carry(item));
        }
        scope!("forget");
        rayon::join(item, item);
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        assert_tree(&run, &["forget", "item", "iterate", "iterate;item", "join", "join;item"]);
        let table = run.table();
        assert_eq!(table.counts(["item"]), [ITEMS + 4], "{mode}");
        assert!(table.row("item").get("total_ns") >= (ITEMS + 4) * MS, "{mode}");
        // The main thread only waited.
        assert_eq!(table.row("iterate").get("self_ns"), table.row("iterate").get("total_ns"));
    }
}

/// A worker that waits inside one batch steals from the others, so its stack is not the item's callers.
#[test]
fn stolen_work_is_under_its_own_parent_and_not_under_the_thief() {
    let subject = profiled!(|| {
        start_pool();
        let items = || {
            let items = (0..ITEMS).into_par_iter();
            items.for_each_with(Parent::current(), |parent, _| parent.run(item));
        };
        scope!("all");
        (0..12).into_par_iter().for_each_with(Parent::current(), |parent, batch| {
            parent.run(|| {
                if batch % 2 == 0 {
                    scope!("even");
                    items();
                } else {
                    scope!("odd");
                    items();
                }
            })
        });
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        assert_tree(&run, &["all", "all;even", "all;even;item", "all;odd", "all;odd;item"]);
        assert_eq!(run.table().counts(["even", "odd", "item"]), [6, 6, 12 * ITEMS], "{mode}");
    }
}

#[test]
fn spans_with_an_explicit_parent_are_under_it() {
    let subject = profiled!(|| {
        install();
        start_pool();
        let prove = info_span!("prove");
        let _entered = prove.enter();
        (0..8).into_par_iter().for_each(|_| {
            let round = info_span!(parent: &prove, "round");
            let _entered = round.enter();
            let steps = (0..ITEMS).into_par_iter();
            steps.for_each(|_| info_span!(parent: &round, "step").in_scope(item));
        });
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        assert_tree(&run, &["prove", "prove;round", "prove;round;step", "prove;round;step;item"]);
        assert_eq!(run.table().counts(["round", "step"]), [8, 8 * ITEMS], "{mode}");
    }
}
