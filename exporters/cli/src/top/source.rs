//! Where the figures come from: a program's files if it keeps those up to date, and else its socket.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tickscope_exporters::command::from_hex;
use tickscope_exporters::files::capture::Identity;
use tickscope_exporters::model::Grouping;
use tickscope_exporters::read::follow::{Follower, Reading, Stage};
use tickscope_exporters::read::{Input, ReadError, is_dump};

use super::process::{self, Launch};
use super::stream::Stream;
use crate::arguments::Firmware;

/// After a checkpoint the program is left alone for this many times what it took, so that answering takes
/// at most half a percent of one core.
const REST_PER_ANSWER: u32 = 200;
/// The most that making a byte of a checkpoint is believed to take. A longer wait is for a busy machine.
const MAX_TIME_PER_BYTE: Duration = Duration::from_nanos(200);
/// No microcontroller has more RAM than this, so a longer file is not searched for its buffer.
const MAX_DUMP_LEN: u64 = 64 << 20;

enum Feed {
    Files(Box<Follower>),
    /// The process, and the latest checkpoint that it gave.
    Socket(u32, Box<Reading>, Stage),
    /// A file that cannot be followed, and what it holds once that has been read.
    Whole(Box<Input>, Option<Box<Reading>>),
    Firmware(Box<Stream>),
}

/// One recording.
pub(super) struct Source {
    feed: Feed,
    grouping: Grouping,
    pub(super) identity: Identity,
    pub(super) capture: Option<PathBuf>,
    /// The process that makes the recording, if that runs on this machine.
    pub(super) pid: Option<u32>,
    launch: Option<Launch>,
    /// The least time until the next poll.
    pub(super) rest: Duration,
}

/// A capture of the statistics of process `pid`.
pub(super) fn checkpoint(pid: u32) -> Result<Vec<u8>> {
    from_hex(&process::ask(pid, "checkpoint")?).context("its checkpoint was cut off")
}

fn is_timeout(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::WouldBlock | ErrorKind::TimedOut))
}

impl Source {
    /// A `target` of digits is a process, unless there is no such process and there is such a file.
    pub(super) fn open(target: &Path, grouping: Grouping) -> Result<Self> {
        let pid = target.to_str().and_then(|digits| digits.parse().ok());
        match pid.filter(|pid| process::may_exist(*pid) || !target.exists()) {
            Some(pid) => Self::of_process(pid, grouping),
            None => Self::of_file(target, grouping)
                .with_context(|| format!("cannot read {}", target.display())),
        }
    }

    /// A stream of the firmware in `--elf`, or a copy of its RAM.
    pub(super) fn of_firmware(
        path: &Path,
        firmware: &Firmware,
        grouping: Grouping,
    ) -> Result<Self> {
        let open = || {
            let may_be_dump =
                path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_DUMP_LEN);
            if may_be_dump && is_dump(&std::fs::read(path)?, &firmware.options()) {
                let input = Input::open_with(path, &firmware.options())?;
                return Ok((input.identity.clone(), Feed::Whole(input.into(), None)));
            }
            let (stream, program) = Stream::open(path, firmware, grouping.clone())?;
            anyhow::Ok((Identity { program, ..Identity::default() }, Feed::Firmware(stream.into())))
        };
        let (identity, feed) = open().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            feed,
            grouping,
            identity,
            capture: None,
            pid: None,
            launch: None,
            rest: Duration::ZERO,
        })
    }

    /// Whether a firmware has started again since the last call. Its reading is then a new one.
    pub(super) fn take_restart(&mut self) -> bool {
        let Feed::Firmware(stream) = &mut self.feed else { return false };
        std::mem::take(&mut stream.has_restarted)
    }

    fn of_process(pid: u32, grouping: Grouping) -> Result<Self> {
        if !process::may_exist(pid) {
            bail!("there is no process {pid}; if it has ended, give its capture instead");
        }
        let capture = process::capture_of(pid);
        let follower =
            capture.as_ref().and_then(|path| Follower::open(path, grouping.clone()).ok());
        let source = Self::choose(follower, Some(pid), grouping);
        let source = source.with_context(|| {
            format!(
                "process {pid} has no recording to watch; it must be yours and run with TICKSCOPE set, and \
                 in summary mode or with TICKSCOPE_DURABLE=off also with TICKSCOPE_CONTROL=on"
            )
        })?;
        Ok(Self { capture, ..source })
    }

    fn of_file(path: &Path, grouping: Grouping) -> Result<Self> {
        if path.is_file() {
            match Follower::open(path, grouping.clone()) {
                Ok(follower) => {
                    let pid = Some(follower.identity().pid)
                        .filter(|pid| process::records_to(*pid, follower.path()));
                    return Self::choose(Some(follower), pid, grouping).context("it has gone");
                }
                Err(ReadError::NotACapture(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let input = Input::open(path)?;
        let (identity, rest) = (input.identity.clone(), Duration::ZERO);
        let feed = Feed::Whole(input.into(), None);
        Ok(Self { feed, grouping, identity, capture: None, pid: None, launch: None, rest })
    }

    /// A capture that is only rewritten is as old as `TICKSCOPE_PERIOD`, so the socket is better.
    fn choose(follower: Option<Follower>, pid: Option<u32>, grouping: Grouping) -> Option<Self> {
        let capture = follower.as_ref().map(|follower| follower.path().to_owned());
        let answer = (pid.filter(|_| follower.as_ref().is_none_or(Follower::is_rewritten)))
            .and_then(|pid| Some((pid, Identity::of_start(&checkpoint(pid).ok()?)?)));
        let (identity, feed) = match (answer, follower) {
            (Some((pid, identity)), _) => (
                identity,
                Feed::Socket(pid, Reading::new(grouping.clone()).into(), Stage::Recording),
            ),
            (None, follower) => {
                let follower = follower?;
                (follower.identity().clone(), Feed::Files(follower.into()))
            }
        };
        let (launch, rest) = (pid.and_then(Launch::of), Duration::ZERO);
        Some(Self { feed, grouping, identity, capture, pid, launch, rest })
    }

    /// All that has been read, and what is known of the program.
    pub(super) fn reading(&self) -> Option<(&Reading, Stage)> {
        match &self.feed {
            Feed::Files(follower) => Some((follower.reading(), follower.stage())),
            Feed::Socket(_, reading, stage) => Some((reading, *stage)),
            Feed::Whole(_, reading) => Some((reading.as_ref()?, Stage::Finished)),
            Feed::Firmware(stream) => Some((&stream.reading, stream.stage)),
        }
    }

    /// Whether the figures are asked of the program, and not read from its files.
    pub(super) fn is_socket(&self) -> bool {
        matches!(self.feed, Feed::Socket(..))
    }

    /// Reads what is new, and calls `on_round` wherever the figures are those of one moment.
    pub(super) fn poll(&mut self, on_round: &mut dyn FnMut(&Reading)) -> Result<()> {
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        match &mut self.feed {
            Feed::Files(follower) => {
                follower.poll(on_round).with_context(|| cannot_read(follower.path()))?;
            }
            Feed::Whole(input, whole @ None) => {
                let reading = Reading::of_whole(self.grouping.clone(), |model| input.read(model));
                *whole = Some(reading.with_context(|| cannot_read(input.path()))?.into());
            }
            Feed::Socket(pid, reading, stage @ Stage::Recording) => {
                let began = Instant::now();
                let is_ours = |bytes: &[u8]| {
                    Identity::of_start(bytes)
                        .is_some_and(|own| own.started == self.identity.started)
                };
                match checkpoint(*pid) {
                    Ok(bytes) if is_ours(&bytes) => {
                        let most = MAX_TIME_PER_BYTE * bytes.len().try_into().unwrap_or(u32::MAX);
                        self.rest = began.elapsed().min(most) * REST_PER_ANSWER;
                        **reading = Reading::new(self.grouping.clone());
                        reading.feed(&bytes, on_round).context("cannot read its checkpoint")?;
                    }
                    Err(error) if is_timeout(&error) => {}
                    // An answer can also be lost to a client that was stopped while it came.
                    Err(_)
                        if process::ask(*pid, "status").is_ok_and(|status| status != "off\n") => {}
                    _ => {
                        (*stage, self.rest) = (Stage::Died, Duration::ZERO);
                        self.return_to_files(on_round)?;
                    }
                }
            }
            // A session closes its socket before it writes its capture for the last time.
            Feed::Socket(..) => self.return_to_files(on_round)?,
            Feed::Whole(..) => {}
            Feed::Firmware(stream) => stream.poll(on_round).context("cannot read the stream")?,
        }
        Ok(())
    }

    /// The socket has gone. Only the capture can say how the recording ends.
    fn return_to_files(&mut self, on_round: &mut dyn FnMut(&Reading)) -> Result<()> {
        let open = |path: &PathBuf| Follower::open(path, self.grouping.clone()).ok();
        let follower = self.capture.as_ref().and_then(open);
        match follower.filter(|found| found.identity().started == self.identity.started) {
            Some(follower) => {
                self.feed = Feed::Files(follower.into());
                self.poll(on_round)
            }
            None => Ok(()),
        }
    }

    /// The recording of a restart: another one at the same path, or else that of a process which was started
    /// in the same way.
    pub(super) fn successor(&self) -> Option<Self> {
        if let Feed::Files(follower) = &self.feed
            && follower.is_replaced()
        {
            return Self::of_file(follower.path(), self.grouping.clone()).ok();
        }
        self.reading().filter(|(_, stage)| *stage != Stage::Recording)?;
        let open = |pid| Self::of_process(pid, self.grouping.clone()).ok();
        let mut others = self.launch.as_ref()?.others().filter_map(open);
        others.find(|other| other.identity.started > self.identity.started)
    }
}
