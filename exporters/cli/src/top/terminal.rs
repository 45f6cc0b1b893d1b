//! Taking over the terminal, and giving it back however the program ends.

use std::io::{self, Stdout};
use std::sync::mpsc::Sender;
use std::{panic, process, thread};

use ratatui_core::terminal::{Frame, Terminal};
use ratatui_crossterm::CrosstermBackend;
use ratatui_crossterm::crossterm::event::{self, Event, KeyEvent, KeyEventKind};
use ratatui_crossterm::crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen,
};
use ratatui_crossterm::crossterm::{cursor, execute, terminal};

/// What the main thread waits for.
#[cfg_attr(not(unix), allow(dead_code, reason = "only Unix has signals"))]
pub(super) enum Message {
    Key(KeyEvent),
    Redraw,
    /// Something else may have written to the terminal, or changed its modes.
    Repaint,
    Notice(String),
    Failed(anyhow::Error),
    Suspend,
    /// A signal that ends the program.
    Signal(u8),
}

/// Dropping it restores the terminal.
pub(super) struct Screen(Terminal<CrosstermBackend<Stdout>>);

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))
}

fn leave() {
    _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    _ = terminal::disable_raw_mode();
}

#[cfg(unix)]
fn watch_signals(sender: Sender<Message>) -> io::Result<()> {
    use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

    /// How long the main thread gets to end by itself. It may be stuck in a write to the terminal.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
    let mut signals =
        signal_hook::iterator::Signals::new([SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    thread::spawn(move || {
        for signal in &mut signals {
            match signal {
                SIGCONT => _ = sender.send(Message::Repaint),
                SIGTSTP => _ = sender.send(Message::Suspend),
                _ => {
                    _ = sender.send(Message::Signal(signal as u8));
                    thread::sleep(PATIENCE);
                    _ = terminal::disable_raw_mode();
                    _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            }
        }
    });
    Ok(())
}

fn watch_keys(sender: &Sender<Message>) -> io::Result<()> {
    loop {
        match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                _ = sender.send(Message::Key(key))
            }
            Event::Resize(..) => _ = sender.send(Message::Redraw),
            _ => {}
        }
    }
}

impl Screen {
    /// From now on keys, changes of size and signals go to `sender`.
    pub(super) fn open(sender: &Sender<Message>) -> io::Result<Self> {
        #[cfg(unix)]
        watch_signals(sender.clone())?;
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |details| {
            leave();
            report(details);
            // If it was another thread's, the main one would go on drawing.
            process::exit(101);
        }));
        let screen = Self(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        enter()?;
        let sender = sender.clone();
        thread::spawn(move || {
            let Err(error) = watch_keys(&sender) else { return };
            _ = sender.send(Message::Failed(anyhow::Error::new(error).context("cannot read keys")));
        });
        Ok(screen)
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }

    /// Sets the terminal's modes again, and has the next frame drawn whole.
    pub(super) fn repaint(&mut self) -> io::Result<()> {
        terminal::disable_raw_mode()?;
        enter()?;
        // This forgets what the terminal is believed to show.
        self.0.swap_buffers();
        Ok(())
    }

    /// Gives the terminal back to the shell, until that continues this program.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        leave();
        #[cfg(unix)]
        signal_hook::low_level::raise(signal_hook::consts::SIGSTOP)?;
        self.repaint()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // Otherwise ratatui shows the cursor when it is dropped, and panics if the terminal has gone.
        if self.0.show_cursor().is_err() {
            leave();
            process::exit(crate::console::BAD_INPUT.into());
        }
        leave();
    }
}
