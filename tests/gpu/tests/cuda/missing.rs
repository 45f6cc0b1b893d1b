//! Machines that lack a driver, a device or CUPTI.

use tickscope::cuda::Stream;
use tickscope_e2e::Run;
use tickscope_gpu_tests::Libraries::{Cupti, Driver, Stub, Toolkit};

use crate::harness::{Gpu, MS, Timed, gpu_rows, table};

fn try_default_stream() {
    // SAFETY: null is no stream of anyone's.
    eprintln!("error: {}", unsafe { Stream::from_raw(std::ptr::null_mut()) }.unwrap_err());
    tickscope::scope!("on the host");
}

/// What the program was told. The host's profile must be whole.
fn refusal(run: &Run) -> String {
    assert_eq!(table(run).assert_healthy().counts(["on the host"]), [1]);
    assert!(
        run.read("nvprof.txt")
            .ends_with("No kernels were profiled.\nNo API activities were profiled.\n")
    );
    run.said("error: ")
}

#[test]
fn with_no_gpu_the_host_is_still_profiled() {
    let run = on_gpu!(try_default_stream).run();
    // A machine that does have a driver has not initialised it.
    if !refusal(&run).contains("the stream is on no usable GPU") {
        assert_eq!(refusal(&run), "error: no CUDA driver (libcuda) was found");
        run.said("no GPU work will be recorded: no CUDA driver (libcuda) was found");
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_driver_that_is_of_no_use_is_explained() {
    let subject = on_gpu!(try_default_stream);
    // The stub has NVIDIA's names, so this also shows that none of ours is misspelt.
    assert!(refusal(&subject.with(&[Stub]).run()).contains("the stream is on no usable GPU: CUDA"));
    let no_device = subject.with(&[Driver]).env("DOUBLE_DEVICES", "0").run();
    assert!(refusal(&no_device).ends_with("no usable GPU: CUDA_ERROR_NOT_INITIALIZED"));

    let folder = tempfile::tempdir().unwrap();
    let other_library = Toolkit.folder().join("libcudart.so.13");
    std::os::unix::fs::symlink(other_library, folder.path().join("libcuda.so.1")).unwrap();
    let run = subject.env("LD_LIBRARY_PATH", folder.path()).run();
    assert_eq!(refusal(&run), "error: the CUDA driver lacks cuGetErrorName");
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn without_cupti_events_take_over_and_the_reason_is_given() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        gpu.block(MS);
        gpu.spin(MS);
        gpu.wait();
    });
    for (subject, reason) in [
        (subject.with(&[Driver]), "libcupti is not on the library path"),
        (
            subject.with(&[Driver, Cupti]).env("DOUBLE_CUPTI_TAKEN", "1"),
            "another profiler or a debugger has it",
        ),
        (
            subject.with(&[Driver, Cupti]).env("DOUBLE_CUPTI_VERSION", "140000"),
            "libcupti has the version 140000",
        ),
        // The real library has every function that we ask for, but cannot work with the double.
        (subject.with(&[Driver, Toolkit]), "it fails with CUPTI_ERROR_"),
    ] {
        let run = subject.run();
        run.said(&format!("cannot use CUPTI: {reason}"));
        assert_eq!(gpu_rows(&table(&run)), [("spin", 1)]);
        assert!(run.read("nvprof.txt").contains("  launch spin\n"));
    }
    assert!(!subject.by_events().run().stderr().contains("CUPTI"));
}
