//! Torn, damaged and senseless captures.

use proptest::collection::vec;
use proptest::prelude::*;
use tickscope_core::SiteId;
use tickscope_core::capture::block::BlockKind;
use tickscope_exporters::analysis::Summary;

use crate::builder::Step::{Begin, End};
use crate::builder::{A, B, Builder, FRAME, export, figures};
use crate::random::step;

/// Five blocks of two `B`s each inside one `A`, and where each block ends.
fn five_blocks() -> (Vec<u8>, Vec<usize>) {
    let mut builder = Builder::new();
    builder.run(1, &[(5, Begin(A))]);
    let block = |start| {
        builder
            .run(1, &[(start, Begin(B)), (start + 1, End), (start + 2, Begin(B)), (start + 3, End)])
            .bytes
            .len()
    };
    let ends = [10, 20, 30, 40, 50].map(block).into();
    builder.run(1, &[(60, End)]).finish();
    (builder.bytes, ends)
}

fn count_of_b(summary: &Summary) -> u64 {
    summary.rows.iter().filter(|row| &*row.name == "B").map(|row| row.count).sum()
}

#[test]
fn every_prefix_keeps_its_whole_blocks_and_says_that_it_is_one() {
    let (bytes, ends) = five_blocks();
    let first_readable = (0..).find(|len| export(&bytes[..*len], 7).is_ok()).unwrap();
    assert!(first_readable < 50);
    for len in first_readable..bytes.len() {
        let summary = export(&bytes[..len], 7).unwrap();
        assert_eq!(count_of_b(&summary), 2 * ends.iter().filter(|end| **end <= len).count() as u64);
        assert_eq!(summary.health.cut_short, 1);
    }
    assert!(export(&bytes, 1).unwrap().health.recording_notes().is_empty());
}

#[test]
fn a_damaged_block_costs_only_itself_and_what_was_open() {
    let (bytes, ends) = five_blocks();
    for at in ends[1]..ends[2] {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        let summary = export(&damaged, usize::MAX).unwrap();
        assert_eq!([figures(&summary, "A"), figures(&summary, "B")], [[0, 1, 0, 0], [8, 0, 8, 8]]);
        assert_eq!(
            (summary.health.gaps, summary.health.unreadable_bytes),
            (1, (ends[2] - ends[1]) as u64)
        );
    }
}

#[test]
fn a_block_of_an_unknown_kind_is_skipped_and_counted() {
    let mut builder = Builder::new();
    let summary = builder
        .run(1, &[(5, Begin(A))])
        .block(BlockKind(200), |out| out.text("new"))
        .run(1, &[(9, End)])
        .finish();
    assert_eq!((figures(&summary, "A"), summary.health.unreadable_bytes), ([1, 0, 4, 4], 16));
}

proptest! {
    #[test]
    fn any_prefix_of_any_steps_gives_valid_outputs(
        runs in vec((1..4u32, vec((0..50u64, step(SiteId(FRAME.0 + 1))), 0..40)), 0..6),
        cut: proptest::sample::Index,
        piece in 1..200usize,
    ) {
        let (mut builder, mut now) = (Builder::new(), 0);
        let start = builder.bytes.len();
        for (track, mut steps) in runs {
            steps.iter_mut().for_each(|(time, _)| (now, *time) = (now + *time, now + *time));
            builder.run(track, &steps).settled(now / 2);
        }
        let whole = builder.finish();
        prop_assert_eq!(&export(&builder.bytes, piece)?.rows, &whole.rows);
        prop_assert!(whole.rows.iter().all(|row| row.min <= row.p50 && row.p99 <= row.max));
        let prefix = export(&builder.bytes[..start + cut.index(builder.bytes.len() - start)], piece)?;
        prop_assert_eq!(prefix.health.cut_short, 1);
    }

    #[test]
    fn blocks_of_arbitrary_bytes_with_good_checksums_give_valid_outputs(
        blocks in vec((1..13u8, vec(prop_oneof![4 => 0..12u8, 1 => Just(0xff), 1 => any::<u8>()], 0..80)), 0..8),
    ) {
        let mut builder = Builder::new();
        builder.run(1, &[(5, Begin(B)), (6, End)]);
        for (kind, payload) in &blocks {
            builder.block(BlockKind(*kind), |out| out.bytes(payload));
        }
        prop_assert!(count_of_b(&builder.finish()) >= 1);
    }
}
