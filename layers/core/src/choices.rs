//! Choices that the public API offers in every build, and that the recorder or the readers act on.

use crate::Kind;

/// What a marker concerns. Viewers draw it across that much of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MarkerScope {
    /// Every process.
    Global,
    /// This process.
    #[default]
    Process,
    /// This thread.
    Thread,
    /// The current task. It is drawn across the process.
    Task,
    /// Only the marker itself. It is drawn across the process.
    Marker,
}

impl MarkerScope {
    /// The field in which a marker records its scope.
    #[doc(hidden)]
    pub const KEY: &'static str = "marker_scope";

    /// The value of that field.
    #[doc(hidden)]
    pub const fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Process => "process",
            Self::Thread => "thread",
            Self::Task => "task",
            Self::Marker => "marker",
        }
    }
}

/// What a session keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Every event, in a capture that grows for as long as the session runs.
    #[default]
    Timeline,
    /// Statistics and no events. It needs no disk beyond its outputs.
    Summary,
    /// Statistics, the recent past, and snapshots of calls that run over their budget.
    Flight,
}

/// A column to order a table by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SortKey {
    /// Total time.
    #[default]
    Total,
    /// Self time.
    SelfTime,
    /// The mean call.
    Mean,
    /// The shortest call.
    Min,
    /// The longest call.
    Max,
    /// The number of calls.
    Count,
    /// The 99th percentile.
    P99,
    /// The name.
    Name,
}

/// The direction of a sort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Largest first.
    #[default]
    Descending,
    /// Smallest first.
    Ascending,
}

/// How a table is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// `table`: aligned columns, in readable units.
    #[default]
    Text,
    /// `table-csv`, in nanoseconds.
    Csv,
    /// `table-md`, in readable units.
    Markdown,
    /// `table-json`, in nanoseconds.
    Json,
    /// `mxnet`: as MXNet prints its aggregates.
    Mxnet,
    /// `mxnet-json`: as MXNet gives them in JSON.
    MxnetJson,
    /// `memory-csv`: the named allocations that are still live.
    MemoryCsv,
    /// `nvprof`: GPU activities and API calls, as that tool prints them.
    Nvprof,
    /// `prometheus`: histograms and counters, in Prometheus's text format.
    Prometheus,
}

/// A comma-separated list of the kinds to record, or `all`.
#[derive(Clone, Copy, Debug)]
pub struct Kinds<'a>(pub &'a str);

impl<'a> Kinds<'a> {
    /// Every word that a list may hold.
    pub const WORDS: [&'static str; 11] = [
        "all", "scope", "async", "task", "frame", "op", "api", "gpu", "counter", "marker", "memory",
    ];

    fn words(self) -> impl Iterator<Item = &'a str> {
        self.0.split(',').map(str::trim).filter(|word| !word.is_empty())
    }

    /// Whether it has words, and all are known.
    pub fn is_well_formed(self) -> bool {
        let is_known =
            |word: &str| Self::WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
        self.words().next().is_some() && self.words().all(is_known)
    }

    /// Whether sites of `kind` record.
    pub fn keeps(self, kind: Kind) -> bool {
        self.words()
            .any(|word| word.eq_ignore_ascii_case("all") || word.eq_ignore_ascii_case(kind.name()))
    }
}

/// What is observed of threads, to say why they were slow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observing {
    /// When and why they did not run.
    pub waits: bool,
    /// Their stacks while they ran.
    pub samples: bool,
    /// Whether to do without `perf_event_open`.
    pub avoids_perf: bool,
}

impl Observing {
    /// The forms that [`Self::parse`] takes.
    pub const FORMS: &str = "off, on, waits or samples, perhaps followed by ,fallback";

    /// Reads a comma-separated list.
    pub fn parse(list: &str) -> Option<Self> {
        let (mut all, mut is_off) = (Self::default(), false);
        for word in list.split(',').map(str::trim) {
            let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
            match () {
                _ if is(&["on", "true", "1"]) => (all.waits, all.samples) = (true, true),
                _ if is(&["off", "false", "0"]) => is_off = true,
                _ if is(&["waits"]) => all.waits = true,
                _ if is(&["samples"]) => all.samples = true,
                _ if is(&["fallback"]) => all.avoids_perf = true,
                _ => return None,
            }
        }
        match (is_off, all.is_on()) {
            (true, true) => None,
            (false, false) => Some(Self { waits: true, samples: true, ..all }),
            _ => Some(all),
        }
    }

    /// Whether anything is observed.
    pub fn is_on(self) -> bool {
        self.waits || self.samples
    }
}
