//! The `tickscope` program.

fn main() -> std::process::ExitCode {
    tickscope_cli::main()
}
