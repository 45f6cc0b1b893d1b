//! A shop that takes orders, and its customers. It has four problems, which `docs/guides/tokio.md` finds.
//!
//! Each argument mends one of them: `lock`, `sleep`, `search` or `batch`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tickscope::profile;
use tokio::task::{self, JoinSet};
use tokio::time::sleep;

const MENDS: [&str; 4] = ["lock", "sleep", "search", "batch"];
const CLIENTS: u32 = 8;
const ORDERS_EACH: u32 = 40;
const PRODUCTS: u32 = 20_000;

static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| std::env::args().skip(1).collect());
/// Names and prices, in order of name.
static CATALOG: LazyLock<Vec<(String, u32)>> =
    LazyLock::new(|| (0..PRODUCTS).map(|number| (product(number), number % 90 + 10)).collect());
static LEDGER: Mutex<BTreeMap<u32, u32>> = Mutex::new(BTreeMap::new());

fn is_mended(problem: &str) -> bool {
    ARGUMENTS.iter().any(|argument| argument == problem)
}

fn product(number: u32) -> String {
    format!("product {:05}", number % PRODUCTS)
}

/// It has no attribute, so only samples show it.
#[inline(never)]
fn find_price(name: &str) -> u32 {
    let place = match is_mended("search") {
        true => CATALOG.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok(),
        false => CATALOG.iter().position(|(known, _)| known == name),
    };
    place.map_or(0, |place| CATALOG[place].1)
}

#[profile]
fn price(order: u32) -> u32 {
    (0..40).map(|item| find_price(&product(order * 7919 + item * 613))).sum()
}

/// The warehouse is another service. A wholesaler's order has many lines to ask about.
#[profile(fields(customer))]
async fn check_stock(customer: &str) {
    let questions = if customer == "wholesaler" && !is_mended("batch") { 20 } else { 1 };
    for _ in 0..questions {
        sleep(Duration::from_millis(1)).await;
    }
}

/// The bank is another service, whose client comes in two forms.
#[profile]
async fn charge() {
    let round_trip = Duration::from_millis(3);
    if is_mended("sleep") { sleep(round_trip).await } else { thread::sleep(round_trip) }
}

/// Stands for a printer that takes its time.
#[profile]
fn print_receipt() {
    thread::sleep(Duration::from_millis(4));
}

#[profile]
fn book(order: u32, amount: u32) {
    let mut ledger = LEDGER.lock().unwrap();
    ledger.insert(order, amount);
    if is_mended("lock") {
        drop(ledger);
    }
    print_receipt();
}

#[profile]
async fn take_order(order: u32) {
    check_stock(if order % 16 == 5 { "wholesaler" } else { "retail" }).await;
    let amount = price(order);
    charge().await;
    task::spawn_blocking(move || book(order, amount)).await.unwrap();
}

#[tickscope::main]
#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), String> {
    if let Some(other) = ARGUMENTS.iter().find(|argument| !MENDS.contains(&argument.as_str())) {
        return Err(format!("there is no problem called {other}; use any of {}", MENDS.join(", ")));
    }
    let _watch = tickscope::tokio::watch();
    let (start, mut clients) = (Instant::now(), JoinSet::new());
    for client in 0..CLIENTS {
        clients.spawn(async move {
            for order in 0..ORDERS_EACH {
                take_order(client * ORDERS_EACH + order).await;
            }
        });
    }
    clients.join_all().await;
    let ledger = LEDGER.lock().unwrap();
    println!(
        "{} orders worth {} in {:.2?}",
        ledger.len(),
        ledger.values().sum::<u32>(),
        start.elapsed()
    );
    Ok(())
}
