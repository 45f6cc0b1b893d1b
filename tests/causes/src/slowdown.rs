//! What `TICKSCOPE=why` costs a published crate and a loaded server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use tickscope::{profile, scope};

use crate::child::{Program, command, printed};
use crate::work::*;

const ROUNDS: usize = 61;

pub const PROGRAMS: [Program; 2] = [("parse", parse), ("axum", server)];

/// Prints how many seconds `work` takes.
fn time(work: impl FnOnce()) {
    let start = Instant::now();
    work();
    println!("{}", start.elapsed().as_secs_f64());
}

fn parse() {
    time(|| {
        for _ in 0..500 {
            scope!("render");
            render_markdown();
        }
    });
}

/// Its clients share the machine, and keep every core busy.
fn server() {
    #[profile]
    async fn page() -> &'static str {
        compute(20);
        "done."
    }
    block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, app) = (
            listener.local_addr().unwrap(),
            axum::Router::new().route("/", axum::routing::get(page)),
        );
        tokio::spawn(async { axum::serve(listener, app).await });
        let _watch = tickscope::tokio::watch();
        let client = |_| {
            let (mut stream, mut buffer) = (TcpStream::connect(address).unwrap(), [0; 1024]);
            for _ in 0..1000 {
                stream.write_all(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
                let len = stream.read(&mut buffer).unwrap();
                assert!(buffer[..len].ends_with(b"done."));
            }
        };
        time(|| on_threads(8, 1, client));
    });
}

/// It only reports, since a ratio of times is no test.
pub fn trial() -> bool {
    let settings = [("0", "perf"), ("table", "perf"), ("why", "perf"), ("why", "fallback")];
    println!(
        "| Slowdown in % | Scopes alone | With switch records | By the fallback |\n|---|--:|--:|--:|"
    );
    for (name, _) in PROGRAMS {
        let round = |round: usize| {
            let mut times = [0.0; 4];
            // Each setting takes each place in turn.
            for place in (0..4).map(|place| (place + round) % 4) {
                let (outputs, source) = settings[place];
                times[place] =
                    printed(command(name, source).env("TICKSCOPE", outputs)).as_f64().unwrap();
            }
            times
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        print!("| {name} |");
        for place in 1..4 {
            let [least, median, most] =
                spread(rounds.iter().map(|times| 100.0 * (times[place] / times[0] - 1.0)));
            print!(" {median:+.1} ({least:+.1} to {most:+.1}) |");
        }
        println!();
    }
    true
}
