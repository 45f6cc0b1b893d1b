//! Keeping the operators of the wanted frame as a recording streams past, and of the others at most their times.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;

use super::Query;
use super::median::{History, Sample};
use super::nesting::{Resolved, Shown, resolve};
use crate::model::{Call, Ending, FrameId, Operator, ProcessIndex, RowIndex};

/// An operator arrives soon after its frame's end, so the ends of older frames can go.
const REMEMBERED_ENDS: usize = 1 << 14;
/// A graph takes some hundred bytes for each operator.
const MAX_OPERATORS: usize = 1 << 22;
/// How many frames may wait for their ends, and still count towards medians.
const MAX_OPEN_FRAMES: usize = 256;

/// The operators gathered for one row of frames in one process.
#[derive(Debug, Default)]
struct Series {
    /// By frame number: the frame's operators, and its end if that is known.
    kept: BTreeMap<u64, (Vec<Operator>, Option<Nanos>)>,
    ends: BTreeMap<u64, Nanos>,
    operators: u64,
    /// The first and last frame with operators.
    numbers: Option<(u64, u64)>,
    history: History,
    /// The latest frames to leave `kept` for `history`. They take no more operators.
    retired: FxHashSet<u64>,
}

impl Series {
    fn latest_complete(&self) -> Option<u64> {
        self.kept.iter().rfind(|(_, (_, end))| end.is_some()).map(|(number, _)| *number)
    }

    /// Keeps only the times of the frames that ended before `now`, unless they may yet be drawn.
    fn retire(&mut self, now: Nanos, wanted: Option<u64>, outermost_types: &FxHashSet<RowIndex>) {
        let (drawn, mut excess) =
            (wanted.or(self.latest_complete()), self.kept.len().saturating_sub(MAX_OPEN_FRAMES));
        self.kept.retain(|&number, (operators, end)| {
            let is_over = end.is_some_and(|end| end < now);
            if Some(number) == drawn || !is_over && excess == 0 {
                return true;
            }
            if end.is_some() {
                self.history.add(number, &resolve(operators, outermost_types).shown);
            }
            self.retired.insert(number);
            excess = excess.saturating_sub(1);
            false
        });
        if self.retired.len() > 2 * REMEMBERED_ENDS {
            self.retired.retain(|number| self.ends.contains_key(number));
        }
    }
}

/// Keeps what every operator graph is made from.
#[derive(Debug, Default)]
pub(crate) struct Gathering {
    wanted: Option<u64>,
    wants_medians: bool,
    /// The types that have run inside no other operator.
    outermost_types: FxHashSet<RowIndex>,
    process: Option<ProcessIndex>,
    series: FxHashMap<(ProcessIndex, RowIndex), Series>,
    /// Operators outside any frame. They form the graph only if no frame has operators.
    loose: Vec<Operator>,
    has_framed: bool,
    left_out: u64,
}

/// The operators to draw.
pub(super) struct Chosen<'a> {
    pub(super) operators: Resolved<'a>,
    /// For medians, the row of frames that they are over.
    series: Option<&'a Series>,
    pub(super) frame: Option<FrameId>,
    pub(super) notes: Vec<String>,
}

impl Gathering {
    pub(crate) fn new(query: &Query) -> Self {
        Self { wanted: query.frame, wants_medians: query.median, ..Self::default() }
    }

    /// The chosen operators with their median times, and in how many frames each was found.
    pub(super) fn medians<'a>(
        &self,
        chosen: &Chosen<'a>,
    ) -> Result<(Vec<Shown<'a>>, Vec<u64>, Sample), String> {
        let no_frames = || {
            "--median needs a complete frame with operators; mark each step with `frame!`"
                .to_owned()
        };
        let series = chosen.series.ok_or_else(no_frames)?;
        let complete = series.kept.values().filter(|(_, end)| end.is_some());
        let recent = complete.map(|(operators, _)| resolve(operators, &self.outermost_types).shown);
        let mut medians = chosen.operators.shown.clone();
        let (counts, sample) = series.history.apply(recent, &mut medians);
        (sample.used > 0).then_some((medians, counts, sample)).ok_or_else(no_frames)
    }

    /// `None` if there are no operators at all.
    pub(super) fn chosen(&self) -> Result<Option<Chosen<'_>>, String> {
        let mut notes = Vec::new();
        if self.left_out > 0 {
            notes.push(format!(
                "a graph keeps {MAX_OPERATORS} operators, and {} were left out; divide the work with `frame!`",
                self.left_out
            ));
        }
        // With frames inside frames, the row that most operators are directly in is the one to show.
        let busiest = self
            .series
            .iter()
            .max_by_key(|(key, series)| (series.operators, std::cmp::Reverse(**key)));
        let Some((&(process, row), series, (first, last))) =
            busiest.and_then(|(key, series)| Some((key, series, series.numbers?)))
        else {
            return match self.wanted {
                Some(number) => {
                    Err(format!("there is no frame {number} with operators: no frame has any"))
                }
                None => Ok((!self.loose.is_empty()).then(|| Chosen {
                    operators: resolve(&self.loose, &self.outermost_types),
                    series: None,
                    frame: None,
                    notes,
                })),
            };
        };
        let latest = || series.kept.last_key_value().map(|(number, _)| *number);
        let number = self.wanted.or(series.latest_complete()).or_else(latest);
        let Some((&number, (operators, end))) =
            number.and_then(|number| series.kept.get_key_value(&number))
        else {
            let number = self.wanted.unwrap_or_default();
            return Err(format!(
                "there is no frame {number} with operators; the first with any is {first}, and the last is {last}"
            ));
        };
        if end.is_none() {
            notes.push(format!("frame {number} is unfinished, so its graph may lack operators"));
        }
        let operators = resolve(operators, &self.outermost_types);
        Ok(Some(Chosen {
            operators,
            series: Some(series),
            frame: Some(FrameId { process, row, number }),
            notes,
        }))
    }
}

fn keep(list: &mut Vec<Operator>, operator: Operator, left_out: &mut u64) {
    if list.len() < MAX_OPERATORS { list.push(operator) } else { *left_out += 1 }
}

impl Gathering {
    pub(crate) fn process(&mut self, process: ProcessIndex) {
        self.process = Some(process);
    }

    pub(crate) fn call(&mut self, call: &Call) {
        let (Some((number, start)), Some(process)) = (call.frame, self.process) else { return };
        if call.ending == Ending::Unfinished {
            return;
        }
        let (series, end) =
            (self.series.entry((process, call.row)).or_default(), start + call.duration);
        series.ends.insert(number, end);
        if series.ends.len() > REMEMBERED_ENDS {
            series.ends.pop_first();
        }
        if let Some((operators, known_end)) = series.kept.get_mut(&number) {
            operators.retain(|operator| operator.start <= end);
            *known_end = Some(end);
        }
    }

    pub(crate) fn operator(&mut self, operator: Operator) {
        if operator.nesting.as_ref().is_none_or(|nesting| nesting.within.is_empty()) {
            self.outermost_types.insert(operator.row);
        }
        let framed = operator.frame.and_then(|frame| {
            let series = self.series.entry((frame.process, frame.row)).or_default();
            let end = series.ends.get(&frame.number).copied();
            end.is_none_or(|end| operator.start <= end).then_some((series, frame.number, end))
        });
        let Some((series, number, end)) = framed else {
            if !self.has_framed {
                keep(&mut self.loose, operator, &mut self.left_out);
            }
            return;
        };
        if !std::mem::replace(&mut self.has_framed, true) {
            (self.loose, self.left_out) = (Vec::new(), 0);
        }
        series.operators += 1;
        series.numbers = Some(
            series
                .numbers
                .map_or((number, number), |(first, last)| (first.min(number), last.max(number))),
        );
        if !series.kept.contains_key(&number) {
            if self.wants_medians {
                if series.retired.contains(&number) {
                    return;
                }
                series.retire(operator.start, self.wanted, &self.outermost_types);
            } else if self.wanted.is_some_and(|wanted| wanted != number) {
                return;
            } else if let Some(latest_complete) = series.latest_complete() {
                series.kept = series.kept.split_off(&latest_complete);
            }
        }
        keep(
            &mut series.kept.entry(number).or_insert((Vec::new(), end)).0,
            operator,
            &mut self.left_out,
        );
    }
}
