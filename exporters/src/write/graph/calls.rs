//! The call graph: which rows call which.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::Style;
use super::picture::{BOX, Border, Edge, Node, Picture, Scale, shortened};
use crate::analysis::graph::Unit;
use crate::analysis::tree::Tree;
use crate::model::{Profile, Row};
use crate::sort::{OrderBy, by_key};
use crate::text::quantity::Count;
use crate::write::Clock;

/// More are neither readable nor quick to lay out.
const MAX_DRAWN_ROWS: usize = 60;
const MAX_DRAWN_EDGES: usize = 120;

#[derive(Debug)]
pub(super) struct Callee<'a> {
    pub(super) row: &'a Row,
    pub(super) count: u64,
    pub(super) total: Nanos,
    pub(super) own: Nanos,
}

#[derive(Debug)]
pub(super) struct CallGraph<'a> {
    /// Largest total first.
    pub(super) rows: Vec<Callee<'a>>,
    /// The places of a caller and a callee, with the number and time of those calls.
    pub(super) calls: Vec<((usize, usize), (u64, Nanos))>,
    /// The chain that always takes the callee with the most time.
    hottest: Vec<usize>,
    pub(super) notes: Vec<String>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(profile: Profile<'a>) -> Self {
        let (tree, catalog) = (Tree::of(profile), profile.catalog);
        let mut rows = FxHashMap::default();
        for branch in tree.branches() {
            let callee = rows.entry(branch.row).or_insert(Callee {
                row: &catalog[branch.row],
                count: 0,
                total: Nanos::ZERO,
                own: Nanos::ZERO,
            });
            callee.count += branch.count;
            callee.own += branch.own;
            callee.total += branch.outermost_time();
        }
        let mut rows = by_key(rows);
        rows.order_by_key(|(_, callee)| Reverse(callee.total));
        let places: FxHashMap<_, _> =
            rows.iter().enumerate().map(|(place, (row, _))| (*row, place)).collect();

        let mut calls = FxHashMap::<_, (u64, Nanos)>::default();
        for branch in tree.branches() {
            let Some(caller) = branch.caller else { continue };
            let (count, time) = calls.entry((places[&caller], places[&branch.row])).or_default();
            (*count, *time) = (*count + branch.count, *time + branch.outermost_time());
        }
        let hottest =
            tree.branches().iter().enumerate().take_while(|(place, branch)| branch.depth == *place);
        Self {
            hottest: hottest.map(|(_, branch)| places[&branch.row]).collect(),
            rows: rows.into_iter().map(|(_, callee)| callee).collect(),
            calls: by_key(calls),
            notes: tree.notes(),
        }
    }

    pub(super) fn picture(&self, style: &Style, clock: Clock) -> Picture {
        let drawn = &self.rows[..self.rows.len().min(MAX_DRAWN_ROWS)];
        let node = |(place, Callee { row, count, total, own }): (usize, &Callee<'_>)| {
            let figures = [
                format!("{} in {}", clock.show(*total), Count(*count, "call", "calls")),
                format!("self {}", clock.show(*own)),
            ];
            Node {
                tooltip: format!("{}/{}: {}", row.domain, row.name, figures.join(", ")),
                lines: [shortened(&row.name)].into_iter().chain(figures).collect(),
                form: BOX,
                border: Border::Plain,
                value: Some(own.0 as f64),
                block: None,
                is_critical: self.hottest.contains(&place),
            }
        };
        let mut calls: Vec<_> =
            self.calls.iter().filter(|((from, to), _)| *from.max(to) < drawn.len()).collect();
        calls.order_by_key(|(_, (_, time))| Reverse(*time));
        calls.truncate(MAX_DRAWN_EDGES);
        let edge = |&&((from, to), (count, _)): &&((usize, usize), (u64, Nanos))| Edge {
            from,
            to,
            label: format!("{count}×"),
            criticality: f64::from(self.hottest.windows(2).any(|step| step == [from, to])),
            is_loop: from == to,
        };
        let mut remarks = vec![
            "The recording has no operators, so this shows which scopes call which. The stressed path follows the most time; ↻ marks recursion.".to_owned(),
        ];
        if drawn.len() < self.rows.len() || calls.len() < self.calls.len() {
            remarks.push(format!(
                "It shows the {} of {} rows and the {} of {} edges with the most time; dag-json has them all.",
                drawn.len(),
                self.rows.len(),
                calls.len(),
                self.calls.len(),
            ));
        }
        let values = drawn.iter().map(|callee| callee.own.0 as f64);
        Picture {
            title: String::new(),
            remarks,
            nodes: drawn.iter().enumerate().map(node).collect(),
            edges: calls.iter().map(edge).collect(),
            blocks: Vec::new(),
            legend: Vec::new(),
            scale: Scale::new(
                "self time (log scale)".to_owned(),
                Unit::Time,
                clock,
                style.palette,
                values,
            ),
        }
    }
}
