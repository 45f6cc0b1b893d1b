//! Code that we did not write: axum and hyper on loopback, with `tower-http`'s spans.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::{fs, thread};

use axum::extract::{MatchedPath, Path, Request};
use serde_json::json;
use tickscope::profile;
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{MODES, MS, Row, Run, Table, Trace, case, eventually, profiled};
use tower_http::trace::TraceLayer;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::futures::{pause, runtime};

const CLIENTS: u64 = 8;
const REQUESTS_EACH: u64 = 250;

#[profile(name = "square", fields(number))]
async fn square(Path(number): Path<u64>) -> String {
    pause(1).await;
    (number * number).to_string()
}

/// Sends a request, and gives the connection.
pub fn send(address: &str, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
    stream
}

/// The whole answer to a request.
pub fn get(address: &str, path: &str) -> String {
    std::io::read_to_string(send(address, path)).unwrap()
}

/// Sends every client's requests at once, and checks the answers.
fn load(address: &str) {
    let client = || {
        for number in 0..REQUESTS_EACH {
            let answer = get(address, &format!("/{number}"));
            assert!(answer.ends_with(&format!("\r\n\r\n{}", number * number)), "{answer}");
        }
    };
    thread::scope(|threads| (0..CLIENTS).for_each(|_| _ = threads.spawn(client)));
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn every_request_is_one_call_in_the_table_and_in_perfetto() {
    let run = profiled!(|| {
        crate::layer::install();
        let runtime = runtime();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let app = axum::Router::new()
            .route("/{number}", axum::routing::get(square))
            .layer(TraceLayer::new_for_http());
        runtime.spawn(async { axum::serve(listener, app).await });
        load(&address.to_string());
    })
    .outputs("run.ticks,trace.json")
    .run();
    let (table, sent) = (run.table(), CLIENTS * REQUESTS_EACH);
    assert_eq!(
        table.assert_healthy().counts(["request", "square", "finished processing request"]),
        [sent; 3]
    );
    let query = "select count(*) as calls, sum(dur) as total, count(distinct extract_arg(arg_set_id, 'args.uri')) as paths \
                 from slice where name = 'request'";
    let [found] = perfetto(&run.path("trace.json"), [query]);
    assert_eq!(
        found,
        [
            json!({"calls": sent, "total": table.row("request").get("total_ns"), "paths": REQUESTS_EACH})
        ]
    );
}

#[tracing::instrument(skip_all, fields(number = path.0))]
async fn logged(path: Path<u64>) -> String {
    if log::log_enabled!(log::Level::Debug) {
        log::debug!("a dependency's detail");
    }
    log::warn!("a dependency's warning");
    if tracing::enabled!(tracing::Level::DEBUG) {
        tracing::debug!("our own detail");
    }
    tracing::error!("payment failed");
    square(path).await
}

/// A service with the manual's set-up. If the case says so, it shuts down gracefully on `SIGTERM`.
fn service() {
    let ours = (std::env::var("TICKSCOPE").unwrap() != "off").then(tickscope::layer);
    let log = fmt::layer().without_time().with_ansi(false).with_filter(EnvFilter::new("info"));
    tracing_subscriber::registry().with(ours).with(log).init();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let signals = (case() == "graceful")
            .then(|| tokio::signal::unix::signal(libc::SIGTERM.into()).unwrap());
        let stop = async {
            match signals {
                Some(mut signals) => signals.recv().await,
                None => std::future::pending().await,
            };
        };
        fs::write("address", format!("{}\n", listener.local_addr().unwrap())).unwrap();
        let app = axum::Router::new().route("/{number}", axum::routing::get(logged));
        axum::serve(listener, app.layer(TraceLayer::new_for_http()))
            .with_graceful_shutdown(stop)
            .await
            .unwrap();
    });
    tracing::info!("stopped");
}

/// Where the service listens, once it does.
pub fn address_of(run: &Run) -> String {
    let written =
        || fs::read_to_string(run.path("address")).ok().filter(|text| text.ends_with('\n'));
    eventually("the address", written).trim().to_owned()
}

/// Loads the service, stops it, and gives its log in order of text and how it ended.
fn load_and_stop(run: &mut Run, signal: &str) -> (Vec<String>, [Option<i32>; 2]) {
    load(&address_of(run));
    fs::remove_file(run.path("address")).unwrap();
    run.signal(signal);
    let status = run.status();
    let mut log: Vec<_> = run.stdout().lines().map(str::to_owned).collect();
    log.sort_unstable();
    (log, [status.code(), status.signal()])
}

#[test]
#[ignore = "needs the feature `server`"]
fn a_service_that_is_killed_and_restarted_logs_and_exits_as_unprofiled() {
    let (subject, sent) =
        (profiled!(service).env("TICKSCOPE_FINISH_ON_SIGNAL", "on"), CLIENTS * REQUESTS_EACH);
    let stops = [("", "KILL"), ("", "TERM"), ("graceful", "TERM")];
    let unprofiled = stops.map(|(case, signal)| {
        load_and_stop(&mut subject.case(case).outputs("off").start(), signal)
    });
    assert_eq!(unprofiled[0].0.len() as u64, 2 * sent);
    for mode in ["timeline", "flight"] {
        let subject = subject
            .outputs("run.ticks,trace.json,table-json:table.json")
            .env("TICKSCOPE_MODE", mode);
        let mut run = subject.start();
        assert!(load_and_stop(&mut run, "KILL") == unprofiled[0], "{mode}");
        for ((case, signal), unprofiled) in stops.iter().zip(&unprofiled).skip(1) {
            run = run.then_start(&subject.case(case));
            assert!(load_and_stop(&mut run, signal) == *unprofiled, "{mode} {case}");
            let table = Table::parse(&run.read("table.json"));
            assert_eq!(table.counts(["request", "square", "payment failed"]), [sent; 3]);
            assert_eq!(
                Trace::open(&run.path("trace.json")).events("i", "payment failed").len() as u64,
                sent
            );
        }
        assert_eq!(
            run.table_of("run.crashed-1.ticks").counts(["square", "payment failed"]),
            [sent; 2]
        );
    }
}

/// A service whose `/nap/N` takes N ms and whose `/hang` never answers. In the case `route`, its span is
/// that of the manual, and otherwise `tower-http`'s own.
fn sleepy_service() {
    crate::layer::install();
    runtime().block_on(async {
        let hang = || async {
            fs::write("hung", "").unwrap();
            std::future::pending::<()>().await
        };
        let app = axum::Router::new()
            .route("/nap/{time}", axum::routing::get(|Path(time)| pause(time)))
            .route("/hang", axum::routing::get(hang));
        let with_route = |request: &Request| {
            let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
            tracing::info_span!("request", route, uri = %request.uri())
        };
        let app = match &*case() {
            "route" => app.layer(TraceLayer::new_for_http().make_span_with(with_route)),
            _ => app.layer(TraceLayer::new_for_http()),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        fs::write("address", format!("{}\n", listener.local_addr().unwrap())).unwrap();
        axum::serve(listener, app).await.unwrap();
    });
}

/// The live statistics, once they have this many finished requests.
fn stats_after(run: &Run, requests: u64) -> Table {
    let pid = run.pid().to_string();
    eventually("the requests to end", || {
        let table = Table::parse(&run.cli(&["ctl", &pid, "stats", "format=json"]).stdout());
        (table.counts(["request"]) == [requests]).then_some(table)
    })
}

#[test]
#[ignore = "needs the feature `server`"]
fn requests_are_grouped_by_uri_with_the_slowest_and_the_hung_ones() {
    let subject = profiled!(sleepy_service).env("TICKSCOPE_CONTROL", "on");
    for mode in MODES {
        let mut run = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_BY", "uri").start();
        let address = address_of(&run);
        let _hung = send(&address, "/hang");
        run.wait_for("hung");
        for path in ["/nap/1", "/nap/1", "/nap/120", "/nap/1", "/nap/10", "/nap/10", "/nap/1"] {
            assert!(get(&address, path).starts_with("HTTP/1.1 200"));
        }
        let live = stats_after(&run, 7);
        run.cli(&["ctl", &run.pid().to_string(), "dump"]);
        run.kill();
        for table in [live, run.table()] {
            let requests = table.row("request");
            let of = |uri: &str| requests.group(json!({"uri": uri}));
            assert_eq!(
                ["/nap/1", "/nap/10", "/nap/120", "/hang"]
                    .map(|uri| [of(uri).get("count"), of(uri).get("unfinished")]),
                [[4, 0], [2, 0], [1, 0], [0, 1]],
                "{mode}"
            );
            assert!(of("/nap/10").get("min_ns") >= 10 * MS, "{mode}");
            assert!(of("/hang").get("oldest_open_ns") >= 144 * MS, "{mode}");
            for key in ["total_ns", "self_ns", "busy_ns", "polls"] {
                let sum: u64 = requests.groups().map(|group| group.get(key)).sum();
                assert_eq!(sum, requests.get(key), "{mode} {key}");
            }
            let slowest = requests.0["slowest"].as_array().unwrap();
            let long = slowest.iter().find(|call| call["fields"]["uri"] == "/nap/120").unwrap();
            assert_eq!((slowest.len(), &long["fields"]["method"]), (5, &json!("GET")), "{mode}");
            assert_eq!(Row(long).get("duration_ns"), of("/nap/120").get("total_ns"), "{mode}");
            assert!(Row(long).get("duration_ns") >= 120 * MS, "{mode}");
        }
    }
}

#[test]
#[ignore = "needs the feature `server`"]
fn a_span_with_the_matched_path_groups_requests_by_route() {
    let subject = profiled!(sleepy_service).env("TICKSCOPE_CONTROL", "on");
    let run = subject.case("route").env("TICKSCOPE_BY", "route").start();
    let address = address_of(&run);
    for path in ["/nap/1", "/nap/2", "/nap/3", "/missing"] {
        get(&address, path);
    }
    let table = stats_after(&run, 4);
    assert_eq!(
        [json!({"route": "/nap/{time}"}), json!({})]
            .map(|fields| table.row("request").group(fields).get("count")),
        [3, 1]
    );
}

#[test]
#[ignore = "needs the feature `server`"]
fn a_hung_request_gets_a_snapshot_with_its_uri() {
    let run = profiled!(sleepy_service)
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_BUDGET", "*/request{uri=/h*}=100ms")
        .start();
    let address = address_of(&run);
    get(&address, "/nap/150");
    let _hung = send(&address, "/hang");
    eventually("the snapshot", || run.stderr().contains("run.snapshot-1.ticks").then_some(()));
    let message = run.said("over its budget");
    assert!(message.contains("has not ended") && message.contains("uri=/hang"), "{message}");
    let snapshot = run.table_of("run.snapshot-1.ticks");
    assert_eq!(["count", "unfinished"].map(|key| snapshot.row("request").get(key)), [1, 1]);
}
