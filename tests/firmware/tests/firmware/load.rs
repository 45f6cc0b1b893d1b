//! Net time, load, budgets and doubts about the clock, with every time known.

use proptest::prelude::*;
use serde_json::{Value, json};
use tickscope_core::firmware::{Clock, PairedClock};
use tickscope_e2e::Table;

use crate::simulated::{Firmware, IDLE, IS_STOPPED, OUTER, Simulated, URGENT, pass};
use crate::{load_of, notes, printed, table, tickscope};

fn table_of<const BITS: u32, const SLOTS: usize>(firmware: &Firmware<BITS, SLOTS>) -> Table {
    table(&firmware.stream(), firmware.elf.path())
}

/// Ten turns of 1,000 ticks. Each has 300 of work, in which a handler runs, and then sleeps.
fn interrupted(handler: u64) -> Firmware<32, 256> {
    let firmware = Firmware::new();
    for turn in 0..10 {
        let lateness = if turn == 4 { 30 } else { 0 };
        firmware.scope(OUTER, || {
            pass(100 + lateness);
            firmware.handle(3, || pass(handler));
            pass(200 - lateness);
        });
        pass(50);
        firmware.scope(IDLE, || pass(650 - handler));
    }
    firmware
}

#[test]
fn a_call_leads_with_its_time_net_of_interrupts() {
    let firmware = interrupted(200);
    let table = table_of(&firmware);
    let outer = table.assert_healthy().row("outer");
    assert_eq!(
        ["total_ns", "cpu_ns", "preempted_ns"].map(|key| outer.get(key)),
        [5000, 3000, 2000]
    );
    assert_eq!(outer.0["net"]["max_ns"], 300);

    let words = |arguments: &[&str]| {
        let text = printed("table", &firmware.stream(), firmware.elf.path(), arguments);
        Vec::from_iter(text.split_whitespace()).join(" ")
    };
    let (flat, tree) = (words(&[]), words(&["--tree"]));
    assert!(flat.contains("outer 10 3000 3000 30.0% 300 300 300 300 300 300 2000"), "{flat}");
    assert!(tree.contains("10 3.00k cyc 3.00k cyc 31.6% outer"), "{tree}");
}

#[test]
fn a_slower_handler_makes_nothing_else_slower() {
    let (folder, before) = (tempfile::TempDir::new().unwrap(), interrupted(200));
    std::fs::write(folder.path().join("after"), interrupted(400).stream()).unwrap();
    let arguments = ["--against", "after", "--fail-over=0"];
    let output = tickscope(folder.path(), "diff", &before.stream(), before.elf.path(), &arguments);
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1), "{text}");
    let verdict =
        |row| text.lines().find(|line| line.ends_with(row)).and_then(|line| line.split(' ').next());
    assert_eq!(
        ["/inner", "/outer", "/idle"].map(verdict),
        [Some("slower"), Some("unchanged"), None],
        "{text}"
    );
}

#[test]
fn load_has_each_handler_s_period_jitter_and_longest_run_in_a_capture_too() {
    let (folder, firmware) = (tempfile::TempDir::new().unwrap(), interrupted(200));
    let table = table_of(&firmware);
    let figures = ["share", "runs", "period_ns", "jitter_ns", "max_run_ns"];
    let handler = figures.map(|key| &load_of(&table, "interrupt 3")[key]);
    assert_eq!(json!(handler), json!([0.2, 10, 1000, 60, 200]));
    assert_eq!(["main", "idle"].map(|name| &load_of(&table, name)["share"]), [0.35, 0.45]);

    let (stream, elf) = (firmware.stream(), firmware.elf.path());
    let arguments = ["--clock=1GHz", "-o", "kept.ticks", "-o", "page.html"];
    assert!(tickscope(folder.path(), "export", &stream, elf, &arguments).status.success());
    let kept = crate::table(&std::fs::read(folder.path().join("kept.ticks")).unwrap(), elf);
    assert_eq!(kept.0["load"], table.0["load"]);
    assert_eq!(kept.row("outer").get("cpu_ns"), 3000);
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("CPU load") && page.contains("45.0%") && page.contains("3.00µs · 32%"));
}

#[test]
fn the_time_of_a_lost_frame_is_nobody_s_load() {
    let firmware = Firmware::<32, 64>::new();
    for _ in 0..4 {
        firmware.scope(IDLE, || pass(70));
        firmware.handle(0, || pass(30));
        firmware.drain();
    }
    firmware.frames.borrow_mut().remove(1);
    let table = table_of(&firmware);
    let times = ["idle", "interrupt 0", "lost"].map(|name| &load_of(&table, name)["cpu_ns"]);
    assert_eq!(times, [210, 90, 100]);
    assert_eq!(load_of(&table, "interrupt 0")["jitter_ns"], 0);
}

#[test]
fn a_budget_counts_the_time_of_interrupts_and_needs_a_rate() {
    let firmware = Firmware::<32, 64>::new();
    for handler in [0, 100, 101, 500] {
        firmware.scope(URGENT, || {
            pass(900);
            firmware.handle(0, || pass(handler));
        });
    }
    let (stream, elf) = (firmware.stream(), firmware.elf.path());
    let timed = Table::parse(&printed("table", &stream, elf, &["--clock=1GHz", "--format=json"]));
    let urgent = timed.assert_healthy().row("urgent");
    assert_eq!(["budget_ns", "over_budget"].map(|key| urgent.get(key)), [1000, 2]);
    let why = printed("why", &stream, elf, &["--clock=1GHz"]);
    assert!(why.contains("2 calls of urgent ran over"), "{why}");
    let notes = notes(&table_of(&firmware));
    assert!(notes.contains("budget") && notes.contains("--clock"), "{notes}");
}

#[test]
fn a_clock_that_a_probe_stops_is_started_again_and_reported() {
    let firmware = Firmware::<32, 64>::new();
    firmware.scope(OUTER, || pass(7));
    assert_eq!(notes(&table_of(&firmware)), "[]");
    IS_STOPPED.set(true);
    firmware.scope(OUTER, || pass(7));
    firmware.drain();
    firmware.scope(OUTER, || pass(7));
    let table = table_of(&firmware);
    assert_eq!(table.row("outer").get("total_ns"), 14);
    assert!(notes(&table).contains("stopped"), "{}", notes(&table));
}

#[test]
fn a_silence_that_may_hide_a_wrap_is_noted_unless_time_is_kept() {
    for (silence, keeps_time, is_noted) in
        [(1000, false, false), (60_000, false, true), (60_000, true, false)]
    {
        let firmware = Firmware::<16, 64>::new();
        firmware.scope(OUTER, || {
            pass(silence);
            keeps_time.then(|| firmware.ring.keep_time());
        });
        assert_eq!(notes(&table_of(&firmware)).contains("wraps"), is_noted, "{silence}");
    }
}

#[test]
fn a_paired_clock_is_exact_while_awake_and_right_to_a_slow_tick_in_sleep() {
    thread_local!(static TRUE_TIME: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    struct Rtc;
    impl Clock for Rtc {
        const BITS: u32 = 24;
        fn now() -> u64 {
            (TRUE_TIME.get() * 32_768 / 64_000_000) % (1 << 24)
        }
    }
    type Paired = PairedClock<Simulated<32>, Rtc, 64_000_000, 32_768>;
    Paired::start();
    let measure = |awake: u64, asleep: u64| {
        let before = Paired::now();
        pass(awake);
        TRUE_TIME.set(TRUE_TIME.get() + awake + asleep);
        Paired::now() - before
    };
    for awake in (0..3000).map(|turn| turn * 37) {
        assert_eq!(measure(awake, 0), awake);
    }
    // The longest go round the fast counter, and together round the slow one.
    for asleep in [10_000, 1_000_000, 1 << 32, 5 << 32, 7 << 32] {
        assert!(measure(100, asleep).abs_diff(100 + asleep) <= 64_000_000 / 32_768 + 1, "{asleep}");
    }
}

/// Spends each number of ticks in turn, and between them may take a higher interrupt or return. Adds to `own`
/// what each level has spent, where level 0 is the main program.
fn run(
    firmware: &Firmware<32, 1024>,
    level: usize,
    steps: &mut impl Iterator<Item = (u8, u64)>,
    own: &mut [u64; 4],
) {
    while let Some((choice, ticks)) = steps.next() {
        pass(ticks);
        own[level] += ticks;
        match usize::from(choice) {
            higher @ 1..4 if higher > level => {
                firmware.handle(higher as u32, || run(firmware, higher, steps, own))
            }
            4 => firmware.drain(),
            _ if level > 0 => return,
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn however_interrupts_nest_each_gets_exactly_its_own_time(steps in prop::collection::vec((0..6u8, 1..1000u64), 1..200)) {
        let (firmware, mut own) = (Firmware::new(), [0; 4]);
        firmware.scope(OUTER, || {
            firmware.handle(1, || ());
            run(&firmware, 0, &mut steps.into_iter(), &mut own);
        });
        firmware.scope(IDLE, || pass(5));
        let table = table_of(&firmware);
        let lines = table.0["load"].as_array().unwrap();
        let time = |name| lines.iter().find(|line| line["name"] == name).map_or(0, |line| line["cpu_ns"].as_u64().unwrap());
        prop_assert_eq!(["main", "interrupt 1", "interrupt 2", "interrupt 3"].map(time), own);
        prop_assert_eq!(["outer", "inner"].map(|name| table.row(name).get("cpu_ns")), [own[0], own[1..].iter().sum()]);
        let shares = lines.iter().map(|line| &line["share"]).filter_map(Value::as_f64);
        prop_assert!((shares.sum::<f64>() - 1.0).abs() < 1e-3);
    }
}
