//! There is never a session.

use std::path::PathBuf;
use std::string::String;
use std::vec::Vec;

use crate::control::Switch;
use crate::session::Strictness;
use crate::{Config, CounterStats, Error, Order, RowStats, SortKey, TableFormat};

#[derive(Debug)]
pub(crate) enum Handle {}

pub(crate) fn start(_: Config, _: Strictness) -> Result<Option<Handle>, Error> {
    Ok(None)
}

pub(crate) fn finish(handle: Handle, _: Strictness) -> Result<(), Error> {
    match handle {}
}

pub(crate) fn switch(_: Switch) {}

pub(crate) fn dump(_: bool) -> Result<(), Error> {
    Ok(())
}

pub(crate) fn snapshot() -> Result<Option<PathBuf>, Error> {
    Ok(None)
}

pub(crate) fn command(text: &str) -> Result<String, Error> {
    Ok(if text.trim().eq_ignore_ascii_case("status") { "off\n" } else { "" }.into())
}

#[derive(Clone, Debug)]
pub(crate) struct Figures;

pub(crate) fn figures(_: bool) -> Figures {
    Figures
}

impl Figures {
    pub(crate) fn rows(&self) -> Vec<RowStats> {
        Vec::new()
    }

    pub(crate) fn counters(&self) -> Vec<CounterStats> {
        Vec::new()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn sort(&mut self, _: SortKey, _: Order) {}

    pub(crate) fn render(&self, _: TableFormat) -> String {
        String::new()
    }
}
