//! One process of the fleet in `tests/fleets/run`. It serves made-up requests on two threads, until it has made
//! the number of calls that it is given.

use std::hint::black_box;
use std::{env, thread};

use fastrand::Rng;
use tickscope::scope;

/// Each route, and the most queries that it makes.
const ROUTES: [(&str, u64); 5] =
    [("/", 1), ("/cart", 3), ("/search", 6), ("/pay", 4), ("/orders/{id}", 2)];

/// Mostly very little, and now and then a thousand times as much.
fn work(random: &mut Rng) {
    for step in 0..100_000 / random.u32(1..20_000) {
        black_box(step);
    }
}

/// These give the number of calls that they made.
fn render(depth: u64, random: &mut Rng) -> u64 {
    scope!("render");
    work(random);
    1 + if depth > 0 { render(depth - 1, random) } else { 0 }
}

fn query(random: &mut Rng) -> u64 {
    scope!(domain: "db", "query", table = ["users", "items", "orders"][random.usize(..3)]);
    work(random);
    scope!(domain: "db", "decode");
    work(random);
    2
}

fn request(id: u64, random: &mut Rng) -> u64 {
    let (route, most_queries) = ROUTES[random.usize(..ROUTES.len())];
    scope!("request", route = route, id = id);
    {
        scope!("parse");
        work(random);
    }
    let queries: u64 = (0..random.u64(1..=most_queries)).map(|_| query(random)).sum();
    2 + queries + render(random.u64(..3), random)
}

#[tickscope::main]
fn main() {
    let calls: u64 = env::args().nth(1).and_then(|it| it.parse().ok()).expect("a number of calls");
    thread::scope(|threads| {
        for worker in 0..2 {
            threads.spawn(move || {
                let mut id = (u64::from(std::process::id()) << 20) + worker;
                let (mut random, mut made) = (Rng::with_seed(id), 0);
                while 2 * made < calls {
                    made += request(id, &mut random);
                    id += 2;
                }
            });
        }
    });
}
