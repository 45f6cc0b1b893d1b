//! The back end that records: `tickscope_layers` writing a capture, and `tickscope_exporters`
//! following it.

mod claim;
mod commands;
mod console;
pub(crate) mod control;
mod crashed;
mod flight;
mod follower;
mod lines;
mod pace;
mod plan;
mod running;
mod settings;
mod signals;

#[cfg_attr(not(unix), path = "no_socket.rs")]
mod socket;
mod spool;
mod statistics;
mod steering;

/// What `std`'s prelude would bring, since the crate is `no_std` for other back ends.
mod prelude {
    pub(super) use std::prelude::rust_2024::*;
    pub(super) use std::{format, vec};
}

pub(crate) mod api {
    pub use tickscope_layers::instrument::Guard;
    pub use tickscope_layers::{ProfileLayer, Site};

    /// A `tracing` layer that puts spans and events on the same timeline as profiled scopes.
    ///
    /// ```
    /// use tracing_subscriber::prelude::*;
    ///
    /// let _session = tickscope::init();
    /// tracing_subscriber::registry().with(tickscope::layer()).init();
    /// ```
    ///
    /// It may be installed before or after a session starts. Attributes and guards do not need it.
    pub fn layer() -> ProfileLayer {
        ProfileLayer::new_instance()
    }
}

pub(crate) mod hooks {
    pub use tickscope_layers::future::{Call, Rebox};
    pub use tickscope_layers::handles::api_call;
    pub use tickscope_layers::instrument::{
        call_fields, counter, marker, no_scope, scope, scope_with,
    };
    pub use tickscope_layers::operator::Operator;
}

pub(crate) mod handles {
    pub(crate) use tickscope_layers::handles::*;
    pub(crate) use tickscope_layers::{Ignore, count_heap};
}
