//! `mcycle` is held still at the start, as it is on an RP2350.

#![no_std]
#![no_main]

board::entry!(run);

#[allow(unsafe_code)]
fn run() -> i32 {
    #[cfg(target_arch = "riscv32")]
    {
        tickscope::firmware::install!(clock = tickscope::firmware::Rp2350Clock, buffer = 256);
        // SAFETY: this bit of `mcountinhibit` only stops the counter.
        unsafe { core::arch::asm!("csrsi 0x320, 1") };
    }
    #[cfg(not(target_arch = "riscv32"))]
    tickscope::firmware::install!(clock = board::Clock, buffer = 256);
    let before = board::counters()[0];
    board::println!("stands still: {}", u8::from(board::counters()[0] == before));
    tickscope::scope!("spin");
    (0..1000).for_each(|turn| _ = core::hint::black_box(turn));
    0
}
