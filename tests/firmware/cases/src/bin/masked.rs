//! Every sort of event and of drain, for the test that counts the instructions which run with interrupts masked.

#![no_std]
#![no_main]

include!("../every_event.rs");

tickscope::firmware::install!(clock = board::Clock, buffer = 1024);
