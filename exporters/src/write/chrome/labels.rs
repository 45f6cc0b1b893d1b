//! The `"name":…,"cat":…,` of each row, escaped once.

use rustc_hash::FxHashSet;

use crate::model::{Catalog, RowIndex};
use crate::write::json::Json;

pub(super) fn label_of(name: &str, domain: &str) -> Vec<u8> {
    let mut label = Vec::new();
    label.raw(r#""name":"#).string(name).raw(r#","cat":"#).string(domain).raw(",");
    label
}

#[derive(Debug, Default)]
pub(super) struct Labels {
    /// By row, for itself and for its polls; empty until needed.
    made: Vec<[Box<[u8]>; 2]>,
    counter_names: FxHashSet<std::sync::Arc<str>>,
}

fn place(made: &mut Vec<[Box<[u8]>; 2]>, row: RowIndex, is_poll: bool) -> &mut Box<[u8]> {
    if made.len() <= row.position() {
        made.resize_with(row.position() + 1, Default::default);
    }
    &mut made[row.position()][usize::from(is_poll)]
}

impl Labels {
    pub(super) fn of(&mut self, catalog: &Catalog, row: RowIndex, is_poll: bool) -> &[u8] {
        let label = place(&mut self.made, row, is_poll);
        if label.is_empty() {
            // Under another name, so that a viewer's totals by name do not add polls to lifetimes.
            let name = format!("{}{}", catalog[row].name, if is_poll { " (poll)" } else { "" });
            *label = label_of(&name, &catalog[row].domain).into();
        }
        label
    }

    /// Viewers know a counter only by its name, so a second one of that name shows its domain too.
    pub(super) fn of_counter(&mut self, catalog: &Catalog, row: RowIndex) -> &[u8] {
        let (label, row) = (place(&mut self.made, row, false), &catalog[row]);
        if label.is_empty() {
            let is_first = self.counter_names.insert(row.name.clone());
            let name = if is_first {
                row.name.to_string()
            } else {
                format!("{}/{}", row.domain, row.name)
            };
            let unit = row.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"));
            *label = label_of(&(name + &unit), &row.domain).into();
        }
        label
    }
}
