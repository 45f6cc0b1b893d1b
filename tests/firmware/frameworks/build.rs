//! Links each program with its scripts.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg-bin=rtt=-Tdefmt.x");
}
