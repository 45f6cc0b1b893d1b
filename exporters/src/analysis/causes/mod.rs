//! Sums of what was observed of threads, which say why rows took their time.

mod drawn;
mod figures;
mod samples;
mod waits;

pub(crate) use drawn::{DrawnCall, DrawnCalls};
pub use figures::{BlockedIn, Causes, Function, RowCauses, Split};
pub(crate) use figures::{functions_of, own_function};
pub(super) use samples::Samples;
pub(crate) use waits::WaitSum;
pub(super) use waits::Waits;
