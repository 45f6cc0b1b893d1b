//! Compiling rewritten files, and holding back what the compiler says until it is known to succeed.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::cargo::rewrite::ATTRIBUTES;
use crate::child::shell_status;

/// A line of the compiler's JSON: a diagnostic, or the notice of a finished file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    emit: String,
    level: String,
    message: String,
    spans: Vec<Span>,
    children: Vec<Message>,
}

#[derive(Deserialize)]
struct Span {
    file_name: PathBuf,
    line_start: usize,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

/// Why rewritten files did not compile.
#[derive(Default)]
pub(super) struct Failure {
    /// Each file and line that an error mentions.
    pub(super) places: Vec<(PathBuf, usize)>,
    /// Whether types nest too deeply, as they may once each future is wrapped.
    pub(super) is_too_deep: bool,
}

impl Failure {
    fn add(&mut self, message: &Message) {
        self.is_too_deep |=
            message.message.contains("recursion limit") || message.message.contains("depth limit");
        for span in &message.spans {
            let calls =
                std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span));
            self.places.extend(calls.map(|span| (span.file_name.clone(), span.line_start)));
        }
        message.children.iter().for_each(|child| self.add(child));
    }
}

/// Passes lines on to Cargo, without our attribute in the source that they quote.
fn release(lines: &mut Vec<String>) {
    for line in lines.drain(..) {
        let line = ATTRIBUTES.iter().fold(line, |line, attribute| line.replace(attribute, ""));
        _ = writeln!(io::stderr(), "{line}");
    }
}

/// Gives the exit status, or else a failure of which Cargo has heard nothing.
pub(super) fn attempt(command: &mut Command) -> Result<Result<u8, Failure>> {
    let mut child = command.stderr(Stdio::piped()).spawn().context("cannot run the compiler")?;
    let (mut held, mut failure, mut is_final) = (Vec::new(), Failure::default(), false);
    for line in
        child.stderr.take().into_iter().flat_map(|stderr| BufReader::new(stderr).split(b'\n'))
    {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let message: Message = serde_json::from_str(&line).unwrap_or_default();
        if message.level == "error" {
            failure.add(&message);
        }
        // Cargo starts on the crate's dependents as soon as it hears of the metadata.
        is_final |= message.emit == "metadata";
        held.push(line);
        if is_final {
            release(&mut held);
        }
    }
    let status = child.wait()?;
    // No code means a signal, such as Ctrl-C.
    if !is_final && status.code().is_some_and(|code| code != 0) {
        return Ok(Err(failure));
    }
    release(&mut held);
    Ok(Ok(shell_status(status)))
}
