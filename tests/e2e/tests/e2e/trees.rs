//! The call tree, callers and callees, folded stacks and the flame graph; and the CLI's manners.

use std::fs;
use std::process::{Command, Stdio};

use tickscope_e2e::{Run, subject};

use crate::cli::fails;

/// Writes a trace whose slices are each a name, a start and a duration in microseconds.
pub(crate) fn write_trace(run: &Run, file: &str, slices: &[(&str, f64, f64)]) {
    let event = |(name, time, duration): &(&str, f64, f64)| serde_json::json!({"ph": "X", "cat": "app", "name": name, "ts": time, "dur": duration});
    fs::write(run.path(file), serde_json::Value::from_iter(slices.iter().map(event)).to_string())
        .unwrap();
}

const SLICES: [(&str, f64, f64); 6] = [
    ("main", 0., 100.),
    ("m::walk", 10., 60.),
    ("m::walk", 20., 30.),
    ("leaf", 25., 10.),
    ("leaf", 55., 5.),
    ("leaf", 80., 1.),
];

fn words(run: &Run, arguments: &[&str]) -> Vec<String> {
    run.cli(arguments)
        .stdout()
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn the_tree_has_every_chain_and_neighbours_sum_to_the_total() {
    let run = subject!(|| ()).run();
    write_trace(&run, "in.json", &SLICES);
    let tree = "\
count   total    self   share  call tree
    1   100µs  39.0µs  100.0%  main
    1  60.0µs  25.0µs   60.0%    m::walk
    1  30.0µs  20.0µs   30.0%      m::walk
    1  10.0µs  10.0µs   10.0%        leaf
    1  5.00µs  5.00µs    5.0%      leaf
    1  1.00µs  1.00µs    1.0%    leaf
";
    assert_eq!(run.cli(&["table", "in.json", "--tree"]).stdout(), tree);
    assert_eq!(
        words(&run, &["table", "in.json", "--callers", "app/leaf"])[1..],
        ["2 15.0µs 93.8% m::walk", "1 1.00µs 6.2% main"]
    );
    assert_eq!(
        words(&run, &["table", "in.json", "--callees", "walk"])[1..],
        ["2 45.0µs 75.0% (self)", "2 15.0µs 25.0% leaf", "1 0ns 0.0% m::walk"]
    );
    fails(&run, &["table", "in.json", "--callers", "Lea"], "there is \"leaf\"");
    let folded = [
        "main 39000",
        "main;m::walk 25000",
        "main;m::walk;m::walk 20000",
        "main;m::walk;m::walk;leaf 10000",
        "main;m::walk;leaf 5000",
        "main;leaf 1000",
    ];
    assert_eq!(words(&run, &["export", "in.json", "-o", "folded:-"]), folded);
}

#[test]
fn callees_count_time_once_when_a_row_is_reached_again_through_another() {
    let run = subject!(|| ()).run();
    write_trace(
        &run,
        "in.json",
        &[("a", 0., 100.), ("b", 10., 80.), ("a", 20., 60.), ("c", 30., 15.), ("d", 82., 5.)],
    );
    assert_eq!(
        words(&run, &["table", "in.json", "--callees", "a"])[1..],
        ["2 65.0µs 65.0% (self)", "1 20.0µs 20.0% b", "1 15.0µs 15.0% c"]
    );
}

const STEERING: &str = "a\x1b[31m\r\u{9b}\u{202e}\u{fffe}";

#[test]
fn no_name_breaks_an_svg_or_is_raw_in_json() {
    let run = subject!(|| ()).run();
    let events = serde_json::json!([
        {"ph": "M", "name": "process_name", "args": {"name": STEERING}},
        {"ph": "X", "name": STEERING, "cat": STEERING, "ts": 0, "dur": 1},
    ]);
    fs::write(run.path("in.json"), events.to_string()).unwrap();
    for format in
        ["flame", "dag-svg", "html", "chrome", "table-json", "dag-json", "mxnet-json", "tree"]
    {
        let output = run.cli(&["export", "in.json", "-o", &format!("{format}:-")]).stdout();
        assert!(
            output.contains("[31m")
                && !output.contains(['\x1b', '\r', '\u{9b}', '\u{202e}', '\u{fffe}']),
            "{format}"
        );
    }
    assert_eq!(run.table_of("in.json").names(), [STEERING]);
}

#[test]
#[ignore = "needs `script`, for a terminal"]
fn csv_cannot_steer_a_terminal() {
    let run = subject!(|| ()).run();
    write_trace(&run, "in.json", &[(STEERING, 0., 1.)]);
    for arguments in ["table in.json --format csv", "export in.json -o table-csv:-"] {
        let command = format!("{} {arguments}", env!("CARGO_BIN_EXE_tickscope-under-test"));
        let output = Command::new("script")
            .args(["-qec", &command, "/dev/null"])
            .current_dir(run.path(""))
            .output()
            .unwrap();
        let shown = String::from_utf8(output.stdout).unwrap();
        assert!(shown.contains(&STEERING.escape_default().to_string()), "{shown:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_file_is_not_given_two_outputs_however_it_is_spelled() {
    let run = subject!(|| ()).run();
    write_trace(&run, "in.json", &SLICES);
    std::os::unix::fs::symlink(".", run.path("here")).unwrap();
    for other in ["./out", "here/out", "new/../out"] {
        fails(
            &run,
            &["export", "in.json", "-o", &format!("chrome:out,table:{other}")],
            "given for two outputs",
        );
        assert_eq!(run.table_of("out").counts(["main"]), [1]);
        fs::remove_file(run.path("out")).unwrap();
    }
}

#[test]
fn the_flame_graph_keeps_each_name_as_one_frame_of_text() {
    let run = subject!(|| ()).run();
    write_trace(
        &run,
        "in.json",
        &[("# <b>&", 0., 100.), ("[u8; 4]", 0., 50.), ("layer 3", 0., 25.)],
    );
    run.cli(&["export", "in.json", "-o", "out.flame.svg"]);
    let (svg, options) = (
        run.read("out.flame.svg"),
        roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() },
    );
    let document = roxmltree::Document::parse_with_options(&svg, options).unwrap();
    let mut titles: Vec<_> = document
        .descendants()
        .filter(|node| node.has_tag_name("title"))
        .filter_map(|node| node.text())
        .collect();
    titles.sort_unstable();
    let expected = [
        "#\u{a0}<b>& (100,000 ns, 100.00%)",
        "[u8； 4] (50,000 ns, 50.00%)",
        "all (100,000 ns, 100%)",
        "layer\u{a0}3 (25,000 ns, 25.00%)",
    ];
    assert_eq!(titles, expected);
}

#[test]
fn a_failed_export_leaves_the_old_file_and_no_input_is_replaced() {
    let run = subject!(|| ()).run();
    write_trace(&run, "in.json", &SLICES);
    fs::write(run.path("bad.json"), "[7]").unwrap();
    fs::write(run.path("old.html"), "good").unwrap();
    fails(
        &run,
        &["export", "in.json", "bad.json", "-o", "old.html,new.pftrace"],
        "cannot read bad.json",
    );
    fs::write(run.path("ops.json"), "{}").unwrap();
    for input in ["./in.json", "ops.json"] {
        fails(
            &run,
            &["export", "in.json", "--ops", "ops.json", "-o", input],
            "it is also an input",
        );
    }
    assert_eq!((run.read("old.html").as_str(), run.files().len()), ("good", 4));
}

#[test]
fn every_command_has_examples_completions_and_no_colour_on_request() {
    let run = subject!(|| ()).run();
    let completions = run.cli(&["completions", "bash"]).stdout();
    for command in ["table", "export", "dag", "diff", "record", "ctl", "completions"] {
        let help = |variable| {
            run.cli_with(&[command, "--help"], &[("CLICOLOR_FORCE", "1"), (variable, "1")])
                .succeeded()
                .stdout()
        };
        assert!(
            help("NO_COLOR").contains("Examples:")
                && !help("NO_COLOR").contains('\x1b')
                && help("OTHER").contains('\x1b'),
            "{command}"
        );
        assert!(completions.contains(command));
    }
    #[cfg(target_os = "linux")]
    assert!(Command::new("bash").args(["-n", "-c", &completions]).status().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let run = subject!(|| ()).run();
    write_trace(&run, "in.json", &SLICES);
    for arguments in [
        "table in.json --tree",
        "export in.json -o html:-",
        "export in.json -o perfetto:-",
        "dag in.json",
        "diff in.json --against in.json",
        "completions zsh",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = tickscope_e2e::command(env!("CARGO_BIN_EXE_tickscope-under-test"));
        let output = command
            .args(arguments.split(' '))
            .current_dir(run.path(""))
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into()),
            "{arguments}"
        );
    }
}

#[test]
#[ignore = "needs `script`, for a terminal"]
fn long_work_shows_its_progress_only_on_a_terminal() {
    let run = subject!(|| ()).run();
    let slow = format!(
        "(printf '[%20000s' ''; sleep 2; printf '%300000s' ''; sleep 1; echo ']') | {} table /dev/stdin",
        env!("CARGO_BIN_EXE_tickscope-under-test")
    );
    let shown = |arguments: &[&str]| {
        let output = Command::new(arguments[0])
            .args(&arguments[1..])
            .env("TERM", "xterm")
            .current_dir(run.path(""))
            .output()
            .unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("reading ")
    };
    assert!(shown(&["script", "-qec", &slow, "/dev/null"]) && !shown(&["sh", "-c", &slow]));
}

#[test]
fn the_name_of_the_slowest_process_stays_text() {
    let run = subject!(|| ()).run();
    for (file, name, duration) in [("a.json", "quick", 1), ("b.json", "a|b\u{1b}\nc", 9)] {
        let events = serde_json::json!([
            {"ph": "M", "name": "process_name", "args": {"name": name}},
            {"ph": "X", "name": "step", "ts": 0, "dur": duration},
        ]);
        fs::write(run.path(file), events.to_string()).unwrap();
    }
    let table = |format| run.cli(&["table", "a.json", "b.json", "--format", format]).stdout();
    assert!(table("table").contains(r"a|b\u{1b}\nc"), "{}", table("table"));
    assert!(table("md").contains(r"| a\|b\\u{1b}\\nc |"), "{}", table("md"));
}
