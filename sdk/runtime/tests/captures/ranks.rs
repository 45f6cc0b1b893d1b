//! The ranks of one job, with exact times.

use tickscope_core::Nanos;
use tickscope_exporters::TableFormat;
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::output::render_table;
use tickscope_exporters::read::{Input, align};
use tickscope_exporters::replay::Model;

use crate::builder::{A, B, Builder, Step};

const HOUR: u64 = 3_600_000_000_000;

/// Each rank starts 100 ns after the one before. They work in `A`, for which rank 1 takes twenty times as
/// long, and then leave the barrier `B` together. The clock of rank 2 is an hour behind.
fn capture(rank: u64) -> Vec<u8> {
    let started = 10 * HOUR + 100 * rank - if rank == 2 { HOUR } else { 0 };
    let mut builder = Builder::of_rank(Some(rank as u32), Nanos(started));
    for step in (1..6).map(|step| step * 100_000 - 100 * rank) {
        let work = if rank == 1 { 20_000 } else { 1000 };
        builder.run(
            1,
            &[
                (step, Step::Begin(A)),
                (step + work, Step::End),
                (step + work, Step::Begin(B)),
                (step + 30_000, Step::End),
            ],
        );
    }
    builder.finish();
    builder.bytes
}

#[test]
fn a_skewed_clock_is_aligned_exactly_and_the_straggler_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let inputs = [0, 1, 2, 3].map(|rank| {
        let path = folder.path().join(format!("{rank}.ticks"));
        std::fs::write(&path, capture(rank)).unwrap();
        Input::open(&path).unwrap()
    });
    let mut model = Model::<Statistics>::default();
    model.align(align(&inputs, "B").unwrap().starts);
    inputs.iter().for_each(|input| input.read(&mut model).unwrap());
    let summary = model.sink.summary(&model.catalog, &model.health);
    assert_eq!(
        summary.processes.iter().map(|process| process.start.0).collect::<Vec<_>>(),
        [0, 100, 200, 300]
    );
    let table = String::from_utf8(render_table(&summary, TableFormat::Text, None)).unwrap();
    let stragglers: Vec<_> = table.lines().filter(|line| line.contains("(straggler)")).collect();
    assert!(
        matches!(stragglers[..], [line] if line.trim().starts_with('A') && line.contains(" 20.00 ") && line.ends_with("rank 1")),
        "{table}"
    );
}
