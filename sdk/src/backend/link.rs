//! Joins instrumented code to the ring that `install!` makes, when the firmware is linked. So the
//! clock and the buffer's size are constants in the hot path, and no pointer to either takes RAM.

#![allow(unsafe_code, reason = "it declares what the linker supplies")]

use tickscope_core::firmware::{BuildId, SiteNumber, Ticket};

/// A named place in the program. It is only in the ELF, so its address is used and it is never read.
#[repr(transparent)]
pub struct Site(&'static u8);

impl core::fmt::Debug for Site {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        out.debug_tuple("Site").field(&self.number().0).finish()
    }
}

#[doc(hidden)]
impl Site {
    pub const fn new(description: &'static u8) -> Self {
        Self(description)
    }

    #[inline(always)]
    pub const fn is_enabled(&self) -> bool {
        true
    }

    #[inline(always)]
    pub fn number(&self) -> SiteNumber {
        SiteNumber((core::ptr::from_ref(self).addr() / size_of::<Self>()) as u32)
    }
}

/// As a `dyn FnMut`, a sink would be in flash twice: that also has a method to call it once.
pub trait Sink {
    /// Takes the next bytes of the stream.
    fn send(&mut self, bytes: &[u8]);
}

impl<F: FnMut(&[u8])> Sink for F {
    fn send(&mut self, bytes: &[u8]) {
        self(bytes);
    }
}

// SAFETY: only `install!` defines these, with the same signatures. Their names are what a user reads
// in the linker's error when it is missing, or is there twice.
unsafe extern "Rust" {
    #[link_name = "tickscope_firmware_install_is_needed_once_for_begin"]
    pub(crate) safe fn begin(site: &Site) -> Ticket;
    #[link_name = "tickscope_firmware_install_is_needed_once_for_end"]
    pub(crate) safe fn end(ticket: Ticket);
    #[link_name = "tickscope_firmware_install_is_needed_once_for_record"]
    pub(crate) safe fn record(site: &Site, payload: &[u8], opens: bool) -> Ticket;
    #[link_name = "tickscope_firmware_install_is_needed_once_for_keep_time"]
    pub(crate) safe fn keep_time();
    #[link_name = "tickscope_firmware_install_is_needed_once_for_drain"]
    pub(crate) safe fn drain(sink: &mut dyn Sink);
}

#[doc(hidden)]
#[macro_export]
macro_rules! __link_ring {
    ($clock:ty, $bytes:expr) => {
        const _: () = {
            static TICKSCOPE_RING: $crate::__private::Ring<
                $crate::__private::ThisProcessor,
                $clock,
                { $bytes / 8 },
            > = $crate::__private::Ring::new();

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_begin")]
            #[inline(never)]
            fn __tickscope_begin(site: &$crate::Site) -> $crate::__private::Ticket {
                TICKSCOPE_RING.begin(site.number())
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_end")]
            #[inline(never)]
            fn __tickscope_end(ticket: $crate::__private::Ticket) {
                TICKSCOPE_RING.end(ticket);
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_record")]
            fn __tickscope_record(
                site: &$crate::Site,
                payload: &[u8],
                opens: bool,
            ) -> $crate::__private::Ticket {
                TICKSCOPE_RING.record(site.number(), payload, opens)
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_keep_time")]
            #[inline(never)]
            fn __tickscope_keep_time() {
                TICKSCOPE_RING.keep_time();
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_drain")]
            #[inline(never)]
            fn __tickscope_drain(sink: &mut dyn $crate::__private::Sink) {
                TICKSCOPE_RING.drain(&mut |bytes| sink.send(bytes));
            }
        };
    };
}

/// The identity of this firmware, from its own code.
#[inline(always)]
pub(crate) fn build() -> BuildId {
    // SAFETY: `tickscope.x` defines these. Only their addresses mean anything, and none is read.
    unsafe extern "C" {
        static __tickscope_table_size: [u8; 0];
        static __tickscope_code_start: [u8; 0];
        static __tickscope_code_end: [u8; 0];
    }
    let mut next = (&raw const __tickscope_code_start).addr();
    let words = core::iter::from_fn(|| {
        // SAFETY: each word is aligned and inside `.text`, which is readable and does not change.
        // A volatile read may be of address zero, where some chips have their flash.
        let read = || unsafe { core::ptr::with_exposed_provenance::<u32>(next).read_volatile() };
        let word = (next < (&raw const __tickscope_code_end).addr()).then(read);
        next = next.wrapping_add(4);
        word
    });
    BuildId::of((&raw const __tickscope_table_size).addr() as u32, words)
}
