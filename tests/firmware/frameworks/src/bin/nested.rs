//! Two timers' interrupts, one inside the other, over a main loop that sleeps.

#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use frameworks::{Account, println};
use starter::{TICKER0, TICKER1, interrupt};
use tickscope::firmware::{self, SysTickClock};
use tickscope::{frame, profile, scope};

firmware::install!(clock = SysTickClock, buffer = 4096);

static MAIN: Account = Account::new("main");
static SLOW: Account = Account::new("TIMER0");
static FAST: Account = Account::new("TIMER1");
static FILTER_TURNS: AtomicU32 = AtomicU32::new(1000);

#[profile]
#[interrupt]
fn TIMER0() {
    SLOW.time(|| {
        TICKER0.acknowledge();
        filter();
    });
}

#[profile]
#[interrupt]
fn TIMER1() {
    FAST.time(|| {
        TICKER1.acknowledge();
        starter::work(100);
    });
}

#[profile]
fn filter() {
    starter::work(FILTER_TURNS.load(Relaxed));
}

#[profile]
fn work() {
    starter::work(5000);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    if frameworks::argument_is("slower") {
        FILTER_TURNS.store(1500, Relaxed);
    }
    frameworks::start();
    starter::work(5000);
    println!("work alone: {}", frameworks::now());
    let mut nvic = cortex_m::Peripherals::take().unwrap().NVIC;
    // SAFETY: no critical section here relies on priorities.
    unsafe { nvic.set_priority(interrupt::TIMER0, 0x80) };
    frameworks::start();
    TICKER0.start(20_000);
    TICKER1.start(12_001);
    for _ in 0..50 {
        MAIN.time(|| {
            {
                frame!("loop");
                work();
            }
            firmware::drain(starter::write);
        });
        scope!("idle");
        (0..4).for_each(|_| cortex_m::asm::wfi());
    }
    frameworks::finish(&[&MAIN, &SLOW, &FAST])
}
