//! The `"name":…,"cat":…,` of each row, escaped once.

use rustc_hash::FxHashSet;

use crate::model::{Catalog, RowIndex};
use crate::write::json::Json;
use crate::write::timeline::naming::{counter_name, slice_name};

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
            *label =
                label_of(&slice_name(&catalog[row].name, is_poll), &catalog[row].domain).into();
        }
        label
    }

    pub(super) fn of_counter(&mut self, catalog: &Catalog, row: RowIndex) -> &[u8] {
        let (label, row) = (place(&mut self.made, row, false), &catalog[row]);
        if label.is_empty() {
            *label = label_of(&counter_name(row, &mut self.counter_names), &row.domain).into();
        }
        label
    }
}
