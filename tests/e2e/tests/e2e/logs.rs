//! Other layers see the same with ours as without.

use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use fastrand::Rng;
use tickscope_e2e::{case, subject};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Event, Level, Span, Subscriber, debug_span, error, info, info_span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, registry, reload};

use crate::layer::Log;

const SEEDS: u64 = 1000;
const FILTERS: [&str; 7] =
    ["info", "warn", "error", "trace", "info,a=debug", "warn,b=trace", "off,a=info"];

trait Stack: Subscriber + for<'a> LookupSpan<'a> + Send + Sync {}
impl<S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync> Stack for S {}
type Reload = Box<dyn Fn(&str) + Send>;
type Boxed<S> = Box<dyn Layer<S> + Send + Sync>;

/// Writes down all that a layer is told.
#[derive(Clone)]
struct Witness(usize, Arc<Mutex<String>>);

impl Witness {
    fn note<S: Stack>(&self, what: &str, span: Option<&Id>, context: &Context<'_, S>) {
        let scope = span.and_then(|span| context.span_scope(span)).into_iter().flatten();
        let scope: Vec<_> =
            scope.map(|span| (span.metadata().target(), span.metadata().level())).collect();
        writeln!(self.1.lock().unwrap(), "{}: {what} in {scope:?}", self.0).unwrap();
    }
}

impl<S: Stack> Layer<S> for Witness {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.note("new", Some(id), &context);
    }

    fn on_record(&self, id: &Id, _: &Record<'_>, context: Context<'_, S>) {
        self.note("record", Some(id), &context);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.note("enter", Some(id), &context);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.note("close", Some(&id), &context);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &tracing::field::Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                write!(message, "{value:?}").unwrap();
            }
        });
        self.note(&message, context.event_span(event).map(|span| span.id()).as_ref(), &context);
    }
}

/// Builds the stack of one seed.
struct Builder {
    random: Rng,
    has_ours: bool,
    seen: Arc<Mutex<String>>,
    /// Each takes the filter to reload with. Ours ignores it, and swaps the layer in.
    reloads: Vec<Reload>,
}

impl Builder {
    fn filter(&mut self) -> EnvFilter {
        EnvFilter::new(FILTERS[self.random.usize(..FILTERS.len())])
    }

    fn reloadable<S: Stack>(&mut self) -> reload::Layer<EnvFilter, S> {
        let (filter, handle) = reload::Layer::new(self.filter());
        self.reloads.push(Box::new(move |filter| handle.reload(EnvFilter::new(filter)).unwrap()));
        filter
    }

    fn other<S: Stack>(&mut self) -> Boxed<S> {
        let witness = Witness(self.random.usize(..100), Arc::clone(&self.seen));
        match self.random.u8(..8) {
            0 => witness.boxed(),
            1 => self.filter().boxed(),
            2 => self.reloadable::<S>().boxed(),
            3 => witness.with_filter(LevelFilter::INFO).boxed(),
            4 => witness.with_filter(self.reloadable::<S>()).boxed(),
            _ => witness.with_filter(self.filter()).boxed(),
        }
    }

    /// `inner` with ours on it, in one of the ways to add a layer, and then `more` other layers.
    fn add_ours(&mut self, inner: impl Stack, more: usize) -> Dispatch {
        fn finish(builder: &mut Builder, inner: impl Stack, more: usize) -> Dispatch {
            match more {
                0 => inner.into(),
                1 => inner.with(builder.other()).into(),
                _ => inner.with(builder.other()).with(builder.other()).into(),
            }
        }
        let (way, filter) = (self.random.u8(..6), self.filter());
        let ours = match (way, self.has_ours) {
            (0..=2, false) => return finish(self, inner, more),
            (0 | 1, true) => tickscope::layer().boxed(),
            (2, true) => tickscope::layer().with_filter(filter).boxed(),
            (3, false) => self.other(),
            (3, true) => self.other().and_then(tickscope::layer()).boxed(),
            (4, false) => vec![self.other()].boxed(),
            (4, true) => vec![tickscope::layer().boxed(), self.other()].boxed(),
            (_, has_ours) => {
                let (slot, handle) = reload::Layer::new(None);
                let swap_in = move |_: &str| {
                    handle.modify(|slot| *slot = has_ours.then(tickscope::layer)).unwrap()
                };
                self.reloads.push(Box::new(swap_in));
                slot.boxed()
            }
        };
        // A `Vec` that mixes filtered and unfiltered layers imposes its level on later ones, with any layer in it.
        finish(self, inner.with(ours), if way == 4 { 0 } else { more })
    }

    fn build(&mut self) -> Dispatch {
        let more = self.random.usize(..3);
        if self.random.bool() {
            self.add_ours(registry(), more.max(1))
        } else {
            let inner = registry().with(self.other());
            self.add_ours(inner, more)
        }
    }
}

/// Calls a macro of `tracing` with one of several constant targets and levels.
macro_rules! at_random {
    ($random:ident, $call:ident!($($rest:tt)*)) => {
        match $random.u8(..6) {
            0 => tracing::$call!(target: "a", Level::ERROR $($rest)*),
            1 => tracing::$call!(target: "a", Level::DEBUG $($rest)*),
            2 => tracing::$call!(target: "a", Level::TRACE $($rest)*),
            3 => tracing::$call!(target: "b", Level::WARN $($rest)*),
            4 => tracing::$call!(target: "b", Level::INFO $($rest)*),
            _ => tracing::$call!(target: "b", Level::DEBUG $($rest)*),
        }
    };
}

/// What the other layers see of one seed's program. `halfway` runs in the middle of it.
///
/// Without ours the checks are left out. They must change no log, but `tracing-subscriber` on its own
/// loses the event after some of them.
fn seen(seed: u64, has_ours: bool, halfway: impl Fn() + Send) -> String {
    let program = move || {
        // A reload of an earlier seed has changed it.
        log::set_max_level(log::LevelFilter::Trace);
        let (random, seen) = (Rng::with_seed(seed), Arc::default());
        let mut builder = Builder { random, has_ours, seen, reloads: Vec::new() };
        let _default = tracing::dispatcher::set_default(&builder.build());
        let (mut random, mut open) = (Rng::with_seed(!seed), Vec::new());
        // A layer that waits to be swapped in has no part in the checks until it is.
        builder.reloads.iter().for_each(|reload| reload(FILTERS[random.usize(..FILTERS.len())]));
        for step in 0..60 {
            let (target, level) = (
                ["a", "b"][random.usize(..2)],
                random.choice(log::Level::iter().collect::<Vec<_>>()).unwrap(),
            );
            let (mut own, filter) = (random.fork(), FILTERS[random.usize(..FILTERS.len())]);
            match random.u8(..16) {
                _ if step == 30 => halfway(),
                0..=3 => at_random!(own, event!(, "event {step}")),
                4 | 5 => log::log!(target: target, level, "record {step}"),
                6 | 7 => open
                    .push(at_random!(own, span!(, "span", late = tracing::field::Empty)).entered()),
                8 => drop(open.pop()),
                9 => _ = open.last().map(|span| span.record("late", step)),
                10 => _ = own.choice(&builder.reloads).map(|reload| reload(filter)),
                11..=13 if has_ours => _ = at_random!(own, enabled!()),
                14.. if has_ours => _ = log::log_enabled!(target: target, level),
                _ => {}
            }
        }
        while open.pop().is_some() {}
        builder.seen.lock().unwrap().clone()
    };
    thread::scope(|threads| threads.spawn(program).join().unwrap())
}

#[test]
fn random_stacks_see_the_same_with_ours_absent_idle_recording_and_paused() {
    let run = subject!(|| {
        tracing_log::LogTracer::init().unwrap();
        let absent: Vec<_> = (0..SEEDS).map(|seed| seen(seed, false, || ())).collect();
        assert!(absent.iter().map(|seen| seen.lines().count()).sum::<usize>() > 5000);
        let compare = |state: &str, halfway: &(dyn Fn() + Sync)| {
            for (seed, absent) in (0..).zip(&absent) {
                let seen = seen(seed, true, halfway);
                let difference =
                    seen.lines().zip(absent.lines()).find(|(with, without)| with != without);
                assert!(seen == *absent, "seed {seed}, {state}: {difference:?}");
            }
        };
        compare("idle", &|| ());
        let session = Mutex::new(None);
        compare("starting or ending", &|| {
            let mut session = session.lock().unwrap();
            *session = session.is_none().then(tickscope::init);
        });
        drop(session);
        let _session = tickscope::init();
        compare("recording", &|| ());
        tickscope::pause();
        compare("paused", &|| ());
    })
    .env("TICKSCOPE_QUIET", "on")
    .run();
    assert!(run.table().rows().iter().filter(|row| row["name"] == "span").count() == 2);
}

#[test]
fn the_manuals_set_up_keeps_the_event_after_a_check() {
    let run = subject!(|| {
        let (_session, log) = (tickscope::init(), Log::default());
        registry()
            .with(tickscope::layer())
            .with(log.layer().with_filter(EnvFilter::new("info")))
            .init();
        for round in 0..3 {
            _ = log::log_enabled!(log::Level::Debug);
            error!("after a check of log, round {round}");
            _ = tracing::enabled!(Level::DEBUG);
            error!("after a check of tracing, round {round}");
            log::debug!("only for the profile");
        }
        print!("{}", log.text());
    })
    .run();
    assert_eq!(run.stdout().lines().filter(|line| line.starts_with("ERROR")).count(), 6);
    assert_eq!(run.stdout().lines().count(), 6);
    assert_eq!(run.table().counts(["only for the profile"]), [3]);
}

#[test]
fn with_the_logs_own_filter_the_current_span_is_the_same() {
    let subject = subject!(|| {
        let (_session, log) = (tickscope::init(), Log::default());
        let filter = || EnvFilter::new("info,other=debug");
        match case().as_str() {
            "absent" => registry().with(log.layer().with_filter(filter())).init(),
            "global" => registry().with(filter()).with(log.layer()).with(tickscope::layer()).init(),
            _ => registry()
                .with(tickscope::layer().with_filter(filter()))
                .with(log.layer().with_filter(filter()))
                .init(),
        }
        let _request = info_span!("request", user = tracing::field::Empty).entered();
        let _detail = debug_span!("detail").entered();
        let current = Span::current();
        current.record("user", "ada");
        thread::spawn(move || current.in_scope(|| info!("elsewhere"))).join().unwrap();
        print!("{}", log.text());
    });
    let absent = subject.case("absent").run().stdout();
    assert!(absent.contains(r#"request{user="ada"}:"#), "{absent}");
    for set_up in ["global", "same filter"] {
        let run = subject.case(set_up).run();
        assert_eq!(run.stdout(), absent, "{set_up}");
        assert_eq!(run.table().counts(["elsewhere"]), [1]);
    }
}

#[test]
fn reloading_the_layer_in_with_no_session_leaves_logging_on() {
    let run = subject!(|| {
        let (log, (slot, handle)) =
            (Log::default(), reload::Layer::new(None::<tickscope::ProfileLayer>));
        registry().with(log.layer()).with(slot).init();
        handle.reload(Some(tickscope::layer())).unwrap();
        info!("idle");
        let _session = tickscope::init();
        info!("recorded");
        print!("{}", log.text());
    })
    .run();
    assert_eq!(run.stdout().lines().count(), 2);
    assert_eq!(run.table().names(), ["recorded"]);
}

#[test]
fn a_session_leaves_another_threads_subscriber_alone() {
    let subject = subject!(|| {
        let (log, (step, steps)) = (Log::default(), mpsc::sync_channel(0));
        let ours = (case() == "with ours").then(tickscope::layer);
        let subscriber = registry().with(log.layer()).with(ours);
        let logger = thread::spawn(move || {
            tracing::subscriber::with_default(subscriber, || {
                for _ in 0..3 {
                    info!("line");
                    (0..2).for_each(|_| step.send(()).unwrap());
                }
            });
        });
        let between_lines = |action: &mut dyn FnMut()| {
            steps.recv().unwrap();
            action();
            steps.recv().unwrap();
        };
        let mut session = None;
        between_lines(&mut || session = Some(tickscope::init()));
        between_lines(&mut || session = None);
        between_lines(&mut || ());
        logger.join().unwrap();
        print!("{}", log.text());
    });
    assert_eq!(subject.run().stdout().lines().count(), 3);
    let run = subject.case("with ours").run();
    assert_eq!((run.stdout().lines().count(), run.table().counts(["line"])), (3, [1]));
}

#[test]
fn the_domain_field_can_be_an_ordinary_one() {
    let run = subject!(|| {
        let _session = tickscope::init();
        crate::layer::install();
        for domain in ["a.example", "b.example"] {
            info_span!(target: "dns", "resolve", domain).in_scope(|| ());
        }
    })
    .env("TICKSCOPE_DOMAIN_FIELD", "off")
    .run();
    let table = run.table();
    assert_eq!(
        (table.counts(["resolve"]), &table.row("resolve").0["domain"]),
        ([2], &"dns".into())
    );
    assert_eq!(run.trace().events("X", "resolve")[1]["args"]["domain"], "b.example");
}
