//! What is inferred about spans, whose records do not say whether they are async or done.

use tickscope_core::capture::block::BlockKind;
use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Value};
use tickscope_core::{Kind, Nanos, SiteId, SpanId};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::model::{Limits, Window};
use tickscope_runtime::flight::{Coverage, LiveStatistics};

use crate::builder::Step::{self, Begin, End, Other};
use crate::builder::{A, B, Builder, C, bytes, export, fields, figures, outputs, row, split};

const OWN: SiteId = SiteId(5);

fn new(site: SiteId, span: u64, fields: Fields<'static>) -> Step {
    Other(Record::SpanNew { site, span: SpanId(span), parent: SpanId(0), fields })
}

fn enter(site: SiteId, span: u64) -> Step {
    Other(Record::SpanEnter { site, span: SpanId(span) })
}

fn exit(span: u64) -> Step {
    Other(Record::SpanExit { span: SpanId(span) })
}

fn close(span: u64) -> Step {
    Other(Record::SpanClose { span: SpanId(span) })
}

/// The steps, at 10, 20 and so on.
fn in_turn(steps: &[Step]) -> Vec<(u64, Step)> {
    (10..).step_by(10).zip(steps.iter().copied()).collect()
}

#[test]
fn a_span_that_only_a_child_keeps_open_has_finished_unless_its_row_is_async() {
    let starts_worker = [enter(A, 1), new(B, 2, Fields(&[])), exit(1)];
    let (works, is_polled_twice) =
        ([enter(B, 2), exit(2)], [enter(A, 3), exit(3), enter(A, 3), exit(3), close(3)]);
    let counts = |steps: &[&[Step]]| {
        figures(&Builder::new().run(1, &in_turn(&steps.concat())).finish(), "A")
    };
    assert_eq!(counts(&[&starts_worker])[..2], [0, 1]);
    assert_eq!(counts(&[&starts_worker, &works]), [1, 0, 20, 20]);
    assert_eq!(counts(&[&starts_worker, &works, &is_polled_twice])[..2], [1, 1]);
}

#[test]
fn guards_of_two_tasks_are_no_recursion_though_they_end_in_reverse_order() {
    let polls = [enter(A, 1), enter(B, 11), exit(1), enter(A, 2), enter(B, 12), exit(2)];
    let steps = [&polls[..], &[exit(12), close(12), exit(11), close(11)]].concat();
    assert_eq!(
        figures(&Builder::new().run(1, &in_turn(&steps)).finish(), "B")[..3],
        [2, 0, 20 + 70]
    );
}

#[test]
fn a_group_inside_another_of_its_row_has_its_own_busy_time() {
    let named = |span, name| new(OWN, span, fields(&[Value::Text(name)]));
    let first =
        [named(1, "outer"), enter(OWN, 1), named(2, "inner"), enter(OWN, 2), exit(2), exit(1)];
    let second = [enter(OWN, 1), enter(OWN, 2), exit(2), close(2), exit(1), close(1)];
    let mut builder = Builder::new();
    builder.define(OWN, "call", Kind::Scope, &["otel.name"]);
    let summary = builder.run(1, &in_turn(&[first, second].concat())).finish();
    let whole = row(&summary, "call");
    let all = [whole, &whole.groups[0].figures, &whole.groups[1].figures];
    let found = all.map(|row| (&*row.name, row.total.0, row.polling.as_ref().unwrap().busy.0));
    assert_eq!(found, [("call", 90, 80), ("outer", 90, 80), ("inner", 50, 20)]);
}

#[test]
fn a_tasks_first_poll_has_a_wake_delay_and_a_budget() {
    let mut builder = Builder::new();
    builder.define(OWN, "runtime.spawn", Kind::Scope, &[]);
    builder
        .run(1, &[(10, new(OWN, 1, Fields(&[]))), (500, enter(OWN, 1)), (3000, exit(1))])
        .settled(4000);
    let (header, blocks) = split(&builder.bytes);
    let mut live = LiveStatistics::new(header, Limits::default()).unwrap();
    live.set_budgets("poll:1us".parse().unwrap());
    assert!(
        live.feed(&blocks.concat())
            .unwrap()
            .reason
            .starts_with("a poll of d/runtime.spawn took 2.50µs")
    );
    assert_eq!(live.summary(false).rows[0].polling.as_ref().unwrap().wake_delay, Nanos(490));
}

#[test]
fn a_window_has_the_polls_of_a_task_that_began_earlier() {
    let mut builder = Builder::new();
    builder
        .run(1, &in_turn(&[[enter(A, 1), exit(1)]; 5].concat()))
        .run(1, &[(101, Begin(B)), (102, End)]);
    builder.block(BlockKind::END, |_| ());
    let read = |from, to| {
        let window = Window { from: Nanos(from), to: Nanos(to) };
        outputs(&builder.bytes, "", ExportOptions { window, ..ExportOptions::default() }).0
    };
    let polling = *row(&read(25, 55), "A").polling.clone().unwrap();
    assert_eq!((polling.busy, polling.polls), (Nanos(20), 2));
    // Its busy time keeps it in place of a call that has finished.
    let mut top = read(25, 200);
    top.keep_top(1);
    assert_eq!(&*top.rows[0].name, "A");
}

#[test]
fn the_time_that_tracing_takes_around_a_span_is_overhead() {
    let overhead = |gap: u64, to_close: u64| {
        let span = [
            (20, new(B, 1, Fields(&[]))),
            (20 + gap, enter(B, 1)),
            (30 + gap, exit(1)),
            (30 + gap + to_close, close(1)),
        ];
        let summary = Builder::new()
            .run(1, &[(10, Begin(C))])
            .run(1, &span)
            .run(1, &[(90_000, End)])
            .finish();
        row(&summary, "C").overhead.unwrap().0
    };
    // Four intervals, of which two are measured unless they are long enough to hold the program's work.
    assert_eq!([overhead(300, 300), overhead(30_000, 30_000)], [20 + 600, 40]);
    assert_eq!(
        overhead(300, 0),
        20 + 600,
        "a close with no time of its own counts as the entry does"
    );
}

#[test]
fn spans_that_nest_and_reuse_their_slots_take_under_ten_bytes() {
    let (mut builder, mut now) = (Builder::new(), 0);
    let before = builder.bytes.len();
    for run in 0..10 {
        let mut steps = Vec::new();
        for uses in 40 * run..40 * (run + 1) {
            // As the registry's ids are on a thread other than the first.
            let [outer, inner] = [1, 2].map(|slot| 1 << 52 | slot << 13 | uses);
            let made = |site, span| [(200, new(site, span, Fields(&[]))), (200, enter(site, span))];
            let left = |span| [(200, exit(span)), (0, close(span))];
            for (pause, step) in [made(A, outer), made(B, inner), left(inner), left(outer)].concat()
            {
                now += pause;
                steps.push((now, step));
            }
        }
        builder.run(1, &steps);
    }
    assert!(builder.bytes.len() - before < 800 * 10, "{}", builder.bytes.len() - before);
    let summary = builder.finish();
    assert_eq!(figures(&summary, "A"), [400, 0, 400 * 800, 400 * 600]);
    assert_eq!(figures(&summary, "B"), [400, 0, 400 * 200, 400 * 200]);
}

#[test]
fn another_thread_may_enter_a_span_between_the_halves_of_one_record() {
    let mut builder = Builder::new();
    builder.run(
        1,
        &[(10, new(A, 1, Fields(&[]))), (100, enter(A, 1)), (110, exit(1)), (110, close(1))],
    );
    builder.settled(15).run(2, &[(20, enter(A, 1)), (50, exit(1))]).settled(60);
    assert_eq!(figures(&builder.finish(), "A"), [1, 0, 90, 40]);
    let (header, blocks) = split(&builder.bytes);
    for cut in 0..blocks.len() {
        let mut live = LiveStatistics::new(header, Default::default()).unwrap();
        live.feed(&blocks[..cut].concat());
        let resumed = [bytes(&live.capture(Coverage::Whole)), blocks[cut..].concat()].concat();
        assert_eq!(figures(&export(&resumed, 1 << 20).unwrap(), "A"), [1, 0, 90, 40], "{cut}");
    }
}
