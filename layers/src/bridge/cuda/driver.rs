//! The few calls of the CUDA driver that timing needs. None of them waits for a GPU.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint};
use std::sync::OnceLock;

use tickscope_core::gpu::{DeviceId, StreamId};

use super::library::{self, check, fetch, functions};

const NOT_READY: u32 = 600;
const NON_BLOCKING: c_uint = 1;
const CAPTURE_MODE_RELAXED: c_uint = 2;

/// A `CUcontext`. It is live for as long as anything here has it: see [`super::Stream`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct ContextHandle(usize);

/// A `CUstream`, which is live while a [`super::Stream`] or a clock has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct StreamHandle(usize);

/// A `CUevent`, which is live until its pool is dropped.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(super) struct Event(usize);

impl ContextHandle {
    /// # Safety
    ///
    /// The context outlasts every use of the result.
    #[cfg(feature = "cudarc")]
    pub(super) unsafe fn new<T>(context: *mut T) -> Self {
        Self(context.expose_provenance())
    }
}

impl StreamHandle {
    /// Means another stream on each thread.
    pub(super) const PER_THREAD: Self = Self(2);

    /// # Safety
    ///
    /// The stream outlasts every use of the result.
    pub(super) unsafe fn new<T>(stream: *mut T) -> Self {
        Self(stream.expose_provenance())
    }
}

functions!(Functions {
    error_name = cuGetErrorName(c_uint, *mut *const c_char);
    current = cuCtxGetCurrent(*mut ContextHandle);
    push = cuCtxPushCurrent_v2(ContextHandle);
    pop = cuCtxPopCurrent_v2(*mut ContextHandle);
    device = cuCtxGetDevice(*mut c_int);
    context_of = cuStreamGetCtx(StreamHandle, *mut ContextHandle);
    is_capturing = cuStreamIsCapturing(StreamHandle, *mut c_uint);
    swap_capture_mode = cuThreadExchangeStreamCaptureMode(*mut c_uint);
    create_stream = cuStreamCreate(*mut StreamHandle, c_uint);
    destroy_stream = cuStreamDestroy_v2(StreamHandle);
    create_event = cuEventCreate(*mut Event, c_uint);
    destroy_event = cuEventDestroy_v2(Event);
    record = cuEventRecord(Event, StreamHandle);
    query = cuEventQuery(Event);
    elapsed = cuEventElapsedTime(*mut f32, Event, Event);
});

functions!(SinceCuda12 {
    stream_id = cuStreamGetId(StreamHandle, *mut u64);
});

pub(super) struct Driver {
    call: Functions,
    newer: Option<SinceCuda12>,
}

/// A context that is current on this thread, until this is dropped.
pub(super) struct Current<'a> {
    call: &'a Functions,
    newer: Option<&'a SinceCuda12>,
    was_pushed: bool,
}

impl Driver {
    /// The driver, or why there is none. It is not initialised: that is up to the program.
    pub(super) fn get() -> Result<&'static Self, String> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let load = || {
            // The versioned name is first because the other may be the toolkit's stub for linking.
            let library = library::open(&["libcuda.so.1", "libcuda.so", "nvcuda.dll"])
                .ok_or("no CUDA driver (libcuda) was found")?;
            let call =
                Functions::load(library).map_err(|name| format!("the CUDA driver lacks {name}"))?;
            Ok(Self { call, newer: SinceCuda12::load(library).ok() })
        };
        DRIVER.get_or_init(load).as_ref().map_err(String::clone)
    }

    pub(super) fn describe(&self, status: u32) -> String {
        // SAFETY: the pointer is writable, and the driver sets it to null or to a constant text.
        let name = unsafe {
            fetch(|name| (self.call.error_name)(status, name))
                .ok()
                .and_then(|name| library::text(name))
        };
        name.unwrap_or_else(|| format!("CUDA error {status}"))
    }

    /// Whether the program has initialised it.
    pub(super) fn is_up(&self) -> bool {
        // SAFETY: the pointer is writable.
        fetch(|current| unsafe { (self.call.current)(current) }).is_ok()
    }

    pub(super) fn context_of(&self, stream: StreamHandle) -> Result<ContextHandle, u32> {
        // SAFETY: the stream is live, and the pointer is writable.
        fetch(|context| unsafe { (self.call.context_of)(stream, context) })
    }

    /// Lets this thread query events while another captures a graph, which would otherwise fail.
    pub(super) fn ignore_captures(&self) {
        // SAFETY: the pointer is to a valid mode.
        unsafe { (self.call.swap_capture_mode)(&mut { CAPTURE_MODE_RELAXED }) };
    }

    pub(super) fn enter(&self, context: ContextHandle) -> Result<Current<'_>, u32> {
        // SAFETY: the pointer is writable.
        let was_pushed = fetch(|current| unsafe { (self.call.current)(current) })? != context;
        if was_pushed {
            // SAFETY: the context is live.
            check(unsafe { (self.call.push)(context) })?;
        }
        Ok(Current { call: &self.call, newer: self.newer.as_ref(), was_pushed })
    }
}

impl Current<'_> {
    pub(super) fn device(&self) -> Result<DeviceId, u32> {
        // SAFETY: the pointer is writable.
        fetch(|device| unsafe { (self.call.device)(device) }).map(|device| DeviceId(device as u32))
    }

    /// The driver's number for the stream. An old driver has none, and then its handle serves.
    pub(super) fn id_of(&self, stream: StreamHandle) -> StreamId {
        // SAFETY: the stream is live, and the pointer is writable.
        let id =
            self.newer.and_then(|newer| fetch(|id| unsafe { (newer.stream_id)(stream, id) }).ok());
        StreamId(id.unwrap_or_else(|| match stream {
            StreamHandle::PER_THREAD => {
                crate::platform::os::describe_thread(true, |id, _| id.into())
            }
            _ => stream.0 as u64,
        }))
    }

    /// Whether an event on this stream would stay out of any graph.
    pub(super) fn is_free_of_captures(&self, stream: StreamHandle) -> bool {
        // SAFETY: the stream is live, and the pointer is writable.
        fetch(|status| unsafe { (self.call.is_capturing)(stream, status) }) == Ok(0)
    }

    /// A stream that never waits for the default one.
    pub(super) fn create_stream(&self) -> Result<StreamHandle, u32> {
        // SAFETY: the pointer is writable.
        fetch(|stream| unsafe { (self.call.create_stream)(stream, NON_BLOCKING) })
    }

    /// The caller must not use `stream` again.
    pub(super) fn destroy_stream(&self, stream: StreamHandle) {
        // SAFETY: the stream is live until now.
        unsafe { (self.call.destroy_stream)(stream) };
    }

    pub(super) fn create_event(&self) -> Result<Event, u32> {
        // SAFETY: the pointer is writable.
        fetch(|event| unsafe { (self.call.create_event)(event, 0) })
    }

    /// The caller must not use `event` again. It need not be complete.
    pub(super) fn destroy_event(&self, event: Event) {
        // SAFETY: the event is live until now.
        unsafe { (self.call.destroy_event)(event) };
    }

    pub(super) fn record(&self, event: Event, stream: StreamHandle) -> Result<(), u32> {
        // SAFETY: both are live.
        check(unsafe { (self.call.record)(event, stream) })
    }

    /// Whether the stream has yet to reach the event. After a fault it never will, so this is false.
    pub(super) fn is_pending(&self, event: Event) -> bool {
        // SAFETY: the event is live.
        unsafe { (self.call.query)(event) == NOT_READY }
    }

    /// The time from one complete event to another, which may be earlier.
    pub(super) fn nanos_between(&self, from: Event, to: Event) -> Option<f64> {
        // SAFETY: both events are live, and the pointer is writable.
        let milliseconds = fetch(|time| unsafe { (self.call.elapsed)(time, from, to) }).ok()?;
        milliseconds.is_finite().then(|| f64::from(milliseconds) * 1e6)
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        if self.was_pushed {
            // SAFETY: the pointer is writable.
            _ = fetch(|popped| unsafe { (self.call.pop)(popped) });
        }
    }
}
