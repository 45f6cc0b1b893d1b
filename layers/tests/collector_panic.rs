//! A panic on the collector's thread.

#![cfg(all(target_os = "linux", not(any(tickscope_loom, tickscope_portable))))]

use tickscope_core::Kind;
use tickscope_core::pool::WhenFull;
use tickscope_layers::instrument::handles::Domain;
use tickscope_layers::{CaptureSink, Options, Recording, Selection};

/// Takes the capture's start, and panics at the collector's first round.
struct Bomb(bool);

impl CaptureSink for Bomb {
    fn append(&mut self, _: &[u8]) -> bool {
        assert!(!std::mem::replace(&mut self.0, true), "on purpose");
        true
    }
}

#[test]
fn the_program_goes_on_and_the_pool_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let pool = folder.path().join("pool");
    let options = Options {
        selection: Selection::new("", "all", false),
        buffer: 64 << 10,
        when_full: WhenFull::Wait,
        pool_path: Some(pool.clone()),
        emit_spans: false,
        wake_delay: false,
        observing: Default::default(),
        domain_field: true,
        name_bytes: usize::MAX,
        name_quota: usize::MAX,
        cupti: false,
        warn: |_| (),
        by: String::new(),
        per_entry: String::new(),
        program: "test".to_owned(),
        rank: None,
        throttle: None,
    };
    let (recording, ..) = Recording::start(options, Box::new(Bomb(false))).unwrap();
    let scope = Domain::new("test").handle(Kind::Scope, "scope");
    (0..100_000).for_each(|_| drop(scope.scope()));
    let outcome = recording.stop();
    tickscope_layers::detach();
    assert!(outcome.has_failed && (1..100_000).contains(&outcome.losses.dropped), "{outcome:?}");
    assert!(pool.metadata().unwrap().len() > 64 << 10);
}
