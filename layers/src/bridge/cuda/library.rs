//! Tables of functions from a library that is loaded at run time.
#![allow(unsafe_code)]

use libloading::Library;

/// The first of `names` that the process has loaded, or else that is there: a second copy would fight
/// the program's own. It is never unloaded, since it may have threads.
pub(super) fn open(names: &[&str]) -> Option<&'static Library> {
    in_use(names).or_else(|| names.iter().find_map(|name| load(name)))
}

/// The first of `names` that the process has loaded.
pub(super) fn in_use(names: &[&str]) -> Option<&'static Library> {
    Some(Box::leak(Box::new(names.iter().find_map(|name| already_loaded(name))?)))
}

pub(super) fn load(name: &str) -> Option<&'static Library> {
    // SAFETY: these are NVIDIA's libraries, whose initialisers any program may run.
    Some(Box::leak(Box::new(unsafe { Library::new(name) }.ok()?)))
}

#[cfg(target_os = "linux")]
fn already_loaded(name: &str) -> Option<Library> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: with these flags nothing is loaded, so no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(name), flags) }.ok().map(Library::from)
}

#[cfg(not(target_os = "linux"))]
fn already_loaded(_: &str) -> Option<Library> {
    None
}

/// Declares a table of C functions that return a status. Its `load` names the first that is missing.
macro_rules! functions {
    ($table:ident { $($field:ident = $symbol:ident($($parameter:ty),*);)* }) => {
        pub(super) struct $table {
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_uint,)*
        }

        impl $table {
            fn load(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the signature is that of NVIDIA's header, and the library stays loaded.
                    $field: *unsafe { library.get(stringify!($symbol).as_bytes()) }.map_err(|_| stringify!($symbol))?,
                )*})
            }
        }
    };
}
pub(super) use functions;

/// The result of a function that writes one through a pointer, or else its status.
pub(super) fn fetch<T: Default>(call: impl FnOnce(*mut T) -> u32) -> Result<T, u32> {
    let mut value = T::default();
    check(call(&raw mut value)).map(|()| value)
}

pub(super) fn check(status: u32) -> Result<(), u32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// A text that a library owns.
///
/// # Safety
///
/// `text` is null, or ends with a zero byte.
pub(super) unsafe fn text(text: *const std::ffi::c_char) -> Option<String> {
    // SAFETY: it is not null, and the caller vouches for its end.
    (!text.is_null())
        .then(|| unsafe { std::ffi::CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
