//! `ecal run` and the measurements.

use tickscope_e2e::Table;

use crate::Desk;

#[test]
fn a_run_names_its_backend_and_reports_each_module() {
    let desk = Desk::new().env("TICKSCOPE", "table-json:table.json");
    let report = desk.ok("run --events 3 --channels 300 --threads 2");
    assert!(report.starts_with("backend: cpu, 2 threads, 1 stream; no GPU is used: "), "{report}");
    let modules: Vec<_> = report
        .lines()
        .filter(|line| line.ends_with('%'))
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(modules, ["source", "unpack", "multifit", "timing", "output"]);

    let table = Table::parse(&desk.read("table.json"));
    assert_eq!(table.assert_healthy().counts(["event", "multifit", "multifit batch"]), [3, 3, 6]);
    assert!(table.row("event").0["kind"] == "frame" && !table.names().contains(&"fit channel"));
    desk.ok("run --events 3 --channels 300 --detail channel");
    assert_eq!(Table::parse(&desk.read("table.json")).counts(["fit channel"]), [900]);

    desk.assert_refuses("run --backend gpu", "cannot use a GPU: ");
    desk.assert_refuses("run --channels 75849", "75848");
}

#[test]
fn results_depend_on_the_seed_alone_and_can_be_fitted_again() {
    let desk = Desk::new();
    let results = |options: &str| {
        desk.ok(&format!("run --events 5 --channels 400 -o run.csv {options}"));
        desk.read("run.csv")
    };
    let (other_seed, parallel, serial) =
        (results("--seed 2"), results("--threads 3 --streams 2"), results("--threads 1"));
    assert!(serial == parallel && serial != other_seed);
    assert!(serial.lines().count() == 2001 && serial.contains("gain_switch"));
    assert!(desk.ok("fit run.csv") == serial);
}

#[test]
fn a_benchmark_sums_its_jobs_and_gives_the_spread() {
    let report = Desk::new()
        .ok("bench --events 2 --channels 20 --repeats 3 --jobs 2 --streams 2 --warm-up 1");
    let first_number = |line: &str| line.split_whitespace().next().unwrap().parse::<f64>().unwrap();
    let rates: Vec<_> =
        report.lines().filter(|line| line.ends_with("ev/s (4 events)")).map(first_number).collect();
    let (mean, spread) =
        report.lines().find_map(|line| line.strip_suffix(" ev/s")?.split_once('±')).unwrap();
    let expected = rates.iter().sum::<f64>() / 3.0;
    let variance = rates.iter().map(|rate| (rate - expected).powi(2)).sum::<f64>() / 2.0;
    assert_eq!(rates.len(), 3);
    assert!(
        report.starts_with("CPU: ") && report.lines().nth(1).unwrap().starts_with("GPU"),
        "{report}"
    );
    assert!(
        (first_number(mean) - expected).abs() < 0.2
            && (first_number(spread) - variance.sqrt()).abs() < 0.2,
        "{report}"
    );
}

#[test]
fn the_overhead_is_worked_out_from_the_scopes_that_were_recorded() {
    let report = Desk::new().ok("overhead --events 2 --channels 10 --pairs 30");
    // An event has a scope for each channel, a frame, five modules and two batches.
    assert!(
        report.starts_with("scopes × cost:  36 × ") && report.ends_with(", 30 pairs)\n"),
        "{report}"
    );
    Desk::new().env("TICKSCOPE", "off").assert_refuses("overhead", "unset TICKSCOPE");
}
