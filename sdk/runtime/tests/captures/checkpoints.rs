//! A checkpoint stands exactly for the events before it.

use proptest::collection::vec;
use proptest::prelude::*;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::record::Record;
use tickscope_core::{CallId, Nanos, SpanId};
use tickscope_exporters::ExportOptions;

use tickscope_runtime::flight::{Coverage, History, LiveStatistics};

use crate::builder::Step::{self, Begin, End, Other};
use crate::builder::{A, B, Builder, C, FRAME, bytes, export, figures, outputs, split};
use crate::random::step;

const SECOND: u64 = 1_000_000_000;

fn aggregates(capture: &[u8]) -> Vec<String> {
    outputs(capture, "table-json,memory-csv,folded,chrome", ExportOptions::default()).1[..3].into()
}

/// Any steps, and among them loops of scopes with nothing inside.
fn steps() -> impl Strategy<Value = Vec<(u64, Step)>> {
    let scope = (0..9u64, 0..500u64).prop_map(|(pause, time)| [(pause, Begin(B)), (time, End)]);
    let some = prop_oneof![
        9 => (0..50u64, step(FRAME)).prop_map(|step| vec![step]),
        1 => vec(scope, 2..9).prop_map(|scopes| scopes.concat()),
    ];
    vec(some, 0..40).prop_map(|steps| steps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn any_steps_give_the_same_figures_through_a_checkpoint_at_any_block(
        runs in vec((1..4u32, steps()), 1..8),
        cut: proptest::sample::Index,
    ) {
        let (mut builder, mut now) = (Builder::new(), 0);
        for (track, mut steps) in runs {
            steps.iter_mut().for_each(|(time, _)| (now, *time) = (now + *time, now + *time));
            builder.clock(now + 2);
            builder.run(track, &steps).settled(now / 2);
        }
        builder.block(BlockKind::END, |_| ());
        let (header, blocks) = split(&builder.bytes);
        let (before, after) = blocks.split_at(cut.index(blocks.len() + 1));
        let mut live = LiveStatistics::new(header, Default::default()).unwrap();
        live.feed(&before.concat());
        let resumed = [bytes(&live.capture(Coverage::Whole)), after.concat()].concat();
        prop_assert_eq!(aggregates(&resumed), aggregates(&builder.bytes));
    }
}

#[test]
fn a_history_stays_small_and_keeps_exact_figures_and_percentiles() {
    let mut builder = Builder::new();
    builder.run(1, &[(1, Begin(A))]);
    for round in 0..300 {
        let call = |call: u64| {
            let start = 10 + 1000 * (100 * round + call);
            [(start, Begin(B)), (start + 1 + (call * round) % 900, End)]
        };
        builder.run(1, &(0..100).flat_map(call).collect::<Vec<_>>());
    }
    builder.run(1, &[(SECOND, End)]).block(BlockKind::END, |_| ());
    let (header, blocks) = split(&builder.bytes);
    let mut live = LiveStatistics::new(header, Default::default()).unwrap();
    let mut history = History::new(&live, 20_000);
    for (place, block) in blocks.into_iter().enumerate() {
        if !history.has_room_for(block.len()) {
            history.start_part(&live);
        }
        history.push(block);
        live.feed(block);
        // The capture keeps everything, whatever the program does with its own statistics.
        live.summary(place % 70 == 0);
    }
    let kept = bytes(&history.capture());
    assert!(kept.len() <= 20_000 && builder.bytes.len() > 100_000);
    assert_eq!(aggregates(&kept), aggregates(&builder.bytes));
}

#[test]
fn threads_that_are_gone_leave_their_figures_and_no_state() {
    let mut builder = Builder::new();
    builder.run(1, &[(1, Begin(A))]);
    for track in 2..3000 {
        let (outer, inner) = (CallId(2 * u64::from(track)), CallId(2 * u64::from(track) + 1));
        let tasks = [
            Record::TaskStart { site: FRAME, call: outer },
            Record::TaskStart { site: C, call: inner },
            Record::TaskEnd { call: inner },
            Record::TaskEnd { call: outer },
            Record::ThreadExit,
        ];
        builder
            .run(track, &[(10, Begin(B)), (13, End)])
            .run(track, &tasks.map(|record| (14, Other(record))));
    }
    builder.clock(5 * SECOND);
    builder.settled(5 * SECOND);
    let (header, blocks) = split(&builder.bytes);
    let (mut live, fed) =
        (LiveStatistics::new(header, Default::default()).unwrap(), builder.bytes.len());
    live.feed(&blocks.concat());
    assert!(bytes(&live.capture(Coverage::Whole)).len() < 1500);

    // One of them turns out to have a very late destructor.
    builder.run(7, &[(6 * SECOND, Begin(B)), (6 * SECOND + 3, End)]);
    builder.run(1, &[(7 * SECOND + 1, End)]).block(BlockKind::END, |_| ());
    live.feed(&builder.bytes[fed..]);
    let summary = export(&bytes(&live.capture(Coverage::Whole)), usize::MAX).unwrap();
    assert_eq!(
        [figures(&summary, "A"), figures(&summary, "B")],
        [[1, 0, 7 * SECOND, 7 * SECOND], [2999, 0, 8997, 8997]]
    );
    assert_eq!((summary.threads, summary.health.recording_notes()), (3000, vec![]));
}

#[test]
fn the_last_rule_that_matches_sets_the_budget() {
    let mut builder = Builder::new();
    builder.run(1, &[(0, Begin(A)), (100, Begin(B)), (2100, End), (9000, End)]);
    let (header, blocks) = split(&builder.bytes);
    for (rules, overruns, first) in [
        ("", 0, None),
        ("1us", 2, Some("d/B took 2.00µs, over its budget of 1.00µs")),
        ("d=1us, d/B = off", 1, Some("d/A took 9.00µs, over its budget of 1.00µs")),
        ("*/A=1s,2us", 0, None),
        ("other=1ns", 0, None),
    ] {
        let mut live = LiveStatistics::new(header, Default::default()).unwrap();
        live.set_budgets(rules.parse().unwrap());
        let reason = live.feed(&blocks.concat()).map(|overrun| overrun.reason);
        assert_eq!((live.overruns(), reason.as_deref()), (overruns, first), "{rules}");
    }
}

#[test]
fn overruns_are_reported_when_they_happen_or_after_a_quiet_time() {
    let mut builder = Builder::new();
    let (header, blocks) = split(&builder.bytes);
    let (mut live, span) = (LiveStatistics::new(header, Default::default()).unwrap(), SpanId(1));
    live.feed(&blocks.concat());
    live.set_budgets("1us".parse().unwrap());
    let mut round = |live: &mut LiveStatistics, steps: &[(u64, Step)], now| {
        let fed = builder.bytes.len();
        builder.clock(now);
        builder.run(1, steps).settled(now - 1);
        live.feed(&builder.bytes[fed..]).map(|overrun| overrun.reason)
    };

    // A span that something still holds.
    let steps = [
        (10, Other(Record::SpanEnter { site: B, span })),
        (5010, Other(Record::SpanExit { span })),
        (6000, Begin(A)),
    ];
    assert_eq!(
        round(&mut live, &steps, 9000).unwrap(),
        "d/B took 5.00µs, over its budget of 1.00µs"
    );
    assert_eq!(live.settled(), Nanos(8999));
    live.be_quiet_until(Nanos(10 * SECOND));
    assert_eq!(round(&mut live, &[], 5 * SECOND), None);
    let stuck = round(&mut live, &[(11 * SECOND, Other(Record::SpanClose { span }))], 12 * SECOND);
    assert_eq!(stuck.unwrap(), "d/A has not ended after 12.0s, over its budget of 1.00µs");
    assert_eq!((round(&mut live, &[], 20 * SECOND), live.overruns()), (None, 1));
}

#[test]
fn causes_of_an_idle_span_take_no_room() {
    let (mut builder, span) = (Builder::new(), SpanId(1));
    builder.run(
        1,
        &[(1, Other(Record::SpanEnter { site: B, span })), (2, Other(Record::SpanExit { span }))],
    );
    for cause in 2..2000 {
        builder
            .run(1, &[(cause, Other(Record::SpanFollows { span, cause: SpanId(cause) }))])
            .settled(cause);
    }
    let (header, blocks) = split(&builder.bytes);
    let mut live = LiveStatistics::new(header, Default::default()).unwrap();
    live.feed(&blocks.concat());
    assert!(bytes(&live.capture(Coverage::Whole)).len() < 500);
}
