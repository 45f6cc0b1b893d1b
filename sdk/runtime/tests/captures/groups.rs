//! Groups, budgets that name them, and the figures of polls.

use tickscope_core::capture::Context;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::record::Record;
use tickscope_core::value::{Number, Value};
use tickscope_core::{CallId, Kind, Nanos, SiteId, SpanId};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::model::{Grouping, Limits, MAX_GROUPS, Window};
use tickscope_runtime::flight::{Coverage, LiveStatistics};

use crate::builder::Step::{self, Begin, End, Other};
use crate::builder::{A, B, Builder, SCOPE_COST, bytes, fields, outputs, row, split};

const REQUEST: SiteId = SiteId(5);

fn recorded_by(by: &str) -> Builder {
    let mut builder = Builder::of_process(None, Nanos(1), Context { by, ..Context::default() });
    builder.define(REQUEST, "request", Kind::Scope, &["route", "id"]);
    builder
}

fn request(start: u64, duration: u64, route: &str, id: u64) -> [(u64, Step); 3] {
    let fields = fields(&[Value::Text(route), Value::Number(Number::Unsigned(id))]);
    [
        (start, Begin(REQUEST)),
        (start, Other(Record::Fields { site: REQUEST, fields })),
        (start + duration, End),
    ]
}

fn groups(summary: &Summary) -> Vec<(&str, u64)> {
    row(summary, "request")
        .groups
        .iter()
        .map(|group| (&*group.figures.name, group.figures.count))
        .collect()
}

fn live(builder: &Builder, budgets: &str) -> (LiveStatistics, Option<String>) {
    let (header, blocks) = split(&builder.bytes);
    let mut live = LiveStatistics::new(header, Limits::default()).unwrap();
    live.set_budgets(budgets.parse().unwrap());
    let reason = live.feed(&blocks.concat()).map(|overrun| overrun.reason);
    (live, reason)
}

#[test]
fn values_past_a_limit_are_counted_as_other() {
    let mut builder = recorded_by("id");
    (0..1500).for_each(|id| _ = builder.run(1, &request(100 * id + 1, 10, "/a", id % 1200)));
    let summary = builder.finish();
    assert_eq!((groups(&summary).len(), groups(&summary)[0]), (MAX_GROUPS + 1, ("(other)", 200)));
    assert_eq!(groups(&summary).iter().map(|group| group.1).sum::<u64>(), 1500);
    assert!(summary.health.notes()[0].starts_with("200 calls came past the limit of 1000 values"));

    let limits = Limits { field_bytes: 60, ..Limits::default() };
    let summary =
        outputs(&builder.bytes, "", ExportOptions { limits, ..ExportOptions::default() }).0;
    assert_eq!(groups(&summary), [("(other)", 1498), ("id=0", 2)]);
    assert!(summary.health.undescribed > 0 && row(&summary, "request").slowest.len() == 5);
}

#[test]
fn statistics_that_were_kept_by_other_fields_are_not_passed_off_as_groups() {
    let mut builder = recorded_by("route");
    builder.run(1, &request(10, 10, "/a", 1)).run(1, &request(30, 20, "/b", 1)).clock(100);
    let (before, fed) =
        (bytes(&live(&builder, "").0.capture(Coverage::Whole)), builder.bytes.len());
    builder.run(1, &request(200, 5, "/a", 2)).clock(300).block(BlockKind::END, |_| ());
    let flight = [&before, &builder.bytes[fed..]].concat();
    let read = |by: &str, from| {
        let (grouping, window) = (
            Grouping { by: by.into(), ..Grouping::default() },
            Window { from, ..Window::default() },
        );
        outputs(&flight, "", ExportOptions { grouping, window, ..ExportOptions::default() }).0
    };
    assert_eq!(groups(&read("", Nanos::ZERO)), [("route=/b", 1), ("route=/a", 2)]);
    let by_id = read("id", Nanos::ZERO);
    assert_eq!(groups(&by_id), [("(other)", 2), ("id=2", 1)]);
    assert!(by_id.health.notes()[0].contains("only statistics were kept, so --by puts"));

    let (late, early) = (read("id", Nanos(150)), read("", Nanos(20)));
    assert_eq!((groups(&late), late.health.recording_notes()), (vec![("id=2", 1)], vec![]));
    assert_eq!(groups(&early), [("route=/a", 1)]);
    assert!(early.health.notes()[0].ends_with("so the window leaves all of it out"));
    let misspelt = read("rout", Nanos(150)).health.recording_notes();
    assert_eq!(misspelt, ["nothing has a field \"rout\" to group by; there is id, route"]);
}

#[test]
fn a_budget_can_name_a_group_or_polls() {
    let mut builder = recorded_by("");
    builder.run(1, &request(10, 3000, "/a", 1)).run(1, &request(5000, 2000, "/users/{id}", 7));
    let poll = Other(Record::Poll { site: A, call: CallId(1), wake_delay: Nanos::ZERO });
    builder.run(
        1,
        &[(9000, poll), (9100, Other(Record::Pending)), (9500, poll), (9900, Other(Record::Ready))],
    );
    builder.settled(10_000);
    for (rules, overruns, first) in [
        (
            "d/request{route=/users/{id}}=1us",
            1,
            "d/request took 2.00µs, over its budget of 1.00µs (route=/users/{id}, id=7)",
        ),
        ("d/request=1us, d/request{route=/a}=off", 1, "d/request took 2.00µs"),
        ("*{route=/*, id=1}=2us,d/A=1s", 1, "d/request took 3.00µs"),
        ("d/request{route=/a}=1ns, d/request=1s", 0, ""),
        ("poll:200ns", 1, "a poll of d/A took 400ns, over its budget of 200ns"),
        ("poll:1ns,d/A=poll:off,d/A=500ns", 1, "d/A took 900ns"),
        ("d/{{closure}}=1ns", 0, ""),
    ] {
        let (live, reason) = live(&builder, rules);
        assert!(
            live.overruns() == overruns && reason.as_deref().unwrap_or("").starts_with(first),
            "{rules}: {reason:?}"
        );
    }
    assert_eq!(
        live(&builder, "d{path=/a}=1s,d{route=/z}=1s").0.unmatched_budgets(),
        ["d{path=/a}"]
    );
}

#[test]
fn a_spans_wake_delay_is_known_only_from_its_tasks_wakes() {
    let (task, inner) = (SpanId(1), SpanId(2));
    let enter = |site, span| Other(Record::SpanEnter { site, span });
    let exit = |span| Other(Record::SpanExit { span });
    let poll = |at| {
        [
            (at, enter(A, task)),
            (at + 1, enter(B, inner)),
            (at + 5, exit(inner)),
            (at + 6, exit(task)),
        ]
    };
    let table = |wakes: &[(u64, Step)]| {
        let mut builder = Builder::new();
        builder.run(1, &poll(10)).run(1, &poll(1000)).run(2, wakes).block(BlockKind::END, |_| ());
        let json = &outputs(&builder.bytes, "table-json", ExportOptions::default()).1[0];
        let rows = serde_json::from_str::<serde_json::Value>(json).unwrap()["rows"].take();
        [0, 1].map(|row| rows[row]["wake_delay_ns"].as_u64())
    };
    let wake = Other(Record::SpanWoken { span: task });
    assert_eq!(table(&[(700, wake), (900, wake)]), [Some(300); 2]);
    assert_eq!(table(&[]), [None; 2]);
}

#[test]
fn a_parent_of_tiny_children_is_flagged_for_their_cost() {
    let flagged = |gap: u64| {
        let mut builder = Builder::new();
        builder.run(1, &[(1, Begin(A))]);
        for batch in 0..200 {
            let start = |call: u64| 10 + (100 * batch + call) * (200 + gap);
            builder.run(
                1,
                &(0..100)
                    .flat_map(|call| [(start(call), Begin(B)), (start(call) + 200, End)])
                    .collect::<Vec<_>>(),
            );
        }
        let summary = builder.run(1, &[(20 + 20_000 * (200 + gap), End)]).finish();
        assert_eq!(row(&summary, "A").overhead, Some(Nanos(20_001 * SCOPE_COST.0 / 2)));
        (
            row(&summary, "A").has_high_overhead,
            row(&summary, "B").has_high_overhead,
            summary.health.high_overhead,
        )
    };
    assert_eq!([flagged(15), flagged(100)], [(true, false, 1), (false, false, 0)]);
}
