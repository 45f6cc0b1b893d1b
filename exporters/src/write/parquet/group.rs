//! The calls of one row group, while they are gathered.
//!
//! Calls are kept as they come, in buffers that every group reuses, and then sorted so that those of one row and
//! one thread are together. Their names are then long runs, and their times are of one size, so that they pack
//! tightly.

use rustc_hash::FxHashMap;
use tickscope_core::Kind;

use super::chunk::{NULL, known, signed};
use super::fields::Fields;
use crate::model::{Arguments, Call, Catalog, Ending, ProcessIndex, RowIndex, TrackIndex};
use crate::sort::OrderBy;

/// A group ends at the first of these, which so bound the writer's memory.
const MAX_CALLS: usize = 1 << 18;
const MAX_SERIES: usize = 1 << 14;
const MAX_FIELDS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// What the calls of a [`Series`] have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Common {
    pub(super) row: RowIndex,
    pub(super) process: ProcessIndex,
    pub(super) track: Option<TrackIndex>,
    pub(super) is_polled: bool,
    pub(super) ending: Ending,
}

#[derive(Clone, Copy)]
pub(super) struct Series {
    pub(super) common: Common,
    pub(super) calls: usize,
    fields: usize,
}

/// The numbers that differ from call to call.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Start,
    Duration,
    Own,
    /// The part of a call's duration that it does not add to its row's total.
    Uncounted,
    Id,
    Parent,
    FieldCount,
    /// These two are empty until a call is polled.
    Busy,
    Polls,
}

/// What is written of one call.
pub(super) struct Record<'a> {
    common: Common,
    /// The columns up to `Parent`.
    numbers: [i64; 6],
    polling: [i64; 2],
    arguments: Arguments<'a>,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(super) fn new(call: &Call<'a>, process: ProcessIndex) -> Self {
        let Call { row, ending, lineage, polling, arguments, .. } = *call;
        let [start, duration, own, total] =
            [call.start, call.duration, call.own, call.total].map(|time| signed(time.0));
        let [id, parent] = [lineage.id, lineage.parent].map(|id| known(id).unwrap_or(NULL));
        Self {
            common: Common {
                row,
                process,
                track: lineage.track,
                is_polled: polling.is_some(),
                ending,
            },
            numbers: [start, duration, own, duration - total, id, parent],
            polling: polling.map_or([NULL; 2], |it| [it.busy.0, it.polls].map(signed)),
            arguments,
        }
    }
}

/// The series of a group as they are written, each with its place in the group.
pub(super) struct Order {
    series: Vec<(usize, Series)>,
    /// The series after this many only repeat the calls of others, and are dropped.
    kept: usize,
}

impl Order {
    pub(super) fn kept(&self) -> impl Iterator<Item = &Series> {
        self.series[..self.kept].iter().map(|(_, series)| series)
    }
}

#[derive(Default)]
pub(super) struct Group {
    series: Vec<Series>,
    places: FxHashMap<Common, u32>,
    /// By the position of a row, the place of its latest series, which mostly saves a lookup.
    latest: Vec<u32>,
    columns: [Vec<i64>; 9],
    pub(super) fields: Fields,
    /// The place of the series of each call, and of each field.
    series_of: [Vec<u32>; 2],
    /// Room to sort a column into, and the fields.
    spare: (Vec<i64>, Vec<[u32; 2]>),
}

impl Group {
    fn place_of(&mut self, common: Common) -> u32 {
        let row = common.row.position();
        self.latest.resize(self.latest.len().max(row + 1), 0);
        if self.series.get(self.latest[row] as usize).is_none_or(|it| it.common != common) {
            self.latest[row] = *self.places.entry(common).or_insert_with(|| {
                self.series.push(Series { common, calls: 0, fields: 0 });
                self.series.len() as u32 - 1
            });
        }
        self.latest[row]
    }

    #[inline(never)]
    pub(super) fn add(&mut self, record: &Record<'_>) {
        let place = self.place_of(record.common);
        let fields = self.fields.add(record.arguments);
        let series = &mut self.series[place as usize];
        (series.calls, series.fields) = (series.calls + 1, series.fields + fields);
        if record.common.is_polled {
            for (column, number) in
                self.columns[Column::Busy as usize..].iter_mut().zip(record.polling)
            {
                column.resize(self.series_of[0].len(), NULL);
                column.push(number);
            }
        }
        self.columns
            .iter_mut()
            .zip(&record.numbers)
            .for_each(|(column, number)| column.push(*number));
        self.columns[Column::FieldCount as usize].push(fields as i64);
        self.series_of[0].push(place);
        self.series_of[1].resize(self.fields.entries.len(), place);
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.series_of[0].len() >= MAX_CALLS
            || self.series.len() >= MAX_SERIES
            || self.fields.count() >= MAX_FIELDS
            || self.fields.text_bytes() >= MAX_TEXT_BYTES
    }

    /// The total of a row whose calls overlap is the plain sum of those that finished.
    fn recount_overlaps(&mut self, catalog: &Catalog) {
        let overlaps = |series: &Series| catalog[series.common.row].overlaps_itself;
        if !self.series.iter().any(overlaps) {
            return;
        }
        for (call, place) in self.series_of[0].iter().enumerate() {
            let series = &self.series[*place as usize];
            if overlaps(series) {
                self.columns[Column::Uncounted as usize][call] = match series.common.ending {
                    Ending::Unfinished => self.columns[Column::Duration as usize][call],
                    Ending::Finished | Ending::Cancelled => 0,
                };
            }
        }
    }

    /// Does the part of sorting that needs the catalog. Nothing can be added after this, until [`Self::clear`].
    pub(super) fn close(&mut self, catalog: &Catalog) -> Order {
        self.recount_overlaps(catalog);
        let is_echo = |series: &Series| catalog[series.common.row].kind == Kind::Echo;
        let mut series = Vec::from_iter(self.series.iter().copied().enumerate());
        series.order_by_key(|(_, series)| (is_echo(series), series.common));
        Order { kept: series.partition_point(|(_, series)| !is_echo(series)), series }
    }

    pub(super) fn sort(&mut self, order: &Order) {
        let [calls, fields] = &mut self.series_of;
        find_positions(calls, &order.series, |series| series.calls);
        find_positions(fields, &order.series, |series| series.fields);

        let kept = order.kept().map(|series| series.calls).sum();
        for column in self.columns.iter_mut().filter(|column| !column.is_empty()) {
            column.resize(calls.len(), NULL);
            rearrange(column, calls, &mut self.spare.0);
            column.truncate(kept);
        }
        rearrange(&mut self.fields.entries, fields, &mut self.spare.1);
        self.fields.entries.truncate(order.kept().map(|series| series.fields).sum());
    }

    pub(super) fn column(&self, column: Column) -> &[i64] {
        &self.columns[column as usize]
    }

    pub(super) fn clear(&mut self) {
        self.series.clear();
        self.places.clear();
        self.fields.clear();
        self.columns.iter_mut().for_each(Vec::clear);
        self.series_of.iter_mut().for_each(Vec::clear);
    }
}

/// A counting sort: replaces the place of each item's series with the item's position in `order`.
fn find_positions(items: &mut [u32], order: &[(usize, Series)], len_of: fn(&Series) -> usize) {
    let (mut next, mut start) = (vec![0; order.len()], 0);
    for (place, series) in order {
        next[*place] = start;
        start += len_of(series) as u32;
    }
    for item in items {
        let next = &mut next[*item as usize];
        (*item, *next) = (*next, *next + 1);
    }
}

fn rearrange<T: Copy + Default>(values: &mut Vec<T>, positions: &[u32], spare: &mut Vec<T>) {
    spare.resize(values.len(), T::default());
    values.iter().zip(positions).for_each(|(value, position)| spare[*position as usize] = *value);
    std::mem::swap(values, spare);
}
