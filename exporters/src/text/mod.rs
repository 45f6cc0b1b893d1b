//! Reading and showing quantities, and escaping text.

pub mod escape;
pub mod quantity;
pub(crate) mod templates;
