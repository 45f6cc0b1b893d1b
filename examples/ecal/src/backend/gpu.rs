//! The fit as two CUDA kernels, with a thread for each channel.
#![allow(unsafe_code)]

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DeviceRepr, LaunchConfig, PinnedHostSlice,
    PushKernelArg, ValidAsZeroBits, result, sys,
};
use cudarc::nvrtc::Ptx;
use tickscope::Allocation;
use tickscope::cuda::{self, Direction};

use super::compile::{BLOCK, compile};
use super::stopwatch::{Module, Stopwatch};
use crate::conditions::{CONDITIONS, Conditions};
use crate::digi::{CHANNELS, Digi, Hit};
use crate::report::{TimeReport, module};

const KERNELS: [&str; 2] = ["ecal_multifit", "ecal_timing"];
/// The channels that a stream's buffers hold.
const CAPACITY: usize = CHANNELS as usize;
/// What cudarc calls for this module.
const FUNCTIONS: &str = "cuInit cuGetErrorString cuDeviceGet cuDeviceGetAttribute cuDeviceGetName \
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent cuCtxSetCurrent \
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuMemAlloc_v2 cuMemFree_v2 \
    cuMemAllocAsync cuMemFreeAsync cuMemHostAlloc cuMemFreeHost cuMemcpyHtoDAsync_v2 \
    cuMemcpyDtoHAsync_v2 cuMemsetD8Async cuModuleLoadData cuModuleGetFunction cuModuleUnload \
    cuLaunchKernel cuEventCreate cuEventDestroy_v2 cuEventSynchronize cuEventRecord cuEventElapsedTime \
    cuDeviceGetCount";

macro_rules! plain_data {
    ($($name:ty),*) => {$(
        // SAFETY: it is `repr(C)`, and holds no pointer.
        unsafe impl DeviceRepr for $name {}
        // SAFETY: it holds only numbers, and a `Detector`, whose first variant is 0.
        unsafe impl ValidAsZeroBits for $name {}
    )*};
}
plain_data!(Conditions, Digi, Hit);

/// cudarc panics where a library or a function is missing, so look first.
fn check_driver() -> Result<()> {
    // SAFETY: loading the driver runs only its own initialisers, and nothing found is called.
    unsafe {
        ensure!(sys::is_culib_present(), "no CUDA driver (libcuda) was found");
        for function in FUNCTIONS.split_whitespace() {
            ensure!(
                sys::culib().get::<*const ()>(function.as_bytes()).is_ok(),
                "the CUDA driver is too old: it lacks {function}"
            );
        }
    }
    Ok(())
}

/// The name of each GPU. It opens none.
pub fn device_names() -> Result<Vec<String>> {
    check_driver()?;
    let name = |ordinal| Ok(result::device::get_name(result::device::get(ordinal)?)?);
    (0..CudaContext::device_count()?).map(name).collect()
}

pub struct Device {
    pub name: String,
    context: Arc<CudaContext>,
    kernels: [CudaFunction; 2],
}

impl Device {
    /// Opens a GPU, and loads the kernels from the PTX file `compiled` or else compiles them.
    #[tickscope::profile(name = "open device")]
    pub fn open(ordinal: u16, compiled: Option<&Path>) -> Result<Self> {
        check_driver()?;
        let context = CudaContext::new(ordinal.into())
            .with_context(|| format!("CUDA has no usable device {ordinal}"))?;
        // SAFETY: every buffer is made, used and freed on one stream.
        unsafe { context.disable_event_tracking() };

        let image = match compiled {
            Some(path) => {
                let ptx = std::fs::read_to_string(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(!ptx.contains('\0'), "{} is not PTX", path.display());
                Ptx::from_src(ptx)
            }
            None => {
                let (major, minor) = context.compute_capability()?;
                let compiled = compile((major * 10 + minor).try_into()?)
                    .context("without --kernels, the kernels must be compiled")?;
                Ptx::from_binary(compiled.cubin)
            }
        };
        let module = context.load_module(image).context("the driver cannot load the kernels")?;
        let [multifit, timing] = KERNELS
            .map(|name| module.load_function(name).with_context(|| format!("no kernel {name}")));
        Ok(Self { name: context.name()?, kernels: [multifit?, timing?], context })
    }

    pub fn stream(&self) -> Result<Stream> {
        let stream = self.context.new_stream()?;
        let timed = cuda::Stream::new(&stream)?;
        let mut conditions = Buffer::new("conditions", &stream, &timed, CONDITIONS.len())?;
        conditions.stage(&*CONDITIONS)?;
        conditions.upload(CONDITIONS.len())?;
        Ok(Stream {
            conditions,
            digis: Buffer::new("digis", &stream, &timed, CAPACITY)?,
            hits: Buffer::new("hits", &stream, &timed, CAPACITY)?,
            kernels: self.kernels.clone(),
            stopwatch: Stopwatch::new(&stream)?,
            timed,
            stream,
        })
    }
}

/// Device memory, and the pinned memory through which copies to and from it do not block.
struct Buffer<T> {
    device: CudaSlice<T>,
    host: PinnedHostSlice<T>,
    timed: cuda::Stream,
    _in_profile: Allocation,
}

impl<T: Copy + DeviceRepr + ValidAsZeroBits> Buffer<T> {
    fn new(
        name: &str,
        stream: &Arc<CudaStream>,
        timed: &cuda::Stream,
        length: usize,
    ) -> Result<Self> {
        // SAFETY: the memory is filled with zeros, which are valid, before anything reads it.
        let host = unsafe {
            let mut host = stream
                .context()
                .alloc_pinned_with_flags::<T>(length, 0)
                .context("cannot pin memory")?;
            host.as_mut_ptr()?.write_bytes(0, length);
            host
        };
        let bytes = host.num_bytes();
        // SAFETY: it is filled with zeros next.
        let allocate = || unsafe { stream.alloc(length) };
        let (mut device, _in_profile) =
            timed.allocate(name, bytes, allocate).context("cannot allocate on the GPU")?;
        timed.memset(bytes, || stream.memset_zeros(&mut device))?;
        Ok(Self { device, host, timed: timed.clone(), _in_profile })
    }

    /// Puts `items` in the pinned memory, which no copy may be using.
    fn stage(&mut self, items: &[T]) -> Result<()> {
        self.host.as_mut_slice()?[..items.len()].copy_from_slice(items);
        Ok(())
    }

    /// Starts a copy of the first `length` items to the device.
    fn upload(&mut self, length: usize) -> Result<()> {
        let (stream, staged) = (Arc::clone(self.device.stream()), &self.host.as_slice()?[..length]);
        let copy = || stream.memcpy_htod(staged, &mut self.device);
        Ok(self.timed.copy(Direction::HostToDevice, size_of_val(staged), copy)?)
    }

    /// Starts a copy of the first `length` items from the device.
    fn download(&mut self, length: usize) -> Result<()> {
        let (stream, staged) = (self.device.stream(), &mut self.host.as_mut_slice()?[..length]);
        let copy = || stream.memcpy_dtoh(&self.device.slice(..length), staged);
        Ok(self.timed.copy(Direction::DeviceToHost, length * size_of::<T>(), copy)?)
    }
}

pub struct Stream {
    conditions: Buffer<Conditions>,
    digis: Buffer<Digi>,
    hits: Buffer<Hit>,
    kernels: [CudaFunction; 2],
    stopwatch: Stopwatch,
    timed: cuda::Stream,
    stream: Arc<CudaStream>,
}

impl Stream {
    fn launch(&mut self, channels: u32) -> Result<()> {
        let shape = LaunchConfig {
            grid_dim: (channels.div_ceil(BLOCK), 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        let modules = [Module::Multifit, Module::Timing];
        for ((kernel, name), module) in self.kernels.iter().zip(KERNELS).zip(modules) {
            let mut launch = self.stream.launch_builder(kernel);
            launch
                .arg(&self.conditions.device)
                .arg(&self.digis.device)
                .arg(&mut self.hits.device)
                .arg(&channels);
            // SAFETY: these are the kernel's parameters, and the buffers hold `channels` items.
            let launch = || unsafe { launch.launch(shape) };
            let marked = || Ok(self.timed.kernel(name, shape.grid_dim, shape.block_dim, launch)?);
            self.stopwatch.time(module, marked).with_context(|| format!("cannot launch {name}"))?;
        }
        Ok(())
    }
}

impl super::Stream for Stream {
    fn fit(&mut self, digis: &[Digi], report: &mut TimeReport) -> Result<Vec<Hit>> {
        let mut hits = Vec::with_capacity(digis.len());
        for part in digis.chunks(CAPACITY) {
            module!(report, "upload", {
                self.digis.stage(part)?;
                self.stopwatch.time(Module::CopyIn, || self.digis.upload(part.len()))?
            });
            module!(report, "launch", self.launch(part.len() as u32))?;
            module!(report, "download", {
                self.stopwatch.time(Module::CopyOut, || self.hits.download(part.len()))?;
                self.stream.synchronize()?;
                hits.extend_from_slice(&self.hits.host.as_slice()?[..part.len()]);
            });
            self.stopwatch.report(report)?;
        }
        Ok(hits)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A copy may still be reading the pinned memory.
        _ = self.stream.synchronize();
    }
}
