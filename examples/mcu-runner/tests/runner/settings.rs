//! Targets, and who decides their settings.

use mcu_runner::{Launch, Settings, target};

use crate::runner;

#[test]
fn a_target_only_fills_in_what_the_user_left_open() {
    let mut settings = Settings::default();
    settings.set("machine", "microbit");
    settings.set("backend.cpu", "cortex-m0plus");
    let target = target::find("qemu-cortex-m").unwrap().create(&mut settings).unwrap();
    let values = ["platform.triple", "backend.cpu", "shift"].map(|key| settings.text(key).unwrap());
    assert_eq!(values, ["thumbv6m-none-eabi", "cortex-m0plus", "6"]);
    assert_eq!(target.hardware().has_fpu, Some(false));
}

#[test]
fn features_and_arguments_reach_the_simulator() {
    let mut settings = Settings::default();
    ["vext", "gdbserver"].into_iter().for_each(|feature| settings.set(feature, "true"));
    let target = target::find("qemu-riscv32").unwrap().create(&mut settings).unwrap();
    let launch = Launch {
        number: 0,
        elf: "/a.elf".into(),
        folder: "/".into(),
        arguments: vec!["a,b".into()],
    };
    let command = format!("{:?}", target.command(&launch).unwrap());
    for part in ["rv32,v=true,vlen=128", "tcp:127.0.0.1:2222", "arg=a,,b"] {
        assert!(command.contains(part), "{command}");
    }
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    for (arguments, cause) in [
        (&["-t", "spike"][..], "there is no target `spike`; there are host, "),
        (&["-t", "host", "-c", "machine=virt"], "setting or feature `machine`"),
        (&["-t", "host:machine=virt"], "host has no setting or feature `machine`"),
        (&["-t", "host", "-f", "vext"], "`vext`"),
        (&["-t", "host", "-c", "fclk"], "not KEY=VALUE"),
        (&["-t", "host", "--fclk", "fast"], "`fclk=fast`: expected a rate"),
        (&["-t", "host,host"], "given twice"),
        (&["-t", "command"], "--command"),
        (&["-t", "host", "missing.elf"], "cannot read missing.elf"),
    ] {
        assert!(
            !runner("", &[&["run", "-o", "out"], arguments].concat()).failed(2, cause).has("out")
        );
    }
}

#[test]
fn what_is_missing_is_named() {
    runner("", &["run", "-o", "out", "-t", "qemu-riscv32:qemu=no-such-qemu", "input"])
        .failed(1, "no-such-qemu was not found; install QEMU");
    runner("", &["run", "-o", "out", "-t", "qemu-cortex-m:platform.triple=thumbv4t-none-eabi"])
        .failed(1, "rustup target add thumbv4t-none-eabi");
    runner(
        tickscope_firmware_tests::elf::with_sections(&[]),
        &["run", "-o", "out", "-t", "qemu-riscv32", "input"],
    )
    .failed(1, "is for 32-bit Arm, but qemu-riscv32 runs 32-bit RISC-V");
}

#[test]
fn every_target_is_listed() {
    let listed = runner("", &["targets"]).passed().stdout;
    for part in
        ["host: ", "qemu-cortex-m: ", "cortex-m4, 1 core, an FPU, 25 MHz", "-f vext", "-c command="]
    {
        assert!(listed.contains(part), "{listed}");
    }
}
