//! A `tracing` span with each subscriber. The variant is `SUBSCRIBER, WORKLOAD`.

use tickscope_bench::tree::{Functions, Tree, Work};
use tickscope_bench::{arguments, call_leaves, functions, measure, work};
use tracing::info_span;
use tracing_subscriber::prelude::*;

struct EmptyLayer;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for EmptyLayer {}

macro_rules! enter_span {
    ($name:expr) => {
        let _span = info_span!($name).entered();
    };
}

const TREE: Functions = functions!(enter_span);

#[inline(never)]
fn leaf(value: u64) -> u64 {
    enter_span!("leaf");
    work(value)
}

fn main() {
    let (variant, scopes) = arguments();
    let (subscriber, workload) = variant.split_once(", ").expect("a variant has two parts");
    let _session = tickscope::init();
    let registry = tracing_subscriber::registry;
    let mut _flush = None;
    match subscriber {
        "none" => {}
        "empty" => registry().with(EmptyLayer).init(),
        "layer" => registry().with(tickscope::layer()).init(),
        "subscriber" => tracing::subscriber::set_global_default(tickscope::subscriber()).unwrap(),
        "chrome" => {
            let (layer, flush) =
                tracing_chrome::ChromeLayerBuilder::new().file("trace.json").build();
            _flush = Some(flush);
            registry().with(layer).init();
        }
        other => panic!("no subscriber {other}"),
    }
    let nested = || Tree::measure(&TREE, Work::None, scopes);
    match workload {
        "flat" => measure(scopes, || info_span!("parent").in_scope(|| call_leaves(leaf))),
        "nested" => nested(),
        // A Registry numbers threads in the order of their first span, and puts that number in the high
        // bits of an id. So only the first thread's ids are short, and this thread must be the first.
        "second thread" => {
            enter_span!("main");
            std::thread::scope(|threads| _ = threads.spawn(nested));
        }
        other => panic!("no workload {other}"),
    }
}
