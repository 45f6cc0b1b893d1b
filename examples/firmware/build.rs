//! Links firmware with its runtime's script.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for script in std::env::var("DEP_BOARD_SCRIPTS").unwrap_or_default().split_whitespace() {
        println!("cargo::rustc-link-arg=-T{script}");
    }
}
