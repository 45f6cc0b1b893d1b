//! A long sleep, timed by SysTick alone.

#![no_std]
#![no_main]

tickscope::firmware::install!(clock = tickscope::firmware::SysTickClock, buffer = 256);

include!("../sleeper.rs");
