//! What a recording can tell of GPUs.

/// How GPU work is timed.
#[derive(Debug)]
pub enum GpuTiming {
    /// GPU work is not timed, for this reason.
    None(String),
    /// All of it, by CUPTI.
    Cupti,
    /// Only marked scopes, by events: by choice, or because CUPTI cannot be had for this reason.
    Events(Option<String>),
}
