//! Every instrument at once, for the places where little is allowed.

use std::task::{Context, Waker};

use tickscope::{Device, Domain, Event, FutureExt, MarkerScope, NameScope, Operand, profile};

#[profile(api, name = "api call", domain = "every")]
fn api_call() {}

/// Makes and uses each instrument once. It adds 1 to the counter `every/uses`, and allocates nothing.
pub fn use_every_instrument() {
    tickscope::scope!("scope", number = 1, debug = ?Some(2));
    tickscope::frame!("frame");
    tickscope::marker!("marker", text = "text");
    tickscope::counter!("counter", 1.5);
    tickscope::op!("OP", inputs = [Operand::new(1, &[2])], Operand::new(2, &[2]));
    api_call();
    let future = std::pin::pin!(async {}.profiled(tickscope::site!("future")));
    assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_ready());

    let domain = Domain::new("every");
    domain.counter("uses").with_unit("times").add(1);
    domain.marker("named marker").mark(MarkerScope::Process);
    drop((domain.task("task").start(), domain.frame("named frame").start()));
    drop((domain.flow("flow").start(), Event::new("event").start()));
    let _name = NameScope::enter("layer");
    drop((Device::new("gpu/0").allocated("weights", 1, 8), tickscope::ignore()));
}
