//! Sinks that take only a part, a ring that overwrites, and interrupts at every place where the recorder allows one.

use std::rc::Rc;

use proptest::prelude::*;
use tickscope_core::firmware::{Outbox, payload};
use tickscope_core::value::Number;

use crate::simulated::{
    COUNTER, Firmware, INNER, MARKER, OUTER, accounted, interrupt_at, pass, row, withdraw_interrupt,
};

/// A sample that takes two slots besides its event's.
const WIDE: Number = Number::Unsigned(1 << 60 | 1);

impl<const SLOTS: usize, const OVERWRITES: bool> Firmware<32, SLOTS, OVERWRITES> {
    fn sample(&self) {
        payload::with_sample(payload::number_parts(WIDE), |bytes| {
            self.ring.record(COUNTER, bytes, false)
        });
    }

    fn samples(&self, count: u64) -> u64 {
        (0..count).for_each(|_| self.sample());
        count
    }

    /// Drains into a channel that has room for so many bytes.
    fn offer(&self, outbox: &Outbox, mut room: usize) -> bool {
        self.ring.try_drain(outbox, &mut |bytes| {
            let taken = bytes.len().min(room);
            room -= taken;
            self.frames.borrow_mut().push(bytes[..taken].into());
            taken
        })
    }
}

#[test]
fn a_fault_s_drain_loses_nothing_of_a_frame_that_was_partly_sent() {
    for room in [0, 1, 100, 300] {
        let (firmware, outbox) = (Firmware::<32, 1024>::new(), Outbox::new());
        (0..400).for_each(|_| firmware.scope(INNER, || pass(7)));
        assert!(!firmware.offer(&outbox, room));
        let summary = firmware.summary();
        assert_eq!((row(&summary, "inner"), summary.health.dropped), ([400, 7, 7], 0), "{room}");
    }
}

#[test]
fn an_overwriting_ring_keeps_the_latest_events_with_their_times() {
    let firmware = Firmware::<32, 256, true>::new();
    for ticks in 1..=1000 {
        firmware.scope(INNER, || pass(ticks));
    }
    _ = firmware.ring.begin(OUTER);
    let summary = firmware.summary();
    let [kept, shortest, longest] = row(&summary, "inner");
    assert!((115..128).contains(&kept), "{kept}");
    assert_eq!([shortest, longest], [1001 - kept, 1000]);
    assert_eq!((accounted(&summary), summary.health.unfinished), (1001, 1));
    assert!(summary.health.notes().concat().contains("overwrote"));
}

/// Runs `work` on a ring that is filled to each level, with `handler` at each chance, and counts their events.
fn interrupt_everywhere<const OVERWRITES: bool>(
    work: fn(&Firmware<32, 16, OVERWRITES>) -> u64,
    handler: fn(&Firmware<32, 16, OVERWRITES>) -> u64,
) {
    for filled in [1, 9, 13, 15] {
        for chance in 0.. {
            let (firmware, events) =
                (Rc::new(Firmware::new()), Rc::new(std::cell::Cell::new(filled)));
            (0..filled).for_each(|_| _ = firmware.ring.record(MARKER, &[], false));
            let (shared, more) = (firmware.clone(), events.clone());
            interrupt_at(chance, move || more.set(more.get() + handler(&shared)));
            let own = work(&firmware);
            if withdraw_interrupt() {
                assert!(chance > 0);
                break;
            }
            let summary = firmware.summary();
            let place = format!("{filled} filled, chance {chance}: {:?}", summary.health);
            assert_eq!(
                (accounted(&summary), summary.processes.len()),
                (events.get() + own, 1),
                "{place}"
            );
            assert!(summary.counters.iter().all(|it| [it.min, it.max] == [WIDE; 2]), "{place}");
        }
    }
}

fn interrupt_each_with_each<const OVERWRITES: bool>() {
    let actions: [fn(&Firmware<32, 16, OVERWRITES>) -> u64; 3] = [
        |firmware| firmware.samples(1),
        |firmware| firmware.samples(6),
        |firmware| {
            firmware.drain();
            firmware.samples(1)
        },
    ];
    for work in [actions[0], actions[2]] {
        actions.into_iter().for_each(|handler| interrupt_everywhere(work, handler));
    }
}

#[test]
fn an_interrupt_anywhere_in_an_event_or_a_drain_spoils_no_value_and_no_count() {
    interrupt_each_with_each::<false>();
    interrupt_each_with_each::<true>();
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn a_sink_that_takes_what_it_likes_loses_nothing(rooms in prop::collection::vec((0..40usize, 0..8u64), 1..50)) {
        let (firmware, outbox, mut scopes) = (Firmware::<32, 1024>::new(), Outbox::new(), 1);
        firmware.scope(INNER, || pass(7));
        for (room, count) in rooms {
            (0..count).for_each(|_| firmware.scope(INNER, || pass(7)));
            scopes += count;
            firmware.offer(&outbox, room);
        }
        prop_assert!(firmware.offer(&outbox, usize::MAX));
        let sent = firmware.frames.borrow().concat();
        prop_assert_eq!(firmware.stream(), sent, "nothing was left");
        let summary = firmware.summary();
        prop_assert_eq!((row(&summary, "inner"), summary.health.notes()), ([scopes, 7, 7], vec![]));
    }

    #[test]
    fn whatever_a_ring_overwrites_is_counted_and_changes_no_time(steps in prop::collection::vec((0..40, 0..60usize), 1..300)) {
        let (firmware, outbox, mut events) = (Firmware::<32, 32, true>::new(), Outbox::new(), 1);
        firmware.sample();
        for (step, room) in steps {
            match step {
                0..4 => _ = firmware.offer(&outbox, room),
                4..16 => firmware.sample(),
                _ => firmware.scope(INNER, || pass(7)),
            }
            events += u64::from(step >= 4);
            pass(room as u64);
        }
        firmware.scope(INNER, || pass(7));
        firmware.offer(&outbox, usize::MAX);
        let summary = firmware.summary();
        prop_assert_eq!((accounted(&summary), summary.processes.len()), (events + 1, 1));
        prop_assert_eq!(&row(&summary, "inner")[1..], [7, 7]);
        prop_assert!(summary.counters.iter().all(|it| [it.min, it.max] == [WIDE; 2]));
    }
}
