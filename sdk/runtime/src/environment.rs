//! The environment, laid over the [`Settings`] that the program gave.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use tickscope_core::choices::{Kinds, Mode, Observing};
use tickscope_core::filter::Filter;
use tickscope_core::pool::WhenFull;
use tickscope_core::session::Settings;
use tickscope_exporters::output::Outputs;
use tickscope_exporters::text::quantity::{
    DURATION_FORMS, SIZE_FORMS, or_off, parse_duration, parse_size, parse_switch,
};

use crate::budgets::Budgets;

/// Shorter periods would only keep the export thread spinning.
const MIN_PERIOD: Duration = Duration::from_millis(1);
/// The buffer, the history and the program code take most of this.
const MIN_MEMORY: u64 = 32_000_000;
/// The longest setting that a capture's first block stores, which must fit in what identifies a file.
const MAX_STORED: usize = 4096;
/// Every variable, after `TICKSCOPE_`. The first few can also change while a session runs.
const KEYS: [&str; 28] = [
    "FILTER",
    "KINDS",
    "PERIOD",
    "BUDGET",
    "BY",
    "PER_ENTRY",
    "MODE",
    "HISTORY",
    "SNAPSHOTS",
    "SNAPSHOT_GAP",
    "MAX_JSON",
    "AUTOSTART",
    "THROTTLE",
    "START",
    "BUFFER",
    "WHEN_FULL",
    "DURABLE",
    "EMIT_SPANS",
    "WAKE_DELAY",
    "CAUSES",
    "CONTROL",
    "PERF",
    "CUPTI",
    "MEMORY",
    "CRASHES",
    "FINISH_ON_SIGNAL",
    "DOMAIN_FIELD",
    "QUIET",
];
const CHANGEABLE: usize = 4;

pub(crate) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.to_string_lossy().trim().is_empty())
}

/// The outputs that are asked for; `None` if nothing says whether to profile.
pub(crate) fn outputs(settings: &Settings, problems: &mut Vec<String>) -> Option<Outputs> {
    let (source, lists) = match variable("TICKSCOPE") {
        Some(list) => ("TICKSCOPE", vec![list]),
        None => ("Config::output", settings.outputs.clone()),
    };
    let (mut outputs, mut found) = (Outputs::default(), Vec::new());
    for list in lists {
        match list.to_str() {
            Some(list) => outputs.add(list),
            None => found.push(format!("{source}: {list:?} is not UTF-8")),
        }
    }
    found.extend(outputs.errors.iter().map(|error| format!("{source}: {error}")));
    let is_asked = outputs.off || !outputs.outputs.is_empty() || !found.is_empty();
    problems.extend(found);
    is_asked.then_some(outputs)
}

/// The key that has the most pairs of letters in common with `word`, if they are at all alike.
fn nearest_key(word: &str) -> Option<&'static str> {
    let pairs = |text: &str| {
        format!(" {text} ").as_bytes().windows(2).map(|pair| [pair[0], pair[1]]).collect::<Vec<_>>()
    };
    let own = pairs(word);
    let percent_shared = |key: &&str| {
        let other = pairs(key);
        200 * own.iter().filter(|pair| other.contains(pair)).count() / (own.len() + other.len())
    };
    KEYS.into_iter().max_by_key(percent_shared).filter(|key| percent_shared(key) >= 40)
}

/// A line for each variable that will not do what its user expects. None is an error, so that a
/// program still runs with the settings of a later release.
pub(crate) fn notes(outputs: Option<&Outputs>) -> Vec<String> {
    if outputs.is_some_and(|outputs| outputs.off) {
        return Vec::new();
    }
    let unknown = |(name, _): (OsString, _)| {
        let (name, upper) = (name.to_str()?, name.to_str()?.to_ascii_uppercase());
        let word = upper.strip_prefix("TICKSCOPE_")?;
        let hint = match nearest_key(word) {
            Some(key) if key == word && (upper == name || cfg!(windows)) => return None,
            Some(key) => format!("; did you mean TICKSCOPE_{key}?"),
            None if outputs.is_none() => "; outputs go in TICKSCOPE itself".to_owned(),
            None => String::new(),
        };
        Some(format!("{name} is no setting, and is ignored{hint}"))
    };
    let mut notes: Vec<_> = env::vars_os().filter_map(unknown).collect();
    if let (None, Some(mode)) = (outputs, variable("TICKSCOPE_MODE")) {
        notes.push(format!(
            "TICKSCOPE_MODE={} records nothing without an output; set TICKSCOPE too, such as TICKSCOPE=run.ticks",
            mode.display()
        ));
    }
    notes
}

fn choose<T, const N: usize>(word: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(known, _)| *known == word).map(|(_, choice)| choice)
}

/// Sets one of [`KEYS`], or gives the forms that it accepts.
fn set(settings: &mut Settings, key: &str, text: &str) -> Result<(), String> {
    fn assign<T>(place: &mut T, value: Option<T>, forms: &str) -> Result<(), String> {
        value.map(|value| *place = value).ok_or_else(|| forms.to_owned())
    }
    let text = text.trim();
    let word = text.to_ascii_lowercase();
    let switch = |place| assign(place, parse_switch(text), "on or off");
    match key {
        "BY" => {
            let forms =
                format!("names of fields, separated by commas, in at most {MAX_STORED} bytes");
            assign(&mut settings.by, (text.len() <= MAX_STORED).then(|| text.to_owned()), &forms)
        }
        "PER_ENTRY" if text.len() > MAX_STORED => Err(format!("at most {MAX_STORED} bytes")),
        "FILTER" | "PER_ENTRY" => {
            let forms =
                "comma-separated globs over domain or domain/name, with - in front to leave out";
            assign(
                if key == "FILTER" { &mut settings.filter } else { &mut settings.per_entry },
                Filter(text).is_well_formed().then(|| text.to_owned()),
                forms,
            )
        }
        "KINDS" => {
            let forms = format!("some of {}", Kinds::WORDS.join(","));
            assign(&mut settings.kinds, Kinds(text).is_well_formed().then_some(word), &forms)
        }
        "PERIOD" => {
            let period = or_off(text, |text| {
                Some(Duration::from_nanos(parse_duration(text)?.0).max(MIN_PERIOD))
            });
            assign(&mut settings.period, period, &format!("off, or {DURATION_FORMS}"))
        }
        "BUDGET" => text
            .parse::<Budgets>()
            .map(|_| settings.budget = text.to_owned())
            .map_err(str::to_owned),
        "MODE" => {
            let modes = [
                ("timeline", Mode::Timeline),
                ("summary", Mode::Summary),
                ("flight", Mode::Flight),
            ];
            assign(&mut settings.mode, choose(&word, modes), "timeline, summary or flight")
        }
        "HISTORY" => {
            assign(&mut settings.history, parse_size(text).filter(|size| *size > 0), SIZE_FORMS)
        }
        "SNAPSHOTS" => {
            let count = or_off(text, |text| text.parse().ok()).map(Option::unwrap_or_default);
            assign(&mut settings.snapshots, count, "off, or how many to keep")
        }
        "SNAPSHOT_GAP" => {
            let gap = or_off(text, parse_duration)
                .map(|gap| Duration::from_nanos(gap.unwrap_or_default().0));
            assign(&mut settings.snapshot_gap, gap, &format!("off, or {DURATION_FORMS}"))
        }
        "MAX_JSON" => assign(
            &mut settings.max_json,
            or_off(text, parse_size),
            &format!("off, or {SIZE_FORMS}"),
        ),
        // It has been acted on before `main`.
        "AUTOSTART" if word == "tests" => Ok(()),
        "AUTOSTART" => parse_switch(text).map(drop).ok_or_else(|| "on, tests or off".to_owned()),
        "THROTTLE" => {
            let calls = or_off(text, |text| text.parse().ok());
            assign(&mut settings.throttle, calls, "off, or a number of calls")
        }
        "START" => {
            let paused = choose(&word, [("running", false), ("paused", true)]);
            assign(&mut settings.paused, paused, "running or paused")
        }
        "BUFFER" => {
            assign(&mut settings.buffer, parse_size(text).filter(|size| *size > 0), SIZE_FORMS)
        }
        "WHEN_FULL" => {
            let policy = choose(&word, [("wait", WhenFull::Wait), ("drop", WhenFull::Drop)]);
            assign(&mut settings.when_full, policy, "wait or drop")
        }
        "MEMORY" => {
            let bytes = or_off(text, |text| parse_size(text).filter(|size| *size >= MIN_MEMORY));
            assign(&mut settings.memory, bytes, "off, or a size of at least 32MB")
        }
        "CRASHES" => {
            let count = or_off(text, |text| text.parse().ok()).map(Option::unwrap_or_default);
            assign(&mut settings.crashes, count, "off, or how many to keep")
        }
        "FINISH_ON_SIGNAL" => switch(&mut settings.finish_on_signal),
        "DOMAIN_FIELD" => switch(&mut settings.domain_field),
        "DURABLE" => switch(&mut settings.durable),
        "EMIT_SPANS" => switch(&mut settings.emit_spans),
        "WAKE_DELAY" => assign(&mut settings.wake_delay, parse_switch(text).map(Some), "on or off"),
        "CAUSES" => {
            let is_understood = text.is_empty() || Observing::parse(text).is_some();
            assign(&mut settings.causes, is_understood.then_some(word), Observing::FORMS)
        }
        "CONTROL" => switch(&mut settings.control),
        "CUPTI" => switch(&mut settings.cupti),
        "PERF" => assign(
            &mut settings.perf_events,
            or_off(text, |text| Some(text.to_owned())).map(Option::unwrap_or_default),
            "",
        ),
        _ => switch(&mut settings.quiet),
    }
}

fn not_understood(name: &str, value: &str, forms: &str) -> String {
    format!("{name}={value:?} is not understood; use {forms}")
}

/// Overrides every setting but the outputs. One that is bad keeps its value, and adds a problem.
pub(crate) fn apply_environment(settings: &mut Settings, problems: &mut Vec<String>) {
    for (key, method, given) in [
        ("FILTER", "Config::filter", settings.filter.clone()),
        ("KINDS", "Config::kinds", settings.kinds.clone()),
        ("BUDGET", "Config::budget", settings.budget.clone()),
        ("CAUSES", "Config::causes", std::mem::take(&mut settings.causes)),
        ("BY", "Config::by", std::mem::take(&mut settings.by)),
        ("PER_ENTRY", "Config::per_entry", std::mem::take(&mut settings.per_entry)),
    ] {
        problems.extend(
            set(settings, key, &given).err().map(|forms| not_understood(method, &given, &forms)),
        );
    }
    settings.period = settings.period.map(|period| period.max(MIN_PERIOD));
    settings.memory = settings.memory.map(|bytes| bytes.max(MIN_MEMORY));
    for key in KEYS {
        let name = format!("TICKSCOPE_{key}");
        if let Some(value) = variable(&name).as_deref().map(|value| value.to_string_lossy()) {
            problems.extend(
                set(settings, key, &value).err().map(|forms| not_understood(&name, &value, &forms)),
            );
        }
    }
}

/// Changes a setting of a running session.
pub(crate) fn change(settings: &mut Settings, key: &str, value: &str) -> Result<(), String> {
    if !KEYS[..CHANGEABLE].contains(&key) {
        return Err(format!(
            "{key:?} cannot be set while recording; only {} can",
            KEYS[..CHANGEABLE].join(", ")
        ));
    }
    set(settings, key, value).map_err(|forms| not_understood(key, value, &forms))
}
