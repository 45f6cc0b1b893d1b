//! Keeping the operators of the wanted frame, and no others, as a recording streams past.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use crate::model::{Call, Ending, FrameId, Operator, ProcessIndex, RowIndex};

/// An operator arrives soon after its frame's end, so the ends of older frames can go.
const REMEMBERED_ENDS: usize = 1 << 14;
/// A graph takes some hundred bytes for each operator.
const MAX_OPERATORS: usize = 1 << 22;

/// The operators gathered for one row of frames in one process.
#[derive(Debug, Default)]
struct Series {
    /// By frame number: the frame's operators, and its end if that is known.
    kept: BTreeMap<u64, (Vec<Operator>, Option<Nanos>)>,
    ends: BTreeMap<u64, Nanos>,
    operators: u64,
    /// The first and last frame with operators.
    numbers: Option<(u64, u64)>,
}

/// Keeps what every operator graph is made from.
#[derive(Debug, Default)]
pub(crate) struct Gathering {
    wanted: Option<u64>,
    process: Option<ProcessIndex>,
    series: FxHashMap<(ProcessIndex, RowIndex), Series>,
    /// Operators outside any frame. They form the graph only if no frame has operators.
    loose: Vec<Operator>,
    has_framed: bool,
    left_out: u64,
}

/// The operators to draw.
pub(super) struct Chosen<'a> {
    pub(super) operators: &'a [Operator],
    pub(super) frame: Option<FrameId>,
    pub(super) notes: Vec<String>,
}

impl Gathering {
    /// With no number, it keeps the last complete frame.
    pub(crate) fn new(wanted: Option<u64>) -> Self {
        Self { wanted, ..Self::default() }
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
                None => Ok((!self.loose.is_empty()).then_some(Chosen {
                    operators: &self.loose,
                    frame: None,
                    notes,
                })),
            };
        };
        let complete = series.kept.iter().rfind(|(_, (_, end))| end.is_some());
        let Some((&number, (operators, end))) = complete.or(series.kept.last_key_value()) else {
            let number = self.wanted.unwrap_or_default();
            return Err(format!(
                "there is no frame {number} with operators; the first with any is {first}, and the last is {last}"
            ));
        };
        if end.is_none() {
            notes.push(format!("frame {number} is unfinished, so its graph may lack operators"));
        }
        Ok(Some(Chosen { operators, frame: Some(FrameId { process, row, number }), notes }))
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
        if self.wanted.is_some_and(|wanted| wanted != number) {
            return;
        }
        if !series.kept.contains_key(&number)
            && let Some((&latest_complete, _)) =
                series.kept.iter().rfind(|(_, (_, end))| end.is_some())
        {
            series.kept = series.kept.split_off(&latest_complete);
        }
        keep(
            &mut series.kept.entry(number).or_insert((Vec::new(), end)).0,
            operator,
            &mut self.left_out,
        );
    }
}
