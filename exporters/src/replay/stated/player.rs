//! Stated entries as the model's events.

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Reader;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::Fields;
use tickscope_core::{CallId, Kind, Nanos, SiteId, TrackId};

use super::entry::{Entry, Facts, Sort};
use super::lineage::{Lineages, Role};
use super::nest::{self, Node};
use super::regroup::{Outer, Regrouping};
use crate::model::stated::Fact;
use crate::model::{
    Allocation, Call, Catalog, Corrections, Counted, Detail, Drawn, Ending, GroupIndex, Grouping,
    Heap, Lineage, Marker, PathId, Point, Polling, ProcessIndex, RowIndex, Shape, SiteIndex, Slice,
    Step, TrackIndex, checked_count,
};
use crate::replay::model::AnyModel;
use crate::replay::moments;

/// What the ids in entries refer to.
pub(crate) struct Names<'a> {
    pub(crate) process: ProcessIndex,
    pub(crate) site: &'a mut dyn FnMut(SiteId, &mut Catalog) -> SiteIndex,
    pub(crate) track: &'a dyn Fn(TrackId) -> Option<TrackIndex>,
}

pub(super) struct Player<'a> {
    names: Names<'a>,
    /// When the process began, on the shared timeline.
    offset: Nanos,
    /// Those of the nested slices to come, if they are drawn.
    depths: std::vec::IntoIter<u32>,
    lineages: Lineages,
    /// Present if the groups are not those that the trace was written with.
    regrouping: Option<Regrouping>,
    /// The groups of operators that have been drawn and not counted, by their rows and starts; each with
    /// the time in that group inside it.
    operator_groups: FxHashMap<(RowIndex, Nanos), (GroupIndex, Nanos)>,
    /// The groups of the async calls that began before the window, by their rows and starts.
    earlier_groups: FxHashMap<(RowIndex, Nanos), GroupIndex>,
    /// Whether the trace's own call tree serves.
    has_tree: bool,
    paths: Vec<PathId>,
    /// If it does not, and a tree is wanted, what to make one from.
    nodes: Vec<Node>,
    /// The end of the process, if that is stated; and of its latest entry.
    ends: (Option<Nanos>, Nanos),
}

fn entries(bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut input = Reader(bytes);
    std::iter::from_fn(move || {
        let mut entry = Entry::default();
        entry.read(&mut input).map(|()| entry)
    })
}

fn ending_of(facts: &Facts) -> Ending {
    match (facts.has(Fact::Unfinished), facts.has(Fact::Cancelled)) {
        (true, _) => Ending::Unfinished,
        (_, true) => Ending::Cancelled,
        _ => Ending::Finished,
    }
}

fn polling_of(facts: &Facts) -> Option<Polling> {
    Some(Polling {
        polls: checked_count(facts.get(Fact::Polls)?),
        busy: Nanos(facts.number(Fact::Busy)),
        wake_delay: Nanos(facts.number(Fact::WakeDelay)),
        max_wake_delay: Nanos(facts.number(Fact::MaxWakeDelay)),
        interrupted: Nanos::ZERO,
    })
}

fn is_nested(entry: &Entry<'_>) -> bool {
    matches!(entry.sort, Some(Sort::Nested | Sort::Poll)) && !entry.facts.has(Fact::Frame)
}

impl<'a> Player<'a> {
    pub(super) fn play(
        bytes: &[u8],
        names: Names<'a>,
        written: &Grouping,
        model: &mut AnyModel<'_>,
    ) {
        let (process, offset) = (names.process, model.catalog[names.process].start);
        let mut player = Self {
            names,
            offset,
            depths: Default::default(),
            lineages: Lineages::default(),
            regrouping: None,
            operator_groups: FxHashMap::default(),
            earlier_groups: FxHashMap::default(),
            has_tree: false,
            paths: Vec::new(),
            nodes: Vec::new(),
            ends: (None, offset),
        };
        if model.sink.wants().arguments {
            let extent = |entry: Entry<'_>| {
                Some((player.point(&entry.facts)?, Nanos(entry.facts.number(Fact::Length))))
            };
            let slices = Vec::from_iter(entries(bytes).filter(is_nested).filter_map(extent));
            player.depths = nest::depths(&slices).into_iter();
        }
        if model.numbers_calls() {
            let nested = entries(bytes).filter(is_nested);
            let slices = Vec::from_iter(nested.filter_map(|entry| player.role_of(&entry, model)));
            player.lineages = Lineages::of(&slices, model);
        }
        if !model.catalog.grouping.fields().eq(written.fields()) {
            player.regrouping = Some(player.find_outers(bytes, model));
        }
        if model.catalog.window.from > offset {
            entries(bytes).for_each(|entry| _ = player.note_if_earlier(&entry, model));
        }
        if model.catalog.grouping.per_entry != written.per_entry {
            let note = "a Chrome trace has its calls as they were counted when it was written, so \
                        --per-entry does not apply to it";
            model.health.unmet.insert(note.to_owned());
        }

        let (mut input, mut entry) = (Reader(bytes), Entry::default());
        while !input.is_empty() {
            let before = input.0.len();
            if entry.read(&mut input).is_none() {
                model.health.unreadable_bytes += before as u64;
                break;
            }
            if player.take(&entry, model).is_none() {
                model.health.unreadable_bytes += (before - input.0.len()) as u64;
            }
        }
        model.catalog[process].end = player.ends.0.unwrap_or(player.ends.1);
        if let Some(tree) = model.tree.as_mut().filter(|_| !player.nodes.is_empty()) {
            nest::grow(tree, &player.nodes, model.catalog.window);
            tree.is_from_nesting = true;
        }
    }

    fn moment(&self, facts: &Facts, fact: Fact) -> Option<Nanos> {
        Some(facts.time(fact)? + self.offset)
    }

    /// When an entry's call began.
    fn start(&self, facts: &Facts) -> Option<Nanos> {
        self.moment(facts, Fact::Start).or(self.moment(facts, Fact::Time))
    }

    fn track(&self, facts: &Facts) -> Option<TrackIndex> {
        (self.names.track)(TrackId(facts.get(Fact::Track)?.try_into().ok()?))
    }

    fn point(&self, facts: &Facts) -> Option<Point> {
        Some(Point { track: self.track(facts)?, time: self.moment(facts, Fact::Time)? })
    }

    fn site(&mut self, facts: &Facts, model: &mut AnyModel<'_>) -> Option<SiteIndex> {
        let id = facts.get(Fact::Site)?.try_into().ok().filter(|id| *id <= SiteId::MAX.0)?;
        Some((self.names.site)(SiteId(id), &mut model.catalog))
    }

    fn group(
        &self,
        site: SiteIndex,
        entry: &Entry<'_>,
        model: &mut AnyModel<'_>,
    ) -> Option<GroupIndex> {
        if entry.facts.has(Fact::Other) && self.regrouping.is_none() {
            return Some(model.catalog.group_with(model.catalog[site].row, &[], false, 0));
        }
        model.group_of(site, entry.fields.0)
    }

    /// The extent of a nested slice, and what it stands for.
    fn role_of(
        &mut self,
        entry: &Entry<'_>,
        model: &mut AnyModel<'_>,
    ) -> Option<(Point, Nanos, Role)> {
        let (facts, start) = (&entry.facts, self.point(&entry.facts)?);
        let row = self.site(facts, model).map(|site| model.catalog[site].row);
        let is_piece =
            |row: RowIndex| model.catalog[row].kind == Kind::Op && !entry.fields.0.is_empty();
        let role = match row {
            Some(row) if entry.sort == Some(Sort::Poll) || is_piece(row) => {
                Role::PartOf(row, self.start(facts)?)
            }
            _ if facts.has(Fact::Uncounted) => Role::OnlyDrawn,
            _ => Role::Call,
        };
        Some((start, Nanos(facts.number(Fact::Length)), role))
    }

    fn lineage_of(
        &mut self,
        entry: &Entry<'_>,
        call: (RowIndex, Nanos),
        model: &mut AnyModel<'_>,
    ) -> Lineage {
        if is_nested(entry) || !model.numbers_calls() {
            return self.lineages.latest;
        }
        let alone = || Lineage { track: None, id: model.new_id(), parent: 0 };
        let lineage = self.lineages.of_parts(call.0, call.1).unwrap_or_else(alone);
        Lineage { track: lineage.track.or(self.track(&entry.facts)), ..lineage }
    }

    /// Finds the calls that others say they ran inside, which end later than those.
    fn find_outers(&mut self, bytes: &[u8], model: &mut AnyModel<'_>) -> Regrouping {
        let mut regrouping = Regrouping::default();
        let is_call = |entry: &Entry<'_>| {
            matches!(entry.sort, Some(Sort::Nested | Sort::Unnested))
                && !entry.facts.has(Fact::Uncounted)
        };
        for Entry { facts, fields, .. } in entries(bytes).filter(is_call) {
            let Some((site, start)) = self.site(&facts, model).zip(self.start(&facts)) else {
                continue;
            };
            let (row, inside) = (model.catalog[site].row, self.moment(&facts, Fact::Inside));
            if let Some(found) = regrouping.outers.get_mut(&(row, start)) {
                let is_finished = !facts.has(Fact::Unfinished);
                *found = Some(Outer { group: model.group_of(site, fields.0), is_finished, inside });
            }
            inside.map(|outer| regrouping.outers.entry((row, outer)).or_default());
        }
        regrouping
    }

    fn note_if_earlier(&mut self, entry: &Entry<'_>, model: &mut AnyModel<'_>) -> Option<()> {
        entry.facts.get(Fact::Polls)?;
        let start = self.start(&entry.facts).filter(|start| *start < model.catalog.window.from)?;
        let site = self.site(&entry.facts, model)?;
        let group = self.group(site, entry, model)?;
        self.earlier_groups.insert((model.catalog[site].row, start), group).map(drop)
    }

    /// Takes a poll of the call that `began` then, and counts it if only the poll is in the window.
    fn poll_of(&self, poll: &Slice<'_>, began: Nanos, facts: &Facts, model: &mut AnyModel<'_>) {
        let (row, window) = (model.catalog[poll.site].row, model.catalog.window);
        let busy = facts.time(Fact::CountedBusy).unwrap_or(poll.duration);
        let busy = [busy, facts.time(Fact::GroupBusy).unwrap_or(busy)];
        let has_group = !facts.has(Fact::Ungrouped) || self.regrouping.is_some();
        let group = self.earlier_groups.get(&(row, began)).copied().filter(|_| has_group);
        if began < window.from && window.contains(poll.start.time) {
            let polling = busy.map(|busy| Polling { busy, polls: 1, ..Polling::default() });
            model.count(Counted::Polls(row, group, &[poll.duration]));
            model.count(Counted::EarlierCall(row, group, polling));
        }
        let is_nested = busy.map(|busy| busy < poll.duration);
        model.draw(Drawn::Detail(Detail::PollOf(poll, has_group, began, is_nested)));
    }

    /// `None` if the entry is malformed.
    #[inline]
    fn take(&mut self, entry: &Entry<'_>, model: &mut AnyModel<'_>) -> Option<()> {
        let Entry { facts, fields, .. } = entry;
        match entry.sort? {
            Sort::Nested | Sort::Poll | Sort::Unnested => self.slice(entry, model)?,
            Sort::Call => {
                let site = self.site(facts, model)?;
                let of_piece = (model.catalog[site].row, self.start(facts)?);
                let (group, in_group) = self.operator_groups.remove(&of_piece).unzip();
                let group = group.filter(|_| !facts.has(Fact::Other) || self.regrouping.is_some());
                let group = group.or_else(|| self.group(site, entry, model));
                self.call(entry, site, (group, in_group.unwrap_or_default()), model)?;
            }
            Sort::Part => {
                let site = self.site(facts, model)?;
                // A part is on no track, and any will do to name its call.
                let start =
                    Point { track: (self.names.track)(TrackId(1))?, time: self.start(facts)? };
                let (duration, shape, ending) = (Nanos::ZERO, Shape::Overhang, Ending::Unfinished);
                let call = Slice { site, start, duration, shape, ending, fields: *fields };
                let group = self.group(site, entry, model);
                heap(entry, &call, group, model);
                polls(entry, &call, group, model);
            }
            Sort::ThreadMarker => self.marker(entry, MarkerScope::Thread, model)?,
            Sort::ProcessMarker => self.marker(entry, MarkerScope::Process, model)?,
            Sort::GlobalMarker => self.marker(entry, MarkerScope::Global, model)?,
            Sort::Sample => {
                let at = self.point(facts)?;
                self.ends.1 = self.ends.1.max(at.time);
                moments::sample(self.site(facts, model)?, at, *fields, model)
            }
            sort @ (Sort::ArrowTail | Sort::ArrowHead) => {
                let arrow = CallId(facts.get(Fact::Count)?);
                model.arrow_end(arrow, self.point(facts)?, sort == Sort::ArrowHead)
            }
            Sort::Path => self.path(entry, model)?,
            Sort::Allocation => {
                let site = self.site(facts, model)?;
                let allocation = Allocation {
                    device: model.catalog[site].row,
                    name: entry.text().to_owned(),
                    requested: facts.number(Fact::Requested),
                    actual: facts.number(Fact::Bytes),
                    is_reused: facts.has(Fact::Reused),
                };
                model.count(Counted::Allocation(CallId(facts.get(Fact::Count)?), Some(allocation)));
            }
            Sort::Overlap => {
                let site = self.site(facts, model)?;
                model.catalog.note_overlap(model.catalog[site].row);
            }
            Sort::Throttled => {
                let site = self.site(facts, model)?;
                model.catalog.note_throttled(model.catalog[site].row);
            }
            Sort::Misnested => model.health.name_misnested(|| entry.text().to_owned()),
            Sort::Figure => self.figure(entry.text(), facts.get(Fact::Count)?, model),
        }
        Some(())
    }

    #[inline]
    fn slice(&mut self, entry: &Entry<'_>, model: &mut AnyModel<'_>) -> Option<()> {
        let (facts, fields, start) = (&entry.facts, entry.fields, self.point(&entry.facts)?);
        let depth = if is_nested(entry) { self.depths.next().unwrap_or(0) } else { 0 };
        if is_nested(entry) {
            self.lineages.advance();
        }
        let (site, duration) = (self.site(facts, model)?, facts.time(Fact::Length)?);
        let shape = match (facts.get(Fact::Frame), entry.sort?) {
            (Some(number), _) => Shape::Frame { number },
            (_, Sort::Poll) => {
                Shape::Poll { depth, wake_delay: Nanos(facts.number(Fact::WakeDelay)) }
            }
            (_, Sort::Nested) => Shape::Scope { depth },
            _ => polling_of(facts).map_or(Shape::Overhang, Shape::Lifetime),
        };
        let (row, ending) = (model.catalog[site].row, ending_of(facts));
        let (slice, group) = (
            &Slice { site, start, duration, shape, ending, fields },
            self.group(site, entry, model),
        );
        self.ends.1 = self.ends.1.max(start.time + duration);
        heap(entry, slice, group, model);
        model.sink.slice(&model.catalog, slice);

        if let Some(tree) = model.tree.as_mut().filter(|_| !self.has_tree) {
            match (shape, facts.time(Fact::SelfTime)) {
                // A frame with nothing inside may be only the time between two marks.
                (Shape::Scope { .. } | Shape::Poll { .. }, _) | (Shape::Frame { .. }, Some(_)) => {
                    self.nodes.push(Node { start, duration, row, group, ending })
                }
                (Shape::Overhang, own) if model.catalog.window.contains(start.time) => {
                    let path = tree.find_or_add(PathId::ROOT, row, Step::Calls(group));
                    tree.add(path, own.unwrap_or(duration), ending);
                }
                _ => {}
            }
        }
        if model.catalog[row].kind == Kind::Op && !fields.0.is_empty() {
            model.catalog.lacks_operands = true;
            if let Some(group) = group {
                let add = |it: &mut Regrouping| {
                    it.add_scope((start.track, group), (start.time, duration), true)
                };
                let in_group = self.regrouping.as_mut().map(add).unwrap_or_default();
                self.operator_groups.insert((row, start.time), (group, in_group));
            }
        } else if entry.sort != Some(Sort::Poll) && !facts.has(Fact::Uncounted) {
            if let Some(outer) = self.moment(facts, Fact::Inside) {
                model.draw(Drawn::Detail(Detail::Inside(outer)));
            }
            polls(entry, slice, group, model);
            return self.call(entry, site, (group, Nanos::ZERO), model);
        } else if let Some(began) = self.moment(facts, Fact::Start) {
            self.poll_of(slice, began, facts, model);
        }
        polls(entry, slice, group, model);
        Some(())
    }

    #[inline]
    fn call(
        &mut self,
        entry @ Entry { facts, fields, .. }: &Entry<'_>,
        site: SiteIndex,
        (group, in_group): (Option<GroupIndex>, Nanos),
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        let (row, length) = (model.catalog[site].row, facts.time(Fact::Length)?);
        let (start, ending) = (self.start(facts)?, ending_of(facts));
        if !model.catalog.window.contains(start) {
            return Some(());
        }
        let whole = if ending == Ending::Unfinished { Nanos::ZERO } else { length };
        let total = facts.time(Fact::Total).unwrap_or(whole);
        let busy = Nanos(facts.number(Fact::Busy));
        let counted = |drawn: Polling| Polling {
            busy: facts.time(Fact::CountedBusy).unwrap_or(drawn.busy),
            ..drawn
        };
        let mut call = Call {
            lineage: self.lineage_of(entry, (row, start), model),
            causes: None,
            interrupted: Default::default(),
            row,
            start,
            duration: facts.time(Fact::Duration).unwrap_or(length),
            own: facts.time(Fact::SelfTime).unwrap_or(length),
            total,
            ending,
            polling: polling_of(facts).map(counted),
            frame: facts.get(Fact::Frame).zip(self.moment(facts, Fact::Time)),
            group,
            group_total: facts.time(Fact::GroupTotal).unwrap_or(total),
            group_busy: facts
                .time(Fact::GroupBusy)
                .or(facts.time(Fact::CountedBusy))
                .unwrap_or(busy),
            intervals: facts.get(Fact::Intervals).unwrap_or(1),
            was_never_entered: facts.has(Fact::NeverEntered),
            arguments: model.catalog.arguments(site, *fields),
        };
        if self.regrouping.is_some() {
            let (track, inside) = (self.track(facts), self.moment(facts, Fact::Inside));
            let (kind, regrouping) = (model.catalog[row].kind, self.regrouping.as_ref()?);
            let is_covered = inside.is_some_and(|it| regrouping.around(&call, it).next().is_some());
            call.group_busy = call.polling.filter(|_| is_covered).map_or(busy, |it| it.busy);
            call.group_total =
                self.regrouping.as_mut()?.total(&call, kind, (track, in_group), inside);
        }
        model.sink.call(&call);
        model.health.unfinished += u64::from(ending == Ending::Unfinished);
        Some(())
    }

    fn marker(
        &mut self,
        entry: &Entry<'_>,
        scope: MarkerScope,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        let (site, at) = (self.site(&entry.facts, model)?, self.point(&entry.facts)?);
        let (fields, group) = (entry.fields, self.group(site, entry, model));
        let message = entry.facts.has(Fact::Title).then(|| entry.text());
        let is_counted = !entry.facts.has(Fact::Uncounted);
        self.ends.1 = self.ends.1.max(at.time);
        model.marker(&Marker { site, at, message, scope, is_counted, group, fields });
        Some(())
    }

    fn path(
        &mut self,
        Entry { facts, fields, .. }: &Entry<'_>,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        if !self.has_tree || model.tree.is_none() {
            return Some(());
        }
        let site = self.site(facts, model);
        let caller = match facts.get(Fact::Parent) {
            Some(place) => usize::try_from(place).ok().and_then(|it| self.paths.get(it).copied()),
            None => Some(PathId::ROOT),
        };
        // Later paths name their callers by place, so a malformed one keeps its own.
        self.paths.push(PathId::ROOT);
        let (row, max_bytes) = (model.catalog[site?].row, model.limits.field_bytes);
        let group = (facts.has(Fact::Other) || *fields != Fields(&[]))
            .then(|| model.catalog.group_with(row, fields.0, facts.has(Fact::Title), max_bytes));
        let step = if facts.has(Fact::Adopted) { Step::Adopted } else { Step::Calls(group) };
        let (tree, time) = (model.tree.as_mut()?, |fact| Nanos(facts.number(fact)));
        let path = tree.find_or_add(caller?, row, step);
        tree.add_finished(path, checked_count(facts.number(Fact::Count)), time(Fact::Total));
        let [overlap, listed_elsewhere, left_behind] =
            [Fact::Overlap, Fact::ListedElsewhere, Fact::LeftBehind].map(time);
        tree.correct(path, Corrections { overlap, listed_elsewhere, left_behind });
        *self.paths.last_mut()? = path;
        Some(())
    }

    fn figure(&mut self, key: &str, value: u64, model: &mut AnyModel<'_>) {
        let (health, count) = (&mut model.health, checked_count(value));
        let (process, time) = (self.names.process, Nanos(value) + self.offset);
        let tree = model.tree.as_mut().filter(|_| self.has_tree);
        let add = |sum: &mut u64| *sum = sum.saturating_add(count);
        match key {
            "from_ns" => model.catalog[process].start = time,
            "to_ns" => self.ends.0 = Some(time),
            "tree" => self.has_tree = self.regrouping.is_none() && model.catalog.window.is_whole(),
            "tree_left_out" => tree.into_iter().for_each(|tree| add(&mut tree.left_out)),
            "tree_orphans" => tree.into_iter().for_each(|tree| add(&mut tree.orphans)),
            "gone_threads" => {
                model.catalog.gone_threads =
                    model.catalog.gone_threads.saturating_add(count as usize)
            }
            "scope_cost_ns" => health.scope_cost = health.scope_cost.max(Nanos(value)),
            "own_drops" => health.has_own_drops = true,
            _ => {
                health.stated_counts().into_iter().filter(|it| it.0 == key).for_each(|it| add(it.1))
            }
        }
    }
}

/// Passes on the allocations that `entry` states.
#[inline]
fn heap(entry: &Entry<'_>, call: &Slice<'_>, group: Option<GroupIndex>, model: &mut AnyModel<'_>) {
    let Some(allocations) = entry.facts.get(Fact::Allocations) else { return };
    if model.catalog.window.contains(call.start.time) {
        let heap = Heap { allocations, bytes: entry.facts.number(Fact::Bytes) };
        model.count(Counted::Heap(model.catalog[call.site].row, group, heap));
        model.draw(Drawn::Detail(Detail::Heap(call, group, heap)));
    }
}

/// The same for the durations of polls.
#[inline]
fn polls(entry: &Entry<'_>, call: &Slice<'_>, group: Option<GroupIndex>, model: &mut AnyModel<'_>) {
    if !entry.extra.is_empty() && model.catalog.window.contains(call.start.time) {
        let mut input = Reader(entry.extra);
        let polls = Vec::from_iter(std::iter::from_fn(|| input.varint().map(Nanos)));
        model.count(Counted::Polls(model.catalog[call.site].row, group, &polls));
        model.draw(Drawn::Detail(Detail::Polls(call, group, &polls)));
    }
}
