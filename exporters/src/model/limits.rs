//! Bounds on the memory that reading takes.

/// The most groups in a row, not counting the one for all other values.
pub const MAX_GROUPS: usize = 1000;

/// What a profiled program may spend on reading its own recording. By default there is no bound but
/// those on fields, call paths, samples and GPU work.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes for the durations that percentiles come from. Past it, percentiles get coarser.
    pub distribution_bytes: usize,
    /// Bytes for calls that have not ended. Past it, some are given up as unfinished.
    pub open_bytes: usize,
    /// Bytes for groups, past which new values count as other; and again for the fields of the slowest
    /// calls, past which they are left out.
    pub field_bytes: usize,
    /// Live named allocations. Later ones are only counted.
    pub allocations: usize,
    /// Paths in the call tree. Further ones count as their callers' own time.
    pub paths: usize,
    /// Launches, arrows and pieces of GPU work, past which they are left out of the GPU's figures; and again
    /// the scopes around them, past which the shortest are.
    pub gpu_events: usize,
    /// Bytes for samples of stacks. Past it, fewer are kept, and each stands for more time.
    pub sample_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            distribution_bytes: usize::MAX,
            open_bytes: usize::MAX,
            field_bytes: 64 << 20,
            allocations: usize::MAX,
            paths: 200_000,
            gpu_events: 1 << 23,
            sample_bytes: 64 << 20,
        }
    }
}
