//! The time of each module on the GPU's own clock, for the time report.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult};
use cudarc::driver::{CudaEvent, CudaStream};

use crate::report::TimeReport;

#[derive(Clone, Copy)]
pub enum Module {
    CopyIn,
    Multifit,
    Timing,
    CopyOut,
}

const MODULES: [&str; 4] = ["copy-in", "multifit", "timing", "copy-out"];

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// Two events for each module, since one between two modules would also time the host's delay.
pub struct Stopwatch {
    events: Vec<[CudaEvent; 2]>,
    stream: Arc<CudaStream>,
}

impl Stopwatch {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let event = || stream.context().new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let events = MODULES.iter().map(|_| Ok([event()?, event()?])).collect::<Result<_>>()?;
        Ok(Self { events, stream: Arc::clone(stream) })
    }

    /// Times what `launch` puts on the stream.
    pub fn time<T>(&self, module: Module, launch: impl FnOnce() -> Result<T>) -> Result<T> {
        let [start, end] = &self.events[module as usize];
        start.record(&self.stream)?;
        let result = launch()?;
        end.record(&self.stream)?;
        Ok(result)
    }

    /// Every module must have run and ended.
    pub fn report(&self, report: &mut TimeReport) -> Result<()> {
        for (module, [start, end]) in MODULES.into_iter().zip(&self.events) {
            let mut milliseconds = 0.0;
            // cudarc would call a second version of this, which only drivers for CUDA 12.8 and later have.
            // SAFETY: the signature is that of `cuda.h`, the events are live and the pointer is writable.
            unsafe {
                let elapsed = sys::culib().get::<ElapsedTime>(b"cuEventElapsedTime")?;
                elapsed(&raw mut milliseconds, start.cu_event(), end.cu_event()).result()?;
            }
            report.add_on_gpu(
                module,
                Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default(),
            );
        }
        Ok(())
    }
}
