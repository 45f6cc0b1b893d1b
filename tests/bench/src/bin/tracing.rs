//! A `tracing` span: with no subscriber, and through a registry to each layer.

use tickscope_bench::{arguments, call_leaves, measure, work};
use tracing::info_span;
use tracing_subscriber::prelude::*;

struct EmptyLayer;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for EmptyLayer {}

#[inline(never)]
fn leaf(value: u64) -> u64 {
    let _span = info_span!("leaf").entered();
    work(value)
}

fn main() {
    let (variant, scopes) = arguments();
    let _session = tickscope::init();
    let registry = tracing_subscriber::registry;
    let mut _flush = None;
    match variant.as_str() {
        "disabled" => {}
        "empty" => registry().with(EmptyLayer).init(),
        "tickscope" => registry().with(tickscope::layer()).init(),
        "chrome" => {
            let (layer, flush) =
                tracing_chrome::ChromeLayerBuilder::new().file("trace.json").build();
            _flush = Some(flush);
            registry().with(layer).init();
        }
        other => panic!("no variant {other}"),
    }
    measure(scopes, || info_span!("parent").in_scope(|| call_leaves(leaf)));
}
