//! Device allocations, from CUPTI's callbacks. Those run inside the driver's call, so unlike
//! activity records they come in order of time, and on the thread whose name scope applies.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{c_char, c_uint, c_void};

use crate::bridge::cuda::fetcher;
use crate::bridge::cuda::work::memory_of;
use crate::instrument::handles::Allocation;
use crate::platform::os::PerProcess;
use crate::record;
use crate::record::registry;

/// CUPTI's ids. The parameters of each begin as [`AllocationParameters`].
const ALLOCATORS: [(u32, &str); 6] = [
    (243, "cuMemAlloc"),
    (371, "cuMemAllocManaged"),
    (598, "cuMemAllocAsync"),
    (599, "cuMemAllocAsync"),
    (611, "cuMemAllocFromPoolAsync"),
    (612, "cuMemAllocFromPoolAsync"),
];
/// `cuMemFree` and both forms of `cuMemFreeAsync`. Their parameters begin with the address.
const FREES: [u32; 3] = [245, 600, 601];
/// `cuDevicePrimaryCtxRetain` and the forms of `cuCtxCreate`, after which the driver is up.
pub(super) const CONTEXT_MAKERS: [u32; 4] = [386, 235, 645, 757];
pub(super) const DRIVER_DOMAIN: c_uint = 1;
const ON_ENTRY: c_uint = 0;

/// The start of `CUpti_CallbackData`.
#[repr(C)]
pub(super) struct CallbackData {
    moment: c_uint,
    function: *const c_char,
    parameters: *const c_void,
    status: *const c_uint,
    symbol: *const c_char,
    context: *mut c_void,
}

#[repr(C)]
struct AllocationParameters {
    address: *const u64,
    bytes: usize,
}

/// Finds the device of a live context.
type DeviceOf = unsafe fn(*mut c_void) -> Option<tickscope_core::gpu::DeviceId>;

static DEVICE_OF: std::sync::OnceLock<DeviceOf> = std::sync::OnceLock::new();
/// By address. Absent while nothing is subscribed.
static LIVE: PerProcess<HashMap<u64, Allocation>> = PerProcess::empty();

thread_local! {
    static IS_UNREPORTED: Cell<bool> = const { Cell::new(false) };
}

/// The functions that allocate or free.
pub(super) fn functions() -> impl Iterator<Item = u32> {
    ALLOCATORS.into_iter().map(|(id, _)| id).chain(FREES)
}

pub(super) fn start(device_of: DeviceOf) {
    _ = DEVICE_OF.set(device_of);
    LIVE.lock().iter_mut().for_each(|live| **live = Some(HashMap::new()));
}

/// Forgets the live allocations without recording frees, so the profile still shows them as live.
pub(super) fn stop() {
    record::own_work(|| drop(LIVE.lock().and_then(|mut live| live.take())));
}

pub(in crate::bridge::cuda) fn unreported<R>(allocate: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_UNREPORTED.set(self.0);
        }
    }
    let _restore = Restore(IS_UNREPORTED.replace(true));
    allocate()
}

/// Sets the allocation at `address`. The previous one is dropped outside `own_work`, so its free is recorded.
fn replace(address: u64, allocation: Option<Allocation>) {
    let _freed = record::own_work(|| {
        let mut live = LIVE.lock()?;
        match allocation {
            Some(allocation) => live.as_mut()?.insert(address, allocation),
            None => live.as_mut()?.remove(&address),
        }
    });
}

/// # Safety
///
/// `data` is what CUPTI gave to the running callback, for this function of the driver.
pub(super) unsafe fn on_call(function: u32, data: *const CallbackData) {
    if registry::running().is_none() {
        return;
    }
    // SAFETY: CUPTI gives callback data with the function's parameters, and on exit
    // its status. A call that succeeded has written the address.
    unsafe {
        let data = &*data;
        if data.moment == ON_ENTRY {
            // By the time of its exit, another thread may have been given the address.
            if FREES.contains(&function) {
                replace(*data.parameters.cast(), None);
            }
        } else if CONTEXT_MAKERS.contains(&function) {
            if *data.status == 0 {
                fetcher::settle_at_exit();
            }
        } else if let Some((_, name)) = ALLOCATORS.into_iter().find(|(id, _)| *id == function)
            && *data.status == 0
            && !IS_UNREPORTED.get()
            && let &AllocationParameters { address, bytes: bytes @ 1.. } = &*data.parameters.cast()
            && let Some(device) = DEVICE_OF.get().and_then(|device_of| device_of(data.context))
        {
            replace(
                *address,
                Some(memory_of(device).allocate(name, bytes as u64, bytes as u64, false)),
            );
        }
    }
}
