//! Picks the firmware back end by the target, and hands its linker script to the linker.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tickscope_firmware, tickscope_cortex_m, tickscope_riscv)");
    let variable = |name| env::var(name).unwrap_or_default();
    // On stable Rust, only the target's name tells Cortex-M from other Arm cores.
    let cores = ["thumbv6m-", "thumbv7m-", "thumbv7em-", "thumbv8m."];
    if variable("CARGO_CFG_TARGET_OS") != "none" {
        return;
    } else if cores.iter().any(|core| variable("TARGET").starts_with(core)) {
        println!("cargo::rustc-cfg=tickscope_cortex_m");
    } else if variable("CARGO_CFG_TARGET_ARCH") == "riscv32" {
        println!("cargo::rustc-cfg=tickscope_riscv");
    } else {
        return;
    }
    if env::var_os("CARGO_FEATURE_FIRMWARE").is_some() {
        println!("cargo::rustc-cfg=tickscope_firmware");
        // A dependency cannot add `-T`, but it can name a library, and a linker reads one that is
        // text as a script. So the firmware's own build needs no change.
        println!("cargo::rerun-if-changed=src/firmware/tickscope.x");
        println!("cargo::rustc-link-search=native={}/src/firmware", variable("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-lib=static:-bundle,+verbatim=tickscope.x");
    }
}
