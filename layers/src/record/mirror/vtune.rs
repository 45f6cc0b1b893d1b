//! Mirroring what is recorded to Intel's ITT interface, which VTune collects from.
//!
//! It uses the raw bindings of `ittapi`, whose safe layer has no frames, counters or markers.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use tickscope_core::choices::MarkerScope;
use tickscope_core::value::Number;
use tickscope_core::{CallId, Kind};

use crate::record;
use crate::record::site::Site;

/// On Windows the functions that take text come in two forms. Those that end in `A` take bytes.
mod itt {
    pub(super) use ittapi_sys::*;
    #[cfg(windows)]
    pub(super) use ittapi_sys::{
        __itt_counter_create_typedA_ptr__3_0 as __itt_counter_create_typed_ptr__3_0,
        __itt_domain_createA_ptr__3_0 as __itt_domain_create_ptr__3_0,
        __itt_string_handle_createA_ptr__3_0 as __itt_string_handle_create_ptr__3_0,
    };
}

const NO_ID: itt::__itt_id = itt::__itt_id { d1: 0, d2: 0, d3: 0 };

/// Calls an ITT function if the collector has it.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the pointers stop changing in `attach`, which is over before any other call. Every
        // argument is a value, a live C string, or a handle that ITT gave and never frees.
        unsafe { (itt::$function).map(|function| function($($argument),*)) }
    };
}

static IS_ATTACHED: OnceLock<bool> = OnceLock::new();

thread_local! {
    /// It is freed whenever it empties, since a profiled allocator may be its first user, and must not
    /// register a destructor.
    static OPEN: RefCell<ManuallyDrop<Vec<&'static Site>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Loads the collector that the environment names, and says whether there is one.
pub(crate) fn attach() -> bool {
    *IS_ATTACHED.get_or_init(|| {
        // The first ITT call loads VTune's collector, or else sets the unused function pointers to
        // null. Creating a domain would do neither.
        call!(__itt_get_timestamp_ptr__3_0());
        // SAFETY: nothing else of ours uses ITT yet.
        unsafe { itt::__itt_task_begin_ptr__3_0 }.is_some()
    })
}

type Known = (*mut itt::__itt_domain, *mut itt::__itt_string_handle, itt::__itt_counter);

/// Runs `mirror` with the site's handles, if there is a collector and it wants the site's domain.
fn with_handles(site: &'static Site, mirror: impl FnOnce(Known)) {
    let is_attached = IS_ATTACHED.get() == Some(&true);
    let Some(extras) = is_attached.then(|| site.extras()).flatten() else { return };
    record::own_work(|| {
        let [domain, name, counter] = extras.vtune.get_or_init(|| {
            let text = |text: &str| CString::new(text.replace('\0', " ")).unwrap_or_default();
            let (domain, name) = (site.info.domain(), site.name());
            // ITT knows a frame only by its domain.
            let domain = text(&if site.info.kind == Kind::Frame {
                format!("{domain}.{name}")
            } else {
                domain.to_owned()
            });
            let (name, double) = (text(&name), itt::__itt_metadata_type___itt_metadata_double);
            let counter = match site.info.kind {
                Kind::Counter | Kind::Memory => call!(__itt_counter_create_typed_ptr__3_0(
                    name.as_ptr(),
                    domain.as_ptr(),
                    double
                )),
                _ => None,
            };
            [
                call!(__itt_domain_create_ptr__3_0(domain.as_ptr())).unwrap_or(null_mut()).cast(),
                call!(__itt_string_handle_create_ptr__3_0(name.as_ptr()))
                    .unwrap_or(null_mut())
                    .cast(),
                counter.unwrap_or(null_mut()).cast(),
            ]
            .map(AtomicPtr::new)
        });
        let domain = domain.load(Relaxed).cast::<itt::__itt_domain>();
        // SAFETY: a domain is never freed. The collector changes its flags to switch it off.
        if !domain.is_null() && unsafe { (&raw const (*domain).flags).read_volatile() } != 0 {
            mirror((domain, name.load(Relaxed).cast(), counter.load(Relaxed).cast()));
        }
    });
}

/// A scope, a poll or a span's entry begins on this thread.
pub(crate) fn begin(site: &'static Site) {
    if IS_ATTACHED.get() == Some(&true)
        && record::own_work(|| OPEN.try_with(|open| open.borrow_mut().push(site))).is_ok()
    {
        with_handles(site, |(domain, name, _)| match site.info.kind {
            Kind::Frame => _ = call!(__itt_frame_begin_v3_ptr__3_0(domain, null_mut())),
            _ => _ = call!(__itt_task_begin_ptr__3_0(domain, NO_ID, NO_ID, name)),
        });
    }
}

fn pop(open: &mut Vec<&'static Site>) -> Option<&'static Site> {
    let site = open.pop();
    if open.is_empty() {
        *open = Vec::new();
    }
    site
}

/// A scope, a poll or a span's entry ends on this thread. ITT can end only the innermost.
pub(crate) fn end() {
    if IS_ATTACHED.get() == Some(&true)
        && let Ok(Some(site)) =
            record::own_work(|| OPEN.try_with(|open| pop(&mut open.borrow_mut())))
    {
        with_handles(site, |(domain, ..)| match site.info.kind {
            Kind::Frame => _ = call!(__itt_frame_end_v3_ptr__3_0(domain, null_mut())),
            _ => _ = call!(__itt_task_end_ptr__3_0(domain)),
        });
    }
}

pub(crate) fn task_start(site: &'static Site, call: CallId) {
    let mut id = itt::__itt_id { d1: call.0, ..NO_ID };
    with_handles(site, |(domain, name, _)| {
        call!(__itt_id_create_ptr__3_0(domain, id));
        match site.info.kind {
            Kind::Frame => call!(__itt_frame_begin_v3_ptr__3_0(domain, &raw mut id)),
            _ => call!(__itt_task_begin_overlapped_ptr__3_0(domain, id, NO_ID, name)),
        };
    });
}

pub(crate) fn task_end(site: &'static Site, call: CallId) {
    let mut id = itt::__itt_id { d1: call.0, ..NO_ID };
    with_handles(site, |(domain, ..)| {
        match site.info.kind {
            Kind::Frame => call!(__itt_frame_end_v3_ptr__3_0(domain, &raw mut id)),
            _ => call!(__itt_task_end_overlapped_ptr__3_0(domain, id)),
        };
        call!(__itt_id_destroy_ptr__3_0(domain, id));
    });
}

pub(crate) fn marker(site: &'static Site, scope: MarkerScope) {
    let scope = match scope {
        MarkerScope::Global => itt::__itt_scope___itt_scope_global,
        MarkerScope::Thread => itt::__itt_scope___itt_scope_track,
        MarkerScope::Task => itt::__itt_scope___itt_scope_task,
        MarkerScope::Marker => itt::__itt_scope___itt_scope_marker,
        _ => itt::__itt_scope___itt_scope_track_group,
    };
    with_handles(site, |(domain, name, _)| {
        _ = call!(__itt_marker_ptr__3_0(domain, NO_ID, name, scope))
    });
}

pub(crate) fn sample(site: &'static Site, value: Number) {
    let mut value = value.to_f64();
    with_handles(site, |(.., counter)| {
        if !counter.is_null() {
            call!(__itt_counter_set_value_ptr__3_0(counter, (&raw mut value).cast()));
        }
    });
}

pub(crate) fn set_paused(is_paused: bool) {
    match (IS_ATTACHED.get(), is_paused) {
        (Some(true), true) => _ = call!(__itt_pause_ptr__3_0()),
        (Some(true), false) => _ = call!(__itt_resume_ptr__3_0()),
        _ => {}
    }
}
