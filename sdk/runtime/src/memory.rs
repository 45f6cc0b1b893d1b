//! How `TICKSCOPE_MEMORY` is shared out. The buffer, the history and the table being written take the rest.

use tickscope_core::choices::Mode;
use tickscope_core::session::Settings;
#[cfg(feature = "outputs")]
use tickscope_exporters::model::Limits;

/// One part in `parts` of the limit.
fn share(settings: &Settings, parts: u64) -> usize {
    settings.memory.and_then(|bytes| usize::try_from(bytes / parts).ok()).unwrap_or(usize::MAX)
}

/// Bytes for the text of names that are made at run time.
pub(crate) fn name_bytes(settings: &Settings) -> usize {
    share(settings, 4)
}

/// The summed weight of such names that get rows. Summary mode holds each row twice while it writes,
/// and flight mode again in each part of its history.
pub(crate) fn name_quota(settings: &Settings) -> usize {
    share(
        settings,
        match settings.mode {
            Mode::Flight => 35,
            Mode::Summary => 17,
            _ => 9,
        },
    )
}

#[cfg(feature = "outputs")]
pub(crate) fn limits(settings: &Settings) -> Limits {
    let copies = if settings.mode == Mode::Timeline { 1 } else { 2 };
    Limits {
        distribution_bytes: share(settings, 16 * copies),
        open_bytes: share(settings, 4 * copies * copies),
        field_bytes: share(settings, if settings.mode == Mode::Flight { 40 } else { 16 }),
        allocations: share(settings, 1280 * copies),
        // Each part of flight mode's history starts with all of them.
        sample_bytes: share(settings, if settings.mode == Mode::Flight { 128 } else { 32 }),
        gpu_events: share(settings, 1024),
        paths: share(settings, 640).min(Limits::default().paths),
    }
}
