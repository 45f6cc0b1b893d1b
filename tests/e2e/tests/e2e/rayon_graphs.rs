//! Operator graphs of programs that run on rayon.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::{Value, json};
use tickscope::{frame, op};
use tickscope_e2e::{MS, profiled, sleep_ms, subject};

use crate::cli::fails;
use crate::operators::id;
use crate::profinfer::{REAL, with_real_trace};

fn use_threads(count: usize) {
    rayon::ThreadPoolBuilder::new().num_threads(count).build_global().unwrap();
}

fn sum(parts: &[Vec<f32>]) -> Vec<f32> {
    op!("SUM", inputs = parts, vec![parts.iter().flatten().sum::<f32>()])
}

fn has_note(graph: &Value, text: &str) -> bool {
    graph["health"]["notes"].to_string().contains(text)
}

#[test]
fn an_operator_that_is_stolen_in_a_join_is_a_node_and_its_time_is_not_the_others() {
    let run = profiled!(|| {
        use_threads(2);
        let (helping, stolen) = (Barrier::new(2), Barrier::new(2));
        let other = |_: &rayon::Scope<'_>| {
            op!("OTHER", inputs = [id(2)], output = id(20), sleep_ms(20));
            stolen.wait();
        };
        // The second thread takes half of the join, and is held until the first has run `other` as well.
        rayon::scope(|jobs| {
            let second_half = || {
                jobs.spawn(other);
                helping.wait();
                stolen.wait();
            };
            op!(
                "WAITS",
                inputs = [id(1)],
                output = id(10),
                rayon::join(|| helping.wait(), second_half)
            );
        });
        op!("SUM", inputs = [id(10), id(20)], id(30));
    })
    .run();
    let (graph, table) = (run.graph(&["run.ticks"]), run.table());
    assert_eq!(
        (graph.edges().as_str(), &graph.list("nodes")[1]["stolen"]),
        ("WAITS>SUM OTHER>SUM", &json!(true))
    );
    let durations = graph.figures("duration_ns");
    assert!(durations[1] >= 20 * MS);
    assert_eq!(durations[0] + durations[1], table.row("WAITS").get("total_ns"));
}

#[test]
fn every_frame_has_all_its_branches_in_timeline_and_flight_mode() {
    let program = profiled!(|| {
        use_threads(4);
        let items: Vec<_> = (0..16).map(|item| vec![item as f32; 16]).collect();
        let double = |value: &f32| {
            let started = Instant::now();
            while started.elapsed() < Duration::from_micros(100) {}
            value * 2.0
        };
        for _ in 0..10 {
            frame!("step");
            let branch = |(index, item): (usize, &Vec<f32>)| {
                let work = || item.par_iter().map(double).collect::<Vec<_>>();
                op!("MAP", name = format_args!("branch {index}"), inputs = [item], work())
            };
            black_box(sum(&items.par_iter().enumerate().map(branch).collect::<Vec<_>>()));
        }
    });
    for mode in ["timeline", "flight"] {
        let run = program.env("TICKSCOPE_MODE", mode).run();
        let mut work = 0;
        for frame in 0..10 {
            let graph = run.graph(&["run.ticks", "--frame", &frame.to_string()]);
            assert_eq!((graph.names().len(), &graph.0["generations"]), (17, &json!([16, 1])));
            assert_eq!(graph.list("blocks")[0]["repetitions"], 16);
            work += graph.0["work_ns"].as_u64().unwrap();
        }
        // Self time leaves out whatever ran inside.
        let table = run.table();
        assert_eq!(work, table.row("MAP").get("self_ns") + table.row("SUM").get("self_ns"));
        let median = run.graph(&["run.ticks", "--median"]);
        assert_eq!(
            (median.figures("frames"), &median.0["median_of_frames"]),
            (vec![10; 17], &json!(10))
        );
    }
    let summary = program.env("TICKSCOPE_MODE", "summary").run();
    assert_eq!(summary.table().counts(["MAP", "SUM"]), [160, 10]);
    fails(&summary, &["dag", "run.ticks", "--median"], "the recording has none");
}

#[test]
fn parallel_branches_fold_side_by_side_in_every_output() {
    let run = profiled!(|| {
        use_threads(3);
        let items: Vec<_> = (0..8).map(|item| vec![item as f32; 1000]).collect();
        frame!("step");
        let branch = |item: &Vec<f32>| {
            let spectrum = op!("FFT", inputs = [item], (sleep_ms(3), item.clone()).1);
            op!("MAG", inputs = [&spectrum], (sleep_ms(1), spectrum.clone()).1)
        };
        black_box(sum(&items.par_iter().map(branch).collect::<Vec<_>>()));
    })
    .run();
    let written = |format: &str, more: &[&str]| {
        run.cli(
            &[&["dag", "run.ticks", "--cores", "2", "-o", &format!("{format}:-")], more].concat(),
        )
        .stdout()
    };
    run.cli(&["export", "run.ticks", "-o", "report.html"]);
    let ([svg, dot, text], report) = (
        ["dag-svg", "dag-dot", "dag-text"].map(|format| written(format, &[])),
        run.read("report.html"),
    );
    for picture in [&svg, &report] {
        assert!(
            picture.contains(">× 8<")
                && picture.contains(">side by side<")
                && !picture.contains('↻')
        );
        assert_eq!(picture.matches("class=\"node\"").count(), 3);
    }
    // Three nodes and the two edges between them, all on the critical path.
    assert_eq!(
        [" -> ", "penwidth=2", "penwidth=3.0"].map(|text| dot.matches(text).count()),
        [2, 3, 2]
    );
    assert!(dot.contains(r"× 8\nside by side"));
    assert!(
        text.contains("× 8 side by side: FFT, MAG\nthe critical path is FFT → MAG → SUM\n"),
        "{text}"
    );
    assert_eq!(written("dag-svg", &["--no-fold"]).matches("class=\"node\"").count(), 17);

    let json = written("dag-json", &[]);
    for output in [&svg, &dot, &text, &json, &report] {
        assert!(output.contains("edges rest on addresses alone"), "{output}");
    }
    assert!([&svg, &dot, &text].iter().all(|output| output.contains("On 2 cores: ")));
    assert!([&svg, &dot, &text, &json].iter().all(|output| output.contains("This assumes that")));
    let graph = run.graph(&["run.ticks"]);
    let block = &graph.list("blocks")[0];
    assert_eq!([&block["repetitions"], &block["side_by_side"]], [&json!(8), &json!(true)]);
    assert_eq!(graph.0["edges_rest_on"], "addresses");
}

#[test]
fn plain_numbers_get_no_note_and_bad_options_get_their_cause() {
    let run = profiled!(|| op!("B", inputs = [op!("A", id(1))], id(2))).run();
    let graph = run.graph(&["run.ticks"]).0;
    assert!(graph["edges_rest_on"] == "numbers" && !has_note(&graph, "addresses"));
    fails(&run, &["dag", "run.ticks", "--median"], "needs a complete frame");
    fails(&run, &["dag", "run.ticks", "--cores", "0"], "whole numbers above 0");
}

#[test]
fn medians_and_cores_work_on_llama_cpp() {
    let run = with_real_trace(subject!(|| ()).run());
    let graph = |more: &[&str]| run.graph(&[&REAL[..], more].concat());
    let frames =
        ["0", "1", "2", "3"].map(|frame| graph(&["--frame", frame]).figures("duration_ns"));
    let of_node = |node: usize| {
        let mut times = frames.each_ref().map(|frame| frame[node]);
        times.sort_unstable();
        times[1].midpoint(times[2])
    };
    let median = graph(&["--median", "--cores", "1,1000"]);
    assert_eq!(median.figures("duration_ns"), Vec::from_iter((0..1086).map(of_node)));
    assert_eq!(
        [0, 1].map(|place| &median.0["cores"][place]["time_ns"]),
        [&median.0["work_ns"], &median.0["critical_path_ns"]]
    );
    assert!(has_note(&median.0, "addresses alone") && !has_note(&median.0, "Allocator"));
}
