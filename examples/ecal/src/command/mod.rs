//! One module for each subcommand.

pub mod bench;
pub mod compare;
pub mod fit;
pub mod kernels;
pub mod overhead;
pub mod run;

/// Writes a line to stdout, where `println!` would panic if the reader has gone.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stdout(), $($format)*);
    }};
}
use say;

/// The mean, and the standard deviation of a sample.
fn mean_and_spread(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0).max(1.0)).sqrt())
}
