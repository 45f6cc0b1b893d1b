//! Where the fit runs.

pub mod compile;
mod cpu;
mod gpu;
mod stopwatch;
mod stream;

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use cudarc::driver::DriverError;

use crate::arguments::{BackendChoice, Resources};
pub use stream::Stream;

const GPU_STREAMS: u16 = 4;

pub struct Backend {
    /// What runs the fit, for the user.
    pub description: String,
    pub streams: Vec<Box<dyn Stream>>,
}

impl Backend {
    pub fn open(choice: BackendChoice, resources: &Resources) -> Result<Self> {
        match choice {
            BackendChoice::Cpu => Self::cpu(resources, ""),
            BackendChoice::Gpu => Self::gpu(resources).context("cannot use a GPU"),
            BackendChoice::Auto => Self::gpu(resources).or_else(|error| {
                Self::cpu(resources, &format!("; no GPU is used: {}", explain(&error)))
            }),
        }
    }

    fn cpu(resources: &Resources, remark: &str) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(resources.threads.map_or(0, usize::from))
            .thread_name(|number| format!("worker {number}"));
        let pool = Arc::new(pool.build().context("cannot start the threads")?);
        let (threads, streams) = (pool.current_num_threads(), resources.streams.unwrap_or(1));
        Ok(Self {
            description: format!(
                "cpu, {}, {}{remark}",
                counted(threads, "thread"),
                counted(streams.into(), "stream")
            ),
            streams: (0..streams).map(|_| Box::new(cpu::Stream::new(&pool)) as _).collect(),
        })
    }

    fn gpu(resources: &Resources) -> Result<Self> {
        let device = gpu::Device::open(resources.device, resources.kernels.as_deref())?;
        let streams = resources.streams.unwrap_or(GPU_STREAMS);
        Ok(Self {
            description: format!("gpu, {}, {}", device.name, counted(streams.into(), "stream")),
            streams: (0..streams)
                .map(|_| Ok(Box::new(device.stream()?) as _))
                .collect::<Result<_>>()?,
        })
    }
}

/// A line for the processor, and one for each GPU.
pub fn hardware() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let cpu = format!(
        "CPU: {}, {}",
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        counted(cores, "core")
    );
    let gpus = match gpu::device_names() {
        Ok(names) => names
            .iter()
            .enumerate()
            .map(|(ordinal, name)| format!("\nGPU {ordinal}: {name}"))
            .collect(),
        Err(error) => format!("\nGPU: none; {}", explain(&error)),
    };
    cpu + &gpus
}

/// An error and its causes. cudarc would show the driver's as a Rust value.
pub fn explain(error: &Error) -> String {
    let causes = error.chain().map(|cause| match cause.downcast_ref::<DriverError>() {
        Some(error @ DriverError(code)) => match error.error_string() {
            Ok(text) => format!("{} ({code:?})", text.to_string_lossy()),
            Err(_) => format!("{code:?}"),
        },
        None => cause.to_string(),
    });
    causes.collect::<Vec<_>>().join(": ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
