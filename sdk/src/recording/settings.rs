//! The environment, laid over a [`Config`].

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use tickscope_core::filter::Filter;
use tickscope_exporters::output::Outputs;
use tickscope_exporters::quantity::{
    DURATION_FORMS, SIZE_FORMS, or_off, parse_duration, parse_size, parse_switch,
};

use super::prelude::*;
use crate::{Config, WhenFull};

/// Shorter periods would only keep the export thread spinning.
const MIN_PERIOD: Duration = Duration::from_millis(1);
const FILTER_FORMS: &str =
    "comma-separated globs over domain or domain/name, with - in front to leave out";

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.to_string_lossy().trim().is_empty())
}

/// The outputs that are asked for; `None` if profiling is off.
pub(super) fn outputs(config: &Config, problems: &mut Vec<String>) -> Option<Outputs> {
    let (source, lists) = match variable("TICKSCOPE") {
        Some(list) => ("TICKSCOPE", vec![list]),
        None => ("Config::output", config.outputs.clone()),
    };
    let (mut outputs, mut found) = (Outputs::default(), Vec::new());
    for list in lists {
        match list.to_str() {
            Some(list) => outputs.add(list),
            None => found.push(format!("{source}: {list:?} is not UTF-8")),
        }
    }
    found.extend(outputs.errors.iter().map(|error| format!("{source}: {error}")));
    let is_on = !(outputs.off || outputs.outputs.is_empty() && found.is_empty());
    is_on.then(|| {
        problems.extend(found);
        outputs
    })
}

/// Sets `place` from the variable `name`, if that is set and `parse` takes it.
fn read<T>(
    name: &str,
    forms: &str,
    parse: impl Fn(&str) -> Option<T>,
    place: &mut T,
) -> Option<String> {
    let value = variable(name)?;
    match value.to_str().map(str::trim).and_then(parse) {
        Some(parsed) => *place = parsed,
        None => return Some(format!("{name}={value:?} is not understood; use {forms}")),
    }
    None
}

/// Overrides every other setting. One that is bad keeps its value, and adds a problem.
pub(super) fn apply_environment(config: &mut Config, problems: &mut Vec<String>) {
    let filter = |text: &str| Filter(text).is_well_formed().then(|| text.to_owned());
    let period = |text: &str| {
        or_off(text, |text| parse_duration(text).map(|nanos| Duration::from_nanos(nanos.0)))
    };
    let when_full = |text: &str| match text.to_ascii_lowercase().as_str() {
        "wait" => Some(WhenFull::Wait),
        "drop" => Some(WhenFull::Drop),
        _ => None,
    };
    let switch = |name, place| read(name, "on or off", parse_switch, place);
    let found = [
        read("TICKSCOPE_FILTER", FILTER_FORMS, filter, &mut config.filter),
        read("TICKSCOPE_PERIOD", &format!("off, or {DURATION_FORMS}"), period, &mut config.period),
        read(
            "TICKSCOPE_MAX_JSON",
            &format!("off, or {SIZE_FORMS}"),
            |text| or_off(text, parse_size),
            &mut config.max_json,
        ),
        read(
            "TICKSCOPE_BUFFER",
            SIZE_FORMS,
            |text| parse_size(text).filter(|size| *size > 0),
            &mut config.buffer,
        ),
        read("TICKSCOPE_WHEN_FULL", "wait or drop", when_full, &mut config.when_full),
        switch("TICKSCOPE_DURABLE", &mut config.durable),
        switch("TICKSCOPE_EMIT_SPANS", &mut config.emit_spans),
        switch("TICKSCOPE_WAKE_DELAY", &mut config.wake_delay),
        switch("TICKSCOPE_QUIET", &mut config.quiet),
    ];
    problems.extend(found.into_iter().flatten());
    if !Filter(&config.filter).is_well_formed() {
        problems.push(format!(
            "Config::filter: {:?} is not understood; use {FILTER_FORMS}",
            config.filter
        ));
    }
    config.period = config.period.map(|period| period.max(MIN_PERIOD));
}
