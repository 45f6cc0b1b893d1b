//! From a list of outputs to finished files: the formats, where each goes, and the pass that makes them.

mod destination;
#[cfg(feature = "outputs")]
mod export;
mod format;
mod list;
mod placeholders;
#[cfg(feature = "outputs")]
mod render;
pub mod report;

pub use destination::{Destination, Place, table_width};
pub use format::{Class, Format, table_format};
pub use list::{Output, OutputError, Outputs, Target};
pub use placeholders::{Placeholders, is_per_process, rank_from_environment};
#[cfg(feature = "outputs")]
pub use {
    export::{Export, ExportOptions, Exported},
    format::render_table,
};
