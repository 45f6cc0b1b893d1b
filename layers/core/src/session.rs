//! What the SDK's facade tells its runtime. Only hosts with an operating system have this.

extern crate std;

use std::ffi::OsString;
use std::string::String;
use std::time::Duration;
use std::vec::Vec;

use crate::choices::Mode;
use crate::pool::WhenFull;

/// Why something failed: a sentence for each cause.
pub type Causes = Vec<String>;

/// How to record.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "`tickscope::Config` describes each")]
pub struct Settings {
    pub outputs: Vec<OsString>,
    pub filter: String,
    pub kinds: String,
    pub by: String,
    pub per_entry: String,
    pub mode: Mode,
    pub history: u64,
    pub budget: String,
    pub snapshots: usize,
    pub snapshot_gap: Duration,
    pub paused: bool,
    pub control: bool,
    pub period: Option<Duration>,
    pub max_json: Option<u64>,
    pub buffer: u64,
    pub when_full: WhenFull,
    pub durable: bool,
    pub emit_spans: bool,
    pub wake_delay: Option<bool>,
    /// Empty where it is left to the outputs.
    pub causes: String,
    pub perf_events: String,
    pub cupti: bool,
    pub memory: Option<u64>,
    pub crashes: usize,
    pub finish_on_signal: bool,
    pub domain_field: bool,
    pub quiet: bool,
    /// `TICKSCOPE_THROTTLE`.
    pub throttle: Option<u64>,
    /// The session started by itself, and lasts as long as its process.
    pub is_automatic: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            outputs: Vec::new(),
            filter: String::new(),
            kinds: "all".into(),
            by: String::new(),
            per_entry: String::new(),
            mode: Mode::Timeline,
            history: 8 << 20,
            budget: String::new(),
            snapshots: 10,
            snapshot_gap: Duration::from_secs(10),
            paused: false,
            control: false,
            period: Some(Duration::from_secs(1)),
            max_json: Some(256 << 20),
            buffer: 8 << 20,
            when_full: WhenFull::Wait,
            durable: true,
            emit_spans: false,
            wake_delay: None,
            causes: String::new(),
            perf_events: String::new(),
            cupti: true,
            memory: Some(128_000_000),
            crashes: 5,
            finish_on_signal: false,
            domain_field: true,
            quiet: false,
            throttle: Some(300_000),
            is_automatic: false,
        }
    }
}

/// What becomes of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// It is printed, and as much as possible goes on.
    Print,
    /// It is returned.
    Return,
}

/// A change of whether sites record.
#[allow(missing_docs, reason = "each is the function of its name in `tickscope`")]
#[derive(Clone, Copy, Debug)]
pub enum Switch {
    Pause,
    Resume,
    Stop,
    Run,
}
