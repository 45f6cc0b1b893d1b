//! `parse`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{Ran, metrics, runner};

fn parse(log: impl AsRef<[u8]>) -> Ran {
    runner(log, &["parse", "input", "--format", "csv", "--fclk", "100e6"])
}

fn whole(lines: &str) -> String {
    format!("Program start.\n{lines}\nProgram finish.\nMLONMCU EXIT: 0\n")
}

#[track_caller]
fn parsed(log: impl AsRef<[u8]>) -> BTreeMap<String, String> {
    metrics(&parse(log).passed().stdout)
}

#[test]
fn every_phase_gets_its_cpi_and_its_time() {
    let log = "# Deinit Cycles: 30\n# Deinit Instructions: 20\n# Deinit Runtime [us]: 5\n# Total Cycles: 250000000";
    assert_eq!(
        parse(whole(log)).passed().stdout,
        "_Deinit Cycles_,_Deinit Instructions_,_Deinit Runtime [s]_,_Deinit CPI_,Total Cycles,Total Runtime [s],_Exit Code_\r\n\
         30,20,5e-6,1.5,250000000,2.5,0\r\n"
    );
}

#[test]
fn numbers_are_read_whole() {
    let found = parsed(whole(
        "# a: 4.1e+06\n# b: 1,234,567\n# c: 18446744073709551615\n# d: -2.5 mW\n# e: 1\n# e: 2",
    ));
    let values = ["_a_", "_b_", "_c_", "_d_", "_e_"].map(|name| &found[name]);
    assert_eq!(values, ["4100000.0", "1234567", "18446744073709551615", "-2.5", "2"]);
    for bad in ["1,5", "1 234", "12abc", "", "nan", "1.2.3", "1e999"] {
        parse(whole(&format!("# Total Cycles: {bad}"))).failed(2, "line 2 of the log");
    }
    let ran = parse(whole("# Version: 1.2.3\n# Note: none\n# Run Cycles: 1")).passed();
    assert!(
        ran.stderr.contains("line 2: `1.2.3` is not a number") && !ran.stdout.contains("Version")
    );
}

#[test]
fn only_what_is_between_the_markers_counts() {
    let log = format!(
        "# Total Cycles: 1\n{}# Total Cycles: 3\n{}",
        whole("# Total Cycles: 2"),
        whole("# Total Cycles: 4")
    );
    assert_eq!(parsed(&log)["Total Cycles"], "2");
    assert!(parse(log).stderr.contains("a later run is left out"));
}

#[test]
fn a_restart_or_an_overflow_gives_no_figure() {
    let restarted = format!("Program start.\n# Run Cycles: 1\n{}", whole("# Total Cycles: 2"));
    let overflowed = whole("# Run Cycles: -4\n# Total Cycles: 2");
    for (log, warning) in
        [(restarted, "line 3: the firmware started again"), (overflowed, "Run Cycles is negative")]
    {
        assert_eq!(parsed(&log), parsed(whole("# Total Cycles: 2")));
        assert!(parse(log).stderr.contains(warning));
    }
}

#[test]
fn a_saved_log_may_hold_frames() {
    let stream = include_bytes!("../../../../tests/data/format-1/firmware.stream");
    let log = whole("# Total Cycles: 42");
    let (before, after) = log.split_at(log.find('2').unwrap());
    assert_eq!(parsed([before.as_bytes(), stream, after.as_bytes()].concat()), parsed(&log));
}

#[test]
fn terminals_and_editors_change_nothing() {
    let log = whole("# Total Cycles: 42");
    let utf16 =
        "\u{feff}".chars().chain(log.chars()).flat_map(|letter| (letter as u16).to_le_bytes());
    for bytes in [
        log.replace('\n', "\r\n").into_bytes(),
        log.replace('\n', "\r").into_bytes(),
        log.lines()
            .flat_map(|line| ["[12:00:01] \x1b[32m", line, "\x1b[0m \n"])
            .collect::<String>()
            .into(),
        [b"\xff\x00noise\n", log.as_bytes()].concat(),
        utf16.collect(),
    ] {
        assert_eq!(parsed(bytes), parsed(&log));
    }
    for end in ["\r\r\n", "\n\r", "\r"] {
        parse(whole("# Total Cycles: x").replace('\n', end)).failed(2, "line 2 of the log");
    }
}

#[test]
fn a_log_that_is_not_whole_is_an_error() {
    parse("").failed(2, "`Program start.` is missing");
    parse("Program start.\n# Total Cycles: 1\n").failed(2, "`Program finish.` is missing");
    parse(whole("hello")).failed(2, "no metrics");
    parse("Program start.\nEXCEPTION: Illegal instruction at 00001234\nMLONMCU EXIT: -1\n")
        .failed(2, "trapped: Illegal instruction at 00001234");
    parse(whole("ETISS: Error: no such CSR")).failed(2, "simulator failed: no such CSR");
    parse("qemu: fatal: Lockup: can't escalate 3\n\nR00=00000000\nFPSCR: 00000000\n")
        .failed(2, "simulator failed: Lockup: can't escalate 3");
    parse(whole("EXCEPTION: bad at 0000abcd")).failed(2, "trapped: bad at 0000abcd");
    for ending in ["", "MLONMCU EXIT: -1"] {
        parse(format!("Program start.\nEXCEPTION: bad\n{ending}")).failed(2, "trapped: bad");
    }
    for code in ["=", "", "-", "0x12", "0.5"] {
        parse(whole("# Total Cycles: 1").replace("EXIT: 0", &format!("EXIT: {code}")))
            .failed(2, "line 4");
    }
}

#[test]
fn other_text_does_not_spoil_a_good_log() {
    let log = whole("self-test: no EXCEPTION: all fine\n# Total Cycles: 1");
    for rest in ["", "=== Simulation end ===", " (ok)"] {
        assert_eq!(parsed(log.replace("EXIT: 0", &format!("EXIT: 0{rest}")))["_Exit Code_"], "0");
    }
}

#[test]
fn a_firmware_s_names_stay_text() {
    assert_eq!(parsed(whole("# =Total(\"x\", 1): -1"))["'=Total(\"x\", 1)"], "-1");
}

#[test]
#[ignore = "needs ETISS's logs in $SHARED_DATA/etiss"]
fn shared_data_real_etiss_logs_give_their_values() {
    let folder = Path::new(&std::env::var_os("SHARED_DATA").expect("SHARED_DATA names no folder"))
        .join("etiss");
    for (name, counts, exit, simulated) in [
        ("etiss_ok.log", ["42", "4055654", "4055888"], "0", "4152450"),
        ("etiss_ok_interleaved.log", ["42", "527029", "527262"], "0", "548150"),
        ("etiss_mismatch_exit18.log", ["141", "687052903", "1374132527"], "18", "1374230000"),
    ] {
        let found = parsed(std::fs::read(folder.join(name)).unwrap());
        assert_eq!(
            ["_Setup Cycles_", "_Run Cycles_", "Total Cycles"].map(|name| &found[name]),
            counts
        );
        assert_eq!(
            ["_Setup Instructions_", "_Run Instructions_", "Total Instructions"]
                .map(|name| &found[name]),
            counts
        );
        assert_eq!([&found["_Exit Code_"], &found["_Simulated Instructions_"]], [exit, simulated]);
        assert_eq!(found.contains_key("Validation"), exit == "18");
    }
}
