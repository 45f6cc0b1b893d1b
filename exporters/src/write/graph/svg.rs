//! `dag-svg`. A long graph goes on in further rows, as text does; a number joins each edge that is cut.

use std::fmt::Write;

use super::layout::{Area, LINE_HEIGHT, Layout, lay_out, text_width};
use super::picture::{Border, Edge, Form, Picture, block_label};
use crate::sort::OrderBy;
use crate::text::escape::markup;

const DEFAULT_WIDTH: u32 = 1800;
const MARGIN: f64 = 26.0;
const MIN_PAGE_WIDTH: f64 = 760.0;
/// Room for the label of a block, and for each further line of it.
const BLOCK_HEADING: f64 = 20.0;
const BLOCK_CAPTION: f64 = 12.0;
/// How far each sheet behind a block of branches sticks out.
const SHEET_OFFSET: f64 = 3.0;
pub(super) const CRITICAL: &str = "#d7191c";

fn outline(
    out: &mut String,
    form: &Form,
    area: Area,
    fill: &str,
    border: Border,
    is_critical: bool,
) {
    let ((x, y), width, height) =
        (area.centre(), (area.right - area.left) / 2.0, (area.bottom - area.top) / 2.0);
    // A legend's shapes are small, and their corners with them.
    let inset = (height / 14.0).min(1.0);
    let draw = |out: &mut String, grown: f64, paint: &str| {
        let (width, height) = (width + grown, height + grown);
        let corner = |&(side, end, in_x, in_y): &(f64, f64, f64, f64)| {
            format!(
                "{:.1},{:.1}",
                x + side * (width - inset * in_x),
                y + end * (height - inset * in_y)
            )
        };
        _ = match form.corners {
            [] => write!(
                out,
                r#"<rect x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="{height:.1}" {paint}/>"#,
                x - width,
                y - height,
                2.0 * width,
                2.0 * height
            ),
            corners => write!(
                out,
                r#"<polygon points="{}" {paint}/>"#,
                corners.iter().map(corner).collect::<Vec<_>>().join(" ")
            ),
        };
    };
    if border == Border::Outlined {
        draw(out, 3.0 * inset.max(0.8), r#"fill="white" stroke="black" stroke-width="1.2""#);
    }
    let stroke = match (is_critical, border) {
        (true, _) => format!(r#"stroke="{CRITICAL}" stroke-width="2""#),
        (_, Border::Dashed) => r##"stroke="#777" stroke-dasharray="3 2""##.to_owned(),
        _ => r##"stroke="#555""##.to_owned(),
    };
    draw(out, 0.0, &format!(r#"fill="{fill}" {stroke}"#));
}

fn label(out: &mut String, (x, y): (f64, f64), attributes: &str, text: &str) {
    _ = write!(out, r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, markup(text));
}

/// Draws the title, the legend and the colour bar, and gives their height.
fn heading(out: &mut String, picture: &Picture, width: f64) -> f64 {
    label(out, (MARGIN, 28.0), r#"font-size="17" font-weight="bold""#, &picture.title);
    let mut y = 32.0;
    for remark in &picture.remarks {
        let mut lines = String::new();
        crate::write::wrap(&mut lines, remark, ((width - 2.0 * MARGIN) / 6.6) as usize);
        for line in lines.lines() {
            y += 16.0;
            label(out, (MARGIN, y), r#"font-size="12""#, line.trim_start());
        }
    }
    let (mut x, mut y) = (MARGIN, y + 24.0);
    let mut place = |needed: f64| {
        if x + needed > width - MARGIN {
            (x, y) = (MARGIN, y + 26.0);
        }
        x += needed + 14.0;
        (x - needed - 14.0, y)
    };
    for (form, border, text) in &picture.legend {
        let (x, y) = place(33.0 + text_width(text));
        outline(out, form, Area::around((x + 13.0, y), (26.0, 15.0)), "#eee", *border, false);
        label(out, (x + 33.0, y + 4.0), "", text);
    }
    if !picture.legend.is_empty() {
        let (x, y) = place(33.0 + text_width("critical path"));
        _ = write!(out, r#"<path d="M{x:.1} {y:.1}h26" stroke="{CRITICAL}" stroke-width="3"/>"#);
        label(out, (x + 33.0, y + 4.0), "", "critical path");
    }
    let (scale, labels) = (&picture.scale, picture.scale.labels(5));
    if !labels.is_empty() {
        const BAR: f64 = 280.0;
        let before = text_width(&scale.title) + 12.0;
        let (x, y) = place(before + BAR + 20.0);
        label(out, (x, y + 4.0), "", &scale.title);
        out.push_str(r#"<linearGradient id="scale">"#);
        for step in (0..=10).map(|step| f64::from(step) / 10.0) {
            _ = write!(
                out,
                r##"<stop offset="{step}" stop-color="#{:x}"/>"##,
                scale.palette.at(step)
            );
        }
        _ = write!(
            out,
            r#"</linearGradient><rect x="{:.1}" y="{:.1}" width="{BAR}" height="11" fill="url(#scale)"/>"#,
            x + before,
            y - 6.0
        );
        for (step, text) in labels.iter().enumerate() {
            label(
                out,
                (x + before + BAR * step as f64 / 4.0, y + 17.0),
                r#"text-anchor="middle" font-size="9.5""#,
                text,
            );
        }
    }
    y + 30.0
}

/// Where each row starts and ends: between columns, with rows about equally long.
fn rows(layout: &Layout, max_width: f64) -> Vec<(f64, f64)> {
    let all = || layout.nodes.iter().chain(&layout.blocks);
    let Some(left) = all().map(|area| area.left - 6.0).reduce(f64::min) else { return Vec::new() };
    let right = all().map(|area| area.right + 6.0).fold(left, f64::max);
    let mut areas = layout.nodes.clone();
    areas.order_by(|one, other| one.left.total_cmp(&other.left));
    let (mut gaps, mut reached) = (Vec::new(), areas[0].right);
    for area in areas {
        // Just before a column, past any labels of the edges that lead to it.
        gaps.extend((area.left > reached).then_some(area.left - 14.0));
        reached = reached.max(area.right);
    }
    let (mut rows, mut start) = (Vec::new(), left);
    while right - start > max_width {
        let even = (right - start) / ((right - start) / (0.94 * max_width)).ceil();
        let later = || gaps.iter().copied().filter(|gap| *gap > start);
        let fitting = later().filter(|gap| gap - start <= max_width);
        let best = fitting.min_by(|one, other| {
            (one - start - even).abs().total_cmp(&(other - start - even).abs())
        });
        let Some(end) = best.or(later().next()) else { break };
        rows.push((std::mem::replace(&mut start, end), end));
    }
    rows.push((start, right));
    rows
}

/// The part of a line that lies between `left` and `right`.
fn clipped(points: &[(f64, f64)], (left, right): (f64, f64)) -> Vec<(f64, f64)> {
    let mut kept: Vec<(f64, f64)> = Vec::new();
    for pair in points
        .windows(2)
        .filter(|pair| pair[0].0.max(pair[1].0) > left && pair[0].0.min(pair[1].0) < right)
    {
        let ((x0, y0), (x1, y1)) = (pair[0], pair[1]);
        let within = |x: f64, y| match x.clamp(left, right) {
            inside if inside == x => (x, y),
            edge => (edge, y0 + (y1 - y0) * (edge - x0) / (x1 - x0)),
        };
        kept.extend([within(x0, y0), within(x1, y1)]);
    }
    kept.dedup();
    kept
}

fn edge_line(out: &mut String, edge: &Edge, points: &[(f64, f64)], has_head: bool) {
    let [(x, y), rest @ ..] = points else { return };
    _ = write!(out, r#"<path d="M{x:.1} {y:.1}"#);
    for (index, (x, y)) in rest.iter().enumerate() {
        // Each corner is rounded off, up to the middle of the next stretch.
        _ = match rest.get(index + 1) {
            Some((next_x, next_y)) => {
                write!(out, "Q{x:.1} {y:.1} {:.1} {:.1}", (x + next_x) / 2.0, (y + next_y) / 2.0)
            }
            None => write!(out, "L{x:.1} {y:.1}"),
        };
    }
    let (colour, marker) =
        if edge.criticality > 0.0 { (CRITICAL, "critical") } else { ("#777", "plain") };
    let head = if has_head { format!(r#" marker-end="url(#{marker})""#) } else { String::new() };
    _ = writeln!(
        out,
        r#"" fill="none" stroke="{colour}" stroke-width="{:.1}"{head}/>"#,
        1.0 + 2.0 * edge.criticality
    );
}

struct Page<'a> {
    picture: &'a Picture,
    layout: Layout,
    /// The number of each edge that has been cut.
    cuts: Vec<Option<usize>>,
}

impl Page<'_> {
    /// Draws a row in the layout's own coordinates, and gives its top and bottom.
    fn row(&mut self, out: &mut String, (left, right): (f64, f64)) -> (f64, f64) {
        let Self { picture, layout, cuts } = self;
        let (mut top, mut bottom, mut front) = (f64::MAX, f64::MIN, String::new());
        let mut covers = |from: f64, to: f64| (top, bottom) = (top.min(from), bottom.max(to));
        let is_here = |x: f64| (left..right).contains(&x);
        for (place, (edge, route)) in picture.edges.iter().zip(&layout.edges).enumerate() {
            let points = clipped(&route.points, (left, right));
            points.iter().for_each(|(_, y)| covers(y - 8.0, y + 8.0));
            edge_line(
                &mut front,
                edge,
                &points,
                route.points.last().is_some_and(|(x, _)| is_here(*x)),
            );
            for &(x, y) in [points.first(), points.last()]
                .into_iter()
                .flatten()
                .filter(|(x, _)| *x == left || *x == right)
            {
                let next = cuts.iter().flatten().count() + 1;
                let (shift, anchor) = if x == left { (-3.0, "end") } else { (3.0, "start") };
                let number = cuts[place].get_or_insert(next).to_string();
                label(
                    &mut front,
                    (x + shift, y + 3.0),
                    &format!(r##"text-anchor="{anchor}" fill="#555" font-size="9""##),
                    &number,
                );
            }
            if let Some((x, y)) = route.label.filter(|(x, _)| is_here(*x) && !edge.label.is_empty())
            {
                covers(y - 8.0, y + 8.0);
                label(
                    &mut front,
                    (x, y + 3.0),
                    r##"text-anchor="middle" fill="#444" font-size="9.5""##,
                    &edge.label,
                );
            }
        }
        for (place, (node, area)) in picture
            .nodes
            .iter()
            .zip(&layout.nodes)
            .enumerate()
            .filter(|(_, (_, area))| is_here(area.centre().0))
        {
            covers(area.top - 8.0, area.bottom + 8.0);
            let ((fill, ink), (x, _)) = (picture.scale.colours(node.value), area.centre());
            _ = write!(
                front,
                r#"<g class="node" fill="{ink}" text-anchor="middle"><title>{}</title>"#,
                markup(&node.tooltip)
            );
            outline(
                &mut front,
                node.form,
                *area,
                &format!("#{fill:x}"),
                node.border,
                node.is_critical,
            );
            for (index, line) in node.lines.iter().enumerate() {
                label(
                    &mut front,
                    (x, area.top + 14.5 + LINE_HEIGHT * index as f64),
                    if index == 0 { "" } else { r#"font-size="9.5""# },
                    line,
                );
            }
            if picture.edges.iter().any(|edge| edge.is_loop && edge.from == place) {
                label(
                    &mut front,
                    (area.right + 3.0, area.top + 2.0),
                    r#"fill="black" font-size="15""#,
                    "↻",
                );
            }
            front.push_str("</g>\n");
        }
        let blocks = || {
            picture
                .blocks
                .iter()
                .zip(&layout.blocks)
                .filter(|(_, area)| area.right > left + 16.0 && area.left < right - 16.0)
        };
        let (content_top, content_bottom) = (top, bottom);
        for (block, area) in blocks() {
            let (lines, from, to) =
                (block_label(block), area.left.max(left), area.right.min(right));
            let heading = BLOCK_HEADING + BLOCK_CAPTION * (lines.len() - 1) as f64;
            let (upper, lower) =
                (area.top.max(content_top) - heading, area.bottom.min(content_bottom));
            // Branches are drawn as a pile of sheets.
            let sheets = if block.is_side_by_side { 3 } else { 1 };
            for shift in (0..sheets).rev().map(|sheet| f64::from(sheet) * SHEET_OFFSET) {
                (top, bottom) = (top.min(upper), bottom.max(lower + shift));
                _ = write!(
                    out,
                    r##"<rect x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="6" fill="#f1f4f8" stroke="#b8c2cf"/>"##,
                    from + shift,
                    upper + shift,
                    to - from,
                    (lower - upper).max(0.0)
                );
            }
            let rest = if area.left < left - 16.0 { ", continued" } else { "" };
            let count = format!("{}{rest}", lines[0]);
            label(out, (from + 8.0, upper + 16.0), r#"font-size="14" font-weight="bold""#, &count);
            for caption in &lines[1..] {
                label(
                    out,
                    (from + 8.0, upper + 16.0 + BLOCK_CAPTION),
                    r#"font-size="9.5""#,
                    caption,
                );
            }
        }
        out.push_str(&front);
        (top, bottom)
    }
}

pub(super) fn render(picture: &Picture, width: Option<u32>) -> Result<String, String> {
    let layout = lay_out(picture)?;
    let max_width = match width.unwrap_or(DEFAULT_WIDTH) {
        0 => f64::MAX,
        width => (f64::from(width) - 2.0 * MARGIN).max(1.0),
    };
    let rows = rows(&layout, max_width);
    let width = rows
        .iter()
        .map(|(left, right)| right - left + 2.0 * MARGIN)
        .fold(MIN_PAGE_WIDTH, f64::max)
        .ceil();
    let (mut body, mut page) =
        (String::new(), Page { picture, layout, cuts: vec![None; picture.edges.len()] });
    let mut y = heading(&mut body, picture, width);
    for (left, right) in rows {
        let mut row = String::new();
        let (top, bottom) = page.row(&mut row, (left, right));
        _ = write!(
            body,
            "\n<g transform=\"translate({:.1} {:.1})\">\n{row}</g>",
            MARGIN - left,
            y - top
        );
        y += (bottom - top).max(0.0) + 14.0;
    }
    let height = y.ceil();
    let head = |(id, colour)| {
        format!(
            r#"<marker id="{id}" markerUnits="userSpaceOnUse" markerWidth="8" markerHeight="8" refX="6.5" refY="4" orient="auto"><path d="M0 0L8 4L0 8z" fill="{colour}"/></marker>"#
        )
    };
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Helvetica, Arial, sans-serif\" font-size=\"11\" role=\"img\">\n<title>{}</title>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>{}\n{body}\n</svg>\n",
        markup(&picture.title),
        [("plain", "#777"), ("critical", CRITICAL)].map(head).concat(),
    ))
}
