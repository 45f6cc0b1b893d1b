//! The control socket. A client sends one line; the answer is `ok` or `error` on a line, then text.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tickscope_exporters::command::{ANSWER_ERROR, ANSWER_OK, MAX_COMMAND, socket_path};
use tickscope_layers::os::{self, Descriptor};
use tickscope_layers::spawn_own_thread;

/// How long one client may keep the others waiting, in sending and again in receiving.
const PATIENCE: Duration = Duration::from_secs(2);

type Command = fn(&str) -> Result<String, tickscope_core::session::Causes>;

/// Listens until it is dropped.
pub(crate) struct Socket {
    path: PathBuf,
    is_closed: Arc<AtomicBool>,
}

impl Socket {
    pub(crate) fn open(command: Command) -> io::Result<Self> {
        let user = os::user_id().ok_or(ErrorKind::Unsupported)?;
        let path = socket_path(user, std::process::id());
        let folder = path.parent().unwrap_or(&path);
        // The folder is what keeps others out, from before the socket exists.
        _ = DirBuilder::new().mode(0o700).create(folder);
        let found = fs::symlink_metadata(folder)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!(
                "{} is not a folder that only its user can enter",
                folder.display()
            )));
        }
        let listener = listen(&path)?;
        let socket = Self { path: path.clone(), is_closed: Arc::default() };
        let is_closed = Arc::clone(&socket.is_closed);
        spawn_own_thread("tickscope-ctl", move || {
            accept_clients(listener, &path, &is_closed, command)
        })?;
        Ok(socket)
    }
}

fn listen(path: &Path) -> io::Result<Descriptor<UnixListener>> {
    // Remove only a stale socket. One that answers belongs to a process with our pid in another container.
    if UnixStream::connect(path).is_err() {
        _ = fs::remove_file(path);
    }
    let listener = Descriptor::new(UnixListener::bind(path)?);
    fs::set_permissions(path, Permissions::from_mode(0o600))
        .inspect_err(|_| _ = fs::remove_file(path))?;
    Ok(listener)
}

fn accept_clients(
    mut listener: Descriptor<UnixListener>,
    path: &Path,
    is_closed: &AtomicBool,
    command: Command,
) {
    loop {
        let client = listener.get().map(UnixListener::accept);
        if is_closed.load(Ordering::Relaxed) {
            return;
        }
        // The program has closed our descriptor, as a daemon does.
        if listener.get().is_none()
            && let Ok(again) = listen(path)
        {
            listener = again;
        }
        match client {
            Some(Ok((client, _))) => _ = serve(&client, command),
            // Out of descriptors, most likely; do not spin until that passes.
            _ => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

/// The thread is not waited for, since it may be the one that is ending the session.
impl Drop for Socket {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        _ = UnixStream::connect(&self.path);
        _ = fs::remove_file(&self.path);
    }
}

fn time_left(since: Instant) -> io::Result<Option<Duration>> {
    Ok(Some(PATIENCE.checked_sub(since.elapsed()).ok_or(ErrorKind::TimedOut)?))
}

/// Up to the first newline, the end, or a little past the longest command.
fn receive(mut client: &UnixStream) -> io::Result<Vec<u8>> {
    let (started, mut line, mut piece) = (Instant::now(), Vec::new(), [0; 1024]);
    while line.len() <= MAX_COMMAND && !line.contains(&b'\n') {
        client.set_read_timeout(time_left(started)?)?;
        match client.read(&mut piece)? {
            0 => break,
            len => line.extend_from_slice(&piece[..len]),
        }
    }
    line.truncate(line.iter().position(|byte| *byte == b'\n').unwrap_or(line.len()));
    Ok(line)
}

fn serve(mut client: &UnixStream, command: Command) -> io::Result<()> {
    let result = match receive(client).map(String::from_utf8) {
        Ok(Ok(text)) => command(&text).map_err(|causes| causes.join("\n")),
        Ok(Err(_)) => Err("a command must be UTF-8".to_owned()),
        Err(_) => Err("no whole command came in time".to_owned()),
    };
    let answer = result.map_or_else(
        |cause| format!("{ANSWER_ERROR}{cause}\n"),
        |text| format!("{ANSWER_OK}{text}"),
    );
    let (started, mut rest) = (Instant::now(), answer.as_bytes());
    while !rest.is_empty() {
        client.set_write_timeout(time_left(started)?)?;
        rest = &rest[client.write(rest)?..];
    }
    // Closing on unread bytes would reset the connection, and the client could lose the answer.
    client.shutdown(std::net::Shutdown::Write)?;
    loop {
        client.set_read_timeout(time_left(started)?)?;
        if client.read(&mut [0; 4096])? == 0 {
            return Ok(());
        }
    }
}
