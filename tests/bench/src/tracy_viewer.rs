//! A stand-in for Tracy's viewer, which reads the client's stream and discards it.
//!
//! With no viewer the client keeps everything, and most of its cost is page faults. With one it reuses its
//! memory and compresses on a thread of its own. The real viewer's work is left out, in Tracy's favour.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// From `TracyProtocol.hpp`, in tracy-client-sys.
const SHIBBOLETH: &[u8] = b"TracyPrf";
const PROTOCOL_VERSION: u32 = 83;
const WELCOME: u8 = 1;

/// Where the client listens, which it reads before `main`.
const PORT_VARIABLE: &str = "TRACY_PORT";
/// The client looks at its queue every 10 ms, so after this long it has sent everything.
const SILENCE: Duration = Duration::from_millis(100);

/// Dropping it waits until the client has sent everything.
pub struct TracyViewer {
    is_ending: Arc<AtomicBool>,
    reader: Option<JoinHandle<()>>,
}

impl TracyViewer {
    /// Asks for a viewer in the program that `command` runs, on a port that is free.
    pub fn request(command: &mut Command) {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|port| port.local_addr());
        command.env(PORT_VARIABLE, free.expect("a port is free").port().to_string());
    }

    /// Connects to this process's own client, if a viewer was requested.
    pub fn if_requested() -> Option<Self> {
        let stream = connect(std::env::var(PORT_VARIABLE).ok()?.parse().expect("it is a port"));
        let is_ending = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_ending);
        Some(Self { is_ending, reader: Some(thread::spawn(move || discard(stream, &flag))) })
    }
}

impl Drop for TracyViewer {
    fn drop(&mut self) {
        self.is_ending.store(true, Ordering::Relaxed);
        if let Some(reader) = self.reader.take() {
            reader.join().expect("the viewer read to the end");
        }
    }
}

fn connect(port: u16) -> TcpStream {
    let attempt = |_| {
        thread::sleep(Duration::from_millis(10));
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()
    };
    let mut stream = (0..500).find_map(attempt).expect("the client listens");
    let (greeting, mut reply) = ([SHIBBOLETH, &PROTOCOL_VERSION.to_le_bytes()].concat(), [0]);
    stream.write_all(&greeting).and_then(|()| stream.read_exact(&mut reply)).expect("it replies");
    assert_eq!(reply, [WELCOME], "the client has another version of the protocol");
    stream
}

fn discard(mut stream: TcpStream, is_ending: &AtomicBool) {
    stream.set_read_timeout(Some(SILENCE)).expect("a timeout can be set");
    let mut buffer = vec![0; 256 << 10];
    loop {
        let was_ending = is_ending.load(Ordering::Relaxed);
        match stream.read(&mut buffer).map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock) if was_ending => return,
            Ok(1..) | Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            other => panic!("the client hung up: {other:?}"),
        }
    }
}
