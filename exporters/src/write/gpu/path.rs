//! A critical path in words.

use tickscope_core::Nanos;

use super::names::{Names, share, time};
use super::tables::Table;
use crate::analysis::gpu::{CriticalPath, Part};
use crate::text::quantity::Time;

pub(crate) struct PathText {
    /// Which step or rank it is of.
    pub(crate) subject: String,
    /// Its length and its parts, and then the result of any what-if.
    pub(crate) sentences: Vec<String>,
    pub(crate) table: Table,
}

fn change(before: Nanos, after: Nanos) -> String {
    let sign = if after > before { '+' } else { '-' };
    format!(
        "{} ({sign}{})",
        Time(after),
        share(Nanos(before.0.abs_diff(after.0)), before.max(Nanos(1)))
    )
}

impl PathText {
    pub(crate) fn new(
        path: &CriticalPath,
        changes: &[(String, f64)],
        names: &Names<'_>,
        top: usize,
    ) -> Self {
        let mut subject = match path.step {
            Some((row, number)) => format!("frame {number} of {}", names.row(row)),
            None => "the whole recording".to_owned(),
        };
        if names.activity.rank_count() > 1 {
            subject += &format!(" on {}", names.activity.process(path.rank, names.catalog).label());
        }
        let parts =
            Part::ALL.into_iter().filter(|part| path.time_in(*part) > Nanos::ZERO).map(|part| {
                format!(
                    "{} {} ({})",
                    part.name(),
                    time(path.time_in(part)),
                    share(path.time_in(part), path.duration)
                )
            });
        let parts = Vec::from_iter(parts).join(", ");
        let mut sentences =
            vec![format!("The critical path of {subject} takes {}: {parts}.", Time(path.duration))];
        if let Some(after) = path.what_if {
            let changes = Vec::from_iter(
                changes.iter().map(|(what, factor)| format!("{what} {factor} times as fast")),
            );
            let all = path.all_steps.map(|[before, after]| {
                format!("; all steps, {} in place of {}", change(before, after), Time(before))
            });
            sentences.push(format!(
                "With {}: critical path {}{}.",
                changes.join(" and "),
                change(path.duration, after),
                all.unwrap_or_default()
            ));
        }
        let lines = path.contributors.iter().map(|it| {
            let doubled =
                it.if_doubled.map_or("-".to_owned(), |after| change(path.duration, after));
            [
                time(it.time),
                share(it.time, path.duration),
                doubled,
                it.part.name().to_owned(),
                names.on_path(it.part, it.row),
            ]
        });
        let headings = ["on the path", "share", "path if halved", "<part", "<name"];
        Self { subject, sentences, table: Table::new("On the critical path", headings, lines, top) }
    }
}
