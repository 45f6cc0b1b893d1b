//! Finding the layers of a network: runs of operators that repeat.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::block::{Block, Found, MIN_SAVING, Member};
use crate::sort::OrderBy;

/// How deep the search for more blocks on either side of a block may recurse. Each level costs a pass.
const MAX_DEPTH: u32 = 6;
const MAX_STEPS_TO_FIND_START: usize = 1 << 22;

/// The commonest distances at which short stretches come again.
fn likely_periods(sequence: &[u32]) -> Vec<usize> {
    let mut periods = Vec::new();
    for width in [1, 4, 16, 64] {
        let (mut latest, mut distances) =
            (FxHashMap::default(), FxHashMap::<usize, usize>::default());
        for (place, stretch) in sequence.windows(width).enumerate() {
            if let Some(before) = latest.insert(stretch, place) {
                *distances.entry(place - before).or_default() += 1;
            }
        }
        let mut distances: Vec<_> = distances.into_iter().collect();
        distances.order_by_key(|&(distance, count)| (Reverse(count), distance));
        periods.extend(distances.into_iter().take(8).map(|(distance, _)| distance));
    }
    periods.order_by(Ord::cmp);
    periods.dedup();
    periods
}

/// The start, period and number of the exact repetitions that spare the most nodes.
fn best_run(sequence: &[u32]) -> Option<(usize, usize, usize)> {
    let mut best: Option<(usize, usize, usize)> = None;
    let saving = |(_, period, count): (usize, usize, usize)| period * (count - 1);
    for period in likely_periods(sequence) {
        let mut start = 0;
        for place in 0..=sequence.len() - period {
            if sequence.get(place + period) != Some(&sequence[place]) {
                let run = (start, period, (place - start) / period + 1);
                if saving(run) >= MIN_SAVING && best.is_none_or(|best| saving(run) > saving(best)) {
                    best = Some(run);
                }
                start = place + 1;
            }
        }
    }
    best
}

/// Matches `pattern` against the front of `rest`, which may have a few more nodes in between, as a
/// network's last layer often has. Gives each matched node's place in the pattern.
fn nearly(
    pattern: impl ExactSizeIterator<Item = (usize, u32)>,
    mut rest: impl Iterator<Item = u32>,
) -> Option<Vec<Option<usize>>> {
    let (mut allowed, mut places) = (pattern.len() / 8, Vec::new());
    for (place, wanted) in pattern {
        while rest.next()? != wanted {
            allowed = allowed.checked_sub(1)?;
            places.push(None);
        }
        places.push(Some(place));
    }
    Some(places)
}

/// Shows `visit` each repetition of the `period` nodes from `first`: its places, and their twins.
/// Gives the range that they cover.
fn repetitions(
    sequence: &[u32],
    range: &Range<usize>,
    (first, period): (usize, usize),
    mut visit: impl FnMut(&mut dyn Iterator<Item = usize>, &[Option<usize>]),
) -> Range<usize> {
    let pattern = || (first..first + period).map(|place| (place, sequence[place]));
    let (mut start, mut end) = (first, first);
    while let Some(twins) = nearly(pattern(), sequence[end..range.end].iter().copied()) {
        visit(&mut (end..), &twins);
        end += twins.len();
    }
    while let Some(twins) =
        nearly(pattern().rev(), sequence[range.start..start].iter().rev().copied())
    {
        visit(&mut (0..start).rev(), &twins);
        start -= twins.len();
    }
    start..end
}

impl Found {
    fn search(&mut self, sequence: &[u32], generations: &[usize], range: Range<usize>, depth: u32) {
        let run = (depth < MAX_DEPTH).then(|| best_run(&sequence[range.clone()])).flatten();
        let Some((start, period, _)) = run else { return };
        // If the first layer differs from the rest, the exact repetition starts in the middle of a layer. So
        // try each start within one period, and take the one that gives the most repetitions.
        let starts =
            (range.start + start..).take(period.min(1 + MAX_STEPS_TO_FIND_START / range.len()));
        let count_from = |first: &usize| {
            let mut count = 0;
            repetitions(sequence, &range, (*first, period), |_, _| count += 1);
            Reverse(count)
        };
        let first = starts.min_by_key(count_from).unwrap_or(range.start + start);

        let (block, mut layer, mut is_chain) = (self.blocks.len(), 0, true);
        let covered = repetitions(sequence, &range, (first, period), |places, twins| {
            let mut is_apart = layer == 0;
            for (place, twin) in places.zip(twins) {
                let twin = twin.unwrap_or(place);
                is_apart |= generations[place] != generations[twin];
                self.members[place] = Some(Member { block, layer, twin });
            }
            (layer, is_chain) = (layer + 1, is_chain && is_apart);
        });
        // Repetitions at one depth of the graph only happened to run one after another.
        if is_chain {
            self.blocks.push(Block { repetitions: layer, is_side_by_side: false });
        } else {
            self.members[covered.clone()].fill(None);
        }
        self.search(sequence, generations, range.start..covered.start, depth + 1);
        self.search(sequence, generations, covered.end..range.end, depth + 1);
    }
}

/// The layers among nodes with these signatures and generations.
pub(super) fn find(sequence: &[u32], generations: &[usize]) -> Found {
    let mut found = Found { blocks: Vec::new(), members: vec![None; sequence.len()] };
    found.search(sequence, generations, 0..sequence.len(), 0);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(text: &str) -> (Vec<usize>, String) {
        let sequence: Vec<_> = text.bytes().map(u32::from).collect();
        let folding = find(&sequence, &Vec::from_iter(0..text.len()));
        let is_drawn =
            |place: &usize| folding.members[*place].is_none_or(|member| member.twin == *place);
        (
            folding.blocks.iter().map(|block| block.repetitions).collect(),
            (0..text.len()).filter(is_drawn).map(|place| &text[place..=place]).collect(),
        )
    }

    #[test]
    fn layers_fold_even_where_one_has_an_operator_more() {
        let layer = "abacdefg";
        assert_eq!(folded(&format!("S{}E", layer.repeat(9))), (vec![9], "SabacdefgE".into()));
        assert_eq!(
            folded(&format!("SabXacdefg{}abacdYefgE", layer.repeat(3))),
            (vec![5], "SXabacdefgYE".into())
        );
    }

    #[test]
    fn each_stage_is_a_block_and_short_repeats_stay() {
        assert_eq!(
            folded(&("abc".repeat(4) + "-" + &"xy".repeat(9))),
            (vec![9, 4], "abc-xy".into())
        );
        assert_eq!(folded("aabab"), (vec![], "aabab".into()));
        assert_eq!(folded(""), (vec![], String::new()));
    }
}
