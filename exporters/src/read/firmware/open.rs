//! The scopes that are open, and those whose ends never arrive.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Kind;
use tickscope_core::firmware::payload::{PayloadReader, Step};
use tickscope_core::firmware::{Context, Position, TaskEvent};

use super::boots::Placed;
use super::elf::Firmware;
use super::events::{Entry, Event, Walk};

/// Whether an event of a site of this kind is later ended.
fn opens(kind: Kind, payload: &[u8]) -> bool {
    let step = PayloadReader::new(payload).map(|payload| payload.step);
    !matches!(kind, Kind::Counter | Kind::Marker)
        && matches!(step, Some(Step::Own | Step::Poll | Step::SetUp))
}

/// The scopes that are open, each under the position that its end will name.
pub(super) struct OpenScopes<T> {
    by_position: FxHashMap<Position, (Context, u64)>,
    /// By context and serial number, so that the last of a context is its innermost.
    pub(super) scopes: BTreeMap<(u32, u64), T>,
}

impl<T> OpenScopes<T> {
    pub(super) fn new() -> Self {
        Self { by_position: FxHashMap::default(), scopes: BTreeMap::new() }
    }

    pub(super) fn open(&mut self, event: &Event<'_>, scope: T) {
        self.by_position.insert(event.position, (event.context, event.serial));
        self.scopes.insert((event.context.0, event.serial), scope);
    }

    pub(super) fn close(&mut self, position: Position) -> Option<(Context, u64, T)> {
        let (context, serial) = self.by_position.remove(&position)?;
        Some((context, serial, self.scopes.remove(&(context.0, serial))?))
    }

    /// The serial numbers of a context's scopes, from `first` inwards.
    pub(super) fn serials(
        &self,
        context: Context,
        first: u64,
    ) -> impl DoubleEndedIterator<Item = u64> {
        self.scopes
            .range((context.0, first)..=(context.0, u64::MAX))
            .map(|((_, serial), _)| *serial)
    }
}

/// The serial numbers of scopes whose ends never arrive.
#[derive(Default)]
pub(super) struct Unended {
    /// Those that must have ended in a gap, since a scope around them ends after it.
    pub(super) lost: FxHashSet<u64>,
    /// The others.
    pub(super) open: FxHashSet<u64>,
}

pub(super) fn find_unended(frames: &[Placed], firmware: &Firmware) -> Unended {
    let (mut scopes, mut unended) = (OpenScopes::new(), Unended::default());
    let (mut kinds, mut arrived, mut before_gap) = (FxHashMap::default(), 0, 0);
    let mut visit = |_, entry: Entry<'_>| match entry {
        Entry::Event(event) => {
            arrived = event.serial + 1;
            let kind = kinds
                .entry(event.site)
                .or_insert_with(|| firmware.site(event.site).map(|site| site.kind));
            let is_poll =
                matches!((event.site.task(), event.payload), (Some((TaskEvent::Run, _)), []));
            if is_poll || kind.is_some_and(|kind| opens(kind, event.payload)) {
                scopes.open(&event, ());
            }
        }
        Entry::Gap => before_gap = arrived,
        Entry::End(position) => {
            let Some((context, serial, ())) = scopes.close(position) else { return };
            unended.lost.remove(&serial);
            unended
                .lost
                .extend(scopes.serials(context, serial).take_while(|inner| *inner < before_gap));
        }
    };
    let mut walk = Walk::default();
    frames.iter().for_each(|frame| walk.take(frame, &mut visit));
    unended.open = scopes.scopes.keys().map(|(_, serial)| *serial).collect();
    unended
}
