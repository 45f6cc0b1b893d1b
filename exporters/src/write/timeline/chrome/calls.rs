//! What is counted, stated wherever the slices do not show it.

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos};

use super::sites::{Sites, Subject};
use super::text::Text;
use crate::model::stated::{Fact, Guess, Nesting};
use crate::model::{
    Call, Catalog, Ending, GroupIndex, Heap, PlainScope, Point, Polling, RowIndex, Shape,
    SiteIndex, Slice, TrackIndex,
};
use crate::sort::by_key;
use crate::write::json::Json;

/// The latest slice, which waits for its call.
#[derive(Clone, Copy, Debug)]
struct Latest {
    site: SiteIndex,
    row: RowIndex,
    start: Point,
    duration: Nanos,
    ending: Ending,
    guess: Guess,
    frame: Option<u64>,
    polling: Option<Polling>,
}

/// Allocations that wait for the slice that they were made in.
#[derive(Debug)]
struct HeldHeap {
    site: SiteIndex,
    fields: Vec<u8>,
    group: Option<GroupIndex>,
    heap: Heap,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    pub(super) nesting: Nesting,
    latest: Option<Latest>,
    latest_fields: Vec<u8>,
    heaps: FxHashMap<(TrackIndex, Nanos), HeldHeap>,
    /// For each group so far, whether it is that of other values. A call comes with no catalog.
    is_other: Vec<bool>,
}

impl Calls {
    /// Whether a scope with no fields needs only [`Self::expect_plain`].
    #[inline(always)]
    pub(super) fn are_plain(&self) -> bool {
        self.heaps.is_empty()
    }

    /// Marks the latest slice as only drawn, if its call has not come. Do so before any other event.
    #[inline(always)]
    pub(super) fn settle(&mut self, text: &mut Text) {
        if self.latest.is_some() {
            self.latest = None;
            text.flag(Fact::Uncounted, true);
        }
    }

    /// Waits for the call of a finished scope with no fields, which has just been written.
    #[inline(always)]
    pub(super) fn expect_plain(&mut self, row: RowIndex, slice: &Slice<'_>) {
        let Slice { site, start, duration, ending, .. } = *slice;
        let guess = self.nesting.add(start.track.position(), row.position(), start.time, duration);
        let (frame, polling) = (None, None);
        self.latest = Some(Latest { site, row, start, duration, ending, guess, frame, polling });
        self.latest_fields.clear();
    }

    /// Waits for the call of any slice. Polls and the pieces of operators are never calls.
    pub(super) fn expect(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        let Slice { site, start, duration, ending, shape, fields } = *slice;
        let (row, mut guess, mut frame, mut polling) =
            (catalog[site].row, Guess::alone(duration), None, None);
        match shape {
            Shape::Scope { .. } | Shape::Poll { .. } => {
                guess =
                    self.nesting.add(start.track.position(), row.position(), start.time, duration)
            }
            Shape::Frame { number } => frame = Some(number),
            Shape::Lifetime(own) => polling = Some(own),
            Shape::Overhang => {}
        }
        let is_piece = catalog[row].kind == Kind::Op && !fields.0.is_empty();
        if !is_piece && !matches!(shape, Shape::Poll { .. }) {
            self.latest =
                Some(Latest { site, row, start, duration, ending, guess, frame, polling });
            fields.0.clone_into(&mut self.latest_fields);
        }
        self.learn_groups(catalog);
    }

    pub(super) fn learn_groups(&mut self, catalog: &Catalog) {
        let new = &catalog.groups()[self.is_other.len()..];
        self.is_other.extend(new.iter().map(|group| group.is_other()));
    }

    /// States what the latest slice does not show of `call`; false if it is not the slice of that call.
    #[inline(always)]
    pub(super) fn complete(&mut self, call: &Call<'_>, text: &mut Text) -> bool {
        let Some(latest) = &self.latest else { return false };
        let Guess { own, total, intervals, .. } = latest.guess;
        let is_plain = latest.frame.is_none()
            && latest.polling.is_none()
            && self.latest_fields.is_empty()
            && call.frame.is_none()
            && call.polling.is_none()
            && call.group.is_none()
            && call.arguments.fields.0.is_empty()
            && !call.was_never_entered
            && (latest.ending, call.ending) == (Ending::Finished, Ending::Finished);
        if is_plain
            && (latest.row, latest.start.time, latest.duration)
                == (call.row, call.start, call.duration)
            && (own, total, total, intervals)
                == (call.own, call.total, call.group_total, call.intervals)
        {
            self.latest = None;
            return true;
        }
        self.complete_unusual(call, text)
    }

    /// States what the slice of `scope`, which has just been written, does not show.
    #[inline(always)]
    pub(super) fn complete_plain(
        &mut self,
        track: TrackIndex,
        scope: &PlainScope,
        text: &mut Text,
    ) {
        let PlainScope { row, start, duration, own, total, .. } = *scope;
        let guess = self.nesting.add(track.position(), row.position(), start, duration);
        if (guess.own, guess.total, guess.intervals) != (own, total, scope.intervals()) {
            self.state_figures(&scope.call(), guess, text);
        }
    }

    #[inline(never)]
    fn complete_unusual(&mut self, call: &Call<'_>, text: &mut Text) -> bool {
        let but_busy =
            |polling: Option<Polling>| polling.map(|it| Polling { busy: Nanos::ZERO, ..it });
        let is_its = |latest: &mut Latest| {
            (latest.row, latest.ending) == (call.row, call.ending)
                && latest.frame.map(|number| (number, latest.start.time)) == call.frame
                && but_busy(latest.polling) == but_busy(call.polling)
                && self.latest_fields == call.arguments.fields.0
        };
        let Some(latest) = self.latest.take_if(is_its) else { return false };
        text.state_unless(Fact::Start, call.start.0, latest.start.time.0);
        text.state_unless(Fact::Duration, call.duration.0, latest.duration.0);
        if let Some((counted, drawn)) = call.polling.zip(latest.polling) {
            text.state_unless(Fact::CountedBusy, counted.busy.0, drawn.busy.0);
        }
        self.state_figures(call, latest.guess, text);
        true
    }

    fn state_figures(&mut self, call: &Call<'_>, guess: Guess, text: &mut Text) {
        let total = if call.ending == Ending::Unfinished { Nanos::ZERO } else { guess.total };
        text.state_unless(Fact::SelfTime, call.own.0, guess.own.0);
        text.state_unless(Fact::Total, call.total.0, total.0);
        text.state_unless(Fact::GroupTotal, call.group_total.0, call.total.0);
        text.state_unless(Fact::Intervals, call.intervals, guess.intervals);
        text.state_unless(Fact::MaxWakeDelay, call.polling.unwrap_or_default().max_wake_delay.0, 0);
        text.state_unless(
            Fact::GroupBusy,
            call.group_busy.0,
            call.polling.unwrap_or_default().busy.0,
        );
        text.flag(Fact::NeverEntered, call.was_never_entered);
        self.state_group(call.group, text);
    }

    /// The reader finds any other group from the fields.
    pub(super) fn state_group(&self, group: Option<GroupIndex>, text: &mut Text) {
        let is_other = group.and_then(|group| self.is_other.get(group.position()));
        text.flag(Fact::Other, is_other == Some(&true));
    }

    /// Writes a call that no one slice stands for, such as an operator.
    #[inline(never)]
    pub(super) fn write_apart(&mut self, call: &Call<'_>, sites: &mut Sites, text: &mut Text) {
        let Some(site) = sites.with_keys(call.row, call.arguments.keys, &mut text.pending) else {
            return;
        };
        let time = call.frame.map_or(call.start, |(_, start)| start);
        text.statement("call", sites.pid, call.arguments.iter());
        text.state(Fact::Site, site);
        text.state(Fact::Time, time.0);
        text.state(Fact::Length, call.duration.0);
        text.state_unless(Fact::Start, call.start.0, time.0);
        call.frame.inspect(|(number, _)| text.state(Fact::Frame, *number));
        if let Some(polling) = call.polling {
            text.state(Fact::Busy, polling.busy.0);
            text.state(Fact::Polls, polling.polls);
            text.state(Fact::WakeDelay, polling.wake_delay.0);
        }
        text.flag(Fact::Cancelled, call.ending == Ending::Cancelled);
        text.flag(Fact::Unfinished, call.ending == Ending::Unfinished);
        self.state_figures(call, Guess::alone(call.duration), text);
    }

    /// Whether the latest slice is that of `call`, and still takes facts.
    pub(super) fn is_latest(&self, call: &Slice<'_>) -> bool {
        self.latest.is_some_and(|latest| (latest.site, latest.start) == (call.site, call.start))
    }

    pub(super) fn has_latest(&self) -> bool {
        self.latest.is_some()
    }

    /// Writes a statement about the call of `site` with these fields, ready for its figures.
    pub(super) fn write_about(
        &mut self,
        name: &str,
        (site, start, fields): (SiteIndex, Nanos, Fields<'_>),
        group: Option<GroupIndex>,
        (catalog, sites, text): (&Catalog, &mut Sites, &mut Text),
    ) {
        let id = sites.of(catalog, Subject::Site(site), &mut text.pending).id;
        text.statement(name, sites.pid, catalog.arguments(site, fields).iter());
        text.state(Fact::Site, id);
        text.state(Fact::Time, start.0);
        self.learn_groups(catalog);
        self.state_group(group, text);
    }

    fn write_heap(
        &mut self,
        start: Nanos,
        held: HeldHeap,
        (catalog, sites, text): (&Catalog, &mut Sites, &mut Text),
    ) {
        let call = (held.site, start, Fields(&held.fields));
        self.write_about("heap", call, held.group, (catalog, sites, text));
        state_heap(held.heap, text);
    }

    /// Keeps allocations for the slice of `open`. Earlier ones are written now if its fields have changed.
    pub(super) fn hold_heap(
        &mut self,
        open: &Slice<'_>,
        (group, heap): (Option<GroupIndex>, Heap),
        out: (&Catalog, &mut Sites, &mut Text),
    ) {
        let (key, site) = ((open.start.track, open.start.time), open.site);
        let is_same = |held: &&mut HeldHeap| (held.site, &*held.fields) == (site, open.fields.0);
        if let Some(HeldHeap { heap: sum, .. }) = self.heaps.get_mut(&key).filter(is_same) {
            sum.allocations = sum.allocations.saturating_add(heap.allocations);
            sum.bytes = sum.bytes.saturating_add(heap.bytes);
        } else if let Some(earlier) =
            self.heaps.insert(key, HeldHeap { site, fields: open.fields.0.to_vec(), group, heap })
        {
            self.write_heap(open.start.time, earlier, out);
        }
    }

    /// The allocations for `slice` to state, given the fields that it shows. Any that had other fields
    /// are written now.
    pub(super) fn take_heap(
        &mut self,
        slice: &Slice<'_>,
        shown: Fields<'_>,
        out: (&Catalog, &mut Sites, &mut Text),
    ) -> Option<Heap> {
        let held = self.heaps.remove(&(slice.start.track, slice.start.time))?;
        let is_other = held.group.is_some_and(|group| out.0[group].is_other());
        if (held.site, &*held.fields) == (slice.site, shown.0) && !is_other {
            return Some(held.heap);
        }
        self.write_heap(slice.start.time, held, out);
        None
    }

    pub(super) fn forget_heap(&mut self, start: Point) {
        self.heaps.remove(&(start.track, start.time));
    }

    /// Writes the allocations whose slices never came.
    pub(super) fn write_heaps(&mut self, catalog: &Catalog, sites: &mut Sites, text: &mut Text) {
        for ((_, start), held) in by_key(std::mem::take(&mut self.heaps)) {
            self.write_heap(start, held, (catalog, sites, text));
        }
    }
}

pub(super) fn state_heap(heap: Heap, text: &mut Text) {
    text.state(Fact::Allocations, heap.allocations);
    text.state(Fact::Bytes, heap.bytes);
}

/// States whose poll the latest event is, since a window counts the polls of a call that began before it.
pub(super) fn state_poll_of(
    poll: &Slice<'_>,
    (lacks_group, began): (bool, Nanos),
    is_nested: [bool; 2],
    text: &mut Text,
) {
    let [busy, group_busy] = is_nested.map(|is_nested| if is_nested { 0 } else { poll.duration.0 });
    text.state(Fact::Start, began.0);
    text.state_unless(Fact::CountedBusy, busy, poll.duration.0);
    text.state_unless(Fact::GroupBusy, group_busy, busy);
    text.flag(Fact::Ungrouped, lacks_group);
}

pub(super) fn state_polls(polls: &[Nanos], text: &mut Text) {
    text.state_with("poll_ns", &|out| {
        out.raw("[");
        polls.iter().for_each(|poll| _ = out.next_item().integer(poll.0));
        out.raw("]");
    });
}
