//! The critical path through host and device, for a recording that has GPU work.

use tickscope_core::Nanos;

use super::Style;
use super::picture::{BOX, Border, Edge, FORMS, Node, Picture, Scale, shortened};
use crate::analysis::Summary;
use crate::analysis::gpu::{CriticalPath, Lane, Part, Stretch};
use crate::analysis::graph::{Query, Unit};
use crate::model::Catalog;
use crate::sort::by_key;
use crate::text::escape::printable;
use crate::text::quantity::{Count, Time};
use crate::write::Clock;
use crate::write::gpu::{Names, PathText, path_json};
use crate::write::json::Json;

const LISTED: usize = 15;
/// A box of the picture takes about this part of the path, unless one stretch is longer.
const BOXES: u64 = 16;
/// A turn to the host or to a device is not drawn if it takes less than this part.
const LEAST_TURN: u64 = 100;

pub(super) struct DevicePath<'a> {
    path: CriticalPath,
    names: Names<'a>,
    text: PathText,
}

fn is_on_host(stretch: &Stretch) -> bool {
    matches!(stretch.lane, Lane::Thread(_))
}

fn length(stretches: &[Stretch]) -> Nanos {
    stretches.iter().map(|stretch| stretch.duration).sum()
}

impl<'a> DevicePath<'a> {
    /// `None` if there is no GPU work.
    pub(super) fn new(
        summary: &'a Summary,
        catalog: &'a Catalog,
        query: &Query,
    ) -> Option<Result<Self, String>> {
        let activity = summary.gpu.as_deref()?;
        Some(activity.select(query, catalog).map(|selected| {
            let names = Names::new(activity, catalog);
            Self {
                text: PathText::new(&selected.path, &query.what_if, &names, LISTED),
                path: selected.path,
                names,
            }
        }))
    }

    pub(super) fn subject(&self) -> &str {
        &self.text.subject
    }

    pub(super) fn notes(&self) -> Vec<String> {
        [self.names.activity.notes(), &self.names.activity.notes_on_paths()].concat()
    }

    pub(super) fn text(&self) -> String {
        let sentences =
            String::from_iter(self.text.sentences.iter().map(|it| format!("{}\n", printable(it))));
        format!("{sentences}\n{}", self.text.table.text())
    }

    /// Adds the members of `dag-json`. Its nodes are the stretches of the path.
    pub(super) fn json(&self, out: &mut Vec<u8>) {
        let (stretches, catalog) = (&self.path.stretches, self.names.catalog);
        path_json(out, &self.path, &self.names);
        let is_work = |stretch: &&Stretch| matches!(stretch.part, Part::Host | Part::Work(_));
        out.key("work_ns")
            .integer(stretches.iter().filter(is_work).map(|it| it.duration).sum::<Nanos>().0);
        out.key("critical_path").raw("[");
        (0..stretches.len() as u64).for_each(|order| _ = out.next_item().integer(order));
        out.raw(r#"],"generations":[],"constants":[]"#);
        out.lines("nodes", (0..).zip(stretches), |out, (order, it)| {
            let name = it.row.map_or_else(
                || self.names.on_path(it.part, None),
                |row| catalog[row].name.to_string(),
            );
            out.raw("{")
                .key("order")
                .integer(order)
                .key("name")
                .string(&name)
                .key("op")
                .string(it.part.name());
            out.key("start_ns").integer(it.start.0).key("duration_ns").integer(it.duration.0);
            out.key("lane").string(&self.names.lane(it.lane)).raw("}");
        });
        out.lines("edges", 1..stretches.len() as u64, |out, to| {
            out.raw("{").key("from").integer(to - 1).key("to").integer(to).raw("}");
        });
    }

    /// The path in pieces that are few enough to draw. A long stretch, or a turn, starts a new one.
    fn pieces(&self) -> Vec<&[Stretch]> {
        let (stretches, whole) = (&self.path.stretches[..], self.path.duration.0);
        let (mut starts, mut place, mut taken, mut side) = (Vec::new(), 0, 0, None);
        for turn in stretches.chunk_by(|one, other| is_on_host(one) == is_on_host(other)) {
            let is_drawn = length(turn).0 > whole / LEAST_TURN;
            let mut is_new = is_drawn
                && side.replace(is_on_host(&turn[0])).is_some_and(|it| it != is_on_host(&turn[0]));
            for stretch in turn {
                let is_long = stretch.duration.0 > whole / (2 * BOXES);
                if place == 0 || std::mem::take(&mut is_new) || is_long || taken > whole / BOXES {
                    starts.push(place);
                    taken = 0;
                }
                taken = if is_long { u64::MAX } else { taken + stretch.duration.0 };
                place += 1;
            }
        }
        starts.push(stretches.len());
        starts.windows(2).map(|pair| &stretches[pair[0]..pair[1]]).collect()
    }

    fn node(&self, piece: &[Stretch]) -> Option<Node> {
        let mut times = rustc_hash::FxHashMap::<_, (Nanos, &Stretch)>::default();
        piece.iter().for_each(|it| {
            times.entry((it.part, it.row)).or_insert((Nanos::ZERO, it)).0 += it.duration
        });
        let others = times.len() as u64 - 1;
        let (_, (most, main)) = by_key(times).into_iter().max_by_key(|(_, (time, _))| *time)?;
        let (name, time) = (self.names.on_path(main.part, main.row), length(piece));
        let others = (others > 0)
            .then(|| format!("{}, and {}", Time(most), Count(others, "other", "others")));
        let figures = others.into_iter().chain([format!(
            "{} on {}",
            Time(time),
            shortened(&self.names.lane(main.lane))
        )]);
        let figures = Vec::from_iter(figures);
        Some(Node {
            tooltip: format!("{name}: {}", figures.join("; ")),
            lines: [crate::text::escape::abridged(&printable(&name), 34)]
                .into_iter()
                .chain(figures)
                .collect(),
            form: if is_on_host(main) { BOX } else { &FORMS[0] },
            border: Border::Plain,
            value: Some(time.0 as f64),
            block: None,
            is_critical: true,
        })
    }

    pub(super) fn picture(&self, style: &Style, clock: Clock) -> Picture {
        let nodes = Vec::from_iter(self.pieces().into_iter().filter_map(|piece| self.node(piece)));
        let edge =
            |to| Edge { from: to - 1, to, label: String::new(), criticality: 1.0, is_loop: false };
        let values = nodes.iter().filter_map(|node| node.value);
        Picture {
            title: String::new(),
            remarks: self.text.sentences.clone(),
            edges: (1..nodes.len()).map(edge).collect(),
            blocks: Vec::new(),
            legend: vec![
                (BOX, Border::Plain, "host".to_owned()),
                (&FORMS[0], Border::Plain, "GPU".to_owned()),
            ],
            scale: Scale::new(
                "time (log scale)".to_owned(),
                Unit::Time,
                clock,
                style.palette,
                values,
            ),
            nodes,
        }
    }
}
