//! An instrumentation profiler. A scope costs about two clock reads, and the recording survives
//! however the process ends.
//!
//! ```
//! use tickscope::{profile, scope};
//!
//! #[profile]
//! fn count_words(text: &str) -> usize {
//!     scope!("split", bytes = text.len());
//!     text.split_whitespace().count()
//! }
//!
//! #[tickscope::main]
//! fn main() {
//!     assert_eq!(count_words("two words"), 2);
//! }
//! ```
//!
//! Run with `TICKSCOPE=1`, this prints a table and writes `profile.json` for
//! [Perfetto](https://ui.perfetto.dev). Without the variable, nothing is recorded. [`Config`] lists
//! every setting.
//!
//! # In a library
//!
//! Depend on this crate with `default-features = false`. All instrumentation then compiles to
//! nothing, unless the program turns on the feature `record` or `capture`, or [`firmware`] on a microcontroller.

#![no_std]

#[cfg(any(unix, windows))]
extern crate std;

#[doc(hidden)]
pub mod __private;
#[cfg(any(unix, windows))]
mod allocator;
mod backend;
#[cfg(any(unix, windows))]
mod config;
#[cfg(any(unix, windows))]
mod control;
#[cfg(all(feature = "cuda-raw", any(unix, windows)))]
pub mod cuda;
mod field;
pub mod firmware;
mod future;
mod instruments;
mod macros;
mod memory;
mod operator;
mod parent;
#[cfg(any(unix, windows))]
mod rows;
mod sequence;
#[cfg(any(unix, windows))]
mod session;
#[cfg(any(unix, windows))]
mod stats;
#[cfg(all(feature = "tokio", any(unix, windows)))]
pub mod tokio;

pub use backend::api::*;
pub use field::{CounterValue, FieldValue};
pub use future::{FutureExt, Profiled};
pub use instruments::{
    Counter, Domain, Event, Flow, Frame, Ignoring, InFlight, Marker, Running, Task, ignore,
};
pub use memory::{Allocation, Device, NameScope};
pub use operator::AsOperand;
pub use parent::{Parent, carry};
pub use sequence::{IteratorExt, ProfiledIterator, ProfiledStream, StreamExt};
pub use tickscope_core::choices::MarkerScope;
pub use tickscope_core::operator::Operand;
#[cfg(any(unix, windows))]
pub use {
    allocator::Allocator,
    config::Config,
    control::{
        command, dump, dump_final, pause, prometheus, reset_stats, resume, run, snapshot, stats,
        stop,
    },
    rows::{CounterStats, RowStats, SlowCall},
    session::{Error, Session, init, try_init},
    stats::Stats,
    tickscope_core::choices::{Mode, Order, SortKey, TableFormat},
    tickscope_core::pool::WhenFull,
};

/// Records every call of a function.
///
/// ```
/// use tickscope::profile;
///
/// #[profile]
/// fn load(path: &str) {}
///
/// #[profile(name = "fit", domain = "ecal", fields(channels = digis.len(), ?mode))]
/// async fn fit_all(digis: &[u16], mode: Option<u8>) {}
///
/// struct Solver;
///
/// #[profile]
/// impl Solver {
///     fn solve(&self) {}
///
///     #[profile(skip)]
///     fn is_done(&self) -> bool { true }
/// }
/// ```
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `name = "…"` | The row's name. On an `impl` or `trait`, what goes before `::method` | `module::Type::function` |
/// | `domain = "…"` | The group that it is listed and filtered under | the crate |
/// | `fields(…)` | Values to record with each call, written as for [`scope!`] | none |
/// | `budget = "5ms"` | A call that takes longer gets a snapshot in [`Mode::Flight`] | none |
/// | `api` | Also keeps the counters `API calls` and `API concurrency` of its domain | |
/// | `op = "…"` | Makes it an operator of this type. `name`, `with`, `inputs`, `output`, `bytes` and `flops` are then as for [`op!`] | |
/// | `skip` | Leaves this item out of a profiled `impl`, `trait` or `mod` | |
/// | `crate = path` | Where to find this crate, if it is renamed or re-exported | `::tickscope` |
///
/// On an `impl`, a `trait` or an inline `mod`, it applies to every function inside that has a body
/// and is not `const`.
///
/// An `async fn`, an `#[async_trait]` method, and a function that returns `impl Future` or a boxed
/// future are recorded until the future is done, as one call with its polls. So is one that returns
/// `impl Stream` or `impl Iterator`, until the last item.
pub use tickscope_macros::profile;

/// Runs a function inside a session, as if it began with `let _session = tickscope::init();`.
///
/// It works above or below `#[tokio::main]` and [`macro@profile`], and takes `crate = path`.
#[cfg(any(unix, windows))]
pub use tickscope_macros::main;
