//! The older text format: one event a line, as `key:value,` pairs with no quoting.

use super::event::{CLASSES, Event, Figure, Trace, invalid};
use crate::read::ReadError;

fn has_key(line: &str, wanted: &str) -> bool {
    line.split(',').any(|pair| pair.split_once(':').is_some_and(|(key, _)| key.trim() == wanted))
}

fn is_event(line: &str) -> bool {
    has_key(line, "ts") && has_key(line, "func")
}

pub(super) fn is_start(text: &str) -> bool {
    text.split(['\n', '\r']).take(40).any(is_event)
}

/// `None` for an event of another function.
fn event(line: &str) -> Result<Option<Event>, String> {
    if let Some(missing) = ["ts", "func", "pos", "pid"].iter().find(|key| !has_key(line, key)) {
        return Err(format!("an event needs `{missing}:`"));
    }
    let (mut event, mut is_in_name, mut is_known) = (Event::default(), false, false);
    for pair in line.strip_suffix(',').unwrap_or(line).split(',') {
        let (key, value) =
            pair.split_once(':').map_or(("", ""), |(key, value)| (key.trim(), value.trim()));
        match (key, Figure::named(key, 1)) {
            (_, Some(figure)) => event.set(figure, key, value)?,
            ("func", _) => {
                let class = CLASSES.iter().find(|(.., function)| *function == value);
                (event.class, is_known) =
                    (class.map_or(event.class, |(class, ..)| *class), class.is_some());
            }
            ("pos", _) if ["start", "end"].contains(&value) => event.is_start = value == "start",
            ("pos", _) => return Err(format!("pos is {value:?}, and must be start or end")),
            ("guid", _) if value == "0" => {}
            ("name" | "guid", _) => value.clone_into(&mut event.name),
            // A name may hold a comma.
            _ if is_in_name => {
                event.name.extend([",", pair]);
                continue;
            }
            _ => {}
        }
        is_in_name = key == "name";
    }
    Ok(is_known.then_some(event))
}

/// The number in the line that the tracer prints when the kernel's buffer overflowed.
fn lost_samples(line: &str) -> Option<u64> {
    line.strip_prefix("Possibly lost ")?.strip_suffix(" samples")?.parse().ok()
}

pub(super) fn parse(text: &str) -> Result<Trace, ReadError> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = (1..).zip(text.split_inclusive(end)).skip_while(|(_, line)| !is_event(line));
    let mut trace = Trace::default();
    for (number, whole) in lines {
        let line =
            whole.trim_matches(|character: char| character.is_whitespace() || character == '\x1a');
        match (lost_samples(line), event(line)) {
            _ if line.is_empty() => {}
            (Some(lost), _) => trace.lost = trace.lost.saturating_add(lost),
            (_, result)
                if !whole.ends_with(end)
                    && (result.is_err()
                        || !line.ends_with(',') && text.contains(&format!(",{end}"))) =>
            {
                trace.lost += 1
            }
            (_, Ok(Some(event))) => trace.events.push(event),
            (_, Ok(None)) => trace.others += 1,
            (_, Err(cause)) => return Err(invalid(number, cause)),
        }
    }
    Ok(trace)
}
