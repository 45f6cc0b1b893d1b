//! fastrace's local spans, with a reporter that discards them.

use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use fastrace::prelude::{LocalSpan, Span};
use tickscope_bench::{arguments, call_leaves, measure, work};

struct Discard;

impl Reporter for Discard {
    fn report(&mut self, _: Vec<SpanRecord>) {}
}

#[inline(never)]
fn leaf(value: u64) -> u64 {
    let _span = LocalSpan::enter_with_local_parent("leaf");
    work(value)
}

fn main() {
    fastrace::set_reporter(Discard, Config::default());
    measure(arguments().1, || {
        let root = Span::root("parent", SpanContext::random());
        let _parent = root.set_local_parent();
        call_leaves(leaf);
    });
    fastrace::flush();
}
