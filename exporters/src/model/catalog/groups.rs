//! Finding and naming groups.

use tickscope_core::value::Fields;

use super::{Catalog, Group, GroupIndex, RowIndex, Site, SiteIndex};
use crate::model::grouping::{joined, value_of};
use crate::model::{MAX_GROUPS, NamedFields};

/// About what a group takes in the catalog, the statistics and a table, apart from its values.
const GROUP_BYTES: usize = 1200;

impl Site {
    /// The name that a known convention gives a call with these fields.
    #[inline]
    pub fn title(&self, fields: Fields<'_>) -> Option<String> {
        let keys = self.group_keys.as_ref()?.title_keys(fields)?;
        Some(joined(keys.iter().filter_map(|key| value_of(fields, *key))))
    }

    /// Whether it has a field that the user chose to group by.
    pub fn has_chosen_field(&self) -> bool {
        self.group_keys.as_ref().is_some_and(|keys| !keys.chosen.is_empty())
    }
}

impl Group {
    /// Whether it holds the values that came past the limit.
    pub fn is_other(&self) -> bool {
        self.fields.is_empty()
    }

    /// What to call it within its row.
    pub fn label(&self) -> String {
        match self.is_title {
            _ if self.is_other() => "(other)".to_owned(),
            true => joined(self.fields.iter().map(|(_, value)| value)),
            false => self.fields.to_string(),
        }
    }
}

impl Catalog {
    /// The group of a call. New groups are made while they take under `max_bytes`.
    #[inline]
    pub(crate) fn group_of(
        &mut self,
        site: SiteIndex,
        fields: Fields<'_>,
        max_bytes: usize,
    ) -> Option<GroupIndex> {
        self[site].group_keys.as_ref()?;
        self.find_group(site, fields, max_bytes)
    }

    #[inline(never)]
    fn find_group(
        &mut self,
        site: SiteIndex,
        fields: Fields<'_>,
        max_bytes: usize,
    ) -> Option<GroupIndex> {
        let mut values = std::mem::take(&mut self.group_finder.scratch);
        let Site { row, keys: names, group_keys, .. } = &self[site];
        let (row, group_keys) = (*row, group_keys.as_ref()?);
        let is_title = group_keys.chosen.is_empty();
        let keys =
            if is_title { group_keys.title_keys(fields) } else { Some(&group_keys.chosen[..]) };
        values.clear();
        for &key in keys.unwrap_or_default() {
            value_of(fields, key)
                .inspect(|value| NamedFields::encode(&names[key], *value, &mut values));
        }
        let group =
            (!values.is_empty()).then(|| self.group_with(row, &values, is_title, max_bytes));
        self.group_finder.scratch = values;
        group
    }

    /// The group of `row` with these encoded [`NamedFields`]; with none, that of all other values.
    pub(crate) fn group_with(
        &mut self,
        row: RowIndex,
        values: &[u8],
        is_title: bool,
        max_bytes: usize,
    ) -> GroupIndex {
        let finder = &mut self.group_finder;
        let groups = finder.by_row.entry(row).or_default();
        if let Some(group) = groups.get(values) {
            return *group;
        }
        if !values.is_empty() && (groups.len() >= MAX_GROUPS || finder.bytes >= max_bytes) {
            return self.group_with(row, &[], false, max_bytes);
        }
        finder.bytes += GROUP_BYTES + 3 * values.len();
        let group =
            self.add_group(Group { row, fields: NamedFields::from_bytes(values), is_title });
        self.group_finder.by_row.entry(row).or_default().insert(values.into(), group);
        group
    }

    /// What to call a row, or one of its groups, where the two are not listed together.
    pub fn full_name(&self, row: RowIndex, group: Option<GroupIndex>) -> String {
        match group.map(|group| &self[group]) {
            None => self[row].name.to_string(),
            Some(group) if group.is_title => group.label(),
            Some(group) => format!("{}{{{}}}", self[row].name, group.label()),
        }
    }
}
