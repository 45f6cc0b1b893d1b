//! The copies of CUPTI that a machine has. One may be too new for its driver, and another not.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use libloading::Library;

use crate::bridge::cuda::library::{self, fetch, functions};

const LIBRARIES: [&str; 6] = [
    "libcupti.so",
    "libcupti.so.13",
    "libcupti.so.12",
    "libcupti.so.11.8",
    "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
    "/usr/local/cuda/lib64/libcupti.so",
];
/// Those whose records we know: CUDA 11.8 to 13.
const VERSIONS: std::ops::Range<u32> = 18..140_000;

type Callback = unsafe extern "C" fn(*mut c_void, c_uint, u32, *const c_void);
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

pub(super) struct Cupti {
    pub(super) call: Functions,
    /// Setting its clock again is reported to put the next records in another clock.
    pub(super) has_clock: AtomicBool,
}

type Loaded = Option<Result<Cupti, String>>;

fn check(library: &'static Library) -> Result<Cupti, String> {
    let call = Functions::load(library).map_err(|name| format!("libcupti lacks {name}"))?;
    // SAFETY: the pointer is writable.
    match fetch(|version| unsafe { (call.version)(version) }).unwrap_or(0) {
        version if VERSIONS.contains(&version) => {
            Ok(Cupti { call, has_clock: AtomicBool::new(false) })
        }
        version => Err(format!(
            "libcupti has the version {version}, and only those of CUDA 11.8 to 13 are known"
        )),
    }
}

/// The one that the program has loaded, since a second would fight it; or else each that is found. None is
/// loaded before it is asked for.
pub(super) fn candidates() -> impl Iterator<Item = &'static Result<Cupti, String>> {
    static PROGRAMS: OnceLock<Loaded> = OnceLock::new();
    static FOUND: [OnceLock<Loaded>; LIBRARIES.len()] =
        [const { OnceLock::new() }; LIBRARIES.len()];
    // Once we have loaded one, it would pass for the program's.
    let has_loaded = FOUND.iter().any(|found| found.get().is_some_and(Option::is_some));
    if !has_loaded && let Some(library) = library::in_use(&LIBRARIES) {
        PROGRAMS.get_or_init(|| Some(check(library)));
    }
    let programs = PROGRAMS.get().and_then(Option::as_ref);
    let others = FOUND.iter().zip(LIBRARIES).filter(move |_| programs.is_none());
    let others = others
        .filter_map(|(found, name)| found.get_or_init(|| library::load(name).map(check)).as_ref());
    programs.into_iter().chain(others)
}
