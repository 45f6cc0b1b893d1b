//! `ecal compare`, on files.

use crate::{Desk, REFERENCE};

/// The quantity, the detector and the count of each line that is beyond the tolerance.
fn failures(desk: &Desk, line: &str) -> Vec<String> {
    let output = desk.run(line);
    let rows = output.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let failed =
        rows.filter(|cells| matches!(cells[..], [_, "EB" | "EE", _, _, beyond] if beyond != "0"));
    let failed: Vec<_> = failed.map(|cells| [cells[0], cells[1], cells[4]].join(" ")).collect();
    assert_eq!(output.status, Some(i32::from(!failed.is_empty())), "{}", output.stderr);
    failed
}

#[test]
fn a_difference_is_found_in_its_quantity_and_detector() {
    let desk = Desk::new();
    let header = "event,channel,detector,amp_0,amp_m1,jitter";
    desk.write("a.csv", format!("{header}\n0,1,EB,10,1,0.5\n0,2,EB,20,2,0.5\n1,70000,EE,30,3,0.5"));
    for (rows, options, expected) in [
        ("1,70000,EE,30,3,0.5\n0,2,EB,20.00005,2,0.5\n0,1,EB,10,1,0.5", "", &[][..]),
        ("0,1,EB,10,1,0.5\n0,2,EB,20,2,0.5\n1,70000,EE,30,3.01,0.5", "", &["amp_m1 EE 1"]),
        ("0,1,EB,10,1,0.5\n0,2,EB,20,2,0.5\n1,70000,EE,30,3.01,0.5", "--tolerance 0.02", &[]),
        (
            "0,1,EB,NaN,1,0.5\n0,2,EB,20,2,0.6\n1,70000,EE,30,3,0.5",
            "",
            &["energy EB 1", "jitter EB 1"],
        ),
        (
            "0,2,EB,20,2,0.5\n1,70000,EE,30,3,0.5",
            "--quantity energy,size --tolerance 500",
            &["energy EB 1", "size EB 1"],
        ),
    ] {
        desk.write("b.csv", format!("{header}\n{rows}"));
        assert_eq!(failures(&desk, &format!("compare a.csv b.csv {options}")), expected);
    }
}

#[test]
fn flags_must_be_the_same() {
    let desk = Desk::new();
    desk.write("a.csv", "detector,amp_0,flag\nEB,1,\nEB,2,saturated\nEE,3,gain_switch");
    desk.write("b.csv", "detector,amp_0,flag\nEB,1\nEB,2,\nEE,3,gain_switch");
    assert_eq!(failures(&desk, "compare a.csv b.csv --tolerance 10"), ["flag EB 1"]);
    desk.write("b.csv", "detector,amp_0,flag\nEB,1,odd");
    desk.assert_refuses("compare a.csv b.csv", r#"line 2: flag is "odd""#);
}

#[test]
fn files_without_channel_numbers_pair_up_in_order() {
    let desk = Desk::new();
    desk.write("reference.csv", REFERENCE);
    desk.ok("fit reference.csv -o ours.csv");
    let report = desk.ok("compare reference.csv ours.csv");
    assert!(report.contains("not compared: reference.csv has no column `jitter`"));
    assert!(report.ends_with("; 3 of 15 quantities could not be compared\n"), "{report}");
    assert_eq!(report.lines().filter(|line| line.contains(" 200 ")).count(), 22);
    desk.assert_refuses(
        "compare reference.csv ours.csv --quantity jitter",
        "has no column `jitter`",
    );
}

#[test]
fn plots_follow_the_bins_the_range_and_the_cut() {
    let desk = Desk::new();
    desk.write("<a&b>.csv", "channel,detector,amp_0\n1,EB,0\n2,EB,5\n3,EB,6\n4,EB,50");
    desk.write("b.csv", "channel,detector,amp_0\n1,EB,0\n2,EB,5\n3,EB,6\n4,EB,50\n5,EB,7");
    let draw = |options: &str| {
        assert_eq!(
            desk.run(&format!("compare <a&b>.csv b.csv --plots plots {options}")).status,
            Some(1)
        );
        desk.read("plots/energy.svg")
    };
    // The second caption is the scatter plot's.
    for (options, expected) in [
        ("", "4 drawn, 0 outside"),
        ("--cut none", "5 drawn, 0 outside"),
        ("--cut 1", "3 drawn, 0 outside"),
        ("--range -1:10", "3 drawn, 1 outside"),
    ] {
        let svg = draw(options);
        assert_eq!(
            svg.lines().filter_map(|line| line.strip_prefix("EB energy: ")).nth(1),
            Some(expected)
        );
        assert!(svg.contains("&lt;a&amp;b&gt;.csv") && !svg.contains("<a&"));
    }
    let cells = |bins| draw(&format!("--range 0:60 --bins {bins}")).matches("<rect").count();
    assert_eq!(cells(60) - cells(2), 2);
}

#[test]
fn what_cannot_be_compared_is_an_error() {
    let desk = Desk::new();
    desk.write("a.csv", "channel,detector,amp_0\n1,EB,5");
    for (contents, message) in [
        ("channel,detector,amp_0\n1,EB,5\n1,EB,6", "b.csv, line 3: event 0 has channel 1 twice"),
        ("channel,detector,amp_0\n1,EB,five", r#"b.csv, line 2: amp_0 is "five""#),
        ("channel,detector,amp_0", "b.csv has no rows"),
        ("channel,detector,chi2\n1,EB,5", "no result in common"),
    ] {
        desk.write("b.csv", contents);
        desk.assert_refuses("compare a.csv b.csv", message);
    }
    desk.assert_refuses("compare", "without two files, compare needs a GPU");
    desk.assert_refuses("compare a.csv a.csv --plots p --range 5:5", "MIN must be less than MAX");
}
