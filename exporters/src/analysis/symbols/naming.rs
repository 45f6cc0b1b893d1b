//! Gives a summary the names of its functions and its locks.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::capture::observation::{Blocker, Reason};

use super::binary::Binary;
use super::scope::mark_outside;
use super::unwind::Unwinder;
use crate::analysis::Summary;
use crate::analysis::causes::functions_of;
use crate::model::{Catalog, Frame, Module, NamedSample, ProcessIndex, StackSample};
use crate::sort::by_key;

/// What rustdoc calls the program of every doctest.
const DOCTEST_PROGRAM: &str = "rust_out";

/// The modules of one process that samples have led to.
#[derive(Default)]
struct AddressSpace {
    unwinder: Unwinder,
    binaries: FxHashMap<u64, Rc<Binary>>,
    frames: FxHashMap<u64, Vec<Frame>>,
    stacks: FxHashMap<Vec<u64>, Arc<[Frame]>>,
}

struct Namer<'a> {
    catalog: &'a Catalog,
    places: &'a [PathBuf],
    /// By path and build id. Ranks share them.
    binaries: FxHashMap<(&'a str, &'a [u8]), Rc<Binary>>,
    spaces: FxHashMap<ProcessIndex, AddressSpace>,
}

impl<'a> Namer<'a> {
    /// The module at `address`, and whether the unwinder has only now been told of it.
    fn module_at(
        &mut self,
        process: ProcessIndex,
        address: u64,
    ) -> Option<(&'a Module, Rc<Binary>, bool)> {
        let modules = &self.catalog[process].observed.modules;
        let module =
            modules.iter().rfind(|module| (module.start..module.end).contains(&address))?;
        let (space, mut is_new) = (self.spaces.entry(process).or_default(), false);
        let binary = space.binaries.entry(module.start).or_insert_with(|| {
            let open = || Binary::open(module, self.places).into();
            let binary = self.binaries.entry((&module.path, &module.build_id)).or_insert_with(open);
            space.unwinder.add(module, &binary.sections);
            is_new = true;
            binary.clone()
        });
        Some((module, binary.clone(), is_new))
    }

    /// Unwinds until it comes to no further module, so that only those in use are opened.
    fn addresses(&mut self, sample: &StackSample) -> Vec<u64> {
        loop {
            let addresses =
                self.spaces.entry(sample.process).or_default().unwinder.addresses(&sample.stack);
            let mut modules =
                addresses.iter().map_while(|address| self.module_at(sample.process, *address));
            if !modules.any(|(.., is_new)| is_new) {
                return addresses;
            }
        }
    }

    fn frames(&mut self, sample: &StackSample) -> Arc<[Frame]> {
        let (addresses, mut all) = (self.addresses(sample), Vec::<Frame>::new());
        if let Some(known) =
            self.spaces.get(&sample.process).and_then(|space| space.stacks.get(&addresses))
        {
            return known.clone();
        }
        for &address in addresses.iter().rev() {
            let module = self.module_at(sample.process, address);
            let frames = self
                .spaces
                .entry(sample.process)
                .or_default()
                .frames
                .entry(address)
                .or_insert_with(|| {
                    let unknown = || {
                        vec![Frame {
                            name: "(unknown)".into(),
                            source: None,
                            is_inlined: false,
                            is_library: true,
                        }]
                    };
                    module.map_or_else(unknown, |(module, binary, _)| {
                        binary.frames(address.wrapping_sub(module.bias))
                    })
                });
            all.extend_from_slice(frames);
        }
        // Several functions of one module that have no names would look like recursion.
        all.dedup_by(|inner, outer| inner.name.starts_with('(') && inner.name == outer.name);
        self.spaces
            .entry(sample.process)
            .or_default()
            .stacks
            .entry(addresses)
            .or_insert(all.into())
            .clone()
    }

    fn notes(&self) -> Vec<String> {
        let note = |(&(path, id), binary): (&(&str, &[u8]), &Rc<Binary>)| {
            let lack = match (binary.is_found, binary.has_changed) {
                _ if binary.is_system
                    || binary.has_all_symbols && binary.sections.eh_frame.is_some() =>
                {
                    return None;
                }
                (true, _) if binary.has_all_symbols => {
                    "has only its debug information here, so callers are missing"
                }
                (true, _) => "is stripped, so its functions have no names",
                (false, _) if binary.name == DOCTEST_PROGRAM => return None,
                (false, true) => "has been rebuilt since, so its functions have no names",
                (false, false) => "is not here, so its functions have no names",
            };
            let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
            let which =
                if id.is_empty() { "the same name".to_owned() } else { format!("build id {id}") };
            Some(format!("{path} {lack}; give --symbols a file with {which}"))
        };
        let lacks_doctest =
            self.binaries.values().any(|it| it.name == DOCTEST_PROGRAM && !it.is_found);
        let on_doctests = "rustdoc deletes a doctest's program, so functions that were sampled in doctests have no names";
        let notes = by_key(&self.binaries).into_iter().filter_map(note);
        notes.chain(lacks_doctest.then(|| on_doctests.to_owned())).collect()
    }
}

impl Summary {
    /// Names the functions of its samples, and its static locks. `places` are files and folders to look in, before
    /// the paths that were recorded.
    pub fn name_functions(&mut self, catalog: &Catalog, places: &[PathBuf]) {
        let mut namer =
            Namer { catalog, places, binaries: Default::default(), spaces: Default::default() };
        let (causes, mut by_path) = (&mut self.causes, FxHashMap::<_, Vec<_>>::default());
        for sample in std::mem::take(&mut causes.unnamed) {
            let (key, frames) = ((sample.row, sample.path.saved()), namer.frames(&sample));
            by_path.entry(key).or_default().push(NamedSample { sample, frames, outside: 0 });
        }
        for (_, mut samples) in by_key(by_path) {
            mark_outside(&mut samples, catalog);
            causes.named.extend(samples);
        }
        let mut functions = FxHashMap::default();
        for samples in causes.named.chunk_by(|one, other| one.sample.row == other.sample.row) {
            let position = samples[0].sample.row.map(|row| row.position());
            functions.insert(position, functions_of(samples, |frames| frames.len().checked_sub(1)));
        }
        causes.outside_scopes = functions.remove(&None).unwrap_or_default();

        let reasons = causes.waits.iter().map(|sum| (sum.process, sum.reason));
        let reasons = reasons.chain(causes.still_blocked.iter().map(|it| (it.process, it.reason)));
        for (process, Reason { detail: address, .. }) in
            reasons.filter(|(_, reason)| reason.blocker == Blocker::Lock)
        {
            let name = namer
                .module_at(process, address)
                .and_then(|(module, binary, _)| binary.symbol(address.wrapping_sub(module.bias)));
            causes.lock_names.extend(name.map(|name| ((process, address), name.into())));
        }
        for row in self.rows.iter_mut().filter(|row| row.position.is_some()) {
            if let Some(functions) = functions.remove(&row.position) {
                row.causes.get_or_insert_default().functions = functions;
            }
            let blocked = row.causes.iter_mut().flat_map(|causes| &mut causes.blocked_in);
            for lock in blocked.filter(|blocked| blocked.reason.blocker == Blocker::Lock) {
                lock.name = causes.lock_names.get(&(lock.process, lock.reason.detail)).cloned();
            }
        }
        causes.notes.extend(namer.notes());
    }
}
