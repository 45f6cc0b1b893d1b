//! Reorders slices that have the same start and end. Slices arrive as they end, inner first, but viewers take
//! the first in the file for the outer one.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use crate::sort::by_key;
use crate::write::timeline::lanes::Lane;

#[derive(Default)]
struct Held {
    extent: (Nanos, Nanos),
    depth: u32,
    /// The events, innermost first, and where each starts.
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Held {
    fn release(&mut self, out: &mut Vec<u8>) {
        while let Some(start) = self.starts.pop() {
            out.extend_from_slice(&self.text[start..]);
            self.text.truncate(start);
        }
    }
}

/// The latest slice of each lane, which waits in case its parent has the same extent.
#[derive(Default)]
pub(super) struct Ties(FxHashMap<Lane, Held>);

impl Ties {
    /// Holds back the event at `out[from..]`. The lane's earlier held events are written to `out`, unless the
    /// new event is their parent with the same extent.
    pub(super) fn exchange(
        &mut self,
        (lane, depth): (Lane, u32),
        extent: (Nanos, Nanos),
        out: &mut Vec<u8>,
        from: usize,
    ) {
        let (held, to) = (self.0.entry(lane).or_default(), out.len());
        if held.extent != extent || held.depth <= depth {
            held.release(out);
        }
        (held.extent, held.depth) = (extent, depth);
        held.starts.push(held.text.len());
        held.text.extend_from_slice(&out[from..to]);
        out.drain(from..to);
    }

    pub(super) fn release(&mut self, out: &mut Vec<u8>) {
        by_key(std::mem::take(&mut self.0)).into_iter().for_each(|(_, mut held)| held.release(out));
    }
}
