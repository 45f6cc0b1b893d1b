//! defmt on one RTT channel and the stream on another, which is often full.
//!
//! QEMU has no probe, so a timer's interrupt empties the channels as one would: the stream's to the UART.

#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use rtt_target::{ChannelMode, rtt_init};
use starter::{TICKER1, interrupt};
use tickscope::firmware::{self, SysTickClock};
use tickscope::{frame, profile};

firmware::install!(clock = SysTickClock, buffer = 4096);

static LOG_BYTES: AtomicU32 = AtomicU32::new(0);

/// A channel in the control block.
#[repr(C)]
struct Channel {
    name: u32,
    buffer: *const u8,
    size: u32,
    write: AtomicU32,
    read: AtomicU32,
    flags: u32,
}

#[repr(C)]
struct ControlBlock {
    header: [u32; 6],
    up: [Channel; 2],
}

unsafe extern "C" {
    static _SEGGER_RTT: ControlBlock;
}

fn empty(channel: usize, mut take: impl FnMut(u8)) {
    // SAFETY: `rtt_init!` has made the block, with two channels, before the timer starts.
    let Channel { buffer, size, write, read, .. } = unsafe { &_SEGGER_RTT.up[channel] };
    while read.load(Relaxed) != write.load(Relaxed) {
        // SAFETY: the offset is within the buffer, at a byte that has been written.
        take(unsafe { buffer.add(read.load(Relaxed) as usize).read_volatile() });
        read.store((read.load(Relaxed) + 1) % size, Relaxed);
    }
}

#[interrupt]
fn TIMER1() {
    TICKER1.acknowledge();
    empty(0, |_| _ = LOG_BYTES.fetch_add(1, Relaxed));
    empty(1, |byte| starter::write(&[byte]));
}

#[profile]
fn step(number: u32) {
    starter::work(200);
    defmt::error!("step {}", number);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let channels = rtt_init! {
        up: {
            0: { size: 1024, name: "defmt" }
            1: { size: 512, mode: ChannelMode::NoBlockTrim, name: "tickscope" }
        }
    };
    rtt_target::set_defmt_channel(channels.up.0);
    let (mut profile, mut times_full) = (channels.up.1, 0);
    if frameworks::argument_is("skip") {
        profile.set_mode(ChannelMode::NoBlockSkip);
    }
    TICKER1.start(250_000);
    for burst in 0..10 {
        {
            frame!("burst");
            (0..240).for_each(|number| step(240 * burst + number));
        }
        for _ in 0..4 {
            times_full += u32::from(!firmware::try_drain(|bytes| profile.write(bytes)));
            cortex_m::asm::wfi();
        }
    }
    frameworks::println!("times full: {times_full}\nlog bytes: {}", LOG_BYTES.load(Relaxed));
    semihosting::process::exit(0)
}
