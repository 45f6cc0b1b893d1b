//! What firmware prints, in MLonMCU's protocol:
//!
//! ```text
//! Program start.
//! # Total Cycles: 4055888
//! Program finish.
//! MLONMCU EXIT: 0
//! ```
//!
//! Any of these may come after other text on its line, and other lines may come between them.

use tickscope_core::firmware::wire::{self, Scanned};

use crate::failure::{Failure, MISMATCH};
use crate::{Hertz, Metrics, Value};

const START: &str = "Program start.";
const FINISH: &str = "Program finish.";
pub(crate) const EXIT: &str = "MLONMCU EXIT:";
/// What ETISS itself prints when the firmware exits.
const ETISS_EXIT: &str = "exit called with code:";
/// What comes before the cause when a simulator gives up.
const SIMULATOR_ERRORS: [&str; 2] = ["ETISS: Error: ", "qemu: fatal: "];

pub(crate) const PHASES: [&str; 4] = ["Setup", "Run", "Deinit", "Total"];

/// Past this many, a log's names are taken for a flood, which would make reading it very slow.
const MAX_METRICS: usize = 4096;

/// What a log says.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The firmware's metrics, then the simulator's.
    pub metrics: Metrics,
    /// The code on the first exit line.
    pub exit_code: Option<i32>,
    /// Lines that were passed over, and why.
    pub warnings: Vec<String>,
    has_start: bool,
    has_finish: bool,
    has_metrics: bool,
    /// The first trap, error or malformed line.
    fault: Option<Failure>,
}

/// The text, and the frames of a tickscope stream that shares the serial port with it.
pub(crate) fn split_off_frames(mut output: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut text, mut stream) = (Vec::new(), Vec::new());
    while !output.is_empty() {
        let (part, len) = match wire::parse(output) {
            Scanned::Frame(len, ..) => (&mut stream, len),
            Scanned::Other(len) => (&mut text, len),
            Scanned::OtherVersion(_) => (&mut text, 1),
        };
        part.extend(&output[..len]);
        output = &output[len..];
    }
    (text, stream)
}

/// Reads `42`, `1,234,567` and `4.1e+06`.
fn number(text: &str) -> Option<Value> {
    let whole = text.split(['.', 'e', 'E']).next()?.trim_start_matches(['-', '+']);
    if let Some((first, groups)) = whole.split_once(',') {
        let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0');
        (is_grouped && groups.split(',').all(|group| group.len() == 3)).then_some(())?;
    }
    let plain = text.replacen(',', "", whole.matches(',').count());
    let integer = plain.parse::<i128>().ok().filter(|value| value.unsigned_abs() >> 64 == 0);
    let real = || plain.parse().ok().filter(|value: &f64| value.is_finite());
    integer.map(Value::Integer).or_else(|| real().map(Value::Real))
}

/// Reads the code at the start of `text`. A simulator's own output may follow on the same line.
fn exit_code(text: &str) -> Option<i32> {
    let rest =
        text.trim_start_matches(['-', '+']).trim_start_matches(|it: char| it.is_ascii_digit());
    let goes_on = matches!(rest.as_bytes(), [b'x' | b'X' | b'.' | b',', next, ..] if next.is_ascii_hexdigit());
    text.strip_suffix(rest).filter(|_| !goes_on)?.parse().ok()
}

/// Whether `words` end as those of a trap handler do.
fn ends_in_address(words: &str) -> bool {
    words.rsplit_once(" at ").is_some_and(|(_, address)| {
        address.len() >= 8 && address.bytes().all(|digit| digit.is_ascii_hexdigit())
    })
}

fn after<'a>(line: &'a str, prefix: &str) -> Option<&'a str> {
    line.split_once(prefix).map(|(_, rest)| rest.trim())
}

impl Log {
    /// Reads a log. Whether it is that of a good run is for [`Log::check`] to say.
    pub fn parse(bytes: &[u8]) -> Self {
        let bytes = split_off_frames(bytes).0;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut log = Self { has_start: text.contains(START), ..Self::default() };
        let (mut is_before_start, mut simulator) = (log.has_start, Metrics::default());
        let (mut fallback_exit, mut possible_trap) = (None, None);
        let lines = text.lines().flat_map(|line| line.trim_matches('\r').split('\r'));
        for (index, line) in lines.enumerate() {
            // Terminals and probes colour their output. Line by line, a stray escape hides no more.
            let line = &anstream::adapter::strip_str(line).to_string();
            let malformed = || Failure::Malformed(index + 1, line.trim().to_owned());
            let is_restart = line.contains(START) && !std::mem::take(&mut is_before_start);
            let is_inside = !is_before_start && !log.has_finish;
            log.has_finish |= is_inside && line.contains(FINISH);
            let mut fault = None;
            if let (Some(code), None) = (after(line, EXIT), log.exit_code) {
                log.exit_code = exit_code(code);
                fault = log.exit_code.is_none().then(malformed);
            } else if let Some(code) = after(line, ETISS_EXIT) {
                fallback_exit = fallback_exit.or(exit_code(code));
            } else if let Some(words) = after(line, "EXCEPTION: ") {
                let trap = Some(Failure::Trap(words.to_owned()));
                match ends_in_address(words) {
                    true => fault = trap,
                    false => possible_trap = possible_trap.or(trap),
                }
            } else if let Some(words) =
                SIMULATOR_ERRORS.iter().find_map(|prefix| after(line, prefix))
            {
                fault = Some(Failure::Simulator(words.to_owned()));
            } else if let Some(count) = after(line, "CPU Cycles (estimated):").and_then(number) {
                let count = count.to_f64().unwrap_or_default() as i128;
                simulator.set_optional("Simulated Instructions", Value::Integer(count));
            } else if let Some(rate) = after(line, "MIPS (estimated):").and_then(number) {
                simulator.set_optional("MIPS", rate);
            } else if is_restart && log.has_finish {
                log.warnings.push(format!("line {}: a later run is left out", index + 1));
            } else if is_restart {
                let warning = "the firmware started again, so what came before is left out";
                log.warnings.push(format!("line {}: {warning}", index + 1));
                (log.metrics, log.has_metrics) = (Metrics::default(), false);
            } else if is_inside && !log.take_metric(index + 1, line) {
                fault = Some(malformed());
            }
            log.fault = log.fault.take().or(fault);
        }
        log.exit_code = log.exit_code.or(fallback_exit);
        // Firmware that ends well may have used the word in passing.
        log.fault = log.fault.take().or(possible_trap.filter(|_| log.exit_code != Some(0)));
        simulator.iter().for_each(|metric| log.metrics.insert(metric.clone()));
        log
    }

    /// Keeps the line's metric, if it has one. False if it is a phase's, and cannot be read.
    fn take_metric(&mut self, line_number: usize, line: &str) -> bool {
        let Some((name, rest)) = after(line, "# ").and_then(|rest| rest.rsplit_once(':')) else {
            return true;
        };
        let (name, rest) = (name.split_whitespace().collect::<Vec<_>>().join(" "), rest.trim());
        let is_standard = name.split_once(' ').is_some_and(|(phase, what)| {
            PHASES.contains(&phase) && ["Cycles", "Instructions", "Runtime [us]"].contains(&what)
        });
        // A metric of the firmware's own may have a unit after it.
        let unit = rest.split_once(' ').filter(|(_, unit)| unit.starts_with(char::is_alphabetic));
        let Some(value) = number(unit.filter(|_| !is_standard).map_or(rest, |(text, _)| text))
        else {
            if !is_standard && rest.starts_with(|first: char| first.is_ascii_digit()) {
                self.warnings.push(format!("line {line_number}: `{rest}` is not a number"));
            }
            return !is_standard;
        };
        if is_standard && value.to_f64().is_some_and(|count| count < 0.0) {
            let warning =
                "is negative, as a signed counter is once it overflows, so it is left out";
            self.warnings.push(format!("line {line_number}: {name} {warning}"));
            return true;
        }
        self.has_metrics = true;
        match (name.strip_suffix("Runtime [us]"), value.to_f64()) {
            (Some(phase), Some(micros)) if is_standard => {
                self.metrics.set_measured(format!("{phase}Runtime [s]"), Value::Real(micros / 1e6));
            }
            _ if is_standard || self.metrics.iter().count() < MAX_METRICS => {
                self.metrics.set_measured(name, value);
            }
            _ => self.warnings.push(format!("line {line_number}: more than {MAX_METRICS} metrics")),
        }
        true
    }

    /// Adds what follows from the metrics: CPI, run times at `fclk`, and how the firmware ended.
    pub fn derive(&mut self, fclk: Option<Hertz>) {
        let metrics = &mut self.metrics;
        for phase in PHASES {
            let Some(cycles) = metrics.positive(&format!("{phase} Cycles")) else { continue };
            if let Some(instructions) = metrics.positive(&format!("{phase} Instructions")) {
                metrics.set_measured(format!("{phase} CPI"), Value::Real(cycles / instructions));
            }
            let runtime = format!("{phase} Runtime [s]");
            if let (Some(fclk), None) = (fclk, metrics.get(&runtime)) {
                metrics.set_measured(runtime, Value::Real(cycles / fclk.get() as f64));
            }
        }
        let phase =
            |name: &str| PHASES.iter().position(|phase| name.split(' ').next() == Some(phase));
        metrics.sort_by_key(|name| phase(name).unwrap_or(PHASES.len()));
        if let Some(code) = self.exit_code {
            metrics.set_optional("Exit Code", Value::Integer(code.into()));
            if code == MISMATCH {
                metrics.set("Validation", Value::Truth(false));
            }
        }
    }

    /// The trap, simulator error or malformed line that came first.
    pub fn fault(&self) -> Option<&Failure> {
        self.fault.as_ref()
    }

    /// Whether the log is whole, whatever its exit code.
    ///
    /// # Errors
    ///
    /// If it has a [fault](Log::fault), or lacks a marker or metrics.
    pub fn check(&self) -> Result<(), Failure> {
        match self.fault.clone() {
            Some(fault) => Err(fault),
            None if !self.has_start => Err(Failure::MissingMarker(START)),
            None if !self.has_finish => Err(Failure::MissingMarker(FINISH)),
            None if !self.has_metrics => Err(Failure::NoMetrics),
            None => Ok(()),
        }
    }
}
