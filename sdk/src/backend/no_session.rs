//! There is never a session.

use std::path::PathBuf;
use std::string::String;

use tickscope_core::session::{Causes, Settings, Strictness, Switch};

#[derive(Debug)]
pub(crate) enum Handle {}

pub(crate) fn start(_: Settings, _: Strictness) -> Result<Option<Handle>, Causes> {
    Ok(None)
}

pub(crate) fn finish(handle: Handle, _: Strictness) -> Result<(), Causes> {
    match handle {}
}

pub(crate) fn switch(_: Switch) {}

pub(crate) fn dump(_: bool) -> Result<(), Causes> {
    Ok(())
}

pub(crate) fn snapshot() -> Result<Option<PathBuf>, Causes> {
    Ok(None)
}

pub(crate) fn command(text: &str) -> Result<String, Causes> {
    Ok(if text.trim().eq_ignore_ascii_case("status") { "off\n" } else { "" }.into())
}
