//! One quantity's picture: for each detector, a ratio, a scatter and an overlay plot.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::side::Pair;
use crate::arguments::{Cut, Plots};
use crate::digi::Detector;
use crate::quantity::is_drawable;

/// Stands for a channel that one side lacks.
const ABSENT: f64 = -99.0;
const RATIO_AXIS: Axis = Axis { range: -0.2..2.2, bins: 1000 };
const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
const FONT: &str = "sans-serif";

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, Y>>;

struct Axis {
    range: Range<f64>,
    bins: usize,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>, bins: usize) -> Self {
        let drawable = values.filter(|value| value.abs() < 1e29);
        let extent = drawable.fold(None, |extent, value| {
            let (min, max) = extent.unwrap_or((value, value));
            Some((value.min(min), value.max(max)))
        });
        let (min, max) = extent.unwrap_or_default();
        let margin = if is_drawable(&(min..max)) { 0.0 } else { (min.abs() * 0.01).max(1.0) };
        Self { range: min - margin..max + margin, bins }
    }

    fn bin(&self, value: f64) -> Option<usize> {
        let position = (value - self.range.start) / (self.range.end - self.range.start);
        (0.0..=1.0)
            .contains(&position)
            .then(|| ((position * self.bins as f64) as usize).min(self.bins - 1))
    }

    fn edge(&self, bin: usize) -> f64 {
        self.range.start + (self.range.end - self.range.start) * bin as f64 / self.bins as f64
    }

    /// The entries of each bin, and how many values fall in none.
    fn count(&self, values: impl Iterator<Item = f64>) -> (Vec<f64>, usize) {
        let (mut counts, mut outside) = (vec![0.0; self.bins], 0);
        values.for_each(|value| match self.bin(value) {
            Some(bin) => counts[bin] += 1.0,
            None => outside += 1,
        });
        (counts, outside)
    }

    fn outline(&self, heights: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
        heights
            .enumerate()
            .flat_map(|(bin, height)| [(self.edge(bin), height), (self.edge(bin + 1), height)])
            .collect()
    }
}

impl Cut {
    fn keeps(self, value: f64) -> bool {
        match self {
            Self::None => true,
            Self::Positive => value > 0.0,
            Self::Present => value != ABSENT,
        }
    }
}

/// The end of a long path, which is what tells two files apart.
fn shorten(name: &str) -> String {
    const LETTERS: usize = 24;
    let skipped = name.chars().count().saturating_sub(LETTERS);
    (skipped > 0).then_some('…').into_iter().chain(name.chars().skip(skipped)).collect()
}

pub fn draw(plots: &Plots, quantity: &str, names: [&str; 2], pairs: &[Vec<Pair>; 2]) -> Result<()> {
    let Some(folder) = &plots.folder else { return Ok(()) };
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (1380, 780)).into_drawing_area();
        page.fill(&WHITE)?;
        let areas = page.split_evenly((2, 3));
        for ((detector, pairs), areas) in Detector::ALL.iter().zip(pairs).zip(areas.chunks(3)) {
            let pairs: Vec<_> =
                pairs.iter().map(|pair| pair.map(|value| value.unwrap_or(ABSENT))).collect();
            let kept = pairs.iter().flatten().copied().filter(|value| plots.cut.keeps(*value));
            let bins = plots.bins.into();
            let axis = plots
                .range
                .clone()
                .map_or_else(|| Axis::around(kept, bins), |range| Axis { range, bins });
            let title = format!("{} {quantity}", detector.name());
            let row =
                Row { title, quantity, names: names.map(shorten), pairs, cut: plots.cut, axis };
            row.ratio(&areas[0])?;
            row.scatter(&areas[1])?;
            row.overlay(&areas[2])?;
        }
        page.present()?;
    }
    let path = folder.join(format!("{quantity}.svg"));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&path, svg))
        .with_context(|| format!("cannot write to {}", path.display()))
}

struct Row<'a> {
    title: String,
    quantity: &'a str,
    names: [String; 2],
    pairs: Vec<[f64; 2]>,
    cut: Cut,
    axis: Axis,
}

impl Row<'_> {
    fn cut_on_reference(&self) -> impl Iterator<Item = &[f64; 2]> + Clone {
        self.pairs.iter().filter(|[reference, _]| self.cut.keeps(*reference))
    }

    fn chart<'a, 'b, Y>(
        &self,
        area: &'a Area<'b>,
        entries: [usize; 2],
        labels: [&str; 2],
        x: &Axis,
        y: Y,
    ) -> Result<Chart<'a, 'b, Y::CoordDescType>>
    where
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let caption =
            format!("{}: {} drawn, {} outside", self.title, entries[0] - entries[1], entries[1]);
        let mut chart = ChartBuilder::on(area)
            .caption(caption, (FONT, 19))
            .margin(14)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(72)
            .build_cartesian_2d(x.range.clone(), y)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&tick_label)
            .y_label_formatter(&tick_label)
            .label_style((FONT, 16))
            .x_desc(labels[0])
            .y_desc(labels[1])
            .draw()?;
        Ok(chart)
    }

    fn ratio(&self, area: &Area) -> Result<()> {
        let ratios = self
            .cut_on_reference()
            .map(|[reference, other]| if reference == other { 1.0 } else { other / reference });
        let (counts, outside) = RATIO_AXIS.count(ratios.clone());
        let entries = ratios.count();
        let drawn = (entries - outside).max(1) as f64;
        let (floor, label) =
            (0.5 / drawn.max(10.0), format!("{} / {}", self.names[1], self.names[0]));
        let mut chart = self.chart(
            area,
            [entries, outside],
            [&label, "share"],
            &RATIO_AXIS,
            (floor..2.0).log_scale(),
        )?;
        let shares = counts.iter().map(|count| (count / drawn).max(floor));
        chart
            .draw_series(LineSeries::new(RATIO_AXIS.outline(shares), COLOURS[0].stroke_width(2)))?;
        Ok(())
    }

    fn scatter(&self, area: &Area) -> Result<()> {
        let (axis, mut cells) = (&self.axis, BTreeMap::<_, usize>::new());
        for [reference, other] in self.cut_on_reference() {
            *cells.entry(axis.bin(*reference).zip(axis.bin(*other))).or_default() += 1;
        }
        let entries = [self.cut_on_reference().count(), cells.remove(&None).unwrap_or(0)];
        let mut chart =
            self.chart(area, entries, [&self.names[0], &self.names[1]], axis, axis.range.clone())?;
        chart.draw_series(LineSeries::new(
            [axis.range.start, axis.range.end].map(|end| (end, end)),
            BLACK.mix(0.2),
        ))?;
        let most = cells.values().max().map_or(0.0, |most| (*most as f64).ln()).max(1.0);
        chart.draw_series(cells.into_iter().filter_map(|(cell, count)| {
            let (x, y) = cell?;
            let corners = [(axis.edge(x), axis.edge(y)), (axis.edge(x + 1), axis.edge(y + 1))];
            Some(Rectangle::new(
                corners,
                COLOURS[0].mix(0.45 + 0.55 * (count as f64).ln() / most).filled(),
            ))
        }))?;
        Ok(())
    }

    fn overlay(&self, area: &Area) -> Result<()> {
        const FLOOR: f64 = 0.5;
        let values = |side: usize| {
            self.pairs.iter().map(move |pair| pair[side]).filter(|value| self.cut.keeps(*value))
        };
        let counted = [0, 1].map(|side| self.axis.count(values(side)));
        let most = counted.iter().flat_map(|(counts, _)| counts).copied().fold(1.0, f64::max);
        let entries = [values(0).chain(values(1)).count(), counted[0].1 + counted[1].1];
        let mut chart = self.chart(
            area,
            entries,
            [self.quantity, "entries"],
            &self.axis,
            (FLOOR..most * 10.0).log_scale(),
        )?;
        for (side, (counts, _)) in counted.iter().enumerate() {
            // The reference is wider, so that it shows where the two coincide.
            let style = COLOURS[side].stroke_width([4, 2][side]);
            let outline = self.axis.outline(counts.iter().map(|count| count.max(FLOOR)));
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style);
            chart
                .draw_series(LineSeries::new(outline, style))?
                .label(&self.names[side])
                .legend(sample);
        }
        Ok(chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font((FONT, 16))
            .draw()?)
    }
}

fn tick_label(value: &f64) -> String {
    // Ten digits hide the rounding errors of the steps between ticks.
    let rounded: f64 = format!("{value:.9e}").parse().unwrap_or(*value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}
