//! Code that we did not write: axum and hyper on loopback, with `tower-http`'s spans.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use axum::extract::Path;
use serde_json::json;
use tickscope::profile;
use tickscope_e2e::profiled;
use tickscope_e2e::tools::perfetto;
use tower_http::trace::TraceLayer;

use crate::futures::{pause, runtime};

const CLIENTS: u64 = 8;
const REQUESTS_EACH: u64 = 250;

#[profile(name = "square", fields(number))]
async fn square(Path(number): Path<u64>) -> String {
    pause(1).await;
    (number * number).to_string()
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
        let client = || {
            for number in 0..REQUESTS_EACH {
                let (mut stream, mut answer) =
                    (TcpStream::connect(address).unwrap(), String::new());
                write!(stream, "GET /{number} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n")
                    .unwrap();
                stream.read_to_string(&mut answer).unwrap();
                assert!(answer.ends_with(&format!("\r\n\r\n{}", number * number)), "{answer}");
            }
        };
        thread::scope(|threads| (0..CLIENTS).for_each(|_| _ = threads.spawn(client)));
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
