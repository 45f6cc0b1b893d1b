//! Each test runs a program that uses cudarc, and reads what tickscope made of it.
#![allow(unsafe_code)]

/// A program to run inside a session, in a process of its own.
macro_rules! on_gpu {
    ($program:expr) => {
        crate::harness::with_outputs(tickscope_e2e::Subject::new("", || {
            let _session = tickscope::init();
            let program = $program;
            program();
        }))
    };
}

mod any_gpu;
mod assumptions;
mod doubles;
mod harness;
mod missing;
mod report;
