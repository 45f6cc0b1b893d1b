//! ProfInfer's traces: a real one, and small ones whose figures are worked out here.

use std::fs::{self, File};
use std::io::Read;

use serde_json::{Value, json};
use tickscope_e2e::tools::{perfetto, repository};
use tickscope_e2e::{Graph, Run, Table, subject};

use crate::cli::fails;

pub(crate) const REAL: [&str; 3] = ["real.csv", "--ops", "ops.json"];

/// Puts the real trace and its table in the folder.
pub(crate) fn with_real_trace(run: Run) -> Run {
    let (data, mut trace) = (repository().join("tests/data"), Vec::new());
    flate2::read::GzDecoder::new(File::open(data.join("smollm2.csv.gz")).unwrap())
        .read_to_end(&mut trace)
        .unwrap();
    fs::write(run.path("real.csv"), trace).unwrap();
    fs::copy(data.join("ops.json"), run.path("ops.json")).unwrap();
    run
}

#[test]
fn the_real_trace_gives_the_figures_of_networkx() {
    let run = with_real_trace(subject!(|| ()).run());
    let expected: Vec<Value> = serde_json::from_slice(
        &fs::read(repository().join("tests/data/smollm2.expected.json")).unwrap(),
    )
    .unwrap();
    run.cli(&[&["export", "-o", "saved.ticks"], &REAL[..]].concat());
    for (frame, expected) in expected.iter().enumerate() {
        let graph = run.graph(&[&REAL[..], &["--frame", &frame.to_string()]].concat());
        let found = json!({
            "frame": graph.0["frame"],
            "operators": graph.list("nodes").len(),
            "edges": graph.list("edges").len(),
            "constants": graph.list("constants").len(),
            "generations": graph.list("generations").len(),
            "work_ns": graph.0["work_ns"],
            "critical_path_ns": graph.0["critical_path_ns"],
            "mul_mat": graph.list("nodes").iter().filter(|node| node["op"] == "MUL_MAT").count(),
        });
        assert_eq!(&found, expected);
        assert_eq!(run.graph(&["saved.ticks", "--frame", &frame.to_string()]), graph);
    }
    assert_eq!(run.graph(&REAL).0["frame"], 3);
    assert_eq!(
        run.table_of("saved.ticks").assert_healthy().counts(["llama_decode", "MUL_MAT"]),
        [4, 4 * 271]
    );
    run.cli(&["table", "real.csv"]).said("give its table with --ops");
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn its_timeline_has_every_operator_and_edge() {
    let run = with_real_trace(subject!(|| ()).run());
    run.cli(&[&["export", "-o", "trace.json"], &REAL[..]].concat());
    let [slices, flows] = perfetto(
        &run.path("trace.json"),
        [
            "select count(*) as n, sum(dur) as work from slice where name != 'llama_decode'",
            "select count(*) as n from flow",
        ],
    );
    assert_eq!(
        slices,
        [json!({"n": 4 * 1086, "work": 374201110 + 96380424 + 187116367 + 102091739})]
    );
    assert_eq!(flows, [json!({"n": 4 * 1145})]);
}

/// Two threads share `q`, which feeds `soft` and, on an accelerator, `scale`. `sum` reads both, and
/// starts on one thread at the very time at which the other ends `scale`.
const SMALL: &str = "\
,ts,type,pid,cpu,pmc_0,guid,op,name,parm_addr,first_src_addr,second_src_addr,ne0,src0_ne0,src1_ne0,ne1,src0_ne1,src1_ne1
0,1000,10,7,0,0,0,0,,0,0,0,0,0,0,0,0,0
1,1005,30,7,0,0,aa67c743-96e6-a38a-e3af-ea9236bcfc89,0,,0,0,0,0,0,0,0,0,0
2,1020,20,8,1,500,0,26,q,100,1,2,4,3,3,5,4,5
3,1010,20,7,0,10,0,26,q,100,1,2,4,3,3,5,4,5
4,1050,25,7,0,40,0,0,,0,0,0,0,0,0,0,0,0
5,1110,25,8,1,590,0,0,,0,0,0,0,0,0,0,0,0
6,1110,20,7,0,50,0,42,soft,200,100,0,4,4,0,5,5,0
7,1120,40,8,1,600,0,29,scale,300,100,0,4,4,0,5,5,0
8,1130,25,7,2,900,0,0,,0,0,0,0,0,0,0,0,0
9,1170,20,7,2,910,0,2,sum,400,200,300,4,4,4,5,5,5
10,1170,45,8,1,601,0,0,,0,0,0,0,0,0,0,0,0
11,1180,25,7,2,911,0,0,,0,0,0,0,0,0,0,0,0
12,0,50,7,2,0,0,0,,0,0,0,0,0,0,0,0,0
13,1190,35,7,2,0,0,0,,0,0,0,0,0,0,0,0,0
14,1200,15,7,2,0,0,0,,0,0,0,0,0,0,0,0,0
";

fn graph_of(run: &Run, content: impl AsRef<[u8]>, more: &[&str]) -> Graph {
    fs::write(run.path("small"), content).unwrap();
    run.graph(&[&["small"], more].concat())
}

#[test]
fn a_node_lasts_from_the_earliest_start_to_the_latest_end() {
    let run = subject!(|| ()).run();
    let graph = graph_of(
        &run,
        SMALL,
        &["--event-bytes", "pmc_0=64", "--what-if", "mul_mat=2", "--what-if", "scale=10"],
    );
    assert_eq!(graph.edges(), "q>soft q>scale soft>sum scale>sum");
    assert_eq!(
        (graph.figures("duration_ns"), graph.figures("slack_ns")),
        (vec![100, 20, 50, 10], vec![0, 30, 0, 0])
    );
    assert_eq!(
        [&graph.0["work_ns"], &graph.0["critical_path_ns"], &graph.0["critical_path"]],
        [&json!(180), &json!(160), &json!([0, 2, 3])]
    );
    assert_eq!(graph.0["what_if"], json!({"work_ns": 85, "critical_path_ns": 80}));
    let first_type = json!({"op": "MUL_MAT", "count": 1, "total_ns": 100, "on_critical_path_ns": 100, "critical_path_if_twice_as_fast_ns": 110});
    assert_eq!(graph.list("types")[0], first_type);
    // 30 events in 40 ns, and 90 in 90.
    let counted = json!({"count": 120, "bytes": 7680, "bytes_per_second": 76.8e9, "thread_bytes_per_second": 112e9});
    assert_eq!(graph.list("nodes")[0]["events"]["pmc_0"], counted);
    assert!(graph.list("nodes")[1]["events"].is_null(), "its thread moved to another core");

    let table = run.table_of("small");
    assert_eq!(
        table.assert_healthy().counts(["MUL_MAT", "SCALE", "graph_comp_cpu", "llama_decode"]),
        [1; 4]
    );
    assert_eq!(
        (
            table.health("unread_counters"),
            table.health("skipped"),
            table.row("llama_decode").get("self_ns")
        ),
        (1, 1, 15)
    );

    let part = graph_of(&run, SMALL, &["--nodes", "1-2"]);
    assert_eq!(
        (part.names(), part.list("constants").len(), part.list("outside_edges").len()),
        (vec!["soft", "scale"], 0, 2)
    );
    fails(&run, &["dag", "small", "--nodes", "4-"], "only 4 operators");
    fails(&run, &["dag", "small", "--what-if", "CONV=2"], "\"CONV\"");
}

#[test]
fn an_operator_has_its_flops_once_however_many_threads_ran_it() {
    let run = subject!(|| ()).run();
    let header = "ts,type,pid,cpu,op,name,parm_addr,first_src_addr,second_src_addr,ne0,ne1,ne2,ne3,src0_ne0\n";
    // Each piece's thread, start and end, and whether it is of the product or of what reads that.
    let flops_of = |pieces: &[(u32, u32, u32, bool)]| {
        let lines = pieces.iter().map(|(thread, start, end, is_product)| {
            let operator = if *is_product { "26,q,300,100,200" } else { "2,sum,400,300,0" };
            format!(
                "{start},20,{thread},0,{operator},100,1,1,1,100\n{end},25,{thread},0,0,,0,0,0,0,0,0,0,0\n"
            )
        });
        let graph = graph_of(&run, header.to_owned() + &String::from_iter(lines), &[]);
        let products = graph.list("nodes").iter().filter(|node| node["name"] == "q");
        Vec::from_iter(products.map(|node| node["flops"].as_u64()))
    };
    let once = Some(20_000);
    assert_eq!(flops_of(&[1, 2, 3, 4].map(|thread| (thread, thread, 50, true))), [once]);
    assert_eq!(flops_of(&[(1, 1, 10, true), (2, 20, 30, true)]), [once], "a late thread");
    let twice = [(1, 1, 10, true), (2, 2, 10, true), (2, 20, 30, true), (1, 21, 30, true)];
    assert_eq!(flops_of(&twice), [once; 2]);
    let moved = [(1, 1, 10, true), (1, 11, 15, false), (2, 20, 30, true)];
    assert_eq!(flops_of(&moved), [once; 2], "run again by another thread");
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    let run = subject!(|| ()).run();
    let expected = graph_of(&run, SMALL, &[]);
    let each_line = |change: fn(Vec<&str>) -> String| {
        SMALL.lines().map(|line| change(line.split(',').collect()) + "\n").collect::<String>()
    };
    let (header, rows) = SMALL.split_once('\n').unwrap();
    for variant in [
        format!("\u{feff}{}", SMALL.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{SMALL}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("sep=;\nMy trace;;\n{}", SMALL.replace(',', ";").replace('\n', "\n;;;\n\n"))
            .into_bytes(),
        each_line(|cells| cells.into_iter().rev().collect::<Vec<_>>().join("\t")).into_bytes(),
        each_line(|cells| format!("\" {}\"", cells.join("\",\""))).into_bytes(),
        format!(
            "{}\n{}",
            header.to_uppercase().replace('_', " "),
            rows.lines().rev().collect::<Vec<_>>().join("\n")
        )
        .into_bytes(),
        SMALL
            .replace(",100,", ",100.0,")
            .replace(",0,", ",,")
            .replace("12,,50", "12,0,50")
            .into_bytes(),
    ] {
        let found = graph_of(&run, &variant, &[]);
        assert_eq!(found.edges(), expected.edges(), "{}", String::from_utf8_lossy(&variant));
        assert_eq!(
            (found.figures("duration_ns"), &found.0["constants"]),
            (expected.figures("duration_ns"), &expected.0["constants"])
        );
    }
    for (content, cause) in [
        (
            SMALL.replace("\n4,1050", "\r\n\r\n4,1.05E+03"),
            "line 7: ts is \"1.05E+03\", which a spreadsheet has rounded",
        ),
        (SMALL.replace("soft,", "so,ft,"), "line 8: it has 19 cells, and the header has 18"),
        (SMALL.replace("pid", "tid"), "line 1: a ProfInfer trace needs the column pid"),
        (format!("{header}\n"), "has no events"),
    ] {
        fs::write(run.path("bad"), content).unwrap();
        fails(&run, &["table", "bad"], cause);
    }
    fs::write(run.path("ops.json"), "{\"names\": [1]}").unwrap();
    fails(
        &run,
        &["table", "small", "--ops", "ops.json"],
        "the operator table ops.json: it must be like",
    );
}

#[test]
fn any_lost_event_is_counted_and_spoils_nothing_else() {
    let run = subject!(|| ()).run();
    for (index, line) in
        SMALL.lines().enumerate().skip(1).filter(|(_, line)| !line.contains(",50,7,"))
    {
        let graph = graph_of(&run, SMALL.replace(&format!("{line}\n"), ""), &[]);
        let table = run.table_of("small");
        assert_eq!(table.health("dropped") + table.health("unfinished"), 1, "without {line}");
        assert_eq!(table.health("misnested"), 0, "without {line}");
        // An operator of one thread goes with its start, or with an end that nothing follows.
        assert_eq!(
            graph.names().len(),
            4 - usize::from([7, 8, 10, 11].contains(&index)),
            "without {line}"
        );
    }
    let cut = graph_of(&run, &SMALL[..SMALL.len() - 30], &[]);
    assert_eq!((cut.names().len(), &cut.0["health"]["dropped"]), (4, &json!(1)));
}

#[test]
fn count_decode_numbers_the_frames() {
    let run = subject!(|| ()).run();
    let content = "ts,type,pid,op,name,count_decode\n1,20,1,2,a,5\n2,25,1,0,,5\n3,20,1,2,b,9\n3,20,2,2,b,9\n7,25,1,0,,9\n9,25,2,0,,9\n";
    let last = graph_of(&run, content, &[]);
    assert_eq!(
        (&last.0["frame"], last.names(), last.figures("duration_ns")),
        (&json!(9), vec!["b"], vec![6])
    );
    assert_eq!(graph_of(&run, content, &["--frame", "5"]).names(), ["a"]);
}

#[test]
fn the_text_format_gives_the_same_graph() {
    let run = subject!(|| ()).run();
    let operator = |time: u64, name: &str, output: u64, input: u64| {
        format!(
            "ts:{time},func:ggml_compute_forward,pos:start,pid:7,op:26,cpu:0,name:{name},parm_addr:{output},first_src_addr:{input},\
             second_src_addr:0,ne0:4,src1_ne0:3,src2_ne0:0,ne1:1,src1_ne1:9,\r\n\
             ts:{},func:ggml_compute_forward,pos:end,pid:7,op:0,cpu:0,\r\n\r\n",
            time + 5,
        )
    };
    let edge = |time, pos| format!("ts:{time},func:llama_decode,pos:{pos},pid:7,\r\n");
    let content = [
        "Tracing...\r\n".into(),
        edge(1, "start"),
        operator(2, "a,b:c", 10, 1),
        "Possibly lost 3 samples\r\n".into(),
        operator(9, "d", 11, 10),
        edge(20, "end"),
    ]
    .concat();
    let graph = graph_of(&run, &content, &[]);
    assert_eq!(
        (graph.edges().as_str(), &graph.list("edges")[0]["shape"]),
        ("a,b:c>d", &json!([3, 9, 0, 0]))
    );
    let table = Table::parse(&run.cli(&["table", "small", "--format", "json"]).stdout());
    assert_eq!((table.row("MUL_MAT").get("total_ns"), table.health("dropped")), (10, 3));
    fs::write(run.path("bad"), content.replace("pos:end,pid:7,op", "pos:end,pid:x,op")).unwrap();
    fails(&run, &["dag", "bad"], "line 4: pid is \"x\"");
}

#[test]
fn another_thread_shows_that_an_end_and_the_next_start_are_lost() {
    let run = subject!(|| ()).run();
    let content = "ts,type,pid,op,name\n10,20,1,2,a\n10,20,2,2,a\n100,25,2,0,\n110,20,2,2,b\n200,25,1,0,\n200,25,2,0,\n";
    let graph = graph_of(&run, content, &[]);
    assert_eq!(
        (graph.figures("duration_ns"), &graph.0["health"]["dropped"]),
        (vec![90, 90], &json!(2))
    );
    let notes = graph.0["health"]["notes"].to_string();
    assert!(notes.contains("by the tracer") && !notes.contains("TICKSCOPE"), "{notes}");

    // A thread that is only late has its own part in the next operator.
    let late = graph_of(&run, format!("{content}201,20,1,2,b\n205,25,1,0,\n"), &[]);
    assert_eq!((late.figures("duration_ns")[0], run.table_of("small").health("dropped")), (190, 0));
}

#[test]
fn dag_says_what_it_cannot_use() {
    let run = subject!(|| ()).run();
    fs::write(run.path("small"), SMALL).unwrap();
    let text =
        run.cli(&["dag", "small", "--nodes", "0", "--event-bytes", "pmc_0=64,pmc0=8"]).stdout();
    assert!(text.contains("1 operator, 0 edges, 2 constants, 1 generation\n"), "{text}");
    assert!(text.contains("counter \"pmc0\"") && !text.contains("pmc_0"), "{text}");
    run.cli(&["export", "small", "-o", "trace.json"]);
    let hint = "give the capture or the ProfInfer trace";
    assert!(run.cli(&["dag", "trace.json"]).stdout().contains(hint));
    fails(&run, &["dag", "trace.json", "--frame", "0"], hint);
}

#[test]
fn an_endless_line_is_refused_at_its_limit() {
    let run = tickscope_e2e::subject!(|| ()).run();
    for filler in [b'x', b'\n'] {
        let file = std::fs::File::create(run.path("long.csv.gz")).unwrap();
        let mut file = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        let text = [&b"ts,type,pid,op\n"[..], &vec![filler; 3 << 20]].concat();
        std::io::Write::write_all(&mut file, &text).unwrap();
        file.finish().unwrap();
        let mut refused = run.cli_with(&["table", "long.csv.gz"], &[]);
        assert!(!refused.status().success());
        assert!(refused.said("longer than 1.00 MiB").contains("line 2"));
    }
}
