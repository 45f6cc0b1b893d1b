//! The counted allocator, and memory that the program reports.

#![cfg(any(target_os = "linux", windows))]

use std::hint::black_box;
use std::thread;

use tickscope::{Allocator, AsOperand, Device, NameScope, frame, op, profile, scope};
use tickscope_e2e::{Table, case, profiled, subject};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

const BATCH: u64 = 64 << 10;

fn live(table: &Table, domain: &str, name: &str) -> [u64; 2] {
    let counters = table.0["counters"].as_array().unwrap();
    let counter = counters
        .iter()
        .find(|counter| counter["domain"] == domain && counter["name"] == name)
        .unwrap();
    ["max", "last"].map(|key| counter[key].as_u64().unwrap())
}

#[profile]
fn inner() {
    black_box(Box::new([0u8; 100]));
}

#[test]
fn each_row_has_exactly_its_own_allocations() {
    let run = profiled!(|| {
        let work = || {
            for _ in 0..20_000 {
                scope!("outer");
                let mut grown = black_box(Vec::<u8>::with_capacity(7));
                inner();
                grown.reserve_exact(30);
                black_box(grown);
                let _ignoring = tickscope::ignore();
                inner();
            }
        };
        thread::scope(|threads| (0..2).for_each(|_| _ = threads.spawn(work)));
        scope!("frugal");
    })
    .outputs("run.ticks,table")
    .run();
    let table = run.table();
    let heap = |name| ["allocations", "allocated_bytes"].map(|key| table.row(name).get(key));
    assert_eq!(
        ["outer", "inner", "frugal"].map(heap),
        [[80_000, 40_000 * 37], [40_000, 4_000_000], [0, 0]]
    );
    table.assert_healthy();
    run.said("3.81 MiB");
}

#[test]
fn the_peak_is_within_its_bound_and_exited_threads_leave_no_error() {
    let table = subject!(|| {
        let before_the_session = black_box(vec![1u8; 1 << 20]);
        let _session = tickscope::init();
        let kept: Vec<_> =
            (0..200).map(|_| thread::spawn(|| vec![1u8; 50_000]).join().unwrap()).collect();
        drop(black_box((0..1000).map(|_| vec![1u8; 4000]).collect::<Vec<_>>()));
        (0..50).for_each(|_| drop(tickscope::stats()));
        drop(kept);
        std::mem::forget(before_the_session);
    })
    .outputs("run.ticks,trace.json")
    .run()
    .table();
    // Beside ours, the test harness has a few allocations of its own.
    let [peak, last] = live(&table, "memory", "heap");
    assert!(peak.abs_diff((1 << 20) + 10_000_000 + 4_024_000) < 2 * BATCH, "{peak}");
    assert!(last.abs_diff(1 << 20) < BATCH, "{last}");
}

#[test]
fn what_is_still_live_is_listed_under_its_scopes() {
    let run = profiled!(|| {
        let (gpu, pool) = (Device::new("gpu/1"), Device::pool("arena"));
        let mut kept = vec![gpu.allocated("loose", 1, 512)];
        {
            let _scopes = (NameScope::enter("net"), NameScope::enter("dense0:"));
            kept.push(gpu.reused("in_arg:weight", 1000, 4096));
            let replaced = NameScope::replace("=opt\"imizer");
            kept.push(pool.allocated("state", 10, 16));
            drop(replaced);
            let freed = gpu.allocated("workspace", 9000, 10_000);
            thread::spawn(move || {
                (drop(freed), std::mem::forget(gpu.allocated("other thread", 2, 2)))
            })
            .join()
            .unwrap();
        }
        tickscope::dump().unwrap();
        print!("{}", std::fs::read_to_string("live.csv").unwrap());
        std::mem::forget(kept.remove(1));
    })
    .outputs("run.ticks,memory-csv:live.csv")
    .run();
    let lines = [
        r#""Attribute Name","Requested Size","Device","Actual Size","Reuse?""#,
        r#""<unk>:loose","1","1","512","0""#,
        r#""<unk>:other thread","2","1","2","0""#,
        r#""'=opt""imizer:state","10","arena","16","0""#,
        r#""net:dense0:in_arg:weight","1000","1","4096","1""#,
    ];
    assert_eq!(run.stdout().lines().collect::<Vec<_>>(), lines);
    assert_eq!(run.read("live.csv").lines().collect::<Vec<_>>(), [lines[0], lines[2], lines[4]]);
    let table = run.table();
    assert_eq!(
        [live(&table, "memory", "gpu/1"), live(&table, "memory pools", "arena")],
        [[14_608, 4098], [16, 0]]
    );
}

/// Independent items, whose inputs get the addresses of earlier outputs. Gives how many did.
fn square_items(len: usize) -> usize {
    let mut outputs = Vec::with_capacity(8);
    let mut reuses = |item: usize| {
        let input = vec![item as f32 + 1.0; len];
        let squares =
            op!("SQUARE", inputs = [&input], input.iter().map(|x| x * x).collect::<Vec<_>>());
        let is_reused = outputs.contains(&input.as_ptr());
        outputs.push(squares.as_ptr());
        drop((input, squares));
        // Allocators differ in which free block comes next, so every second time one is taken out of the way.
        let held = black_box(item.is_multiple_of(2).then(|| vec![1.0f32; len]));
        std::mem::forget(held);
        is_reused
    };
    (0..8).filter(|item| reuses(*item)).count()
}

#[test]
fn a_freed_output_feeds_nothing_that_gets_its_address() {
    let program = profiled!(|| {
        frame!("step");
        for len in [1, 100, 10_000] {
            assert!(square_items(len) > 0, "no address of {len} numbers was reused");
        }
    });
    for mode in ["timeline", "flight"] {
        let run = program.env("TICKSCOPE_MODE", mode).run();
        let graph = run.graph(&["run.ticks"]);
        assert_eq!((graph.names().len(), graph.edges().as_str()), (24, ""));
        run.table().assert_healthy();
    }
    let summary = program.env("TICKSCOPE_MODE", "summary").run().table();
    assert_eq!(summary.assert_healthy().counts(["SQUARE"]), [24]);
}

#[test]
fn an_edge_lasts_through_reallocation_and_until_a_free_on_any_thread() {
    let program = profiled!(|| {
        let mut grown = op!("MAKE", vec![1u8; 100]);
        let other = op!("OTHER", vec![1u8; 100]);
        grown.reserve_exact(1 << 20);
        op!("MOVED", inputs = [&grown], output = (), ());
        grown.shrink_to_fit();
        op!("SHRUNK", inputs = [&grown], output = (), ());
        let stale = grown.as_operand();
        if case() == "paused" {
            tickscope::command("pause").unwrap();
        }
        thread::spawn(move || drop(grown)).join().unwrap();
        tickscope::command("resume").unwrap();
        op!("LAST", inputs = [stale, other.as_operand()], output = (), ());
    });
    let graph = program.run().graph(&["run.ticks"]);
    assert_eq!(graph.edges(), "MAKE>MOVED MAKE>SHRUNK OTHER>LAST");
    assert_eq!(graph.0["edges_rest_on"], "allocations");
    assert!(!graph.0["health"]["notes"].to_string().contains("addresses"));

    let paused = program.case("paused").run().graph(&["run.ticks"]).0;
    assert!(paused["health"]["notes"].to_string().contains("some frees could not be recorded"));
}
