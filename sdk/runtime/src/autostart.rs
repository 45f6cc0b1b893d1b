//! Sessions that start with no call of `init`, and end when the process exits.
//!
//! With `TICKSCOPE_AUTOSTART=on`, which `cargo tickscope` sets, any program starts one before `main`. By default
//! only a test or a benchmark does, and only when it reaches a site with no session so far. So one that starts
//! its own sessions is left in charge of them.

use std::cell::OnceCell;
use std::env;
use std::sync::OnceLock;

use tickscope_core::Kind;
use tickscope_core::session::{Settings, Strictness};
use tickscope_exporters::text::quantity::parse_switch;
use tickscope_layers::instrument::handles::Domain;
use tickscope_layers::instrument::scope::Guard;
use tickscope_layers::{ON_FIRST_SITE, os, own_work};

use crate::environment::variable;
use crate::files::plan;
use crate::start::{has_started, start};

/// The domain of the rows that stand for tests which have no site of their own.
const TEST_DOMAIN: &str = "tests";

// SAFETY: the loader calls each pointer in this section as a C function before `main`, and `before_main` is one
// that takes no arguments. It uses only parts of `std` that need no set-up.
#[allow(unsafe_code)]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[used]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    if env::var_os("TICKSCOPE").is_none() {
        return;
    }
    own_work(|| {
        let choice = variable("TICKSCOPE_AUTOSTART");
        match choice.and_then(|word| parse_switch(word.to_str()?.trim())) {
            Some(false) => {}
            // Nextest first asks each program for its tests, which runs none of them.
            Some(true) if is_test() && env::args_os().any(|argument| argument == "--list") => {}
            // A doctest's proc macros may link tickscope, and the compiler loads them.
            Some(true) if matches!(&*plan::program(), "rustc" | "rustdoc") => {}
            Some(true) => _ = start_for_process(),
            None if is_test() => _ = ON_FIRST_SITE.set(begin_test),
            None => {}
        }
    });
}

/// Whether Cargo or nextest is running this process as a test or a benchmark. A program that a test starts is not one.
fn is_test() -> bool {
    let is_in_deps = || {
        env::current_exe()
            .is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))
    };
    env::var_os("CARGO_MANIFEST_DIR").is_some() && is_in_deps() && is_child_of_cargo()
}

fn is_cargo(name: &str) -> bool {
    matches!(name, "cargo" | "cargo-nextest")
}

#[cfg(target_os = "linux")]
fn is_child_of_cargo() -> bool {
    let path = format!("/proc/{}/comm", std::os::unix::process::parent_id());
    std::fs::read_to_string(path).is_ok_and(|name| is_cargo(name.trim()))
}

#[cfg(not(target_os = "linux"))]
fn is_child_of_cargo() -> bool {
    os::parent_name().is_none_or(|name| is_cargo(&name))
}

/// False if nothing records.
fn start_for_process() -> bool {
    let settings = Settings { is_automatic: true, ..Settings::default() };
    matches!(start(settings, Strictness::Print), Ok(Some(_)))
}

/// Starts the session if need be, and a scope that lasts as long as this thread if that is a test's.
fn begin_test() {
    static IS_RECORDING: OnceLock<bool> = OnceLock::new();
    thread_local!(static TEST: OnceCell<Guard> = const { OnceCell::new() });
    if !*IS_RECORDING.get_or_init(|| !has_started() && start_for_process()) {
        return;
    }
    // The harness gives each test a thread, with the test's path for a name.
    let name = own_work(|| os::describe_thread(false, |_, name| name.to_owned()));
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    if name != "main" && name.split("::").all(is_word) {
        let site = Domain::new(TEST_DOMAIN).handle(Kind::Scope, &name);
        _ = TEST.try_with(|test| _ = test.set(site.scope()));
    }
}
