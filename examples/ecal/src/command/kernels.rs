//! `ecal kernels`.

use anyhow::{Context, Result};

use super::say;
use crate::arguments::Kernels;
use crate::backend::compile::{BLOCK, compile};

pub fn run(arguments: &Kernels) -> Result<()> {
    let compiled = compile(arguments.architecture)?;
    say!("{}\nthreads in a block: {BLOCK}", compiled.log.trim());
    if let Some(path) = &arguments.output {
        std::fs::write(path, compiled.ptx)
            .with_context(|| format!("cannot write to {}", path.display()))?;
    }
    Ok(())
}
