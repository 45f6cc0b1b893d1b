//! What a limit on memory changes, and what it must not.

use tickscope_core::bytes::Writer;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::capture::{Definition, Keys, SiteDefinition};
use tickscope_core::record::Record;
use tickscope_core::{CallId, Kind, Nanos, SiteId};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::model::Limits;

use crate::builder::{A, B, Builder, Step, figures, row, written};

fn read(builder: &Builder, limits: Limits) -> Summary {
    written(&builder.bytes, usize::MAX, &[], ExportOptions { limits, ..ExportOptions::default() })
        .unwrap()
        .0
}

#[test]
fn coarser_percentiles_are_within_the_error_that_they_state_and_all_else_is_exact() {
    let (mut builder, mut time) = (Builder::new(), 0);
    builder.site_bits = 10;
    for id in 5..605 {
        let name = &format!("row {id}");
        let site = SiteDefinition {
            id: SiteId(id),
            kind: Kind::Scope,
            domain: "d",
            name,
            origin: "",
            file: "",
            line: 0,
            keys: Keys(&[]),
            budget: Nanos::ZERO,
        };
        let mut buffer = [0; 64];
        let mut encoded = Writer::new(&mut buffer);
        Definition::Site(site).encode(&mut encoded);
        builder.block(BlockKind::DEFINITIONS, |out| {
            out.varint(encoded.position() as u64);
            out.bytes(encoded.into_written());
        });
        let call = |step: u64| {
            let start = time;
            time += u64::from(id) + step * step;
            [(start, Step::Begin(SiteId(id))), (time, Step::End)]
        };
        let steps: Vec<_> = (0..100).flat_map(call).collect();
        builder.run(1, &steps);
    }
    let exact = read(&builder, Limits::default());
    let coarse = read(&builder, Limits { distribution_bytes: 300_000, ..Limits::default() });
    assert_eq!(exact.health.coarsened, 0);
    assert!(
        coarse.health.coarsened > 100
            && coarse.health.notes().iter().any(|note| note.contains("TICKSCOPE_MEMORY"))
    );
    for id in 5..605 {
        let name = &format!("row {id}");
        let (exact_row, found) = (row(&exact, name), row(&coarse, name));
        assert_eq!(
            (figures(&coarse, name), found.min, found.max),
            (figures(&exact, name), exact_row.min, exact_row.max)
        );
        let median = (id + 49 * 49) as f32;
        assert!(
            (found.p50.0 as f32 - median).abs() <= median * found.percentile_error.unwrap_or(0.01),
            "{found:?}"
        );
    }
}

#[test]
fn forgotten_guards_are_given_up_and_every_call_is_still_counted() {
    let mut builder = Builder::new();
    builder.run(1, &[(1, Step::Begin(B))]);
    for time in (1..=5000).map(|step| 10 * step) {
        builder.run(1, &[(time, Step::Begin(A))]);
    }
    builder.run(1, &[(60_001, Step::Other(Record::EndOf { later_begins: 5000 }))]);
    let summary = read(&builder, Limits { open_bytes: 100_000, ..Limits::default() });
    assert!((4000..5000).contains(&summary.health.abandoned), "{:?}", summary.health);
    assert_eq!(figures(&summary, "A")[..2], [0, 5000]);
    assert_eq!(figures(&summary, "B")[..3], [1, 0, 60_000], "the scope around them still ends");
}

#[test]
fn the_limit_holds_for_calls_that_waited_for_other_threads() {
    let mut builder = Builder::new();
    for run in 0..50 {
        let start = |time| (time, Step::Other(Record::TaskStart { site: A, call: CallId(time) }));
        builder.run(1, &(100 * run + 1..=100 * run + 100).map(start).collect::<Vec<_>>());
    }
    // All of them are let through at once, and no later block prompts a check.
    builder.settled(5001);
    let summary = read(&builder, Limits { open_bytes: 100_000, ..Limits::default() });
    assert!((4000..5000).contains(&summary.health.abandoned), "{:?}", summary.health);
    assert_eq!(figures(&summary, "A")[..2], [0, 5000]);
}
