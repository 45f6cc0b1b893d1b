//! Code that we did not write: axum and hyper on loopback, with `tower-http`'s spans.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::{fs, thread};

use axum::extract::Path;
use serde_json::json;
use tickscope::profile;
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Run, Table, Trace, case, eventually, profiled};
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

/// Sends every client's requests at once, and checks the answers.
fn load(address: &str) {
    let client = || {
        for number in 0..REQUESTS_EACH {
            let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
            write!(stream, "GET /{number} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n")
                .unwrap();
            stream.read_to_string(&mut answer).unwrap();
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

/// Loads the service, stops it, and gives its log in order of text and how it ended.
fn load_and_stop(run: &mut Run, signal: &str) -> (Vec<String>, [Option<i32>; 2]) {
    let address =
        || fs::read_to_string(run.path("address")).ok().filter(|text| text.ends_with('\n'));
    load(eventually("the address", address).trim());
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
