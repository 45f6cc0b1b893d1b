//! Untidy programs give their true times, in every mode and every output.

mod program;
mod round_trip;

use std::cmp::Reverse;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickscope_core::Nanos;
use tickscope_exporters::ExportOptions;
use tickscope_exporters::analysis::{RowSummary, Summary};
use tickscope_exporters::model::Window;
use tickscope_runtime::flight::{Coverage, LiveStatistics};

use crate::builder::{bytes, outputs, split};
use program::{Program, SORTS, Sort, THREADS, Truth};

fn is_near(found: Nanos, sorted: &[u64], percent: usize) -> bool {
    let exact = sorted[(sorted.len() * percent).div_ceil(100) - 1];
    found.0.abs_diff(exact) <= exact / 100
}

/// Compares a row or a group with the calls that `is_in` it.
fn check_figures(found: &RowSummary, program: &Program, is_in: &dyn Fn(&Truth) -> bool) {
    let calls: Vec<_> = program.calls.iter().filter(|call| is_in(call)).collect();
    let finished: Vec<_> =
        calls.iter().filter_map(|call| Some((*call, call.end? - call.start))).collect();
    let (sort, mut durations) =
        (calls[0].sort, finished.iter().map(|call| call.1).collect::<Vec<_>>());
    durations.sort_unstable();
    let open = calls.iter().filter(|call| call.end.is_none());
    assert_eq!(
        (found.count, found.unfinished),
        (finished.len() as u64, open.clone().count() as u64)
    );
    assert_eq!(found.oldest_open, open.map(|call| Nanos(program.now - call.start)).max());

    let is_recursive = |call: &Truth| {
        let mut outers = call.inside.iter().map(|outer| &program.calls[*outer]);
        !(sort == Sort::Guard && program.guards_overlap)
            && outers.any(|outer| is_in(outer) && outer.end.is_some())
    };
    let total: u64 = finished.iter().filter(|call| !is_recursive(call.0)).map(|call| call.1).sum();
    // Calls with no route give up the time of grouped calls of their row inside them.
    if &*found.name != "(none)" {
        assert_eq!(found.total.0, total, "{found:?}");
    }
    if sort != Sort::Guard {
        assert_eq!(found.own.0, finished.iter().map(|call| call.0.own).sum::<u64>(), "{found:?}");
    }
    assert!(found.own <= found.total && found.overhead.unwrap() <= found.own, "{found:?}");

    let slowest: Vec<_> = found.slowest.iter().map(|call| call.duration.0).collect();
    assert_eq!(slowest, durations.iter().rev().take(5).copied().collect::<Vec<_>>());
    for slow in found.slowest.iter() {
        let (call, duration) = finished.iter().find(|call| call.0.start == slow.start.0).unwrap();
        let route = call.route.map(|route| format!("route={route}")).unwrap_or_default();
        assert_eq!((slow.duration.0, slow.fields.to_string()), (*duration, route));
    }
    if let (Some(min), Some(max)) = (durations.first(), durations.last()) {
        assert_eq!((found.min.0, found.max.0), (*min, *max));
        assert!([found.min, found.p50, found.p90, found.p99, found.max].is_sorted(), "{found:?}");
        assert!(is_near(found.p50, &durations, 50) && is_near(found.p99, &durations, 99));
    }
    if matches!(sort, Sort::Future | Sort::Request) {
        let mut polls: Vec<_> = calls.iter().flat_map(|call| call.polls.clone()).collect();
        polls.sort_unstable();
        let (polling, times) = (found.polling.as_ref().unwrap(), found.polls.as_ref().unwrap());
        assert_eq!((polling.busy.0, polling.polls), (polls.iter().sum(), polls.len() as u64));
        assert_eq!(Some(&times.max.0), polls.last());
        assert!(is_near(times.p50, &polls, 50), "{times:?} for {polls:?}");
    }
}

fn check_table(summary: &Summary, program: &Program) {
    let is_used = |sort: &&Sort| program.calls.iter().any(|call| call.sort == **sort);
    assert_eq!(summary.rows.len(), SORTS.iter().filter(is_used).count());
    for &sort in SORTS.iter().filter(is_used) {
        let row = crate::builder::row(summary, &format!("{sort:?}"));
        check_figures(row, program, &|call| call.sort == sort);
        for group in &row.groups {
            let route = group.figures.name.strip_prefix("route=");
            check_figures(&group.figures, program, &|call| {
                call.sort == sort && call.route == route
            });
        }
        let sum = |of: fn(&RowSummary) -> u64| {
            row.groups.iter().map(|group| of(&group.figures)).sum::<u64>()
        };
        if program.calls.iter().any(|call| call.sort == sort && call.route.is_some()) {
            assert_eq!([sum(|row| row.count), sum(|row| row.own.0)], [row.count, row.own.0]);
            assert!(sum(|row| row.total.0) >= row.total.0, "{row:?}");
        }
    }
    let has_worked = |row: &&RowSummary| &*row.name != "Idle";
    assert!(
        summary.rows.first().is_none_or(|first| has_worked(&first))
            || !summary.rows.iter().any(|row| has_worked(&row))
    );
    assert_eq!(summary.health.misnested > 0, program.guards_overlap);
    assert!(summary.health.misnested_rows.iter().all(|name| name == "d/Guard"));
}

fn check_tree(folded: &str, summary: &Summary, program: &Program) {
    let stacks = folded.lines().map(|line| {
        let (stack, time) = line.rsplit_once(' ').unwrap();
        let rows: Vec<_> = stack.split(';').map(|frame| frame.split('{').next().unwrap()).collect();
        (rows, time.parse::<u64>().unwrap())
    });
    // The tree also has the time of calls that never finished.
    for row in summary.rows.iter().filter(|row| row.unfinished == 0) {
        let own = stacks
            .clone()
            .filter(|(rows, _)| rows.last() == Some(&&*row.name))
            .map(|stack| stack.1);
        assert_eq!(own.sum::<u64>(), row.own.0, "{} in\n{folded}", row.name);
    }
    let guards = stacks.map(|(rows, _)| rows.into_iter().filter(|row| *row == "Guard").count());
    assert!(!program.guards_overlap || guards.max() <= Some(1), "{folded}");
}

fn programs() -> impl Strategy<Value = Vec<(usize, u8, usize, u64)>> {
    vec((0..THREADS, 0..32u8, 0..1000usize, 0..60u64), 0..150)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

    #[test]
    fn tables_and_trees_have_the_true_times(choices in programs(), period in 50..3000u64) {
        let program = Program::run(&choices);
        let (summary, texts) = outputs(&program.capture(period), "folded", ExportOptions::default());
        check_table(&summary, &program);
        check_tree(&texts[0], &summary, &program);
    }

    #[test]
    fn all_three_modes_agree(choices in programs(), period in 50..3000u64, cut: proptest::sample::Index) {
        let program = Program::run(&choices);
        let capture = program.capture(period);
        let figures = |capture: &[u8], list| {
            let mut texts = outputs(capture, list, ExportOptions::default()).1;
            let mut stacks: Vec<_> = texts[1].lines().map(str::to_owned).collect();
            stacks.sort_by_key(|line| Reverse(line.clone()));
            (texts.swap_remove(0), stacks)
        };
        let timeline = figures(&capture, "table-json,folded,chrome");

        let (header, blocks) = split(&capture);
        let (before, after) = blocks.split_at(cut.index(blocks.len()));
        let mut live = LiveStatistics::new(header, Default::default()).unwrap();
        live.feed(&before.concat());
        let flight = [bytes(&live.capture(Coverage::Whole)), after.concat()].concat();
        prop_assert_eq!(&figures(&flight, "table-json,folded"), &timeline);
        live.feed(&after.concat());
        prop_assert_eq!(&figures(&bytes(&live.capture(Coverage::Whole)), "table-json,folded"), &timeline);
        // What `ctl stats` shows while the calls are still open. Only their end settles nested totals.
        let counts = |summary: &Summary| {
            let mut rows: Vec<_> = summary.rows.iter().map(|row| {
                (row.name.clone(), row.count, row.unfinished, row.oldest_open, row.polling.clone(), row.polls.clone())
            }).collect();
            rows.sort_by_key(|row| row.0.clone());
            rows
        };
        prop_assert_eq!(counts(&live.summary(false)), counts(&outputs(&capture, "", ExportOptions::default()).0));
    }

    #[test]
    fn a_window_has_the_calls_that_start_in_it(choices in programs(), from in 0..2000u64, len in 0..2000u64) {
        let program = Program::run(&choices);
        let window = Window { from: Nanos(from), to: Nanos(from + len) };
        let summary = outputs(&program.capture(500), "", ExportOptions { window, ..ExportOptions::default() }).0;
        for sort in SORTS {
            let calls = program.calls.iter().filter(|call| call.sort == sort && window.contains(Nanos(call.start)));
            let durations: Vec<_> = calls.clone().filter_map(|call| Some(call.end? - call.start)).collect();
            let row = summary.rows.iter().find(|row| *row.name == format!("{sort:?}"));
            prop_assert_eq!(
                row.map_or([0; 3], |row| [row.count, row.count + row.unfinished, row.max.0]),
                [durations.len() as u64, calls.count() as u64, durations.into_iter().max().unwrap_or(0)]
            );
        }
    }
}
