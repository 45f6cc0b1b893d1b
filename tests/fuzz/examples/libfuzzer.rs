//! The target that `FUZZ_TARGET` names, under libFuzzer. `run` builds it.

#![no_main]

use std::sync::LazyLock;

use tickscope_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    let target = TARGETS.iter().find(|target| target.name == name).expect("the target exists");
    for (number, seed) in target.seeds.iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).expect("the corpus is writable");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| {
    (TARGET.parse)(bytes);
});
