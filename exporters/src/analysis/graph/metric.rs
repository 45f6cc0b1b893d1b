//! The figures that nodes can be coloured by.

use std::fmt;
use std::str::FromStr;

use super::{Node, Query};
use crate::model::EventCount;

/// What [`Metric`] reads.
pub const METRIC_FORMS: &str = "time, slack, bytes, bandwidth, flops, flop-rate, or a counter's name (or all) \
    alone or followed by :bytes, :bandwidth or :thread-bandwidth";

/// What to make of a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Count,
    Bytes,
    /// Its bytes over the operator's time.
    Bandwidth,
    /// Each thread's bytes over its own time, summed.
    ThreadBandwidth,
}

const ASPECTS: [(&str, Aspect); 4] = [
    ("", Aspect::Count),
    ("bytes", Aspect::Bytes),
    ("bandwidth", Aspect::Bandwidth),
    ("thread-bandwidth", Aspect::ThreadBandwidth),
];

/// A figure of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the word of its name in `METRIC_FORMS`")]
pub enum Metric {
    #[default]
    Time,
    Slack,
    Bytes,
    Bandwidth,
    Flops,
    FlopRate,
    Events(String, Aspect),
}

const PLAIN: [(&str, Metric); 6] = [
    ("time", Metric::Time),
    ("slack", Metric::Slack),
    ("bytes", Metric::Bytes),
    ("bandwidth", Metric::Bandwidth),
    ("flops", Metric::Flops),
    ("flop-rate", Metric::FlopRate),
];

/// What a metric is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Time,
    Count,
    Bytes,
    CountPerSecond,
    BytesPerSecond,
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let (name, aspect) = text.split_once(':').unwrap_or((&text, ""));
        let plain = PLAIN.into_iter().find(|(known, _)| *known == text).map(|(_, metric)| metric);
        let events = || {
            Some(Self::Events(
                name.to_owned(),
                ASPECTS.iter().find(|(known, _)| *known == aspect)?.1,
            ))
        };
        plain.or_else(events).ok_or_else(|| format!("use {METRIC_FORMS}"))
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = PLAIN.iter().find(|(_, metric)| metric == self).map_or("", |(word, _)| word);
        let Self::Events(name, aspect) = self else { return out.write_str(word) };
        let aspect = ASPECTS[1..].iter().find(|(_, known)| known == aspect);
        aspect.iter().try_fold(out.write_str(name)?, |(), (word, _)| write!(out, ":{word}"))
    }
}

/// The bytes that each of a counter's events stands for, if that is known.
pub(crate) fn bytes_of(event: &EventCount, query: &Query) -> Option<u64> {
    let given = query.event_bytes.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(&event.name));
    given.map(|(_, bytes)| *bytes).or(event.bytes_each)
}

impl Metric {
    pub(crate) fn unit(&self) -> Unit {
        match self {
            Self::Time | Self::Slack => Unit::Time,
            Self::Flops | Self::Events(_, Aspect::Count) => Unit::Count,
            Self::Bytes | Self::Events(_, Aspect::Bytes) => Unit::Bytes,
            Self::FlopRate => Unit::CountPerSecond,
            Self::Bandwidth | Self::Events(..) => Unit::BytesPerSecond,
        }
    }

    /// For a rate, what it is the rate of.
    fn amount(&self, node: &Node<'_>, query: &Query) -> Option<f64> {
        let (name, aspect) = match self {
            Self::Time => return Some(node.duration.0 as f64),
            Self::Slack => return Some(node.slack.0 as f64),
            Self::Bytes | Self::Bandwidth => return node.operator.bytes.map(|bytes| bytes as f64),
            Self::Flops | Self::FlopRate => return node.operator.flops.map(|flops| flops as f64),
            Self::Events(name, aspect) => (name, aspect),
        };
        let amount = |event: &EventCount| match aspect {
            Aspect::Count => Some(event.count as f64),
            Aspect::Bytes | Aspect::Bandwidth => {
                Some(event.count as f64 * bytes_of(event, query)? as f64)
            }
            Aspect::ThreadBandwidth => Some(
                event.summed_rate * bytes_of(event, query)? as f64 * node.measured.0 as f64 / 1e9,
            ),
        };
        let events =
            node.operator.events.iter().filter(|event| name == "all" || event.name == *name);
        events.filter_map(amount).reduce(|sum, amount| sum + amount)
    }

    /// Its value over several nodes; `None` if they do not have it, or took no time to have a rate in.
    pub(crate) fn of<'a>(
        &self,
        nodes: impl Iterator<Item = &'a Node<'a>>,
        query: &Query,
    ) -> Option<f64> {
        let amounts =
            nodes.filter_map(|node| Some((self.amount(node, query)?, node.measured.0 as f64)));
        if *self == Self::Slack {
            return amounts.map(|(slack, _)| slack).reduce(f64::min);
        }
        let (amount, nanos) = amounts.reduce(|sum, next| (sum.0 + next.0, sum.1 + next.1))?;
        match self.unit() {
            Unit::CountPerSecond | Unit::BytesPerSecond => {
                (nanos > 0.0).then(|| amount * 1e9 / nanos)
            }
            _ => Some(amount),
        }
    }
}
