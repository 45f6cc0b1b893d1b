//! The targets that are built in.

use anyhow::{Context, Result};

use super::{Kind, Target, command, host, qemu};

/// The targets that are built in.
pub fn kinds() -> [Kind; 4] {
    [host::Host::kind(), qemu::CortexM::kind(), qemu::Riscv32::kind(), command::Template::kind()]
}

/// The one of those that is called `name`.
///
/// # Errors
///
/// If there is none.
pub fn find(name: &str) -> Result<Kind> {
    kinds().into_iter().find(|kind| kind.name == name).with_context(|| {
        format!(
            "there is no target `{name}`; there are {}",
            kinds().map(|kind| kind.name).join(", ")
        )
    })
}
