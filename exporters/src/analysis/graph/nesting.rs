//! Telling the parts of an operator from the work that a pool stole while the operator waited.
//!
//! On the thread, both are one operator inside another, and no pool says which it is. So the data decides:
//! a part helps to make the outer operator's output, while stolen work has its own inputs and readers.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;

use crate::model::{Nesting, Operator, OperatorId, RowIndex};
use crate::sort::OrderBy;

/// An operator that is a node of the graph.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shown<'a> {
    pub(super) operator: &'a Operator,
    /// From its start to its end, less the unrelated operators that its thread ran meanwhile.
    pub(super) duration: Nanos,
    /// The same, summed over its threads.
    pub(super) busy: Nanos,
    pub(super) is_stolen: bool,
}

/// A frame's operators, with their nesting resolved.
#[derive(Debug, Default)]
pub(super) struct Resolved<'a> {
    /// By their starts.
    pub(super) shown: Vec<Shown<'a>>,
    /// Each part, with the operator that is shown for it.
    pub(super) wholes: FxHashMap<OperatorId, OperatorId>,
    /// Parts that could also have been stolen.
    pub(super) doubtful: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// It helps to make the outer operator's output.
    Part,
    /// Nothing shows that it is unrelated.
    LikelyPart,
    Stolen,
}

/// Operators are known here by their places in the frame's list.
struct Frame<'a> {
    operators: &'a [Operator],
    outermost_types: &'a FxHashSet<RowIndex>,
    /// Stealing takes a second thread.
    is_threaded: bool,
    places: FxHashMap<OperatorId, usize>,
    readers: Vec<Vec<usize>>,
    /// The operators directly inside each.
    inside: Vec<Vec<usize>>,
}

fn nesting(operator: &Operator) -> &Nesting {
    static NONE: Nesting =
        Nesting { within: Vec::new(), holds: Vec::new(), in_other_frames: Nanos::ZERO };
    operator.nesting.as_deref().unwrap_or(&NONE)
}

fn outputs_overlap(one: &Operator, other: &Operator) -> bool {
    one.output.zip(other.output).is_some_and(|(one, other)| {
        let ((first, extent), (other_first, other_extent)) = (one.identities(), other.identities());
        first < other_first.saturating_add(other_extent)
            && other_first < first.saturating_add(extent)
    })
}

/// Whether one of the two reads all that the other does. A single shared input may be only a weight.
fn share_inputs(inner: &Operator, outer: &Operator) -> bool {
    let covers = |wider: &Operator, narrower: &Operator| {
        let has = |identity: u64| {
            wider.inputs.iter().any(|input| identity.wrapping_sub(input.identity) < input.extent)
        };
        !narrower.inputs.is_empty() && narrower.inputs.iter().all(|input| has(input.identity))
    };
    covers(outer, inner) || covers(inner, outer)
}

impl Frame<'_> {
    fn sources(&self, place: usize) -> impl Iterator<Item = usize> {
        let inputs = self.operators[place].inputs.iter();
        inputs.filter_map(|input| self.places.get(&input.source?).copied())
    }

    /// The verdict on each operator inside the one at `outer_place`, at any depth.
    fn judge(&self, outer_place: usize) -> FxHashMap<usize, Verdict> {
        let outer = &self.operators[outer_place];
        let (mut inner_places, mut next) = (self.inside[outer_place].clone(), 0);
        while let Some(&place) = inner_places.get(next) {
            inner_places.extend(&self.inside[place]);
            next += 1;
        }
        inner_places.order_by_key(|place| self.operators[*place].id);
        let mut verdicts: FxHashMap<_, _> =
            inner_places.iter().map(|place| (*place, Verdict::LikelyPart)).collect();

        // Readers first: which outputs end up in the outer one's, and which are read outside it.
        let mut escaping = FxHashSet::default();
        for &place in inner_places.iter().rev() {
            let inner = &self.operators[place];
            let readers = || self.readers[place].iter().filter(|reader| **reader != outer_place);
            let is_outside = |reader| !verdicts.contains_key(reader) || escaping.contains(reader);
            let escapes = readers().any(is_outside);
            // The outer one's output may only have got the address of a sibling's, which was freed.
            let is_sibling =
                self.is_threaded && inner.row == outer.row && !share_inputs(inner, outer);
            if readers().any(|reader| verdicts.get(reader) == Some(&Verdict::Part))
                || outputs_overlap(inner, outer) && !escapes && !is_sibling
            {
                verdicts.insert(place, Verdict::Part);
            } else if escapes {
                escaping.insert(place);
            }
        }

        for &place in &inner_places {
            if verdicts[&place] == Verdict::Part {
                continue;
            }
            let inner = &self.operators[place];
            let fed_by = || self.sources(place).filter_map(|source| verdicts.get(&source));
            let has_own_inputs = !share_inputs(inner, outer) && fed_by().next().is_none();
            let is_stolen = match (escaping.contains(&place), has_own_inputs) {
                _ if fed_by().any(|verdict| *verdict != Verdict::Stolen) => false,
                _ if fed_by().next().is_some() => true,
                (true, true) => true,
                (true, false) => self.is_threaded,
                (false, true) => self.is_threaded && self.outermost_types.contains(&inner.row),
                (false, false) => self.is_threaded && inner.row == outer.row,
            };
            if is_stolen {
                verdicts.insert(place, Verdict::Stolen);
            }
        }
        verdicts
    }

    /// For each operator, the one that is shown for it; and how many parts are doubtful.
    fn wholes(&self, outermost: Vec<usize>) -> (Vec<usize>, u64) {
        let (mut wholes, mut doubtful) = (Vec::from_iter(0..self.operators.len()), 0);
        let mut to_judge = outermost;
        while let Some(whole) = to_judge.pop() {
            let (verdicts, mut open) = (self.judge(whole), self.inside[whole].clone());
            while let Some(place) = open.pop() {
                if verdicts[&place] == Verdict::Stolen {
                    to_judge.push(place);
                } else {
                    wholes[place] = whole;
                    doubtful += u64::from(self.is_threaded && verdicts[&place] != Verdict::Part);
                    open.extend(&self.inside[place]);
                }
            }
        }
        (wholes, doubtful)
    }
}

fn shown(operator: &Operator, away: Nanos, is_stolen: bool) -> Shown<'_> {
    let (span, away) =
        (operator.end.minus(operator.start), away + nesting(operator).in_other_frames);
    // Other threads go on with an operator while one of them is away.
    let duration = if operator.tracks.len() > 1 { span } else { span.minus(away) };
    Shown { operator, duration, busy: operator.busy.minus(away), is_stolen }
}

fn resolve_nested<'a>(
    operators: &'a [Operator],
    outermost_types: &FxHashSet<RowIndex>,
) -> Resolved<'a> {
    let all = || operators.iter().enumerate();
    let holders: FxHashMap<_, _> = all()
        .flat_map(|(place, operator)| {
            nesting(operator).holds.iter().map(move |nest| (*nest, place))
        })
        .collect();
    let around = |place: usize| {
        let within = nesting(&operators[place]).within.iter();
        within.filter_map(|(nest, time)| Some((*holders.get(nest)?, *time)))
    };
    let first_track = operators[0].tracks.first();
    let mut frame = Frame {
        operators,
        outermost_types,
        is_threaded: all().flat_map(|(_, one)| &one.tracks).any(|track| Some(track) != first_track),
        places: all().map(|(place, operator)| (operator.id, place)).collect(),
        readers: vec![Vec::new(); operators.len()],
        inside: vec![Vec::new(); operators.len()],
    };
    // Each has one holder at most, so no walk from an outermost one meets a cycle.
    let mut outermost = Vec::new();
    for place in 0..operators.len() {
        for source in Vec::from_iter(frame.sources(place)) {
            frame.readers[source].push(place);
        }
        match around(place).find(|(holder, _)| *holder != place) {
            Some((holder, _)) => frame.inside[holder].push(place),
            None => outermost.push(place),
        }
    }

    let (wholes, doubtful) = frame.wholes(outermost);
    let mut resolved = Resolved { doubtful, ..Resolved::default() };
    let mut away = vec![Nanos::ZERO; operators.len()];
    for (place, operator) in all() {
        if wholes[place] == place {
            around(place).for_each(|(holder, time)| away[wholes[holder]] += time);
        } else {
            away[wholes[place]] += nesting(operator).in_other_frames;
            resolved.wholes.insert(operator.id, operators[wholes[place]].id);
        }
    }
    for (place, operator) in all().filter(|(place, _)| wholes[*place] == *place) {
        let is_stolen = around(place).any(|(holder, _)| holder != place);
        resolved.shown.push(shown(operator, away[place], is_stolen));
    }
    resolved
}

/// `outermost_types` are those that have run inside no other operator, anywhere in the recording so far.
pub(super) fn resolve<'a>(
    operators: &'a [Operator],
    outermost_types: &FxHashSet<RowIndex>,
) -> Resolved<'a> {
    let mut resolved = if operators.iter().all(|operator| nesting(operator).within.is_empty()) {
        let shown = operators.iter().map(|operator| shown(operator, Nanos::ZERO, false)).collect();
        Resolved { shown, ..Resolved::default() }
    } else {
        resolve_nested(operators, outermost_types)
    };
    resolved.shown.order_by_key(|shown| shown.operator.start);
    resolved
}
