//! What a graph's picture shows, before it is laid out.

use colorous::{Color, Gradient};
use tickscope_core::Nanos;

use crate::analysis::graph::{Block, Unit};
use crate::text::quantity::Bytes;
use crate::write::Clock;
use crate::write::clock::short_count;

/// Each palette's name, and whether it runs from dark to light.
const GRADIENTS: [(&str, Gradient, bool); 8] = [
    ("viridis", colorous::VIRIDIS, true),
    ("magma", colorous::MAGMA, true),
    ("plasma", colorous::PLASMA, true),
    ("cividis", colorous::CIVIDIS, true),
    ("turbo", colorous::TURBO, false),
    ("blues", colorous::BLUES, false),
    ("oranges", colorous::ORANGES, false),
    ("greys", colorous::GREYS, false),
];

/// The name of every palette, the default first.
pub const PALETTES: [&str; GRADIENTS.len()] = {
    let (mut names, mut index) = ([""; GRADIENTS.len()], 0);
    while index < names.len() {
        names[index] = GRADIENTS[index].0;
        index += 1;
    }
    names
};

/// One of [`PALETTES`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Palette(usize);

impl Palette {
    /// The palette of this name.
    pub fn named(name: &str) -> Option<Self> {
        PALETTES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(Self)
    }

    /// From 0 to 1. On a white page, more is darker.
    pub(super) fn at(self, position: f64) -> Color {
        let (_, gradient, is_reversed) = GRADIENTS[self.0];
        gradient.eval_continuous(if is_reversed { 1.0 - position } else { position })
    }
}

/// An outline.
#[derive(Debug)]
pub(super) struct Form {
    /// Graphviz's name for it.
    pub(super) name: &'static str,
    /// Its corners, clockwise: each is -1, 0 or 1 on both axes, and then how far it is set in on each.
    /// None for an ellipse.
    pub(super) corners: &'static [(f64, f64, f64, f64)],
}

/// In the order in which operator types get them. The last is for all the rest.
#[rustfmt::skip]
pub(super) static FORMS: [Form; 10] = [
    Form { name: "hexagon", corners: &[(-1., -1., 9., 0.), (1., -1., 9., 0.), (1., 0., 0., 0.), (1., 1., 9., 0.), (-1., 1., 9., 0.), (-1., 0., 0., 0.)] },
    Form { name: "ellipse", corners: &[] },
    Form { name: "parallelogram", corners: &[(-1., -1., 9., 0.), (1., -1., 0., 0.), (1., 1., 9., 0.), (-1., 1., 0., 0.)] },
    Form { name: "trapezium", corners: &[(-1., -1., 9., 0.), (1., -1., 9., 0.), (1., 1., 0., 0.), (-1., 1., 0., 0.)] },
    Form { name: "invtrapezium", corners: &[(-1., -1., 0., 0.), (1., -1., 0., 0.), (1., 1., 9., 0.), (-1., 1., 9., 0.)] },
    Form { name: "octagon", corners: &[(-1., -1., 8., 0.), (1., -1., 8., 0.), (1., -1., 0., 8.), (1., 1., 0., 8.), (1., 1., 8., 0.), (-1., 1., 8., 0.), (-1., 1., 0., 8.), (-1., -1., 0., 8.)] },
    Form { name: "house", corners: &[(-1., -1., 0., 6.), (0., -1., 0., -3.), (1., -1., 0., 6.), (1., 1., 0., 0.), (-1., 1., 0., 0.)] },
    Form { name: "invhouse", corners: &[(-1., -1., 0., 0.), (1., -1., 0., 0.), (1., 1., 0., 6.), (0., 1., 0., -3.), (-1., 1., 0., 6.)] },
    Form { name: "cds", corners: &[(-1., -1., 0., 0.), (1., -1., 9., 0.), (1., 0., 0., 0.), (1., 1., 9., 0.), (-1., 1., 0., 0.)] },
    Form { name: "box", corners: &[(-1., -1., 0., 0.), (1., -1., 0., 0.), (1., 1., 0., 0.), (-1., 1., 0., 0.)] },
];

pub(super) static BOX: &Form = &FORMS[FORMS.len() - 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Border {
    Plain,
    /// It has a constant input.
    Outlined,
    /// It is no operator of the graph.
    Dashed,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) lines: Vec<String>,
    pub(super) tooltip: String,
    pub(super) form: &'static Form,
    pub(super) border: Border,
    pub(super) value: Option<f64>,
    pub(super) block: Option<usize>,
    pub(super) is_critical: bool,
}

#[derive(Debug)]
pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) label: String,
    /// The share of its repetitions that are on the critical path.
    pub(super) criticality: f64,
    /// It leads to another repetition of its block, or from a node to itself.
    pub(super) is_loop: bool,
}

/// Colours on a log scale.
#[derive(Debug)]
pub(super) struct Scale {
    pub(super) title: String,
    pub(super) palette: Palette,
    unit: Unit,
    clock: Clock,
    /// The smallest value above zero, and the largest.
    ends: Option<(f64, f64)>,
}

#[derive(Debug)]
pub(super) struct Picture {
    pub(super) title: String,
    /// Lines under the title.
    pub(super) remarks: Vec<String>,
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
    pub(super) blocks: Vec<Block>,
    pub(super) legend: Vec<(&'static Form, Border, String)>,
    pub(super) scale: Scale,
}

impl Scale {
    pub(super) fn new(
        title: String,
        unit: Unit,
        clock: Clock,
        palette: Palette,
        values: impl Iterator<Item = f64>,
    ) -> Self {
        let ends = values.filter(|value| *value > 0.0).map(|value| (value, value));
        Self {
            title,
            palette,
            unit,
            clock,
            ends: ends.reduce(|(min, max), (value, _)| (min.min(value), max.max(value))),
        }
    }

    pub(super) fn show_time(&self, time: Nanos) -> String {
        self.clock.show(time)
    }

    pub(super) fn show(&self, value: f64) -> String {
        let second = if self.clock.is_in_cycles { "Gcyc" } else { "s" };
        match self.unit {
            Unit::Time => self.clock.show(Nanos(value.round() as u64)),
            Unit::Count => short_count(value),
            Unit::Bytes => Bytes(value.round() as u64).to_string(),
            Unit::CountPerSecond => format!("{}/{second}", short_count(value)),
            Unit::BytesPerSecond => format!("{}/{second}", Bytes(value.round() as u64)),
        }
    }

    /// The labels at `count` even steps along the scale; none if no value is above zero.
    pub(super) fn labels(&self, count: usize) -> Vec<String> {
        let label = |(min, max): (f64, f64), step: usize| {
            self.show(min * (max / min).powf(step as f64 / (count - 1) as f64))
        };
        self.ends.iter().flat_map(|ends| (0..count).map(|step| label(*ends, step))).collect()
    }

    /// The colours of a node and of its text. Zero is at the low end, and no value is white.
    pub(super) fn colours(&self, value: Option<f64>) -> (Color, &'static str) {
        let position = |value: f64| match self.ends {
            Some((min, max)) if value > min => (value / min).ln() / (max / min).ln(),
            _ => 0.0,
        };
        let fill = value
            .map_or(Color { r: 255, g: 255, b: 255 }, |value| self.palette.at(position(value)));
        let brightness =
            0.299 * f64::from(fill.r) + 0.587 * f64::from(fill.g) + 0.114 * f64::from(fill.b);
        (fill, if brightness < 135.0 { "white" } else { "black" })
    }
}

/// The lines that head a block.
pub(super) fn block_label(block: &Block) -> Vec<String> {
    let caption = block.is_side_by_side.then(|| "side by side".to_owned());
    [format!("× {}", block.repetitions)].into_iter().chain(caption).collect()
}

/// `text` as a label: one line, and short. The whole of it goes in the tooltip.
pub(super) fn shortened(text: &str) -> String {
    const MAX_CHARACTERS: usize = 32;
    let text = crate::text::escape::printable(text);
    match text.chars().count().checked_sub(MAX_CHARACTERS) {
        None | Some(0) => text.into_owned(),
        // The end of a path says the most.
        Some(excess) => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
    }
}
