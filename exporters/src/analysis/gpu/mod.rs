//! Where a GPU's time went, what launched its work, and what it waited for.
//!
//! `Collector` keeps the slices of hosts and devices as a recording streams past. [`Activity`] then joins
//! them: each piece of work to its launch and its step, and each wait to what it waited for.

mod activity;
mod collect;
mod figures;
mod graph;
mod hosts;
mod ids;
mod intervals;
mod launched;
mod path;
mod ranks;
mod roles;
mod scene;
mod steps;
mod waits;
mod what_if;
mod work;

pub use activity::Activity;
pub(crate) use {
    activity::{Selected, StepFigures},
    collect::Collector,
    figures::{DeviceFigures, Doing, Figures, Usage},
    ids::{DeviceId, RankId},
    path::{CriticalPath, Lane, Part, Stretch},
    roles::WorkKind,
    work::IdleCause,
};
