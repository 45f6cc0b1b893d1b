//! Showing times, which some recordings have only as cycles.

use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;

use crate::model::Process;
use crate::text::quantity::Time;

/// The unit of a recording's times.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// Whether every time is really a number of cycles.
    pub is_in_cycles: bool,
}

impl Clock {
    /// That which all of `processes` share, or else time.
    pub fn of<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Self {
        let each = processes.into_iter().map(|process| process.timebase == Timebase::Cycles);
        Self { is_in_cycles: each.reduce(|all, next| all && next) == Some(true) }
    }

    /// `12.3ms`, or `12.3k cyc`.
    pub fn show(self, time: Nanos) -> String {
        if self.is_in_cycles {
            format!("{} cyc", short_count(time.0 as f64))
        } else {
            Time(time).to_string()
        }
    }
}

/// `1.23M`.
pub fn short_count(count: f64) -> String {
    let power = (1..=4).rfind(|power| count >= 0.9995 * 1000f64.powi(*power)).unwrap_or(0);
    let scaled = count / 1000f64.powi(power);
    let decimals =
        if power == 0 { 0 } else { usize::from(scaled < 9.995) + usize::from(scaled < 99.95) };
    format!("{scaled:.decimals$}{}", ["", "k", "M", "G", "T"][power as usize])
}
