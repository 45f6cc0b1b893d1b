//! Pausing, dumping and statistics: from inside, as text, and over the socket.

use std::fs;
use std::io::{Read, Write};
#[cfg(target_os = "linux")]
use std::os::unix::fs::PermissionsExt;
#[cfg(target_os = "linux")]
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde_json::Value;
use tickscope::{
    Domain, Event, MarkerScope, Order, SortKey, TableFormat, command, guard, scope, stats,
};
use tickscope_e2e::{Table, Trace, eventually, profiled, sleep_ms, subject};

use crate::leaves;

fn count_of(name: &str) -> u64 {
    stats().rows().iter().filter(|row| row.name == name).map(|row| row.count).sum()
}

#[test]
fn only_the_part_of_a_loop_between_resume_and_pause_is_recorded() {
    let run = profiled!(|| {
        for round in 0..10 {
            match round {
                3 => tickscope::resume(),
                5 => (0..2).for_each(|_| tickscope::pause()),
                6 => tickscope::resume(),
                7 => tickscope::stop(),
                8 => tickscope::resume(),
                9 => tickscope::run(),
                _ => {}
            }
            scope!("round", round);
        }
    })
    .env("TICKSCOPE_START", "paused")
    .run();
    assert_eq!(
        run.trace()
            .events("X", "round")
            .iter()
            .map(|slice| &slice["args"]["round"])
            .collect::<Vec<_>>(),
        [3, 4, 6, 9]
    );
}

#[test]
fn changing_state_inside_anything_open_keeps_it_balanced() {
    let table = profiled!(|| {
        crate::layer::install();
        let open = |name| {
            (
                guard!("scope"),
                Domain::new("d").task("task").start(),
                tracing::info_span!("span", name).entered(),
            )
        };
        let mut future = Box::pin(tickscope::FutureExt::profiled(
            crate::futures::yield_once(),
            tickscope::site!("future"),
        ));
        let before = open("before");
        crate::futures::poll_once(future.as_mut());
        tickscope::pause();
        let during = open("during");
        assert!(crate::futures::poll_once(future.as_mut()));
        tickscope::resume();
        leaves(1);
        drop((during.2, during.1, during.0));
        tickscope::pause();
        drop((before.2, before.1, before.0));
    })
    .run()
    .table();
    assert_eq!(table.assert_healthy().counts(["scope", "task", "span", "future", "leaf"]), [1; 5]);
}

#[test]
fn each_dump_leaves_whole_files_and_the_final_one_ends_the_session() {
    let run = profiled!(|| {
        let (io, mut size) = (Domain::new("io"), 0);
        for round in 1..=5 {
            drop(Event::new("event").start());
            io.marker("marker").mark(MarkerScope::Process);
            io.counter("counter").add(1);
            tickscope::dump().unwrap();
            assert_eq!(
                Trace::open(Path::new("trace.json")).events("C", "counter").len() as u64,
                round
            );
            assert_eq!(
                Table::parse(&fs::read_to_string("table.json").unwrap())
                    .counts(["event", "marker"]),
                [round; 2]
            );
            assert!(std::mem::replace(&mut size, fs::metadata("trace.json").unwrap().len()) < size);
        }
        tickscope::dump_final().unwrap();
        assert_eq!(fs::read_dir(".").unwrap().count(), 2);
        leaves(1);
        tickscope::dump().unwrap();
    })
    .outputs("trace.json,table-json:table.json")
    .env("TICKSCOPE_PERIOD", "off")
    .run();
    run.said("wrote");
    assert_eq!(Table::parse(&run.read("table.json")).rows().len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_dump_names_its_output() {
    let run = profiled!(|| println!("{}", tickscope::dump().unwrap_err()))
        .outputs("run.ticks,t.json,mxnet:/dev/full")
        .run();
    assert!(run.stdout().starts_with("cannot write /dev/full: No space"), "{}", run.stdout());
}

#[test]
fn statistics_are_current_repeatable_and_reset_on_request() {
    let subject = subject!(|| {
        assert!(stats().rows().is_empty() && tickscope::reset_stats().rows().is_empty());
        let _session = tickscope::init();
        std::thread::spawn(|| leaves(100_000)).join().unwrap();
        tickscope::counter!("depth", 4);
        assert_eq!((count_of("leaf"), stats().counters()[0].last), (100_000, 4.0));
        assert_eq!(stats().rows(), stats().rows());
        assert_eq!(tickscope::reset_stats().rows()[0].count, 100_000);
        drop((guard!("twice"), guard!("twice"), guard!("once")));
        assert_eq!(["leaf", "once", "twice"].map(count_of), [0, 1, 2]);
        assert!(stats().to_string().contains("twice") && stats().counters().is_empty());
    });
    assert_eq!(
        subject.run().table().counts(["leaf", "twice"]),
        [100_000, 2],
        "the capture keeps everything"
    );
    assert_eq!(
        Table::parse(&subject.outputs("table-json:t.json").run().read("t.json")).rows().len(),
        2
    );
}

fn mixed_work() {
    for (name, calls, pause) in [("few", 1, 12), ("many", 5, 1), ("some", 3, 5)] {
        for _ in 0..calls {
            let _task = Domain::new("operator").task(name).start();
            sleep_ms(pause);
        }
    }
    drop(Domain::new("operator").frame("batch").start());
    [3000, 1000, 8000]
        .into_iter()
        .for_each(|value| Domain::new("operator").counter("depth").set(value));
    for (device, bytes) in [("gpu/0", 1500), ("gpu/1", 70_000)] {
        drop(tickscope::Device::new(device).allocated("a", bytes, bytes));
    }
}

#[test]
fn every_key_sorts_the_data_and_every_mxnet_category_both_ways() {
    profiled!(|| {
        mixed_work();
        use SortKey::{Count, Max, Mean, Min, Name, P99, SelfTime, Total};
        for (key, column) in [
            (Count, 0),
            (Total, 1),
            (Min, 2),
            (Max, 3),
            (Mean, 4),
            (SelfTime, 5),
            (P99, 6),
            (Name, 7),
        ] {
            for order in [Order::Ascending, Order::Descending] {
                let sorted = stats().sorted(key, order);
                let check = |mut values: Vec<f64>| {
                    if order == Order::Descending {
                        values.reverse();
                    }
                    assert!(values.is_sorted(), "{key:?} {order:?}: {values:?}");
                };
                let figure = |row: &tickscope::RowStats| {
                    let times = [row.total, row.min, row.max, row.mean, row.self_time, row.p99]
                        .map(|time| time.as_secs_f64());
                    [&[row.count as f64][..], &times, &[row.name.as_bytes()[0].into()]].concat()
                        [column]
                };
                check(sorted.rows().iter().map(figure).collect());
                for block in sorted
                    .to_text(TableFormat::Mxnet)
                    .split("=================\n")
                    .skip(1)
                    .filter(|_| column < 5)
                {
                    let is_memory = block.contains("(kB)");
                    let lines = block.lines().skip(2).take_while(|line| !line.is_empty());
                    let cell = |line: &str| {
                        line[25..]
                            .split_whitespace()
                            .nth(column - usize::from(is_memory && column > 0))
                            .unwrap()
                            .parse()
                            .unwrap()
                    };
                    if !(is_memory && key == Total) {
                        check(lines.map(cell).collect());
                    }
                }
            }
        }
    })
    .run();
}

#[test]
fn the_mxnet_outputs_have_its_layout_without_its_defects() {
    let run = profiled!(mixed_work).outputs("run.ticks,mxnet,mxnet-json").run();
    let text = run.read("profile.mxnet.txt");
    assert!(text.starts_with("\nProfile Statistics:\n\t"));
    let memory = "\nDevice Storage\n=================\n\
        Name                          Total Count    Min Use  (kB)    Max Use  (kB)    Avg Use  (kB)\n\
        ----                          -----------    -------------    -------------    -------------\n\
        Memory: gpu/1                           2           0.0000          70.0000          35.0000\n\
        Memory: gpu/0                           2           0.0000           1.5000           0.7500\n\n";
    let time = "operator\n=================\n\
        Name                          Total Count        Time (ms)    Min Time (ms)    Max Time (ms)    Avg Time (ms)\n\
        ----                          -----------        ---------    -------------    -------------    -------------\n\
        depth                                   3        8000.0000        1000.0000        8000.0000        4000.0000\n";
    assert!(
        text.contains(&format!("{memory}{time}")) && text.contains("\noperator,frame\n"),
        "{text}"
    );

    let json: Value = serde_json::from_str(&run.read("profile.mxnet.json")).unwrap();
    assert_eq!(json.as_object().unwrap().keys().collect::<Vec<_>>(), ["Memory", "Time", "Unit"]);
    assert_eq!(
        json["Memory"]["Device Storage"]["Memory: gpu/0"],
        serde_json::json!({"Count": 2, "Min": 0.0, "Max": 1.5, "Avg": 0.75})
    );
    let (entry, total) =
        (&json["Time"]["operator"]["many"], run.table().row("many").get("total_ns") as f64 / 1e6);
    assert!(entry["Count"] == 5 && (entry["Total"].as_f64().unwrap() / total - 1.0).abs() < 1e-3);
    assert_eq!(run.cli(&["table", "run.ticks", "--format", "mxnet"]).stdout(), text);
}

#[test]
fn commands_in_text_change_the_state_and_the_settings() {
    let run = subject!(|| {
        assert_eq!(
            (command("status").unwrap(), command("pause").unwrap()),
            ("off\n".into(), String::new())
        );
        let _session = tickscope::init();
        for (text, state, leaves_so_far) in [
            ("pause", "paused", 0),
            ("resume", "running", 1),
            ("stop", "stopped", 1),
            ("run", "running", 2),
            ("set filter=-e2e/le*,a::b", "running\nfilter=-e2e/le*,a::b", 2),
            ("set filter=", "running", 3),
            ("set TICKSCOPE_KINDS=task", "running\nfilter=\nkinds=task", 3),
            ("set kinds=all", "running", 4),
            ("set period=off", "running\nfilter=\nkinds=all\nperiod=off", 5),
            ("reset", "running", 1),
        ] {
            command(text).unwrap();
            leaves(1);
            assert!(command("status").unwrap().starts_with(state), "{text}");
            assert_eq!(count_of("leaf"), leaves_so_far, "{text}");
        }
        for (bad, hint) in
            [("set kinds=nope", "scope"), ("set buffer=1MiB", "FILTER"), ("explode", "resume")]
        {
            assert!(command(bad).unwrap_err().to_string().contains(hint), "{bad}");
        }
        assert_eq!(
            Table::parse(&command("stats format=json reset").unwrap()).counts(["leaf"]),
            [1]
        );
    })
    .run();
    assert_eq!(run.table().assert_healthy().counts(["leaf"]), [6]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_socket_is_opt_in_private_and_unharmed_by_bad_clients() {
    let subject = profiled!(|| {
        leaves(3);
        fs::write("ready", "").unwrap();
        eventually("the final dump", || (command("status").unwrap() == "off\n").then_some(()));
    });
    let started = |subject: tickscope_e2e::Subject| {
        let run = subject.start();
        eventually("the program", || run.path("ready").exists().then_some(()));
        (run.pid().to_string(), run)
    };
    let (pid, closed) = started(subject.clone());
    let mut refused = closed.cli_with(&["ctl", &pid, "status"], &[]);
    assert_eq!(refused.status().code(), Some(2));
    refused.said("TICKSCOPE_CONTROL=on");

    let (pid, run) = started(subject.env("TICKSCOPE_CONTROL", "on").outputs("table-json:t.json"));
    // SAFETY: it has no arguments.
    let user = unsafe { libc::geteuid() };
    let socket = Path::new("/tmp").join(format!("tickscope-{user}/{pid}.sock"));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(socket.parent().unwrap()), mode(&socket)], [0o700, 0o600]);
    for (bytes, cause) in [
        (&b"\xff\xfe\n"[..], "UTF-8"),
        (&[b'x'; 100_000], "at most 4096"),
        (b"pause now\n", "no command"),
        (b"pau", "in time"),
    ] {
        let (mut client, mut answer) = (UnixStream::connect(&socket).unwrap(), String::new());
        client.write_all(bytes).and_then(|()| client.read_to_string(&mut answer)).unwrap();
        assert!(answer.starts_with("error\n") && answer.contains(cause), "{answer}");
    }

    let ctl = |words: &[&str]| run.cli(&[&["ctl", &pid], words].concat()).stdout();
    assert!(
        ctl(&["status"]).starts_with("running")
            && ctl(&["pause"]).is_empty()
            && ctl(&["status"]).starts_with("paused")
    );
    assert_eq!(Table::parse(&ctl(&["stats", "format=json"])).counts(["leaf"]), [3]);
    assert_eq!(run.cli_with(&["ctl", &pid, "set", "period=soon"], &[]).status().code(), Some(2));
    // The program may exit before the answer has been sent.
    run.cli_with(&["ctl", &pid, "dump", "final"], &[]).status();
    let run = run.succeeded();
    assert_eq!(Table::parse(&run.read("t.json")).counts(["leaf"]), [3]);
    assert!(!socket.exists());
}
