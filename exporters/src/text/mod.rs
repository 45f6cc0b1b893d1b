//! Reading and showing quantities, and escaping text.

pub mod escape;
pub mod missing;
pub mod quantity;
pub mod reason;
#[cfg(feature = "outputs")]
pub(crate) mod templates;
