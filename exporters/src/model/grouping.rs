//! Which fields put calls into groups, and which spans count for each entry.

use tickscope_core::Kind;
use tickscope_core::filter::Filter;
use tickscope_core::value::{Fields, Stored};

use super::{Plain, conventions};

/// How calls are to be told apart, as `TICKSCOPE_BY` and `TICKSCOPE_PER_ENTRY` say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grouping {
    /// The fields to group each row by, separated by commas.
    pub by: String,
    /// A filter of the spans that count once for each entry.
    pub per_entry: String,
}

impl Grouping {
    /// Each field of `by`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.by.split(',').map(str::trim).filter(|field| !field.is_empty())
    }

    /// `self`, with what it leaves empty taken from `recorded`.
    pub(crate) fn or(&self, recorded: &Self) -> Self {
        let either =
            |own: &String, other: &String| if own.is_empty() { other } else { own }.clone();
        Self {
            by: either(&self.by, &recorded.by),
            per_entry: either(&self.per_entry, &recorded.per_entry),
        }
    }

    pub(super) fn counts_entries(
        &self,
        [domain, name]: [&str; 2],
        kind: Kind,
        keys: &[String],
    ) -> bool {
        let rule =
            Filter(&self.per_entry).rules().rfind(|rule| Filter::applies(rule, domain, name));
        let by_default = kind == Kind::Frame || conventions::is_kept(domain, name, keys);
        rule.map_or(by_default, |rule| !rule.starts_with('-'))
    }

    pub(super) fn keys_of(
        &self,
        [domain, name]: [&str; 2],
        kind: Kind,
        keys: &[String],
    ) -> Option<Box<GroupKeys>> {
        if keys.is_empty() {
            return None;
        }
        let position = |field: &str| keys.iter().position(|key| key == field);
        let mut chosen = Vec::new();
        for key in self.fields().filter_map(position) {
            chosen.extend((!chosen.contains(&key)).then_some(key));
        }
        let titles = conventions::title_fields(domain, name)
            .into_iter()
            .filter(|_| kind != Kind::Marker)
            .filter_map(|fields| fields.iter().map(|field| position(field)).collect());
        let found = GroupKeys { chosen, titles: titles.collect() };
        (!found.chosen.is_empty() || !found.titles.is_empty()).then(|| found.into())
    }
}

/// The keys of a site that put its calls into groups.
#[derive(Clone, Debug)]
pub(crate) struct GroupKeys {
    /// Those that the user chose.
    pub(super) chosen: Vec<usize>,
    /// Those that name a call by some convention, in order of preference.
    titles: Vec<Vec<usize>>,
}

pub(super) fn value_of(fields: Fields<'_>, wanted: usize) -> Option<Stored<'_>> {
    fields.filter(|(key, _)| *key == wanted).last().map(|(_, value)| value)
}

pub(super) fn joined<'a>(values: impl Iterator<Item = Stored<'a>>) -> String {
    values.map(|value| Plain(value).to_string()).collect::<Vec<_>>().join(":")
}

impl GroupKeys {
    pub(super) fn title_keys(&self, fields: Fields<'_>) -> Option<&[usize]> {
        let is_given = |key| value_of(fields, key).is_some_and(|value| value != Stored::Text(""));
        self.titles.iter().map(Vec::as_slice).find(|keys| keys.iter().copied().all(is_given))
    }
}
