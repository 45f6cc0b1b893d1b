//! Traces that tickscope wrote, which state all that was counted. `write::timeline::chrome` is the other half.

mod events;
mod parts;

use std::collections::BTreeSet;
use std::io::Read;

use tickscope_core::capture::{Context, Remark, Timebase};
use tickscope_core::{Nanos, Ticks};

use super::document::{Document, Malformed};
use super::pipeline;
use super::scan::Value;
use crate::model::stated::{FORMAT, Fact};
use crate::read::transcode::{Source, Transcoder};
use crate::read::{ReadError, text};
use crate::replay::Replay;
use crate::replay::stated::{Facts, Sort};
use crate::text::quantity::Time;
use events::Reading;
use parts::{Process, Site, exact, unsigned};

/// If a trace starts as ours of this format do, when it began, since the Unix epoch; or else zero.
pub(in crate::read) fn started(start: &str) -> Option<Nanos> {
    super::whole::our_pid(start)?;
    let (_, rest) = start.split_once(',')?.1.split_once(',')?.1.split_once(',')?;
    let stated = Value(rest.strip_prefix(r#""tickscope":"#)?.as_bytes());
    (unsigned(stated.get("format")) == Some(FORMAT))
        .then(|| Nanos(unsigned(stated.get("epoch_ns")).unwrap_or(0)))
}

fn figure(key: &str, value: u64, out: &mut Vec<u8>) {
    let mut facts = Facts::default();
    facts.set(Fact::Count, value);
    facts.encode(Sort::Figure, &[], key.as_bytes(), out);
}

/// What a trace with this last statement lacks of its recording.
fn lacks(end: Value<'_>) -> Vec<(String, u64)> {
    let number = |key| unsigned(end.get(key)).unwrap_or(0);
    let events_from = Nanos(number("events_from_ns"));
    let lacks = [
        (
            "the end of the run, which this trace lacks: its program was killed, or is still running"
                .to_owned(),
            end.0.is_empty().into(),
        ),
        ("events that were cut from this trace".to_owned(), number("left_out")),
        ("the rest of the run, past TICKSCOPE_MAX_JSON".to_owned(), number("full")),
        (
            format!("the first {}, of which only statistics were kept", Time(events_from)),
            (events_from > Nanos::ZERO).into(),
        ),
    ];
    lacks.into_iter().filter(|(_, count)| *count > 0).collect()
}

/// Passes on what there is to say about the file as a whole, apart from its figures.
fn remark(reading: &Reading, document: &Document, out: &mut Transcoder<'_>) {
    let end = Value(&reading.end);
    lacks(end).iter().for_each(|(what, count)| out.skip(what, *count));
    reading.skipped.0.iter().for_each(|(what, count)| out.skip(what, *count));
    document.skipped.iter().for_each(|what| out.skip(what, 1));
    out.skip("the end of the file, which is cut off", document.is_cut_off.into());
    if let Some(Malformed { count, place: (line, column), .. }) = document.malformed {
        out.skip(&format!("malformed events from line {line}, column {column}"), count);
    }
    let remarks = [
        ("skipped", Remark::Skipped),
        ("uncounted", Remark::Uncounted),
        ("ambiguous", Remark::Ambiguous),
    ];
    for (key, remark) in remarks {
        for (what, count) in end.get(key).members() {
            out.remark(remark, &super::escapes::exact(what), unsigned(count).unwrap_or(0));
        }
    }
    out.losses.cut_fields = reading.cut_fields;
}

/// The entries for the figures of the whole trace.
fn health(reading: &Reading, out: &mut Vec<u8>) {
    let end = Value(&reading.end);
    for (key, value) in end.members().filter(|(key, _)| *key != b"tree") {
        unsigned(value).inspect(|value| figure(&String::from_utf8_lossy(key), *value, out));
    }
    let tracks = reading.processes.iter().map(|process| process.tracks.len() as u64).sum();
    figure("gone_threads", unsigned(end.get("threads")).unwrap_or(0).saturating_sub(tracks), out);
    for name in end.get("misnested_rows").items() {
        Facts::default().encode(Sort::Misnested, &[], exact(name).as_bytes(), out);
    }
}

/// Adds a process with its definitions. Each nonce is mixed with `salt`.
fn begin<'m>(
    process: &Process,
    sites: &[Site],
    (salt, is_first): (u64, bool),
    model: &'m mut dyn Replay,
) -> Transcoder<'m> {
    let stated = Value(&process.stated);
    let [program, host, hardware, by, per_entry] =
        ["program", "host", "hardware", "by", "per_entry"].map(|key| exact(stated.get(key)));
    let number = |key| unsigned(stated.get(key));
    let (epoch, start) = (Nanos(number("epoch_ns").unwrap_or(0)), Nanos(process.start));
    // The first process that has a date sets time zero.
    let has_date = epoch > Nanos::ZERO && !is_first;
    let part_of = number("part_of").map(|nonce| nonce ^ salt);
    let source = Source {
        nonce: number("nonce").unwrap_or(0) ^ salt,
        pid: number("pid").and_then(|pid| pid.try_into().ok()).unwrap_or(0),
        program: &program,
        host: &host,
        rank: number("rank").and_then(|rank| rank.try_into().ok()),
        started: if has_date { epoch + start } else { epoch },
        delay: if has_date { Nanos::ZERO } else { start },
        origin: Ticks(0),
        rate: (number("timebase") != Some(Timebase::Cycles as u64)).then_some(1_000_000_000),
        is_measured: number("timebase") == Some(Timebase::Measured as u64),
        counts_gaps: false,
        context: Context { hardware: &hardware, part_of, by: &by, per_entry: &per_entry },
    };
    let mut out = Transcoder::new(source, model);
    for site in process.sites.iter().map(|place| &sites[*place]) {
        let keys = Vec::from_iter(site.keys.iter().chain(&site.unit).map(String::as_str));
        out.site(site.kind, &site.domain, &site.name, &keys);
    }
    process.tracks.iter().for_each(|(name, id)| _ = out.track(name, *id));
    out
}

pub(in crate::read) fn read(bytes: impl Read, model: &mut dyn Replay) -> Result<(), ReadError> {
    let mut reading = Reading::default();
    let mut document = pipeline::read(text::decoded(bytes), |event| reading.add(event))?;
    reading.finish();
    if reading.processes.is_empty() {
        let cut = || ReadError::Invalid("the trace is cut off before its first event".to_owned());
        return Err(document.malformed.take().map_or_else(cut, |malformed| malformed.error));
    }
    let end = Value(&reading.end);
    let is_partial =
        !lacks(end).is_empty() || document.malformed.is_some() || !reading.skipped.0.is_empty();
    // Two parts of one recording must not pass for the same recording twice.
    let checksums = reading.processes.iter().map(|process| crc32fast::hash(&process.entries));
    let salt = match is_partial {
        true => checksums.fold(1, |salt: u64, sum| salt.rotate_left(21) ^ u64::from(sum)),
        false => 0,
    };
    // The trace's own tree has all its processes, so it serves only if none is a repeat.
    let nonces = &model.model().catalog.nonces;
    let is_repeat = |process: &Process| {
        unsigned(Value(&process.stated).get("nonce")).is_some_and(|nonce| nonces.contains(&nonce))
    };
    let has_tree =
        !is_partial && !end.get("tree").0.is_empty() && !reading.processes.iter().any(is_repeat);
    let marked = [(Sort::Overlap, "overlapping_rows"), (Sort::Throttled, "throttled_rows")]
        .map(|(sort, key)| (sort, BTreeSet::from_iter(end.get(key).items().filter_map(unsigned))));

    let mut has_date = false;
    for place in 0..reading.processes.len() {
        let entries = std::mem::take(&mut reading.processes[place].entries);
        let (process, mut head) = (&reading.processes[place], Vec::new());
        let number = |key| unsigned(Value(&process.stated).get(key));
        let mut out = begin(process, &reading.sites, (salt, !has_date), model);
        has_date |= number("epoch_ns") > Some(0);
        if has_tree {
            figure("tree", 1, &mut head);
        }
        if let Some((from, to)) = process.extent {
            figure("from_ns", from, &mut head);
            figure("to_ns", to, &mut head);
        }
        for (id, site) in (1..).zip(&process.sites) {
            for (sort, _) in
                marked.iter().filter(|(_, rows)| rows.contains(&reading.sites[*site].row))
            {
                let mut facts = Facts::default();
                facts.set(Fact::Site, id);
                facts.encode(*sort, &[], &[], &mut head);
            }
        }
        if place + 1 == reading.processes.len() {
            health(&reading, &mut head);
            remark(&reading, &document, &mut out);
        }
        out.state(&head);
        out.state(&entries);
        drop(entries);
        out.finish()?;
    }
    Ok(())
}
