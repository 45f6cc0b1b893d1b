//! Operators on several threads and in several frames, with times that are known exactly.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use tickscope_core::SiteId;
use tickscope_core::bytes::Writer;
use tickscope_core::operator::{Operand, end_operands, key};
use tickscope_core::record::Record;
use tickscope_exporters::ExportOptions;
use tickscope_exporters::analysis::graph::Query;
use tickscope_exporters::output::Format;

use crate::builder::{A, B, Builder, C, FRAME, Step, written};

/// Each thread's steps, which may be added in any order.
#[derive(Default)]
struct Plan([Vec<(u64, Step)>; 4]);

/// A thread, a start and an end.
type Place = (usize, u64, u64);

impl Plan {
    fn op(
        &mut self,
        site: SiteId,
        name: &str,
        at: Place,
        inputs: &[u64],
        output: u64,
    ) -> &mut Self {
        let record = |is_output, operands: &[u64]| {
            let mut out = Writer::new(vec![0; 64 + 16 * operands.len()].leak());
            operands.iter().for_each(|id| Operand::new(*id, &[2]).encode(&mut out));
            end_operands(&mut out);
            tickscope_core::value::Value::Text(name).encode(key::NAME, &mut out);
            Step::Other(Record::Operands { site, is_output, description: out.into_written() })
        };
        let (thread, start, end) = at;
        self.0[thread].extend([
            (start, Step::Begin(site)),
            (start + 1, record(false, inputs)),
            (end - 1, record(true, &[output])),
            (end, Step::End),
        ]);
        self
    }

    fn frame(&mut self, (thread, start, end): Place) -> &mut Self {
        self.0[thread].extend([(start, Step::Begin(FRAME)), (end, Step::End)]);
        self
    }

    fn record(&mut self, thread: usize, time: u64, record: Record<'static>) -> &mut Self {
        self.0[thread].push((time, Step::Other(record)));
        self
    }

    fn written(&mut self, format: &str, query: Query) -> String {
        let mut builder = Builder::new();
        for (track, steps) in (1..).zip(&mut self.0) {
            steps.sort_by_key(|(time, _)| *time);
            steps.chunks(32).for_each(|steps| _ = builder.run(track, steps));
        }
        let options = ExportOptions { query, ..ExportOptions::default() };
        let formats = [Format::named(format).unwrap()];
        written(&builder.bytes, usize::MAX, &formats, options).unwrap().1.remove(0)
    }

    fn graph(&mut self, query: Query) -> Value {
        serde_json::from_str(&self.written("dag-json", query)).unwrap()
    }

    /// Each node with its time, and then each edge.
    fn outline(&mut self) -> String {
        outline(&self.graph(Query::default()))
    }
}

fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    value[key].as_array().unwrap().iter()
}

fn outline(graph: &Value) -> String {
    let name =
        |order: &Value| graph["nodes"][order.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let nodes = items(graph, "nodes")
        .map(|node| format!("{}:{}", name(&node["order"]), node["duration_ns"]));
    let edges =
        items(graph, "edges").map(|edge| format!("{}>{}", name(&edge["from"]), name(&edge["to"])));
    nodes.chain(edges).collect::<Vec<_>>().join(" ")
}

fn on_cores(cores: &[usize]) -> Query {
    Query {
        cores: cores.iter().map(|count| (*count).try_into().unwrap()).collect(),
        ..Query::default()
    }
}

fn times(graph: &Value, key: &str) -> Vec<u64> {
    items(graph, "cores").map(|on| on[key].as_u64().unwrap()).collect()
}

#[test]
fn stolen_work_is_a_node_at_any_depth_and_a_part_is_not() {
    let mut plan = Plan::default();
    plan.op(A, "outer", (0, 100, 1100), &[1], 10)
        .op(B, "part", (0, 200, 900), &[1], 10)
        .op(A, "stolen", (0, 300, 700), &[2], 20)
        .op(B, "its part", (0, 310, 350), &[2], 21)
        .op(A, "twice", (0, 400, 500), &[3], 30)
        .op(B, "its last", (0, 600, 650), &[21], 20)
        .op(C, "sum", (1, 1200, 1250), &[10, 20, 30], 40);
    assert_eq!(
        plan.outline(),
        "outer:600 stolen:300 twice:100 sum:50 outer>sum stolen>sum twice>sum"
    );
    let graph = plan.graph(Query::default());
    let stolen: Vec<_> = items(&graph, "nodes").map(|node| node["stolen"] == true).collect();
    assert_eq!((stolen, &graph["critical_path_ns"]), (vec![false, true, true, false], &json!(650)));
    let notes = Vec::from_iter(items(&graph["health"], "notes").map(Value::to_string)).concat();
    assert!(
        notes.contains("2 operators ran inside another with") && !notes.contains("may have"),
        "{notes}"
    );
}

#[test]
fn stolen_work_is_found_though_it_shares_an_input_or_has_no_reader() {
    let mut shared = Plan::default();
    shared.op(A, "q", (0, 100, 400), &[1], 10).op(B, "k", (0, 200, 300), &[1], 20);
    shared.op(C, "kq", (1, 500, 600), &[10, 20], 30);
    assert_eq!(shared.outline(), "q:200 k:100 kq:100 q>kq k>kq");

    // A stolen chain shares a weight with the outer operator, whose output gets the chain's freed address.
    let mut unread = Plan::default();
    unread.op(A, "f", (0, 100, 900), &[9, 1], 20).op(B, "elsewhere", (1, 150, 160), &[], 99);
    unread.op(A, "g", (0, 200, 300), &[9, 2], 20).op(B, "h", (0, 400, 600), &[20], 21);
    assert_eq!(unread.outline(), "f:500 elsewhere:10 g:100 h:200 g>h");
}

#[test]
fn an_inner_operator_that_nothing_tells_apart_is_a_part_with_a_note() {
    let mut plan = Plan::default();
    plan.op(A, "outer", (0, 100, 400), &[1], 10).op(B, "inner", (0, 200, 300), &[5], 20);
    let is_doubted = |plan: &mut Plan| {
        plan.written("dag-text", Query::default()).contains("may have been stolen")
    };
    assert_eq!((plan.outline().as_str(), is_doubted(&mut plan)), ("outer:300", false));
    plan.op(A, "other", (1, 150, 350), &[2], 30);
    assert_eq!((plan.outline().as_str(), is_doubted(&mut plan)), ("outer:300 other:200", true));
}

#[test]
fn work_stolen_from_another_frame_stays_in_its_own() {
    let mut plan = Plan::default();
    plan.frame((0, 10, 1000)).op(A, "first", (0, 100, 900), &[1], 10);
    plan.frame((0, 200, 600)).op(A, "second", (0, 300, 500), &[2], 20);
    let mut frame =
        |number| outline(&plan.graph(Query { frame: Some(number), ..Query::default() }));
    assert_eq!([frame(0), frame(1)], ["first:600", "second:200"]);
}

#[test]
fn pieces_still_join_with_many_operators_inside_them() {
    let mut plan = Plan::default();
    plan.op(A, "split", (0, 100, 200), &[1], 2).op(A, "split", (1, 150, 5000), &[1], 2);
    for inner in 0..300 {
        plan.op(B, "", (1, 300 + 10 * inner, 305 + 10 * inner), &[1], 100 + inner);
    }
    assert_eq!(plan.outline(), "split:4900");
}

#[test]
fn a_free_ends_edges_and_pieces_and_a_move_takes_edges_along() {
    const HEAP: u64 = 1 << 32;
    let freed = |address, is_moving| Record::Freed { address, size: 64, is_moving };
    let mut plan = Plan::default();
    plan.op(A, "gone", (0, 100, 110), &[], HEAP + 16).op(A, "moves", (0, 120, 130), &[], HEAP + 72);
    plan.record(1, 200, freed(HEAP, false)).record(0, 210, freed(HEAP + 64, true));
    // Another thread gets the old block before the move is recorded.
    plan.op(A, "new", (1, 220, 230), &[HEAP + 16, HEAP + 72], HEAP + 72);
    plan.record(0, 240, Record::Moved { address: HEAP + 640, size: 128 });
    plan.op(B, "end", (0, 300, 310), &[HEAP + 72, HEAP + 648], 1);
    assert_eq!(plan.outline(), "gone:10 moves:10 new:10 end:10 new>end moves>end");

    let mut late = Plan::default();
    late.op(A, "", (0, 100, 110), &[1], HEAP).op(A, "", (1, 200, 210), &[1], HEAP);
    assert_eq!(late.outline(), "A:110");
    assert_eq!(late.record(0, 150, freed(HEAP, false)).outline(), "A:10 A:10");
}

#[test]
fn medians_follow_names_whatever_the_order_and_skip_an_unfinished_frame() {
    let mut plan = Plan::default();
    for frame in 0..401 {
        let (at, swap) = (10_000 * (frame + 1), 50 * (frame % 2));
        let slow = if frame == 400 { 5000 } else { 100 + frame };
        plan.frame((0, at, at + 9000))
            .op(A, "slow", (1, at + 10 + swap, at + 10 + swap + slow), &[1], 2)
            .op(A, "fast", (2, at + 60 - swap, at + 100 - swap), &[1], 3)
            .op(B, "join", (0, at + 8000, at + 8010), &[2, 3], 4);
    }
    plan.op(C, "once", (0, 4_018_100, 4_018_107), &[], 5);
    plan.0[0].push((5_000_000, Step::Begin(FRAME)));
    plan.op(A, "slow", (1, 5_000_010, 5_000_020), &[1], 2);
    let graph = plan.graph(Query { median: true, ..on_cores(&[1]) });
    assert_eq!(outline(&graph), "slow:300 fast:40 join:10 once:7 slow>join fast>join");
    assert_eq!([&graph["median_of_frames"], &graph["critical_path_ns"]], [401, 310]);
    assert_eq!(
        Vec::from_iter(items(&graph, "nodes").map(|node| &node["frames"])),
        [401, 401, 401, 1]
    );
    assert_eq!(times(&graph, "time_ns"), [357]);
    assert!(graph["health"]["notes"].to_string().contains("1 operator is in fewer than half"));
    let other = plan.graph(Query { median: true, frame: Some(1), ..Query::default() });
    assert_eq!(outline(&other), "fast:40 slow:300 join:10 slow>join fast>join");
}

#[test]
fn medians_have_every_frame_whether_nested_operators_are_few_or_many() {
    for (plain, parts) in [(50, 0), (0, 50)] {
        let mut plan = Plan::default();
        for at in (1..=20).map(|frame| 10_000 * frame) {
            plan.frame((0, at, at + 9000)).op(A, "outer", (0, at + 10, at + 1010), &[1], 2);
            plan.op(A, "stolen", (0, at + 20, at + 120), &[3], 4);
            for start in (0..parts).map(|part| at + 200 + 10 * part) {
                plan.op(B, "", (0, start, start + 5), &[1], 2);
            }
            for start in (0..=plain).map(|step| at + 2000 + 10 * step) {
                plan.op(C, "", (0, start, start + 5), &[2, 4], 5);
            }
        }
        let graph = plan.graph(Query { median: true, ..Query::default() });
        assert!(outline(&graph).starts_with("outer:900 stolen:100 C:5"));
        assert!(items(&graph, "nodes").all(|node| node["frames"] == 20));
    }
}

#[test]
fn cores_take_the_longest_chain_first_and_share_a_split_operator() {
    let mut plan = Plan::default();
    plan.op(A, "", (0, 100, 200), &[], 1).op(A, "", (0, 300, 400), &[], 2);
    plan.op(B, "", (0, 500, 550), &[], 3).op(C, "", (0, 600, 750), &[3], 4);
    let graph = plan.graph(Query { what_if: vec![("C".into(), 0.5)], ..on_cores(&[1, 2, 64]) });
    assert_eq!(
        [times(&graph, "time_ns"), times(&graph, "what_if_ns")],
        [[400, 200, 200], [550, 350, 350]]
    );
    assert_eq!(graph["cores"][1]["speed_up"], 2.0);

    let mut split = Plan::default();
    (0..4).for_each(|thread| _ = split.op(A, "", (thread, 100, 200), &[1], 2));
    assert_eq!(times(&split.graph(on_cores(&[1, 2, 4, 8])), "time_ns"), [400, 200, 100, 100]);
}

/// Each block's repetitions, whether they are side by side, and its nodes' branches.
fn blocks(graph: &Value) -> Vec<Value> {
    let block = |block| {
        let branches = Vec::from_iter(items(block, "nodes").map(|node| &node["branches"]));
        json!([block["repetitions"], block["side_by_side"], branches])
    };
    items(graph, "blocks").map(block).collect()
}

#[test]
fn heads_fold_side_by_side_inside_layers() {
    let (mut plan, mut now) = (Plan::default(), 0);
    let mut next = || (now += 100, (0, now, now + 10)).1;
    for layer in 0..6 {
        (0..4).for_each(|head| _ = plan.op(A, "", next(), &[1], 10 + head));
        (0..4).for_each(|head| _ = plan.op(B, "", next(), &[10 + head], 20 + head));
        plan.op(C, &format!("out-{layer}"), next(), &[20, 21, 22, 23], 1);
    }
    assert_eq!(blocks(&plan.graph(Query::default())), [json!([6, false, [4, 4, 1]])]);
    assert_eq!(plan.written("dag-svg", Query::default()).matches(">× 4 side by side<").count(), 2);
}

#[test]
fn branches_that_feed_a_running_sum_are_side_by_side_and_the_sum_is_a_chain() {
    let (mut plan, mut now) = (Plan::default(), 0);
    let mut next = || (now += 100, (0, now, now + 10)).1;
    for item in 0..8 {
        plan.op(A, "", next(), &[100 + item], 10 + item).op(B, "", next(), &[10 + item], 20 + item);
    }
    (0..8).for_each(|item| _ = plan.op(C, "", next(), &[1, 20 + item], 1));
    assert_eq!(
        blocks(&plan.graph(Query::default())),
        [json!([8, true, [8, 8]]), json!([8, false, [1]])]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(14), ..ProptestConfig::default() })]

    #[test]
    fn a_schedule_keeps_grahams_bounds(operators in vec((4..100u64, vec(0..12u64, 0..3), 0..12u64), 1..40)) {
        let mut plan = Plan::default();
        for (at, (duration, inputs, output)) in (1000..).step_by(1000).zip(&operators) {
            plan.op(A, "", (0, at, at + duration), inputs, *output);
        }
        let graph = plan.graph(on_cores(&[1, 2, 3, 5, 40]));
        let [work, path] = ["work_ns", "critical_path_ns"].map(|key| graph[key].as_u64().unwrap());
        let times = times(&graph, "time_ns");
        prop_assert_eq!((times[0], times[4]), (work, path));
        for (cores, time) in [2, 3, 5].into_iter().zip(&times[1..]) {
            prop_assert!((work.div_ceil(cores).max(path)..=path + (work - path) / cores).contains(time));
        }
    }

    /// Each branch goes to any thread, and may be stolen in the first operator of the branch before it there.
    #[test]
    fn branches_keep_their_times_and_fold_however_threads_ran_them(
        branches in vec((0..3usize, any::<bool>(), 10..90u64, 10..90u64), 4..12),
    ) {
        let (mut plan, mut now, mut open) = (Plan::default(), [100; 3], [(); 3].map(|()| Vec::new()));
        let finish = |plan: &mut Plan, thread, now: &mut u64, (branch, start): (usize, u64)| {
            let ((.., first, second), id) = (branches[branch], branch as u64);
            plan.op(A, &format!("a{id}"), (thread, start, *now + first), &[100 + id], 200 + id);
            *now += first + 5;
            plan.op(B, &format!("b{id}"), (thread, *now, *now + second), &[200 + id], 300 + id);
            *now += second + 5;
        };
        for (branch, &(thread, is_stolen, ..)) in branches.iter().enumerate() {
            while let Some(earlier) = open[thread].pop_if(|_| !is_stolen) {
                finish(&mut plan, thread, &mut now[thread], earlier);
            }
            open[thread].push((branch, now[thread]));
            now[thread] += 5;
        }
        for (thread, open) in open.into_iter().enumerate() {
            open.into_iter().rev().for_each(|earlier| finish(&mut plan, thread, &mut now[thread], earlier));
        }
        let results = Vec::from_iter(300..300 + branches.len() as u64);
        let graph = plan.op(C, "", (3, 9000, 9010), &results, 1).graph(Query::default());

        let count = branches.len();
        prop_assert_eq!(blocks(&graph), [json!([count, true, [count, count]])]);
        for (branch, &(thread, _, first, second)) in branches.iter().enumerate() {
            let time = |name: String| items(&graph, "nodes").find(|node| node["name"] == name).unwrap()["duration_ns"].as_u64();
            // It keeps the two pauses after the operators of a branch that was stolen in it.
            let next = branches[branch + 1..].iter().find(|next| next.0 == thread);
            let pauses = if next.is_some_and(|next| next.1) { 15 } else { 5 };
            prop_assert_eq!([time(format!("a{branch}")), time(format!("b{branch}"))], [Some(first + pauses), Some(second)]);
        }
    }
}
