//! The target that `FUZZ_TARGET` names. `run` builds it for libFuzzer; built plainly, it reads the
//! files that it is given, to debug a failure.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;
use std::{env, fs};

use tickscope_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("the target exists")
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: {
        for (number, seed) in TARGET.seeds.iter().enumerate() {
            fs::write(format!("corpus/seed-{number}"), seed).expect("the corpus is writable");
        }
    },
    |bytes: &[u8]| {
        (TARGET.parse)(bytes);
    }
);

#[cfg(not(fuzzing))]
fn main() {
    for path in env::args().skip(1) {
        let is_accepted = (TARGET.parse)(&fs::read(&path).expect("the file is readable"));
        println!("{path}: {}", if is_accepted { "accepted" } else { "refused" });
    }
}
