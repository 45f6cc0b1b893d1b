//! The back end that records on a host with an operating system.

pub(crate) mod api {
    pub use tickscope_layers::instrument::scope::Guard;
    pub use tickscope_layers::{ProfileLayer, ProfileSubscriber, Site};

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

    /// A `tracing` subscriber that records what [`layer`] does, several times faster, because it needs no
    /// registry. It is for programs that need no other layer, such as one that logs.
    ///
    /// ```
    /// use tracing_subscriber::prelude::*;
    ///
    /// let _session = tickscope::init();
    /// tickscope::subscriber().init();
    /// ```
    ///
    /// `tracing::subscriber::set_global_default` installs it too. That may be before or after a session starts.
    pub fn subscriber() -> ProfileSubscriber {
        ProfileSubscriber::new_instance()
    }
}

pub(crate) mod hooks {
    pub use tickscope_layers::instrument::future::{Call, Rebox};
    pub use tickscope_layers::instrument::handles::api_call;
    pub use tickscope_layers::instrument::operator::Operator;
    pub use tickscope_layers::instrument::scope::{
        call_fields, counter, marker, no_scope, scope, scope_with,
    };
}

pub(crate) mod handles {
    pub(crate) use tickscope_layers::instrument::handles::*;
    pub(crate) use tickscope_layers::instrument::parent::Parent;
    pub(crate) use tickscope_layers::{Ignore, after_move, before_free, count_heap};
}
