//! The targets, and how each is computed from one round.

use tickscope_bench::Spread;

use crate::contenders::*;
use crate::sample::Round;

#[derive(Clone, Copy)]
enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// Each target's name, goal and figure. A figure is `None` if a row that it needs was left out.
fn targets(round: &Round) -> Vec<(&'static str, Goal, Option<f64>)> {
    use Goal::{AtLeast, AtMost};

    let of = |contender: Contender| round.get(contender.label);
    let time_ratio = |one, other| Some(of(one)?.thread_ns / of(other)?.thread_ns);
    let cpu_ratio = |one, other| Some(of(one)?.cpu_ns / of(other)?.cpu_ns);
    let floors_added = |with, without| Some(time_ratio(with, FLOOR)? - time_ratio(without, FLOOR)?);
    let bytes = |contender| Some(of(contender)?.file_bytes);
    let peak_mb = |contender| Some(of(contender)?.peak_bytes / 1e6);
    // One thread may not make scopes as fast as the collector can take them. So this is scopes ÷ the
    // collector's CPU time, wake-ups included: the rate at which it would fill a core of its own.
    let millions_followed = |contender| Some(1e3 / of(contender)?.collector_ns?);
    vec![
        ("Scope ÷ floor", AtMost(1.15), time_ratio(CAPTURE, FLOOR)),
        ("Scope in summary mode ÷ in timeline mode", AtMost(1.0), time_ratio(SUMMARY, CAPTURE)),
        ("Scope in flight mode ÷ in timeline mode", AtMost(1.0), time_ratio(FLIGHT, CAPTURE)),
        ("Scope ÷ floor, on two threads", AtMost(1.6), time_ratio(CAPTURE_TWICE, FLOOR_TWICE)),
        (
            "Scope ÷ floor, on two threads in flight mode",
            AtMost(2.0),
            time_ratio(FLIGHT_TWICE, FLOOR_TWICE),
        ),
        ("Summary mode follows one function, M/s", AtLeast(50.0), millions_followed(SUMMARY)),
        (
            "Summary mode follows two in turn, M/s",
            AtLeast(50.0),
            millions_followed(SUMMARY_IN_TURN),
        ),
        (
            "Summary mode follows a nested tree, M/s",
            AtLeast(50.0),
            millions_followed(SUMMARY_NESTED),
        ),
        ("Process CPU to a capture ÷ measureme's", AtMost(0.5), cpu_ratio(CAPTURE, MEASUREME)),
        ("Process CPU to JSON ÷ tracing-chrome's", AtMost(0.04), cpu_ratio(JSON_SHORT, CHROME)),
        ("Switched off ÷ a disabled `tracing` span", AtMost(1.0), time_ratio(OFF, TRACING_OFF)),
        ("Bytes for a scope of an irregular tree", AtMost(5.0), bytes(TREE)),
        ("Floors that the layer adds to a span", AtMost(2.5), floors_added(LAYER, REGISTRY)),
        (
            "Floors that the layer adds to a nested span",
            AtMost(2.5),
            floors_added(LAYER_NESTED, REGISTRY_NESTED),
        ),
        // Both sides write Chrome JSON, on a thread of their own.
        ("Span: tracing-chrome ÷ the layer", AtLeast(5.0), time_ratio(CHROME, LAYER_JSON)),
        ("Process CPU: tracing-chrome ÷ the layer", AtLeast(5.0), cpu_ratio(CHROME, LAYER_JSON)),
        (
            "Span: tracing-chrome ÷ `subscriber()`",
            AtLeast(12.0),
            time_ratio(CHROME, SUBSCRIBER_JSON),
        ),
        ("Bytes for a span: layer", AtMost(10.0), bytes(LAYER)),
        ("Bytes for a span: layer, nested", AtMost(10.0), bytes(LAYER_NESTED)),
        ("Bytes for a span: layer, second thread", AtMost(10.0), bytes(LAYER_SECOND)),
        ("Bytes for a span: `subscriber()`", AtMost(10.0), bytes(SUBSCRIBER)),
        ("Bytes for a span: `subscriber()`, nested", AtMost(10.0), bytes(SUBSCRIBER_NESTED)),
        ("Floors to count an allocation", AtMost(0.5), floors_added(COUNTED, HEAP)),
        (
            "Floors to count one alone in its scope",
            AtMost(0.5),
            floors_added(COUNTED_SCOPED, HEAP_SCOPED),
        ),
        ("Operator with two inputs ÷ floor", AtMost(6.0), time_ratio(OPERATOR, FLOOR)),
        ("CPU per operator, graph of 2M ÷ of 1M", AtMost(1.25), cpu_ratio(GRAPH_LARGE, GRAPH)),
        (
            "`init()` and drop of an empty session, ms",
            AtMost(10.0),
            of(EMPTY).map(|run| run.thread_ns / 1e6),
        ),
        ("Peak memory with export at 1M scopes, MB", AtMost(32.0), peak_mb(JSON_SHORT)),
        ("Peak memory with export at 10M scopes, MB", AtMost(32.0), peak_mb(JSON)),
        ("Peak memory at the limit of names, MB", AtMost(100.0), peak_mb(NAMES)),
        ("Peak memory merging 256 captures, MB", AtMost(256.0), peak_mb(MERGE)),
    ]
}

/// A target is met if its median is.
pub fn print(rounds: &[Round]) {
    let rounds: Vec<_> = rounds.iter().map(targets).collect();
    println!("| | Target | Measured | |\n|---|--:|--:|---|");
    for (index, (name, goal, _)) in rounds[0].iter().enumerate() {
        let figures: Option<Vec<_>> = rounds.iter().map(|round| round[index].2).collect();
        let Some(measured) = figures.map(Spread::of) else { continue };
        let (goal, is_met) = match *goal {
            Goal::AtMost(limit) => (format!("≤ {limit}"), measured.median <= limit),
            Goal::AtLeast(limit) => (format!("≥ {limit}"), measured.median >= limit),
        };
        println!(
            "| {name} | {goal} | {measured} | {} |",
            if is_met { "met" } else { "**missed**" }
        );
    }
}
