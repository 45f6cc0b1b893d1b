//! `tickscope ctl`.

use anyhow::{Result, anyhow, bail};
use tickscope_exporters::command::{ANSWER_ERROR, ANSWER_OK, Command};

use crate::arguments::Ctl;

#[cfg(unix)]
fn ask(pid: u32, command: &str) -> Result<String> {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use anyhow::Context;

    let path = tickscope_exporters::command::socket_path(rustix::process::geteuid().as_raw(), pid);
    let mut stream = UnixStream::connect(&path).with_context(|| {
        format!("process {pid} is not listening at {}; it must be yours, and record with TICKSCOPE_CONTROL=on", path.display())
    })?;
    stream.write_all(format!("{command}\n").as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

#[cfg(not(unix))]
fn ask(_: u32, _: &str) -> Result<String> {
    bail!("the control socket needs Unix")
}

pub(crate) fn run(arguments: &Ctl) -> Result<()> {
    let command = arguments.command.join(" ");
    command.parse::<Command>().map_err(|cause| anyhow!(cause))?;
    let answer = ask(arguments.pid, &command.replace('\n', " "))?;
    match (answer.strip_prefix(ANSWER_OK), answer.strip_prefix(ANSWER_ERROR)) {
        (Some(result), _) => crate::console::print(result.as_bytes()),
        (_, Some(cause)) => bail!("{}", cause.trim_end()),
        _ => bail!("process {} ended without an answer", arguments.pid),
    }
}
