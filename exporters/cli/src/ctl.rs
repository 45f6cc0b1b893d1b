//! `tickscope ctl`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tickscope_exporters::command::{ANSWER_ERROR, ANSWER_OK, Command};

use crate::arguments::Ctl;

#[cfg(unix)]
fn ask(pid: u32, command: &str, patience: Option<Duration>) -> Result<String> {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use anyhow::Context;

    let path = tickscope_exporters::command::socket_path(rustix::process::geteuid().as_raw(), pid);
    let mut stream = UnixStream::connect(&path).with_context(|| {
        format!("process {pid} is not listening at {}; it must be yours, and record with TICKSCOPE_CONTROL=on", path.display())
    })?;
    stream.set_read_timeout(patience)?;
    stream.write_all(format!("{command}\n").as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

#[cfg(not(unix))]
fn ask(_: u32, _: &str, _: Option<Duration>) -> Result<String> {
    bail!("the control socket needs Unix")
}

/// The result of a command. With no `patience`, it waits for as long as the program takes.
pub(crate) fn send(pid: u32, command: &str, patience: Option<Duration>) -> Result<String> {
    let answer = ask(pid, command, patience)?;
    match (answer.strip_prefix(ANSWER_OK), answer.strip_prefix(ANSWER_ERROR)) {
        (Some(result), _) => Ok(result.to_owned()),
        (_, Some(cause)) => bail!("{}", cause.trim_end()),
        _ => bail!("process {pid} ended without an answer"),
    }
}

pub(crate) fn run(arguments: &Ctl) -> Result<()> {
    let command = arguments.command.join(" ");
    command.parse::<Command>().map_err(|cause| anyhow!(cause))?;
    crate::console::print(send(arguments.pid, &command.replace('\n', " "), None)?.as_bytes())
}
