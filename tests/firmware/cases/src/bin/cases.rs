//! Runs the case that its argument names.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use board::{drain, println};
use tickscope::{counter, frame, guard, marker, op, profile, scope};

tickscope::firmware::install!(clock = board::Clock, buffer = 4096);
board::entry!(run);

fn cycles(work: impl FnOnce()) -> u64 {
    let before = board::counters()[0];
    work();
    board::counters()[0] - before
}

#[inline(never)]
fn spin(turns: u32) {
    (0..turns).for_each(|turn| _ = black_box(turn));
}

#[profile]
#[inline(never)]
fn leaf() {
    spin(10);
}

#[profile]
fn descend(depth: u32, bottom: fn()) {
    if depth == 0 { bottom() } else { descend(depth - 1, bottom) }
}

struct Motor;
struct Sensor<T>(T);

impl Motor {
    #[profile]
    fn new() -> Self {
        Self
    }
}

#[profile]
impl<T> Sensor<T> {
    fn new(value: T) -> Self {
        Self(value)
    }
}

impl Drop for Motor {
    #[profile]
    fn drop(&mut self) {}
}

#[profile(op = "SCALE", inputs = [input], output = output)]
fn double(input: &[i16], output: &mut [i16]) {
    output.iter_mut().zip(input).for_each(|(output, input)| *output = 2 * input);
}

fn forms() {
    const LONG: &str = "0123456789012345678901234567890123456789012345678901234567890ééé and more";
    for turn in 0..3 {
        frame!("turn");
        descend(4, leaf);
        counter!("level", turn - 1);
        marker!(domain: "bus", "\"quoted\"\n<b>", turn);
    }
    counter!("wide", u64::MAX);
    counter!("real", 1.5);
    black_box((Motor::new(), Sensor::new(1u8), Sensor::new(1u32)));
    drain();
    scope!("fields", small = 7, below = -300, real = 0.25, on = true, text = "ok", shown = %'x', debug = ?Some(1), LONG);
    let (input, mut middle, mut output) = ([1i16; 4], [0; 4], [0; 4]);
    double(&input, &mut middle);
    op!(
        "COPY",
        name = format_args!("copy-{}", black_box(2)),
        inputs = [middle],
        output = output,
        bytes = 16,
        output.copy_from_slice(&middle)
    );
    black_box(output);
    let (first, second) = (guard!("first"), guard!("second"));
    drop(first);
    spin(1000);
    drop(second);
}

#[profile(fields(polls))]
async fn wait(mut polls: u32) {
    core::future::poll_fn(|_| {
        leaf();
        polls -= 1;
        if polls == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

fn futures() {
    let mut context = Context::from_waker(Waker::noop());
    let (mut short, mut long, mut endless) = (pin!(wait(2)), pin!(wait(3)), pin!(wait(99)));
    for _ in 0..2 {
        for future in [short.as_mut(), long.as_mut(), endless.as_mut()] {
            _ = future.poll(&mut context);
        }
    }
    _ = long.poll(&mut context);
}

/// Timer interrupts land inside begins, ends and drains.
fn interrupts() {
    scope!("all");
    for turn in 0..40_000 {
        leaf();
        spin(turn % 7);
        if turn % 100 == 0 {
            drain();
        }
    }
}

/// The same with a SysTick of 3000 cycles, so that thousands of wraps land there too.
#[cfg(target_arch = "arm")]
#[allow(unsafe_code)]
fn fast_timer() {
    // SAFETY: these are SysTick's reload and current value, and there has been no event yet.
    unsafe {
        (0xe000_e014 as *mut u32).write_volatile(2999);
        (0xe000_e018 as *mut u32).write_volatile(0);
    }
    interrupts();
}

/// Longer than several periods of SysTick.
fn long_scope() {
    let taken = cycles(|| {
        scope!("long");
        spin(10_000_000);
    });
    println!("cycles: {taken}");
}

fn overflow() {
    scope!("all");
    for _ in 0..2 {
        (0..1000).for_each(|_| leaf());
        drain();
    }
    marker!("after");
}

#[allow(unsafe_code)]
fn fault() {
    // SAFETY: it traps, and the handler never returns.
    unsafe {
        #[cfg(target_arch = "arm")]
        core::arch::asm!("udf #0");
        #[cfg(target_arch = "riscv32")]
        core::arch::asm!("unimp");
    }
}

/// Text and frames share the UART of QEMU's `virt` machine.
#[cfg(target_arch = "riscv32")]
#[allow(unsafe_code)]
fn uart() {
    // SAFETY: that is its transmit register, which in QEMU is always ready.
    let send = |byte: &u8| unsafe { (0x1000_0000 as *mut u8).write_volatile(*byte) };
    for text in ["Program start.\n# Total Cy", "cles: 7\n", "Program finish.\n"] {
        (0..100).for_each(|_| leaf());
        text.as_bytes().iter().for_each(send);
        tickscope::firmware::drain(|bytes| bytes.iter().for_each(send));
    }
}

fn panic_in_sink() {
    scope!("sending");
    (0..100).for_each(|_| leaf());
    tickscope::firmware::drain(|bytes| {
        board::send(&bytes[..bytes.len() / 2]);
        panic!("the link is down");
    });
}

/// Prints the cycles that each form takes beyond the loop around it, before the first tick.
fn cost() {
    const TURNS: u32 = 40;
    #[inline(never)]
    fn time(turn: fn()) -> u64 {
        let turn = black_box(turn);
        drain();
        marker!("the next event is timed the usual way");
        cycles(|| (0..TURNS).for_each(|_| turn()))
    }
    println!("turns: {TURNS}");
    let idle = time(|| black_box(()));
    let forms: [(&str, fn()); 5] = [
        ("scope", || {
            scope!("scope");
            black_box(());
        }),
        ("marker", || marker!("marker")),
        ("counter", || counter!("counter", black_box(1000))),
        ("scope with a field", || {
            scope!("scope with a field", size = black_box(1000));
        }),
        ("operator", || {
            static DATA: [u8; 16] = [0; 16];
            op!("OP", inputs = [DATA], output = DATA, black_box(()));
        }),
    ];
    for (name, form) in forms {
        println!("{name}: {}", time(form) - idle);
    }
    time(forms[0].1);
    println!(
        "draining a scope: {}",
        cycles(|| tickscope::firmware::drain(|bytes| _ = black_box(bytes)))
    );
}

/// Scopes two deep, of tens to thousands of cycles, drained 100 at a time.
fn wire() {
    for turn in 0..1000 {
        if turn % 25 == 0 {
            drain();
        }
        scope!("outer");
        spin(turn);
        (0..3).for_each(|_| leaf());
    }
}

fn run() -> i32 {
    let arguments = semihosting::experimental::env::args::<64>().unwrap();
    let mut arguments = &arguments;
    println!("Program start.");
    match arguments.nth(1).unwrap().unwrap() {
        "forms" => forms(),
        "futures" => futures(),
        "interrupts" => interrupts(),
        #[cfg(target_arch = "arm")]
        "fast-timer" => fast_timer(),
        "long" => long_scope(),
        "overflow" => overflow(),
        "panic" => descend(2, || panic!("on purpose")),
        "fault" => descend(2, fault),
        "panic-in-sink" => panic_in_sink(),
        #[cfg(target_arch = "riscv32")]
        "uart" => uart(),
        "cost" => cost(),
        "wire" => wire(),
        "hang" => loop {
            leaf();
        },
        other => panic!("no case {other}"),
    }
    0
}
