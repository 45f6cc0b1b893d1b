//! One line of a trace, in either format.

use crate::read::ReadError;

/// What starts or ends. On a thread, each can be inside those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Class {
    #[default]
    Iteration,
    Graph,
    Operator,
    Accelerated,
}

/// Each class with the code of its start, and its function's name. An end's code is five more.
pub(super) const CLASSES: [(Class, u64, &str); 4] = [
    (Class::Iteration, 10, "llama_decode"),
    (Class::Operator, 20, "ggml_compute_forward"),
    (Class::Graph, 30, "ggml_backend_graph_compute_async"),
    (Class::Accelerated, 40, "ggml_acc_compute_forward"),
];

/// A tensor's address, which is zero if there is none, and its shape.
pub(super) type Tensor = (u64, [usize; 4]);

#[derive(Clone, Debug, Default)]
pub(super) struct Event {
    pub(super) time: u64,
    pub(super) class: Class,
    pub(super) is_start: bool,
    pub(super) thread: u64,
    pub(super) cpu: u64,
    /// What its core had counted.
    pub(super) counters: [Option<u64>; 2],
    pub(super) iteration: Option<u64>,
    pub(super) op: u64,
    /// An operator's name, or a graph's backend as a guid.
    pub(super) name: String,
    /// The output, and then the sources.
    pub(super) tensors: [Tensor; 4],
}

/// A figure of an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Figure {
    Time,
    Thread,
    Cpu,
    Op,
    Iteration,
    Counter(usize),
    Address(usize),
    Size(usize, usize),
}

impl Figure {
    /// The figure under `key`. The formats number their sources from `first_source`.
    pub(super) fn named(key: &str, first_source: usize) -> Option<Self> {
        let addresses = ["parm_addr", "first_src_addr", "second_src_addr", "third_src_addr"];
        let size = || {
            let (tensor, axis) = key.rsplit_once("ne")?;
            let source = || {
                tensor
                    .strip_prefix("src")?
                    .strip_suffix('_')?
                    .parse::<usize>()
                    .ok()?
                    .checked_sub(first_source)
            };
            let tensor =
                if tensor.is_empty() { 0 } else { source().filter(|source| *source < 3)? + 1 };
            Some(Self::Size(tensor, axis.parse().ok().filter(|axis| *axis < 4)?))
        };
        match key {
            "ts" => Some(Self::Time),
            "pid" => Some(Self::Thread),
            "cpu" => Some(Self::Cpu),
            "op" => Some(Self::Op),
            "count_decode" => Some(Self::Iteration),
            "pmc" | "pmc_0" => Some(Self::Counter(0)),
            "pmc_1" => Some(Self::Counter(1)),
            _ => addresses.iter().position(|known| *known == key).map(Self::Address).or_else(size),
        }
    }
}

pub(super) fn invalid(line: u64, cause: impl std::fmt::Display) -> ReadError {
    ReadError::Invalid(format!("line {line}: {cause}"))
}

/// A whole number, which a table program may have written as `12.0`. An error gives the cause.
pub(super) fn whole_number(key: &str, text: &str) -> Result<u64, String> {
    let digits =
        [".0", ",0", ".00", ",00"].iter().find_map(|zero| text.strip_suffix(zero)).unwrap_or(text);
    let parsed = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.map_err(|_| {
        let is_rounded = text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok();
        let cause = match is_rounded {
            true => "which a spreadsheet has rounded; use the file as the tracer wrote it",
            false => "and must be a whole number with no separators",
        };
        format!("{key} is {:?}, {cause}", tickscope_core::bytes::prefix(text, 40))
    })
}

impl Event {
    pub(super) fn set(&mut self, figure: Figure, key: &str, text: &str) -> Result<(), String> {
        // Rows before the first iteration have no number, or -1.
        let is_absent = text.is_empty()
            || text.eq_ignore_ascii_case("nan")
            || figure == Figure::Iteration && text.starts_with('-');
        if is_absent && !matches!(figure, Figure::Time | Figure::Thread) {
            return Ok(());
        }
        let value = whole_number(key, text)?;
        match figure {
            Figure::Time => self.time = value,
            Figure::Thread => self.thread = value,
            Figure::Cpu => self.cpu = value,
            Figure::Op => self.op = value,
            Figure::Iteration => self.iteration = Some(value),
            Figure::Counter(index) => self.counters[index] = Some(value),
            Figure::Address(tensor) => self.tensors[tensor].0 = value,
            Figure::Size(tensor, axis) => {
                self.tensors[tensor].1[axis] = value.try_into().unwrap_or(usize::MAX)
            }
        }
        Ok(())
    }
}

/// A whole file.
#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) events: Vec<Event>,
    /// Events that the file says were lost, or that are cut off.
    pub(super) lost: u64,
    /// Events of other types.
    pub(super) others: u64,
}
