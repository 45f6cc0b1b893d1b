//! Where waits and samples came from, and how exact that makes them.

use tickscope_core::Nanos;
use tickscope_core::capture::observation::Source;

use crate::analysis::Summary;
use crate::text::quantity::Time;

/// How to get waits and samples, if the recording was made without them.
pub fn note_if_unobserved(summary: &Summary) -> Option<String> {
    let is_observed = summary
        .processes
        .iter()
        .any(|it| it.observed.sources != Default::default() || !it.observed.remark.is_empty());
    (!is_observed && !summary.is_of_firmware()).then(|| "this recording has no waits and no samples; a program records those with TICKSCOPE_CAUSES=on".to_owned())
}

/// A sentence for each source, and for anything amiss with them; none if nothing was observed.
pub fn notes_on_sources(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    for observed in summary.processes.iter().map(|process| &process.observed) {
        let (sources, named) = (observed.sources, Time(observed.sources.look_period));
        let waits = match sources.waits {
            Source::None => None,
            Source::Perf => Some(format!(
                "waits are from the kernel's switch records; those under about {named} are named only by chance"
            )),
            Source::Clocks => Some(format!(
                "waits are from the threads' CPU clocks, the fallback: those under {} count as CPU, and those under \
                 about {named} are named only by chance",
                Time(sources.shortest_wait)
            )),
        };
        let samples = match sources.samples {
            Source::None => None,
            Source::Perf => {
                Some("samples are from perf events, and leave out time in the kernel".to_owned())
            }
            Source::Clocks => {
                Some("samples are from CPU timers, the fallback, at the kernel's ticks".to_owned())
            }
        };
        let remark = (!observed.remark.is_empty()).then(|| observed.remark.clone());
        for note in [waits, samples, remark].into_iter().flatten() {
            notes.extend((!notes.contains(&note)).then_some(note));
        }
    }
    let has_waits = |wanted| {
        summary.processes.iter().any(|it| (it.observed.sources.waits != Source::None) == wanted)
    };
    if has_waits(true) && has_waits(false) {
        notes.push("only some of the processes recorded waits, so no row is split".to_owned());
    }
    // A few microseconds always are.
    let unplaced = Nanos(summary.health.unplaced);
    if unplaced.0 > summary.duration().0 / 100 {
        notes.push(format!(
            "{} in waits between close entries could not be given to a scope, and counts as CPU",
            Time(unplaced)
        ));
    }
    notes.extend(summary.causes.notes.iter().cloned());
    notes
}
