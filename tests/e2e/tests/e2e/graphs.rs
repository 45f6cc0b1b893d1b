//! Pictures of graphs, read back with an XML parser and with Graphviz.

use std::collections::BTreeSet;
use std::process::Command;

use roxmltree::Document;
use serde_json::json;
use tickscope::{op, profile, scope};
use tickscope_e2e::{Run, profiled, sleep_ms, subject};

use crate::cli::fails;
use crate::operators::id;
use crate::outputs::{AWKWARD, TWO_LINES};
use crate::profinfer::{REAL, with_real_trace};

/// The texts of an SVG.
fn texts(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = Document::parse_with_options(svg, options).unwrap();
    let texts = document
        .descendants()
        .filter(|node| node.has_tag_name("text") || node.has_tag_name("title"));
    texts.filter_map(|node| node.text().map(str::to_owned)).collect()
}

fn node_count(svg: &str) -> usize {
    svg.matches("class=\"node\"").count()
}

fn real(run: &Run, format: &str, more: &[&str]) -> String {
    run.cli(&[&["dag", "-o", &format!("{format}:-")], &REAL[..], more].concat()).stdout()
}

#[test]
fn thirty_layers_fold_into_one_block_on_one_screen() {
    let run = with_real_trace(subject!(|| ()).run());
    let svg = real(&run, "dag-svg", &[]);
    let shown = texts(&svg);
    for wanted in [
        "× 30",
        "kq-*",
        "result_output",
        "node_1073 (once)",
        "critical path",
        "time (log scale)",
        "↻",
    ] {
        assert_eq!(shown.iter().filter(|text| *text == wanted).count(), 1, "{wanted}");
    }
    // The embedding, a layer, the last one's two extra operators, and the three after it.
    assert_eq!(node_count(&svg), 1 + 36 + 2 + 3);
    assert!(!svg.contains("side by side"));
    let document = Document::parse(&svg).unwrap();
    let [width, height] = ["width", "height"]
        .map(|side| document.root_element().attribute(side).unwrap().parse::<u32>().unwrap());
    assert!(width <= 1920 && height <= 1080, "{width} by {height}");
}

#[test]
fn each_option_changes_the_picture() {
    let run = with_real_trace(subject!(|| ()).run());
    let layer = |more: &[&str]| real(&run, "dag-svg", &[&["--nodes", "1..=36"], more].concat());
    let (plain, has) =
        (layer(&[]), |svg: String, text: &str| texts(&svg).iter().any(|shown| shown == text));
    assert!(node_count(&plain) == 37 && has(plain.clone(), "from 0"));
    for (option, text) in [
        (&["--order"][..], "3: Qcur-0"),
        (&["--edge-shapes"], "64×9"),
        (&["--constants"], "576×1536"),
        (&["--output-node"], "Output"),
        (&["--metric", "flop-rate"], "flop-rate (log scale)"),
    ] {
        assert!(has(layer(option), text) && !has(plain.clone(), text), "{option:?}");
    }
    assert!(plain.contains("#440154") && !layer(&["--palette", "greys"]).contains("#440154"));
    let rows = |width| layer(&["--width", width]).matches("<g transform").count();
    assert!(rows("0") == 1 && rows("700") > 3);
    assert_eq!(node_count(&real(&run, "dag-svg", &["--nodes", "-144", "--no-fold"])), 145);
    fails(
        &run,
        &[&["dag", "-o", "dag-svg:-", "--metric", "pmc_0:bytes"], &REAL[..]].concat(),
        "no operator has the metric pmc_0:bytes",
    );
}

#[test]
fn a_graph_that_is_too_large_names_the_options_and_keeps_the_capture() {
    let run = profiled!(|| {
        let mask = op!("MASK", id(0));
        for step in 1..400u64 {
            // Names with no period, so that nothing folds.
            let name: String =
                (step * step).to_string().bytes().map(|digit| char::from(digit + 49)).collect();
            op!("STEP", name = name, inputs = [mask, id(step)], id(step + 1));
        }
    })
    .outputs("graph.svg,graph.dot")
    .run();
    assert!(run.said("too large to lay out").contains("--nodes"));
    run.said("kept the capture");
    assert_eq!(run.read("graph.dot").matches(" -> ").count(), 399 + 398);
}

#[profile(name = "walk")]
fn walk(depth: u32) {
    crate::leaves(2);
    if depth > 0 {
        walk(depth - 1);
    }
}

fn calls() {
    scope!("main");
    walk(2);
    scope!("rest");
    sleep_ms(1);
    crate::leaves(1);
}

#[test]
fn without_operators_it_is_the_call_graph() {
    let run = profiled!(calls).outputs("run.ticks,graph.svg").run();
    let (graph, table) = (run.graph(&["run.ticks"]), run.table());
    let [nodes, edges] =
        ["nodes", "edges"].map(|key| graph.0["call_graph"][key].as_array().unwrap());
    for node in nodes {
        let row = table.row(node["name"].as_str().unwrap()).0;
        assert_eq!(
            ["count", "total_ns", "self_ns"].map(|key| &node[key]),
            ["count", "total_ns", "self_ns"].map(|key| &row[key])
        );
    }
    let name = |place: &serde_json::Value| {
        nodes[place.as_u64().unwrap() as usize]["name"].as_str().unwrap()
    };
    let found: BTreeSet<_> = edges
        .iter()
        .map(|edge| format!("{}>{} {}", name(&edge["from"]), name(&edge["to"]), edge["count"]))
        .collect();
    assert_eq!(
        Vec::from_iter(found),
        ["main>rest 1", "main>walk 1", "rest>leaf 1", "walk>leaf 6", "walk>walk 2"]
    );
    assert_eq!((&graph.0["nodes"], node_count(&run.read("graph.svg"))), (&json!([]), 4));
    fails(&run, &["dag", "run.ticks", "--what-if", "A=2"], "the recording has none");
}

fn awkward_operators() {
    op!(AWKWARD, name = TWO_LINES, id(1));
    op!("\\N]]>", name = "\u{ffff}\\", inputs = [id(1)], id(2));
}

#[test]
fn names_stay_text_in_pictures() {
    let run = profiled!(awkward_operators).outputs("run.ticks,graph.svg,dag-text:graph.txt").run();
    assert!(
        texts(&run.read("graph.svg"))
            .iter()
            .any(|text| text.starts_with(&format!("two\\nlines \\u{{1b}}[31m, {AWKWARD}")))
    );
    assert!(!run.read("graph.txt").contains('\x1b'));
    assert_eq!(run.graph(&["run.ticks"]).names()[0], TWO_LINES);
}

#[test]
#[ignore = "needs Graphviz; see tests/tools/install"]
fn graphviz_draws_the_same_without_a_warning() {
    let run = with_real_trace(profiled!(awkward_operators).outputs("awkward.dot").run());
    run.cli(&[&["dag", "-o", "real.dot", "--constants", "--edge-shapes"], &REAL[..]].concat());
    let drawn = |name| {
        let output = Command::new("dot").arg("-Tsvg").arg(run.path(name)).output().unwrap();
        assert_eq!(
            (output.status.success(), String::from_utf8_lossy(&output.stderr)),
            (true, "".into())
        );
        // Graphviz passes on a character that XML cannot hold.
        texts(&String::from_utf8(output.stdout).unwrap().replace('\u{ffff}', "?"))
    };
    let (awkward, real) = (drawn("awkward.dot"), drawn("real.dot"));
    assert!(
        awkward.contains(&"\\N]]>".to_owned())
            && awkward.iter().any(|text| text.contains("<b>&amp;")),
        "{awkward:?}"
    );
    assert!(real.contains(&"× 30".to_owned()) && real.contains(&"Qcur-*".to_owned()));
}
