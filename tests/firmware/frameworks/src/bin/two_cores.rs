//! Both cores of QEMU's `mps2-an521` record at once, under a spinlock.

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use semihosting::io::Write;
use tickscope::firmware::{self, Clock};
use tickscope::{marker, profile};
use {frameworks as _, starter as _};

fn register(address: usize) -> &'static AtomicU32 {
    // SAFETY: every caller gives a register of the board, which is only read or written whole.
    unsafe { AtomicU32::from_ptr(address as *mut u32) }
}

fn core_number() -> u32 {
    register(0x5001_f000).load(Relaxed)
}

/// The FPGA's counter, which both cores see.
struct Counter;

impl Clock for Counter {
    const BITS: u32 = 32;

    fn now() -> u64 {
        register(0x5030_2018).load(Relaxed).into()
    }
}

firmware::install!(clock = Counter, buffer = 16384, core = core_number);

struct Spinlock;
critical_section::set_impl!(Spinlock);
static IS_LOCKED: AtomicBool = AtomicBool::new(false);

// SAFETY: the lock keeps the other core out. No interrupt is enabled, and nothing here nests.
unsafe impl critical_section::Impl for Spinlock {
    unsafe fn acquire() -> bool {
        while IS_LOCKED.swap(true, Acquire) {}
        true
    }

    unsafe fn release(_: bool) {
        IS_LOCKED.store(false, Release);
    }
}

const TURNS: u32 = 2000;
/// How many turns the second core has had, and how many it may have before the first has drained.
static DONE: AtomicU32 = AtomicU32::new(0);
static ALLOWED: AtomicU32 = AtomicU32::new(0);

#[profile]
fn on_first() {
    marker!("first", text = "the first core's text");
}

#[profile]
fn on_second() {
    marker!("second", text = "and that of the second core");
}

extern "C" fn second_core() -> ! {
    loop {
        if DONE.load(Relaxed) < ALLOWED.load(Acquire) {
            on_second();
            DONE.fetch_add(1, Release);
        }
    }
}

#[repr(C, align(128))]
struct Vectors(usize, extern "C" fn() -> !);
/// Its stack is below the first core's.
static SECOND_VECTORS: Vectors = Vectors(0x2000_c000, second_core);

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut file = semihosting::fs::File::create(c"firmware.stream").unwrap();
    register(0x5002_1114).store((&raw const SECOND_VECTORS).addr() as u32, Release);
    register(0x5002_1118).store(0, Release);
    for allowed in (100..=TURNS).step_by(100) {
        ALLOWED.store(allowed, Release);
        (0..100).for_each(|_| on_first());
        loop {
            let is_done = DONE.load(Acquire) == allowed;
            firmware::drain(|bytes| file.write_all(bytes).unwrap());
            if is_done {
                break;
            }
        }
    }
    semihosting::process::exit(0)
}
