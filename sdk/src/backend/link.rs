//! Joins instrumented code to the ring that `install!` makes, when the firmware is linked. So the
//! clock and the buffer's size are constants in the hot path, and no pointer to either takes RAM.

#![allow(unsafe_code, reason = "it declares what the linker supplies")]

use tickscope_core::firmware::{BuildId, SiteNumber, Ticket};

/// A named place in the program. It is only in the ELF, so its address is used and it is never read.
#[repr(transparent)]
pub struct Site(&'static u8);

impl core::fmt::Debug for Site {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        out.debug_tuple("Site").field(&Self::number(self).0).finish()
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
    pub fn number(site: *const Self) -> SiteNumber {
        SiteNumber((site.addr() / size_of::<Self>()) as u32)
    }
}

/// As a `dyn FnMut`, a sink would be in flash twice: that also has a method to call it once.
pub trait Sink<R = ()> {
    /// Takes the next bytes of the stream.
    fn send(&mut self, bytes: &[u8]) -> R;
}

impl<R, F: FnMut(&[u8]) -> R> Sink<R> for F {
    fn send(&mut self, bytes: &[u8]) -> R {
        self(bytes)
    }
}

// SAFETY: only `install!` defines these, with the same signatures. Their names are what a user reads
// in the linker's error when it is missing, or is there twice. Of a site they use only the address.
unsafe extern "Rust" {
    #[link_name = "tickscope_firmware_install_is_needed_once_for_begin"]
    pub(crate) safe fn begin(site: *const Site) -> Ticket;
    #[link_name = "tickscope_firmware_install_is_needed_once_for_end"]
    pub(crate) safe fn end(ticket: Ticket);
    #[link_name = "tickscope_firmware_install_is_needed_once_for_record"]
    pub(crate) safe fn record(site: *const Site, payload: &[u8], opens: bool) -> Ticket;
    #[link_name = "tickscope_firmware_install_is_needed_once_for_keep_time"]
    pub(crate) safe fn keep_time();
    #[link_name = "tickscope_firmware_install_is_needed_once_for_drain"]
    pub(crate) safe fn drain(sink: &mut dyn Sink);
    #[link_name = "tickscope_firmware_install_is_needed_once_for_try_drain"]
    pub(crate) safe fn try_drain(sink: &mut dyn Sink<usize>) -> bool;
}

#[doc(hidden)]
#[macro_export]
macro_rules! __link_ring {
    ($clock:ty, $bytes:expr, $rate:expr, $overwrites:expr, [$($core:expr)?]) => {
        const _: () = {
            struct __TickscopeCores;

            impl $crate::__private::Cores for __TickscopeCores {
                $(
                    const ARE_TWO: ::core::primitive::bool = true;

                    #[inline(always)]
                    fn is_second() -> ::core::primitive::bool {
                        ($core)() != 0
                    }
                )?
            }

            type __TickscopeRing = $crate::__private::Ring<
                $crate::__private::ThisProcessor<__TickscopeCores>,
                $clock,
                { $bytes / 8 },
                { $overwrites },
            >;

            // A debugger finds it by this name. `used` keeps the compiler from merging it with other statics,
            // which would lengthen every instruction that reaches it.
            #[used]
            #[unsafe(no_mangle)]
            static TICKSCOPE_RING: __TickscopeRing = $crate::__private::Ring::new();

            #[used]
            #[unsafe(link_section = ".tickscope.installation")]
            static __TICKSCOPE_INSTALLATION: $crate::__private::StoredInstallation<__TickscopeRing> =
                $crate::__private::installation::<$clock, __TickscopeCores>($bytes / 8, $rate, $overwrites)
                    .stored(&TICKSCOPE_RING);

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_begin")]
            #[inline(never)]
            fn __tickscope_begin(site: *const $crate::Site) -> $crate::__private::Ticket {
                let ticket = TICKSCOPE_RING.try_begin($crate::Site::number(site));
                ticket.unwrap_or_else(|| __tickscope_record(site, &[], true))
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_end")]
            #[inline(never)]
            fn __tickscope_end(ticket: $crate::__private::Ticket) {
                TICKSCOPE_RING.end(ticket);
            }

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_record")]
            #[inline(never)]
            fn __tickscope_record(
                site: *const $crate::Site,
                payload: &[u8],
                opens: bool,
            ) -> $crate::__private::Ticket {
                TICKSCOPE_RING.record($crate::Site::number(site), payload, opens)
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

            #[unsafe(export_name = "tickscope_firmware_install_is_needed_once_for_try_drain")]
            #[inline(never)]
            fn __tickscope_try_drain(sink: &mut dyn $crate::__private::Sink<usize>) -> bool {
                static TICKSCOPE_OUTBOX: $crate::__private::Outbox = $crate::__private::Outbox::new();
                TICKSCOPE_RING.try_drain(&TICKSCOPE_OUTBOX, &mut |bytes| sink.send(bytes))
            }
        };
    };
}

// SAFETY: `tickscope-build.x` defines these. Only their addresses mean anything, and none is read.
unsafe extern "C" {
    static __tickscope_first_build: [u8; 0];
    static __tickscope_code_start: [u8; 0];
    static __tickscope_code_end: [u8; 0];
    static __tickscope_code_step: [u8; 0];
}

/// The identity of this firmware, before any of its code has been read.
#[inline(always)]
pub(crate) fn first_build() -> BuildId {
    BuildId((&raw const __tickscope_first_build).addr() as u32)
}

/// The same after one more pass over its code.
#[inline(always)]
pub(crate) fn next_build(build: BuildId) -> BuildId {
    build.next(|first| {
        let mut next = (&raw const __tickscope_code_start).addr().wrapping_add(4 * first as usize);

        core::iter::from_fn(move || {
            // SAFETY: each word is aligned and inside `.text`, which is readable and does not change.
            // A volatile read may be of address zero, where some chips have their flash.
            let read =
                || unsafe { core::ptr::with_exposed_provenance::<u32>(next).read_volatile() };
            let word = (next < (&raw const __tickscope_code_end).addr()).then(read);
            next = next.wrapping_add((&raw const __tickscope_code_step).addr());
            word
        })
    })
}
