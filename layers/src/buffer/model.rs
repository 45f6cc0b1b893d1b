//! Every interleaving of the chunk hand-off, under loom.

use std::sync::Arc;
use std::time::Duration;

use loom::thread;
use tickscope_core::bytes::{Reader, Writer};
use tickscope_core::capture::run::{self, Item};
use tickscope_core::pool::Entry;
use tickscope_core::record::Record;
use tickscope_core::{Nanos, SiteId, SpanId, Ticks, TrackId};

use super::{Admission, Drain, Pool, TrackWriter, UntimedEntry, WhenFull};
use crate::platform::os::Memory;

fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}

/// Writes a four-word record that carries `number`; two of them fill a chunk.
fn write(writer: &mut TrackWriter, pool: &Pool, number: u64, admission: Admission) -> bool {
    let (span, fields) = (SpanId(number), Default::default());
    let parts = Record::SpanNew { site: SiteId(1), span, parent: span, fields }.parts();
    writer.write(pool, UntimedEntry::record(&parts), admission, || Ticks(number), &mut Nanos(0))
}

/// The collector: drains until the pool is closed, and gives each entry's track and number.
fn collect(pool: &Pool) -> Vec<(u32, u64)> {
    let (mut drain, mut seen, mut positions) = (Drain::default(), Vec::new(), [0; 3]);
    loop {
        let closed = pool.wait_for_work(Duration::MAX).is_closed;
        let mut buffer = [0; 4 * run::MAX_RUN_LEN];
        let mut out = Writer::new(&mut buffer);
        drain.snapshot(pool);
        assert!(drain.pack(1, &mut out, &mut |_, _| ()));
        drain.free(pool);
        let mut input = Reader(out.into_written());
        while let Some((header, entries)) = run::decode(&mut input) {
            let position = &mut positions[header.track.0 as usize];
            assert_eq!(header.position, *position, "a gap or a repeat");
            *position += u64::from(header.words);
            for (time, item) in entries {
                if let Item::Record(code, payload) = item {
                    let Some(Record::SpanNew { span, parent, .. }) = Record::decode(code, payload)
                    else {
                        panic!("a torn record");
                    };
                    assert_eq!((span.0, parent.0), (time.0, time.0), "a torn record");
                }
                seen.push((header.track.0, time.0));
            }
        }
        if closed {
            return seen;
        }
    }
}

fn start(when_full: WhenFull) -> (Arc<Pool>, thread::JoinHandle<Vec<(u32, u64)>>) {
    let pool = Arc::new(Pool::new(Memory::default(), 1, when_full));
    let shared = Arc::clone(&pool);
    (pool, thread::spawn(move || collect(&shared)))
}

#[test]
fn a_waiting_thread_loses_nothing_while_chunks_are_reused() {
    check(3, || {
        let (pool, collector) = start(WhenFull::Wait);
        let mut writer = TrackWriter::new(TrackId(1));
        (1..=5).for_each(|number| assert!(write(&mut writer, &pool, number, Admission::Opening)));
        pool.close();
        assert_eq!(collector.join().unwrap(), [1, 2, 3, 4, 5].map(|number| (1, number)));
    });
}

#[test]
fn exactly_the_accepted_entries_arrive_and_closings_always_are() {
    check(3, || {
        let (pool, collector) = start(WhenFull::Drop);
        let (mut writer, mut accepted) = (TrackWriter::new(TrackId(1)), Vec::new());
        for number in 1..=6 {
            let admission = if number % 4 == 0 { Admission::Closing } else { Admission::Opening };
            if write(&mut writer, &pool, number, admission) {
                accepted.push((1, number));
            }
        }
        pool.close();
        assert!(accepted.contains(&(1, 4)));
        assert_eq!(collector.join().unwrap(), accepted);
    });
}

#[test]
fn an_exiting_thread_hands_its_chunk_to_another() {
    check(2, || {
        let (pool, collector) = start(WhenFull::Wait);
        let record = |track: u32, pool: &Pool| {
            let mut writer = TrackWriter::new(TrackId(track));
            assert!(write(&mut writer, pool, track.into(), Admission::Opening));
            writer.let_go(pool);
        };
        let shared = Arc::clone(&pool);
        let other = thread::spawn(move || record(2, &shared));
        record(1, &pool);
        other.join().unwrap();
        pool.close();
        let mut seen = collector.join().unwrap();
        seen.sort_unstable();
        assert_eq!(seen, [(1, 1), (2, 2)]);
    });
}

#[test]
fn closing_under_a_recording_thread_keeps_a_prefix_and_stops_it() {
    check(2, || {
        let (pool, collector) = start(WhenFull::Wait);
        let shared = Arc::clone(&pool);
        let recorder = thread::spawn(move || {
            let mut writer = TrackWriter::new(TrackId(1));
            (1..=3).for_each(|number| _ = write(&mut writer, &shared, number, Admission::Opening));
            writer
        });
        pool.close();
        let seen = collector.join().unwrap();
        assert_eq!(seen, [(1, 1), (1, 2), (1, 3)][..seen.len()]);
        let mut writer = recorder.join().unwrap();
        assert!(!writer.write(
            &pool,
            UntimedEntry::plain(Entry::End),
            Admission::Closing,
            || Ticks(9),
            &mut Nanos(0)
        ));
    });
}
