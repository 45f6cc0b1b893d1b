//! Random operator graphs, against the slowest and plainest way to work out their figures.

use proptest::prelude::*;
use tickscope_core::SiteId;
use tickscope_core::bytes::Writer;
use tickscope_core::operator::{Operand, end_operands};
use tickscope_core::record::Record;
use tickscope_exporters::ExportOptions;
use tickscope_exporters::output::Format;
use tickscope_exporters::write::graph::Style;

use crate::builder::{A, B, Builder, C, Step, written};

/// The first identity and the extent.
type Identities = (u64, u64);

#[derive(Clone, Debug)]
struct Planned {
    site: SiteId,
    duration: u64,
    inputs: Vec<Identities>,
    output: Identities,
}

fn operators() -> impl Strategy<Value = Vec<Planned>> {
    let identities = || (0..12u64, 1..4u64);
    let one = (0..3usize, 3..100u64, proptest::collection::vec(identities(), 0..4), identities());
    let one = one.prop_map(|(site, duration, inputs, output)| Planned {
        site: [A, B, C][site],
        duration,
        inputs,
        output,
    });
    let some = || proptest::collection::vec(one.clone(), 0..7);
    (some(), some(), 1..5usize, some()).prop_map(|(front, layer, layers, back)| {
        [vec![front], vec![layer; layers], vec![back]].concat().concat()
    })
}

fn capture(operators: &[Planned]) -> Vec<u8> {
    let (mut builder, mut time) = (Builder::new(), 0);
    for Planned { site, duration, inputs, output } in operators {
        let record = |is_output, operands: &[Identities]| {
            let mut out = Writer::new(vec![0; 256].leak());
            operands
                .iter()
                .for_each(|(id, extent)| Operand::covering(*id, *extent, &[2]).encode(&mut out));
            end_operands(&mut out);
            Step::Other(Record::Operands {
                site: *site,
                is_output,
                description: out.into_written(),
            })
        };
        time += 1000;
        builder.run(
            1,
            &[
                (time, Step::Begin(*site)),
                (time + 1, record(false, inputs)),
                (time + 2, record(true, &[*output])),
                (time + duration, Step::End),
            ],
        );
    }
    builder.bytes
}

/// The longest chain, if the operators took `durations`.
fn longest(edges: &[[usize; 2]], durations: &[u64]) -> u64 {
    let mut ends = durations.to_vec();
    edges.iter().for_each(|&[from, to]| ends[to] = ends[to].max(ends[from] + durations[to]));
    ends.into_iter().max().unwrap_or(0)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn edges_the_critical_path_and_slack_are_right_and_any_graph_is_drawn(operators in operators(), switches: [bool; 4]) {
        let [constants, edge_shapes, output_node, is_unfolded] = switches;
        let style = Style { constants, edge_shapes, output_node, is_unfolded, width: Some(500), ..Style::default() };
        let formats = ["dag-json", "dag-svg"].map(|name| Format::named(name).unwrap());
        let (_, outputs) = written(&capture(&operators), usize::MAX, &formats, ExportOptions { style, ..ExportOptions::default() })?;
        prop_assert!(outputs[1].ends_with("</svg>\n") && !outputs[1].contains("NaN") && !outputs[1].contains("inf"), "{}", outputs[1]);
        let graph: serde_json::Value = serde_json::from_str(&outputs[0])?;

        let overlap = |(a, m): Identities, (b, n): Identities| a < b + n && b < a + m;
        let mut edges = Vec::new();
        for (to, operator) in operators.iter().enumerate() {
            let writer = |input: &Identities| operators[..to].iter().rposition(|earlier| overlap(earlier.output, *input));
            edges.extend(operator.inputs.iter().filter_map(writer).map(|from| [from, to]));
        }
        let found = graph["edges"].as_array().unwrap().iter().map(|edge| ["from", "to"].map(|end| edge[end].as_u64().unwrap() as usize));
        prop_assert_eq!(&found.collect::<Vec<_>>(), &edges);

        let durations: Vec<_> = operators.iter().map(|operator| operator.duration).collect();
        let critical = longest(&edges, &durations);
        prop_assert_eq!(&graph["critical_path_ns"], critical);
        for place in 0..operators.len() {
            let mut longer = durations.clone();
            longer[place] += graph["nodes"][place]["slack_ns"].as_u64().unwrap() + 1;
            prop_assert_eq!(longest(&edges, &longer), critical + 1);
        }
    }
}
