//! What holds what, by times alone.

use std::cmp::Reverse;

use tickscope_core::Nanos;

use crate::model::{CallTree, Ending, GroupIndex, PathId, Point, RowIndex, Step, Window};

/// Visits `items`, which are in the order in which they ended, outermost first. `visit` gets each one's place
/// and what it gave for the innermost one around that.
pub(super) fn descend<T, R: Copy>(
    items: &[T],
    extent: impl Fn(&T) -> (Point, Nanos),
    mut visit: impl FnMut(usize, Option<R>) -> R,
) {
    let mut order = Vec::from_iter(0..items.len());
    order.sort_unstable_by_key(|place| {
        let (start, duration) = extent(&items[*place]);
        // Of two with one extent, the later is the outer; but empty ones only follow each other.
        let tie = if duration == Nanos::ZERO { *place } else { !*place };
        (start.track, start.time, Reverse(duration), tie)
    });
    let mut open = Vec::<(Point, R)>::new();
    for place in order {
        let (start, duration) = extent(&items[place]);
        let end = Point { time: start.time + duration, ..start };
        let is_left = |(outer, _): &mut (Point, R)| {
            outer.track != start.track || outer.time <= start.time || outer.time < end.time
        };
        while open.pop_if(is_left).is_some() {}
        open.push((end, visit(place, open.last().map(|(_, result)| *result))));
    }
}

/// How many of `slices` are around each.
pub(super) fn depths(slices: &[(Point, Nanos)]) -> Vec<u32> {
    let mut depths = vec![0; slices.len()];
    descend(
        slices,
        |extent| *extent,
        |place, outer: Option<u32>| {
            depths[place] = outer.map_or(0, |depth| depth.saturating_add(1));
            depths[place]
        },
    );
    depths
}

/// A scope or a poll, for the call tree.
pub(super) struct Node {
    pub(super) start: Point,
    pub(super) duration: Nanos,
    pub(super) row: RowIndex,
    pub(super) group: Option<GroupIndex>,
    pub(super) ending: Ending,
}

/// Adds each node to `tree`, under the one around it.
pub(super) fn grow(tree: &mut CallTree, nodes: &[Node], window: Window) {
    descend(
        nodes,
        |node| (node.start, node.duration),
        |place, caller| {
            let Node { start, duration, row, group, ending } = nodes[place];
            let path = tree.find_or_add(caller.unwrap_or(PathId::ROOT), row, Step::Calls(group));
            if window.contains(start.time) {
                tree.add(path, duration, ending);
            }
            path
        },
    );
}
