//! Plain scopes give the same outputs in batches as one by one.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickscope_core::capture::ClockPair;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::{Nanos, SiteId, Ticks};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::model::Window;
use tickscope_runtime::flight::LiveStatistics;

use crate::builder::Step::{self, Begin, End};
use crate::builder::{A, B, Builder, C, FRAME, outputs, split};
use crate::random::step;

/// Mostly begins and ends, each after a pause of up to `bits`: in any order, in loops, in streaks, and deeper than a batch goes.
fn steps(bits: u32) -> impl Strategy<Value = Vec<(u64, Step)>> {
    let pause =
        move || (any::<u16>(), 16 - bits..16).prop_map(|(pause, shift)| u64::from(pause >> shift));
    let begin = || (A.0..=C.0).prop_map(|site| Begin(SiteId(site)));
    let leaf = (pause(), begin(), pause())
        .prop_map(|(before, begin, inside)| [(before, begin), (inside, End)]);
    let some = prop_oneof![
        8 => vec((pause(), step(FRAME)), 1..5),
        4 => vec((pause(), prop_oneof![begin(), Just(End)]), 1..40),
        2 => vec(leaf, 1..40).prop_map(|leaves| leaves.concat()),
        1 => (begin(), vec((pause(), pause()), 60..100)).prop_map(|(begin, pauses)| {
            pauses.into_iter().flat_map(|(before, inside)| [(before, begin), (inside, End)]).collect()
        }),
        1 => (60..70usize).prop_map(|depth| [vec![(3, Begin(B)); depth], vec![(0, End); depth]].concat()),
    ];
    vec(some, 0..6).prop_map(|steps| steps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(15), ..ProptestConfig::default() })]

    #[test]
    fn batches_change_no_output(runs in vec((1..3u32, 1..9u64, prop_oneof![steps(6), steps(16)]), 1..8)) {
        let (mut builder, mut now, mut time) = (Builder::new(), 1, 1);
        for (track, thirds_per_tick, mut steps) in runs {
            let before = now;
            steps.iter_mut().for_each(|(at, _)| (now, *at) = (now + *at, now + *at));
            // The clock changes its rate in the middle of some runs.
            let ticks = now + 2 - (now - before) * (thirds_per_tick % 2) / 4;
            time += 1 + (ticks - before) * thirds_per_tick / 3;
            builder.block(BlockKind::CLOCK, |out| ClockPair { ticks: Ticks(ticks), time: Nanos(time) }.encode(out));
            builder.run_from(Ticks(before), track, &steps).settled(now / 2);
        }
        builder.block(BlockKind::END, |_| ());
        // A window that is not whole turns batches off, even if it leaves nothing out.
        let window = Window { to: Nanos(u64::MAX - 1), ..Window::default() };
        for list in ["table-json", "table-json,folded,chrome,perfetto"] {
            let one_by_one = outputs(&builder.bytes, list, ExportOptions { window, ..ExportOptions::default() });
            prop_assert_eq!(outputs(&builder.bytes, list, ExportOptions::default()).1, one_by_one.1);
        }
    }
}

#[test]
fn a_budget_holds_inside_a_batch() {
    let call = |call: u64| {
        let (site, duration) =
            (if call.is_multiple_of(2) { A } else { B }, if call % 50 > 47 { 900 } else { 100 });
        [(1000 * call, Begin(site)), (1000 * call + duration, End)]
    };
    let mut builder = Builder::new();
    builder.clock(1_000_000).run(1, &Vec::from_iter((1..=200).flat_map(call)));
    let (header, blocks) = split(&builder.bytes);
    let mut live = LiveStatistics::new(header, Default::default()).unwrap();
    live.set_budgets("d/A=1ms,d/B=500ns".parse().unwrap());
    let first = live.feed(&blocks.concat()).unwrap();
    assert_eq!((first.time, live.overruns()), (Nanos(49_900), 4));
}
