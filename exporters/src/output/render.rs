//! The ways in which an output is written, and what its writer is given.

use crate::analysis::Summary;
use crate::analysis::why::findings;
use crate::model::Profile;
use crate::write::graph::{Drawing, GraphFormat, Style};
#[cfg(feature = "html")]
use crate::write::html;
use crate::write::timeline::Trace;
use crate::write::{Appender, why};

/// An output's bytes, or why it cannot be made.
type Rendered = Result<Vec<u8>, String>;

#[derive(Clone, Copy)]
pub(super) enum Writer {
    /// The input, as it is read.
    Copied,
    /// Event by event, up to a size.
    Streamed(fn(Appender, Option<u64>) -> Box<dyn Trace>),
    /// Call by call.
    Parquet,
    /// Whole, from the statistics, to fit a width.
    Summarised(fn(&Summary, usize) -> Vec<u8>),
    /// Whole, from all that was kept.
    Document(fn(&Sources<'_>) -> Rendered),
}

/// All that was kept of the recordings.
pub(super) struct Sources<'a> {
    pub(super) profile: Profile<'a>,
    pub(super) summary: &'a Summary,
    /// That of the terminal that it is for, if any.
    pub(super) width: Option<usize>,
    /// Whether it goes to a stream, after a text table has.
    pub(super) is_below_table: bool,
    pub(super) drawing: Result<Drawing<'a>, String>,
    pub(super) style: &'a Style,
    #[cfg(feature = "html")]
    pub(super) for_report: html::Kept<'a>,
}

impl Sources<'_> {
    pub(super) fn why(&self, style: why::Style) -> Vec<u8> {
        let (summary, catalog) = (self.summary, self.profile.catalog);
        let style = match style {
            why::Style::Text(width) if self.is_below_table => why::Style::BelowTable(width),
            other => other,
        };
        why::Report { summary, catalog, findings: &findings(summary, self.profile), rows: &[] }
            .render(style)
    }

    pub(super) fn graph(&self, format: GraphFormat) -> Rendered {
        self.drawing.as_ref()?.render(format, self.style)
    }
}

#[cfg(feature = "gpu")]
impl Sources<'_> {
    pub(super) fn gpu(&self, style: why::Style) -> Rendered {
        let (summary, catalog, query) = (self.summary, self.profile.catalog, &Default::default());
        crate::write::gpu::Report { summary, catalog, query, top: None }.render(style)
    }
}

#[cfg(not(feature = "gpu"))]
impl Sources<'_> {
    pub(super) fn gpu(&self, _: why::Style) -> Rendered {
        Err("it needs tickscope's feature `cuda`".to_owned())
    }
}

#[cfg(feature = "html")]
impl Sources<'_> {
    pub(super) fn flame_graph(&self) -> Rendered {
        html::flame_graph(self.profile)
    }

    pub(super) fn report(&self) -> Rendered {
        html::report(self.profile, self.for_report, self.drawing.as_ref().ok())
    }
}

#[cfg(not(feature = "html"))]
impl Sources<'_> {
    pub(super) fn flame_graph(&self) -> Rendered {
        self.report()
    }

    pub(super) fn report(&self) -> Rendered {
        Err("it needs tickscope's feature `html`; `tickscope export` makes it from the capture"
            .to_owned())
    }
}
