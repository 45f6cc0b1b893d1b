//! GPU work on the same timeline as scopes.
//!
//! Where CUPTI is on the library path and no other tool has it, every kernel, copy, fill and driver
//! call is recorded with no change to the program. Elsewhere, a [`Stream`] times the work that is
//! marked with it. Marks are never counted twice, so a program can have them for both cases.
//!
//! ```no_run
//! # #[cfg(feature = "cuda")]
//! # fn example(stream: std::sync::Arc<tickscope_layers::cuda::CudaStream>) -> Result<(), Box<dyn std::error::Error>> {
//! use tickscope::cuda::{Direction, Stream};
//!
//! let gpu = Stream::new(&stream)?; // from cudarc
//! let numbers = gpu.copy(Direction::HostToDevice, 4000, || stream.clone_htod(&[1_f32; 1000]))?;
//! gpu.scope("fit", || { /* launch kernels on `stream` */ });
//! # Ok(())
//! # }
//! ```

use std::ffi::c_void;
use std::string::String;

use tickscope_layers::cuda::{self, COPY_NAMES, Detail, MEMSET_NAME};

use crate::{Allocation, Device, Error};

/// A CUDA stream whose work is to be timed.
///
/// Each method runs its closure at once and returns its result. None waits for the GPU: the times
/// are fetched later, on another thread. With no session running, they only run the closure.
#[derive(Clone, Debug)]
pub struct Stream {
    inner: cuda::Stream,
    memory: Device,
}

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// Listed as `[CUDA memcpy HtoD]`.
    HostToDevice,
    /// Listed as `[CUDA memcpy DtoH]`.
    DeviceToHost,
    /// Listed as `[CUDA memcpy DtoD]`.
    DeviceToDevice,
}

impl Stream {
    /// Wraps a stream of cudarc 0.19. For any other version, use [`Stream::from_raw`].
    ///
    /// # Errors
    ///
    /// If the driver lacks a function that timing needs, or refuses the stream.
    #[cfg(feature = "cuda")]
    pub fn new(stream: &std::sync::Arc<cuda::CudaStream>) -> Result<Self, Error> {
        Self::around(cuda::Stream::new(stream))
    }

    /// Wraps a `CUstream` or a `cudaStream_t`. Null is the legacy default stream of the current context.
    ///
    /// In code that is built for per-thread default streams, null means another stream. Pass
    /// `CU_STREAM_PER_THREAD` for that, or its work is not what is timed, and the two streams wait for each other.
    ///
    /// # Errors
    ///
    /// If there is no driver, no device or no current context, or the driver refuses the stream.
    ///
    /// # Safety
    ///
    /// The stream must outlast the result and its clones, and its context must outlast every session
    /// in which they are used.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(stream: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller makes the same promise.
        Self::around(unsafe { cuda::Stream::from_raw(stream) })
    }

    fn around(stream: Result<cuda::Stream, String>) -> Result<Self, Error> {
        let inner = stream.map_err(|cause| Error::new([cause].into()))?;
        Ok(Self { memory: Device::new(inner.device_name()), inner })
    }

    /// Times all that `launch` puts on the stream. Scopes may nest.
    pub fn scope<R>(&self, name: &str, launch: impl FnOnce() -> R) -> R {
        self.inner.scope(name, Detail::None, launch)
    }

    /// Times one kernel, and records its grid and block. Those are `[x, y, z]`, or tuples as in
    /// cudarc's `LaunchConfig`.
    pub fn kernel<R>(
        &self,
        name: &str,
        grid: impl Into<[u32; 3]>,
        block: impl Into<[u32; 3]>,
        launch: impl FnOnce() -> R,
    ) -> R {
        self.inner.scope(name, Detail::Kernel([grid.into(), block.into()]), launch)
    }

    /// Times a copy, and records its size and bandwidth.
    pub fn copy<R>(&self, direction: Direction, bytes: usize, launch: impl FnOnce() -> R) -> R {
        let name = match direction {
            Direction::HostToDevice => COPY_NAMES[1],
            Direction::DeviceToHost => COPY_NAMES[2],
            Direction::DeviceToDevice => COPY_NAMES[8],
        };
        self.inner.scope(name, Detail::Bytes(bytes as u64), launch)
    }

    /// Times a fill, and records its size and bandwidth.
    pub fn memset<R>(&self, bytes: usize, launch: impl FnOnce() -> R) -> R {
        self.inner.scope(MEMSET_NAME, Detail::Bytes(bytes as u64), launch)
    }

    /// Puts what `allocate` takes in the memory profile of `gpu/N`, under this name, until the
    /// [`Allocation`] is dropped. Use this and not [`Device::allocated`]: CUPTI would count that
    /// memory a second time.
    ///
    /// # Errors
    ///
    /// That of `allocate`. Nothing is then recorded.
    pub fn allocate<T, E>(
        &self,
        name: &str,
        bytes: usize,
        allocate: impl FnOnce() -> Result<T, E>,
    ) -> Result<(T, Allocation), E> {
        let memory = cuda::Stream::unreported(allocate)?;
        Ok((memory, self.memory.allocated(name, bytes as u64, bytes as u64)))
    }
}
