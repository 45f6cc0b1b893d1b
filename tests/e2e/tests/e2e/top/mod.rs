//! `tickscope top`, against running programs and what they leave.

#[cfg(feature = "server")]
mod loaded;
mod terminal;

use std::fs;
use std::io::Read;
use std::path::Path;

use tickscope::{Event, counter, guard, scope};
use tickscope_e2e::{MODES, Run, Subject, eventually, profiled, sleep_ms};

use terminal::{BACKSPACE, ENTER, RIGHT, Terminal, cells};

const HOSTILE: &str = "\x1b]0;owned\x07\x1b[31m\u{9b}2J\r\n\u{202e}evil";

/// Makes 20 slow calls of `step`, and then fast ones while the file `go` exists, until `end` does.
fn worker() {
    let _open = guard!("serve", port = 8080);
    counter!("depth", 42);
    for id in 0..20 {
        scope!("batch");
        scope!("step", id = id, kind = ["even", "odd"][id % 2]);
        sleep_ms(if id == 7 { 150 } else { 20 });
    }
    fs::write("ready", "").unwrap();
    while !Path::new("end").exists() {
        if Path::new("go").exists() {
            scope!("step", kind = "fast");
        }
        sleep_ms(20);
    }
}

fn started(subject: &Subject) -> (Run, String) {
    let run = subject.start();
    run.wait_for("ready");
    let pid = run.pid().to_string();
    (run, pid)
}

/// Whether a cell shows a time of under a millisecond.
fn is_short(cell: &str) -> bool {
    cell.ends_with("ns") || cell.ends_with("µs")
}

#[test]
fn it_tells_the_last_seconds_from_the_whole_run_however_the_program_keeps_its_figures() {
    let subject = profiled!(worker).env("TICKSCOPE_PERIOD", "100ms");
    let [timeline, summary, flight] = MODES.map(|mode| subject.env("TICKSCOPE_MODE", mode));
    let controlled = |subject: &Subject| subject.env("TICKSCOPE_CONTROL", "on");
    let cases = [
        (timeline.outputs("stats.csv"), "stats.csv.", "finished"),
        (summary.clone(), "run.ticks", "finished"),
        (controlled(&summary), "control socket", "finished"),
        (controlled(&summary).outputs("stats.csv"), "control socket", "ended"),
        (flight.env("TICKSCOPE_HISTORY", "64KiB"), "run.ticks", "finished"),
        (controlled(&flight).env("TICKSCOPE_DURABLE", "off"), "control socket", "finished"),
    ];
    let check = |(subject, source, ending): &(Subject, &str, &str)| {
        let (run, pid) = started(subject);
        let mut top = Terminal::start(&run, &[&pid, "--window", "500ms"]);
        top.shows(&["live", "e2e", &format!("pid {pid}"), "1 thread"]);
        top.until(|screen| (cells(screen, "step", "calls") == ["20"]).then_some(()));
        top.until(|screen| (cells(screen, "step", "rate/s").first()? == "0").then_some(()));
        fs::write(run.path("go"), "").unwrap();
        top.until(|screen| {
            let [recent, whole] = &cells(screen, "step", "p99")[..] else { return None };
            let rate: f64 = cells(screen, "step", "rate/s").first()?.parse().ok()?;
            // It sleeps for at least 20 ms between calls.
            (is_short(recent) && !is_short(whole) && (1.0..60.0).contains(&rate)).then_some(())
        });
        top.press("2").shows(&["s", "e2e/serve (port=8080)"]);
        top.press("3").shows(&["42", "e2e/depth"]);
        top.press("5").shows(&["Nothing was lost"]).shows(&["The figures are from", source]);
        fs::write(run.path("end"), "").unwrap();
        // Its folder has the capture.
        let _run = run.succeeded();
        top.press("1").shows(&[ending, "e2e"]).shows(&["batch", "20"]).press("q");
        assert!(top.status().success());
    };
    std::thread::scope(|threads| {
        cases.iter().for_each(|case| _ = threads.spawn(move || check(case)))
    });
}

#[test]
fn keys_sort_filter_open_a_row_and_pause() {
    let (run, pid) = started(&profiled!(worker).env("TICKSCOPE_CONTROL", "on"));
    let top = Terminal::start(&run, &[&pid, "--by", "kind", "--window", "1h"]);
    let has_rows = |names: &[&str]| {
        top.until(|screen| {
            let rows = screen.lines().skip(4).take_while(|line| !line.is_empty());
            rows.map(|line| line[1..].split_whitespace().next().unwrap_or(""))
                .eq(names.iter().copied())
                .then_some(())
        })
    };
    top.until(|screen| (cells(screen, "kind=odd", "calls") == ["10"]).then_some(()));
    top.press("gg");
    has_rows(&["step", "batch", "serve"]);
    top.press(RIGHT).shows(&["▲name"]);
    has_rows(&["batch", "serve", "step"]);
    top.press("r");
    has_rows(&["step", "serve", "batch"]);
    top.press("g/STEP odd").press(ENTER);
    has_rows(&["step", "kind=odd"]);

    top.press(ENTER).shows(&["e2e/step (scope)"]).shows(&["ms", "×", "id=7, kind=odd"]);
    top.shows(&["callers"]).shows(&["20", "100%", "batch"]);
    top.press(BACKSPACE)
        .press("j")
        .press(ENTER)
        .shows(&["e2e/step{kind=odd}"])
        .shows(&["10", "100%", "batch"]);
    top.press("/").press(&BACKSPACE.repeat(8)).press(ENTER).press("p").shows(&["PAUSED"]);

    fs::write(run.path("go"), "").unwrap();
    eventually("more calls", || (run.table().counts(["step"])[0] > 40).then_some(()));
    assert_eq!(cells(&top.screen(), "step", "calls"), ["20"]);
    top.press("p").shows(&["kind=fast"]);
    top.press("R").shows(&["recording stopped"]);
    assert!(run.cli(&["ctl", &pid, "status"]).stdout().starts_with("stopped"));
    top.press("R").shows(&["live"]);
    top.press("?").shows(&["Save a snapshot"]);
}

#[test]
fn it_shows_cpu_findings_and_functions_in_every_mode_and_after_death() {
    let subject = profiled!(|| {
        crate::report::run_and_sleep(HOSTILE);
        fs::write("ready", "").unwrap();
        sleep_ms(600_000);
    });
    let subject = subject.env("TICKSCOPE_CAUSES", "on").env("TICKSCOPE_PERIOD", "100ms");
    let check = |mode: &str| {
        let (mut run, pid) =
            started(&subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_CONTROL", "on"));
        let top = Terminal::start(&run, &[&pid, "--window", "500ms"]);
        // The work is over, so it has CPU time in the whole run and none in the last moments.
        top.until(|screen| {
            let [recent, whole] = &cells(screen, "compute", "CPU")[..] else { return None };
            (recent == "0%" && whole != "0%" && whole.ends_with('%')).then_some(())
        });
        top.press("4").shows(&["blocked:"]).shows(&[r"\u{1b}]0;owned", "blocked in a sleep"]);
        top.shows(&["note: waits are from"]);
        top.press("1/compute\r\r").shows(&["CPU", "blocked", "preempted"]).shows(&["on the CPU"]);
        top.shows(&["functions in self time"]).shows(&["%", "e2e::report::grind"]);
        assert!(!top.bytes().contains("\x1b]"));

        eventually("the capture", || {
            run.cli(&["why", "run.ticks"]).stdout().contains("a sleep").then_some(())
        });
        run.kill();
        let text = run.cli(&["top", "run.ticks"]).stdout();
        assert!(text.starts_with(" died") && text.contains("blocked in a sleep"), "{mode}: {text}");
        let figure = |key: &str| run.table().row("compute").0[key].as_f64().unwrap();
        let shown: f64 = cells(&text, "compute", "CPU")[0].trim_end_matches('%').parse().unwrap();
        let share = 100.0 * figure("share") * figure("cpu_ns") / figure("total_ns");
        assert!((shown - share).abs() < 0.1, "{mode}: {share}\n{text}");
    };
    std::thread::scope(|threads| {
        MODES.iter().for_each(|mode| _ = threads.spawn(move || check(mode)))
    });
}

#[test]
fn a_key_saves_a_snapshot_in_every_mode() {
    let subject = profiled!(worker);
    for (mode, control) in MODES.into_iter().flat_map(|mode| [(mode, "on"), (mode, "off")]) {
        let subject = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_PERIOD", "100ms");
        let (run, pid) = started(&subject.env("TICKSCOPE_CONTROL", control));
        let top = Terminal::start(&run, &["run.ticks"]);
        top.until(|screen| (cells(screen, "batch", "calls") == ["20"]).then_some(()));
        let name = match (mode, control) {
            ("flight", "on") => "run.snapshot-1.ticks".to_owned(),
            _ => format!("top-{pid}.snapshot-1.ticks"),
        };
        let notice = top.press("s").shows(&["saved"]).screen();
        assert!(notice.contains(&format!("saved {name}")), "{notice}");
        let table = run.table_of(&name);
        assert_eq!(table.counts(["step", "batch"]), [20, 20], "{mode} {control}");
        assert_eq!(
            ["unfinished", "cut_short", "unreadable_bytes"].map(|key| table.health(key)),
            [1, 0, 0]
        );
    }
}

#[test]
fn it_keeps_a_dead_programs_figures_and_follows_its_restart() {
    let subject = profiled!(worker).env("TICKSCOPE_PERIOD", "100ms");
    let mut cases = Vec::from(MODES.map(|mode| subject.env("TICKSCOPE_MODE", mode)));
    // This restart has a capture of another name, and is found by how it was started.
    cases.push(subject.outputs("run-{pid}.ticks"));
    let check = |subject: &Subject| {
        let (mut run, pid) = started(subject);
        let top = Terminal::start(&run, &[&pid]);
        top.until(|screen| (cells(screen, "step", "calls") == ["20"]).then_some(()));
        run.kill();
        top.shows(&["died", &format!("pid {pid}")]).shows(&["step", "20"]);
        top.press("2").shows(&["e2e/serve (port=8080)"]).press("1");
        let again = run.then_start(subject);
        top.shows(&["live", &format!("pid {}", again.pid()), "1 restart"]);
        assert!(!again.stderr().contains("belongs to another"), "{}", again.stderr());
        fs::write(run.path("end"), "").unwrap();
        again.succeeded();
        top.shows(&["finished", "1 restart"]);
        top.until(|screen| (cells(screen, "step", "calls") == ["20"]).then_some(()));
    };
    std::thread::scope(|threads| {
        cases.iter().for_each(|case| _ = threads.spawn(move || check(case)))
    });
}

#[test]
fn counts_stay_exact_while_a_flight_recording_drops_its_oldest_parts() {
    let run = profiled!(|| {
        fs::write("ready", "").unwrap();
        eventually("the screen", || Path::new("go").exists().then_some(()));
        for _ in 0..30 {
            crate::leaves(30_000);
            sleep_ms(20);
        }
        sleep_ms(600_000);
    })
    .env("TICKSCOPE_MODE", "flight")
    .env("TICKSCOPE_BUFFER", "32MiB")
    .env("TICKSCOPE_HISTORY", "256KiB")
    .start();
    let top = Terminal::start(run.wait_for("ready"), &["run.ticks"]);
    top.shows(&["live"]);
    fs::write(run.path("go"), "").unwrap();
    top.until(|screen| (cells(screen, "leaf", "calls") == ["900000"]).then_some(()));
    let health = top.press("5").shows(&["The figures are from"]).screen();
    let mut notes = health.lines().filter(|line| line.starts_with(" !"));
    assert!(notes.all(|note| note.contains("too short to time")), "{health}");
}

#[test]
fn every_way_out_restores_the_terminal() {
    let run = profiled!(|| crate::leaves(3)).run();
    let start = || {
        let top = Terminal::start(&run, &["run.ticks"]);
        assert!(top.shows(&["leaf"]).is_raw());
        top
    };
    for keys in ["q", "\x03", "/\x03"] {
        let mut top = start();
        top.press(keys);
        assert_eq!(top.status().code(), Some(0));
    }
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
        let mut top = start();
        top.signal(signal);
        assert_eq!(top.status().code(), Some(128 + signal));
    }
    let top = start();
    top.press("\x1a");
    eventually("the stop", || top.is_stopped().then_some(()));
    top.is_restored();
    top.signal(libc::SIGCONT);
    top.shows(&["leaf"]).press("?").shows(&["Save a snapshot"]);

    // The window is closed.
    let (mut master, slave) = terminal::open_pair();
    terminal::set_size(&master, (80, 24));
    let mut orphan = terminal::spawn(&run, slave, &["run.ticks"], &[]);
    master.read_exact(&mut [0; 20]).unwrap();
    drop(master);
    assert_ne!(eventually("its end", || orphan.try_wait().unwrap()).code(), Some(101));

    // The capture's start is sound, so the error comes once the screen is up.
    fs::write(run.path("cut.json"), r#"{"traceEvents": 5}"#).unwrap();
    let mut top = Terminal::start(&run, &["cut.json"]);
    assert_eq!(top.status().code(), Some(2));
    top.shows(&["tickscope: cannot read cut.json"]);
}

#[test]
fn names_stay_text_at_every_size_and_colour_can_be_refused() {
    let run = profiled!(|| {
        let _open = guard!("open", note = HOSTILE);
        counter!(HOSTILE, 1);
        for _ in 0..3 {
            let _outer = Event::new(HOSTILE).start();
            scope!("日本語の長い名前", note = HOSTILE);
            sleep_ms(60);
        }
        crate::die_of(libc::SIGKILL);
    });
    let mut run = run.env("TICKSCOPE_BY", "note").start();
    run.status();
    for (refusal, has_colour) in [("", true), ("1", false)] {
        let mut top = Terminal::start_with(&run, &["run.ticks"], &[("NO_COLOR", refusal)]);
        let spelled = r"\u{1b}]0;owned\u{7}";
        top.shows(&["died"])
            .shows(&["note=", r"\u{202e}evil"])
            .press("2")
            .shows(&["open (note=", spelled]);
        top.press("3")
            .shows(&["e2e/", spelled])
            .press("1")
            .press(ENTER)
            .shows(&["×", "note=", spelled]);
        for (columns, rows) in [(1, 1), (0, 0), (9, 3), (170, 2), (20, 7), (45, 12), (80, 24)] {
            top.resize(columns, rows).press("1j\r?2345/x\x7f\r1");
            sleep_ms(30);
        }
        top.resize(40, 8).until(|screen| {
            let is_inside = |(place, line): (usize, &str)| {
                line.chars().count() <= if place < 8 { 40 } else { 0 }
            };
            (screen.lines().enumerate().all(is_inside) && screen.contains("q quit")).then_some(())
        });
        top.resize(170, 40).shows(&["whole run"]).shows(&["calls", "rate/s", "p99"]).press("q");
        assert!(top.status().success());
        let bytes = top.bytes();
        assert!(
            !["\x1b]", "\x07", "\x1b[31m", "\u{9b}", "\u{202e}"]
                .iter()
                .any(|raw| bytes.contains(raw))
        );
        assert_eq!(bytes.contains("38;5;"), has_colour);
    }
}

#[test]
fn into_a_pipe_it_prints_every_page_of_any_recording() {
    let subject = profiled!(|| {
        fs::write("end", "").unwrap();
        worker();
        sleep_ms(1500);
        crate::leaves(5);
    });
    let run = subject.outputs("run.ticks,trace.json").run();
    let text = run.cli(&["top", "run.ticks", "--window", "500ms"]).stdout();
    assert!(
        text.starts_with(" finished") && text.contains("e2e/depth") && !text.contains('\x1b'),
        "{text}"
    );
    assert!(
        cells(&text, "step", "CPU").is_empty() && text.contains("TICKSCOPE_CAUSES=on"),
        "{text}"
    );
    // Its last half second has only the leaves.
    assert_eq!(cells(&text, "step", "calls"), ["20"]);
    assert_eq!(cells(&text, "step", "rate/s")[1], "0", "{text}");
    assert_ne!(cells(&text, "leaf", "rate/s")[1], "0", "{text}");
    let table = run.cli(&["table", "run.ticks"]).stdout();
    let line = table.lines().find(|line| line.trim_start().starts_with("step ")).unwrap();
    assert!(
        ["p50", "p99"].iter().all(|column| line.contains(&cells(&text, "step", column)[0])),
        "{line}\n{text}"
    );
    assert_eq!(cells(&run.cli(&["top", "trace.json"]).stdout(), "step", "calls"), ["20"]);

    fs::write(run.path("notes.txt"), "no capture").unwrap();
    let own = std::process::id().to_string();
    for (arguments, cause) in [
        (&["4294967295"][..], "there is no process 4294967295"),
        (&[&own], "has no recording to watch"),
        (&["missing.ticks"], "cannot read missing.ticks"),
        (&["notes.txt"], "cannot read notes.txt"),
        (&["run.ticks", "--interval", "0"], "50ms or more"),
    ] {
        let mut refused = run.cli_with(&[&["top"], arguments].concat(), &[]);
        assert_eq!(refused.status().code(), Some(2));
        refused.said(cause);
    }
}
