//! What the public items are made of: the recorder, the firmware recorder, or nothing. `build.rs` picks.

#[cfg(tickscope_host)]
mod host;
#[cfg(tickscope_host)]
pub(crate) use {
    host::{api, handles, hooks},
    tickscope_runtime as control,
};

#[cfg(all(tickscope_firmware, feature = "embassy"))]
mod embassy;
#[cfg(tickscope_firmware)]
mod firmware;
#[cfg(tickscope_firmware)]
pub(crate) mod link;
#[cfg(tickscope_firmware)]
#[cfg_attr(tickscope_cortex_m, path = "machine/cortex_m.rs")]
#[cfg_attr(tickscope_riscv, path = "machine/riscv.rs")]
mod machine;
#[cfg(tickscope_firmware)]
mod processor;
#[cfg(tickscope_firmware)]
pub(crate) use firmware::{api, hooks};
#[cfg(not(tickscope_firmware))]
pub(crate) mod unlinked;
#[cfg(not(tickscope_firmware))]
pub(crate) use unlinked as link;

#[cfg(not(any(tickscope_host, tickscope_firmware)))]
mod disabled;
#[cfg(not(any(tickscope_host, tickscope_firmware)))]
pub(crate) use disabled::{api, hooks};
#[cfg(not(tickscope_host))]
pub(crate) mod no_handles;
#[cfg(not(tickscope_host))]
pub(crate) use no_handles as handles;
#[cfg(all(any(unix, windows), not(tickscope_host)))]
pub(crate) mod no_session;
#[cfg(all(any(unix, windows), not(tickscope_host)))]
pub(crate) use no_session as control;

#[cfg(all(any(unix, windows), feature = "record"))]
mod figures;
#[cfg(all(any(unix, windows), feature = "record"))]
pub(crate) use figures::Figures;
#[cfg(all(any(unix, windows), not(feature = "record")))]
mod no_figures;
#[cfg(all(any(unix, windows), not(feature = "record")))]
pub(crate) use no_figures::Figures;
