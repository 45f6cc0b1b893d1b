//! Wraps, full buffers, damage and restarts, with every time known.

use proptest::prelude::*;
use tickscope_core::firmware::payload::{self, Payload, Step};
use tickscope_core::firmware::{Context, wire};
use tickscope_core::value::{Number, Value};

use crate::simulated::{
    CONTEXT, COUNTER, Firmware, INNER, MARKER, OUTER, accounted, pass, row, summary,
};
use crate::{printed, refusal, table};

#[test]
fn a_scope_across_wraps_has_its_whole_duration() {
    let firmware = Firmware::<16, 8>::new();
    pass(65_000);
    firmware.scope(INNER, || pass(1000));
    firmware.scope(OUTER, || {
        for _ in 0..200_000 {
            pass(50_000);
            firmware.ring.keep_time();
        }
    });
    let summary = firmware.summary();
    assert_eq!(row(&summary, "inner"), [1, 1000, 1000]);
    assert_eq!(row(&summary, "outer"), [1, 10_000_000_000, 10_000_000_000]);
}

#[test]
fn a_wide_clock_needs_no_help_even_when_the_buffer_is_full() {
    let firmware = Firmware::<64, 8>::new();
    pass(u64::from(u32::MAX) - 5);
    firmware.scope(OUTER, || {
        firmware.scope(INNER, || pass(1 << 31));
        (0..10).for_each(|_| _ = firmware.ring.record(MARKER, &[], false));
        pass(7 << 32);
    });
    let summary = firmware.summary();
    assert_eq!([row(&summary, "outer")[2], row(&summary, "inner")[2]], [15 << 31, 1 << 31]);
    assert_eq!(accounted(&summary), 12);
    assert!(summary.health.dropped > 0);
}

#[test]
fn an_interrupt_is_no_child_of_what_it_interrupts() {
    let firmware = Firmware::<32, 64>::new();
    firmware.scope(OUTER, || {
        CONTEXT.set(Context(16 + 300));
        firmware.scope(INNER, || pass(10));
        CONTEXT.set(Context::MAIN);
    });
    let (stream, elf) = (firmware.stream(), firmware.elf.path());
    assert_eq!(table(&stream, elf).row("outer").get("self_ns"), 10);
    assert!(
        printed("export", &stream, elf, &["-o", "chrome:-"]).contains(r#""name":"interrupt 300""#)
    );
}

/// Twenty outer scopes of 100 ticks, each with an inner one of 7, a marker with a text and a sample.
fn busy() -> Firmware<32, 64> {
    let firmware = Firmware::new();
    for turn in 0..20 {
        firmware.scope(OUTER, || {
            firmware.scope(INNER, || pass(7));
            let fill = |payload: &mut Payload| {
                payload.add_fields(&[Value::Text("a text of several slots")], None)
            };
            Payload::with(Step::Own, fill, |payload| firmware.ring.record(MARKER, payload, false));
            let sample = payload::number_parts(Number::Unsigned(1 << 60 | 1));
            payload::with_sample(sample, |payload| firmware.ring.record(COUNTER, payload, false));
            pass(93);
            if turn % 5 == 4 {
                firmware.drain();
            }
        });
    }
    firmware
}

#[test]
fn damage_to_any_byte_is_counted_and_changes_no_time() {
    let firmware = busy();
    let stream = firmware.stream();
    assert!(firmware.summary().health.notes().is_empty());
    // Nothing can tell what the very last frame held.
    let last = firmware.frames.borrow().last().unwrap().len();
    for at in 0..stream.len() - last {
        let mut damaged = stream.clone();
        match at % 3 {
            0 => damaged[at] ^= 1 << (at % 8),
            1 => _ = damaged.remove(at),
            _ => damaged.insert(at, 0xf7),
        }
        let summary = summary(&damaged, firmware.elf.path()).unwrap();
        let ([outers, outer @ ..], [inners, inner @ ..]) =
            (row(&summary, "outer"), row(&summary, "inner"));
        assert_eq!((outer, inner), ([100; 2], [7; 2]), "at {at}");
        assert_eq!(summary.counters[0].min, Number::Unsigned(1 << 60 | 1), "at {at}");
        assert!(outers >= 14 && inners >= 15, "at {at}");
        assert_eq!((accounted(&summary), summary.health.gaps), (80, 0), "at {at}");
        assert!(!summary.health.notes().is_empty(), "at {at}");
    }
}

#[test]
fn a_scope_around_a_lost_frame_keeps_its_time() {
    let firmware = Firmware::<32, 64>::new();
    firmware.scope(OUTER, || {
        for _ in 0..5 {
            firmware.scope(INNER, || {
                pass(10);
                firmware.drain();
            });
        }
    });
    firmware.drain();
    firmware.frames.borrow_mut().remove(2);
    let summary = firmware.summary();
    assert_eq!([row(&summary, "outer"), row(&summary, "inner")], [[1, 50, 50], [3, 10, 10]]);
    assert_eq!(
        (summary.health.dropped, summary.health.misnested, summary.health.unfinished),
        (2, 0, 0)
    );
}

#[test]
fn text_between_frames_and_a_late_start_lose_nothing_more() {
    let firmware = busy();
    firmware.drain();
    let frames = firmware.frames.borrow();
    let mixed =
        ["boot log\r\n".repeat(3000).into_bytes(), frames.join("état: ok\n".as_bytes())].concat();
    assert_eq!(
        table(&mixed, firmware.elf.path()).assert_healthy().counts(["outer", "marker"]),
        [20, 20]
    );
    let late = summary(&frames[3..].concat()[5..], firmware.elf.path()).unwrap();
    assert_eq!(accounted(&late), 80);
}

#[test]
fn a_terminal_s_line_ends_lose_nothing() {
    let firmware = Firmware::<32, 64>::new();
    for ticks in 0..30 {
        // A counter's sample is sent as its bytes.
        payload::with_sample((0, 0x000a_0d0a), |bytes| firmware.ring.record(COUNTER, bytes, false));
        firmware.scope(INNER, || pass(ticks));
        firmware.drain();
    }
    let raw = firmware.stream();
    let cooked = raw.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    for stream in [raw, cooked] {
        let summary = summary(&stream, firmware.elf.path()).unwrap();
        assert_eq!((row(&summary, "inner"), summary.health.notes()), ([30, 0, 29], vec![]));
        assert_eq!(summary.counters[0].min, Number::Unsigned(0x000a_0d0a));
    }
}

#[test]
fn a_drain_inside_a_drain_repeats_and_loses_nothing() {
    for sends_first in [false, true] {
        let firmware = Firmware::<32, 512>::new();
        (0..200).for_each(|_| firmware.scope(INNER, || pass(7)));
        let mut interrupts = 1;
        firmware.ring.drain(&mut |frame| {
            let send = || firmware.frames.borrow_mut().push(frame.into());
            sends_first.then(send);
            if std::mem::take(&mut interrupts) > 0 {
                firmware.drain();
                (0..200).for_each(|_| firmware.scope(INNER, || pass(7)));
            }
            (!sends_first).then(send);
        });
        let summary = firmware.summary();
        assert_eq!((row(&summary, "inner"), summary.processes.len()), ([400, 7, 7], 1));
        assert_eq!(summary.health.notes(), [""; 0]);
    }
}

#[test]
fn a_sink_that_records_does_not_drain_for_ever() {
    let (firmware, mut frames) = (Firmware::<32, 8>::new(), 0);
    firmware.scope(INNER, || ());
    firmware.ring.drain(&mut |_| {
        frames += 1;
        (0..20).for_each(|_| firmware.scope(INNER, || ()));
    });
    assert_eq!(frames, 1);
}

#[test]
fn a_restart_is_another_process() {
    let firmware = Firmware::<32, 64>::new();
    firmware.scope(INNER, || pass(7));
    _ = firmware.ring.begin(OUTER);
    let summary = summary(&firmware.stream().repeat(3), firmware.elf.path()).unwrap();
    assert_eq!((summary.processes.len(), row(&summary, "inner")), (3, [3, 7, 7]));
    assert_eq!(summary.health.unfinished, 3);
    let spans: Vec<_> = summary.processes.iter().map(|it| [it.start.0, it.end.0]).collect();
    assert_eq!(spans, [[0, 7], [7, 14], [14, 21]], "each start follows the one before");
}

#[test]
fn a_restart_is_seen_after_a_first_drain_that_never_returned() {
    // The ticks of each scope, and whether the first frame was sent if the sink then panicked.
    let start = |(scopes, ticks, panics): (u64, u64, Option<bool>)| {
        let firmware = Firmware::<32, 512>::new();
        (0..scopes).for_each(|_| firmware.scope(INNER, || pass(ticks)));
        let mut stream = None;
        firmware.ring.drain(&mut |frame| {
            if panics != Some(false) {
                firmware.frames.borrow_mut().push(frame.into());
            }
            stream = stream.take().or_else(|| panics.map(|_| firmware.stream()));
        });
        stream.unwrap_or_else(|| firmware.stream())
    };
    let elf = Firmware::<32, 512>::new().elf;
    for first in [(200, 7, Some(false)), (200, 7, Some(true)), (3, 7, Some(false))] {
        for second in [first, (200, 7, None), (200, 7, Some(true)), (200, 9, None), (2, 9, None)] {
            let summary = summary(&[first, second].map(start).concat(), elf.path()).unwrap();
            assert_eq!(
                (summary.processes.len(), row(&summary, "inner")[0], summary.health.dropped),
                (2, first.0 + second.0, 0),
                "{first:?}, then {second:?}"
            );
        }
    }
}

#[test]
fn tables_are_in_cycles_until_a_rate_is_given() {
    let firmware = Firmware::<32, 64>::new();
    firmware.scope(OUTER, || pass(48_001));
    let show =
        |arguments: &[&str]| printed("table", &firmware.stream(), firmware.elf.path(), arguments);
    let text = show(&[]);
    assert!(text.contains(": 48001 cycles, 1 track") && text.contains("  48001  48001"), "{text}");
    assert!(show(&["--format", "csv"]).contains(",total_cycles,self_cycles,"));
    assert!(show(&["--format", "json"]).contains(r#""time_unit":"cycles""#));
    assert!(show(&["--format", "mxnet"]).contains("cycles are shown as nanoseconds"));
    let timed = show(&["--clock", "48MHz"]);
    assert!(timed.contains("1.00ms") && !timed.contains("cycles"), "{timed}");
    assert!(show(&["--clock", "48MHz", "--format", "json"]).contains(r#""total_ns":1000020,"#));
}

#[test]
fn what_cannot_be_read_is_refused_with_the_reason() {
    let firmware = busy();
    let (stream, elf) = (firmware.stream(), firmware.elf.path());
    let other = crate::simulated::elf_file(&[1, 0, 0, 0], b"other code");
    assert!(refusal(&stream, other.path()).contains("from another build"));
    assert!(refusal(&stream[..20], elf).contains("no whole frame"));
    assert!(
        refusal(&stream, "Cargo.toml.missing".as_ref())
            .contains("--elf Cargo.toml.missing: No such file")
    );
    assert!(refusal(&stream, "stream".as_ref()).contains("not a whole ELF"));
    assert!(
        refusal(&stream, &std::env::current_exe().unwrap())
            .contains("without tickscope's `firmware` feature")
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &stream).unwrap();
    let mut tickscope = std::process::Command::new(env!("CARGO_BIN_EXE_tickscope-for-firmware"));
    let without_elf = tickscope.arg("table").arg(file.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&without_elf.stderr).contains("give --elf FIRMWARE"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn whatever_happens_every_event_is_kept_or_counted(steps in prop::collection::vec((0..8, any::<u8>()), 1..300)) {
        let (firmware, mut open, mut events) = (Firmware::<40, 16>::new(), Vec::new(), 1);
        firmware.scope(INNER, || ());
        for (step, number) in steps {
            events += u64::from(step < 3);
            match step {
                0 | 1 => open.push(firmware.ring.begin(OUTER)),
                2 => _ = firmware.ring.record(MARKER, &vec![0; usize::from(number) / 4], false),
                3 | 4 if !open.is_empty() => firmware.ring.end(open.remove(usize::from(number) % open.len())),
                5 => CONTEXT.set(Context((number % 3).into())),
                6 if number < 64 => firmware.drain(),
                _ => pass(u64::from(number) << (number % 30)),
            }
            firmware.ring.keep_time();
        }
        open.into_iter().for_each(|ticket| firmware.ring.end(ticket));
        let summary = firmware.summary();
        prop_assert_eq!((accounted(&summary), summary.health.unfinished), (events, 0));
        prop_assert!(summary.health.skipped.is_empty());
    }

    #[test]
    fn senseless_tasks_symbols_and_rings_never_panic(target in 0..3, changes in prop::collection::vec(any::<(u32, u8)>(), 1..20)) {
        let stored = |name: &str| std::fs::read(tickscope_e2e::tools::repository().join("tests/data/firmware-2").join(name)).unwrap();
        let change = |bytes: &mut [u8]| changes.iter().for_each(|(at, byte)| bytes[*at as usize % bytes.len()] = *byte);
        let names = if target == 0 { ["last_moments.ram", "last_moments.elf"] } else { ["embassy.stream", "embassy.elf"] };
        let [mut input, mut elf] = names.map(stored);
        input.truncate(if target == 0 { 4200 } else { 2000 });
        let second = usize::from(input[2]);
        match target {
            0 => change(&mut input),
            // The sites, the symbols and the headers of sections come last.
            1 => change(elf.rchunks_mut(12 << 10).next().unwrap()),
            _ => {
                let body = second + 3..second + usize::from(input[second + 2]) - 2;
                change(&mut input[body.start + 1..body.end]);
                input.splice(second..body.end + 2, crate::format::sealed(&input[body]));
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, elf).unwrap();
        summary(&input, file.path());
    }

    #[test]
    fn senseless_frames_that_pass_their_check_never_panic(changes in prop::collection::vec(any::<(u16, u8)>(), 1..40)) {
        let firmware = busy();
        firmware.drain();
        let mut frames = firmware.frames.take();
        let count = frames.len();
        for (place, byte) in changes {
            let frame = &mut frames[usize::from(place) % count];
            let body = frame.len() - 2;
            frame[4 + usize::from(place) / count % (body - 4)] = byte;
            *frame = crate::format::sealed(&frame[3..body]);
            prop_assert!(frame.len() <= wire::MAX_FRAME);
        }
        summary(&frames.concat(), firmware.elf.path());
    }
}
