//! Named figures, and MLonMCU's file of them.

use std::fmt;

/// One figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A count, kept exactly.
    Integer(i128),
    /// A finite number.
    Real(f64),
    /// A verdict.
    Truth(bool),
}

impl Value {
    /// The nearest double, if this is a number.
    pub fn to_f64(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Real(value) => Some(value),
            Self::Truth(_) => None,
        }
    }

    /// The quotient, which stays an integer where it is one.
    #[must_use]
    pub fn divided_by(self, count: usize) -> Self {
        match self {
            Self::Integer(value) if value.checked_rem(count as i128) == Some(0) => {
                Self::Integer(value / count as i128)
            }
            _ => self.to_f64().map_or(self, |value| Self::Real(value / count as f64)),
        }
    }
}

/// As Python, which reads these files, spells them.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(out, "{value}"),
            Self::Real(value) => write!(out, "{value:?}"),
            Self::Truth(truth) => out.write_str(if *truth { "True" } else { "False" }),
        }
    }
}

/// A figure and its name.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    /// Such as `Run Cycles`.
    pub name: String,
    /// The figure.
    pub value: Value,
    /// Whether MLonMCU's reports hide it by default.
    pub is_optional: bool,
}

/// Metrics with distinct names, in the order of their addition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(Vec<Metric>);

impl Metrics {
    /// Adds a metric, or replaces the one of that name.
    pub fn set(&mut self, name: impl Into<String>, value: Value) {
        self.insert(Metric { name: name.into(), value, is_optional: false });
    }

    /// The same, for one that reports hide by default.
    pub fn set_optional(&mut self, name: impl Into<String>, value: Value) {
        self.insert(Metric { name: name.into(), value, is_optional: true });
    }

    /// The same, for a firmware's own metric: only totals are shown by default.
    pub fn set_measured(&mut self, name: String, value: Value) {
        self.insert(Metric { is_optional: !name.contains("Total"), name, value });
    }

    pub(crate) fn insert(&mut self, metric: Metric) {
        match self.0.iter_mut().find(|known| known.name == metric.name) {
            Some(known) => *known = metric,
            None => self.0.push(metric),
        }
    }

    pub(crate) fn sort_by_key(&mut self, key: impl Fn(&str) -> usize) {
        self.0.sort_by_key(|metric| key(&metric.name));
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.iter().find(|metric| metric.name == name).map(|metric| metric.value)
    }

    /// The value of `name`, if it is a number above zero.
    pub fn positive(&self, name: &str) -> Option<f64> {
        self.get(name)?.to_f64().filter(|value| *value > 0.0)
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl Iterator<Item = &Metric> {
        self.0.iter()
    }

    /// A line of names, the optional ones between underscores, and a line of values.
    pub fn to_csv(&self) -> Vec<u8> {
        let names = self.iter().map(|Metric { name, is_optional, .. }| match is_optional {
            true => format!("_{name}_"),
            false => name.clone(),
        });
        csv([names.collect(), self.iter().map(|metric| metric.value.to_string()).collect()])
    }
}

/// Lines that end in CRLF. A spreadsheet would run text that starts like a formula, so that gets a `'`.
pub fn csv(lines: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new();
    let mut writer =
        writer.terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::new());
    let inert = |cell: String| {
        let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
        if is_formula && cell.parse::<f64>().is_err() { format!("'{cell}") } else { cell }
    };
    for line in lines {
        writer.write_record(line.into_iter().map(inert)).expect("a Vec takes any write");
    }
    writer.into_inner().expect("a Vec takes any write")
}
