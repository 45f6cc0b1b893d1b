//! The model's values to and from a checkpoint.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::{
    CallTree, Catalog, Corrections, GroupIndex, Health, PathId, Point, Polling, ProcessIndex,
    RowIndex, SiteIndex, Step, TrackIndex,
};
use crate::checkpoint::schema::{self, Checkpoint};

/// Caps a count from a checkpoint far above any real one, so that adding to it cannot overflow.
pub(crate) fn checked_count(count: u64) -> u64 {
    count.min(1 << 56)
}

/// The pairs in a list of numbers.
pub(crate) fn pairs(numbers: &[u64]) -> &[[u64; 2]] {
    numbers.as_chunks().0
}

/// Numbers the rows and tracks of a model that holds one process, as a checkpoint does.
#[derive(Debug)]
pub struct Saving {
    /// Each row's first site.
    first_sites: Vec<u32>,
    /// The tracks that have been mentioned, in that order.
    pub(crate) tracks: Vec<TrackIndex>,
    track_numbers: FxHashMap<TrackIndex, u64>,
}

impl Saving {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let mut first_sites = vec![0; catalog.rows().len()];
        for (index, site) in catalog.sites().iter().enumerate().rev() {
            first_sites[site.row.position()] = index as u32;
        }
        Self { first_sites, tracks: Vec::new(), track_numbers: FxHashMap::default() }
    }

    pub(crate) fn row(&self, row: RowIndex) -> u64 {
        self.row_at(row.position())
    }

    pub(crate) fn row_at(&self, position: usize) -> u64 {
        self.first_sites.get(position).copied().unwrap_or_default().into()
    }

    pub(crate) fn track(&mut self, track: TrackIndex) -> u64 {
        *self.track_numbers.entry(track).or_insert_with(|| {
            self.tracks.push(track);
            self.tracks.len() as u64 - 1
        })
    }

    pub(crate) fn point(&mut self, Point { track, time }: Point) -> schema::Point {
        schema::Point { track: self.track(track), time }
    }
}

/// Finds a checkpoint's sites, rows, tracks and paths in a model that may hold other processes too.
/// Each method gives `None` for a number that the checkpoint does not define.
#[derive(Debug)]
pub struct Restoring {
    pub(crate) process: ProcessIndex,
    /// When the recording began, on the shared timeline.
    pub(crate) offset: Nanos,
    pub(crate) sites: Vec<(SiteIndex, RowIndex)>,
    pub(crate) tracks: Vec<TrackIndex>,
    pub(crate) paths: Vec<PathId>,
    pub(crate) groups: Vec<Option<GroupIndex>>,
    /// Rows that are now grouped by other fields than in the checkpoint, each with its group of other
    /// values, which takes all that the checkpoint counts.
    pub(crate) regrouped: FxHashMap<RowIndex, GroupIndex>,
}

fn item<T: Copy>(list: &[T], number: u64) -> Option<T> {
    list.get(usize::try_from(number).ok()?).copied()
}

impl Restoring {
    pub(crate) fn site(&self, number: u64) -> Option<SiteIndex> {
        Some(item(&self.sites, number)?.0)
    }

    pub(crate) fn row(&self, number: u64) -> Option<RowIndex> {
        Some(item(&self.sites, number)?.1)
    }

    pub(crate) fn track(&self, number: u64) -> Option<TrackIndex> {
        item(&self.tracks, number)
    }

    pub(crate) fn path(&self, number: u64) -> Option<PathId> {
        match number {
            0 => Some(PathId::ROOT),
            1 => Some(PathId::LEFT_OUT),
            _ => item(&self.paths, number - 2),
        }
    }

    /// Unlike the rest, this takes a number that the checkpoint does not define for no group.
    pub(crate) fn group(&self, number: u64) -> Option<GroupIndex> {
        item(&self.groups, number.checked_sub(1)?)?
    }

    /// Adds the checkpoint's groups to `catalog`. `is_regrouped` if rows are now grouped by other fields.
    pub(crate) fn add_groups(
        &mut self,
        saved: &Checkpoint,
        is_regrouped: bool,
        catalog: &mut Catalog,
        max_bytes: usize,
    ) -> Option<()> {
        for &(site, row) in &self.sites {
            if is_regrouped && catalog[site].has_chosen_field() {
                self.regrouped.insert(row, catalog.group_with(row, &[], false, max_bytes));
            }
        }
        for group in saved.groups.items() {
            let schema::Group { row, fields, is_title } = group?;
            let row = self.row(row)?;
            let is_kept = is_title || fields.is_empty() || !is_regrouped;
            let kept = || is_kept.then(|| catalog.group_with(row, &fields, is_title, max_bytes));
            self.groups.push(self.regrouped.get(&row).copied().or_else(kept));
        }
        for row in &saved.overlapping_rows {
            catalog.note_overlap(self.row(*row)?);
        }
        for row in &saved.iterator_rows {
            catalog.note_iterator(self.row(*row)?);
        }
        for row in &saved.throttled_rows {
            catalog.note_throttled(self.row(*row)?);
        }
        for row in &saved.rows_with_async_spans {
            catalog.note_async_spans(self.row(*row)?);
        }
        Some(())
    }

    /// A moment of the recording, on the shared timeline.
    pub(crate) fn moment(&self, time: Nanos) -> Nanos {
        time + self.offset
    }

    pub(crate) fn point(&self, saved: &schema::Point) -> Option<Point> {
        Some(Point { track: self.track(saved.track)?, time: self.moment(saved.time) })
    }

    /// Whether each item of `saved` can be read, and has a row.
    pub(crate) fn check(&self, saved: &schema::Statistics) -> Option<()> {
        let has_row = |row| self.row(row).map(drop);
        saved.rows.items().try_for_each(|calls| has_row(calls?.row))?;
        saved.markers.items().try_for_each(|markers| has_row(markers?.row))?;
        saved.counters.items().try_for_each(|counter| has_row(counter?.row))?;
        saved.allocations.items().try_for_each(|live| has_row(live?.device))
    }

    /// Adds the checkpoint's call tree to `tree`, if one is wanted; with its figures if `is_counted`.
    pub(crate) fn add_tree(
        &mut self,
        saved: &Checkpoint,
        is_counted: bool,
        tree: &mut Option<CallTree>,
    ) -> Option<()> {
        for path in saved.paths.items() {
            let path = path?;
            let (parent, row) = (self.path(path.parent)?, self.row(path.row)?);
            let step =
                if path.is_adopted { Step::Adopted } else { Step::Calls(self.group(path.group)) };
            let id = tree.as_mut().map_or(PathId::ROOT, |tree| tree.find_or_add(parent, row, step));
            if let Some(tree) = tree.as_mut().filter(|_| is_counted) {
                let schema::Path { count, total, overlap, listed_elsewhere, left_behind, .. } =
                    path;
                tree.add_finished(id, checked_count(count), total);
                tree.correct(id, Corrections { overlap, listed_elsewhere, left_behind });
            }
            self.paths.push(id);
        }
        if let Some(tree) = tree.as_mut().filter(|_| is_counted) {
            tree.left_out = tree.left_out.saturating_add(checked_count(saved.calls_left_out));
            tree.orphans = tree.orphans.saturating_add(checked_count(saved.orphans));
        }
        Some(())
    }
}

/// A group as a checkpoint names it.
pub(crate) fn saved_group(group: Option<GroupIndex>) -> u64 {
    group.map_or(0, |group| group.position() as u64 + 1)
}

impl Catalog {
    pub(crate) fn save_groups(&self, saving: &Saving, out: &mut Checkpoint) {
        for group in self.groups() {
            let (row, fields) = (saving.row(group.row), group.fields.bytes().to_vec());
            out.groups.push(schema::Group { row, fields, is_title: group.is_title });
        }
        for (position, row) in self.rows().iter().enumerate() {
            let number = saving.row_at(position);
            out.iterator_rows.extend((!row.is_polled_by_executor).then_some(number));
            out.overlapping_rows.extend(row.overlaps_itself.then_some(number));
            out.throttled_rows.extend(row.is_throttled.then_some(number));
            out.rows_with_async_spans.extend(row.has_async_spans.then_some(number));
        }
    }
}

impl PathId {
    pub(crate) fn saved(self) -> u64 {
        match self {
            Self::ROOT => 0,
            Self::LEFT_OUT => 1,
            Self(index) => u64::from(index) + 2,
        }
    }
}

impl CallTree {
    pub(crate) fn save(&self, saving: &Saving, out: &mut Checkpoint) {
        (out.calls_left_out, out.orphans) = (self.left_out, self.orphans);
        for (place, path) in self.paths().iter().enumerate() {
            let Corrections { overlap, listed_elsewhere, left_behind } = self.corrections(place);
            out.paths.push(schema::Path {
                parent: path.caller.saved(),
                row: saving.row(path.row),
                count: path.count,
                total: path.total,
                group: if let Step::Calls(group) = path.step { saved_group(group) } else { 0 },
                is_adopted: path.step == Step::Adopted,
                overlap,
                listed_elsewhere,
                left_behind,
            });
        }
    }
}

impl Polling {
    pub(crate) fn saved(self) -> schema::Polling {
        let Self { busy, polls, wake_delay, max_wake_delay, .. } = self;
        schema::Polling { busy, polls, wake_delay, max_wake_delay }
    }

    pub(crate) fn restored(saved: &schema::Polling) -> Self {
        let schema::Polling { busy, polls, wake_delay, max_wake_delay } = *saved;
        Self { busy, polls: checked_count(polls), wake_delay, max_wake_delay, ..Self::default() }
    }
}

impl Health {
    /// Pairs each count that replay adds to with its field in a checkpoint, for both saving and restoring.
    pub(crate) fn beside<'a>(
        &'a mut self,
        saved: &'a mut schema::Health,
    ) -> [(&'a mut u64, &'a mut u64); 12] {
        [
            (&mut self.unfinished, &mut saved.unfinished),
            (&mut self.misnested, &mut saved.misnested),
            (&mut self.bad_samples, &mut saved.bad_samples),
            (&mut self.unreadable_bytes, &mut saved.unreadable_bytes),
            (&mut self.gaps, &mut saved.gaps),
            (&mut self.untimed, &mut saved.untimed),
            (&mut self.unread_counters, &mut saved.unread_counters),
            (&mut self.abandoned, &mut saved.abandoned),
            (&mut self.lost_waits, &mut saved.lost_waits),
            (&mut self.lost_samples, &mut saved.lost_samples),
            (&mut self.unobserved, &mut saved.unobserved),
            (&mut self.unplaced, &mut saved.unplaced),
        ]
    }
}
