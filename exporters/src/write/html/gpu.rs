//! The report's section on GPUs, with a picture of what each did over time.

use std::collections::BTreeMap;
use std::fmt::Write;

use tickscope_core::Nanos;

use super::name::{name, sentence};
use crate::analysis::Summary;
use crate::analysis::gpu::{CriticalPath, IdleCause, Part};
use crate::analysis::graph::Query;
use crate::model::Catalog;
use crate::text::quantity::Time;
use crate::write::gpu::{Names, Page, Table};

const TOP: usize = 15;
const COLUMNS: usize = 360;
const MAX_DEVICES: usize = 16;
/// Streams are drawn only while there are no more lanes than this.
const MAX_LANES: usize = 20;
/// The class and the name of each colour. The first three are the kinds of work.
const COLOURS: [(&str, &str); 5] = [
    ("compute", "compute"),
    ("communication", "communication"),
    ("memory", "memory"),
    ("host", "waiting for the host"),
    ("other", "latency and other waits"),
];
const HOST: usize = 3;
const OTHER: usize = 4;

/// For each column of a picture, how much of it each colour fills.
struct Strip {
    columns: Vec<[f64; COLOURS.len()]>,
    extent: [Nanos; 2],
}

impl Strip {
    fn new(extent: [Nanos; 2]) -> Self {
        Self { columns: vec![Default::default(); COLUMNS], extent }
    }

    fn add(&mut self, colour: usize, start: Nanos, end: Nanos) {
        let [first, last] = self.extent;
        let place = |time: Nanos| {
            COLUMNS as f64 * time.minus(first).0 as f64 / last.minus(first).0.max(1) as f64
        };
        let (from, to) = (place(start), place(end));
        for column in from as usize..(to.ceil() as usize).min(COLUMNS) {
            self.columns[column][colour] += to.min(column as f64 + 1.0) - from.max(column as f64);
        }
    }

    /// Work that runs at once shares its column.
    fn draw(&self, label: &str, is_stream: bool) -> String {
        let mut paths = COLOURS.map(|_| String::new());
        let heights = Vec::from_iter(self.columns.iter().map(|shares| {
            let (whole, mut below) = (shares.iter().sum::<f64>().max(1.0), 0.0);
            shares.map(|share| {
                below += share;
                (40.0 * below / whole).round() as u32
            })
        }));
        let mut x = 0;
        for alike in heights.chunk_by(PartialEq::eq) {
            let mut bottom = 0;
            for (path, top) in paths.iter_mut().zip(alike[0]) {
                if top > bottom {
                    _ = write!(path, "M{x} {}h{}V{}H{x}", 40 - bottom, alike.len(), 40 - top);
                }
                bottom = top;
            }
            x += alike.len();
        }
        let paths = paths.iter().zip(COLOURS).filter(|(path, _)| !path.is_empty());
        let paths = String::from_iter(
            paths.map(|(path, (class, _))| format!(r#"<path class="{class}" d="{path}"/>"#)),
        );
        let (label, class) = (name(label), if is_stream { r#" class="stream""# } else { "" });
        format!(
            r#"<span{class}>{label}</span><svg{class} viewBox="0 0 {COLUMNS} 40" preserveAspectRatio="none" role="img" aria-label="What {label} did over time">{paths}</svg>"#
        )
    }
}

fn figure(strips: &str, extent: [Nanos; 2]) -> String {
    let [from, to] = extent.map(Time);
    format!(
        r#"<figure class="lanes">{strips}<div class="axis x"><span>{from}</span><span>{to}</span></div></figure>"#
    )
}

fn timeline(names: &Names<'_>) -> String {
    let bands = || names.activity.bands();
    let extent = [bands().map(|it| it.start).min(), bands().map(|it| it.end).max()]
        .map(Option::unwrap_or_default);
    let mut lanes = BTreeMap::new();
    for band in bands() {
        lanes.entry((band.device, None)).or_insert(None::<Strip>);
        lanes.entry((band.device, Some(band.stream))).or_insert(None);
    }
    let has_streams = lanes.len() <= MAX_LANES && lanes.len() > 2;
    lanes.retain(|(_, stream), _| has_streams || stream.is_none());
    lanes
        .values_mut()
        .take(if has_streams { MAX_LANES } else { MAX_DEVICES })
        .for_each(|it| *it = Some(Strip::new(extent)));
    for band in bands() {
        for stream in [None, Some(band.stream)] {
            let Some(Some(strip)) = lanes.get_mut(&(band.device, stream)) else { continue };
            strip.add(band.kind as usize, band.start, band.end);
            if let (None, (gap, cause)) = (stream, band.gap) {
                strip.add(
                    if cause == IdleCause::Host { HOST } else { OTHER },
                    band.start.minus(gap),
                    band.start,
                );
            }
        }
    }
    let strips = lanes.iter().filter_map(|((device, stream), strip)| {
        let label =
            stream.map_or_else(|| names.device(*device), |number| format!("stream {number}"));
        Some(strip.as_ref()?.draw(&label, stream.is_some()))
    });
    let keys = COLOURS.map(|(class, words)| format!(r#"<i class="key {class}"></i> {words}"#));
    format!(
        r#"{}<p class="hint">{}</p>"#,
        figure(&String::from_iter(strips), extent),
        keys.join(" &ensp; ")
    )
}

fn path_picture(path: &CriticalPath) -> String {
    let extent = [path.start, path.start + path.duration];
    let mut strip = Strip::new(extent);
    for stretch in &path.stretches {
        let colour = match stretch.part {
            Part::Work(kind) => kind as usize,
            Part::Host => HOST,
            Part::Latency | Part::Unexplained => OTHER,
        };
        strip.add(colour, stretch.start, stretch.start + stretch.duration);
    }
    figure(&strip.draw("the path", false), extent)
}

fn table(table: &Table) -> String {
    let class = |column: usize| {
        if table.headings[column].starts_with('<') { r#" class="words""# } else { "" }
    };
    let mut out =
        format!(r#"<h3>{}</h3><div class="scroll"><table class="gpu"><thead><tr>"#, table.title);
    for (column, heading) in table.headings.iter().enumerate() {
        _ = write!(out, r#"<th scope="col"{}>{}"#, class(column), heading.trim_start_matches('<'));
    }
    out += "<tbody>";
    for line in table.lines.iter().take(super::limits::MAX_LINES.1) {
        out += "\n<tr>";
        out.extend(
            line.iter()
                .enumerate()
                .map(|(column, cell)| format!("<td{}>{}", class(column), name(cell))),
        );
    }
    let remark = table
        .remark()
        .map(|it| format!(r#"<p class="hint">{it}, which <code>tickscope gpu</code> has</p>"#));
    out + "</table></div>" + &remark.unwrap_or_default()
}

/// Empty if there is no GPU work.
pub(super) fn section(summary: &Summary, catalog: &Catalog) -> String {
    let query = &Query::default();
    let selected = summary
        .gpu
        .as_deref()
        .and_then(|activity| Some((activity, activity.select(query, catalog).ok()?)));
    let Some((activity, selected)) = selected else { return String::new() };
    let names = &Names::new(activity, catalog);
    let page = Page::new(&selected, query, names, TOP);
    let paragraphs = |lines: &[String]| {
        String::from_iter(lines.iter().map(|it| format!("<p>{}</p>", sentence(it))))
    };
    let notes = activity.notes().iter().cloned().chain(activity.notes_on_paths());
    [
        paragraphs(&page.sentences),
        timeline(names),
        page.tables.iter().map(table).collect(),
        paragraphs(&page.path.sentences),
        path_picture(&selected.path),
        table(&page.path.table),
        notes.map(|note| format!(r#"<p class="hint">Note: {}</p>"#, sentence(&note))).collect(),
        "<h3>Kernels and copies</h3>".to_owned(),
    ]
    .concat()
}
