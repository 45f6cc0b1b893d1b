//! Streams that are read while they arrive.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tickscope_e2e::{Table, eventually};

use crate::simulated::{Firmware, IDLE, pass};

struct Setup {
    folder: TempDir,
    firmware: Firmware<32, 64>,
    stream: Vec<u8>,
}

impl Setup {
    /// A hundred runs of a handler. Their times are the bytes that a terminal would change or swallow.
    fn new() -> Self {
        let firmware = Firmware::new();
        for turn in 0..100 {
            firmware.scope(IDLE, || pass(3 * (turn % 25)));
            firmware.handle(3, || pass(turn % 25));
            firmware.drain();
        }
        Self { folder: TempDir::new().unwrap(), stream: firmware.stream(), firmware }
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let mut tickscope = Command::new(env!("CARGO_BIN_EXE_tickscope-for-firmware"));
        tickscope
            .args(arguments)
            .arg("--elf")
            .arg(self.firmware.elf.path())
            .current_dir(&self.folder);
        tickscope
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn await_saved(&self, len: usize) {
        let saved = || fs::read(self.folder.path().join("saved")).ok();
        eventually("the bytes are saved", || saved().filter(|saved| *saved == self.stream[..len]));
    }
}

#[track_caller]
fn printed(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_whole(child: Child) {
    assert_eq!(
        Table::parse(&printed(child)).assert_healthy().counts(["inner", "idle"]),
        [100, 100]
    );
}

fn interrupt(child: &Child) {
    assert!(
        Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success()
    );
}

#[test]
fn a_pipe_is_read_to_its_end() {
    let setup = Setup::new();
    let mut child = setup.start(&["table", "-", "--format=json"]);
    setup
        .stream
        .chunks(7)
        .for_each(|piece| child.stdin.as_ref().unwrap().write_all(piece).unwrap());
    child.stdin = None;
    assert_whole(child);
}

#[test]
fn a_file_is_followed_as_it_grows_until_ctrl_c() {
    let setup = Setup::new();
    let mut file = File::create(setup.folder.path().join("growing")).unwrap();
    let child = setup.start(&["table", "growing", "--follow", "--save=saved", "--format=json"]);
    for (from, to) in [(0, 1001), (1001, setup.stream.len())] {
        file.write_all(&setup.stream[from..to]).unwrap();
        setup.await_saved(to);
    }
    interrupt(&child);
    assert_whole(child);
}

/// A pseudo-terminal: its far end, and the path of the end that stands for a serial port.
#[allow(unsafe_code, reason = "std has no pseudo-terminals")]
fn serial_port() -> (File, String) {
    let far = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    // SAFETY: the descriptor is open. The name is copied at once, and only one test asks for any.
    let path = unsafe {
        assert_eq!([libc::grantpt(far.as_raw_fd()), libc::unlockpt(far.as_raw_fd())], [0; 2]);
        std::ffi::CStr::from_ptr(libc::ptsname(far.as_raw_fd())).to_str().unwrap().to_owned()
    };
    (far, path)
}

#[test]
fn a_serial_port_is_read_raw_until_it_is_unplugged() {
    let (setup, (mut far, port)) = (Setup::new(), serial_port());
    let child = setup.start(&["table", &port, "--baud=921600", "--save=saved", "--format=json"]);
    setup.await_saved(0);
    far.write_all(&setup.stream).unwrap();
    setup.await_saved(setup.stream.len());
    drop(far);
    assert_whole(child);
}

#[test]
fn a_silent_link_ends_with_a_reason() {
    let setup = Setup::new();
    let mut child = setup.start(&["table", "-", "--for=100ms"]);
    let _still_open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    let reason = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && reason.contains("no byte has come"), "{reason}");
}

#[test]
fn top_shows_a_stream_s_load() {
    let setup = Setup::new();
    fs::write(setup.folder.path().join("stream"), &setup.stream).unwrap();
    let pages = printed(setup.start(&["top", "stream", "--clock=1MHz"]));
    for (name, share) in [("interrupt 3", "25.0%"), ("idle", "75.0%")] {
        assert!(pages.lines().any(|line| line.contains(name) && line.contains(share)), "{pages}");
    }
}
