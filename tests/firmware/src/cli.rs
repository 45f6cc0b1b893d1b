//! The `tickscope` program again, because Cargo builds only a package's own programs for its tests.

fn main() -> std::process::ExitCode {
    tickscope_cli::main()
}
