//! The modes that can stay on for weeks: `summary` and `flight`.
//!
//! The collector keeps the statistics up as it goes, so nothing can pile up behind it. The export
//! thread makes every output from a checkpoint of them, or from the recent past.

mod captures;
mod excerpt;
mod history;
mod live;
mod parts;
mod shared;
mod sink;
mod snapshots;
mod watch;
mod writer;

use std::sync::Arc;

use tickscope_core::choices::Mode;
use tickscope_core::session::Settings;
use tickscope_exporters::{Destination, ExportOptions};

use crate::files::plan::Placed;
use crate::spool::{CaptureFile, Spool};
pub use excerpt::Excerpt;
pub use history::History;
pub use live::{Coverage, LiveStatistics};
use parts::Parts;
pub(crate) use shared::Flight;
use sink::FlightSink;
use snapshots::Snapshots;
pub use watch::Overrun;
use writer::Writer;

/// What the session, the collector and the export thread each hold. The main capture is the first of
/// `outputs` and of `captures`, if there is one.
pub(crate) fn start(
    settings: &Settings,
    options: ExportOptions,
    spool: &Arc<Spool>,
    outputs: &[Placed],
    captures: Vec<CaptureFile>,
    destinations: Vec<Destination>,
) -> (Arc<Flight>, FlightSink, Writer) {
    let is_durable = settings.mode == Mode::Flight && settings.durable;
    let has_parts = is_durable && captures.first().is_some_and(CaptureFile::is_main);
    let parts =
        outputs.first().filter(|_| has_parts).map(|main| Parts::new(Arc::clone(&main.claim)));
    let flight = Arc::new(Flight::new(parts));
    let sink = FlightSink::new(Arc::clone(&flight), Arc::clone(spool), settings, options.limits);
    let snapshots = Snapshots::new(settings, outputs);
    let writer = Writer::new(
        Arc::clone(&flight),
        Arc::clone(spool),
        settings,
        options,
        captures,
        destinations,
        snapshots,
    );
    (flight, sink, writer)
}
