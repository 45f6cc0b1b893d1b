//! `tickscope diff` on recordings of real programs.

use serde_json::Value;
use tickscope::profile;
use tickscope_e2e::tools::{repository, shared_data};
use tickscope_e2e::{MS, Run, case, profiled, subject};

use super::gate::assert_agrees;
use crate::futures::{pause, runtime};

fn compare(run: &Run, before: &str, after: &str) -> (Value, Run) {
    let arguments = ["diff", before, "--against", after, "--format=json", "--fail-over=10%"];
    let mut diff = run.cli_with(&arguments, &[]);
    diff.status();
    (serde_json::from_str(&diff.stdout()).expect("JSON"), diff)
}

#[test]
fn an_async_call_that_waits_longer_or_for_ever_fails_in_every_mode() {
    #[profile(name = "handle")]
    async fn handle(wait: u64) {
        pause(wait).await;
    }
    let subject = profiled!(|| {
        tickscope::scope!("start");
        let (runtime, wait) = (runtime(), case().parse().unwrap());
        let tasks = Vec::from_iter((0..50).map(|_| runtime.spawn(handle(wait))));
        if wait < 1000 {
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        } else {
            runtime.block_on(pause(1000));
        }
        // Dropping it would cancel the calls, and so end them.
        std::mem::forget(runtime);
    });
    let run = subject.case("1").run();
    let record = |mode: &str, wait: &str| {
        let file = format!("{mode}-{wait}.ticks");
        (run.then_start(&subject.case(wait).env("TICKSCOPE_MODE", mode).outputs(&file)), file)
    };
    for mode in ["timeline", "summary", "flight"] {
        let [quick, slow, hung] = ["10", "900", "1000000"]
            .map(|wait| record(mode, wait))
            .map(|(program, file)| (program.succeeded(), file).1);
        for (after, unfinished) in [(slow, 0.0), (hung, 50.0)] {
            let (found, mut diff) = compare(&run, &quick, &after);
            let rows = found["rows"].as_array().unwrap();
            let row = rows.iter().find(|row| row["name"] == "handle").unwrap();
            assert!(row["fails"] == true && row["measure"] == "wall", "{after}: {row}");
            assert!(row["after_ns"].as_f64() > Some((500 * MS) as f64), "{after}: {row}");
            assert_eq!(row["unfinished_after"], unfinished);
            assert_eq!(row["measures"].get("p99").is_some(), unfinished == 0.0);
            assert_eq!(diff.status().code(), Some(1));
            diff.said("--fail-over allows: handle");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn runs_on_different_hardware_are_said_to_be() {
    let subject = subject!(|| {
        if case() == "pinned" {
            #[allow(unsafe_code)]
            // SAFETY: an empty set is all zeros, and the size is that of the set.
            unsafe {
                let mut cores = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
                libc::sched_setaffinity(0, size_of_val(&cores), &cores);
            }
        }
        let _session = tickscope::init();
        crate::leaves(1);
    });
    let run = subject.run();
    let pinned = subject.case("pinned").env("TICKSCOPE_MODE", "summary").outputs("pinned.ticks");
    run.then_start(&pinned).succeeded();
    let (found, diff) = compare(&run, "run.ticks", "pinned.ticks");
    let model = found["hardware_after"][0].as_str().unwrap().strip_suffix(", 1 core").unwrap();
    let cores = std::thread::available_parallelism().unwrap().get();
    let before = found["hardware_before"][0].as_str().unwrap();
    assert!(!model.is_empty() && before.starts_with(&format!("{model}, {cores} core")), "{found}");

    let differs = cores > 1;
    assert_eq!(found["hardware_differs"], differs);
    assert_eq!(diff.stderr().contains("different hardware"), differs);
    for format in ["text", "md"] {
        let output =
            run.cli(&["diff", "run.ticks", "--against", "pinned.ticks", "--format", format]);
        assert_eq!(output.stdout().contains("different hardware"), differs);
    }
    // A capture of the first release does not name its hardware.
    let stored = repository().join("tests/data/format-1/timeline.ticks");
    for same in ["run.ticks", stored.to_str().unwrap()] {
        assert_eq!(compare(&run, same, "run.ticks").0["hardware_differs"], false);
    }
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_a_pytorch_run_that_takes_half_as_long_again_fails() {
    let run = subject!(|| ()).run();
    let [control, test] = ["control", "test"].map(|side| {
        shared_data(&format!("chrome/kineto_diff_{side}.json.gz")).to_str().unwrap().to_owned()
    });
    let (found, mut diff) = compare(&run, &control, &test);
    let whole = &found["run"];
    assert!(whole["fails"] == true && super::is_near(&whole["change"], 0.51), "{whole}");
    assert!(diff.status().code() == Some(1) && !diff.stdout().contains("within noise"));
    found["rows"].as_array().unwrap().iter().for_each(assert_agrees);
    assert!(compare(&run, &control, &control).1.status().success());
}
