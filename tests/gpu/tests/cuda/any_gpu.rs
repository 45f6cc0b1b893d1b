//! What must hold on any GPU. `tests/gpu/on-hardware` runs these without the doubles.

use std::ffi::c_void;
use std::sync::Barrier;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{DevicePtr, sys};
use tickscope::cuda::{Direction, Stream};
use tickscope::{Config, NameScope, scope};
use tickscope_e2e::{Subject, Table, Trace, sleep_ms};

use crate::harness::{
    BLOCKER, Gpu, MS, Timed, gpu_report, gpu_rows, launch_of, launchers, table, trace,
};

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_kernel_is_drawn_on_its_stream_when_it_ran() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        scope!("round");
        gpu.block(100 * MS);
        gpu.spin(50 * MS);
        gpu.wait();
    });
    for (subject, launcher) in subject.both_ways().iter().zip(["launch spin", "cuLaunchKernel"]) {
        let run = subject.run();
        let trace = trace(&run);
        let kernel = trace.only("X", "spin");
        let ((start, end), (began, waited)) =
            (Trace::extent(kernel), Trace::extent(trace.only("X", "round")));
        assert!(
            start >= began + 95 * MS && end - start >= 49 * MS && end <= waited + MS / 2,
            "{kernel}"
        );
        assert!(trace.lane_of(kernel).starts_with("GPU 0 stream "));
        assert_eq!([&kernel["args"]["grid"], &kernel["args"]["block"]], ["3x2x1", "8x4x2"]);
        assert_eq!(launch_of(&trace, kernel)["name"], launcher);

        let table = table(&run);
        table.assert_healthy();
        assert!(table.row("spin").get("total_ns").abs_diff(end - start) < MS);
        // The host's scope has its launch as a child, but not the kernel.
        let (round, launch) = (table.row("round"), table.row("launch spin").get("total_ns"));
        assert_eq!(round.get("self_ns") + launch, round.get("total_ns"));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn marked_work_is_counted_once_either_way() {
    const BYTES: usize = 4 << 20;
    let subject = on_gpu!(|| {
        let Gpu { stream, timed, .. } = &Gpu::new(0);
        let sent = vec![7_u8; BYTES];
        for _ in 0..3 {
            let first =
                timed.copy(Direction::HostToDevice, BYTES, || stream.clone_htod(&sent)).unwrap();
            let mut second = timed.memset(BYTES, || stream.alloc_zeros::<u8>(BYTES)).unwrap();
            timed
                .copy(Direction::DeviceToDevice, BYTES, || stream.memcpy_dtod(&first, &mut second))
                .unwrap();
            let back = timed.copy(Direction::DeviceToHost, BYTES, || stream.clone_dtoh(&second));
            stream.synchronize().unwrap();
            assert!(back.unwrap() == sent);
        }
    });
    let names = ["[CUDA memcpy DtoD]", "[CUDA memcpy DtoH]", "[CUDA memcpy HtoD]", "[CUDA memset]"];
    for subject in subject.both_ways() {
        let run = subject.run();
        assert_eq!(gpu_rows(&table(&run)), names.map(|name| (name, 3)));
        let trace = trace(&run);
        for copy in names.iter().flat_map(|name| trace.events("X", name)) {
            assert_eq!(copy["args"]["bytes"], BYTES);
            let nanoseconds = BYTES as f64 / copy["args"]["gb_per_s"].as_f64().unwrap();
            assert!(nanoseconds > 100.0 && nanoseconds < 1e10, "{copy}");
            assert!(Trace::extent(launch_of(&trace, copy)).0 <= Trace::extent(copy).0);
        }
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn cupti_needs_no_marks_and_fills_the_nvprof_table() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        let _numbers = gpu.stream.clone_htod(&[1_u32; 1000]).unwrap();
        [30, 10].into_iter().for_each(|milliseconds| gpu.block(milliseconds * MS));
        gpu.spin(10 * MS);
        gpu.wait();
    })
    .by_cupti()
    .run();
    let table = table(&run);
    assert_eq!(gpu_rows(&table), [("[CUDA memcpy HtoD]", 1), ("spin", 1), (BLOCKER, 2)]);
    assert_eq!(
        table.counts(["cuLaunchKernel", "cuMemcpyHtoDAsync", "cuStreamSynchronize"]),
        [3, 1, 1]
    );
    for own in ["cuCtxGetDevice", "cuThreadExchangeStreamCaptureMode"] {
        assert!(!table.names().contains(&own), "{own}");
    }
    let trace = trace(&run);
    assert!(trace.lane_of(trace.only("X", "cuStreamSynchronize")).starts_with("CUDA driver ("));

    let text = run.read("nvprof.txt");
    let lines: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(lines[0].join(" "), format!("=={}== Profiling result:", run.pid()));
    assert_eq!(lines[1], ["Type", "Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"]);
    assert_eq!(
        (&lines[2][..2], lines[2][8..].join(" ")),
        (&["GPU", "activities:"][..], BLOCKER.into())
    );
    for (cell, (expected, unit)) in lines[2][2..8].iter().zip([
        (80.0, "%"),
        (40.0, "ms"),
        (2.0, ""),
        (20.0, "ms"),
        (10.0, "ms"),
        (30.0, "ms"),
    ]) {
        let figure: f64 = cell.strip_suffix(unit).unwrap().parse().unwrap();
        assert!((figure / expected - 1.0).abs() < 0.05, "{text}");
    }
    assert_eq!(lines[5][..2], ["API", "calls:"]);
    assert!(text.contains(" cuLaunchKernel\n") && !text.contains("launch spin"), "{text}");
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn allocations_feed_the_memory_profile() {
    let subject = on_gpu!(|| {
        let Gpu { stream, timed, .. } = &Gpu::new(0);
        let _layer = NameScope::enter("dense0");
        let zeros = |bytes| move || stream.alloc_zeros::<u8>(bytes);
        let kept = timed.allocate("weights", 3000, zeros(3000)).unwrap();
        drop(timed.allocate("scratch", 500, zeros(500)).unwrap());
        assert!(timed.allocate("too much", 1 << 50, zeros(1 << 50)).is_err());
        drop(zeros(9000)().unwrap());
        std::mem::forget((kept, zeros(70)().unwrap()));
        stream.synchronize().unwrap();
    });
    // Only CUPTI sees the two that are not marked.
    for (subject, (peak, last, listed)) in
        subject.both_ways().iter().zip([(3500, 3000, 1), (12_000, 3070, 2)])
    {
        let run = subject.run();
        let counter = &table(&run).0["counters"][0];
        assert!(
            counter["name"] == "gpu/0" && counter["max"] == peak && counter["last"] == last,
            "{counter}"
        );
        let live = run.read("memory.csv");
        assert!(
            live.contains("dense0:weights") && live.matches("dense0:").count() == listed,
            "{live}"
        );
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_capture_is_left_intact() {
    let subject = on_gpu!(|| {
        let (gpu, other) = (Gpu::new(0), Gpu::new(0));
        // These are still running during the capture, so their events are being queried.
        other.spin(150 * MS);
        gpu.spin(50 * MS);
        let begin = || gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL);
        gpu.timed.scope("starts a capture", begin).unwrap();
        gpu.spin(MS);
        sleep_ms(100);
        gpu.spin(MS);
        let graph = gpu.stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        gpu.timed.scope("graph", || graph.launch()).unwrap();
        gpu.wait();
        other.wait();
    });
    let [events, cupti] = subject.both_ways().map(|subject| subject.run());
    let by_events = table(&events);
    assert_eq!(
        (gpu_rows(&by_events), by_events.health("untimed")),
        (vec![("graph", 1), ("spin", 2)], 3)
    );
    assert!(by_events.row("graph").get("total_ns") > 19 * MS / 10);
    assert!(events.read("nvprof.txt").contains("Warning: 3 GPU scopes were not timed"));
    assert_eq!((gpu_rows(&table(&cupti)), table(&cupti).health("untimed")), (vec![("spin", 4)], 0));
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn every_kind_of_stream_has_its_own_track() {
    let subject = on_gpu!(|| {
        let context = Gpu::context(0);
        for stream in [context.default_stream(), context.new_stream().unwrap()] {
            let mut gpu = Gpu::on(stream);
            gpu.spin(MS);
            // SAFETY: `gpu` has the stream, and the context is never dropped.
            gpu.timed = unsafe { Stream::from_raw(gpu.stream.cu_stream().cast()) }.unwrap();
            gpu.spin(MS);
            gpu.wait();
        }
        // No context is current on these threads until cudarc launches.
        let (shared, both) = (Gpu::on(context.per_thread_stream()), Barrier::new(2));
        let work = || ([MS; 2].map(|time| shared.spin(time)), shared.wait(), both.wait());
        std::thread::scope(|threads| _ = [threads.spawn(work), threads.spawn(work)]);
        std::mem::forget(context);
    });
    for subject in subject.both_ways() {
        let trace = trace(&subject.run());
        let mut lanes: Vec<_> =
            trace.events("X", "spin").iter().map(|spin| trace.lane_of(spin)).collect();
        lanes.sort_unstable();
        assert_eq!(
            lanes.chunk_by(PartialEq::eq).map(<[_]>::len).collect::<Vec<_>>(),
            [2; 4],
            "{lanes:?}"
        );
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn scopes_nest_and_survive_a_panic() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.timed.scope("layer", || {
            gpu.spin(2 * MS);
            gpu.timed.scope("layer", || gpu.spin(2 * MS));
            gpu.block(3 * MS);
        });
        let fails = || gpu.timed.scope("fails", || std::panic::resume_unwind(Box::new(())));
        assert!(std::panic::catch_unwind(fails).is_err());
        gpu.wait();
    })
    .by_events()
    .run();
    let (table, trace) = (table(&run), trace(&run));
    assert_eq!(gpu_rows(&table), [("fails", 1), ("layer", 2), ("spin", 2)]);
    let (layer, kernels) = (table.row("layer"), table.row("spin").get("total_ns"));
    assert_eq!(layer.get("total_ns"), layer.get("max_ns"));
    assert_eq!(layer.get("self_ns") + kernels, layer.get("total_ns"));
    assert!(layer.get("self_ns") > 29 * MS / 10);
    let (layers, spins) = (trace.events("X", "layer"), trace.events("X", "spin"));
    assert!(Trace::is_inside(spins[0], layers[0]) && Trace::is_inside(spins[1], layers[1]));
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn threads_may_interleave_their_scopes_on_one_stream() {
    let run = on_gpu!(|| {
        let (gpu, step) = (Gpu::new(0), Barrier::new(2));
        std::thread::scope(|threads| {
            threads
                .spawn(|| (gpu.timed.scope("first", || [step.wait(), step.wait()]), step.wait()));
            step.wait();
            gpu.timed.scope("second", || [step.wait(), step.wait()]);
        });
        gpu.wait();
    })
    .by_events()
    .run();
    assert_eq!(gpu_rows(&table(&run)), [("first", 1), ("second", 1)]);
    let trace = trace(&run);
    assert!(Trace::extent(trace.only("b", "first")).0 < Trace::extent(trace.only("X", "second")).0);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn work_is_judged_by_what_was_selected_at_its_launch() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.block(50 * MS);
        gpu.spin(40 * MS);
        tickscope::pause();
        gpu.spin(MS);
        gpu.wait();
        let stats = tickscope::stats();
        assert_eq!(stats.rows().iter().find(|row| row.name == "spin").unwrap().count, 1);
        tickscope::resume();
    });
    for subject in subject.both_ways() {
        let table = table(&subject.run());
        assert!(table.counts(["spin"]) == [1] && table.row("spin").get("min_ns") > 39 * MS);

        // With its launch left out, work has no arrow.
        let trace = trace(&subject.env("TICKSCOPE_KINDS", "gpu").run());
        assert_eq!((trace.events("X", "spin").len(), trace.events("s", "flow").len()), (1, 0));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn exit_keeps_the_last_work() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.spin(MS);
        gpu.wait();
        std::process::exit(0)
    });
    for subject in subject.both_ways() {
        assert_eq!(gpu_rows(&table(&subject.run())), [("spin", 1)]);
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn exit_keeps_the_last_work_of_a_program_with_no_marks() {
    let run = on_gpu!(|| {
        let stream = Gpu::context(0).default_stream();
        let _zeros = stream.alloc_zeros::<u8>(1000).unwrap();
        stream.synchronize().unwrap();
        std::process::exit(0)
    })
    .by_cupti()
    .run();
    assert_eq!(gpu_rows(&table(&run)), [("[CUDA memset]", 1)]);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn two_sessions_in_a_row_both_have_their_work_on_the_hosts_clock() {
    let run = Subject::new("", || {
        let gpu = Gpu::new(0);
        for number in 1..=2 {
            let config = Config::new().output(format!("{number}.json,table-json:{number}.table"));
            let _session = config.start().unwrap();
            scope!("round");
            gpu.block(number * 10 * MS);
            gpu.wait();
        }
    })
    .outputs("")
    .by_cupti()
    .run();
    for number in 1..=2 {
        Table::parse(&run.read(&format!("{number}.table"))).assert_healthy();
        let trace = Trace::open(&run.path(&format!("{number}.json")));
        let [(start, end), (began, waited)] =
            [BLOCKER, "round"].map(|name| Trace::extent(trace.only("X", name)));
        assert!(
            began <= start
                && end <= waited + MS / 2
                && (end - start).abs_diff(number * 10 * MS) < MS
        );
        assert_eq!(launch_of(&trace, trace.only("X", BLOCKER))["name"], "cuLaunchKernel");
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn each_of_two_hundred_thousand_kernels_has_its_launch() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        scope!("flood");
        // CUPTI holds back all that is queued behind this, and then delivers it at once.
        gpu.block(2000 * MS);
        (0..200_000).for_each(|_| gpu.block(1000));
        gpu.wait();
    })
    .by_cupti()
    .outputs("table-json:table.json,gpu-json:gpu.json")
    .env("TICKSCOPE_MEMORY", "2GB")
    .env("DOUBLE_CUPTI_BUFFER", "1000")
    .run();
    assert_eq!(gpu_rows(table(&run).assert_healthy()), [(BLOCKER, 200_001)]);
    assert_eq!(launchers(&gpu_report(&run)), [("flood", 200_001)]);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_kernel_that_outlasts_a_flush_costs_no_arrow_and_no_lane() {
    const LATER: usize = 4500;
    let run = on_gpu!(|| {
        let (slow, quick) = (Gpu::new(0), Gpu::new(0));
        // These share their buffer with the long kernel, and so are reported after all the later ones.
        quick.spin(1000);
        slow.block(1000 * MS);
        (0..LATER).for_each(|_| quick.spin(1000));
        quick.wait();
        slow.wait();
    })
    .by_cupti()
    .env("DOUBLE_CUPTI_BUFFER", "100")
    .run();
    table(&run).assert_healthy();
    let trace = trace(&run);
    assert_eq!(
        [trace.events("X", "spin").len(), trace.events("f", "flow").len()],
        [LATER + 1, LATER + 2]
    );
    assert!(
        !trace.0.iter().any(|event| event["ph"] == "b")
            && !run.read("trace.json").contains("(lane ")
    );
    assert_eq!(launch_of(&trace, trace.only("X", BLOCKER))["name"], "cuLaunchKernel");
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn the_kernels_of_cublas_belong_to_the_scope_that_called_it() {
    const SIDE: i32 = 512;
    type Handle = *mut c_void;
    type Sgemm = unsafe extern "C" fn(
        Handle,
        i32,
        i32,
        i32,
        i32,
        i32,
        &f32,
        u64,
        i32,
        u64,
        i32,
        &f32,
        u64,
        i32,
    ) -> i32;
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        let matrices =
            [(); 2].map(|()| gpu.stream.alloc_zeros::<f32>((SIDE * SIDE) as usize).unwrap());
        let [input, output] = matrices.each_ref().map(|matrix| matrix.device_ptr(&gpu.stream).0);
        // SAFETY: the signatures are those of `cublas_api.h`, and both matrices have that side.
        unsafe {
            let cublas = Box::leak(Box::new(libloading::Library::new("libcublas.so.13").unwrap()));
            let create =
                cublas.get::<unsafe extern "C" fn(&mut Handle) -> i32>("cublasCreate_v2").unwrap();
            let use_stream = cublas
                .get::<unsafe extern "C" fn(Handle, sys::CUstream) -> i32>("cublasSetStream_v2");
            let (sgemm, mut handle) =
                (cublas.get::<Sgemm>("cublasSgemm_v2").unwrap(), std::ptr::null_mut());
            assert_eq!(
                [create(&mut handle), use_stream.unwrap()(handle, gpu.stream.cu_stream())],
                [0; 2]
            );
            scope!("multiply");
            assert_eq!(
                sgemm(
                    handle, 0, 0, SIDE, SIDE, SIDE, &1.0, input, SIDE, input, SIDE, &0.0, output,
                    SIDE
                ),
                0
            );
        }
        gpu.wait();
    })
    .by_cupti()
    .run();
    let (table, report) = (table(&run), gpu_report(&run));
    assert!(gpu_rows(table.assert_healthy()).iter().any(|(name, _)| !name.starts_with("[CUDA")));
    assert!(launchers(&report).iter().any(|(name, _)| *name == "multiply"), "{report}");
    assert!(!report["notes"].to_string().contains("no launch"), "{report}");
}
