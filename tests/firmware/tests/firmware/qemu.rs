//! Real firmware on three emulated cores.

use serde_json::{Value, json};
use tempfile::TempDir;
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Table, Trace};
use tickscope_firmware_tests::{BOARDS, M0, M4, RISCV, Ran, image};

use crate::{printed, refusal, table, tickscope};

fn table_of(ran: &Ran) -> Table {
    table(&ran.stream, &ran.elf)
}

fn trace_of(ran: &Ran) -> Trace {
    Trace(
        serde_json::from_str(&printed("export", &ran.stream, &ran.elf, &["-o", "chrome:-"]))
            .unwrap(),
    )
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn the_example_has_exact_counts_repeats_itself_and_loads_in_perfetto() {
    for board in BOARDS {
        let [ran, again] = [(); 2].map(|()| board.run_elf(board.build("digits", true), ""));
        assert!(ran.log.ends_with("Program finish.\nMLONMCU EXIT: 0\n"), "{}", ran.log);
        assert_eq!((&ran.log, &ran.stream), (&again.log, &again.stream), "{}", board.triple);

        let table = table_of(&ran);
        let names = [
            "inference",
            "Network::infer",
            "CONV_2D",
            "ADD",
            "MAX_POOL_2D",
            "FULLY_CONNECTED",
            "check",
        ];
        assert_eq!(table.assert_healthy().counts(names), [11, 11, 33, 11, 22, 11, 1]);
        // The firmware times the same call by itself.
        let (timed, recorded) =
            (ran.printed("# Setup Cycles"), table.row("Network::new").get("total_ns"));
        assert!((recorded..recorded + 300).contains(&timed), "{timed} and {recorded}");

        let graph: Value =
            serde_json::from_str(&printed("dag", &ran.stream, &ran.elf, &["-o", "dag-json:-"]))
                .unwrap();
        let nodes: Vec<_> =
            graph["nodes"].as_array().unwrap().iter().map(|node| &node["name"]).collect();
        assert_eq!(nodes, ["conv1", "conv2", "shortcut", "pool1", "conv3", "pool2", "dense"]);
        assert_eq!(graph["edges"].as_array().unwrap().len(), 7);

        let folder = TempDir::new().unwrap();
        let arguments = ["--clock", "25MHz", "-o", "trace.json"];
        assert!(
            tickscope(folder.path(), "export", &ran.stream, &ran.elf, &arguments).status.success()
        );
        let [checked, ticks] = perfetto(
            &folder.path().join("trace.json"),
            [
                "select dur from slice where name = 'check'",
                "select count(*) as count, max(depth) as depth from slice where name = 'tick'",
            ],
        );
        assert_eq!(checked, [json!({"dur": 40 * table.row("check").get("total_ns")})]);
        assert_eq!(ticks, [json!({"count": table.row("tick").get("count"), "depth": 0})]);
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn every_form_arrives_with_its_name_and_values() {
    for board in BOARDS {
        let ran = board.run("forms");
        let (table, trace) = (table_of(&ran), trace_of(&ran));
        let names = [
            "turn",
            "descend",
            "leaf",
            "Motor::new",
            "Motor::drop",
            "Sensor::new",
            "\"quoted\"\n<b>",
        ];
        assert_eq!(table.counts(names), [3, 15, 3, 1, 1, 2, 3]);
        assert_eq!(["misnested", "cut_fields", "dropped"].map(|key| table.health(key)), [1, 1, 0]);
        assert!(table.row("second").get("total_ns") > table.row("first").get("total_ns") + 1000);
        let ranges: Vec<_> = table.0["counters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["min"], row["max"]]))
            .collect();
        assert_eq!(ranges, [json!([-1, 1]), json!([1.5, 1.5]), json!([u64::MAX, u64::MAX])]);
        let long = "0123456789".repeat(6) + "0é…";
        let fields = json!({
            "small": 7, "below": -300, "real": 0.25, "on": true,
            "text": "ok", "shown": "x", "debug": "Some(1)", "LONG": long,
        });
        assert_eq!(trace.only("X", "fields")["args"], fields);

        let graph: Value =
            serde_json::from_str(&printed("dag", &ran.stream, &ran.elf, &["-o", "dag-json:-"]))
                .unwrap();
        assert_eq!([&graph["nodes"][0]["name"], &graph["nodes"][1]["name"]], ["double", "copy-2"]);
        assert_eq!(graph["edges"].as_array().unwrap().len(), 1);

        let table = table_of(&board.run("futures"));
        let figures =
            ["count", "polls", "cancelled"].map(|key| table.assert_healthy().row("wait").get(key));
        assert_eq!(figures, [3, 7, 1]);
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn interrupts_get_a_track_and_disturb_no_count() {
    for (board, track) in BOARDS.into_iter().zip(["SysTick", "SysTick", "MachineTimer"]) {
        let ran = board.run("interrupts");
        let (table, trace) = (table_of(&ran), trace_of(&ran));
        assert_eq!(table.assert_healthy().counts(["leaf", "all"]), [40_000, 1]);
        let ticks = trace.events("X", "tick");
        assert_eq!(ticks.len() as u64, table.row("all").get("total_ns") / 1_000_000);
        assert!(ticks.iter().all(|tick| trace.lane_of(tick) == track));
        assert!(trace.events("X", "leaf").iter().all(|leaf| leaf["tid"]
            == trace.0.iter().rfind(|event| event["name"] == "all").unwrap()["tid"]));
        assert!(table.row("leaf").get("max_ns") < 1000, "no wrap is counted twice, or missed");
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn no_wrap_of_a_fast_systick_is_missed_or_counted_twice() {
    for board in [M0, M4] {
        let table = table_of(&board.run("fast-timer"));
        let [leaves, ticks] = table.assert_healthy().counts(["leaf", "tick"]);
        assert_eq!(leaves, 40_000);
        assert!(ticks > 5000 && table.row("leaf").get("max_ns") < 1000);
        // Those past the scope are the ticks during the last drain.
        assert!((0..20).contains(&(ticks - table.row("all").get("total_ns") / 3000)));
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_scope_lasts_through_many_periods_of_the_timer() {
    for board in BOARDS {
        let ran = board.run("long");
        // Ten million turns of the same few instructions, and the interrupts between them.
        let per_turn =
            table_of(&ran).row("long").get("total_ns") as f64 / board.cycles_per_instruction / 1e7;
        assert!(
            per_turn > 3.0 && (0.0..0.01).contains(&per_turn.fract()),
            "{}: {per_turn}",
            board.triple
        );
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn overflow_is_counted_exactly() {
    for board in BOARDS {
        let table = table_of(&board.run("overflow"));
        assert_eq!(table.counts(["leaf", "all", "after"]), [507, 1, 1]);
        assert_eq!([table.health("dropped"), table.health("unfinished")], [2000 - 507, 0]);
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_panic_or_a_fault_shows_what_was_open() {
    for board in BOARDS {
        for case in ["panic", "fault"] {
            let table = table_of(&board.run(case));
            assert_eq!(
                [table.row("descend").get("unfinished"), table.row("trap").get("count")],
                [3, 1]
            );
        }
        let table = table_of(&board.run("panic-in-sink"));
        assert_eq!(
            [table.row("sending").get("unfinished"), table.row("leaf").get("count")],
            [1, 100]
        );
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_dwt_that_does_not_count_is_reported() {
    for board in [M0, M4] {
        let table = table_of(&board.run_elf(board.build("dwt", true), ""));
        assert_eq!(table.counts(["turn"]), [3]);
        assert!(table.0["health"]["notes"].to_string().contains("clock does not count"));
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_stream_is_read_only_with_its_own_build() {
    let ran = M0.run_elf(M0.build("footprint", true), "");
    assert!(refusal(&ran.stream, &M4.build("footprint", true)).contains("from another build"));
    assert!(refusal(&ran.stream, &M0.build("footprint", false)).contains("`firmware` feature"));

    // It takes a few frames to cover all the code.
    let ran = M0.run("wire");
    let (mut elf, (flash, _)) = (std::fs::read(&ran.elf).unwrap(), image(&ran.elf));
    let in_code = elf.windows(64).position(|window| window == &flash[1024..][..64]).unwrap();
    elf[in_code] ^= 1;
    let changed = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&changed, elf).unwrap();
    assert!(refusal(&ran.stream, changed.path()).contains("from another build"));
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_cycle_counter_that_is_held_still_is_started() {
    let ran = RISCV.run_elf(RISCV.build("inhibited", true), "");
    assert_eq!(ran.printed("stands still"), 1);
    assert!(table_of(&ran).assert_healthy().row("spin").get("total_ns") > 2000);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn the_last_moments_are_read_after_a_fault_or_from_a_copy_of_ram() {
    for board in BOARDS {
        for way in ["drain", "dump"] {
            let ran = board.run_elf(board.build("last_moments", true), way);
            let table = table_of(&ran);
            let ([steps], turns) = (table.counts(["step"]), &table.0["counters"][0]);
            assert!(
                steps > 100
                    && turns["last"] == 2999
                    && turns["min"] == 3000 - turns["samples"].as_u64().unwrap()
            );
            assert_eq!(
                ["unfinished", "over_budget"].map(|key| table.row("crash").get(key)),
                [1, 1]
            );
            assert_eq!(
                trace_of(&ran).only("i", "about to fail")["args"],
                json!({"why": "on purpose"})
            );
            assert!(table.health("skipped") > 7000 && table.health("dropped") == 0);
            let instructions =
                ran.printed("1000 scopes") as f64 / 1000.0 / board.cycles_per_instruction;
            println!("{}: a scope that overwrites: {instructions:.0} instructions", board.triple);
        }
    }
}

#[test]
#[ignore = "needs QEMU, GNU ld and the targets of tests/firmware/install"]
fn gnu_ld_links_it_too() {
    for board in [M4, RISCV] {
        let elf = board.build_with_gnu_ld("sample");
        assert!(!std::fs::read(&elf).unwrap().windows(11).any(|bytes| bytes == b"Linker: LLD"));
        assert!(!image(&elf).0.windows(5).any(|bytes| bytes == b"flood"), "names take no flash");
        let table = table_of(&board.run_elf(elf, ""));
        assert_eq!(table.counts(["turn", "Motor::spin", "SCALE", "wait"]), [3, 3, 6, 1]);
    }
}
