//! The command line, whose few options of ours are mixed in with Cargo's.

use std::ffi::OsString;
use std::num::NonZeroUsize;

use clap::{Parser, ValueEnum};
use tickscope_exporters::Filter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Action {
    Run,
    Test,
    Bench,
    /// `cargo nextest run`
    Nextest,
}

/// Profile a workspace's functions, with no edits to it.
///
/// Every other argument goes to Cargo. TICKSCOPE names the outputs; by default they are a table, the findings, and a
/// capture and a report in target/tickscope.
#[derive(Debug, Parser)]
#[command(name = "cargo-tickscope", bin_name = "cargo tickscope", version, max_term_width = 100)]
#[command(arg_required_else_help = true)]
#[command(override_usage = "cargo tickscope run|test|bench|nextest [OPTIONS] [CARGO'S ARGUMENTS]")]
#[command(after_help = "Examples:
  cargo tickscope run --release -- input.txt
  cargo tickscope test --workspace
  cargo tickscope run --release --crates app,serde_json --functions=-fmt
  TICKSCOPE=trace.pftrace cargo tickscope bench

The exit status is Cargo's or the program's, or 2 for bad usage.")]
pub(super) struct Options {
    /// Cargo's command
    pub(super) action: Action,
    /// The packages to profile, which may be dependencies; by default, the workspace's own
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) crates: Vec<String>,
    /// The modules, types and functions to profile, such as parser::Lexer; - in front leaves out
    #[arg(long, value_name = "GLOBS", value_parser = globs, allow_hyphen_values = true)]
    pub(super) functions: Vec<String>,
    /// Count every call of these, even if they are trivial or very frequent
    #[arg(long, value_name = "GLOBS", value_parser = globs, allow_hyphen_values = true)]
    pub(super) always: Vec<String>,
    /// Show the N rows with the most self time; by default 30, or for tests every row
    #[arg(long, value_name = "N")]
    pub(super) top: Option<NonZeroUsize>,
}

fn globs(text: &str) -> Result<String, &'static str> {
    let is_valid = Filter(text).is_well_formed() && !text.starts_with("--");
    is_valid
        .then(|| text.to_owned())
        .ok_or("use comma-separated globs, with - in front to leave out")
}

const OURS: &str = "--crates --functions --always --top";
/// Cargo's options that choose what is built and how, with a value and without.
const BUILDING: &str = "-p --package --exclude --bin --example --test --bench -F --features --profile --target \
    --target-dir --manifest-path --config --color -Z";
const BUILDING_SWITCHES: &str = "--workspace --all --lib --bins --examples --tests --benches --all-targets \
    --all-features --no-default-features -r --release --frozen --locked --offline --ignore-rust-version";
/// The other options with a value that need telling from the program's arguments, or translating.
const OTHERS: &str = "-j --jobs --message-format --cargo-profile --build-jobs";

fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

/// One of Cargo's arguments, with any value.
#[derive(Clone, Debug, PartialEq)]
struct Argument {
    name: String,
    value: Option<OsString>,
}

impl Argument {
    fn new(name: &str, value: Option<&str>) -> Self {
        Self { name: name.to_owned(), value: value.map(OsString::from) }
    }

    /// Splits `--name=value`, and a run of letters such as `-rpname`.
    fn split(word: &str, into: &mut Vec<Self>) {
        let Some(letters) =
            word.strip_prefix('-').filter(|rest| !rest.is_empty() && !rest.starts_with('-'))
        else {
            let pair = word.split_once('=').filter(|_| word.starts_with("--"));
            return into.push(
                pair.map_or(Self::new(word, None), |(name, value)| Self::new(name, Some(value))),
            );
        };
        for (place, letter) in letters.char_indices() {
            let (name, rest) = (format!("-{letter}"), &letters[place + letter.len_utf8()..]);
            if !"qrv".contains(letter) && !rest.is_empty() {
                return into.push(Self::new(&name, Some(rest.strip_prefix('=').unwrap_or(rest))));
            }
            into.push(Self::new(&name, None));
        }
    }

    fn words(&self) -> Vec<OsString> {
        let mut first = OsString::from(&self.name);
        match &self.value {
            Some(value) if self.name.starts_with("--") => {
                first.extend(["=".as_ref(), value.as_os_str()])
            }
            Some(value) => return vec![first, value.clone()],
            None => {}
        }
        vec![first]
    }
}

#[derive(Debug)]
pub(super) struct Arguments {
    pub(super) options: Options,
    cargo: Vec<Argument>,
    /// The program's own, with any `--` before them.
    trailing: Vec<OsString>,
}

impl Arguments {
    /// `words` come after `cargo tickscope`.
    pub(super) fn parse(words: Vec<OsString>) -> Result<Self, clap::Error> {
        let mut words = words.into_iter().peekable();
        let mut ours = Vec::from_iter(["cargo-tickscope".into()].into_iter().chain(words.next()));
        let is_action = |action: &str| ours.get(1).is_some_and(|word: &OsString| word == action);
        let (is_run, is_nextest) = (is_action("run"), is_action("nextest"));
        words.next_if(|word| is_nextest && word == "run");
        let mut cargo = Vec::new();
        let is_cargos = |word: &OsString| {
            word.to_str().is_some_and(|word| word != "--" && (!is_run || word.starts_with('-')))
        };
        while let Some(word) = words.next_if(is_cargos) {
            Argument::split(&word.to_string_lossy(), &mut cargo);
            let Some(last) = cargo.last_mut() else { continue };
            let is_ours = is_in(OURS, &last.name);
            if last.value.is_none()
                && (is_ours || is_in(BUILDING, &last.name) || is_in(OTHERS, &last.name))
            {
                // Some list their choices when they have no value.
                last.value =
                    words.next_if(|next| is_ours || !next.as_encoded_bytes().starts_with(b"--"));
            }
            if is_ours || is_in("-h --help", &last.name) {
                ours.extend(cargo.pop().iter().flat_map(Argument::words));
            }
        }
        Ok(Self { options: Options::try_parse_from(ours)?, cargo, trailing: words.collect() })
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.cargo.iter().any(|argument| is_in(names, &argument.name))
    }

    /// The values of the options with any of these names, which are separated by spaces.
    pub(super) fn values_of(&self, names: &str) -> Vec<OsString> {
        let given = self.cargo.iter().filter(|argument| is_in(names, &argument.name));
        given.filter_map(|argument| argument.value.clone()).collect()
    }

    /// Those options, as words.
    pub(super) fn only(&self, names: &str) -> Vec<OsString> {
        self.cargo
            .iter()
            .filter(|argument| is_in(names, &argument.name))
            .flat_map(Argument::words)
            .collect()
    }

    /// Cargo's command that only builds, and its arguments.
    pub(super) fn for_building(&self) -> (&'static [&'static str], Vec<OsString>) {
        let is_nextest = self.options.action == Action::Nextest;
        let translated = self.cargo.iter().filter_map(|argument| {
            let name = match argument.name.as_str() {
                "--target-dir" | "--message-format" | "--no-run" => return None,
                // Cargo cannot only build a doctest.
                "--doc" => "--lib",
                "--cargo-profile" if is_nextest => "--profile",
                "--build-jobs" if is_nextest => "--jobs",
                "--profile" if is_nextest => return None,
                name if is_nextest && !is_in(BUILDING, name) && !is_in(BUILDING_SWITCHES, name) => {
                    return None;
                }
                name => name,
            };
            Some(Argument { name: name.to_owned(), ..argument.clone() }.words())
        });
        let command: &[_] = match self.options.action {
            Action::Run => &["build"],
            Action::Test | Action::Nextest => &["test", "--no-run"],
            Action::Bench => &["bench", "--no-run"],
        };
        (command, translated.flatten().collect())
    }

    /// Cargo's command that the user asked for, and its arguments.
    pub(super) fn for_running(&self) -> (&'static [&'static str], Vec<OsString>) {
        let kept = self.cargo.iter().filter(|argument| argument.name != "--target-dir");
        let command: &[_] = match self.options.action {
            Action::Run => &["run"],
            Action::Test => &["test"],
            Action::Bench => &["bench"],
            Action::Nextest => &["nextest", "run"],
        };
        (command, kept.flat_map(Argument::words).chain(self.trailing.clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> (Options, [String; 2]) {
        let arguments = Arguments::parse(line.split(' ').map(OsString::from).collect()).unwrap();
        let lines = [arguments.for_building(), arguments.for_running()].map(|(command, words)| {
            format!("{} {}", command.join(" "), words.join(" ".as_ref()).display())
        });
        (arguments.options, lines)
    }

    #[test]
    fn the_programs_arguments_are_not_taken_for_ours() {
        let (options, lines) =
            parsed("run -rpapp --top 3 --target-dir x --functions -a,b file --top 4 --help");
        assert_eq!((options.top.unwrap().get(), options.functions), (3, vec!["-a,b".to_owned()]));
        assert_eq!(lines, ["build -r -p app", "run -r -p app file --top 4 --help"]);
        let (options, lines) = parsed("test name --crates=a,b --message-format short -- --always");
        assert_eq!((options.crates.len(), options.always.len()), (2, 0));
        assert_eq!(lines, ["test --no-run name", "test name --message-format=short -- --always"]);
    }

    #[test]
    fn nextests_own_options_do_not_reach_the_build() {
        let (_, lines) =
            parsed("nextest run -j 4 -E test(a) --profile ci --cargo-profile fast --workspace");
        assert_eq!(lines[0], "test --no-run --profile=fast --workspace");
        assert_eq!(
            lines[1],
            "nextest run -j 4 -E test(a) --profile=ci --cargo-profile=fast --workspace"
        );
    }
}
