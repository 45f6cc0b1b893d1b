//! The cutting that makes a huge trace small enough to open.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;
use tickscope_core::filter::Filter;

use crate::model::{Call, Catalog, Point, RowIndex, Sample, Shape, Slice, TrackIndex};
use crate::sort::by_key;

/// What traces leave out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    /// Slices shorter than this.
    pub min_duration: Nanos,
    /// What ends before this, since the start of the recording.
    pub from: Nanos,
    /// What starts after this.
    pub to: Option<Nanos>,
    /// The rows that this [`Filter`] does not keep.
    pub filter: String,
}

#[derive(Default)]
pub(super) struct Cutter {
    pub(super) cut: Cut,
    kept_rows: FxHashMap<RowIndex, bool>,
    /// The starts of the slices that are open at `from`, which is where their arrows are tied.
    early_starts: FxHashSet<(TrackIndex, Nanos)>,
    /// Arrows from before `from`, whose first slice may be yet to come.
    early_arrows: Vec<[Point; 2]>,
    /// Each counter's latest sample up to `from`, by process and row.
    levels: FxHashMap<(usize, RowIndex), Sample>,
    /// The start of the latest slice that was left out.
    latest_left_out: Option<Point>,
    pub(super) left_out: u64,
}

impl Cutter {
    /// `None` if nothing is to be cut.
    pub(super) fn new(cut: &Cut) -> Option<Self> {
        (*cut != Cut::default()).then(|| Self { cut: cut.clone(), ..Self::default() })
    }

    fn count_if_left_out(&mut self, is_kept: bool) -> bool {
        self.left_out += u64::from(!is_kept);
        is_kept
    }

    fn has_row(&mut self, catalog: &Catalog, row: RowIndex) -> bool {
        let keeps = || Filter(&self.cut.filter).keeps(&catalog[row].domain, &catalog[row].name);
        *self.kept_rows.entry(row).or_insert_with(keeps)
    }

    fn reaches(&self, start: Nanos, end: Nanos) -> bool {
        end >= self.cut.from && self.cut.to.is_none_or(|to| start <= to)
    }

    #[inline(never)]
    pub(super) fn keeps_slice(&mut self, catalog: &Catalog, slice: Slice<'_>) -> bool {
        let Point { track, time } = slice.start;
        let is_kept = slice.duration >= self.cut.min_duration
            && self.reaches(time, time + slice.duration)
            && self.has_row(catalog, catalog[slice.site].row);
        let is_nested = matches!(slice.shape, Shape::Scope { .. } | Shape::Poll { .. });
        if is_kept && is_nested && time < self.cut.from {
            self.early_starts.insert((track, time));
        }
        if !is_kept {
            self.latest_left_out = Some(slice.start);
        }
        self.count_if_left_out(is_kept)
    }

    /// A call's row is known from its slices, which come first.
    #[inline(never)]
    pub(super) fn keeps_call(&self, call: &Call<'_>) -> bool {
        call.duration >= self.cut.min_duration
            && self.reaches(call.start, call.start + call.duration)
            && self.kept_rows.get(&call.row) == Some(&true)
    }

    /// Whether to state the durations of some polls of `call`, which may not have ended.
    pub(super) fn keeps_polls(&mut self, catalog: &Catalog, call: &Slice<'_>) -> bool {
        self.latest_left_out != Some(call.start)
            && self.reaches(call.start.time, call.start.time + call.duration)
            && self.has_row(catalog, catalog[call.site].row)
    }

    pub(super) fn keeps_moment(&mut self, catalog: &Catalog, row: RowIndex, time: Nanos) -> bool {
        let is_kept = self.reaches(time, time) && self.has_row(catalog, row);
        self.count_if_left_out(is_kept)
    }

    /// Whether to write `sample` now. If not, [`Cutter::take_levels`] may return it later.
    pub(super) fn keeps_sample(&mut self, catalog: &Catalog, sample: Sample) -> bool {
        let Sample { row, at, .. } = sample;
        let process = catalog[at.track].process.position();
        if at.time > self.cut.from || self.cut.from == Nanos::ZERO || !self.has_row(catalog, row) {
            return self.keeps_moment(catalog, row, at.time);
        }
        let latest = match self.levels.insert((process, row), sample) {
            Some(other) if other.at.time > at.time => other,
            Some(_) => sample,
            None => return false,
        };
        self.levels.insert((process, row), latest);
        self.count_if_left_out(false)
    }

    /// The value that each counter has at `from`, if its process still runs then.
    pub(super) fn take_levels(&mut self, catalog: &Catalog) -> Vec<Sample> {
        let (time, levels) = (self.cut.from, by_key(std::mem::take(&mut self.levels)));
        levels
            .into_iter()
            .map(|(_, sample)| sample)
            .filter(|Sample { at, .. }| {
                self.count_if_left_out(catalog[catalog[at.track].process].end >= time)
            })
            .map(|sample| Sample { at: Point { time, ..sample.at }, ..sample })
            .collect()
    }

    fn has_slice_at(&self, at: Point) -> bool {
        self.reaches(at.time, at.time) || self.early_starts.contains(&(at.track, at.time))
    }

    /// Whether to write the arrow now. If not, [`Cutter::take_arrows`] may return it later.
    pub(super) fn keeps_arrow(&mut self, [tail, head]: [Point; 2]) -> bool {
        // An arrow needs a slice at both ends. Only a cut by time is sure to have kept those.
        let is_by_time = self.cut.min_duration == Nanos::ZERO && self.cut.filter.is_empty();
        let has_head = is_by_time && self.has_slice_at(head);
        if has_head && !self.has_slice_at(tail) {
            self.early_arrows.push([tail, head]);
            return false;
        }
        self.count_if_left_out(has_head)
    }

    pub(super) fn take_arrows(&mut self) -> Vec<[Point; 2]> {
        let mut arrows = std::mem::take(&mut self.early_arrows);
        arrows.retain(|[tail, _]| self.count_if_left_out(self.has_slice_at(*tail)));
        arrows
    }
}
