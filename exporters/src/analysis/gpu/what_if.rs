//! What a what-if makes faster.

use rustc_hash::FxHashSet;
use tickscope_core::filter::Filter;

use super::graph::Subject;
use super::scene::Scene;
use crate::model::{Catalog, Row, RowIndex};

/// How many times as fast each segment and each piece of work is to be.
pub(super) struct Speeds {
    segments: Vec<f64>,
    work: Vec<f64>,
}

/// The rows called `wanted`; or else those that it matches as a glob, or as a table shortens them; or else
/// those that have it in their names.
fn rows_named(scene: &Scene, catalog: &Catalog, wanted: &str) -> FxHashSet<RowIndex> {
    let rows = scene
        .hosts
        .slices
        .iter()
        .map(|it| it.row)
        .chain(scene.devices.work.iter().map(|it| it.row));
    let (rows, glob) = (FxHashSet::from_iter(rows), wanted.replace('…', "*"));
    let tests: [&dyn Fn(&Row) -> bool; 3] = [
        &|row| {
            row.name.eq_ignore_ascii_case(wanted)
                || format!("{}/{}", row.domain, row.name) == wanted
        },
        &|row| Filter::matches(&glob, &row.name),
        &|row| !wanted.is_empty() && row.name.to_lowercase().contains(&wanted.to_lowercase()),
    ];
    let mut found = tests
        .iter()
        .map(|is_it| rows.iter().copied().filter(|row| is_it(&catalog[*row])).collect());
    found.find(|rows: &FxHashSet<_>| !rows.is_empty()).unwrap_or_default()
}

impl Speeds {
    /// An operator or a scope takes with it all that runs inside it, and the work that it launches.
    pub(super) fn new(
        scene: &Scene,
        catalog: &Catalog,
        changes: &[(String, f64)],
    ) -> Result<Self, String> {
        let (hosts, all_work) = (&scene.hosts, &scene.devices.work);
        let mut speeds =
            Self { segments: vec![1.0; hosts.segments.len()], work: vec![1.0; all_work.len()] };
        for (wanted, factor) in changes {
            let is_host = wanted.eq_ignore_ascii_case("host");
            let kind = all_work
                .iter()
                .map(|work| work.kind)
                .find(|kind| wanted.eq_ignore_ascii_case(kind.name()));
            let rows = if is_host || kind.is_some() {
                FxHashSet::default()
            } else {
                rows_named(scene, catalog, wanted)
            };
            if !is_host && kind.is_none() && rows.is_empty() {
                return Err(format!(
                    "--what-if: no kernel, operator or scope has {wanted:?} in its name; it also takes host, and \
                     compute, communication or memory where there is such work"
                ));
            }
            let mut is_inside = Vec::<bool>::with_capacity(hosts.slices.len());
            for slice in &hosts.slices {
                is_inside.push(
                    rows.contains(&slice.row)
                        || slice.parent.is_some_and(|parent| is_inside[parent]),
                );
            }
            for (speed, segment) in speeds.segments.iter_mut().zip(&hosts.segments) {
                if is_host || segment.slice.is_some_and(|slice| is_inside[slice]) {
                    *speed *= factor;
                }
            }
            for (speed, work) in speeds.work.iter_mut().zip(all_work) {
                if kind == Some(work.kind)
                    || rows.contains(&work.row)
                    || work.launcher.is_some_and(|it| is_inside[it])
                {
                    *speed *= factor;
                }
            }
        }
        Ok(speeds)
    }

    pub(super) fn of(&self, subject: Subject) -> f64 {
        match subject {
            Subject::Segment(id) => self.segments[id],
            Subject::Work(id) => self.work[id],
        }
    }
}
