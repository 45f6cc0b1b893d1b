//! The same as `masked.rs`, with a ring that overwrites.

#![no_std]
#![no_main]

include!("../every_event.rs");

tickscope::firmware::install!(clock = board::Clock, buffer = 1024, overwrite = true);
