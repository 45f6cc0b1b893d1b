//! Real firmware, on real targets.

use serde_json::json;
use tickscope_e2e::tools::perfetto;
use tickscope_firmware_tests::{M4, RISCV, image};

use crate::{metrics, runner};

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn the_example_is_built_run_and_profiled_on_every_target() {
    let targets =
        "host:backend.opt_level=0,qemu-cortex-m:machine=microbit,qemu-cortex-m,qemu-riscv32";
    let ran = runner("", &["run", "-t", targets, "-o", "out", "--repeat", "2", "--num-runs", "3"])
        .passed();
    for (label, cpi) in
        [("qemu-cortex-m-microbit", 1.024), ("qemu-cortex-m", 1.6), ("qemu-riscv32", 1.0)]
    {
        let found = metrics(&ran.read(&format!("out/{label}/run_metrics.csv")));
        assert_eq!(found["Min Total Cycles"], found["Max Total Cycles"]);
        assert!((found["Total CPI"].parse::<f64>().unwrap() - cpi).abs() < 1e-3);
        // The network has 60,544 multiplications, each of a few instructions.
        let instructions: f64 = found["Average Run Instructions"].parse().unwrap();
        assert!((3e5..9e5).contains(&instructions), "{instructions}");
        // The total is the three runs and little else, and the profiler's part is beside it.
        let figure = |name: &str| found[name].parse::<f64>().unwrap() / (3.0 * instructions);
        assert!((1.0..1.02).contains(&figure("Average Total Instructions")), "{found:?}");
        assert!((0.002..0.1).contains(&figure("Profiler Instructions")), "{found:?}");
        let sizes = metrics(&ran.read(&format!("out/{label}/compile_metrics.csv")));
        let rom = |ending| {
            let elf = ran.folder.path().join(format!("out/{label}/digits-{label}{ending}.elf"));
            image(&elf).0.len()
        };
        let expected = [0, rom("-plain"), rom("") - rom("-plain")].map(|size| size.to_string());
        assert_eq!(
            ["RAM data", "Total ROM", "Profiler ROM"].map(|name| sizes[name].clone()),
            expected
        );
    }
    for label in ["host-0", "qemu-cortex-m", "qemu-riscv32"] {
        assert_eq!(
            metrics(&ran.read(&format!("out/{label}/run_metrics.csv")))["Validation"],
            "True"
        );
        assert!(ran.read(&format!("out/{label}/table.txt")).contains("network::Network::infer"));
        assert!(ran.read(&format!("out/{label}/graph.svg")).contains("shortcut"));
    }
    const SLICES: &str =
        "slice join thread_track on track_id = thread_track.id join thread using (utid)";
    let [inferences, launches, placed] = perfetto(
        &ran.folder.path().join("out/trace.json"),
        [
            &format!(
                "select count(*) as count from {SLICES} where slice.name like '%::infer' group by upid"
            ),
            &format!(
                "select count(*) as count from {SLICES} join process using (upid) \
                 where slice.name = 'launch' and process.name like 'mcu-runner%'"
            ),
            "select count(*) as count from slice new join slice launch on launch.name = 'launch' \
             and new.ts between launch.ts and launch.ts + launch.dur where new.name like '%Network::new'",
        ],
    );
    assert_eq!(inferences, vec![json!({"count": 13}); 4]);
    assert_eq!([launches, placed], [[json!({"count": 16})], [json!({"count": 4})]]);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_real_hang_and_a_real_trap_keep_their_logs() {
    for (board, target) in [(M4, "qemu-cortex-m"), (RISCV, "qemu-riscv32")] {
        let elf = board.build("cases", true);
        let run = |more: &[&str]| {
            runner("", &[&["run", elf.to_str().unwrap(), "-t", target, "-o", "out"], more].concat())
        };
        let hung = run(&["--timeout", "3s", "--", "hang"]).failed(1, "timed out");
        assert!(hung.read(&format!("out/{target}_out.log")).contains("Program start."));
        let trapped =
            run(&["-f", "log_instructions", "--", "fault"]).failed(1, "the firmware trapped");
        assert!(
            trapped.read("out/table.txt").contains("descend (3 unfinished)")
                && trapped.has("out/instructions.log")
        );
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn the_example_notices_a_wrong_weight() {
    let mut elf = std::fs::read(RISCV.build("digits", true)).unwrap();
    let model = include_str!("../../../firmware/src/model.rs");
    let first_row = model.split_once("weights: [").unwrap().1.split(['[', ']']).nth(1).unwrap();
    let weights: Vec<u8> = first_row
        .split(',')
        .map(|weight| weight.trim().parse::<i8>().unwrap().cast_unsigned())
        .collect();
    let at = elf.windows(weights.len()).position(|window| window == weights).unwrap();
    elf[at + 4] ^= 0x40;
    let ran = runner(elf, &["run", "input", "-t", "qemu-riscv32", "-o", "out"])
        .failed(18, "not the expected ones");
    assert!(ran.read("out/table.txt").contains("mismatch"));
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_stream_may_share_the_uart_with_the_log() {
    let elf = std::fs::read(RISCV.build("cases", true)).unwrap();
    let arguments = ["run", "input", "-t", "qemu-riscv32", "-f", "vext", "-o", "out", "--", "uart"];
    let ran = runner(elf, &arguments).passed();
    assert_eq!(metrics(&ran.read("out/run_metrics.csv"))["Total Cycles"], "7");
    let table = ran.read("out/table.txt");
    assert!(
        table.lines().any(|line| line.split_whitespace().take(2).eq(["leaf", "300"])),
        "{table}"
    );
}
