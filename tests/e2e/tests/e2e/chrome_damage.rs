//! Chrome traces with events that are no JSON.

use serde_json::json;
use tickscope_e2e::{Table, subject};

use crate::chrome::table_of;

/// Ways in which writers spoil one event.
const DAMAGED: [&str; 10] = [
    r#"{"ph":"X","name":"lib = make("a", "b")(1): <module>","ts":2,"dur":5}"#,
    r#"{"ph":"X","name":"5" disk","ts":2,"dur":5,"args":{"all":[{"name":"a"},{"name":"b"}]}}"#,
    r#"{"name":"C:\dir\","ph":"X","ts":2,"dur":5}"#,
    r#"{"ph":"X","name":"bad","ts":2,"dur":5,"args":{"path":"C:\dir\"}}"#,
    r#"{"ph":"X","name":"bad","ts":,"dur":5}"#,
    r#"{"ph":"X","name":"bad","ts":2,"dur":5,"args":{"a":1}"#,
    r#"{"ph":"X","name":"bad","ts":2,"dur":5,"args":{"a":{"b":1"#,
    r#"{"ph":"X","name":"bad","ts":2,"dur":5,"args":{"a":[[1,2"#,
    r#"{"ph":"X","na"#,
    "warning: the buffer is full",
];

fn good(time: usize) -> String {
    format!(r#"{{"name":"good","args":{{"n":[1]}},"ph":"X","ts":{},"dur":1}}"#, 2 * time)
}

fn notes(table: &Table) -> String {
    table.0["health"]["notes"].to_string()
}

#[test]
fn a_malformed_event_is_skipped_and_counted_wherever_it_is() {
    let run = subject!(|| ()).run();
    for damaged in DAMAGED {
        for (place, separator) in [(0, ",\n"), (1, ",\n"), (1, ",")] {
            let mut events = vec![good(0), good(1), good(2)];
            events.insert(place, damaged.to_owned());
            let table =
                table_of(&run, format!("{{\"traceEvents\":[\n{}]}}", events.join(separator)));
            let found = (table.names(), table.counts(["good"]), table.health("skipped"));
            assert_eq!(found, (vec!["good"], [3], 1), "{damaged} at {place}: {}", notes(&table));
            let line = if separator == "," { 2 } else { 2 + place };
            assert!(notes(&table).contains(&format!("malformed events from line {line},")));
        }
    }
}

#[test]
fn what_follows_a_malformed_last_event_is_read() {
    let run = subject!(|| ()).run();
    for damaged in &DAMAGED[..5] {
        let rest = r#""distributedInfo":{"rank":3}"#;
        let table = table_of(&run, format!("{{\"traceEvents\":[{},{damaged}\n],{rest}}}", good(0)));
        let found =
            (table.counts(["good"]), table.health("skipped"), &table.0["processes"][0]["rank"]);
        assert_eq!(found, ([1], 1, &json!(3)), "{damaged}: {}", notes(&table));
    }
}

#[test]
fn many_malformed_events_lose_no_others() {
    let run = subject!(|| ()).run();
    // The text that is no event comes last in `DAMAGED`, and is counted only when it stands alone.
    let (mut events, mut state, mut damaged) = (Vec::new(), 1u64, 0);
    for time in 0..30_000 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        for shift in (0..(state >> 60) % 3).map(|index| 20 + 16 * index) {
            events.push(DAMAGED[(state >> shift) as usize % 9].to_owned());
            damaged += 1;
        }
        events.push(good(time));
    }
    let table = table_of(&run, format!("[{}]", events.join(",\n")));
    assert_eq!((table.names(), table.counts(["good"])), (vec!["good"], [30_000]));
    assert_eq!(table.health("skipped"), damaged, "{}", notes(&table));
}

#[test]
fn a_windows_path_is_kept_as_written_or_gets_a_note() {
    let run = subject!(|| ()).run();
    let trace = |name| format!(r#"[{{"ph":"X","name":"{name}","ts":0,"dur":1}}]"#);
    let table = table_of(&run, trace(r"pkg\nn\functional.py(9): f"));
    assert_eq!((table.names(), &*notes(&table)), (vec![r"pkg\nn\functional.py(9): f"], "[]"));
    let table = table_of(&run, trace(r"src\test.c"));
    assert_eq!(table.names(), ["src\test.c"]);
    assert!(notes(&table).contains("backslashes were not escaped (1)"), "{}", notes(&table));
}
