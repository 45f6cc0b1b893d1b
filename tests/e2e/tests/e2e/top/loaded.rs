//! `tickscope top` on an axum server under load.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{MatchedPath, Path, Request};
use tickscope::{counter, profile};
use tickscope_e2e::{MODES, profiled, sleep_ms};
use tower_http::trace::TraceLayer;

use super::terminal::{ENTER, Terminal, cells};
use crate::futures::pause;
use crate::server::{address_of, get, send};

#[profile(name = "render")]
fn render(id: u64) -> String {
    (0..200).map(|line| format!("{id}:{line}\n")).collect()
}

#[profile(name = "query")]
async fn query(id: u64) {
    counter!("pool", id % 16);
    pause(if id == 13 { 300 } else { 1 + id % 3 }).await;
}

#[profile(name = "write_log")]
fn write_log() {
    sleep_ms(15);
}

fn shop() {
    crate::layer::install();
    crate::futures::runtime().block_on(async {
        let item = |Path(id)| async move {
            query(id).await;
            render(id)
        };
        let with_route = |request: &Request| {
            let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
            tracing::info_span!("request", route, uri = %request.uri())
        };
        let app = axum::Router::new()
            .route("/items/{id}", axum::routing::get(item))
            .route("/checkout", axum::routing::get(|| async { write_log() }))
            .route("/hang", axum::routing::get(std::future::pending::<()>))
            .layer(TraceLayer::new_for_http().make_span_with(with_route));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        fs::write("address", format!("{}\n", listener.local_addr().unwrap())).unwrap();
        axum::serve(listener, app).await.unwrap();
    });
}

/// Stops the clients also when a check fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs the feature `server`"]
fn it_shows_a_loaded_servers_routes_and_its_hung_request_and_misses_none() {
    let subject = profiled!(shop)
        .env("TICKSCOPE_CONTROL", "on")
        .env("TICKSCOPE_BY", "route")
        .env("TICKSCOPE_CAUSES", "on");
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_HISTORY", "128KiB").start();
        let (address, is_over) = (address_of(&run), AtomicBool::new(false));
        let top = Terminal::start(&run, &[&run.pid().to_string(), "--window", "1s"]);
        let _hung = send(&address, "/hang");
        let client = || {
            let ids = (100..).take_while(|_| !is_over.load(Ordering::Relaxed));
            let paths =
                ids.map(
                    |id| if id % 20 == 0 { "/checkout".to_owned() } else { format!("/items/{id}") },
                );
            paths.map(|path| assert!(get(&address, &path).starts_with("HTTP/1.1 200"))).count()
        };
        let sent: usize = std::thread::scope(|threads| {
            let stop = StopOnDrop(&is_over);
            let clients = [(); 4].map(|()| threads.spawn(client));
            top.until(|screen| {
                let rate = |route| cells(screen, route, "rate/s").first()?.parse::<f64>().ok();
                let (items, checkouts) = (rate("route=/items/{id}")?, rate("route=/checkout")?);
                (checkouts > 0.0 && items > 5.0 * checkouts && screen.contains('█')).then_some(())
            });
            top.press("2").shows(&["request", "uri=/hang"]).press("3").shows(&["e2e/pool"]);
            top.press("4").shows(&["write_log"]).shows(&["a sleep"]).shows(&["loaded.rs:"]);
            drop(stop);
            clients.into_iter().map(|client| client.join().unwrap()).sum()
        });
        get(&address, "/items/13");
        top.press("1").until(|screen| {
            (cells(screen, "request", "calls") == [(sent + 1).to_string()]).then_some(())
        });
        top.press("/query").press(ENTER).press(ENTER).shows(&["polls: p50"]);
        top.shows(&["callers"]).shows(&["100%", "request{route=/items/{id}}"]);
    }
}
