//! Runs part of a test as a program of its own, and reads what it leaves behind.

mod instruments;
mod outputs;
mod subject;
pub mod tools;

pub use instruments::use_every_instrument;
pub use outputs::{Graph, Row, Table, Trace};
pub use subject::{Run, Subject, case, command, runner};

/// A [`Subject`] that runs the closure. It must be the first thing that its test does.
#[macro_export]
macro_rules! subject {
    ($program:expr) => {
        // The closure's type name tells which test the child is to run.
        $crate::Subject::new(env!("CARGO_BIN_EXE_tickscope-under-test"), || {
            let program = $program;
            program();
        })
    };
}

/// A [`Subject`] that runs the closure inside a session.
#[macro_export]
macro_rules! profiled {
    ($program:expr) => {
        $crate::subject!(|| {
            let _session = tickscope::init();
            let program = $program;
            program();
        })
    };
}

/// Each value of `TICKSCOPE_MODE`.
pub const MODES: [&str; 3] = ["timeline", "summary", "flight"];

/// Sleeps for at least this many milliseconds.
pub fn sleep_ms(milliseconds: u64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
}

/// Nanoseconds in a millisecond, less the error of converting ticks.
pub const MS: u64 = 990_000;

/// Waits until `check` gives something. The limit only turns a hang into a failure.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    for _ in 0..12_000 {
        match check() {
            Some(found) => return found,
            None => sleep_ms(10),
        }
    }
    panic!("gave up waiting for {what}");
}

/// Runs the examples in the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../../", $path))]
            mod $page {}
        )*};
    }

    pages! {
        readme: "README.md",
        firmware_guide: "docs/guides/firmware.md",
        fleet_guide: "docs/guides/fleet.md",
        game_guide: "docs/guides/game.md",
        model_guide: "docs/guides/model.md",
        tokio_guide: "docs/guides/tokio.md",
        always_on: "docs/reference/always-on.md",
        instrumenting: "docs/reference/instrumenting.md",
        operators: "docs/reference/operators.md",
        results: "docs/reference/results.md",
        settings: "docs/reference/settings.md",
        tracing: "docs/reference/tracing.md",
    }
}
