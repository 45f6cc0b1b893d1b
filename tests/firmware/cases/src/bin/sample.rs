//! Every sort of item in a short stream. `tests/data/format-1` keeps a run of it.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use tickscope::{counter, frame, marker, profile, scope};

tickscope::firmware::install!(clock = board::Clock, buffer = 512);
board::entry!(run);

struct Motor;

impl Motor {
    #[profile(fields(turns))]
    fn spin(turns: u32) {
        (0..turns).for_each(|turn| _ = black_box(turn));
    }
}

#[profile(op = "SCALE", inputs = [input], output = output)]
fn double(input: &[i16], output: &mut [i16]) {
    output.iter_mut().zip(input).for_each(|(output, input)| *output = 2 * black_box(input));
}

#[profile]
async fn wait() {
    let mut is_ready = false;
    let poll = |_: &mut Context<'_>| match core::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    core::future::poll_fn(poll).await;
}

fn run() -> i32 {
    let (input, mut middle, mut output) = ([1; 4], [0; 4], [0; 4]);
    for turn in 0..3 {
        {
            frame!("turn");
            Motor::spin(80_000 * turn);
            double(&input, &mut middle);
            double(&middle, &mut output);
            counter!("level", turn.cast_signed() - 1);
        }
        board::drain();
    }
    marker!(domain: "bus", "sent", to = "motor", ok = true, gain = 0.25);
    let mut waiting = pin!(wait());
    while waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    board::drain();

    // More than the buffer holds, in a scope that never ends.
    scope!("last");
    (0..70).for_each(|_| marker!("flood"));
    board::exit(0)
}
