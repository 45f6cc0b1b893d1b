//! Settings given in code.

use std::ffi::OsStr;
use std::string::String;
use std::time::Duration;

use tickscope_core::session::{Settings, Strictness};

use crate::{Error, Mode, Session, WhenFull};

/// How to record. Each setting has an environment variable, which overrides it.
///
/// ```no_run
/// let session = tickscope::Config::new().output("trace.json").filter("-noisy").start()?;
/// // The work to profile.
/// session.finish()?;
/// # Ok::<(), tickscope::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct Config {
    settings: Settings,
}

impl Config {
    /// The defaults. They have no output, and so record nothing unless `TICKSCOPE` gives one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds outputs: a comma-separated list of `[format:]path`. `TICKSCOPE` replaces them all.
    ///
    /// | Format | Implied by | What |
    /// |---|---|---|
    /// | `capture` | `.ticks` | The native recording, from which the others can be made later |
    /// | `chrome` | `.json`, `.json.gz` | Chrome trace events |
    /// | `perfetto` | `.pftrace` | The same in Perfetto's protobuf |
    /// | `table`, `table-csv`, `table-md`, `table-json` | `.txt`, `.csv`, `.md` | Aggregates |
    /// | `mxnet`, `mxnet-json`, `memory-csv` | | Aggregates and live allocations, as MXNet lays them out |
    /// | `nvprof` | | GPU activities and API calls, as that tool lays them out |
    /// | `prometheus` | `.prom` | Metrics, replaced whole each period |
    /// | `pprof` | `.pprof` | The call tree, for `go tool pprof` |
    /// | `dag-svg`, `dag-dot`, `dag-json` | `.svg`, `.dot` | The operator graph, or else the call graph |
    /// | `tree`, `folded` | `.folded` | The call tree, as text and as folded stacks |
    /// | `flame`, `html` | `.flame.svg`, `.html` | A flame graph and a report, with the feature `html` |
    ///
    /// `table` alone prints to stderr, and the path `-` is stdout. A path may hold `{pid}`, `{rank}`,
    /// `{host}`, `{exe}`, `{session}` and `{time}`.
    pub fn output(mut self, list: impl AsRef<OsStr>) -> Self {
        self.settings.outputs.push(list.as_ref().into());
        self
    }

    /// Chooses what is recorded: comma-separated globs over `domain` or `domain/name`, with `-` in
    /// front to leave out. The last match wins. `TICKSCOPE_FILTER`; by default, everything.
    pub fn filter(mut self, globs: impl Into<String>) -> Self {
        self.settings.filter = globs.into();
        self
    }

    /// Chooses the kinds that are recorded: some of `scope`, `async`, `task`, `frame`, `op`, `api`,
    /// `gpu`, `counter`, `marker` and `memory`, separated by commas. `TICKSCOPE_KINDS`; by default, `all`.
    pub fn kinds(mut self, kinds: impl Into<String>) -> Self {
        self.settings.kinds = kinds.into();
        self
    }

    /// Groups each row by these fields, separated by commas. `TICKSCOPE_BY`; by default, only by the
    /// conventions of known frameworks.
    pub fn by(mut self, fields: impl Into<String>) -> Self {
        self.settings.by = fields.into();
        self
    }

    /// Chooses the `tracing` spans that count once for each entry, with globs as in
    /// [`filter`](Self::filter). `TICKSCOPE_PER_ENTRY`; by default, frames and Bevy's systems.
    pub fn per_entry(mut self, globs: impl Into<String>) -> Self {
        self.settings.per_entry = globs.into();
        self
    }

    /// What is kept. `TICKSCOPE_MODE`; by default, the whole timeline.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// How many bytes of the recent past [`Mode::Flight`] keeps. `TICKSCOPE_HISTORY`; by default,
    /// 8 MiB, which is half a million scopes.
    pub fn history(mut self, bytes: u64) -> Self {
        self.settings.history = bytes;
        self
    }

    /// How long calls may take before [`Mode::Flight`] saves a snapshot: comma-separated rules such
    /// as `app/frame=16ms` or `db/backup=off`, with globs as in [`filter`](Self::filter). The last
    /// match wins, also over `#[profile(budget = "…")]`. A time alone is for everything that has no
    /// other budget. `web/request{route=/a}=50ms` is for the calls with that field, and `app=poll:1ms`
    /// for single polls. `TICKSCOPE_BUDGET`; by default, none.
    pub fn budget(mut self, rules: impl Into<String>) -> Self {
        self.settings.budget = rules.into();
        self
    }

    /// How many snapshots are kept; a further one removes the oldest. `TICKSCOPE_SNAPSHOTS`; by
    /// default, 10.
    pub fn snapshots(mut self, count: usize) -> Self {
        self.settings.snapshots = count;
        self
    }

    /// The least time between two snapshots for slow calls, and between two that are asked for.
    /// `TICKSCOPE_SNAPSHOT_GAP`; by default, 10 seconds.
    pub fn snapshot_gap(mut self, gap: Duration) -> Self {
        self.settings.snapshot_gap = gap;
        self
    }

    /// Whether recording waits for [`resume`](crate::resume). `TICKSCOPE_START`, which is `running` or
    /// `paused`; by default, it does not.
    pub fn start_paused(mut self, paused: bool) -> Self {
        self.settings.paused = paused;
        self
    }

    /// Whether `tickscope ctl` can send [commands](crate::command), over a socket that only this user
    /// can reach. `TICKSCOPE_CONTROL`; by default, it cannot.
    pub fn control(mut self, listens: bool) -> Self {
        self.settings.control = listens;
        self
    }

    /// How often a trace is appended to, and a table in a file is rewritten; `None`
    /// for only at the end. `TICKSCOPE_PERIOD`; by default, every second.
    pub fn period(mut self, period: impl Into<Option<Duration>>) -> Self {
        self.settings.period = period.into();
        self
    }

    /// The size in bytes at which a Chrome trace is closed; `None` for no limit. Tables stay exact,
    /// and the capture is kept. `TICKSCOPE_MAX_JSON`; by default, 256 MiB.
    pub fn max_json(mut self, bytes: impl Into<Option<u64>>) -> Self {
        self.settings.max_json = bytes.into();
        self
    }

    /// How many bytes of records may wait for the collector. `TICKSCOPE_BUFFER`; by default, 8 MiB.
    pub fn buffer(mut self, bytes: u64) -> Self {
        self.settings.buffer = bytes;
        self
    }

    /// What a thread does when the buffer is full. `TICKSCOPE_WHEN_FULL`; by default, it waits.
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// Whether the buffer is a mapped file, so that a crash loses nothing. `TICKSCOPE_DURABLE`; by
    /// default, it is.
    pub fn durable(mut self, durable: bool) -> Self {
        self.settings.durable = durable;
        self
    }

    /// Whether profiled scopes are also `tracing` spans, for other layers. `TICKSCOPE_EMIT_SPANS`; by
    /// default, they are not.
    pub fn emit_spans(mut self, emit: bool) -> Self {
        self.settings.emit_spans = emit;
        self
    }

    /// Whether profiled futures record the delay from each wake to its poll. They then see a waker
    /// that forwards to their executor's. `TICKSCOPE_WAKE_DELAY`; by default, only if waits are
    /// [observed](Self::causes).
    pub fn wake_delay(mut self, measure: bool) -> Self {
        self.settings.wake_delay = Some(measure);
        self
    }

    /// What to observe of threads, to say why they were slow: `off`, `on`, `waits` or `samples`. Add `,fallback`
    /// where a call of `perf_event_open` would kill the process. `TICKSCOPE_CAUSES`; by default, `on` with the
    /// output `why`, and otherwise `off`.
    pub fn causes(mut self, causes: impl Into<String>) -> Self {
        self.settings.causes = causes.into();
        self
    }

    /// The `perf_event` counters that each operator reads, separated by commas: names as `perf list`
    /// gives them, or `r` and a raw code, each with an optional `*BYTES` for every event. It needs the
    /// feature `perf-events`. `TICKSCOPE_PERF`; by default, none.
    pub fn perf_events(mut self, events: impl Into<String>) -> Self {
        self.settings.perf_events = events.into();
        self
    }

    /// Whether CUPTI records all GPU work where it can, with the `cuda` feature. Otherwise events time
    /// only what is marked. `TICKSCOPE_CUPTI`; by default, it does.
    pub fn cupti(mut self, tries: bool) -> Self {
        self.settings.cupti = tries;
        self
    }

    /// How many bytes the profiler may take, at least 32 MB; `None` for no limit. To stay below it,
    /// percentiles get coarser and new names share a row, and the table says so. `TICKSCOPE_MEMORY`; by
    /// default, 128 MB.
    pub fn memory(mut self, bytes: impl Into<Option<u64>>) -> Self {
        self.settings.memory = bytes.into();
        self
    }

    /// How many unfinished recordings of earlier runs are kept. With 0, a restart replaces what a crash
    /// left. `TICKSCOPE_CRASHES`; by default, 5.
    pub fn crashes(mut self, count: usize) -> Self {
        self.settings.crashes = count;
        self
    }

    /// Whether `SIGINT` and `SIGTERM` write all outputs before they end the process. A signal that the
    /// program handles is left alone. `TICKSCOPE_FINISH_ON_SIGNAL`; by default, they do not.
    pub fn finish_on_signal(mut self, finishes: bool) -> Self {
        self.settings.finish_on_signal = finishes;
        self
    }

    /// Whether a `tracing` field called `domain` gives the domain, in place of the target.
    /// `TICKSCOPE_DOMAIN_FIELD`; by default, it does.
    pub fn domain_field(mut self, is_used: bool) -> Self {
        self.settings.domain_field = is_used;
        self
    }

    /// Whether to leave out the lines on stderr at the start and the end. Problems are still
    /// reported. `TICKSCOPE_QUIET`; by default, the lines are printed.
    pub fn quiet(mut self, quiet: bool) -> Self {
        self.settings.quiet = quiet;
        self
    }

    /// Starts recording, if there is an output.
    ///
    /// # Errors
    ///
    /// If a setting is bad, an output cannot be opened, or a session is already running. Nothing is
    /// then recorded, and no file is changed.
    pub fn start(self) -> Result<Session, Error> {
        Session::start(self.settings, Strictness::Return)
    }
}
