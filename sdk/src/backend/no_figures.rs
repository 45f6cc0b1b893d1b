//! Statistics in a build that keeps none.

use std::string::String;
use std::vec::Vec;

use crate::{CounterStats, Order, RowStats, SortKey, TableFormat};

#[derive(Clone, Debug)]
pub(crate) struct Figures;

impl Figures {
    pub(crate) fn take(_: bool) -> Self {
        Self
    }

    pub(crate) fn rows(&self) -> Vec<RowStats> {
        Vec::new()
    }

    pub(crate) fn counters(&self) -> Vec<CounterStats> {
        Vec::new()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        Vec::from_iter(
            cfg!(feature = "capture")
                .then(|| "statistics need tickscope's feature `record`".into()),
        )
    }

    pub(crate) fn sort(&mut self, _: SortKey, _: Order) {}

    pub(crate) fn render(&self, _: TableFormat) -> String {
        String::new()
    }
}
