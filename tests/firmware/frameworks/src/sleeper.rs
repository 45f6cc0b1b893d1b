// Sleeps through three wraps of SysTick. Two programs include this, each with its own clock.

use starter::{TICKER0, interrupt};

const SLEEP: u32 = 55_000_000;

#[interrupt]
fn TIMER0() {
    TICKER0.acknowledge();
}

#[cortex_m_rt::entry]
fn main() -> ! {
    tickscope::marker!("start");
    TICKER0.start(SLEEP);
    {
        tickscope::scope!("idle");
        cortex_m::asm::wfi();
    }
    {
        tickscope::scope!("short");
        starter::work(100);
    }
    starter::stop()
}
