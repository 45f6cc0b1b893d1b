//! Twenty programs with one cause of slowness each, beside some ordinary work.

use std::hint::black_box;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::thread;

use tickscope::{profile, scope};

use crate::child::Program;
use crate::work::*;

pub struct Planted {
    pub program: Program,
    /// Of the finding that must come first: its kind, the end of its row, and a part of its text.
    pub kind: &'static str,
    pub row: &'static str,
    pub mentions: &'static str,
}

macro_rules! programs {
    ($($name:ident: $kind:literal $row:literal $mentions:literal,)*) => {
        [$(Planted { program: (stringify!($name), $name), kind: $kind, row: $row, mentions: $mentions },)*]
    };
}

pub const PROGRAMS: [Planted; 20] = programs![
    static_mutex: "lock" "update" "LEDGER",
    mutex_on_the_heap: "lock" "lookup" "rebuild most likely held it",
    readers_behind_a_writer: "lock" "read config" "reload most likely held it",
    sleep_before_retry: "blocked" "retry" "sleep",
    sync_for_each_record: "blocked" "append" "fsync",
    slow_peer: "blocked" "query" "socket",
    small_pool: "blocked" "checkout" "condition",
    too_many_threads: "preempted" "crunch" "",
    function_with_no_attribute: "hot_function" "encode" "checksum",
    needless_copies: "allocation" "tokenize" "",
    large_tenant: "slow_field" "bill" "tenant=7",
    deadlock: "stuck" "transfer" "lock",
    tiny_scopes: "overhead" "add" "",
    sleep_in_a_task: "blocking_poll" "handle" "sleep",
    long_loop_in_a_task: "blocking_poll" "compress" "",
    blocking_client_in_a_span: "blocking_poll" "fetch" "socket",
    too_many_tasks: "starved" "serve" "",
    mutex_in_tasks: "lock" "count" "TOTALS",
    lost_wake: "stuck" "await_reply" "id=13",
    slow_route: "slow_field" "request" "route=/report",
];

/// What every program does besides.
#[profile]
fn ordinary() {
    compute(150);
}

fn static_mutex() {
    static LEDGER: Mutex<()> = Mutex::new(());
    on_threads(4, 50, |_| {
        ordinary();
        scope!("update");
        let _held = LEDGER.lock();
        sleep(2000);
    });
}

fn mutex_on_the_heap() {
    let index = Arc::new(Mutex::new(()));
    on_threads(4, 40, |number| {
        ordinary();
        if number < 40 {
            scope!("rebuild");
            let _held = index.lock();
            compute(8000);
        } else {
            scope!("lookup");
            let _held = index.lock();
        }
        sleep(1000);
    });
}

fn readers_behind_a_writer() {
    let config = RwLock::new(());
    on_threads(4, 40, |number| {
        if number < 40 {
            scope!("reload");
            let _held = config.write();
            sleep(10_000);
        } else {
            scope!("read config");
            let _held = config.read();
        }
        ordinary();
        sleep(1000);
    });
}

fn sleep_before_retry() {
    for number in 0..200 {
        scope!("job");
        ordinary();
        if number % 10 == 0 {
            scope!("retry");
            sleep(15_000);
        }
    }
}

fn sync_for_each_record() {
    // Beside the program, since the temporary folder may be in memory.
    let mut log =
        tempfile::tempfile_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    for _ in 0..600 {
        compute(20);
        scope!("append");
        log.write_all(&[1; 4096]).unwrap();
        log.sync_all().unwrap();
    }
}

fn slow_peer() {
    let database = peer(1500);
    for _ in 0..200 {
        ordinary();
        scope!("query");
        ask(&database);
    }
}

fn small_pool() {
    let (free, returned) = (Mutex::new(1), Condvar::new());
    on_threads(6, 30, |_| {
        ordinary();
        {
            scope!("checkout");
            *returned.wait_while(free.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        }
        {
            scope!("use connection");
            sleep(2000);
        }
        *free.lock().unwrap() += 1;
        returned.notify_one();
    });
}

fn too_many_threads() {
    on_threads(5 * cores(), 40, |_| {
        ordinary();
        scope!("crunch");
        compute(2000);
    });
}

fn function_with_no_attribute() {
    #[inline(never)]
    fn checksum() {
        compute(1500);
    }
    for _ in 0..200 {
        ordinary();
        scope!("encode");
        compute(200);
        checksum();
    }
}

fn needless_copies() {
    let text = "some words to split ".repeat(5000);
    for _ in 0..300 {
        ordinary();
        scope!("tokenize");
        black_box(Vec::from_iter(text.split(' ').map(|word| vec![word.to_owned()])));
    }
}

fn large_tenant() {
    for number in 0..400 {
        ordinary();
        let tenant = number % 20;
        scope!("bill", tenant, region = number % 3);
        compute(if tenant == 7 { 15_000 } else { 200 });
    }
}

fn deadlock() {
    static ACCOUNTS: [Mutex<()>; 2] = [const { Mutex::new(()) }; 2];
    #[profile]
    fn transfer(from: usize, delay: u64) {
        let _from = ACCOUNTS[from].lock();
        sleep(delay);
        let _to = ACCOUNTS[1 - from].lock();
    }
    (0..50).for_each(|_| transfer(0, 0));
    (0..2).for_each(|from| _ = thread::spawn(move || transfer(from, 20_000)));
    for _ in 0..100 {
        ordinary();
        sleep(5000);
    }
}

fn tiny_scopes() {
    #[profile]
    fn add(one: u64, other: u64) -> u64 {
        black_box(one + other)
    }
    for _ in 0..100 {
        ordinary();
        scope!("sum");
        black_box((0..30_000).fold(0, add));
    }
}

#[profile]
async fn ordinary_task(_: u64) {
    ordinary();
    pause(3).await;
}

/// Runs `count` tasks of `work`, and four ordinary ones.
fn in_tokio<F: Future<Output = ()> + Send + 'static>(count: u64, times: u64, work: fn(u64) -> F) {
    block_on(async {
        let _watch = tickscope::tokio::watch();
        let others = tokio::spawn(in_tasks(4, 50, ordinary_task));
        in_tasks(count, times, work).await;
        others.await.unwrap();
    });
}

fn sleep_in_a_task() {
    #[profile]
    async fn handle(_: u64) {
        pause(1).await;
        sleep(5000);
    }
    in_tokio(4, 30, handle);
}

fn long_loop_in_a_task() {
    #[profile]
    async fn compress(_: u64) {
        pause(5).await;
        compute(40_000);
    }
    in_tokio(2, 8, compress);
}

fn blocking_client_in_a_span() {
    #[tracing::instrument]
    async fn fetch(_number: u64) {
        pause(1).await;
        ask(&peer(6000));
    }
    tracing::subscriber::set_global_default(tickscope::subscriber()).unwrap();
    in_tokio(3, 30, fetch);
}

fn too_many_tasks() {
    #[profile]
    async fn serve(_: u64) {
        for _ in 0..4 {
            pause(1).await;
            compute(300);
        }
    }
    in_tokio(200, 3, serve);
}

fn mutex_in_tasks() {
    static TOTALS: Mutex<()> = Mutex::new(());
    #[profile]
    async fn count(_: u64) {
        pause(1).await;
        let _held = TOTALS.lock();
        compute(3000);
    }
    in_tokio(4, 40, count);
}

fn lost_wake() {
    #[profile(fields(id))]
    async fn await_reply(id: u64) {
        if id == 13 { std::future::pending().await } else { pause(2).await }
    }
    in_tokio(1, 150, |id| async move {
        tokio::spawn(await_reply(id));
        pause(2).await;
    });
}

fn slow_route() {
    #[profile(fields(route))]
    async fn request(route: &str) {
        ordinary();
        pause(if route == "/report" { 60 } else { 2 }).await;
    }
    in_tokio(4, 50, |number| {
        request(["/report", "/a", "/b", "/c"][(number % 12).min(1 + number % 3) as usize])
    });
}
