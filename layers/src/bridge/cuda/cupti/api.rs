//! The calls to CUPTI, and its calls back.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{c_char, c_uint, c_void};
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::atomic::Ordering;

use tickscope_core::gpu::DeviceId;
use tickscope_core::{Kind, Ticks};

use super::decode::{self, CALL_KINDS, Function, Report, WORK_KINDS};
use super::libraries::{self, Cupti, Functions};
use super::memory::{self, DRIVER_DOMAIN};
use crate::bridge::cuda::library::{self, check, fetch};
use crate::bridge::cuda::work::{GPU_DOMAIN, HOST_DOMAIN};
use crate::platform::clock;
use crate::platform::os::PerProcess;
use crate::record;
use crate::record::selection::Selection;

const NO_MORE_RECORDS: u32 = 12;
const ALREADY_SUBSCRIBED: u32 = 39;
const RUNTIME_DOMAIN: c_uint = 2;
const STATE_DOMAIN: c_uint = 6;
const FATAL_ERROR: u32 = 1;
const SYSTEM_THREAD_IDS: c_uint = 1;
const FORCED: u32 = 1;
const BUFFER_WORDS: usize = 32 << 10;
/// Bounds the memory that reports can take if they come faster than they are recorded.
const MAX_REPORTS: usize = 1 << 20;

/// The start of `CUpti_StateData`.
#[repr(C)]
struct Notification {
    status: c_uint,
    message: *const c_char,
}

/// What CUPTI's callbacks share with the thread that fetches.
struct Inbox {
    call: &'static Functions,
    delivery: Delivery,
    /// When each buffer that CUPTI still has was lent, by its address.
    lent: BTreeMap<usize, Ticks>,
    /// Why CUPTI has shut itself down. Calling it after that would start it afresh, with none of our settings.
    failure: Option<String>,
}

/// Reports that wait to be recorded.
#[derive(Default)]
pub(super) struct Delivery {
    pub(super) reports: Vec<Report>,
    /// How many records were lost.
    pub(super) lost: u64,
    /// When the oldest buffer that CUPTI still has was lent.
    pub(super) withheld_since: Option<Ticks>,
}

/// Absent while nothing is subscribed.
static INBOX: PerProcess<Inbox> = PerProcess::empty();

/// CUPTI must not be called in `action`, since it may call back.
fn with_inbox<R>(action: impl FnOnce(&mut Inbox) -> R) -> Option<R> {
    INBOX.lock()?.as_mut().map(action)
}

/// The functions of the CUPTI that is subscribed to, unless it has failed.
fn working() -> Option<&'static Functions> {
    with_inbox(|inbox| inbox.failure.is_none().then_some(inbox.call))?
}

fn describe(call: &Functions, status: u32) -> String {
    // SAFETY: the pointer is writable, and CUPTI sets it to a constant text.
    let name = unsafe {
        fetch(|name| (call.describe)(status, name)).ok().and_then(|name| library::text(name))
    };
    name.unwrap_or_else(|| format!("error {status}"))
}

/// Turns on the kinds of records that `selection` may keep, and turns off the rest, for which the program
/// would pay all the same. It has taken effect when it returns.
pub(in crate::bridge::cuda) fn select(selection: &Selection) {
    let Some(call) = working() else { return };
    for (kinds, kind, domain) in
        [(WORK_KINDS, Kind::Gpu, GPU_DOMAIN), (CALL_KINDS, Kind::Api, HOST_DOMAIN)]
    {
        let switch = if selection.may_keep(kind, domain) { call.enable } else { call.disable };
        // SAFETY: it takes no pointer.
        kinds.iter().for_each(|kind| _ = unsafe { switch(*kind) });
    }
}

/// The one subscription that a process can have.
pub(super) struct Subscription {
    cupti: &'static Cupti,
    subscriber: Option<usize>,
}

impl Subscription {
    /// Tries each CUPTI in turn. If none works, it says why the first does not.
    pub(super) fn start() -> Result<Self, String> {
        let mut refusal = None;
        for candidate in libraries::candidates() {
            let cause = match candidate.as_ref().map(|cupti| (cupti, Self::start_with(cupti))) {
                Ok((_, Ok(subscription))) => return Ok(subscription),
                Ok((_, Err(ALREADY_SUBSCRIBED))) => {
                    return Err("another profiler or a debugger has it".to_owned());
                }
                Ok((cupti, Err(status))) => {
                    format!("it fails with {}", describe(&cupti.call, status))
                }
                Err(cause) => cause.clone(),
            };
            refusal.get_or_insert(cause);
        }
        Err(refusal.unwrap_or_else(|| "libcupti is not on the library path".to_owned()))
    }

    fn start_with(cupti @ Cupti { call, has_clock }: &'static Cupti) -> Result<Self, u32> {
        // SAFETY: the pointer is writable, and the callback lasts for ever.
        let subscriber = fetch(|handle| unsafe { (call.subscribe)(handle, callback, null_mut()) })?;
        let subscription = Self { cupti, subscriber: Some(subscriber) };
        let empty =
            || Inbox { call, delivery: Delivery::default(), lent: BTreeMap::new(), failure: None };
        INBOX.lock().iter_mut().for_each(|inbox| **inbox = Some(empty()));
        memory::start(device_of);

        // SAFETY: the subscriber is live, and the callbacks last for ever.
        unsafe {
            // An older CUPTI has no such domain, and there only a failing flush tells.
            (call.enable_callback)(1, subscriber, STATE_DOMAIN, FATAL_ERROR);
            // These three come first, so that they hold for every record.
            if !has_clock.load(Ordering::Relaxed) {
                check((call.set_clock)(now))?;
                has_clock.store(true, Ordering::Relaxed);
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
            // All are tried now, so that a later choice of them cannot fail unseen.
            WORK_KINDS.iter().chain(CALL_KINDS).try_for_each(|kind| check((call.enable)(*kind)))?;
        }
        Ok(subscription)
    }

    /// Has CUPTI deliver the buffers in which all work has ended. It does not wait for a GPU.
    pub(super) fn flush(&self) -> Result<(), String> {
        let Some(call) = working() else { return Ok(()) };
        // SAFETY: it takes no pointer.
        check(unsafe { (call.flush)(0) }).map_err(|status| describe(call, status))
    }

    /// Has CUPTI deliver every buffer. Work that has not ended comes with no times.
    pub(super) fn flush_all(&self) {
        // SAFETY: it takes no pointer.
        working().inspect(|call| _ = unsafe { (call.flush)(FORCED) });
    }

    /// Why CUPTI has shut itself down, if it has.
    pub(super) fn failure(&self) -> Option<String> {
        with_inbox(|inbox| inbox.failure.clone())?
    }

    pub(super) fn take_delivery(&self) -> Delivery {
        // SAFETY: null means the global queue, and the pointer is writable.
        let dropped = working()
            .and_then(|call| fetch(|count| unsafe { (call.dropped)(null_mut(), 0, count) }).ok());
        let take = |inbox: &mut Inbox| Delivery {
            withheld_since: inbox.lent.values().min().copied(),
            lost: inbox.delivery.lost + dropped.unwrap_or(0) as u64,
            ..std::mem::take(&mut inbox.delivery)
        };
        with_inbox(take).unwrap_or_default()
    }

    /// A function's name, without the suffixes that its versions have.
    pub(super) fn name_of(&self, function: Function) -> String {
        let domain = if function.is_runtime { RUNTIME_DOMAIN } else { DRIVER_DOMAIN };
        // SAFETY: the pointer is writable, and CUPTI sets it to a constant text.
        let name = unsafe {
            fetch(|name| (self.cupti.call.function_name)(domain, function.id, name))
                .ok()
                .and_then(|name| library::text(name))
        };
        let plain = name.as_deref().and_then(|name| name.split('_').find(|part| !part.is_empty()));
        plain.map_or_else(|| format!("function {}", function.id), str::to_owned)
    }

    /// Has everything delivered, and leaves CUPTI free for another client.
    pub(super) fn stop(&mut self) {
        let (call, has_failed) = (&self.cupti.call, self.failure().is_some());
        // It has forgotten its clock too.
        self.cupti.has_clock.fetch_and(!has_failed, Ordering::Relaxed);
        if let Some(subscriber) = self.subscriber.take().filter(|_| !has_failed) {
            // SAFETY: the subscriber is live until the last call.
            unsafe {
                WORK_KINDS.iter().chain(CALL_KINDS).for_each(|kind| _ = (call.disable)(*kind));
                (call.flush)(FORCED);
                (call.unsubscribe)(subscriber);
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
    let call = record::own_work(working)?;
    // SAFETY: the caller vouches for the context, and the pointer is writable.
    fetch(|device| unsafe { (call.device)(context, device) }).ok().map(DeviceId)
}

unsafe extern "C" fn callback(_: *mut c_void, domain: c_uint, id: u32, data: *const c_void) {
    if domain == DRIVER_DOMAIN {
        // SAFETY: in this domain CUPTI gives the data of a call.
        unsafe { memory::on_call(id, data.cast()) };
    } else if (domain, id) == (STATE_DOMAIN, FATAL_ERROR) {
        record::own_work(|| {
            let Some(call) = working() else { return };
            // SAFETY: in this domain CUPTI gives a notification, whose message is null or a text.
            let (status, message) = unsafe {
                let Notification { status, message } = *data.cast();
                (status, library::text(message))
            };
            let message = message.map(|text| {
                format!(" ({})", text.split_whitespace().collect::<Vec<_>>().join(" "))
            });
            let cause = describe(call, status) + &message.unwrap_or_default();
            with_inbox(|inbox| inbox.failure = Some(cause));
        });
    }
}

extern "C" fn now() -> u64 {
    clock::now().0
}

unsafe extern "C" fn requested(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    // Words, because records are aligned as those are.
    let words = record::own_work(|| {
        let words = Box::into_raw(vec![0_u64; BUFFER_WORDS].into_boxed_slice());
        with_inbox(|inbox| inbox.lent.insert(words.addr(), clock::now()));
        words
    });
    // SAFETY: CUPTI gives writable pointers.
    unsafe { (*buffer, *size, *max_records) = (words.cast(), 8 * BUFFER_WORDS, 0) };
}

/// Decodes at once, while the names that the records point to are sure to be there.
unsafe extern "C" fn completed(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, used: usize) {
    record::own_work(|| {
        // Any other buffer was lent by an earlier client.
        let ours =
            |inbox: &mut Inbox| inbox.lent.contains_key(&buffer.addr()).then_some(inbox.call);
        let Some(call) = with_inbox(ours).flatten() else { return };
        let (mut reports, mut record, mut status) =
            (Vec::new(), null_mut(), if used == 0 { NO_MORE_RECORDS } else { 0 });
        // SAFETY: the buffer is from `requested`, and is ours again. CUPTI finds the records in it.
        unsafe {
            while status == 0 {
                status = (call.next_record)(buffer, used, &raw mut record);
                reports.extend((status == 0).then(|| decode::report(record)).flatten());
            }
        }
        with_inbox(|Inbox { delivery: Delivery { reports: waiting, lost, .. }, lent, .. }| {
            lent.remove(&buffer.addr());
            // After a record that CUPTI cannot read, the number of the rest is unknown.
            *lost += u64::from(status != NO_MORE_RECORDS);
            match waiting.len() < MAX_REPORTS {
                true => waiting.append(&mut reports),
                false => *lost += reports.len() as u64,
            }
        });
        // SAFETY: `requested` made it so, and nothing refers to it now.
        drop(unsafe {
            Box::from_raw(slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS))
        });
    });
}
