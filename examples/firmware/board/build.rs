//! Picks the memory map.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=memory");
    let variable = |name| env::var(name).unwrap_or_default();
    let (map, scripts) = match variable("CARGO_CFG_TARGET_ARCH").as_str() {
        _ if variable("CARGO_CFG_TARGET_OS") != "none" => return,
        "riscv32" => ("riscv", "memory.x link.x"),
        _ => ("cortex-m", "link.x"),
    };
    println!("cargo::rustc-link-search={}/memory/{map}", variable("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=scripts={scripts}");
}
