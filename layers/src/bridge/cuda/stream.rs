//! A stream of the program's, and the scopes on it.

use std::ffi::c_void;
use std::sync::Arc;

use tickscope_core::Kind;

use super::driver::{ContextHandle, Driver, StreamHandle};
use super::events::Place;
use super::owner::CudaStream;
use super::watch;
use super::work::{self, Detail, device_name};
use crate::instrument::scope;
use crate::record;
use crate::record::registry;

/// A live CUDA stream. Its context stays live until its work has been timed: through cudarc's reference
/// count, or by the promise of the caller of [`Stream::from_raw`].
#[derive(Clone, Debug)]
pub struct Stream(Place);

impl Stream {
    /// Wraps a stream of cudarc's, or says why it cannot.
    #[cfg(feature = "cudarc")]
    #[allow(unsafe_code)]
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self, String> {
        // SAFETY: the `Place` keeps the stream alive, and whatever outlasts the `Place` keeps the context.
        let (handle, context) = unsafe {
            (StreamHandle::new(stream.cu_stream()), ContextHandle::new(stream.context().cu_ctx()))
        };
        Self::locate(handle, Some(context), Some(Arc::clone(stream)))
    }

    /// Wraps a `CUstream`, or says why it cannot.
    ///
    /// # Safety
    ///
    /// The stream outlasts the result, and its context outlasts every session in which it is used.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(stream: *mut c_void) -> Result<Self, String> {
        // SAFETY: the caller vouches for it.
        Self::locate(unsafe { StreamHandle::new(stream) }, None, None)
    }

    fn locate(
        handle: StreamHandle,
        context: Option<ContextHandle>,
        owner: Option<Arc<CudaStream>>,
    ) -> Result<Self, String> {
        record::own_work(|| {
            let driver = Driver::get()?;
            let locate = || {
                let context = context.map_or_else(|| driver.context_of(handle), Ok)?;
                let device = driver.enter(context)?.device()?;
                Ok(Self(Place { context, device, handle, owner }))
            };
            let located = super::cupti::unlisted(locate).map_err(|status| {
                format!("the stream is on no usable GPU: {}", driver.describe(status))
            })?;
            super::fetcher::settle_at_exit();
            Ok(located)
        })
    }

    /// Runs `launch`, and has the work that it puts on the stream timed.
    pub fn scope<R>(&self, name: &str, detail: Detail, launch: impl FnOnce() -> R) -> R {
        if registry::running().is_none() {
            return launch();
        }
        let events = watch::events();
        // CUPTI reports the real API calls, so an API site here would count each launch twice.
        let kind = if events.is_some() { Kind::Api } else { Kind::Scope };
        let on_host =
            scope::scope(record::own_work(|| work::host_site(kind, &format!("launch {name}"))));
        let _on_stream = events.and_then(|events| {
            events.begin(&self.0, work::gpu_site(name), detail, on_host.is_recorded())
        });
        launch()
    }

    /// Runs `allocate` so that CUPTI does not report what it allocates.
    pub fn unreported<R>(allocate: impl FnOnce() -> R) -> R {
        super::cupti::unreported(allocate)
    }

    /// The name of its GPU in the memory profile.
    pub fn device_name(&self) -> String {
        record::own_work(|| device_name(self.0.device))
    }
}
