//! From a capture or a report to the timeline, in one step.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tickscope::{counter, scope};
use tickscope_e2e::tools::{perfetto, repository};
use tickscope_e2e::{Run, eventually, profiled, sleep_ms};

/// One slow request among 300, each with this many leaves.
fn requests(leaves: u64) {
    for id in 0..300 {
        scope!("request", id = id);
        counter!("depth", id);
        crate::leaves(leaves);
        sleep_ms(if id == 250 { 300 } else { 0 });
    }
}

fn trace_in(report: &str) -> Vec<u8> {
    let (_, rest) = report.split_once("data:application/gzip;base64,").unwrap();
    BASE64_STANDARD.decode(rest.split_once('"').unwrap().0).unwrap()
}

/// `tickscope timeline`, and the address that it prints.
fn serve(run: &Run, arguments: &[&str], environment: &[(&str, &str)]) -> (Run, String) {
    let server = run.cli_with(&[&["timeline", "run.ticks"], arguments].concat(), environment);
    let address =
        eventually("the address", || server.stdout().strip_suffix('\n').map(str::to_owned));
    (server, address)
}

/// The status line and the body.
fn fetch(address: &str) -> (String, Vec<u8>) {
    let (host, path) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), Vec::new());
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap().lines().next().unwrap().to_owned(), body)
}

/// What `use-timeline.mjs` saw in Perfetto.
fn in_chromium(arguments: &[&str]) -> Value {
    let script = repository().join("tests/tools/use-timeline.mjs");
    let output = Command::new("node").arg(script).args(arguments).output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn the_command_serves_the_trace_at_a_secret_path_until_the_page_has_it() {
    let run = profiled!(|| crate::leaves(3)).run();
    let (server, address) = serve(&run, &[], &[("BROWSER", "/no/such/browser")]);
    assert!(address.starts_with("http://127.0.0.1:"), "{address}");
    eventually("the hint", || server.stderr().contains("open the address yourself").then_some(()));
    let (origin, _) = address.trim_end_matches('/').rsplit_once('/').unwrap();
    // A connection that says nothing holds up no other.
    let _idle = TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
    for guess in ["/", "/trace", "/done"] {
        assert_eq!(fetch(&format!("{origin}{guess}")).0, "HTTP/1.1 404 Not Found");
    }
    assert!(
        String::from_utf8(fetch(&address).1)
            .unwrap()
            .contains(r#"viewer="https://ui.perfetto.dev""#)
    );
    run.cli(&["export", "run.ticks", "-o", "run.pftrace"]);
    assert_eq!(
        fetch(&format!("{address}trace")).1,
        std::fs::read(run.path("run.pftrace")).unwrap()
    );

    let port = origin.rsplit(':').next().unwrap();
    let mut second = run.cli_with(&["timeline", "run.ticks", "--no-open", "--port", port], &[]);
    assert_eq!(second.status().code(), Some(2));
    second.said(&format!("cannot listen at port {port}"));
    fetch(&format!("{address}done"));
    server.succeeded();
    assert_eq!(run.files(), ["run.pftrace", "run.ticks"]);
}

#[test]
#[ignore = "needs Chromium and Perfetto; see tests/tools/install"]
fn the_commands_page_opens_every_slice_in_perfetto() {
    let run = profiled!(|| crate::leaves(1000)).run();
    let (server, address) = serve(&run, &["--no-open"], &[]);
    assert_eq!(in_chromium(&[&address])["slices"]["leaf"], 1000);
    server.succeeded();
}

#[test]
#[ignore = "needs Chromium and Perfetto; see tests/tools/install"]
fn the_report_opens_perfetto_at_its_slowest_call() {
    let run = profiled!(|| {
        // Perfetto does not show what is outside the trace, so the zoom needs room on both sides.
        sleep_ms(500);
        requests(1);
        sleep_ms(500);
    })
    .run();
    run.cli(&["export", "run.ticks", "-o", "report.html"]);
    let [report, saved] = ["report.html", "saved.pftrace.gz"].map(|name| run.path(name));
    let seen = in_chromium(&[report.to_str().unwrap(), saved.to_str().unwrap()]);

    let table = run.table();
    let slowest = &table.row("request").0["slowest"][0];
    let [start, duration] = ["start_ns", "duration_ns"].map(|key| slowest[key].as_f64().unwrap());
    let [from, to] = [0, 1].map(|end| seen["visible"][end].as_f64().unwrap());
    assert!(
        from <= start && start + duration <= to && to - from < 2.0 * duration,
        "{seen} {slowest}"
    );
    assert_eq!(seen["slices"]["request"], 300);
    assert_eq!(std::fs::read(saved).unwrap(), trace_in(&run.read("report.html")));
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn a_report_keeps_the_longest_slices_and_says_what_it_leaves_out() {
    let run = profiled!(|| requests(400)).run();
    let report = run.cli(&["export", "run.ticks", "-o", "html:-"]).stdout();
    assert!(report.contains("50000 of 120300 slices"));
    let (saved, table) = (run.path("saved.pftrace.gz"), run.table());
    std::fs::write(&saved, trace_in(&report)).unwrap();
    let slowest = &table.row("request").0["slowest"][0];

    let [counts, longest, levels] = perfetto(
        &saved,
        [
            "select count(*) as slices, sum(depth = 0) as roots from slice where name in ('request', 'leaf')",
            "select extract_arg(arg_set_id, 'debug.id') as id, dur from slice where name = 'request' order by dur desc limit 1",
            "select count(*) as samples from counter",
        ],
    );
    assert_eq!(counts, [json!({"slices": 50_000, "roots": 300})]);
    assert_eq!(longest, [json!({"id": slowest["fields"]["id"], "dur": slowest["duration_ns"]})]);
    assert_eq!(levels, [json!({"samples": 300})]);
}
