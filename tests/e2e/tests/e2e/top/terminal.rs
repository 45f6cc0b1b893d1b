//! `tickscope top` in a real pseudo-terminal, whose screen an emulator keeps.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickscope_e2e::{Run, eventually, sleep_ms};

pub const ENTER: &str = "\r";
pub const RIGHT: &str = "\x1b[C";
/// Goes back as Escape does. That byte would be taken for Alt if another key came right after it.
pub const BACKSPACE: &str = "\x7f";

pub struct Terminal {
    child: Child,
    master: File,
    /// The emulator, and every byte that it was sent.
    output: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    modes_before: [libc::tcflag_t; 3],
}

/// The two ends of a new pseudo-terminal, which no other test's child inherits.
pub fn open_pair() -> (File, File) {
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let master = options.open("/dev/ptmx").unwrap();
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: both calls take an open descriptor and no pointer, and the second gives one that nothing owns.
    unsafe {
        assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
        let slave = libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(slave >= 0);
        (master, File::from_raw_fd(slave))
    }
}

fn modes(terminal: &File) -> [libc::tcflag_t; 3] {
    // SAFETY: zeros are a valid `termios`, and the call only fills it.
    let modes = unsafe {
        let mut modes = std::mem::zeroed::<libc::termios>();
        assert_eq!(libc::tcgetattr(terminal.as_raw_fd(), &mut modes), 0);
        modes
    };
    [modes.c_iflag, modes.c_oflag, modes.c_lflag]
}

pub fn set_size(terminal: &File, (columns, rows): (u16, u16)) {
    let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call only reads `size`.
    assert_eq!(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}

/// Starts `tickscope top` in the folder of `run`, as the only program on the terminal `slave`.
pub fn spawn(run: &Run, slave: File, arguments: &[&str], environment: &[(&str, &str)]) -> Child {
    let mut command = tickscope_e2e::command(env!("CARGO_BIN_EXE_tickscope-under-test"));
    command.args(["top", "--interval", "100ms"]).args(arguments).current_dir(run.path(""));
    command.env("TERM", "xterm-256color").env_remove("NO_COLOR").envs(environment.iter().copied());
    command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
    // SAFETY: both calls take no pointer, and may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        })
    };
    command.spawn().unwrap()
}

impl Terminal {
    pub fn start(run: &Run, arguments: &[&str]) -> Self {
        Self::start_with(run, arguments, &[])
    }

    pub fn start_with(run: &Run, arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let (master, slave) = open_pair();
        set_size(&master, (170, 40));
        let modes_before = modes(&master);
        let output = Arc::new(Mutex::new((vt100::Parser::new(40, 170, 0), Vec::new())));
        let child = spawn(run, slave, arguments, environment);
        let (mut reader, shared) = (master.try_clone().unwrap(), Arc::clone(&output));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(len @ 1..) = reader.read(&mut bytes) {
                let (parser, all) = &mut *shared.lock().unwrap();
                parser.process(&bytes[..len]);
                all.extend_from_slice(&bytes[..len]);
            }
        });
        Self { child, master, output, modes_before }
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The emulator keeps its size, so that it shows whatever is drawn outside the new one.
    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        set_size(&self.master, (columns, rows));
        self
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: it takes no pointer, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    pub fn screen(&self) -> String {
        let output = self.output.lock().unwrap();
        Vec::from_iter(output.0.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned()))
            .join("\n")
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().1).into_owned()
    }

    /// Waits until `check` finds something on the screen. The limit only turns a hang into a failure.
    #[track_caller]
    pub fn until<T>(&self, check: impl Fn(&str) -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            let screen = self.screen();
            match check(&screen) {
                Some(found) => return found,
                None => assert!(
                    began.elapsed() < Duration::from_secs(60),
                    "the screen stays:\n{screen}"
                ),
            }
            sleep_ms(10);
        }
    }

    /// Waits until one line has all of `words`, in order.
    #[track_caller]
    pub fn shows(&self, words: &[&str]) -> &Self {
        let has_all = |line: &str| {
            words.iter().try_fold(line, |rest, word| Some(rest.split_once(word)?.1)).is_some()
        };
        self.until(|screen| screen.lines().any(has_all).then_some(self))
    }

    /// Waits until the modes, the screen and the cursor are as a shell expects them.
    pub fn is_restored(&self) {
        eventually("the terminal to be restored", || {
            let output = self.output.lock().unwrap();
            let screen = output.0.screen();
            (modes(&self.master) == self.modes_before
                && !screen.alternate_screen()
                && !screen.hide_cursor())
            .then_some(())
        });
    }

    pub fn is_raw(&self) -> bool {
        modes(&self.master)[2] & (libc::ICANON | libc::ECHO) == 0
    }

    pub fn is_stopped(&self) -> bool {
        std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap().contains(") T ")
    }

    /// Waits for the end, after which the terminal must be restored.
    pub fn status(&mut self) -> ExitStatus {
        let status = eventually("the end of top", || self.child.try_wait().unwrap());
        self.is_restored();
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The words on the line of the row `name` that are under each heading `column`, from left to right.
pub fn cells(screen: &str, name: &str, column: &str) -> Vec<String> {
    let headings = screen.lines().find(|line| line.contains("name") && line.contains("rate/s"));
    let is_row = |line: &&str| line.trim_start_matches(['>', ' ']).starts_with(&format!("{name} "));
    let Some((headings, row)) = headings.zip(screen.lines().find(is_row)) else {
        return Vec::new();
    };
    let ends =
        headings.match_indices(column).map(|(at, _)| headings[..at].chars().count() + column.len());
    let word_before =
        |end| String::from_iter(row.chars().take(end)).rsplit(' ').next().unwrap().to_owned();
    // A sparkline may have the same heading.
    let is_figure =
        |word: &String| word == "-" || word.contains(|character: char| character.is_ascii_digit());
    ends.map(word_before).filter(is_figure).collect()
}
