//! From a sample's registers and words to the addresses of its calls, by `.eh_frame`.

use std::sync::Arc;

use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use tickscope_core::capture::stack::{self, Registers};

use super::binary::Sections;
use crate::model::Module;

const MAX_DEPTH: usize = 256;

/// For one process, whichever processor it ran on.
#[derive(Default)]
pub(super) struct Unwinder {
    x86_64: (UnwinderX86_64<Arc<[u8]>>, CacheX86_64),
    aarch64: (UnwinderAarch64<Arc<[u8]>>, CacheAarch64),
}

fn walk<U: framehop::Unwinder>(
    (unwinder, cache): &mut (U, U::Cache),
    ip: u64,
    registers: U::UnwindRegs,
    words: &[(u64, u64)],
) -> Vec<u64> {
    // A word that was not kept was no return address, and no frame pointer.
    let mut read = |address| {
        Ok(words
            .binary_search_by_key(&address, |(address, _)| *address)
            .map_or(0, |place| words[place].1))
    };
    let mut frames = unwinder.iter_frames(ip, registers, cache, &mut read);
    std::iter::from_fn(|| Some(frames.next().ok()??.address_for_lookup())).take(MAX_DEPTH).collect()
}

impl Unwinder {
    pub(super) fn add(&mut self, module: &Module, sections: &Sections) {
        use framehop::Unwinder;
        // Addresses in the file count from where its first byte was loaded.
        let sections =
            Sections { base_svma: module.start.wrapping_sub(module.bias), ..sections.clone() };
        let module = framehop::Module::new(
            module.path.clone(),
            module.start..module.end,
            module.start,
            sections,
        );
        self.x86_64.0.add_module(module.clone());
        self.aarch64.0.add_module(module);
    }

    /// An address in each call, innermost first.
    pub(super) fn addresses(&mut self, stack: &[u8]) -> Vec<u64> {
        let Some((Registers { is_aarch64, ip, sp, fp, lr }, words)) = stack::decode(stack) else {
            return Vec::new();
        };
        let words: Vec<_> = words.collect();
        match is_aarch64 {
            true => walk(&mut self.aarch64, ip, UnwindRegsAarch64::new(lr, sp, fp), &words),
            false => walk(&mut self.x86_64, ip, UnwindRegsX86_64::new(ip, sp, fp), &words),
        }
    }
}
