//! ProfInfer's traces of llama.cpp, as CSV or as text. Each iteration becomes a frame.

mod csv;
mod event;
mod lines;
mod names;
mod pair;
mod pieces;

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::io::Read;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tickscope_core::bytes::Writer;
use tickscope_core::operator::{self, Operand, key};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{Number, Value};
use tickscope_core::{Kind, SiteId, Ticks, TrackId};

use super::transcode::{Source, Transcoder};
use super::{ReadError, ReadOptions, text};
use crate::replay::Replay;
use crate::text::quantity::Bytes;
use event::{Class, Event, Tensor};
use pair::{Paired, Stretch};

/// An event takes a few hundred bytes.
const MAX_LINE: usize = 1 << 20;
const DOMAIN: &str = "ggml";
const BACKENDS: [(&str, &str); 3] = [
    ("aa67c743-96e6-a38a-e3af-ea9236bcfc89", "cpu"),
    ("dee070a2-734e-4dbc-b0c7-4fd46d4e90fe", "gpu"),
    ("c9bdb702-4936-4212-af35-a287d8c92920", "npu"),
];

pub(super) fn is_start(text: &str) -> bool {
    lines::is_start(text) || csv::find_header(text).is_some()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Of the stretch at this place; the innermost first.
    End(Reverse<usize>),
    FrameEnd(u64),
    FrameStart(u64),
    Start(usize),
}

/// Every start and end, each with its time, in the order of the events that they come from.
fn steps(paired: &Paired<'_>) -> Vec<(usize, Step, u64)> {
    let mut steps = Vec::new();
    for (index, stretch) in paired.stretches.iter().enumerate() {
        steps.push((stretch.first, Step::Start(index), stretch.start.time));
        steps.extend(stretch.last.map(|(time, place)| (place, Step::End(Reverse(index)), time)));
    }
    for (number, iteration) in &paired.iterations {
        steps.push((iteration.first, Step::FrameStart(*number), iteration.start));
        steps.extend(iteration.is_complete.then_some((
            iteration.last + 1,
            Step::FrameEnd(*number),
            iteration.end,
        )));
    }
    steps.sort_unstable_by_key(|&(place, step, time)| (time, place, step));
    steps
}

fn operand((address, shape): &Tensor) -> Operand {
    Operand::new(*address, if *shape == [0; 4] { &[] } else { shape })
}

fn number(value: Option<u64>) -> Value<'static> {
    value.map_or(Value::Absent, |value| Value::Number(Number::Unsigned(value)))
}

fn describe_inputs(start: &Event, has_flops: bool, out: &mut Writer<'_>) {
    let [(_, shape), sources @ ..] = &start.tensors;
    sources
        .iter()
        .filter(|(address, _)| *address != 0)
        .for_each(|source| operand(source).encode(out));
    operator::end_operands(out);
    Value::Text(&start.name).encode(key::NAME, out);
    // Each element of a product takes a multiplication and an addition for each of the first source's columns.
    let flops = shape
        .iter()
        .chain([&sources[0].1[0]])
        .try_fold(2u64, |flops, size| flops.checked_mul(*size as u64));
    number(flops.filter(|flops| *flops > 0 && has_flops)).encode(key::FLOPS, out);
}

fn describe_output(Stretch { start, end, .. }: &Stretch<'_>, out: &mut Writer<'_>) {
    // With no address, its name is what tells the pieces of one operator from others.
    let made_up = || FxBuildHasher.hash_one((start.op, &start.name)) | 1 << 63;
    let (address, shape) = start.tensors[0];
    operand(&(if address == 0 { made_up() } else { address }, shape)).encode(out);
    operator::end_operands(out);
    for (index, name) in ["pmc_0", "pmc_1"].into_iter().enumerate() {
        let Some(before) = start.counters[index] else { continue };
        // They are the counters of a core, so a thread that moved has two that cannot be compared.
        let after = end.filter(|end| end.cpu == start.cpu).and_then(|end| end.counters[index]);
        Value::Text(name).encode(key::EVENT, out);
        number(after.and_then(|after| after.checked_sub(before))).encode(key::EVENT_COUNT, out);
    }
}

struct Converter<'m> {
    out: Transcoder<'m>,
    names: Vec<String>,
    sites: FxHashMap<(Kind, &'static str, String), SiteId>,
    /// By thread. `None` is a shared track for the iterations that do not nest on their own thread.
    tracks: FxHashMap<Option<u64>, TrackId>,
}

impl Converter<'_> {
    fn track(&mut self, thread: Option<u64>) -> TrackId {
        *self.tracks.entry(thread).or_insert_with(|| match thread {
            Some(thread) => {
                self.out.track(&format!("thread {thread}"), thread.try_into().unwrap_or(0))
            }
            None => self.out.track("iterations", 0),
        })
    }

    /// The track of a stretch, its site, and that site's name.
    fn place(&mut self, start: &Event) -> (TrackId, SiteId, String) {
        let Self { out, names, sites, .. } = self;
        let op =
            || names.get(start.op as usize).cloned().unwrap_or_else(|| format!("op {}", start.op));
        let backend = BACKENDS.iter().find(|(guid, _)| guid.eq_ignore_ascii_case(&start.name));
        let (kind, domain, name) = match start.class {
            Class::Operator => (Kind::Op, DOMAIN, op()),
            Class::Accelerated => (Kind::Op, "ggml accelerator", op()),
            _ => (
                Kind::Scope,
                DOMAIN,
                format!("graph_comp_{}", backend.map_or("other", |(_, name)| name)),
            ),
        };
        let site = *sites
            .entry((kind, domain, name.clone()))
            .or_insert_with(|| out.site(kind, domain, &name, &[]));
        (self.track(Some(start.thread)), site, name)
    }

    fn convert(&mut self, paired: &Paired<'_>) {
        let frame = self.out.site(Kind::Frame, DOMAIN, "llama_decode", &[]);
        let (mut buffer, mut latest) = (vec![0; MAX_FIELD_BYTES], (Ticks(0), TrackId(0)));
        let firsts = pieces::firsts(&paired.stretches);
        for (count, (_, step, time)) in steps(paired).into_iter().enumerate() {
            let (stretch, (track, site, op)) = match step {
                Step::Start(index) | Step::End(Reverse(index)) => {
                    (Some(&paired.stretches[index]), self.place(paired.stretches[index].start))
                }
                Step::FrameStart(number) | Step::FrameEnd(number) => {
                    (None, (self.track(paired.iterations[&number].thread), frame, String::new()))
                }
            };
            // Settle before changing threads at equal times, or the replay would reorder the tied events.
            let time = Ticks(time);
            if latest.0 == time && latest.1 != track || count % 8192 == 0 {
                self.out.settle(latest.0);
            }
            latest = (time, track);

            let (operator, mut description) = (
                stretch.filter(|stretch| stretch.start.class != Class::Graph),
                Writer::new(&mut buffer),
            );
            if let Step::FrameStart(number) = step {
                self.out.record(track, time, Record::NextFrame { site, number });
            }
            let is_end = matches!(step, Step::End(_) | Step::FrameEnd(_));
            if !is_end {
                self.out.begin(track, time, site);
            }
            if let Some(stretch) = operator {
                if is_end {
                    describe_output(stretch, &mut description)
                } else {
                    let is_first = matches!(step, Step::Start(index) if firsts[index]);
                    describe_inputs(
                        stretch.start,
                        is_first && op.starts_with("MUL_MAT"),
                        &mut description,
                    )
                }
                self.out.record(
                    track,
                    time,
                    Record::Operands {
                        site,
                        is_output: is_end,
                        description: description.into_written(),
                    },
                );
            }
            if is_end {
                self.out.end(track, time);
            }
        }
    }
}

/// Reads all of `text`, and stops at the first line that is too long. Blank lines count towards the
/// line that follows them.
fn read_lines(mut text: impl Read) -> Result<Vec<u8>, ReadError> {
    let (mut content, mut line_start, mut has_text) = (Vec::new(), 0, false);
    loop {
        let checked = content.len();
        if text.by_ref().take(MAX_LINE as u64).read_to_end(&mut content)? == 0 {
            return Ok(content);
        }
        for (at, byte) in content.iter().enumerate().skip(checked) {
            if matches!(byte, b'\n' | b'\r') && std::mem::take(&mut has_text) {
                line_start = at;
            } else if at - line_start > MAX_LINE {
                let count =
                    |end| content[..=line_start].iter().filter(|byte| **byte == end).count();
                let cause = format!("it is longer than {}", Bytes(MAX_LINE as u64));
                return Err(event::invalid(1 + count(b'\n').max(count(b'\r')) as u64, cause));
            }
            has_text |= !byte.is_ascii_whitespace();
        }
    }
}

pub(super) fn read(
    bytes: impl Read,
    name: &str,
    options: &ReadOptions,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let names = names::load(options.ops.as_deref())?;
    let content = read_lines(text::decoded(bytes))?;
    // The tracer cuts names at 16 bytes, which may be inside a character.
    let content = String::from_utf8_lossy(&content);
    let mut trace = match csv::find_header(&content) {
        Some(header) if !lines::is_start(&content) => csv::parse(&content, header)?,
        _ => lines::parse(&content)?,
    };
    trace.events.sort_by_key(|event| event.time);
    order_ties(&mut trace.events);
    let origin = trace
        .events
        .first()
        .ok_or_else(|| ReadError::Invalid("the ProfInfer trace has no events".to_owned()))?;

    let nonce = FxBuildHasher.hash_one(&content);
    let source = Source {
        nonce,
        program: name,
        origin: Ticks(origin.time),
        rate: Some(1_000_000_000),
        ..Source::default()
    };
    let paired = pair::pair(&trace.events);
    let mut converter = Converter {
        out: Transcoder::new(source, model),
        names,
        sites: FxHashMap::default(),
        tracks: FxHashMap::default(),
    };
    converter.convert(&paired);
    converter.out.losses.dropped = paired.lost.max(trace.lost);
    converter.out.skip("events of other types", trace.others);
    converter.out.finish()
}

/// Among events at one time, puts first the ends of what began earlier: a thread cannot start one
/// operator before it has ended the last, and an operator cannot read what is not yet written.
fn order_ties(events: &mut [Event]) {
    let mut open = FxHashMap::<_, bool>::default();
    for tied in events.chunk_by_mut(|one, other| one.time == other.time) {
        tied.sort_by_cached_key(|event| {
            let thread = if event.class == Class::Iteration { 0 } else { event.thread };
            let was_open =
                !event.is_start && open.insert((thread, event.class), false) == Some(true);
            match (was_open, event.is_start) {
                (true, _) => (0, Reverse(event.class)),
                (_, true) if event.class == Class::Iteration => (1, Reverse(Class::Iteration)),
                _ => (2, Reverse(Class::Iteration)),
            }
        });
        for event in tied {
            open.insert(
                (if event.class == Class::Iteration { 0 } else { event.thread }, event.class),
                event.is_start,
            );
        }
    }
}
