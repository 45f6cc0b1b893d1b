//! The `cargo tickscope` program.

fn main() -> std::process::ExitCode {
    tickscope_cli::cargo::main()
}
