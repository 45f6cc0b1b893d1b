//! The allocator's work that a thread has not yet recorded.

use std::cell::Cell;

use tickscope_core::name::DEVICE_DOMAIN;
use tickscope_core::pool::Word;
use tickscope_core::record::Record;
use tickscope_core::{Kind, Name, SiteInfo};

use crate::buffer::{Chunk, UntimedEntry};
use crate::record::site::{Site, template};

pub(crate) static HEAP: Site = Site::new(SiteInfo {
    name: Name::Given("heap"),
    domain: Some(DEVICE_DOMAIN),
    ..template(Kind::Memory, &["bytes"])
});

pub(crate) struct Batch {
    pub(crate) allocations: Cell<u64>,
    pub(crate) allocated_bytes: Cell<u64>,
    pub(crate) live_change: Cell<i64>,
    /// How far `live_change` may go before it is added to the process's total. Zero before the thread's
    /// first allocation and after its exit, when no exit callback would add what is left.
    pub(crate) limit: Cell<u64>,
}

impl Batch {
    pub(crate) const fn empty() -> Self {
        Self {
            allocations: Cell::new(0),
            allocated_bytes: Cell::new(0),
            live_change: Cell::new(0),
            limit: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn has_allocations(&self) -> bool {
        self.allocations.get() != 0
    }

    /// The allocations since the last entry, unless memory is not being recorded.
    #[inline]
    pub(crate) fn take(&self) -> Option<Record<'static>> {
        let (count, bytes) = (self.allocations.take(), self.allocated_bytes.take());
        (count != 0 && !HEAP.is_off()).then_some(Record::Allocated { count, bytes })
    }

    /// Writes the pending allocations to `chunk`, with no time of their own. False if there is no room.
    #[inline(always)]
    pub(crate) fn write_to(&self, chunk: Chunk) -> bool {
        let has_room =
            chunk.has_room_for(Record::Allocated { count: 0, bytes: 0 }.parts().entry().words());
        if has_room && let Some(record) = self.take() {
            let parts = record.parts();
            chunk.publish(chunk.put(chunk.end(), UntimedEntry::record(&parts), Word::UNTIMED));
        }
        has_room
    }
}
