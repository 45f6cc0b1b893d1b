//! Ten programs with nothing wrong. Most wait a lot, as healthy programs do.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use tickscope::{frame, profile, scope};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::child::Program;
use crate::work::*;

pub const PROGRAMS: [Program; 10] = [
    ("parser", parser),
    ("a_thread_for_each_core", a_thread_for_each_core),
    ("pipeline", pipeline),
    ("idle_pool", idle_pool),
    ("paced_frames", paced_frames),
    ("brief_locks", brief_locks),
    ("threaded_server", threaded_server),
    ("timers", timers),
    ("echo_server", echo_server),
    ("work_off_the_executor", work_off_the_executor),
];

fn parser() {
    for _ in 0..600 {
        scope!("render", user = fastrand::u8(..10));
        render_markdown();
    }
}

fn a_thread_for_each_core() {
    scope!("solve");
    on_threads(cores(), 300, |number| {
        scope!("tile", number);
        compute(fastrand::u64(500..1500));
    });
}

fn pipeline() {
    let (sender, receiver) = mpsc::sync_channel(8);
    let consumer = thread::spawn(move || {
        scope!("consumer");
        for () in receiver {
            scope!("store");
            compute(300);
        }
    });
    for _ in 0..400 {
        scope!("produce");
        compute(800);
        sender.send(()).unwrap();
    }
    drop(sender);
    consumer.join().unwrap();
}

fn idle_pool() {
    let (queue, filled) = (Mutex::new(VecDeque::new()), Condvar::new());
    let next_job = || {
        scope!("next job");
        filled.wait_while(queue.lock().unwrap(), |queue| queue.is_empty()).unwrap().pop_front()
    };
    on_threads(5, 1, |thread| {
        scope!("worker");
        if thread == 0 {
            for job in 0..104 {
                sleep(4000);
                queue.lock().unwrap().push_back(job < 100);
                filled.notify_one();
            }
        }
        while thread > 0 && next_job() == Some(true) {
            scope!("job");
            compute(1000);
        }
    });
}

fn paced_frames() {
    for _ in 0..40 {
        frame!("frame");
        let start = Instant::now();
        for _ in 0..3 {
            scope!("system");
            compute(1000);
        }
        thread::sleep(micros(12_000).saturating_sub(start.elapsed()));
    }
}

fn brief_locks() {
    let total = Mutex::new(0);
    on_threads(cores(), 3000, |number| {
        scope!("item");
        compute(100);
        *total.lock().unwrap() += number;
    });
}

fn threaded_server() {
    use std::io::{Read, Write};
    let (client, mut connection) = std::os::unix::net::UnixStream::pair().unwrap();
    let server = thread::spawn(move || {
        scope!("connection");
        while connection.read_exact(&mut [0]).is_ok() {
            scope!("answer");
            compute(500);
            connection.write_all(&[0]).unwrap();
        }
    });
    for _ in 0..100 {
        ask(&client);
        sleep(3000);
    }
    drop(client);
    server.join().unwrap();
}

fn timers() {
    #[profile(fields(kind = number % 4))]
    async fn tick(number: u64) {
        pause(fastrand::u64(5..15)).await;
        compute(50);
    }
    #[profile]
    async fn housekeeping() {
        loop {
            pause(100).await;
        }
    }
    block_on(async {
        tokio::spawn(housekeeping());
        in_tasks(30, 40, tick).await;
    });
}

fn echo_server() {
    #[profile]
    async fn serve(mut connection: UnixStream) {
        while let Ok(byte) = connection.read_u8().await {
            scope!("answer");
            compute(100);
            connection.try_write(&[byte]).unwrap();
        }
    }
    block_on(in_tasks(8, 1, |_| async {
        let (mut client, connection) = UnixStream::pair().unwrap();
        connection.writable().await.unwrap();
        tickscope::tokio::spawn(serve(connection));
        for _ in 0..100 {
            client.write_u8(0).await.unwrap();
            client.read_u8().await.unwrap();
            pause(3).await;
        }
    }));
}

fn work_off_the_executor() {
    #[profile]
    fn hash() {
        compute(15_000);
    }
    #[profile]
    async fn log_in(_: u64) {
        tokio::task::spawn_blocking(hash).await.unwrap();
        pause(5).await;
    }
    block_on(in_tasks(1, 25, log_in));
}
