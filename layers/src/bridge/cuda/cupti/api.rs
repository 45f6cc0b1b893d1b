//! The calls to CUPTI, and its calls back.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_uint, c_void};
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tickscope_core::gpu::DeviceId;

use super::decode::{self, Function, Report};
use super::memory::{self, DRIVER_DOMAIN};
use crate::bridge::cuda::library::{self, check, fetch, functions};
use crate::platform::clock;
use crate::platform::os::PerProcess;
use crate::record;

const LIBRARIES: [&str; 6] = [
    "libcupti.so",
    "libcupti.so.13",
    "libcupti.so.12",
    "libcupti.so.11.8",
    "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
    "/usr/local/cuda/lib64/libcupti.so",
];
/// Those whose records [`decode`] knows: CUDA 11.8 to 13.
const VERSIONS: std::ops::Range<u32> = 18..140_000;
const NO_MORE_RECORDS: u32 = 12;
const ALREADY_SUBSCRIBED: u32 = 39;
const RUNTIME_DOMAIN: c_uint = 2;
const SYSTEM_THREAD_IDS: c_uint = 1;
const FORCED: u32 = 1;
const BUFFER_WORDS: usize = 32 << 10;
/// Bounds the memory that reports can take if they come faster than they are recorded.
const MAX_REPORTS: usize = 1 << 20;

type Callback = unsafe extern "C" fn(*mut c_void, c_uint, u32, *const memory::CallbackData);
type Requested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Completed = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

functions!(Functions {
    version = cuptiGetVersion(*mut u32);
    describe = cuptiGetResultString(c_uint, *mut *const c_char);
    function_name = cuptiGetCallbackName(c_uint, u32, *mut *const c_char);
    device = cuptiGetDeviceId(*mut c_void, *mut u32);
    subscribe = cuptiSubscribe(*mut usize, Callback, *mut c_void);
    unsubscribe = cuptiUnsubscribe(usize);
    enable_callback = cuptiEnableCallback(u32, usize, c_uint, u32);
    set_clock = cuptiActivityRegisterTimestampCallback(extern "C" fn() -> u64);
    set_thread_ids = cuptiSetThreadIdType(c_uint);
    set_buffers = cuptiActivityRegisterCallbacks(Requested, Completed);
    enable = cuptiActivityEnable(c_uint);
    disable = cuptiActivityDisable(c_uint);
    flush = cuptiActivityFlushAll(u32);
    next_record = cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut u8);
    dropped = cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize);
});

/// Reports that wait to be recorded, and how many were lost. Absent while nothing is subscribed.
static INBOX: PerProcess<(Vec<Report>, u64)> = PerProcess::empty();
/// Setting CUPTI's clock again is reported to put the next records in another clock.
static HAS_CLOCK: AtomicBool = AtomicBool::new(false);

fn cupti() -> Result<&'static Functions, String> {
    static CUPTI: OnceLock<Result<Functions, String>> = OnceLock::new();
    let load = || {
        let library = library::open(&LIBRARIES).ok_or("libcupti is not on the library path")?;
        let call = Functions::load(library).map_err(|name| format!("libcupti lacks {name}"))?;
        // SAFETY: the pointer is writable.
        match fetch(|version| unsafe { (call.version)(version) }).unwrap_or(0) {
            version if VERSIONS.contains(&version) => Ok(call),
            version => Err(format!(
                "libcupti has the version {version}, and only those of CUDA 11.8 to 13 are known"
            )),
        }
    };
    CUPTI.get_or_init(load).as_ref().map_err(String::clone)
}

/// The one subscription that a process can have.
pub(super) struct Subscription {
    call: &'static Functions,
    subscriber: Option<usize>,
}

impl Subscription {
    pub(super) fn start() -> Result<Self, String> {
        let call = cupti()?;
        let describe = |status| {
            if status == ALREADY_SUBSCRIBED {
                return "another profiler or a debugger has it".to_owned();
            }
            // SAFETY: the pointer is writable, and CUPTI sets it to a constant text.
            let name = unsafe {
                fetch(|name| (call.describe)(status, name))
                    .ok()
                    .and_then(|name| library::text(name))
            };
            format!("it fails with {}", name.unwrap_or_else(|| format!("error {status}")))
        };
        // SAFETY: the pointer is writable, and the callback lasts for ever.
        let subscriber =
            fetch(|handle| unsafe { (call.subscribe)(handle, memory::callback, null_mut()) })
                .map_err(describe)?;
        let subscription = Self { call, subscriber: Some(subscriber) };
        INBOX.lock().iter_mut().for_each(|inbox| **inbox = Some(Default::default()));
        memory::start(device_of);

        // SAFETY: the subscriber is live, and the callbacks last for ever.
        let enable = || unsafe {
            // These three come first, so that they hold for every record.
            if !HAS_CLOCK.load(Ordering::Relaxed) {
                check((call.set_clock)(now))?;
                HAS_CLOCK.store(true, Ordering::Relaxed);
            }
            check((call.set_thread_ids)(SYSTEM_THREAD_IDS))?;
            check((call.set_buffers)(requested, completed))?;
            memory::functions().try_for_each(|id| {
                check((call.enable_callback)(1, subscriber, DRIVER_DOMAIN, id))
            })?;
            // An older CUPTI refuses those that it does not know.
            for id in memory::CONTEXT_MAKERS {
                (call.enable_callback)(1, subscriber, DRIVER_DOMAIN, id);
            }
            decode::KINDS.into_iter().try_for_each(|kind| check((call.enable)(kind)))
        };
        enable().map(|()| subscription).map_err(describe)
    }

    /// Has CUPTI deliver the buffers in which all work has ended. It does not wait for a GPU.
    pub(super) fn flush(&self) {
        // SAFETY: it takes no pointer.
        unsafe { (self.call.flush)(0) };
    }

    /// Has CUPTI deliver every buffer. Work that has not ended comes with no times.
    pub(super) fn flush_all(&self) {
        // SAFETY: it takes no pointer.
        unsafe { (self.call.flush)(FORCED) };
    }

    /// What has been delivered, and how many records were lost.
    pub(super) fn take_reports(&self) -> (Vec<Report>, u64) {
        // SAFETY: null means the global queue, and the pointer is writable.
        let dropped =
            fetch(|count| unsafe { (self.call.dropped)(null_mut(), 0, count) }).unwrap_or(0);
        let (reports, lost) = INBOX
            .lock()
            .and_then(|mut inbox| inbox.as_mut().map(std::mem::take))
            .unwrap_or_default();
        (reports, lost + dropped as u64)
    }

    /// A function's name, without the suffixes that its versions have.
    pub(super) fn name_of(&self, function: Function) -> String {
        let domain = if function.is_runtime { RUNTIME_DOMAIN } else { DRIVER_DOMAIN };
        // SAFETY: the pointer is writable, and CUPTI sets it to a constant text.
        let name = unsafe {
            fetch(|name| (self.call.function_name)(domain, function.id, name))
                .ok()
                .and_then(|name| library::text(name))
        };
        let plain = name.as_deref().and_then(|name| name.split('_').find(|part| !part.is_empty()));
        plain.map_or_else(|| format!("function {}", function.id), str::to_owned)
    }

    /// Has everything delivered, and leaves CUPTI free for another client.
    pub(super) fn stop(&mut self) {
        if let Some(subscriber) = self.subscriber.take() {
            // SAFETY: the subscriber is live until the last call.
            unsafe {
                decode::KINDS.into_iter().for_each(|kind| _ = (self.call.disable)(kind));
                (self.call.flush)(FORCED);
                (self.call.unsubscribe)(subscriber);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.stop();
        INBOX.lock().iter_mut().for_each(|inbox| **inbox = None);
        memory::stop();
    }
}

/// # Safety
///
/// `context` is one that CUPTI gave to the running callback.
pub(super) unsafe fn device_of(context: *mut c_void) -> Option<DeviceId> {
    let call = cupti().ok()?;
    // SAFETY: the caller vouches for the context, and the pointer is writable.
    fetch(|device| unsafe { (call.device)(context, device) }).ok().map(DeviceId)
}

extern "C" fn now() -> u64 {
    clock::now().0
}

unsafe extern "C" fn requested(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    // Words, because records are aligned as those are.
    let words = record::own_work(|| Box::into_raw(vec![0_u64; BUFFER_WORDS].into_boxed_slice()));
    // SAFETY: CUPTI gives writable pointers.
    unsafe { (*buffer, *size, *max_records) = (words.cast(), 8 * BUFFER_WORDS, 0) };
}

/// Decodes at once, while the names that the records point to are sure to be there.
unsafe extern "C" fn completed(_: *mut c_void, _: u32, buffer: *mut u8, size: usize, used: usize) {
    // A buffer of another size was lent by an earlier client.
    let (Ok(call), true) = (cupti(), !buffer.is_null() && size == 8 * BUFFER_WORDS) else { return };
    record::own_work(|| {
        let (mut reports, mut record, mut status) =
            (Vec::new(), null_mut(), if used == 0 { NO_MORE_RECORDS } else { 0 });
        // SAFETY: the buffer is from `requested`, and is ours again. CUPTI finds the records in it.
        unsafe {
            while status == 0 {
                status = (call.next_record)(buffer, used, &raw mut record);
                reports.extend((status == 0).then(|| decode::report(record)).flatten());
            }
            drop(Box::from_raw(slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS)));
        }
        if let Some((waiting, lost)) = INBOX.lock().as_deref_mut().and_then(Option::as_mut) {
            // After a record that CUPTI cannot read, the number of the rest is unknown.
            *lost += u64::from(status != NO_MORE_RECORDS);
            match waiting.len() < MAX_REPORTS {
                true => waiting.append(&mut reports),
                false => *lost += reports.len() as u64,
            }
        }
    });
}
