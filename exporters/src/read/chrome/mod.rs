//! Chrome traces, whoever wrote them. Categories become domains.

mod arrange;
mod document;
mod flows;
mod gather;
mod pair;
mod replay;
mod scan;
pub(super) mod whole;

use std::hash::BuildHasher;
use std::io::Read;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tickscope_core::{Nanos, Ticks};

use super::transcode::{Source, Transcoder};
use super::{ReadError, text};
use crate::replay::Replay;
use gather::Gathered;
use replay::Player;

/// Nanoseconds from 1970 to 2001. Earlier times are those of some other clock.
const EARLIEST_DATE: i64 = 1_000_000_000_000_000_000;

pub(super) fn is_start(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{'])
}

/// The events, and the date of the earliest if they have dates.
fn gather(bytes: impl Read, mut gathered: Gathered) -> Result<(Gathered, Nanos), ReadError> {
    let document = document::read(text::decoded(bytes), |event| gathered.add(event))?;
    if gathered.events == 0 && !gathered.skipped.0.is_empty() {
        return Err(ReadError::Invalid(
            "none of its objects has a phase (`ph`), so it is no Chrome trace".to_owned(),
        ));
    }
    let cut = document.is_cut_off.then_some("the end of the file, which is cut off");
    document.skipped.into_iter().chain(cut).for_each(|what| gathered.skipped.count(what));
    let started = gathered.origin.unwrap_or(0).saturating_add(document.base_time);
    Ok((gathered, Nanos(if started < EARLIEST_DATE { 0 } else { started as u64 })))
}

/// When the trace began, since the Unix epoch; zero if it does not say.
pub(super) fn started(bytes: impl Read) -> Result<Nanos, ReadError> {
    Ok(gather(bytes, Gathered::default())?.1)
}

pub(super) fn read(
    bytes: impl Read,
    name: &str,
    is_ours: bool,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let (mut gathered, started) =
        gather(bytes, Gathered::new(model.model().sink.wants().arguments, is_ours))?;
    gathered.arrange();
    let arrows = gathered.arrows();
    let Gathered { mut processes, lanes, labels, arguments, mut skipped, origin, hash, .. } =
        gathered;
    if processes.is_empty() {
        processes.push(gather::Process::default());
    }
    let mut by_process: Vec<_> =
        processes.into_iter().map(|process| (process, Vec::new())).collect();
    for (place, lane) in lanes.into_iter().enumerate().filter(|(_, lane)| !lane.entries.is_empty())
    {
        by_process[lane.process].1.push((place as u32, lane));
    }
    // PyTorch names a process for every GPU, used or not.
    let is_used = by_process.iter().any(|(_, lanes)| !lanes.is_empty());
    by_process.retain(|(process, lanes)| !lanes.is_empty() || process.dropped > 0 || !is_used);

    for (place, (process, lanes)) in by_process.into_iter().enumerate() {
        let program = if process.name.is_empty() { name } else { &process.name };
        let program = &if process.labels.is_empty() {
            program.to_owned()
        } else {
            format!("{program} ({})", process.labels)
        };
        let nonce = FxBuildHasher.hash_one((
            hash,
            place,
            process.pid,
            labels.first().map(|label| &label.name),
        ));
        let source = Source {
            nonce,
            pid: process.pid,
            program,
            started,
            origin: Ticks(0),
            rate: Some(1_000_000_000),
            ..Source::default()
        };
        let (out, origin) = (Transcoder::new(source, model), origin.unwrap_or(0));
        let mut replay = Player {
            out,
            labels: &labels,
            arguments: arguments.as_ref(),
            origin,
            sites: FxHashMap::default(),
        };
        for (place, lane) in lanes {
            let own = &arrows[arrows.partition_point(|end| end.lane < place)
                ..arrows.partition_point(|end| end.lane <= place)];
            replay.lane(lane, own, hash);
        }
        replay.out.losses.dropped = process.dropped;
        std::mem::take(&mut skipped.0)
            .into_iter()
            .for_each(|(what, count)| replay.out.skip(what, count));
        replay.out.finish()?;
    }
    Ok(())
}
