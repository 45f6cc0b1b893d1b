//! `dag-dot`: the picture, for Graphviz to lay out.

use std::fmt::Write;

use super::picture::{Border, Form, Picture, block_label};
use super::svg::CRITICAL;
use crate::text::escape::printable;

/// Lines as one quoted string. Graphviz reads both backslashes and entities in those.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let escaped = |line: &String| {
        printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

fn appearance(form: &Form, border: Border) -> String {
    let border = match border {
        Border::Plain => "",
        Border::Outlined => " peripheries=2",
        Border::Dashed => r#" style="filled,dashed""#,
    };
    format!("shape={}{border}", form.name)
}

pub(super) fn render(picture: &Picture) -> String {
    let mut out = format!(
        "digraph {{\n  rankdir=LR labelloc=t fontname=Helvetica label={}\n  \
         node [style=filled fontname=Helvetica fontsize=11]\n  edge [color=gray45 fontname=Helvetica fontsize=9]\n",
        quoted([&picture.title].into_iter().chain(&picture.remarks)),
    );
    let mut members = vec![String::new(); picture.blocks.len()];
    for (place, node) in picture.nodes.iter().enumerate() {
        let (fill, ink) = picture.scale.colours(node.value);
        let stress = if node.is_critical {
            format!(r#" color="{CRITICAL}" penwidth=2"#)
        } else {
            String::new()
        };
        let (label, tooltip, appearance) =
            (quoted(&node.lines), quoted([&node.tooltip]), appearance(node.form, node.border));
        _ = writeln!(
            out,
            r##"  n{place} [label={label} tooltip={tooltip} {appearance} fillcolor="#{fill:x}" fontcolor={ink}{stress}]"##
        );
        node.block.iter().for_each(|block| _ = write!(members[*block], " n{place}"));
    }
    for (place, (block, members)) in picture.blocks.iter().zip(members).enumerate() {
        _ = writeln!(
            out,
            "  subgraph cluster_{place} {{ label={} style=rounded;{members} }}",
            quoted(&block_label(block))
        );
    }
    for edge in &picture.edges {
        let attributes = [
            (!edge.label.is_empty()).then(|| format!("label={}", quoted([&edge.label]))),
            (edge.criticality > 0.0).then(|| {
                format!(r#"color="{CRITICAL}" penwidth={:.1}"#, 1.0 + 2.0 * edge.criticality)
            }),
            edge.is_loop.then(|| r#"style=dashed constraint=false xlabel="↻""#.to_owned()),
        ];
        _ = writeln!(
            out,
            "  n{} -> n{} [{}]",
            edge.from,
            edge.to,
            attributes.into_iter().flatten().collect::<Vec<_>>().join(" ")
        );
    }

    out.push_str("  subgraph cluster_legend {\n    label=Legend\n");
    for (place, (form, border, text)) in picture.legend.iter().enumerate() {
        _ = writeln!(
            out,
            "    legend{place} [label={} {} fillcolor=gray93]",
            quoted([text]),
            appearance(form, *border)
        );
    }
    if let [low, high] = &picture.scale.labels(2)[..] {
        let colours: Vec<_> = (0..=10)
            .map(|step| format!("#{:x}", picture.scale.palette.at(f64::from(step) / 10.0)))
            .collect();
        let text = quoted([&picture.scale.title, &format!("{low} to {high}")]);
        _ = writeln!(out, "    scale_title [label={text} shape=plain style=solid]");
        _ = writeln!(
            out,
            r#"    scale [label="" shape=box style=striped width=1.6 height=0.2 fillcolor="{}"]"#,
            colours.join(":")
        );
    }
    out + "  }\n}\n"
}
