//! `dag-json`. Edges name their nodes by order number. Every node is listed, whether or not it is in a block.

use tickscope_core::value::{Number, Stored};

use super::calls::CallGraph;
use super::drawing::{Content, Drawing};
use super::gains::CORE_ASSUMPTIONS;
use crate::analysis::graph::{Graph, Node, Source, bytes_of};
use crate::write::json::Json;

fn integers(out: &mut Vec<u8>, key: &str, values: impl IntoIterator<Item = usize>) {
    out.key(key).raw("[");
    values.into_iter().for_each(|value| _ = out.next_item().integer(value as u64));
    out.raw("]");
}

fn node(out: &mut Vec<u8>, node: &Node<'_>, graph: &Graph<'_>) {
    let operator = node.operator;
    out.raw("{")
        .key("order")
        .integer(node.order as u64)
        .key("name")
        .string(node.name)
        .key("op")
        .string(node.op);
    out.key("start_ns").integer(operator.start.0).key("duration_ns").integer(node.duration.0);
    out.key("slack_ns").integer(node.slack.0).key("generation").integer(node.generation as u64);
    out.key("threads").integer(operator.tracks.len() as u64);
    node.frames.iter().for_each(|frames| _ = out.key("frames").integer(*frames));
    if node.is_stolen {
        out.key("stolen").value(Stored::Bool(true));
    }
    operator
        .output
        .iter()
        .for_each(|output| integers(out, "shape", output.shape().iter().copied()));
    let per_second = |out: &mut Vec<u8>, key: &str, amount: f64| {
        if node.measured.0 > 0 {
            out.key(key).number(Number::Float(amount * 1e9 / node.measured.0 as f64));
        }
    };
    for (key, rate, figure) in [
        ("bytes", "bytes_per_second", operator.bytes),
        ("flops", "flops_per_second", operator.flops),
    ] {
        figure
            .iter()
            .for_each(|figure| per_second(out.key(key).integer(*figure), rate, *figure as f64));
    }
    if !operator.events.is_empty() {
        out.key("events").raw("{");
        for event in &operator.events {
            out.key(&event.name).raw("{").key("count").integer(event.count);
            if let Some(each) = bytes_of(event, graph.query) {
                let bytes = event.count.saturating_mul(each);
                per_second(out.key("bytes").integer(bytes), "bytes_per_second", bytes as f64);
                out.key("thread_bytes_per_second")
                    .number(Number::Float(event.summed_rate * each as f64));
            }
            out.raw("}");
        }
        out.raw("}");
    }
    out.raw("}");
}

fn on_cores(out: &mut Vec<u8>, graph: &Graph<'_>) {
    out.lines("cores", &graph.on_cores, |out, on| {
        out.raw("{").key("cores").integer(on.cores as u64).key("time_ns").integer(on.time.0);
        out.key("speed_up").number(Number::Float(on.speed_up));
        on.what_if.iter().for_each(|time| _ = out.key("what_if_ns").integer(time.0));
        out.raw("}");
    });
    out.key("cores_assumptions").string(&CORE_ASSUMPTIONS.join(" "));
}

fn blocks(out: &mut Vec<u8>, graph: &Graph<'_>) {
    let blocks = graph.folding.blocks.iter().zip(graph.folding.contents());
    out.lines("blocks", blocks, |out, (block, contents)| {
        out.raw("{").key("repetitions").integer(block.repetitions as u64);
        out.key("side_by_side").value(Stored::Bool(block.is_side_by_side));
        out.lines("nodes", contents, |out, twins| {
            out.raw("{").key("branches").integer(twins.branches as u64);
            integers(out, "orders", twins.places.iter().map(|place| graph.nodes[*place].order));
            out.raw("}");
        });
        out.raw("}");
    });
}

fn operators(out: &mut Vec<u8>, graph: &Graph<'_>) {
    graph.frame.iter().for_each(|frame| _ = out.key("frame").integer(frame.number));
    out.key("work_ns").integer(graph.work.0).key("critical_path_ns").integer(graph.critical_time.0);
    out.key("parallelism").number(Number::Float(graph.parallelism()));
    if let Some((work, critical_path)) = graph.what_if {
        out.key("what_if")
            .raw("{")
            .key("work_ns")
            .integer(work.0)
            .key("critical_path_ns")
            .integer(critical_path.0)
            .raw("}");
    }
    graph.sample.iter().for_each(|sample| _ = out.key("median_of_frames").integer(sample.used));
    graph.edge_basis.iter().for_each(|basis| _ = out.key("edges_rest_on").string(basis.name()));
    if !graph.on_cores.is_empty() {
        on_cores(out, graph);
    }
    blocks(out, graph);
    integers(out, "generations", graph.generations.iter().copied());
    integers(
        out,
        "critical_path",
        graph.critical_path.iter().map(|place| graph.nodes[*place].order),
    );
    out.lines("types", &graph.types, |out, total| {
        out.raw("{")
            .key("op")
            .string(total.op)
            .key("count")
            .integer(total.count)
            .key("total_ns")
            .integer(total.total.0);
        out.key("on_critical_path_ns").integer(total.on_critical_path.0);
        total
            .critical_path_if_doubled
            .iter()
            .for_each(|time| _ = out.key("critical_path_if_twice_as_fast_ns").integer(time.0));
        out.raw("}");
    });
    out.lines("nodes", &graph.nodes, |out, one| node(out, one, graph));

    let inputs = || {
        graph
            .nodes
            .iter()
            .flat_map(|node| node.inputs().map(|(source, input)| (source, node.order, input)))
    };
    for (key, is_inside) in [("edges", true), ("outside_edges", false)] {
        let edges = inputs().filter_map(|(source, to, input)| match (source, is_inside) {
            (Source::Node(place), true) => Some((graph.nodes[place].order, to, input)),
            (Source::Outside(order), false) => Some((order, to, input)),
            _ => None,
        });
        out.lines(key, edges, |out, (from, to, input)| {
            out.raw("{").key("from").integer(from as u64).key("to").integer(to as u64);
            integers(out, "shape", input.shape.iter().copied());
            out.raw("}");
        });
    }
    let mut readers = vec![Vec::new(); graph.constants.len()];
    for (source, order, _) in inputs() {
        if let Source::Constant(place) = source {
            readers[place].push(order);
        }
    }
    out.lines("constants", graph.constants.iter().zip(readers), |out, (constant, readers)| {
        // As text, because an address is past what a double holds exactly.
        out.raw("{").key("id").string(&format!("{:#x}", constant.identity));
        integers(out, "shape", constant.shape.iter().copied());
        integers(out, "to", readers);
        out.raw("}");
    });
}

fn calls(out: &mut Vec<u8>, graph: &CallGraph<'_>) {
    out.key("call_graph").raw("{");
    out.lines("nodes", &graph.rows, |out, callee| {
        out.raw("{").key("domain").string(&callee.row.domain).key("name").string(&callee.row.name);
        out.key("count")
            .integer(callee.count)
            .key("total_ns")
            .integer(callee.total.0)
            .key("self_ns")
            .integer(callee.own.0)
            .raw("}");
    });
    out.lines("edges", &graph.calls, |out, ((from, to), (count, time))| {
        out.raw("{").key("from").integer(*from as u64).key("to").integer(*to as u64);
        out.key("count").integer(*count).key("total_ns").integer(time.0).raw("}");
    });
    out.raw("}");
}

pub(super) fn render(drawing: &Drawing<'_>) -> Vec<u8> {
    let mut bytes = b"{".to_vec();
    match &drawing.content {
        Content::Operators(graph) => operators(&mut bytes, graph),
        Content::Device(path, graph) => {
            path.json(&mut bytes);
            calls(&mut bytes, graph);
        }
        Content::Calls(graph) => {
            bytes.raw(r#""work_ns":0,"critical_path_ns":0,"generations":[],"nodes":[],"edges":[],"constants":[]"#);
            calls(&mut bytes, graph);
        }
    }
    let out = bytes
        .key("in_cycles")
        .value(Stored::Bool(drawing.clock.is_in_cycles))
        .raw(",\n\"health\":{");
    drawing
        .summary
        .health
        .figures()
        .into_iter()
        .for_each(|(key, figure)| _ = out.key(key).integer(figure));
    out.lines("notes", drawing.notes(), |out, note| _ = out.string(&note)).raw("}}\n");
    bytes
}
