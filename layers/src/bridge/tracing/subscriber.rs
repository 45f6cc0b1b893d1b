//! A subscriber that only profiles, and so needs no registry.
//!
//! Spans live as long as they do in the registry: until their last handle and their last child have gone.

use std::cell::RefCell;
use std::sync::OnceLock;

use tracing_core::span::{self, Attributes, Current, Id};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use super::events;
use super::slab::{self, FreeSlots, Slot};
use super::spans::{self, MAX_ENTERED, Salt, SpanStore};
use crate::record::site::Site;
use crate::record::{self, registry};

/// The id of a span that got no slot. No slot has its number.
const NO_SLOT: u64 = 1;

/// The `tracing` subscriber that records spans and events. `tickscope::subscriber()` makes one.
///
/// It works across any number of sessions. Between them it wants nothing.
#[derive(Debug)]
pub struct ProfileSubscriber {
    salt: Salt,
}

struct Thread {
    /// The spans that this thread has entered and not left, innermost last.
    entered: RefCell<Vec<Id>>,
    free_slots: FreeSlots,
}

thread_local! {
    static THREAD: Thread = const { Thread { entered: RefCell::new(Vec::new()), free_slots: FreeSlots::new() } };
}

impl Thread {
    #[inline(always)]
    fn innermost(&self) -> Option<Id> {
        self.entered.try_borrow().ok()?.last().cloned()
    }
}

impl ProfileSubscriber {
    #[doc(hidden)]
    pub fn new_instance() -> Self {
        // All instances share the slab, and so their ids.
        static SALT: OnceLock<Salt> = OnceLock::new();
        registry::note_layer();
        Self { salt: *SALT.get_or_init(Salt::next) }
    }

    /// Closes a span whose last reference has gone, and then each parent that only it kept open.
    #[inline(always)]
    fn close(&self, mut id: Id, mut slot: &'static Slot) -> Option<()> {
        loop {
            spans::close(self, &id);
            let parent = THREAD.try_with(|thread| thread.free_slots.free(&id, slot));
            id = parent.unwrap_or_else(|_| free_while_exiting(&id, slot))?;
            slot = slab::release(&id)?;
        }
    }
}

#[cold]
fn free_while_exiting(id: &Id, slot: &Slot) -> Option<Id> {
    FreeSlots::new().free(id, slot)
}

#[cold]
fn open_while_exiting(metadata: &'static Metadata<'static>, parent: Option<&Id>) -> Option<Id> {
    FreeSlots::new().open(metadata, parent)
}

#[cold]
fn leave_outer(entered: &mut Vec<Id>, id: &Id) {
    if let Some(index) = entered.iter().rposition(|outer| outer == id) {
        entered.remove(index);
    }
}

impl SpanStore for ProfileSubscriber {
    const UNRECORDED_BITS: u64 = slab::CARRIED_USES;

    #[inline(always)]
    fn salt(&self) -> Salt {
        self.salt
    }

    fn metadata(&self, id: &Id) -> Option<&'static Metadata<'static>> {
        Slot::of(id)?.metadata()
    }

    fn chosen_site(&self, id: &Id) -> Option<&'static Site> {
        Slot::of(id)?.chosen_site()
    }

    fn keep_chosen_site(&self, id: &Id, site: &'static Site) {
        Slot::of(id).inspect(|slot| slot.choose_site(site));
    }
}

impl Subscriber for ProfileSubscriber {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::always()
    }

    /// A span that is filtered out or paused is made all the same, since it may be entered after that changes.
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        registry::running().is_none().then_some(LevelFilter::OFF)
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let parent = match attributes.parent() {
            None if attributes.is_contextual() => THREAD.try_with(Thread::innermost).ok().flatten(),
            explicit => explicit.cloned(),
        };
        let (metadata, parent) = (attributes.metadata(), parent.filter(slab::retain));
        let id = THREAD.try_with(|thread| thread.free_slots.open(metadata, parent.as_ref()));
        let Some(id) = id.unwrap_or_else(|_| open_while_exiting(metadata, parent.as_ref())) else {
            record::count_interrupting_drop();
            parent.map(|parent| self.try_close(parent));
            return Id::from_u64(NO_SLOT);
        };
        spans::make(self, attributes, &id);
        id
    }

    fn record(&self, id: &Id, values: &span::Record<'_>) {
        spans::add_values(self, id, values);
    }

    fn record_follows_from(&self, id: &Id, cause: &Id) {
        spans::follow(self, id, cause);
    }

    fn event(&self, event: &Event<'_>) {
        events::record(self, event);
    }

    fn enter(&self, id: &Id) {
        _ = THREAD.try_with(|thread| {
            let Ok(mut entered) = thread.entered.try_borrow_mut() else { return };
            if entered.len() >= MAX_ENTERED {
                entered.drain(..MAX_ENTERED / 2);
            }
            entered.push(id.clone());
        });
        spans::enter(self, id);
    }

    fn exit(&self, id: &Id) {
        spans::exit(self, id);
        _ = THREAD.try_with(|thread| {
            if let Ok(mut entered) = thread.entered.try_borrow_mut()
                && entered.pop_if(|innermost| innermost == id).is_none()
            {
                leave_outer(&mut entered, id);
            }
        });
    }

    fn current_span(&self) -> Current {
        let current = || {
            let id = THREAD.try_with(Thread::innermost).ok()??;
            let metadata = Slot::of(&id).filter(|slot| slot.is_open())?.metadata()?;
            Some(Current::new(id, metadata))
        };
        current().unwrap_or_else(Current::none)
    }

    fn clone_span(&self, id: &Id) -> Id {
        if slab::retain(id) { id.clone() } else { Id::from_u64(NO_SLOT) }
    }

    fn try_close(&self, id: Id) -> bool {
        slab::release(&id).map(|slot| self.close(id, slot)).is_some()
    }
}
