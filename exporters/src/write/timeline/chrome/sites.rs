//! Sites as a trace declares them. A viewer knows an event by its label, which is its name and its category.
//! Each label stands for the first site that used it, and the events of any other state their site.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::model::{Catalog, RowIndex, SiteIndex};
use crate::write::json::Json;
use crate::write::timeline::naming::{counter_name, slice_name};

pub(super) fn label_of(name: &str, domain: &str) -> Vec<u8> {
    let mut label = Vec::new();
    label.raw(r#""name":"#).string(name).raw(r#","cat":"#).string(domain).raw(",");
    label
}

/// Starts a metadata event of ours, up to its first fact. Viewers ignore it.
pub(super) fn begin_statement<'a>(out: &'a mut Vec<u8>, name: &str, pid: u32) -> &'a mut Vec<u8> {
    out.raw(",\n").raw(r#"{"ph":"M","name":"tickscope_"#).raw(name);
    out.raw(r#"","pid":"#).integer(pid.into()).raw(r#","tickscope":{"#)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Site(SiteIndex),
    Polls(SiteIndex),
    Counter(RowIndex),
}

#[derive(Debug)]
pub(super) struct Declared {
    pub(super) id: u64,
    pub(super) label: Box<[u8]>,
    /// Whether its label stands for it.
    pub(super) owns_label: bool,
    /// Whether its label stands for it or a site like it, which serves for an event with no fields.
    pub(super) shares_label: bool,
}

#[derive(Debug, Default)]
pub(super) struct Sites {
    /// The process that is being written.
    pub(super) pid: u32,
    count: u64,
    declared: FxHashMap<Subject, Declared>,
    /// By the hash of each label, the row that it stands for, and whether for its polls.
    owners: FxHashMap<u64, (RowIndex, bool)>,
    /// For each row, one of its sites.
    by_row: FxHashMap<RowIndex, u64>,
    /// The sites of calls that have no slice, by their keys.
    by_keys: FxHashMap<RowIndex, Vec<(Vec<String>, u64)>>,
    counter_names: (FxHashMap<RowIndex, String>, FxHashSet<Arc<str>>),
}

fn begin_site<'a>(
    (id, pid): (u64, u32),
    row: RowIndex,
    keys: &[String],
    out: &'a mut Vec<u8>,
) -> &'a mut Vec<u8> {
    begin_statement(out, "site", pid).key("site").integer(id);
    out.key("row").integer(row.position() as u64);
    if !keys.is_empty() {
        out.key("keys").raw("[");
        keys.iter().for_each(|key| _ = out.next_item().string(key));
        out.raw("]");
    }
    out
}

fn describe_row(catalog: &Catalog, row: RowIndex, out: &mut Vec<u8>) {
    let row = &catalog[row];
    out.key("domain").string(&row.domain).key("name").string(&row.name);
    out.key("kind").string(row.kind.name());
    row.unit.iter().for_each(|unit| _ = out.key("unit").string(unit));
}

impl Sites {
    /// Lets later sites take over the labels, and declares anew any that is used again.
    pub(super) fn forget(&mut self) {
        (self.declared, self.owners, self.by_row, self.by_keys) = Default::default();
    }

    /// Declares `subject` in `out`, if it is new.
    pub(super) fn of(
        &mut self,
        catalog: &Catalog,
        subject: Subject,
        out: &mut Vec<u8>,
    ) -> &Declared {
        self.declared.entry(subject).or_insert_with(|| {
            let is_poll = matches!(subject, Subject::Polls(_));
            let (row, keys, name) = match subject {
                Subject::Site(site) | Subject::Polls(site) => {
                    let row = catalog[site].row;
                    (row, &catalog[site].keys[..], slice_name(&catalog[row].name, is_poll))
                }
                Subject::Counter(row) => {
                    let (names, taken) = &mut self.counter_names;
                    let name =
                        names.entry(row).or_insert_with(|| counter_name(&catalog[row], taken));
                    (row, &[][..], name.clone())
                }
            };
            let (label, labels) = (label_of(&name, &catalog[row].domain), self.owners.len());
            let owner =
                *self.owners.entry(FxBuildHasher.hash_one(&label)).or_insert((row, is_poll));
            let owns_label = self.owners.len() > labels;
            self.count += 1;
            describe_row(catalog, row, begin_site((self.count, self.pid), row, keys, out));
            if is_poll {
                out.key("poll").raw("true");
            }
            match (owns_label, *name == *catalog[row].name) {
                (true, true) => {}
                (true, false) => _ = out.key("label").string(&name),
                (false, _) => _ = out.key("label").raw("false"),
            }
            out.raw("}}");
            self.by_row.entry(row).or_insert(self.count);
            let shares_label = owner == (row, is_poll);
            Declared { id: self.count, label: label.into(), owns_label, shares_label }
        })
    }

    /// The id of any site of `row`.
    pub(super) fn of_row(&mut self, catalog: &Catalog, row: RowIndex, out: &mut Vec<u8>) -> u64 {
        *self.by_row.entry(row).or_insert_with(|| {
            self.count += 1;
            describe_row(catalog, row, begin_site((self.count, self.pid), row, &[], out));
            out.key("label").raw("false}}");
            self.count
        })
    }

    /// The id of a site of `row` with these keys; `None` if the row has had no slice.
    pub(super) fn with_keys(
        &mut self,
        row: RowIndex,
        keys: &[String],
        out: &mut Vec<u8>,
    ) -> Option<u64> {
        let (like, known) = (*self.by_row.get(&row)?, self.by_keys.entry(row).or_default());
        if let Some((_, id)) = known.iter().find(|(own, _)| own == keys) {
            return Some(*id);
        }
        self.count += 1;
        begin_site((self.count, self.pid), row, keys, out).key("like").integer(like).raw("}}");
        known.push((keys.to_vec(), self.count));
        Some(self.count)
    }
}
