//! The arithmetic of tables.

use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Number};
use tickscope_core::{CallId, Kind, Nanos, SiteId, SpanId};

use crate::builder::Step::{Begin, End, Other};
use crate::builder::{A, B, Builder, C, SCOPE_COST, Step, figures, row};

fn end_of(later_begins: u64) -> Step {
    Other(Record::EndOf { later_begins })
}

fn poll(site: SiteId, call: u64) -> Step {
    Other(Record::Poll { site, call: CallId(call), wake_delay: Nanos(0) })
}

#[test]
fn self_time_leaves_out_children_and_not_grandchildren_again() {
    let steps = [
        (100, Begin(A)),
        (110, Begin(B)),
        (120, Begin(C)),
        (150, End),
        (160, End),
        (170, Begin(C)),
        (180, End),
        (300, End),
    ];
    let summary = Builder::new().run(1, &steps).finish();
    assert_eq!(
        ["A", "B", "C"].map(|name| figures(&summary, name)),
        [[1, 0, 200, 140], [1, 0, 50, 20], [2, 0, 40, 40]]
    );
    let c = row(&summary, "C");
    assert_eq!([c.min, c.mean, c.p50, c.p90, c.max].map(|time| time.0), [10, 20, 10, 30, 30]);
    assert_eq!(row(&summary, "A").share, 200.0 / 300.0);
}

#[test]
fn only_rows_under_five_times_the_cost_of_a_scope_are_too_short() {
    let limit = 5 * SCOPE_COST.0;
    let summary = Builder::new()
        .run(1, &[(10, Begin(A)), (10 + limit, End), (500, Begin(B)), (499 + limit, End)])
        .finish();
    assert_eq!([row(&summary, "A").too_short, row(&summary, "B").too_short], [false, true]);
    assert_eq!(
        summary.health.notes(),
        ["1 row is too short to time well: a scope itself costs 20ns"]
    );
}

#[test]
fn recursion_counts_once_through_other_rows_and_under_an_unfinished_call() {
    let steps = [
        (10, Begin(A)),
        (20, Begin(B)),
        (30, Begin(A)),
        (40, Begin(A)),
        (50, End),
        (70, End),
        (80, End),
    ];
    assert_eq!(figures(&Builder::new().run(1, &steps).finish(), "A"), [2, 1, 40, 40]);
    assert_eq!(
        figures(&Builder::new().run(1, &steps).run(1, &[(110, End)]).finish(), "A"),
        [3, 0, 100, 80]
    );
}

#[test]
fn the_same_row_on_two_threads_is_no_recursion() {
    let mut builder = Builder::new();
    builder.run(1, &[(10, Begin(A))]).run(2, &[(20, Begin(A)), (30, End)]).run(1, &[(40, End)]);
    assert_eq!(figures(&builder.finish(), "A"), [2, 0, 40, 40]);
}

#[test]
fn overlapping_children_are_taken_from_their_parent_once() {
    let steps = [
        (10, Begin(A)),
        (20, Begin(B)),
        (40, Begin(B)),
        (50, end_of(1)),
        (80, End),
        (100, end_of(2)),
    ];
    let summary = Builder::new().run(1, &steps).finish();
    assert_eq!([figures(&summary, "A"), figures(&summary, "B")], [[1, 0, 90, 30], [2, 0, 70, 70]]);
    assert_eq!(summary.health.misnested, 1);
}

#[test]
fn a_forgotten_guard_takes_no_time_from_the_scope_around_it() {
    let steps = [(10, Begin(A)), (20, Begin(B)), (30, Begin(C)), (40, End), (100, end_of(2))];
    let summary = Builder::new().run(1, &steps).finish();
    assert_eq!([figures(&summary, "A"), figures(&summary, "B")], [[1, 0, 90, 80], [0, 1, 0, 0]]);
}

#[test]
fn a_call_is_put_together_though_its_end_comes_first_in_the_file() {
    let mut builder = Builder::new();
    builder
        .run(2, &[(300, poll(A, 1)), (310, Begin(B)), (330, End), (350, Other(Record::Ready))])
        .settled(50);
    let summary =
        builder.run(1, &[(100, poll(A, 1)), (110, Other(Record::Pending))]).settled(400).finish();
    let polling = row(&summary, "A").polling.as_ref().unwrap();
    assert_eq!((figures(&summary, "A"), polling.busy.0, polling.polls), ([1, 0, 250, 40], 60, 2));
}

#[test]
fn a_suspended_guard_has_only_the_time_of_its_polls() {
    let (pending, ready) = (Other(Record::Pending), Other(Record::Ready));
    let first = [(10, poll(A, 1)), (20, Begin(B)), (30, pending), (40, Begin(C)), (90, End)];
    let summary = Builder::new()
        .run(1, &first)
        .run(1, &[(100, poll(A, 1)), (121, end_of(1)), (130, ready)])
        .finish();
    assert_eq!(
        ["A", "B", "C"].map(|name| figures(&summary, name)),
        [[1, 0, 120, 20], [1, 0, 30, 30], [1, 0, 50, 50]]
    );
}

#[test]
fn a_span_id_that_is_used_again_starts_a_new_call() {
    let span = SpanId(5);
    let new = |site| Other(Record::SpanNew { site, span, parent: SpanId(0), fields: Fields(&[]) });
    let (enter, exit) =
        (|site| Other(Record::SpanEnter { site, span }), Other(Record::SpanExit { span }));
    let mut builder = Builder::new();
    builder.run(
        1,
        &[(10, new(A)), (100, new(B)), (110, enter(B)), (120, exit), (150, enter(B)), (170, exit)],
    );
    let summary = builder.run(2, &[(20, enter(A)), (50, exit)]).finish();
    assert_eq!([figures(&summary, "A"), figures(&summary, "B")], [[1, 0, 30, 30], [0, 1, 0, 0]]);
    assert_eq!([row(&summary, "A").kind, row(&summary, "B").kind], [Kind::Scope, Kind::Async]);
}

#[test]
fn a_counters_last_value_is_the_latest_in_time() {
    let sample = |fields| Other(Record::Counter { site: A, fields: Fields(fields) });
    let summary =
        Builder::new().run(1, &[(90, sample(&[0, 7]))]).run(2, &[(80, sample(&[0, 3]))]).finish();
    assert_eq!(summary.counters[0].last, Number::Unsigned(7));
}

#[test]
fn an_unfinished_call_is_busy_until_the_end_and_those_inside_it_count_once() {
    let steps = [(10, poll(A, 1)), (20, poll(A, 2)), (27, Other(Record::Ready))];
    let summary = Builder::new().run(1, &steps).finish();
    assert_eq!(row(&summary, "A").polling.as_ref().map(|polling| polling.busy), Some(Nanos(18)));
}
