//! `pprof`: the call tree, with sampled functions below its scopes. The numbers are those of pprof's
//! `profile.proto`.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::Clock;
use super::protobuf::Message;
use super::tree::{MAX_FOLDED_DEPTH, OUTSIDE, sampled};
use crate::analysis::Summary;
use crate::analysis::tree::{Branch, Tree};
use crate::analysis::twigs::Twig;
use crate::model::{Catalog, Plain, Profile};
use crate::sort::by_key;
use crate::text::escape::printable;

mod profile {
    pub(super) const SAMPLE_TYPE: u32 = 1;
    pub(super) const SAMPLE: u32 = 2;
    pub(super) const MAPPING: u32 = 3;
    pub(super) const LOCATION: u32 = 4;
    pub(super) const FUNCTION: u32 = 5;
    pub(super) const STRING: u32 = 6;
    pub(super) const TIME: u32 = 9;
    pub(super) const DURATION: u32 = 10;
    pub(super) const PERIOD_TYPE: u32 = 11;
    pub(super) const COMMENT: u32 = 13;
}

/// The id of the only mapping.
const MAPPING: u64 = 1;

/// What one chain of callers has for itself. pprof sums these up the stack.
#[derive(Clone, Copy, Default, PartialEq)]
struct Values {
    calls: u64,
    cpu: Nanos,
    gpu: Nanos,
    wall: Nanos,
}

/// The key and the value of each label, as places among the strings.
type Labels = Vec<[u64; 2]>;

#[derive(Default)]
struct Builder {
    out: Vec<u8>,
    strings: FxHashMap<String, u64>,
    /// By name, file and line. A function and its one location have the same id.
    locations: FxHashMap<[u64; 3], u64>,
    /// The locations of the current chain, outermost first.
    chain: Vec<u64>,
}

impl Builder {
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(printable(text).into_owned()).or_insert(next)
    }

    fn value_type(&mut self, field: u32, name: &str, unit: &str) {
        let [name, unit] = [name, unit].map(|text| self.string(text));
        self.out.nested(field, |out| _ = out.number(1, name).number(2, unit));
    }

    /// Makes a function the innermost of the chain, below `depth` others.
    fn enter(&mut self, depth: usize, name: &str, source: Option<(&str, u32)>) {
        let (file, line) = source.unwrap_or_default();
        let key @ [name, file, line] = [self.string(name), self.string(file), line.into()];
        let next = self.locations.len() as u64 + 1;
        let id = *self.locations.entry(key).or_insert(next);
        if id == next {
            // It has no system name, or pprof would take it for C++ and strip its brackets.
            self.out.nested(profile::FUNCTION, |out| {
                out.number(1, id).number(2, name).number(4, file).number(5, line);
            });
            self.out.nested(profile::LOCATION, |out| {
                out.number(1, id).number(2, MAPPING);
                out.nested(4, |out| _ = out.number(1, id).number(2, line));
            });
        }
        self.chain.truncate(depth);
        self.chain.push(id);
    }

    fn add_sample(&mut self, values: Values, labels: &[[u64; 2]]) {
        if values == Values::default() {
            return;
        }
        let values = [values.calls, values.cpu.0, values.gpu.0, values.wall.0];
        self.out.nested(profile::SAMPLE, |out| {
            out.packed(1, self.chain.iter().rev().copied());
            out.packed(2, values.map(|value| value.min(i64::MAX as u64)));
            for &[key, value] in labels {
                out.nested(3, |out| _ = out.number(1, key).number(2, value));
            }
        });
    }

    fn add_twigs(&mut self, depth: usize, twigs: &[Twig], labels: &[[u64; 2]]) {
        for twig in twigs {
            self.enter(depth + twig.depth, &twig.name, twig.file.as_deref().map(|file| (file, 0)));
            self.add_sample(Values { cpu: twig.own, wall: twig.own, ..Values::default() }, labels);
        }
    }

    /// Its domain and its group's fields, and those of its callers' that these do not replace.
    fn labels_of(&mut self, branch: &Branch, mut labels: Labels, catalog: &Catalog) -> Labels {
        let fields = branch.group.iter().flat_map(|group| catalog[*group].fields.iter());
        let fields = fields.map(|(key, value)| (key, Plain(value).to_string()));
        for (key, value) in
            [("domain", catalog[branch.row].domain.to_string())].into_iter().chain(fields)
        {
            let label = [self.string(key), self.string(&value)];
            labels.retain(|outer| outer[0] != label[0]);
            labels.push(label);
        }
        labels
    }

    fn add_branches(&mut self, tree: &Tree, catalog: &Catalog) {
        // pprof knows a function by its name alone, so a name that two domains have shows its domain.
        let mut shared = FxHashMap::default();
        for row in tree.branches().iter().map(|branch| &catalog[branch.row]) {
            let (first, is_shared) = shared.entry(&row.name).or_insert((&row.domain, false));
            *is_shared |= **first != row.domain;
        }
        let mut labels = Vec::<Labels>::new();
        for branch in tree.branches() {
            let (row, twigs) = (&catalog[branch.row], tree.twigs(Some(branch)));
            // Each sample repeats its whole chain, so deeper calls leave out their nearest callers.
            let depth = branch.depth.min(MAX_FOLDED_DEPTH);
            let name =
                catalog.full_name(branch.row, branch.group.filter(|it| catalog[*it].is_title));
            let name = if shared[&row.name].1 { format!("{}/{name}", row.domain) } else { name };
            self.enter(depth, &name, catalog.source(row));
            labels.truncate(depth);
            let own = self.labels_of(branch, labels.last().cloned().unwrap_or_default(), catalog);
            let mut values = Values { calls: branch.count, ..Values::default() };
            match row.is_on_device() {
                true => values.gpu = branch.own,
                false => values.wall = branch.own.minus(sampled(twigs)),
            }
            self.add_sample(values, &own);
            self.add_twigs(depth + 1, twigs, &own);
            labels.push(own);
        }
    }
}

/// The profile, before it is compressed.
pub(crate) fn render(recorded: Profile<'_>, summary: &Summary) -> Vec<u8> {
    let (tree, catalog, mut builder) = (Tree::of(recorded), recorded.catalog, Builder::default());
    builder.string("");
    let is_in_cycles = Clock::of(catalog.processes()).is_in_cycles;
    let unit = if is_in_cycles { "cycles" } else { "nanoseconds" };
    // The last is the one that pprof shows unless told otherwise.
    for (name, unit) in [("calls", "count"), ("cpu", unit), ("gpu", unit), ("wall", unit)] {
        builder.value_type(profile::SAMPLE_TYPE, name, unit);
    }
    builder.value_type(profile::PERIOD_TYPE, "wall", unit);
    let program = builder.string(catalog.processes().first().map_or("", |first| &first.program));
    // It has its functions, files and lines, so that pprof looks for no symbols.
    builder.out.nested(profile::MAPPING, |out| {
        out.number(1, MAPPING).number(5, program).number(7, 1).number(8, 1).number(9, 1);
    });
    builder.add_branches(&tree, catalog);
    if !tree.twigs(None).is_empty() {
        builder.enter(0, OUTSIDE, None);
        builder.add_twigs(1, tree.twigs(None), &[]);
    }
    for note in tree.notes().iter().chain(&summary.notes_with_gpus()) {
        let note = builder.string(note);
        builder.out.number(profile::COMMENT, note);
    }
    let Builder { mut out, strings, .. } = builder;
    out.number(profile::TIME, catalog.epoch.unwrap_or_default().0);
    out.number(profile::DURATION, if is_in_cycles { 0 } else { summary.duration().0 });
    for (_, text) in by_key(strings.into_iter().map(|(text, place)| (place, text))) {
        out.text(profile::STRING, &text);
    }
    out
}
