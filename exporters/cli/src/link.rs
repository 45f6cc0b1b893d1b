//! A firmware's stream as it arrives: from a serial port, a pipe or a file that grows.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serial2::{SerialPort, Settings};
use tickscope_exporters::text::quantity::Bytes;

use crate::arguments::Firmware;
use crate::console::say;

/// How long a read waits before it says that nothing is new.
const PAUSE: Duration = Duration::from_millis(50);
const CHUNK: usize = 64 << 10;
/// How long a pipe is read before the user is told how to end that.
const PATIENCE: Duration = Duration::from_secs(1);

enum Source {
    Port(SerialPort),
    Pipe(Box<dyn Read + Send>),
    Growing(File),
}

pub(crate) struct Link {
    source: Source,
    saved: Option<File>,
}

/// Whether reading `path` waits for another program or a device.
pub(crate) fn is_live(path: &Path, firmware: &Firmware) -> bool {
    let is_device =
        path.metadata().map_or(is_windows_port(path), |found| !found.is_file() && !found.is_dir());
    firmware.elf.is_some() && (is_device || path == Path::new("-"))
}

fn is_windows_port(path: &Path) -> bool {
    let number = path
        .to_str()
        .and_then(|name| name.get(3..).filter(|_| name[..3].eq_ignore_ascii_case("com")));
    cfg!(windows) && number.is_some_and(|number| number.parse::<u16>().is_ok())
}

/// Opening a serial port in the usual way may wait for its carrier, so it is told by its kind of file.
fn is_port(path: &Path) -> bool {
    #[cfg(unix)]
    if let Ok(found) = path.metadata() {
        return std::os::unix::fs::FileTypeExt::is_char_device(&found.file_type());
    }
    is_windows_port(path)
}

fn open_port(path: &Path, baud: Option<u32>) -> Result<SerialPort> {
    let make_raw = |mut settings: Settings| {
        settings.set_raw();
        baud.map_or(Ok(()), |baud| settings.set_baud_rate(baud)).map(|()| settings)
    };
    let mut port = SerialPort::open(path, make_raw).context("cannot open it as a serial port")?;
    port.set_read_timeout(PAUSE)?;
    Ok(port)
}

impl Link {
    pub(crate) fn open(path: &Path, firmware: &Firmware) -> Result<Self> {
        let source = match () {
            () if is_port(path) => Source::Port(open_port(path, firmware.baud)?),
            () if firmware.baud.is_some() => bail!("--baud is for a serial port, and this is none"),
            () if path == Path::new("-") && io::stdin().is_terminal() => {
                bail!("nothing is piped to stdin")
            }
            () if path == Path::new("-") => Source::Pipe(Box::new(io::stdin())),
            () if path.is_file() => Source::Growing(File::open(path)?),
            () => Source::Pipe(Box::new(File::open(path)?)),
        };
        let create = |saved: &Path| {
            let inputs = [Some(path), firmware.elf.as_deref()].into_iter().flatten();
            if inputs
                .filter_map(|input| input.canonicalize().ok())
                .any(|input| saved.canonicalize().is_ok_and(|it| it == input))
            {
                bail!("--save {} is also an input", saved.display());
            }
            File::create(saved).with_context(|| format!("cannot write {}", saved.display()))
        };
        Ok(Self { source, saved: firmware.save.as_deref().map(create).transpose()? })
    }

    /// The next bytes, or `None` at the end. There are none if nothing is new for now, but a pipe waits instead.
    pub(crate) fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let mut bytes = vec![0; CHUNK];
        let read = match &mut self.source {
            Source::Port(port) => port.read(&mut bytes),
            Source::Pipe(pipe) => pipe.read(&mut bytes),
            Source::Growing(file) => file.read(&mut bytes),
        };
        let len = match (read, &mut self.source) {
            (Ok(0), Source::Growing(file)) => {
                // Its writer has started it afresh.
                if file.metadata()?.len() < file.stream_position()? {
                    file.rewind()?;
                }
                thread::sleep(PAUSE);
                0
            }
            (Ok(0), _) => return Ok(None),
            (Ok(len), _) => len,
            (Err(error), _)
                if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) =>
            {
                0
            }
            // It was unplugged, and what it has sent is still worth having.
            (Err(_), Source::Port(_)) => return Ok(None),
            (Err(error), _) => return Err(error.into()),
        };
        bytes.truncate(len);
        if let Some(saved) = &mut self.saved {
            saved.write_all(&bytes).context("cannot write the file that --save names")?;
        }
        Ok(Some(bytes))
    }

    /// All that a file holds now; or if it `follows`, all that comes until the end, Ctrl-C or the `limit`.
    pub(crate) fn gather(
        mut self,
        name: &Path,
        follows: bool,
        limit: Option<Duration>,
    ) -> Result<File> {
        let must_stop = Arc::new(AtomicBool::new(false));
        #[cfg(unix)]
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            // The first ends the reading, and any later one the program.
            signal_hook::flag::register_conditional_default(signal, must_stop.clone())?;
            signal_hook::flag::register(signal, must_stop.clone())?;
        }
        let ((sender, arrivals), stops) = (mpsc::sync_channel(64), must_stop.clone());
        // Any other reader ends by itself, after passing on what it has.
        let may_block = matches!(self.source, Source::Pipe(_));
        thread::spawn(move || {
            while !stops.load(Ordering::Relaxed)
                && let Some(bytes) = self.read().transpose()
            {
                if bytes.as_ref().is_ok_and(|bytes| bytes.is_empty() && !follows)
                    || sender.send(bytes).is_err()
                {
                    break;
                }
            }
        });
        let (mut copy, mut len, began) =
            (tempfile::tempfile().context("cannot make a scratch file")?, 0, Instant::now());
        let mut is_announced = limit.is_some() || !follows || !io::stderr().is_terminal();
        loop {
            must_stop
                .fetch_or(limit.is_some_and(|limit| began.elapsed() >= limit), Ordering::Relaxed);
            match arrivals.recv_timeout(2 * PAUSE) {
                Ok(bytes) => {
                    len += bytes.and_then(|bytes| {
                        Ok(copy.write_all(&bytes).map(|()| bytes.len() as u64)?)
                    })?
                }
                Err(RecvTimeoutError::Timeout)
                    if !(may_block && must_stop.load(Ordering::Relaxed)) => {}
                Err(_) => break,
            }
            if !is_announced && began.elapsed() > PATIENCE {
                say(&format!(
                    "following {}, with {} so far; Ctrl-C ends that and gives the result",
                    name.display(),
                    Bytes(len)
                ));
                is_announced = true;
            }
        }
        must_stop.store(true, Ordering::Relaxed);
        if len == 0 {
            bail!("no byte has come; check that the firmware runs and calls `drain`");
        }
        copy.rewind()?;
        Ok(copy)
    }
}
