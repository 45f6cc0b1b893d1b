//! What only a double can be made to do, or to tell.

use tickscope::{Config, scope};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Subject, Table, Trace, sleep_ms};
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::read::Input;
use tickscope_exporters::{Export, ExportOptions};

use crate::harness::{BLOCKER, Gpu, MS, Timed, driver_calls, gpu_rows, launch_of, table, trace};

#[test]
#[ignore = "needs tests/gpu/install"]
fn nothing_waits_for_the_gpu_and_everything_is_given_back() {
    // The program never waits, and drops its context while the kernel runs.
    let run = on_gpu!(|| Gpu::new(0).spin(50 * MS)).by_events().run();
    assert!(table(&run).row("spin").get("total_ns") >= 50 * MS);
    let calls = driver_calls(&run);
    assert!(!calls.keys().any(|name| name.ends_with("Synchronize")), "{calls:?}");
    for (made, ended) in [
        ("cuEventCreate", "cuEventDestroy_v2"),
        ("cuStreamCreate", "cuStreamDestroy_v2"),
        ("cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2"),
        ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2"),
    ] {
        assert_eq!(calls[made], calls[ended], "{made}");
    }
    assert_eq!(calls["errors"], 0);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn events_are_used_again_and_none_is_made_without_a_session() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        for _ in 0..20 {
            (0..10).for_each(|_| gpu.spin(1000));
            gpu.wait();
            tickscope::stats();
        }
    })
    .by_events();
    let run = subject.run();
    assert_eq!(gpu_rows(&table(&run)), [("spin", 200)]);
    // Two for each scope in flight, and two anchors.
    assert!(driver_calls(&run)["cuEventCreate"] <= 22);
    assert!(!driver_calls(&subject.outputs("off").run()).contains_key("cuEventCreate"));
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_context_is_let_go_once_the_program_is_done_with_it() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(MS);
        let context = std::sync::Arc::downgrade(gpu.stream.context());
        drop(gpu);
        tickscope_e2e::eventually("the context to end", || {
            (context.strong_count() == 0).then_some(())
        });
        Gpu::new(0).spin(MS);
    })
    .by_events()
    .run();
    assert_eq!(gpu_rows(&table(&run)), [("spin", 2)]);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn two_drifting_clocks_are_kept_in_step_with_the_host() {
    let run = on_gpu!(|| {
        let gpus = [Gpu::new(0), Gpu::new(1)];
        for gpu in gpus.iter().cycle().take(100) {
            scope!("round");
            // The marked kernel waits in the queue, so its launch says nothing of its time.
            gpu.block(20 * MS);
            gpu.spin(10 * MS);
            gpu.wait();
        }
    })
    .by_events()
    .env("DOUBLE_DRIFT_PPM", "900")
    .run();
    // By the end each clock is 2.7 ms off, one in each direction.
    let trace = trace(&run);
    let (rounds, spins) = (trace.events("X", "round"), trace.events("X", "spin"));
    assert_eq!((rounds.len(), spins.len()), (100, 100));
    for (number, (round, spin)) in rounds.into_iter().zip(spins).enumerate() {
        let ((began, waited), (start, end)) = (Trace::extent(round), Trace::extent(spin));
        assert!(trace.lane_of(spin).starts_with(&format!("GPU {} stream", number % 2)));
        assert!(Trace::extent(launch_of(&trace, spin)).0 <= start && end <= waited + MS, "{spin}");
        // A busy machine can delay the very first anchors.
        assert!(number < 6 || start + MS >= began + 20 * MS, "{spin} in {round}");
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn an_anchor_from_before_an_idle_period_is_not_used() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        for _ in 0..2 {
            gpu.timed.scope("early", || ());
            gpu.wait();
            tickscope::stats();
        }
        sleep_ms(3000);
        gpu.timed.scope("late", || ());
        tickscope::stats();
    })
    .by_events()
    .env("DOUBLE_DRIFT_PPM", "900")
    .env("DOUBLE_HOLD_ANCHOR_MS", "500")
    .run();
    // By the old anchor it would be 2.7 ms late.
    let trace = trace(&run);
    let late = trace.only("X", "late");
    assert!(Trace::extent(late).0 <= Trace::extent(launch_of(&trace, late)).1 + MS / 2, "{late}");
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn work_that_never_ends_is_counted_as_untimed() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(MS);
        gpu.wait();
        gpu.spin(3_600_000 * MS);
        gpu.spin(MS);
    });
    for subject in subject.both_ways() {
        let table = table(&subject.run());
        assert_eq!((gpu_rows(&table), table.health("untimed")), (vec![("spin", 1)], 2));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_crash_tells_what_was_not_fetched() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(MS);
        gpu.wait();
        tickscope::stats();
        (0..3).for_each(|_| gpu.spin(3_600_000 * MS));
        std::process::abort()
    })
    .outputs("run.ticks");
    let [events, cupti] = subject.both_ways();
    let without_launches = events.env("TICKSCOPE_KINDS", "gpu");
    for (subject, losses) in [(events, [3, 0]), (without_launches, [3, 0]), (cupti, [0, 1])] {
        let mut run = subject.start();
        assert!(!run.status().success());
        let mut model = Export::start(Vec::new(), ExportOptions::default());
        Input::open(&run.path("run.ticks")).unwrap().read(&mut model).unwrap();
        let Summary { rows, health, .. } = Export::finish(model).summary;
        assert_eq!(rows.iter().find(|row| &*row.name == "spin").unwrap().count, 1);
        assert_eq!([health.untimed, health.gaps], losses);
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn exit_keeps_what_cupti_holds_behind_unfinished_work() {
    let run = on_gpu!(|| {
        let (slow, quick) = (Gpu::new(0), Gpu::new(0));
        slow.spin(3_600_000 * MS);
        quick.spin(MS);
        quick.wait();
        std::process::exit(0)
    })
    .by_cupti()
    .run();
    let table = table(&run);
    assert_eq!((gpu_rows(&table), table.health("untimed")), (vec![("spin", 1)], 1));
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn work_in_another_clock_is_counted_as_untimed() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(MS);
        gpu.wait();
    });
    for early in ["5000000000", "-3600000000000"] {
        let table = table(&subject.by_cupti().env("DOUBLE_CUPTI_EARLY", early).run());
        assert_eq!((gpu_rows(&table), table.health("untimed")), (vec![], 1));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_gpu_that_falls_behind_takes_only_so_many_events() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.block(3_600_000 * MS);
        (0..70_000).for_each(|_| gpu.timed.scope("late", || ()));
    })
    .by_events()
    .outputs("table-json:table.json")
    .run();
    assert_eq!(
        (table(&run).health("untimed"), driver_calls(&run)["cuEventCreate"]),
        (70_000, 2 * 65_536 + 2)
    );
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn after_a_fault_scopes_are_counted_as_untimed() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(5000 * MS);
        sleep_ms(200);
        scope!("goes on");
        gpu.spin(MS);
    })
    .by_events()
    .env("DOUBLE_FAULT_AFTER_MS", "50")
    .run();
    let table = table(&run);
    assert_eq!(
        (gpu_rows(&table), table.health("untimed"), table.counts(["goes on"])),
        (vec![], 2, [1])
    );
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn cuptis_rarer_records_are_decoded_and_its_losses_counted() {
    let run = on_gpu!(|| {
        let [first, second] = [Gpu::new(0), Gpu::new(1)];
        (0..5).for_each(|_| (second.block(MS), second.wait()).0);
        let numbers = first.stream.alloc_zeros::<u8>(12_345).unwrap();
        let _copied = second.stream.clone_dtod(&numbers).unwrap();
        second.wait();
    })
    .by_cupti()
    .env("DOUBLE_CUPTI_DROPS", "2")
    .env("DOUBLE_CUPTI_EARLY", "300000")
    .env("DOUBLE_CUPTI_RUNTIME", "1")
    .run();
    let (table, trace) = (table(&run), trace(&run));
    assert_eq!(gpu_rows(&table), [("[CUDA memcpy PtoP]", 1), ("[CUDA memset]", 1), (BLOCKER, 3)]);
    assert_eq!((table.health("dropped"), table.counts(["cudaLaunchKernel"])), (2, [5]));
    for kernel in trace.events("X", BLOCKER) {
        let launch = launch_of(&trace, kernel);
        assert!(
            trace.lane_of(launch).starts_with("CUDA runtime (")
                && trace.lane_of(kernel).starts_with("GPU 1")
        );
        assert!(Trace::extent(launch).0 <= Trace::extent(kernel).0);
    }
    let copy = trace.only("X", "[CUDA memcpy PtoP]");
    assert!(
        copy["args"]["bytes"] == 12_345 && launch_of(&trace, copy)["name"] == "cuMemcpyPeerAsync"
    );
    // The double copies ten bytes a nanosecond, after two microseconds.
    assert!(
        (copy["args"]["gb_per_s"].as_f64().unwrap() - 12_345.0 / 3234.0).abs() < 0.02,
        "{copy}"
    );
    let peaks: Vec<_> = table.0["counters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str(), it["max"].as_u64()))
        .collect();
    assert_eq!(peaks, [(Some("gpu/0"), Some(12_345)), (Some("gpu/1"), Some(12_345))]);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_stream_outlives_sessions_that_time_it_in_different_ways() {
    let run = Subject::new("", || {
        let gpu = Gpu::new(0);
        for (launches, cupti) in [(1, true), (2, false), (3, true), (4, false)] {
            let config = Config::new().cupti(cupti).output(format!("table-json:{launches}.json"));
            let session = config.start().unwrap();
            (0..launches).for_each(|_| gpu.spin(MS));
            gpu.wait();
            session.finish().unwrap();
            gpu.spin(MS);
        }
    })
    .outputs("")
    .by_cupti()
    .run();
    for launches in 1..=4 {
        let table = Table::parse(&run.read(&format!("{launches}.json")));
        assert_eq!(gpu_rows(&table), [("spin", launches)]);
        assert_eq!(table.names().contains(&"cuLaunchKernel"), launches % 2 == 1);
    }
}

#[test]
#[ignore = "needs tests/gpu/install and tests/tools/install"]
fn perfetto_joins_each_launch_to_its_work() {
    let subject = on_gpu!(|| {
        let gpus = [Gpu::new(0), Gpu::new(0), Gpu::new(1)];
        std::thread::scope(|threads| {
            for gpu in &gpus {
                let batch =
                    move |_| gpu.timed.scope("batch", || (0..10).for_each(|_| gpu.spin(20_000)));
                threads.spawn(move || ((0..20).for_each(batch), gpu.wait()));
            }
        });
    });
    for (subject, launcher) in subject.both_ways().iter().zip(["launch spin", "cuLaunchKernel"]) {
        let query = "select launch.name, count(*) as arrows, count(distinct work.track_id) as tracks, \
                     sum(work.ts < launch.ts) as early from flow join slice launch on launch.id = slice_out \
                     join slice work on work.id = slice_in where work.name = 'spin' group by 1";
        let run = subject.run();
        let [rows] = perfetto(&run.path("trace.json"), [query]);
        assert_eq!(
            rows,
            [serde_json::json!({"name": launcher, "arrows": 600, "tracks": 3, "early": 0})]
        );
    }
}
