//! Metrics, in promtool, Prometheus and node_exporter. Every server listens on loopback.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
#[cfg(target_os = "linux")]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Command};

use serde_json::Value;
use tickscope::{Domain, counter, marker, scope};
use tickscope_e2e::tools::repository;
use tickscope_e2e::{MODES, Run, case, eventually, profiled, sleep_ms, subject};

use super::{output_of, serve, tool};
use crate::outputs::{AWKWARD, TWO_LINES};

/// The value of each series. None may come twice.
#[track_caller]
fn series(text: &str) -> BTreeMap<&str, f64> {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    let pairs = lines.iter().map(|line| line.rsplit_once(' ').unwrap());
    let found = BTreeMap::from_iter(pairs.map(|(series, value)| (series, value.parse().unwrap())));
    assert_eq!(found.len(), lines.len());
    found
}

/// The sum of the series of `metric` that have all of `labels`.
fn sum(text: &str, metric: &str, labels: &[&str]) -> f64 {
    let start = format!("tickscope_{metric}{{");
    let is_it = |it: &str| it.starts_with(&start) && labels.iter().all(|label| it.contains(label));
    series(text).into_iter().filter(|(it, _)| is_it(it)).map(|(_, value)| value).sum()
}

/// A server, and the port that it listens on.
struct Server(Child, u16);

impl Server {
    fn start(run: &Run, program: &str, options: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(tool("usr/bin").join(program));
        command.args([&format!("--web.listen-address=127.0.0.1:{port}"), "--log.level=error"]);
        Self(command.args(options).current_dir(run.path("")).spawn().unwrap(), port)
    }

    fn get(&self, path: &str) -> Option<String> {
        let (mut stream, mut answer) =
            (TcpStream::connect(("127.0.0.1", self.1)).ok()?, String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        stream.read_to_string(&mut answer).ok()?;
        Some(answer.split_once("\r\n\r\n").filter(|(head, _)| head.contains(" 200 "))?.1.to_owned())
    }

    /// The series that a query gives, once it gives any.
    fn query(&self, query: &str) -> Vec<Value> {
        let escaped = String::from_iter(query.bytes().map(|byte| format!("%{byte:02x}")));
        eventually(query, || {
            let answer: Value =
                self.get(&format!("/api/v1/query?query={escaped}"))?.parse().ok()?;
            answer["data"]["result"].as_array().cloned().filter(|found| !found.is_empty())
        })
    }

    fn number(&self, query: &str) -> f64 {
        self.query(query)[0]["value"][1].as_str().unwrap().parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn histograms_have_the_tables_counts_and_sums_in_every_mode() {
    let subject = profiled!(|| {
        serve(200);
        drop(tickscope::guard!("nap"));
        scope!("open");
        {
            scope!("nap");
            sleep_ms(30);
        }
        counter!("depth", 7);
        marker!("retry");
        fs::write("asked", tickscope::prometheus()).unwrap();
    });
    for mode in MODES {
        let run = subject
            .outputs("run.prom,table-json:t")
            .env("TICKSCOPE_MODE", mode)
            .env("TICKSCOPE_BY", "route")
            .run();
        let (table, file, asked) =
            (tickscope_e2e::Table::parse(&run.read("t")), run.read("run.prom"), run.read("asked"));
        let (request, row) = (r#"{name="request",domain="e2e","#, table.row("request"));
        for text in [&file, &asked] {
            assert_eq!(sum(text, "duration_seconds_count", &[request]), 200.0, "{text}");
            assert_eq!(
                sum(text, "duration_seconds_sum", &[request]),
                row.get("total_ns") as f64 / 1e9
            );
            assert_eq!(
                sum(text, "self_seconds_total", &[request]),
                row.get("self_ns") as f64 / 1e9
            );
            assert_eq!(
                sum(text, "group_duration_seconds_count", &[request, r#"route="/pay""#]),
                100.0
            );
            let naps = |bound| sum(text, "duration_seconds_bucket", &[r#""nap""#, bound]);
            assert_eq!([r#"le="0.025""#, r#"le="60""#, r#"le="+Inf""#].map(naps), [1.0, 2.0, 2.0]);
            assert_eq!(
                [sum(text, "value", &["depth"]), sum(text, "markers_total", &["retry"])],
                [7.0, 1.0]
            );
            assert_eq!(
                sum(text, "health", &["scope_cost_ns"]),
                table.health("scope_cost_ns") as f64
            );
        }
        assert_eq!([&asked, &file].map(|text| sum(text, "open_calls", &[])), [1.0, 0.0]);
    }
    assert_eq!(subject.outputs("off").run().read("asked"), "");
}

#[test]
fn series_are_bounded_and_no_count_falls() {
    let run = profiled!(|| {
        let domain = Domain::new("made");
        for round in 0..3_u64 {
            for number in 0..800 * (round + 1) {
                scope!("request", id = number);
                drop(domain.task(format!("step {number}")).start());
            }
            fs::write(round.to_string(), tickscope::prometheus()).unwrap();
        }
    })
    .env("TICKSCOPE_BY", "id")
    .env("TICKSCOPE_MODE", "summary")
    .run();
    let texts = ["0", "1", "2"].map(|name| run.read(name));
    let [first, second, last] = texts.each_ref().map(|text| series(text));
    assert!(first.keys().eq(last.keys()) && last.len() < 20_000, "{} {}", first.len(), last.len());
    for (name, value) in first.iter().filter(|(name, _)| name.contains("duration")) {
        assert!(*value <= second[name] && second[name] <= last[name], "{name}");
    }
    assert_eq!(sum(&texts[2], "duration_seconds_count", &[]), 2.0 * 4800.0);
    assert_eq!(sum(&texts[2], "group_duration_seconds_count", &[]), 4800.0);
    assert_eq!(sum(&texts[2], "group_duration_seconds_count", &["overflow"]), 4500.0);
    assert_eq!(sum(&texts[2], "health", &["summed_rows"]), 2401.0 - 500.0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_file_is_replaced_whole_and_keeps_its_mode_and_its_lock() {
    let subject = profiled!(|| {
        while case() != "second" && !fs::exists("stop").unwrap() {
            serve(10);
            sleep_ms(1);
        }
    })
    .outputs("run.prom")
    .env("TICKSCOPE_MODE", "summary")
    .env("TICKSCOPE_PERIOD", "1ms");
    let run = subject.start();
    let path = run.path("run.prom");
    eventually("the file", || fs::metadata(&path).ok().filter(|file| file.len() > 0));
    // A reader that has the file open must never see it change.
    let (mut held, mut before, mut after) =
        (File::open(&path).unwrap(), String::new(), String::new());
    held.read_to_string(&mut before).unwrap();
    eventually("the mode to be kept", || {
        let inode = fs::metadata(&path).unwrap().ino();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        let next =
            eventually("a new file", || fs::metadata(&path).ok().filter(|it| it.ino() != inode));
        (next.mode() & 0o777 == 0o640).then_some(())
    });
    held.read_to_string(&mut after).unwrap();
    assert!(
        before.lines().last().unwrap().starts_with("tickscope_recorded_seconds")
            && after.is_empty()
    );
    assert_eq!(held.metadata().unwrap().nlink(), 0);

    let second = run.then_start(&subject.case("second")).succeeded();
    second.said("belongs to another recording");
    fs::write(run.path("stop"), "").unwrap();
    assert_eq!(
        run.succeeded().files(),
        [&format!("run.{}.prom", second.pid()), "run.prom", "stop"]
    );
}

#[test]
#[ignore = "needs promtool and node_exporter; see tests/fleets/install"]
fn promtool_and_node_exporter_take_any_names() {
    let subject = profiled!(|| {
        crate::perfetto::something_of_everything();
        crate::instruments::one_of_each();
        scope!("fields", name = AWKWARD, le = TWO_LINES, __x = "é".repeat(300), job = "");
        drop(tickscope::guard!("same", le = 7));
        drop(tickscope::guard!("same", le = "7"));
        tickscope::frame!("same");
        tracing::info_span!("dotted", http.route = "/a", http_route = "/b").in_scope(|| ());
    })
    .outputs("{pid}.prom")
    .env("TICKSCOPE_CAUSES", "waits")
    .env("TICKSCOPE_BY", "name,le,__x,job,http.route,http_route");
    let run = subject.run();
    run.then_start(&subject).succeeded();
    let name = format!("{}.prom", run.pid());
    let file = File::open(run.path(&name)).unwrap();
    output_of(Command::new(tool("usr/bin/promtool")).args(["check", "metrics"]).stdin(file));
    let text = run.read(&name);
    assert_eq!(sum(&text, "group_duration_seconds_count", &[r#"field_le="7""#]), 2.0);
    assert_eq!(
        sum(&text, "group_duration_seconds_count", &[r#"http_route="/a",http_route_="/b""#]),
        1.0
    );

    let options = [
        "--collector.disable-defaults",
        "--collector.textfile",
        "--collector.textfile.directory=.",
    ];
    let exporter = Server::start(&run, "prometheus-node-exporter", &options);
    let served = eventually("node_exporter", || exporter.get("/metrics"));
    assert!(served.contains("\nnode_textfile_scrape_error 0\n"));
    assert_eq!(sum(&served, "duration_seconds_count", &[r#"name="leaf""#]), 160_000.0);
}

#[test]
#[ignore = "needs Prometheus; see tests/fleets/install"]
fn prometheus_scrapes_a_programs_own_endpoint() {
    let run = subject!(|| {
        let _session = tickscope::init();
        drop(tickscope::guard!(domain: AWKWARD, "two\nlines"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        fs::write("new", listener.local_addr().unwrap().to_string()).unwrap();
        fs::rename("new", "address").unwrap();
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            for _ in 0..2 {
                scope!("request", route = "/slow");
                sleep_ms(11);
            }
            let head = "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n";
            _ = stream.write_all([head, &tickscope::prometheus()].concat().as_bytes());
        }
    })
    .env("TICKSCOPE_MODE", "summary")
    .env("TICKSCOPE_BY", "route")
    .start();
    let address = run.wait_for("address").read("address");
    let job = format!(
        "job_name: shop, scrape_interval: 1s, static_configs: [{{targets: ['{address}']}}]"
    );
    fs::write(run.path("config.yml"), format!("scrape_configs: [{{{job}}}]")).unwrap();
    let server = Server::start(
        &run,
        "prometheus",
        &["--config.file=config.yml", "--storage.tsdb.path=data"],
    );

    let page = fs::read_to_string(repository().join("docs/guides/fleet.md")).unwrap();
    let p99 = page.split_once("```promql\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(server.query(p99)[0]["metric"]["route"], "/slow");
    assert!(server.number(p99) > 0.01);
    let count = server.number(r#"tickscope_duration_seconds_count{name="request",domain="e2e"}"#);
    assert!(count >= 4.0 && count % 2.0 == 0.0, "{count}");
    assert_eq!(server.number(r#"tickscope_health{name="dropped"}"#), 0.0);
    assert_eq!(server.number("sum(resets(tickscope_duration_seconds_bucket[5m]))"), 0.0);
    assert_eq!(
        server.query(r#"tickscope_self_seconds_total{name="two\nlines"}"#)[0]["metric"]["domain"],
        AWKWARD
    );
}
