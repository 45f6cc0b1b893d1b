//! Runs one instrumented call many times, inside a function whose instructions callgrind counts.

use std::hint::black_box;

use tickscope::{Operand, op, profile};
use tracing_subscriber::prelude::*;

#[inline(never)]
fn bare(value: u64) -> u64 {
    black_box(value)
}

#[profile]
#[inline(never)]
fn scope(value: u64) -> u64 {
    black_box(value)
}

#[profile(fields(value, half = value / 2))]
#[inline(never)]
fn fields(value: u64) -> u64 {
    black_box(value)
}

#[inline(never)]
fn counter(value: u64) -> u64 {
    tickscope::counter!("level", value);
    black_box(value)
}

#[inline(never)]
fn operator(value: u64) -> u64 {
    let describe = |id: u64| Operand::new(id, black_box(&[576, 64]));
    op!("ADD", with = describe, inputs = [value, value / 2], output = value + 1, black_box(value))
}

#[inline(never)]
fn span(value: u64) -> u64 {
    let _span = tracing::info_span!("span").entered();
    black_box(value)
}

#[inline(never)]
fn measured(call: fn(u64) -> u64, calls: u64) {
    (0..calls).for_each(|value| _ = black_box(call(value)));
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let call = match arguments[0].as_str() {
        "bare" => bare,
        "scope" => scope,
        "fields" => fields,
        "counter" => counter,
        "operator" => operator,
        "layer" | "subscriber" => span,
        other => panic!("no call {other}"),
    };
    let _session = tickscope::init();
    match arguments[0].as_str() {
        "layer" => tracing_subscriber::registry().with(tickscope::layer()).init(),
        "subscriber" => tickscope::subscriber().init(),
        _ => {}
    }
    // With only one scope in the program, the compiler would inline the recorder into it.
    tickscope::scope!("main");
    // The first call registers the site and the thread.
    call(0);
    measured(black_box(call), arguments[1].parse().expect("a count is given"));
}
