//! `tickscope::subscriber()`, beside the layer.

use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};
use tickscope::Config;
use tickscope_e2e::{MODES, Run, case, profiled, sleep_ms, subject};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, Span, debug_span, info, info_span, trace};
use tracing_subscriber::prelude::*;

use crate::futures::{pause, runtime};

const BOTH: [&str; 2] = ["layer", "subscriber"];

fn install() {
    match case().as_str() {
        "layer" => tracing_subscriber::registry().with(tickscope::layer()).init(),
        _ => tickscope::subscriber().init(),
    }
}

/// What a table has that does not depend on the clock.
fn figures(run: &Run) -> Vec<String> {
    let table = run.table();
    let of = |row: &Value| {
        json!(
            ["domain", "name", "kind", "fields", "count", "unfinished", "polls"]
                .map(|key| &row[key])
        )
    };
    let mut lines = Vec::new();
    for row in table.rows() {
        let groups = row["groups"].as_array().into_iter().flatten();
        lines.extend(groups.map(|group| format!("{} {}", of(row), of(group))));
        lines.push(of(row).to_string());
    }
    lines.sort();
    let counters = table.0["counters"].as_array().into_iter().flatten();
    lines.extend(counters.map(|counter| json!([counter["name"], counter["last"]]).to_string()));
    lines.push(
        json!(["dropped", "unfinished", "misnested"].map(|key| table.health(key))).to_string(),
    );
    lines
}

/// What the threads of a random program hand round, so that only one runs at a time.
struct World {
    random: fastrand::Rng,
    spans: Vec<Span>,
    /// The spans that are entered, each with its thread.
    entered: Vec<(usize, Span)>,
}

impl World {
    fn any_span(&mut self) -> Span {
        self.random.choice(&self.spans).cloned().unwrap_or_else(Span::none)
    }

    fn step(&mut self, thread: usize) {
        let (span, route) = (self.any_span(), self.random.u8(..3));
        match self.random.u8(..20) {
            0 => self.spans.push(info_span!("plain")),
            1 => self.spans.push(info_span!("routed", route)),
            2 => self.spans.push(info_span!(parent: &span, "child", route = Empty)),
            3 => self
                .spans
                .push(debug_span!(parent: None, "root", domain = ["a", "b", "c"][route as usize])),
            4 => self.spans.push(Span::current()),
            5..=7 => info_span!("tidy")
                .in_scope(|| info_span!("inner", route).in_scope(|| crate::leaves(1))),
            8 => _ = span.record("route", route),
            9 => _ = span.follows_from(self.any_span()),
            10 => info!(name: "event", { tickscope.counter.route = route }, "text"),
            // The registry does not make a span current again while it is entered.
            11 | 12 if self.entered.iter().all(|(_, other)| *other != span) => {
                span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
                self.entered.push((thread, span));
            }
            13..=15 => {
                // Mostly the innermost, and sometimes one that another has to overlap.
                let mut own =
                    (0..self.entered.len()).rev().filter(|index| self.entered[*index].0 == thread);
                if let Some(index) = own.nth(usize::from(self.random.u8(..8) == 0)) {
                    self.entered
                        .remove(index)
                        .1
                        .with_subscriber(|(id, subscriber)| subscriber.exit(id));
                }
            }
            _ if !self.spans.is_empty() => {
                drop(self.spans.swap_remove(self.random.usize(..self.spans.len())))
            }
            _ => {}
        }
    }
}

fn random_program(seed: u64) {
    let (back, returned) = mpsc::channel::<World>();
    let start_thread = |index| {
        let ((sender, turns), back) = (mpsc::channel::<World>(), back.clone());
        thread::spawn(move || {
            for mut world in turns {
                (0..world.random.u8(1..30)).for_each(|_| world.step(index));
                back.send(world).unwrap();
            }
        });
        sender
    };
    let threads = [0, 1, 2].map(start_thread);
    let mut world =
        World { random: fastrand::Rng::with_seed(seed), spans: Vec::new(), entered: Vec::new() };
    for _ in 0..300 {
        threads[world.random.usize(..threads.len())].send(world).unwrap();
        world = returned.recv().unwrap();
    }
    std::mem::forget((world, threads));
}

#[test]
fn random_programs_give_the_same_table_as_through_the_layer() {
    let subject = profiled!(|| {
        install();
        random_program(std::env::var("SEED").unwrap().parse().unwrap());
    })
    .env("TICKSCOPE_BY", "route");
    for (seed, mode) in (0..6).zip(MODES.iter().cycle()) {
        let subject = subject.env("SEED", seed.to_string()).env("TICKSCOPE_MODE", mode);
        let [layer, subscriber] = BOTH.map(|case| subject.case(case).run());
        assert_eq!(figures(&layer), figures(&subscriber), "seed {seed}");
        // Other stacks may have no self time, and are then left out.
        let to_leaves = |run: &Run| {
            Vec::from_iter(run.stacks().into_iter().filter(|stack| stack.ends_with("leaf")))
        };
        assert_eq!(to_leaves(&layer), to_leaves(&subscriber), "seed {seed}");
        assert!(layer.table().row("tidy").get("count") > 300);
    }
}

#[test]
fn tokio_tasks_give_the_same_table_as_through_the_layer() {
    async fn request(route: u32) {
        pause(1).instrument(info_span!("query")).await;
        let helper = async { info_span!("work").in_scope(|| ()) };
        tokio::spawn(helper.instrument(info_span!("helper", route)).in_current_span())
            .await
            .unwrap();
    }
    let subject = profiled!(|| {
        install();
        let start = |route: u32| tokio::spawn(request(route % 4).instrument(info_span!("request")));
        runtime().block_on(async { futures::future::join_all((0..400u32).map(start)).await });
    });
    for case in BOTH {
        let table = subject.case(case).run().table();
        assert_eq!(
            table.assert_healthy().counts(["request", "query", "helper", "work"]),
            [400; 4],
            "{case}"
        );
        assert_eq!(table.row("helper").get("polls"), 800, "{case}");
    }
}

#[test]
fn it_obeys_the_filter_and_pauses_as_the_layer_does() {
    let subject = profiled!(|| {
        install();
        for _ in 0..3 {
            let _noisy = info_span!(target: "noisy::part", "hidden").entered();
            trace!(name: "hidden event", target: "noisy", "text");
            info_span!("shown").in_scope(|| info_span!("secret").in_scope(|| ()));
        }
        tickscope::pause();
        let kept = info_span!("made in the pause");
        info_span!("shown").in_scope(|| ());
        tickscope::resume();
        kept.in_scope(|| ());
    })
    .env("TICKSCOPE_FILTER", "-noisy,-*/secret");
    let [layer, subscriber] = BOTH.map(|case| subject.case(case).run());
    assert_eq!(figures(&layer), figures(&subscriber));
    let table = subscriber.table();
    assert_eq!((table.counts(["shown", "made in the pause"]), table.rows().len()), ([3, 1], 2));
}

#[test]
fn it_wants_nothing_between_sessions() {
    let run = subject!(|| {
        install();
        for output in ["first.ticks", "second.ticks"] {
            assert!(LevelFilter::current() == LevelFilter::OFF && info_span!("off").is_disabled());
            let _session = Config::new().output(output).start().unwrap();
            info_span!("on")
                .in_scope(|| assert_eq!(Span::current().metadata().unwrap().name(), "on"));
        }
    })
    .outputs("")
    .run();
    for output in ["first.ticks", "second.ticks"] {
        assert_eq!(run.table_of(output).names(), ["on"]);
    }
}

#[test]
fn slots_come_back_from_other_threads_and_outlived_ids_find_nothing() {
    let run = profiled!(|| {
        install();
        let outlived = info_span!("outlived").id().unwrap();
        let slot = |span: &Span| span.id().unwrap().into_u64() as u32;
        let mut highest = 0;
        for _ in 0..50 {
            let spans: Vec<_> = (0..2000).map(|_| info_span!("sent")).collect();
            highest = spans.iter().map(slot).fold(highest, u32::max);
            // The registry would panic here.
            assert!(!tracing::dispatcher::get_default(
                |subscriber| subscriber.try_close(outlived.clone())
            ));
            drop(info_span!(parent: &outlived, "orphan"));
            thread::spawn(move || spans.into_iter().for_each(|span| span.in_scope(|| ())))
                .join()
                .unwrap();
        }
        assert!(highest < 3000, "{highest}");
        // A long chain closes in a loop, and not by recursion.
        drop((0..100_000).fold(Span::none(), |parent, _| info_span!(parent: &parent, "link")));
    })
    .run();
    assert_eq!(
        run.table().assert_healthy().counts(["sent", "orphan", "link"]),
        [100_000, 50, 100_000]
    );
}

#[test]
fn a_span_that_another_thread_used_last_closes_after_that() {
    let subject = profiled!(|| {
        install();
        for _ in 0..100 {
            let [lent, parent] = [info_span!("lent"), info_span!("parent")];
            lent.in_scope(|| parent.in_scope(|| ()));
            let borrow = || {
                lent.in_scope(|| ());
                info_span!(parent: &parent, "child").in_scope(|| ());
            };
            thread::scope(|threads| drop(threads.spawn(borrow)));
        }
    });
    for case in BOTH {
        let run = subject.case(case).run();
        assert_eq!(
            ["count", "polls"].map(|key| run.table().row("lent").get(key)),
            [100, 200],
            "{case}"
        );
        let children: Vec<_> =
            run.stacks().into_iter().filter(|stack| stack.contains("child")).collect();
        assert!(children.len() == 1 && children[0].contains("parent"), "{case}: {children:?}");
    }
}

#[test]
fn a_span_that_its_maker_enters_only_in_a_pause_is_a_call_if_it_ran_elsewhere() {
    let subject = profiled!(|| {
        install();
        let spans = [(); 10].map(|()| info_span!("lent"));
        let enter = |spans: &[Span]| spans.iter().for_each(|span| span.in_scope(|| ()));
        thread::scope(|threads| drop(threads.spawn(|| enter(&spans[..4]))));
        tickscope::pause();
        enter(&spans);
        tickscope::resume();
    });
    for case in BOTH {
        let table = subject.case(case).run().table();
        assert_eq!(["count", "unfinished"].map(|key| table.row("lent").get(key)), [4, 0], "{case}");
    }
}

#[test]
fn spans_that_are_made_during_drops_and_run_on_two_threads_count_once() {
    let subject = profiled!(|| {
        install();
        for _ in 0..10 {
            crate::leaves(20_000);
            let spans = [(); 10].map(|()| info_span!("lent"));
            let enter = || spans.iter().for_each(|span| span.in_scope(|| ()));
            sleep_ms(60);
            thread::scope(|threads| drop(threads.spawn(enter)));
            enter();
        }
    })
    .env("TICKSCOPE_BUFFER", "1")
    .env("TICKSCOPE_WHEN_FULL", "drop");
    for case in BOTH {
        let table = subject.case(case).run().table();
        let calls: u64 = ["count", "unfinished"].map(|key| table.row("lent").get(key)).iter().sum();
        // The last span of each round is announced again, and so may count twice.
        assert!(calls <= 110, "{case}: {calls}");
    }
}
