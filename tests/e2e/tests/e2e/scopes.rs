//! What attributes and guards record.

use std::fmt;
use std::thread;

use serde_json::json;
use tickscope::{counter, frame, guard, marker, profile, scope};
use tickscope_e2e::{MS, Trace, profiled, sleep_ms};

use crate::leaves;

struct First;
struct Second<T>(T);

impl First {
    #[profile]
    fn new() -> Self {
        Self
    }
}

#[profile]
impl<T> Second<T> {
    fn new(value: T) -> Self {
        Self(value)
    }

    #[profile(skip)]
    fn skipped(&self) {}

    #[cfg_attr(all(), profile(name = "renamed"))]
    fn with_own_attribute(&self) {}

    const fn constant(&self) {}
}

#[profile(domain = "text")]
impl fmt::Display for First {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("first")
    }
}

#[profile(domain = "text")]
impl fmt::Debug for First {
    #[profile(fields(this = ?self))]
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("First")
    }
}

#[profile(name = "Greeter")]
trait Greet {
    fn name(&self);

    fn greet(&self) {
        self.name();
    }
}

impl Greet for First {
    fn name(&self) {}
}

#[profile(domain = "inner")]
mod module {
    pub(super) fn outer() {
        #[tickscope::profile]
        fn nested() {}
        nested();
        deeper::Thing.method();
    }

    mod deeper {
        pub(super) struct Thing;

        impl Thing {
            pub(super) fn method(&self) {}
        }
    }
}

#[test]
fn rows_are_named_after_their_functions() {
    let run = profiled!(|| {
        First::new().greet();
        Second::new("text").skipped();
        Second::new(1).with_own_attribute();
        Second(1).constant();
        module::outer();
        drop((guard!("same"), guard!("same"), guard!(domain: "other", "same")));
    })
    .run();
    let table = run.table();
    let describe = |row: &serde_json::Value| {
        format!("{} {} {}", row["domain"], row["name"], row["count"]).replace('"', "")
    };
    let mut rows: Vec<_> = table.rows().iter().map(describe).collect();
    rows.sort();
    let expected = [
        "e2e Greeter::greet 1",
        "e2e renamed 1",
        "e2e same 2",
        "e2e scopes::First::new 1",
        "e2e scopes::Second::new 2",
        "e2e scopes::module::outer::nested 1",
        "inner scopes::module::deeper::Thing::method 1",
        "inner scopes::module::outer 1",
        "other same 1",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn methods_of_one_name_in_two_traits_are_two_rows_and_may_format_themselves() {
    let run =
        profiled!(|| assert_eq!(format!("{0} {0} {0} {0:?}", First), "first first first First"))
            .run();
    let table = run.table();
    assert_eq!(table.row("scopes::First::fmt").get("count"), 3);
    // Once for the program and once for the field, whose own field is left out and counted.
    assert_eq!(table.row("<scopes::First as core::fmt::Debug>::fmt").get("count"), 2);
    assert_eq!(table.health("cut_fields"), 1);
}

#[test]
fn fields_keep_their_types() {
    #[profile(fields(count, r#type, text = text.trim(), ?list, shown = %count, pair.second = pair.1))]
    fn described(count: u64, r#type: bool, text: &str, list: &[u8], pair: (u8, f32)) {}

    let run = profiled!(|| {
        described(u64::MAX, true, " a\n\"b\" ", &[1, 2], (0, 0.5));
        let (nothing, long) = (None::<u8>, "x".repeat(10_000));
        marker!(
            "marker",
            "any key" = -3,
            nothing,
            some = Some(String::from("s")),
            nan = f64::NAN,
            wide = u128::MAX
        );
        scope!("long", long, after = 1);
    })
    .run();
    let trace = run.trace();
    let expected = json!({
        "count": u64::MAX, "type": true, "text": "a\n\"b\"", "list": "[1, 2]",
        "shown": u64::MAX.to_string(), "pair.second": 0.5,
    });
    assert_eq!(trace.only("X", "described")["args"], expected);
    let expected = json!({"any key": -3, "some": "s", "nan": "NaN", "wide": u128::MAX.to_string()});
    assert_eq!(trace.only("i", "marker")["args"], expected);
    assert_eq!(
        trace.only("X", "long")["args"],
        json!({"long": "x".repeat(2048) + "…", "after": 1})
    );
    assert_eq!(run.table().health("cut_fields"), 1);
}

#[test]
fn times_agree_with_the_system_clock() {
    let run = profiled!(|| {
        let started = std::time::Instant::now();
        let outer = guard!("outer");
        sleep_ms(30);
        for _ in 0..2 {
            scope!("inner");
            sleep_ms(50);
        }
        drop(outer);
        println!("{}", started.elapsed().as_nanos());
    })
    .run();
    let (table, around): (_, u64) = (run.table(), run.stdout().trim().parse().unwrap());
    let (outer, inner) = (table.row("outer"), table.row("inner"));
    assert!((130 * MS..around + around / 100).contains(&outer.get("total_ns")));
    assert!(inner.get("min_ns") >= 50 * MS && outer.get("self_ns") >= 30 * MS);
    assert_eq!(outer.get("self_ns") + inner.get("total_ns"), outer.get("total_ns"));
}

#[test]
fn recursion_counts_once_in_the_total() {
    #[profile]
    fn fibonacci(n: u32) -> u32 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    let table = profiled!(|| assert_eq!(fibonacci(15), 610)).run().table();
    let row = table.row("fibonacci");
    assert_eq!(row.get("count"), 1973);
    assert_eq!([row.get("total_ns"), row.get("self_ns")], [row.get("max_ns"); 2]);
}

#[test]
fn guards_dropped_out_of_order_or_forgotten_disturb_no_other_scope() {
    let run = profiled!(|| {
        scope!("outermost");
        let (first, second) = (guard!("first"), guard!("second"));
        sleep_ms(5);
        drop(first);
        marker!("between");
        sleep_ms(20);
        drop(second);
        {
            scope!("parent");
            std::mem::forget(guard!("forgotten"));
        }
        scope!("later");
        sleep_ms(20);
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    assert_eq!(
        table.counts(["outermost", "first", "second", "parent", "later", "forgotten"]),
        [1, 1, 1, 1, 1, 0]
    );
    assert_eq!((table.health("unfinished"), table.health("misnested")), (1, 2));
    let between = Trace::extent(trace.only("i", "between")).0;
    assert!(Trace::extent(trace.only("X", "first")).1 < between);
    assert!(Trace::extent(trace.only("e", "second")).0 >= between + 20 * MS);
    assert!(Trace::extent(trace.only("X", "parent")).1 < Trace::extent(trace.only("X", "later")).0);
    let outermost = table.row("outermost");
    assert!(outermost.get("self_ns") <= outermost.get("total_ns") - 45 * MS);
}

#[test]
fn a_long_queue_of_guards_may_be_dropped_from_either_end() {
    let run = profiled!(|| {
        scope!("outer");
        let mut guards: Vec<_> = (0..200_000).map(|_| guard!("queued")).collect();
        drop(guards.drain(..100_000));
        while guards.pop().is_some() {}
        leaves(1);
    })
    .run();
    let table = run.table();
    assert_eq!(
        (table.counts(["queued", "outer", "leaf"]), table.health("unfinished")),
        ([200_000, 1, 1], 0)
    );
}

#[test]
fn frames_are_numbered_on_their_own_lane_and_unmoved_by_a_background_job() {
    let run = profiled!(|| {
        let (stop, stopped) = std::sync::mpsc::channel::<()>();
        let job = thread::spawn(move || {
            scope!("background");
            stopped.recv().unwrap_err();
        });
        for _ in 0..5 {
            frame!("batch");
            scope!("step");
            sleep_ms(4);
        }
        marker!("frames done");
        sleep_ms(100);
        drop(stop);
        job.join().unwrap();
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let frames = trace.events("X", "batch");
    assert_eq!(
        frames.iter().map(|frame| frame["args"]["frame"].as_u64().unwrap()).collect::<Vec<_>>(),
        [0, 1, 2, 3, 4]
    );
    assert!(trace.lane_of(frames[0]).starts_with("batch frames"));
    assert!(Trace::extent(frames[4]).1 < Trace::extent(trace.only("i", "frames done")).0);
    let row = table.row("batch");
    assert_eq!((&row.0["kind"], row.get("count")), (&json!("frame"), 5));
    assert_eq!(row.get("self_ns") + table.row("step").get("total_ns"), row.get("total_ns"));
}

#[test]
fn counters_are_exact_and_in_order_across_threads() {
    let run = profiled!(|| {
        counter!("depth", 3u8);
        thread::spawn(|| counter!("depth", i64::MIN)).join().unwrap();
        thread::spawn(|| counter!("depth", u64::MAX)).join().unwrap();
        counter!("depth", 2.5);
        counter!("depth", f32::INFINITY);
    })
    .run();
    let table = run.table();
    let expected = json!([{"domain": "e2e", "name": "depth", "samples": 4, "mean": 2.305843009213694e18, "min": i64::MIN, "max": u64::MAX, "last": 2.5}]);
    assert_eq!((&table.0["counters"], table.health("bad_samples")), (&expected, 1));
}

#[test]
fn functions_with_the_same_path_are_still_two_rows() {
    let table = profiled!(|| {
        {
            #[profile]
            fn helper() {}
            helper();
        }
        {
            #[profile]
            fn helper() {}
            helper();
        }
    })
    .run()
    .table();
    assert_eq!(table.rows().iter().map(|row| &row["count"]).collect::<Vec<_>>(), [1, 1]);
}
