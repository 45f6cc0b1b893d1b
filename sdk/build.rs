//! Picks the back end by the target and the features, and hands the firmware's linker script to the linker.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        "cargo::rustc-check-cfg=cfg(tickscope_host, tickscope_firmware, tickscope_cortex_m, tickscope_riscv)"
    );
    let variable = |name| env::var(name).unwrap_or_default();
    let has = |name| env::var_os(name).is_some();
    if has("CARGO_FEATURE_CAPTURE") && (has("CARGO_CFG_UNIX") || has("CARGO_CFG_WINDOWS")) {
        println!("cargo::rustc-cfg=tickscope_host");
    }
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
    if has("CARGO_FEATURE_FIRMWARE") {
        println!("cargo::rustc-cfg=tickscope_firmware");
        // A dependency cannot add `-T`, but it can name a library, and a linker reads one that is
        // text as a script. So the firmware's own build needs no change.
        println!("cargo::rerun-if-changed=src/firmware/scripts");
        let scripts = format!("{}/src/firmware/scripts", variable("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-search=native={scripts}");
        let is_gnu = is_gnu_ld(&variable("RUSTC_LINKER"), &variable("CARGO_ENCODED_RUSTFLAGS"));
        let linker = if is_gnu { "gnu" } else { "lld" };
        println!("cargo::rustc-link-lib=static:-bundle,+verbatim=tickscope-{linker}.x");
    }
}

/// Whether GNU ld links, by itself or through GCC. A flag wins over the linker that is `configured`.
fn is_gnu_ld(configured: &str, flags: &str) -> bool {
    let chosen = flags.rsplit('\x1f').find_map(|flag| Some(flag.split_once("linker=")?.1));
    let name = chosen.unwrap_or(configured).trim_end_matches(".exe");
    let tool = name.rsplit(['/', '\\', '-']).next().unwrap_or_default();
    ["ld", "ld.bfd", "gcc", "g++"].contains(&tool) && !flags.contains("-fuse-ld=lld")
}
