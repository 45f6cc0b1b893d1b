//! `tickscope top`.
//!
//! One thread reads the recording and makes its `Figures`, one reads keys, one carries out what the keys ask
//! of the program, and the main thread draws. So neither a large capture nor a stopped program holds up a key.

mod actions;
mod diagnosis;
mod figures;
mod history;
mod process;
mod screen;
mod source;
mod state;
mod stream;
mod terminal;
mod watch;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use clap::Args;
use tickscope_exporters::Nanos;
use tickscope_exporters::model::Grouping;
use tickscope_exporters::read::follow::Stage;
use tickscope_exporters::text::quantity::{DURATION_FORMS, parse_duration};

use source::Source;
use state::{Request, State};
use terminal::{Message, Screen};
use watch::{Update, Watch};

/// The width of a screen that is printed, unless `COLUMNS` gives one.
const PRINTED_WIDTH: usize = 160;
/// How often the screen is drawn when nothing happens, so that it can say how old its figures are.
const IDLE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct Top {
    /// A running program, or a capture: one that is growing, a dead program's or a finished one. With --elf, a
    /// firmware's stream: a serial port, a pipe, - for stdin, or a file that may grow
    #[arg(value_name = "PID|FILE")]
    target: PathBuf,
    /// How much of the past the recent figures cover
    #[arg(long, value_name = "DURATION", value_parser = period, default_value = "10s")]
    window: Nanos,
    /// How often to read what is new
    #[arg(long, value_name = "DURATION", value_parser = period, default_value = "1s")]
    interval: Nanos,
    /// Group each row by these fields, separated by commas; by default, as TICKSCOPE_BY was when
    /// recording
    #[arg(long, value_name = "FIELDS")]
    by: Vec<String>,
    /// A program or library with its symbols, or a folder of them, to name sampled functions; files are matched by
    /// build id. May be repeated
    #[arg(long, value_name = "PATH", value_parser = crate::arguments::existing)]
    symbols: Vec<PathBuf>,
    #[command(flatten)]
    firmware: crate::arguments::Firmware,
}

fn period(text: &str) -> Result<Nanos, String> {
    let period = parse_duration(text).ok_or_else(|| format!("use {DURATION_FORMS}"))?;
    // The collector passes events on this often.
    (period >= Nanos(50_000_000)).then_some(period).ok_or("use 50ms or more".to_owned())
}

/// Gives the exit status.
pub(crate) fn run(arguments: &Top) -> Result<u8> {
    let grouping = Grouping { by: arguments.by.join(","), ..Grouping::default() };
    let source = match arguments.firmware.elf {
        Some(_) => Source::of_firmware(&arguments.target, &arguments.firmware, grouping)?,
        None => Source::open(&arguments.target, grouping)?,
    };
    let watch = Watch::new(source, arguments.window, arguments.symbols.clone());
    let interval = Duration::from_nanos(arguments.interval.0);
    let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    match io::stdout().is_terminal() && !is_dumb {
        true => show(watch, interval),
        false => print(watch, interval).map(|()| 0),
    }
}

/// Prints every page once, for a pipe or a file.
fn print(mut watch: Watch, interval: Duration) -> Result<()> {
    let mut state = State::default();
    watch.poll(&mut |update| state.take(update))?;
    // Where the program keeps only statistics, recent figures are the difference of two readings.
    if state.status.stage == Stage::Recording {
        thread::sleep(interval.max(watch.rest()));
        watch.diagnose_soon();
        watch.poll(&mut |update| state.take(update))?;
    }
    let width = crate::console::width().unwrap_or(PRINTED_WIDTH);
    crate::console::print(screen::text(&state, width).as_bytes())
}

fn show(mut watch: Watch, interval: Duration) -> Result<u8> {
    let (sender, messages) = mpsc::channel();
    let mut screen = Screen::open(&sender).context("cannot use the terminal")?;
    // Only the latest update is kept, so that none pile up while the terminal is not taking output.
    let latest = Arc::new(Mutex::new(None::<Update>));
    let (published, to_screen) = (Arc::clone(&latest), sender.clone());
    thread::spawn(move || {
        let mut publish = |update| {
            *published.lock().unwrap_or_else(PoisonError::into_inner) = Some(update);
            _ = to_screen.send(Message::Redraw);
        };
        let error = loop {
            let began = Instant::now();
            if let Err(error) = watch.poll(&mut publish) {
                break error;
            }
            thread::sleep(interval.saturating_sub(began.elapsed()).max(watch.rest()));
        };
        _ = to_screen.send(Message::Failed(error));
    });

    let (mut state, mut action) = (State::default(), None::<thread::JoinHandle<()>>);
    let status = loop {
        let update = latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        update.into_iter().for_each(|update| state.take(update));
        screen.draw(|frame| screen::draw(frame, &mut state)).context("cannot draw")?;
        match messages.recv_timeout(IDLE_PERIOD).unwrap_or(Message::Redraw) {
            Message::Redraw => {}
            Message::Notice(text) => state.notify(text),
            Message::Failed(error) => return Err(error),
            Message::Signal(number) => break 128 + number,
            Message::Suspend => screen.suspend()?,
            Message::Repaint => screen.repaint()?,
            Message::Key(key) => match state.press(key) {
                None => {}
                Some(Request::Quit) => break 0,
                Some(Request::Suspend) => screen.suspend()?,
                Some(Request::Repaint) => screen.repaint()?,
                Some(Request::Act(_))
                    if action.as_ref().is_some_and(|last| !last.is_finished()) => {}
                Some(Request::Act(what)) => {
                    let (status, sender) = (state.status.clone(), sender.clone());
                    let act = move || _ = sender.send(Message::Notice(what.carry_out(&status)));
                    action = Some(thread::spawn(act));
                }
            },
        }
    };
    drop(screen);
    // A snapshot that is being saved must not be cut off.
    action.filter(|_| status == 0).map(thread::JoinHandle::join);
    Ok(status)
}
