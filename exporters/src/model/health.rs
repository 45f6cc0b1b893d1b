//! What was amiss in a recording, and how to say it.

use std::collections::{BTreeMap, BTreeSet};

use tickscope_core::Nanos;

use super::MAX_GROUPS;
use crate::text::escape::{abridged, printable};
use crate::text::quantity::{Bytes, Count, Time};

/// The most rows that the note on misnesting names.
const MISNESTED_ROWS: usize = 8;
/// How many bytes of each name it gives.
const MAX_NAME_LEN: usize = 80;

/// Everything that makes a recording less than the whole truth, summed over its processes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Scopes, polls, markers and samples that were not recorded.
    pub dropped: u64,
    /// Whether tickscope's own recorder dropped any events, in which case `TICKSCOPE_BUFFER` can help.
    pub has_own_drops: bool,
    /// Calls that have no end.
    pub unfinished: u64,
    /// Time that threads spent waiting for room in the buffer.
    pub waited: Nanos,
    /// Field values that were cut short or left out.
    pub cut_fields: u64,
    /// Scopes that ended while one inside them was still open, or on another thread.
    pub misnested: u64,
    /// The first few rows that caused this, as `domain/name`.
    pub misnested_rows: BTreeSet<String>,
    /// Counter samples that were not finite numbers.
    pub bad_samples: u64,
    /// Bytes of the input that were torn, damaged or not understood.
    pub unreadable_bytes: u64,
    /// Places where part of a thread's events is missing.
    pub gaps: u64,
    /// Processes that died while recording, and whose pool was found.
    pub recovered: u64,
    /// Captures that stop early, with no pool.
    pub cut_short: u64,
    /// Processes that are still recording.
    pub still_running: u64,
    /// Recordings that began before time zero, and are drawn as if they began at it.
    pub misplaced: u64,
    /// Recordings that were given more than once, and counted once.
    pub repeated: u64,
    /// Uses of names that were made at run time past their limit.
    pub folded: u64,
    /// Rows whose percentiles were made coarser than 1% to save memory.
    pub coarsened: u64,
    /// Open calls that were given up as unfinished to save memory.
    pub abandoned: u64,
    /// Named allocations that were left off their list to save memory.
    pub unlisted: u64,
    /// GPU work that was launched, and could not be timed.
    pub untimed: u64,
    /// Readings of an operator's counters that could not be taken or trusted.
    pub unread_counters: u64,
    /// What was left out when another format was read: a count for each description.
    pub skipped: BTreeMap<String, u64>,
    /// The same for its slices that are drawn and not counted, since they repeat others.
    pub uncounted: BTreeMap<String, u64>,
    /// The same for what could be read in more than one way.
    pub ambiguous: BTreeMap<String, u64>,
    /// In summary and flight mode, the time before which only figures were kept.
    pub events_from: Nanos,
    /// The most that one scope cost its thread in any process.
    pub scope_cost: Nanos,
    /// Rows whose sites were switched off for being called too often.
    pub throttled: u64,
    /// Rows whose calls are so short that this cost distorts them.
    pub too_short: u64,
    /// Rows that owe much of their self time to the cost of what they record inside.
    pub high_overhead: u64,
    /// Calls whose values came past the limit of groups.
    pub ungrouped: u64,
    /// Slowest calls whose fields were left out to save memory.
    pub undescribed: u64,
    /// What the reader was asked for and could not do in full.
    pub unmet: BTreeSet<String>,
    /// Records of waits that did not fit in their buffer.
    pub lost_waits: u64,
    /// Samples of stacks that did not.
    pub lost_samples: u64,
    /// Nanoseconds in scopes whose threads were not observed: records were lost, or the process died.
    pub unobserved: u64,
    /// Nanoseconds in waits that were too short to tell which scope they were in.
    pub unplaced: u64,
}

/// A note that lists `counts`, if there are any.
fn listed(heading: &str, counts: &BTreeMap<String, u64>) -> Option<String> {
    let each: Vec<_> =
        counts.iter().map(|(what, count)| format!("{} ({count})", printable(what))).collect();
    (!each.is_empty()).then(|| format!("{heading}: {}", each.join(", ")))
}

impl Health {
    /// Adds a row to those that the note on misnesting names, while they are few.
    pub(crate) fn name_misnested(&mut self, name: impl FnOnce() -> String) {
        if self.misnested_rows.len() < MISNESTED_ROWS {
            self.misnested_rows.insert(name());
        }
    }

    /// Each figure under its key in machine-readable outputs.
    pub fn figures(&self) -> [(&'static str, u64); 30] {
        [
            ("dropped", self.dropped),
            ("unfinished", self.unfinished),
            ("waited_ns", self.waited.0),
            ("cut_fields", self.cut_fields),
            ("misnested", self.misnested),
            ("bad_samples", self.bad_samples),
            ("unreadable_bytes", self.unreadable_bytes),
            ("gaps", self.gaps),
            ("recovered", self.recovered),
            ("cut_short", self.cut_short),
            ("still_running", self.still_running),
            ("misplaced", self.misplaced),
            ("repeated", self.repeated),
            ("folded", self.folded),
            ("throttled", self.throttled),
            ("coarsened", self.coarsened),
            ("abandoned", self.abandoned),
            ("unlisted", self.unlisted),
            ("untimed", self.untimed),
            ("unread_counters", self.unread_counters),
            ("skipped", self.skipped.values().fold(0, |sum, count| sum.saturating_add(*count))),
            ("scope_cost_ns", self.scope_cost.0),
            ("too_short", self.too_short),
            ("high_overhead", self.high_overhead),
            ("ungrouped", self.ungrouped),
            ("undescribed", self.undescribed),
            ("lost_waits", self.lost_waits),
            ("lost_samples", self.lost_samples),
            ("unobserved_ns", self.unobserved),
            ("unplaced_ns", self.unplaced),
        ]
    }

    /// A sentence for each thing that is amiss; none for a healthy recording.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.recording_notes();
        notes.extend(listed("drawn but not counted", &self.uncounted));
        if self.too_short > 0 {
            notes.push(format!(
                "{} too short to time well: a scope itself costs {}",
                Count(self.too_short, "row is", "rows are"),
                Time(self.scope_cost),
            ));
        }
        if self.high_overhead > 0 {
            notes.push(format!(
                "{} much self time to the cost of recording what is inside; leave tiny callees out \
                 with TICKSCOPE_FILTER",
                Count(self.high_overhead, "row owes", "rows owe"),
            ));
        }
        notes
    }

    /// What an output that shows single events must add to the other notes.
    pub fn note_on_events(&self) -> Option<String> {
        (self.events_from > Nanos::ZERO).then(|| {
            format!(
                "of the first {} only statistics were kept, so traces, operator graphs and charts over time lack it",
                Time(self.events_from)
            )
        })
    }

    /// Those of [`Health::notes`] that are about the recording, and not about single rows.
    pub fn recording_notes(&self) -> Vec<String> {
        let names: Vec<_> = self
            .misnested_rows
            .iter()
            .map(|name| printable(&abridged(name, MAX_NAME_LEN)).into_owned())
            .collect();
        let misnested = format!(
            "misnested{}{}, ending on another thread or while one inside was open: slices of another tool \
             overlap, or a guard was dropped late, forgotten, or held across .await outside a profiled \
             future; durations are true, but self times and callers there may not be",
            if names.is_empty() { "" } else { " at " },
            names.join(", "),
        );
        let ungrouped = format!(
            "past the limit of {MAX_GROUPS} values in a row, or past TICKSCOPE_MEMORY, and went into the \
             group (other)"
        );
        let counted = [
            (
                Count(self.recovered, "process", "processes"),
                "ended without finishing the recording; everything up to then was recovered",
            ),
            (
                Count(self.cut_short, "capture stops", "captures stop"),
                "early, so the last moments are missing; if a crash left a hidden .pool file, keep it beside its capture",
            ),
            (Count(self.still_running, "process is", "processes are"), "still recording"),
            (
                Count(self.dropped, "event was", "events were"),
                if self.has_own_drops {
                    "dropped, so counts are too low and self times too high; if the buffer was full, \
                     raise TICKSCOPE_BUFFER or set TICKSCOPE_WHEN_FULL=wait"
                } else {
                    "dropped by the tracer or on the way from it, so counts are too low and self times \
                     too high; check the link, give the tracer a larger buffer, or drain that more often"
                },
            ),
            (
                Count(self.unfinished, "call is", "calls are"),
                "unfinished, and left out of the times but for busy time: still open when the recording stops, or it lost the end",
            ),
            (
                Count(self.throttled, "row was", "rows were"),
                "throttled, to keep the program at its speed: later calls are not counted, and their time is in \
                 their callers' self time; `cargo tickscope --always NAME` or TICKSCOPE_THROTTLE=off counts them all",
            ),
            (Count(self.misnested, "scope was", "scopes were"), &misnested),
            (Count(self.ungrouped, "call came", "calls came"), &ungrouped),
            (
                Count(self.undescribed, "slowest call lacks its", "slowest calls lack their"),
                "fields, to stay within TICKSCOPE_MEMORY",
            ),
            (
                Count(self.cut_fields, "field value was", "field values were"),
                "cut short or left out",
            ),
            (
                Count(self.bad_samples, "counter sample was", "counter samples were"),
                "left out for not being a finite number",
            ),
            (
                Count(self.repeated, "recording was", "recordings were"),
                "given twice, and counted once",
            ),
            (
                Count(self.folded, "use", "uses"),
                "of names made at run time came past their limit or TICKSCOPE_MEMORY, and went into one row; if they \
                 come from a `tracing` field called `domain`, set TICKSCOPE_DOMAIN_FIELD=off",
            ),
            (
                Count(self.coarsened, "row has", "rows have"),
                "percentiles that are coarser than 1%, to stay within TICKSCOPE_MEMORY; counts and totals are exact",
            ),
            (
                Count(self.abandoned, "open call was", "open calls were"),
                "given up as unfinished, to stay within TICKSCOPE_MEMORY; guards, spans or futures may be leaking",
            ),
            (
                Count(self.unlisted, "named allocation is", "named allocations are"),
                "not listed, to stay within TICKSCOPE_MEMORY; their devices' counters are exact",
            ),
            (
                Count(self.untimed, "GPU scope was", "GPU scopes were"),
                "not timed: on a stream under graph capture, unfinished at the end, or refused by the driver",
            ),
            (
                Count(self.unread_counters, "counter reading was", "counter readings were"),
                "left out of operators: the counter failed, or its thread moved to another core",
            ),
            (Count(self.lost_waits, "record of a wait was", "records of waits were"), "lost"),
            (Count(self.lost_samples, "sample of a stack was", "samples of stacks were"), "lost"),
            (Count(self.gaps, "gap", "gaps"), "in the capture lost an unknown number of events"),
            (
                Count(self.misplaced, "recording is", "recordings are"),
                "drawn too late; join captures with `tickscope export`, which puts the earliest first",
            ),
        ];
        let mut notes: Vec<String> = counted
            .into_iter()
            .filter(|(count, _)| count.0 > 0)
            .map(|(count, rest)| format!("{count} {rest}"))
            .collect();
        notes.extend(self.unmet.iter().map(|note| printable(note).into_owned()));
        notes.extend(listed("skipped in the input", &self.skipped));
        notes.extend(listed("ambiguous in the input", &self.ambiguous));

        if self.unreadable_bytes > 0 {
            let size = Bytes(self.unreadable_bytes);
            notes.push(format!(
                "{size} of the capture could not be read: torn, damaged or from a newer version"
            ));
        }
        if self.unobserved > 0 {
            notes.push(format!(
                "waits are not known for {} in scopes, as records were lost or the process died; a row with \
                 over a tenth of such time is not split",
                Time(Nanos(self.unobserved)),
            ));
        }
        if self.waited > Nanos::ZERO {
            notes.push(format!(
                "threads waited {} for room in the buffer, which lengthened the scopes that were \
                 open; raise TICKSCOPE_BUFFER",
                Time(self.waited),
            ));
        }
        notes
    }
}
