//! The text form of the commands that control a running session, and where its socket is.

use std::path::PathBuf;
use std::str::FromStr;

use tickscope_core::choices::{Order, SortKey, TableFormat};

use crate::output::table_format;

/// The word for each way to order a table.
pub const SORT_KEYS: [(&str, SortKey); 8] = [
    ("total", SortKey::Total),
    ("self", SortKey::SelfTime),
    ("avg", SortKey::Mean),
    ("min", SortKey::Min),
    ("max", SortKey::Max),
    ("count", SortKey::Count),
    ("p99", SortKey::P99),
    ("name", SortKey::Name),
];

/// The longest command, in bytes.
pub const MAX_COMMAND: usize = 4096;
/// Starts the answer to a command that was carried out.
pub const ANSWER_OK: &str = "ok\n";
/// Starts the answer to one that was not.
pub const ANSWER_ERROR: &str = "error\n";

/// Every command.
pub const COMMAND_FORMS: &str = "status, pause, resume, stop, run, dump [final], snapshot, checkpoint, \
                     stats [format=FORMAT] [sort=KEY] [ascending] [top=N] [slowest] [reset], reset or set KEY=VALUE";

/// The control socket of process `pid` of user `user`.
///
/// It ignores `TMPDIR`, which the program and the person who controls it need not agree on.
pub fn socket_path(user: u32, pid: u32) -> PathBuf {
    format!("/tmp/tickscope-{user}/{pid}.sock").into()
}

/// A capture as the answer to `checkpoint`, which like every answer is text.
pub fn to_hex<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> String {
    let digits = pieces.flatten().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).chain(['\n']).collect()
}

/// The capture in such an answer.
pub fn from_hex(answer: &str) -> Option<Vec<u8>> {
    let (pairs, []) = answer.strip_suffix('\n')?.as_bytes().as_chunks() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// Something to ask of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the command of its name")]
pub enum Command {
    Status,
    Pause,
    Resume,
    Stop,
    Run,
    Dump {
        is_final: bool,
    },
    Stats {
        format: TableFormat,
        key: SortKey,
        order: Order,
        top: Option<usize>,
        all_slowest: bool,
        resets: bool,
    },
    Reset,
    Snapshot,
    Checkpoint,
    Set {
        key: String,
        value: String,
    },
}

fn stats<'a>(options: impl Iterator<Item = &'a str>) -> Result<Command, String> {
    let (mut format, mut key, mut order, mut top, mut all_slowest, mut resets) = Default::default();
    for option in options {
        match option.split_once('=') {
            None if option == "ascending" => order = Order::Ascending,
            None if option == "descending" => order = Order::Descending,
            None if option == "reset" => resets = true,
            None if option == "slowest" => all_slowest = true,
            Some(("top", count)) => {
                let rows = count.parse().ok().filter(|rows| *rows > 0);
                top = Some(
                    rows.ok_or_else(|| format!("top={count} is not a number of rows above 0"))?,
                );
            }
            Some(("format", name)) => format = table_format(name)?,
            Some(("sort", name)) => {
                let found = SORT_KEYS.iter().find(|(known, _)| *known == name);
                let known = || SORT_KEYS.map(|(known, _)| known).join(", ");
                key = found
                    .ok_or_else(|| format!("cannot sort by {name:?}; use one of {}", known()))?
                    .1;
            }
            _ => {
                return Err(format!(
                    "{option:?} is no option of stats; use format=FORMAT, sort=KEY, ascending, top=N, slowest or reset"
                ));
            }
        }
    }
    Ok(Command::Stats { format, key, order, top, all_slowest, resets })
}

impl FromStr for Command {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_COMMAND {
            return Err(format!("a command may be at most {MAX_COMMAND} bytes long"));
        }
        let text = text.trim_start_matches('\u{feff}').trim();
        let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let options = rest.trim().to_ascii_lowercase();
        Ok(match (verb.to_ascii_lowercase().as_str(), options.as_str(), rest.split_once('=')) {
            ("status", "", _) => Self::Status,
            ("pause", "", _) => Self::Pause,
            ("resume", "", _) => Self::Resume,
            ("stop", "", _) => Self::Stop,
            ("run", "", _) => Self::Run,
            ("reset", "", _) => Self::Reset,
            ("snapshot", "", _) => Self::Snapshot,
            ("checkpoint", "", _) => Self::Checkpoint,
            ("dump", "" | "final", _) => Self::Dump { is_final: !options.is_empty() },
            ("stats", ..) => stats(options.split_whitespace())?,
            ("set", _, Some((key, value))) if !value.contains('\n') => {
                let key = key.trim().to_ascii_uppercase();
                let key = key.strip_prefix("TICKSCOPE_").unwrap_or(&key).to_owned();
                Self::Set { key, value: value.trim().to_owned() }
            }
            _ => {
                return Err(format!(
                    "{:?} is no command; use {COMMAND_FORMS}",
                    tickscope_core::bytes::prefix(text, 60)
                ));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_commas_colons_and_case() {
        let expected = Command::Set { key: "FILTER".into(), value: "-A::b/c=d, e".into() };
        assert_eq!("\u{feff}SET tickscope_filter = -A::b/c=d, e\r\n".parse(), Ok(expected));
    }

    #[test]
    fn stats_takes_its_options_in_any_order() {
        let expected = Command::Stats {
            format: TableFormat::Json,
            key: SortKey::Mean,
            order: Order::Ascending,
            top: Some(3),
            all_slowest: false,
            resets: true,
        };
        assert_eq!("stats reset top=3 sort=avg\tascending format=JSON".parse(), Ok(expected));
    }

    #[test]
    fn anything_else_names_what_is_accepted() {
        for (text, hint) in [
            ("", "pause"),
            ("pause now", "pause"),
            ("set filter", "KEY=VALUE"),
            ("stats sort=x", "p99"),
            ("stats format=chrome", "mxnet"),
        ] {
            assert!(text.parse::<Command>().unwrap_err().contains(hint), "{text}");
        }
    }
}
