//! `tickscope timeline`.
//!
//! Perfetto runs in the browser, and takes a trace from the page that opened it. So this serves such a
//! page and the trace on the loopback interface, and nothing is uploaded.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use clap::Args;
use tickscope_exporters::output::Format;
use tickscope_exporters::text::escape::markup;
use tickscope_exporters::text::quantity::Bytes;
use tickscope_exporters::{Destination, Export, ExportOptions, Status};

use crate::arguments::{Cutting, Inputs, Merging};
use crate::console::{print, say};
use crate::inputs::{open_inputs, read_inputs};

/// The most of a request that is read.
const MAX_REQUEST: u64 = 64 << 10;
/// How long a client may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);
/// A browser's memory holds a trace several times over.
const LARGE_TRACE: u64 = 128 << 20;

#[derive(Args)]
pub(crate) struct Timeline {
    #[command(flatten)]
    inputs: Inputs,
    /// Only print the address, as for a browser on another machine
    #[arg(long)]
    no_open: bool,
    /// The port to listen at, such as one that ssh forwards; by default, any that is free
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Where Perfetto's interface is
    #[arg(long, value_name = "URL", value_parser = viewer, default_value = "https://ui.perfetto.dev")]
    viewer: String,
    #[command(flatten)]
    cutting: Cutting,
    #[command(flatten)]
    merging: Merging,
}

fn viewer(text: &str) -> Result<String, &'static str> {
    let host = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    let is_web = host.is_some_and(|host| !host.is_empty());
    is_web.then(|| text.to_owned()).ok_or("use an address that starts with https:// or http://")
}

/// What is served, below a path that other users and other sites cannot guess.
struct Site {
    root: String,
    page: String,
    /// It has no name, so that it is gone however this program ends.
    trace: std::sync::Mutex<File>,
}

impl Site {
    /// True once the page says that Perfetto has the trace.
    fn answer(&self, mut client: &TcpStream) -> io::Result<bool> {
        client.set_read_timeout(Some(PATIENCE))?;
        client.set_write_timeout(Some(PATIENCE))?;
        let mut lines = BufReader::new(client.take(MAX_REQUEST)).lines();
        let request = lines.next().transpose()?.unwrap_or_default();
        // Closing on unread headers would reset the connection.
        lines.map_while(Result::ok).take_while(|header| !header.is_empty()).for_each(drop);
        let name = request.split(' ').nth(1).and_then(|path| path.strip_prefix(&self.root));
        let mut send = |status: &str, kind: &str, len: u64, body: &mut dyn Read| {
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len}\r\n\
                 Referrer-Policy: no-referrer\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"
            );
            client.write_all(head.as_bytes()).and_then(|()| io::copy(body, &mut client))
        };
        match name {
            Some("") => {
                send("200 OK", "text/html", self.page.len() as u64, &mut self.page.as_bytes())?
            }
            Some("trace") => {
                let mut trace = self.trace.lock().map_err(|_| io::ErrorKind::Other)?;
                io::Seek::rewind(&mut *trace)?;
                send("200 OK", "application/octet-stream", trace.metadata()?.len(), &mut *trace)?
            }
            Some("done") => send("200 OK", "text/plain", 0, &mut io::empty())?,
            _ => send("404 Not Found", "text/plain", 0, &mut io::empty())?,
        };
        Ok(name == Some("done"))
    }
}

/// The trace, and what to call it.
fn make_trace(arguments: &Timeline) -> Result<(File, String)> {
    let (inputs, cut) = (open_inputs(&arguments.inputs)?, arguments.cutting.cut()?);
    let file = tempfile::tempfile().context("cannot make a temporary file for the trace")?;
    let format = Format::named("perfetto").context("there is no format for Perfetto")?;
    let destination = Destination::to_file(format, file.try_clone()?);
    let mut model =
        Export::start(vec![destination], ExportOptions { cut, ..ExportOptions::default() });
    read_inputs(&inputs, &arguments.merging, &mut model)?;
    let exported = Export::finish(model);
    if let [Status::Failed(error)] = &exported.statuses[..] {
        bail!("cannot write the trace in {}: {error}", env::temp_dir().display());
    }
    let health = &exported.summary.health;
    health.recording_notes().iter().chain(&health.note_on_events()).for_each(|note| say(note));
    let len = file.metadata()?.len();
    if len > LARGE_TRACE {
        say(&format!(
            "the trace is {}, which Perfetto may not open; try --from and --to, --filter, or --min-duration {}",
            Bytes(len),
            exported.min_duration_for(crate::export::VIEWER_LIMIT)
        ));
    }
    Ok((file, inputs.first().map(|input| input.identity.program.clone()).unwrap_or_default()))
}

pub(crate) fn run(arguments: &Timeline) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, arguments.port))
        .with_context(|| format!("cannot listen at port {}", arguments.port))?;
    let (trace, title) = make_trace(arguments)?;
    let (viewer, title, script) =
        (markup(&arguments.viewer), markup(&title), include_str!("timeline.mjs"));
    let page = format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title><link rel="icon" href="data:,">
<body style="margin:20vh 24px;text-align:center;font:16px system-ui">
<p><button autofocus data-viewer="{viewer}" style="padding:12px 24px;font:inherit">Open the timeline in Perfetto</button></p>
<p>or <a href="trace" download="timeline.pftrace">save the trace</a></p><p id="status" role="status"></p>
<script type="module">{script}</script></html>
"#
    );
    // The keys of a `RandomState` are from the operating system's random numbers.
    let [high, low] = [0, 1].map(|half: u8| RandomState::new().hash_one(half));
    let site =
        Arc::new(Site { root: format!("/{high:016x}{low:016x}/"), page, trace: trace.into() });
    let address = format!("http://{}{}", listener.local_addr()?, site.root);

    let (sender, done) = mpsc::channel();
    thread::spawn(move || {
        // A browser opens connections that it does not use, so each has its own thread.
        for client in listener.incoming().flatten() {
            let (site, sender) = (Arc::clone(&site), sender.clone());
            _ = thread::Builder::new().spawn(move || {
                site.answer(&client).is_ok_and(|done| done).then(|| sender.send(()))
            });
        }
    });
    print(format!("{address}\n").as_bytes())?;
    say("waiting for a browser to open that address; Ctrl-C gives up");
    if !arguments.no_open {
        thread::spawn(move || {
            let opened = match env::var("BROWSER").ok().filter(|browser| !browser.is_empty()) {
                Some(browser) => open::with(&address, browser),
                None => open::that(&address),
            };
            if opened.is_err() {
                say(
                    "cannot start a browser here, so open the address yourself; over ssh, forward its port",
                );
            }
        });
    }
    Ok(done.recv()?)
}
