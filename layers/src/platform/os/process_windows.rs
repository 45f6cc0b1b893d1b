//! Threads and the process on Windows.

#![allow(unsafe_code)]

use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::Foundation::{CloseHandle, GetLastError, HANDLE, LocalFree, SetLastError};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetCurrentThreadId, OpenProcess,
    PROCESS_QUERY_LIMITED_INFORMATION, QueryFullProcessImageNameW,
};

// windows-sys takes the first from `kernel32`, which lacks it on Server 2016, and the others it lacks or
// has behind large features.
windows_link::link!("kernelbase.dll" "system" fn GetThreadDescription(thread: HANDLE, text: *mut *mut u16) -> i32);
windows_link::link!("ntdll.dll" "system" fn RtlDllShutdownInProgress() -> u8);
windows_link::link!("ntdll.dll" "system" fn NtQueryInformationProcess(
    process: HANDLE, class: i32, facts: *mut [usize; 6], len: u32, written: *mut u32
) -> i32);

/// There is no `fork` to guard against.
pub(crate) fn call_in_forked_child(_: fn()) {
    _ = super::note_fork;
}

/// Makes `FreeLibrary` leave this library in memory, because a session's threads run its code.
pub(crate) fn stay_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is only an address to look up, and the result is writable.
    unsafe { GetModuleHandleExW(flags, stay_loaded as *const u16, &mut null_mut()) };
}

/// Whether the process is ending, and has already lost its other threads. A library's `atexit` runs then.
pub fn threads_are_gone() -> bool {
    // SAFETY: it has no arguments and cannot fail.
    unsafe { RtlDllShutdownInProgress() != 0 }
}

/// It only serves to recognise `exec`, which Windows lacks.
pub fn process_age() -> Option<Duration> {
    None
}

pub(crate) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}

/// Calls `describe` with the calling thread's id and name.
///
/// `thread::current` would do, but can end the process when a thread is starting or exiting.
pub fn describe_thread<R>(_is_exiting: bool, describe: impl FnOnce(u32, &str) -> R) -> R {
    let (mut name, mut len, mut text) = ([0; 256], 0, null_mut());
    // SAFETY: on success `text` is a terminated string, which is read no further and then freed.
    unsafe {
        if GetThreadDescription(GetCurrentThread(), &mut text) >= 0 {
            let units = (0..).map(|index| *text.add(index)).take_while(|unit| *unit != 0);
            for character in char::decode_utf16(units).flatten() {
                let Some(room) = name.get_mut(len..len + character.len_utf8()) else { break };
                len += character.encode_utf8(room).len();
            }
            LocalFree(text.cast());
        }
    }
    // SAFETY: it has no arguments and cannot fail.
    describe(unsafe { GetCurrentThreadId() }, str::from_utf8(&name[..len]).unwrap_or(""))
}

/// The name of the program that started this one.
pub fn parent_name() -> Option<String> {
    const BASIC_INFORMATION: i32 = 0;
    const PARENT_ID: usize = 5;
    let (mut facts, mut path) = ([0; 6], [0; 1024]);
    let (size, mut len) = (size_of_val(&facts) as u32, path.len() as u32);
    // SAFETY: both buffers are as long as stated, and the handle is closed only if it was opened.
    let is_known = unsafe {
        NtQueryInformationProcess(
            GetCurrentProcess(),
            BASIC_INFORMATION,
            &mut facts,
            size,
            null_mut(),
        );
        let parent = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, facts[PARENT_ID] as u32);
        let parent = Some(parent).filter(|parent| !parent.is_null())?;
        let is_known = QueryFullProcessImageNameW(parent, 0, path.as_mut_ptr(), &mut len) != 0;
        CloseHandle(parent);
        is_known
    };
    let path = String::from_utf16_lossy(path.get(..len as usize).filter(|_| is_known)?);
    Some(Path::new(&path).file_stem()?.to_string_lossy().to_lowercase())
}

/// The machine's name.
pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// Windows has no such limit.
pub fn file_size_limit() -> u64 {
    u64::MAX
}

/// Puts the thread's last error back when dropped.
pub(crate) struct KeptErrno(u32);

impl KeptErrno {
    pub(crate) fn new() -> Self {
        // SAFETY: it only reads a word of the thread's.
        Self(unsafe { GetLastError() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: it only writes a word of the thread's.
        unsafe { SetLastError(self.0) };
    }
}

/// Users have no numbers here.
pub fn user_id() -> Option<u32> {
    None
}
