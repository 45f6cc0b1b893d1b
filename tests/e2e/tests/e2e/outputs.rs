//! The formats, read back with other people's parsers.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, TagEnd};
use tickscope::{counter, marker, scope};
use tickscope_e2e::{Table, Trace, profiled, sleep_ms};

use crate::leaves;

pub(crate) const AWKWARD: &str = "a \"quoted\", back\\slash | <b>&amp; *_x_* `é` 漢字 [l](u)";
pub(crate) const TWO_LINES: &str = "two\nlines \x1b[31m";

#[test]
fn findings_come_with_waits_or_with_a_line_on_their_lack() {
    let run = profiled!(|| {
        scope!("call");
        sleep_ms(50);
    })
    .outputs("why")
    .run();
    run.said(if cfg!(any(tickscope_portable, windows)) {
        "cannot observe all waits and stacks"
    } else {
        "observing waits and stacks"
    });
    run.said(if cfg!(any(tickscope_portable, windows)) { "call took" } else { "call was blocked" });
}

pub(crate) fn awkward_names() {
    scope!(domain: AWKWARD, AWKWARD);
    scope!(TWO_LINES);
    scope!("=1+1");
    marker!(AWKWARD);
    counter!(AWKWARD, -1);
}

#[test]
fn names_stay_text_in_every_format() {
    let run = profiled!(awkward_names).outputs("run.ticks,t.json,t.csv,t.md,t.txt").run();
    let (table, trace) = (run.table(), Trace::open(&run.path("t.json")));
    assert_eq!(table.names(), [AWKWARD, TWO_LINES, "=1+1", AWKWARD]);
    assert_eq!(trace.only("X", AWKWARD)["cat"], AWKWARD);
    assert!(
        [("X", TWO_LINES), ("i", AWKWARD), ("C", AWKWARD)]
            .iter()
            .all(|(phase, name)| trace.events(phase, name).len() == 1)
    );

    let records = csv::Reader::from_path(run.path("t.csv")).unwrap().into_records();
    let names: Vec<_> = records.map(|record| record.unwrap()[1].to_owned()).collect();
    assert_eq!(names, [AWKWARD, TWO_LINES, "'=1+1", AWKWARD, AWKWARD]);

    let mut cells = vec![String::new()];
    for event in
        Parser::new_ext(&run.read("t.md"), Options::all() - Options::ENABLE_SMART_PUNCTUATION)
    {
        match event {
            Event::Text(text) => *cells.last_mut().unwrap() += &text,
            Event::End(TagEnd::TableCell) => cells.push(String::new()),
            Event::Html(_) | Event::InlineHtml(_) | Event::Code(_) => {
                panic!("a name became markup")
            }
            _ => {}
        }
    }
    assert_eq!(cells.iter().filter(|cell| cell.starts_with(AWKWARD)).count(), 4);

    let text = run.read("t.txt");
    assert!(
        text.contains(AWKWARD) && text.contains(r"two\nlines \u{1b}[31m") && !text.contains('\x1b')
    );
}

#[test]
fn the_session_and_the_program_write_the_same_bytes() {
    let outputs = |stem| {
        ["{}.json", "{}.json.gz", "{}.txt", "{}.csv", "{}.md", "table-json:{}.table"]
            .map(|item| item.replace("{}", stem))
    };
    let run = profiled!(|| {
        awkward_names();
        leaves(20_000);
    })
    .outputs(&format!("run.ticks,{}", outputs("own").join(",")))
    .run();
    run.cli(&["export", "run.ticks", "-o", &outputs("cli").join(",")]);
    for ending in ["json", "txt", "csv", "md", "table"] {
        assert!(
            run.read(&format!("own.{ending}")) == run.read(&format!("cli.{ending}")),
            "{ending} differs"
        );
    }
    assert!(Trace::open(&run.path("own.json.gz")).0 == Trace::open(&run.path("cli.json")).0);
    assert_eq!(run.table(), run.table());
}

#[test]
fn every_format_states_the_health() {
    let run = profiled!(|| {
        std::mem::forget(tickscope::guard!("forgotten"));
        leaves(200_000);
    })
    .outputs("t.json,t.csv,t.md,t.txt,table-json:t.table")
    .run();
    for name in ["t.json", "t.csv", "t.md", "t.txt", "t.table"] {
        assert!(run.read(name).contains("1 call is unfinished"), "{name}");
    }
    assert!(Table::parse(&run.read("t.table")).health("scope_cost_ns") > 0);
}

#[test]
fn past_the_size_limit_the_trace_closes_and_the_printed_command_thins_it() {
    let run = profiled!(|| {
        leaves(50_000);
        scope!("long");
        sleep_ms(150);
    })
    .outputs("trace.json,table-json:table.json")
    .env("TICKSCOPE_MAX_JSON", "100kB")
    .run();
    assert!((90_000..=100_000).contains(&fs::metadata(run.path("trace.json")).unwrap().len()));
    let labels = Trace::open(&run.path("trace.json")).only("M", "process_labels")["args"]["labels"]
        .to_string();
    assert!(labels.contains("stops early"));
    assert_eq!(Table::parse(&run.read("table.json")).counts(["leaf", "long"]), [50_000, 1]);

    let line = run.said("TICKSCOPE_MAX_JSON");
    run.cli(&line.split('`').nth(1).unwrap().split(' ').skip(1).collect::<Vec<_>>());
    Trace::open(&run.path("thin.json")).only("X", "long");
    assert!(fs::metadata(run.path("thin.json")).unwrap().len() <= 100_000);
}

#[test]
fn with_no_period_the_trace_waits_for_the_end() {
    let run = profiled!(|| {
        sleep_ms(100);
        leaves(5);
        sleep_ms(1300);
        assert!(!fs::read_to_string("trace.json").unwrap().contains("leaf"));
    })
    .outputs("trace.json")
    .env("TICKSCOPE_PERIOD", "off")
    .run();
    assert_eq!(Trace::open(&run.path("trace.json")).events("X", "leaf").len(), 5);
}

#[test]
fn a_stream_gets_one_complete_document() {
    let subject = profiled!(|| {
        leaves(5);
        sleep_ms(100);
    });
    for outputs in [
        "chrome:-",
        #[cfg(target_os = "linux")]
        "chrome:/dev/stdout",
    ] {
        let run = subject.outputs(outputs).env("TICKSCOPE_PERIOD", "1ms").run();
        assert_eq!(
            Trace(serde_json::from_str(&run.stdout()).unwrap()).events("X", "leaf").len(),
            5
        );
        assert!(run.files().is_empty());
    }
}

#[test]
fn the_text_table_fits_any_width_and_keeps_every_name() {
    const LONG: &str =
        "a::very::long::module::path::to::some::Type::and_its_descriptive_method_name";
    let run = profiled!(|| {
        scope!(LONG);
        leaves(1000);
        counter!("depth", 1);
    })
    .run();
    for width in [40, 60, 80, 100, 200] {
        let text = run
            .cli_with(&["table", "run.ticks"], &[("COLUMNS", &width.to_string())])
            .succeeded()
            .stdout();
        assert!(text.lines().all(|line| line.chars().count() <= width), "at {width}:\n{text}");
        assert!(text.split_whitespace().collect::<String>().contains(LONG));
        let header = text.lines().find(|line| line.contains("total")).unwrap().split_whitespace();
        let columns: Vec<_> = header.skip_while(|word| *word != "count").collect();
        let all = ["count", "total", "self", "share", "min", "mean", "p50", "p90", "p99", "max"];
        assert!(
            columns == all || width < 80 && columns.starts_with(&all[..3]),
            "at {width}:\n{text}"
        );
    }
}
