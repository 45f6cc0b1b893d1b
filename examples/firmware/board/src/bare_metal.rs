//! What the microcontrollers share: they reach the outside by semihosting.

use core::fmt::Display;
use core::sync::atomic::{AtomicBool, Ordering};

use semihosting::fs::File;
use semihosting::io::{Seek, SeekFrom, Write};
pub use semihosting::println;

/// Sends what has been recorded to the file that `mcu-runner` looks for.
pub fn drain() {
    tickscope::firmware::drain(send);
}

/// Adds to that file. It is opened each time, so that a fault handler has no state to trust.
pub fn send(bytes: &[u8]) {
    static EXISTS: AtomicBool = AtomicBool::new(false);
    const NAME: &core::ffi::CStr = c"firmware.stream";
    let opened = match EXISTS.load(Ordering::Relaxed) {
        true => File::options().read(true).write(true).open(NAME),
        false => File::create(NAME),
    };
    EXISTS.store(true, Ordering::Relaxed);
    // The reader counts what a failed write loses.
    _ = opened.and_then(|mut file| file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(bytes)));
}

pub fn exit(code: i32) -> ! {
    drain();
    println!("MLONMCU EXIT: {code}");
    semihosting::process::exit(code)
}

/// Ends as MLonMCU's firmware does on an exception. The stream then shows which scopes were open.
pub(crate) fn trap(cause: &dyn Display, address: usize) -> ! {
    tickscope::marker!("trap");
    println!("EXCEPTION: {cause} at {address:08x}");
    exit(-1)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let (file, line) = info.location().map_or(("", 0), |place| (place.file(), place.line()));
    trap(&format_args!("panic in {file}:{line}: {}", info.message()), 0)
}

#[macro_export]
macro_rules! entry {
    ($run:path) => {
        #[unsafe(export_name = "main")]
        extern "C" fn start() -> ! {
            $crate::start_ticking();
            $crate::exit($run())
        }
    };
}
