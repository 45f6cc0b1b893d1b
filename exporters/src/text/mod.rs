//! Reading and showing quantities, and escaping text.

pub mod escape;
pub mod quantity;
#[cfg(feature = "outputs")]
pub(crate) mod templates;
