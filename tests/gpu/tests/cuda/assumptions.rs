//! What CUDA and CUPTI do that is easy to overlook. The doubles have been taught each.

use std::ptr::null_mut;

use cudarc::driver::{DevicePtr, sys};
use tickscope::cuda::Stream;
use tickscope::{Config, scope};
use tickscope_e2e::{Subject, Table};
use tickscope_gpu_tests::Libraries::{Cupti, Driver, Toolkit};

use crate::harness::{BLOCKER, Gpu, MS, Timed, driver_calls, gpu_rows, table};

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_fatal_error_of_cupti_is_one_line_and_a_gap_and_the_next_session_works() {
    let run = Subject::new("", || {
        let gpu = Gpu::new(0);
        for name in ["first", "second"] {
            let _session = Config::new().output(format!("table-json:{name}.json")).start().unwrap();
            for _ in 0..4 {
                scope!("round");
                gpu.block(MS);
                gpu.wait();
                tickscope::stats();
            }
        }
    })
    .outputs("")
    .by_cupti()
    .env("DOUBLE_CUPTI_FATAL_AT", "3")
    .run();
    run.said("CUPTI has stopped with CUPTI_ERROR_HARDWARE (the double fails); this session records no more");
    assert_eq!(run.stderr().matches("tickscope: CUPTI").count(), 1);
    for (file, kernels, gaps) in [("first.json", 2, 1), ("second.json", 4, 0)] {
        let table = Table::parse(&run.read(file));
        assert_eq!((table.counts([BLOCKER, "round"]), table.health("gaps")), ([kernels, 4], gaps));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_flush_that_fails_is_told_once() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        (0..3).for_each(|_| _ = (gpu.block(MS), gpu.wait(), tickscope::stats()));
    })
    .by_cupti()
    .env("DOUBLE_CUPTI_FLUSH_FAILS", "1")
    .run();
    assert_eq!(
        run.stderr().matches("fails to deliver its records with CUPTI_ERROR_UNKNOWN").count(),
        1
    );
    assert_eq!((gpu_rows(&table(&run)), table(&run).health("gaps")), (vec![(BLOCKER, 3)], 1));
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn cupti_makes_no_records_that_nothing_selects() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        tickscope::pause();
        (0..1000).for_each(|_| gpu.block(0));
        tickscope::resume();
        (0..100).for_each(|_| gpu.block(0));
        gpu.wait();
    })
    .by_cupti();
    let [all, kernels, calls] = [
        subject.clone(),
        subject.env("TICKSCOPE_KINDS", "gpu"),
        subject.env("TICKSCOPE_FILTER", "-gpu"),
    ]
    .map(|subject| subject.run());
    assert_eq!(table(&all).counts([BLOCKER, "cuLaunchKernel"]), [100, 100]);
    assert_eq!(
        (gpu_rows(&table(&kernels)), table(&calls).counts(["cuLaunchKernel"])),
        (vec![(BLOCKER, 100)], [100])
    );
    // A few more come from before the first choice, and from the profiler's own calls.
    let [all, kernels, calls] = [all, kernels, calls].map(|run| driver_calls(&run)["records"]);
    assert!(
        all < 1000 && (100..110).contains(&kernels) && calls < all - 50,
        "{all} {kernels} {calls}"
    );
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_cupti_that_the_driver_is_too_old_for_gives_way_to_the_next() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.block(MS);
        gpu.wait();
    });
    // The real library cannot work with the driver's double.
    let folder = tempfile::tempdir().unwrap();
    for (library, name) in [
        (Toolkit.folder().join("libcupti.so.13"), "libcupti.so.13"),
        (Cupti.folder().join("libcupti.so"), "libcupti.so.12"),
    ] {
        std::os::unix::fs::symlink(library, folder.path().join(name)).unwrap();
    }
    let subject = subject
        .env("LD_LIBRARY_PATH", std::env::join_paths([&Driver.folder(), folder.path()]).unwrap());
    let run = subject.run();
    assert!(
        gpu_rows(&table(&run)) == [(BLOCKER, 1)] && !run.stderr().contains("CUPTI"),
        "{}",
        run.stderr()
    );

    // A second copy would fight the program's own.
    let run = subject.env("LD_PRELOAD", folder.path().join("libcupti.so.13")).run();
    run.said("cannot use CUPTI: it fails with CUPTI_ERROR_");
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn code_built_for_per_thread_streams_is_timed_by_that_handle_and_not_by_null() {
    const BYTES: usize = 400 << 20;
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        // SAFETY: nothing reads it.
        let memory = unsafe { gpu.stream.alloc::<u8>(BYTES) }.unwrap();
        // The shorter of two counts, in case the thread is descheduled in one.
        for (name, handle) in [("null", 0), ("null", 0), ("per thread", 2)] {
            // SAFETY: both are handles of default streams, the context is never dropped, and the signature is
            // that of `cuda.h`.
            unsafe {
                type Fill = unsafe extern "C" fn(u64, u8, usize, sys::CUstream) -> u32;
                let fill = sys::culib().get::<Fill>(b"cuMemsetD8Async_ptsz").unwrap();
                let timed = Stream::from_raw(std::ptr::without_provenance_mut(handle)).unwrap();
                let address = memory.device_ptr(&gpu.stream).0;
                assert_eq!(timed.scope(name, || fill(address, 1, BYTES, null_mut())), 0);
            }
        }
        std::mem::forget((memory, gpu));
    })
    .by_events()
    .env("TICKSCOPE_KINDS", "gpu")
    .run();
    // The double fills ten bytes a nanosecond.
    let [null, per_thread] = ["null", "per thread"].map(|name| table(&run).row(name).get("min_ns"));
    assert!(per_thread >= BYTES as u64 / 10 && null < per_thread / 2, "{null} {per_thread}");
}
