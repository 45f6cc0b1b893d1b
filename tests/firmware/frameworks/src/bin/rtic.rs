//! RTIC's tasks at four priorities, timed beside its SysTick monotonic.

#![no_std]
#![no_main]

use frameworks::Account;
use rtic_monotonics::systick::prelude::*;
use tickscope::firmware::{self, SharedSysTickClock, SysTickPeriods};

systick_monotonic!(Mono, 1000);

impl SysTickPeriods for Mono {
    fn periods() -> u32 {
        Mono::now().as_ticks()
    }
}

firmware::install!(clock = SharedSysTickClock<Mono>, buffer = 4096, rate = starter::HZ);

static SAMPLE: Account = Account::new("TIMER0");
static CONTROL: Account = Account::new("app::control");
static REPORT: Account = Account::new("app::report");

#[tickscope::profile]
#[rtic::app(device = starter, peripherals = false, dispatchers = [SWI0, SWI1])]
mod app {
    use starter::{HZ, TICKER0, work};

    use super::*;

    #[shared]
    struct Shared {
        level: u32,
    }

    #[local]
    struct Local {}

    #[init]
    fn init(context: init::Context) -> (Shared, Local) {
        Mono::start(context.core.SYST, HZ);
        frameworks::start();
        TICKER0.start(40_007);
        control::spawn().unwrap();
        report::spawn().unwrap();
        (Shared { level: 0 }, Local {})
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            // A core that sleeps in a QEMU which skips the wait misses ticks of SysTick.
            cortex_m::asm::nop();
        }
    }

    #[task(binds = TIMER0, priority = 3, shared = [level])]
    fn sample(mut context: sample::Context) {
        SAMPLE.time(|| {
            TICKER0.acknowledge();
            work(800);
            context.shared.level.lock(|level| *level += 1);
        });
    }

    #[task(priority = 2, shared = [level])]
    async fn control(mut context: control::Context) {
        let forever = async {
            let mut next = Mono::now();
            loop {
                next += 4.millis();
                Mono::delay_until(next).await;
                work(4000);
                context.shared.level.lock(|level| *level = 0);
            }
        };
        CONTROL.time_polls(forever).await
    }

    #[task(priority = 1)]
    async fn report(_: report::Context) {
        let run = async {
            let mut next = Mono::now();
            for _ in 0..25 {
                next += 20.millis();
                Mono::delay_until(next).await;
                work(25_000);
                firmware::drain(starter::write);
            }
        };
        REPORT.time_polls(run).await;
        let (ticks, before) = (Mono::now().as_ticks(), frameworks::now());
        frameworks::println!("monotonic: {ticks}\nby the timer: {}", before / (HZ / 1000));
        frameworks::finish(&[&SAMPLE, &CONTROL, &REPORT])
    }
}
