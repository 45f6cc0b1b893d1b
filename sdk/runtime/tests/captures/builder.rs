//! Writes a capture in which a tick is a nanosecond.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use tickscope_core::bytes::Writer;
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::run::{self, RunHeader};
use tickscope_core::capture::{
    ClockPair, Context, Definition, Keys, PREAMBLE_LEN, Process, SIGNATURE, SiteDefinition, VERSION,
};
use tickscope_core::pool::{Entry, Window};
use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Value};
use tickscope_core::{Kind, Nanos, SiteId, Ticks, TrackId};
use tickscope_runtime::flight::Excerpt;

use tickscope_exporters::analysis::{RowSummary, Summary};
use tickscope_exporters::output::{Format, Outputs};
use tickscope_exporters::read::{CaptureReader, InputEnd, ReadError};
use tickscope_exporters::{Destination, Export, ExportOptions};

/// Each has a site named by its letter.
pub const A: SiteId = SiteId(1);
pub const B: SiteId = SiteId(2);
pub const C: SiteId = SiteId(3);
pub const FRAME: SiteId = SiteId(4);
pub const SCOPE_COST: Nanos = Nanos(20);

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Begin(SiteId),
    End,
    Other(Record<'static>),
}

pub struct Builder {
    pub bytes: Vec<u8>,
    /// Enough for every site that has been defined.
    pub site_bits: u8,
    positions: BTreeMap<u32, u64>,
}

impl Builder {
    pub fn new() -> Self {
        Self::of_rank(None, Nanos(1))
    }

    /// `started` is by the wall clock of that rank.
    pub fn of_rank(rank: Option<u32>, started: Nanos) -> Self {
        Self::of_process(rank, started, Context::default())
    }

    pub fn of_process(rank: Option<u32>, started: Nanos, context: Context<'_>) -> Self {
        let mut builder = Self {
            bytes: [&SIGNATURE[..], &VERSION.to_le_bytes()].concat(),
            site_bits: 3,
            positions: BTreeMap::new(),
        };
        let first_pair = ClockPair { ticks: Ticks(1), time: Nanos(1) };
        let process = Process {
            nonce: rank.map_or(1, u64::from),
            pid: 9,
            started,
            origin: Ticks(0),
            first_pair,
            scope_cost: SCOPE_COST,
            program: "app",
            host: "",
            rank,
            timebase: Default::default(),
            delay: Nanos::ZERO,
            counts_gaps: false,
            context,
        };
        builder.block(BlockKind::PROCESS, |out| process.encode(out));
        for (id, name, kind) in [
            (A, "A", Kind::Scope),
            (B, "B", Kind::Scope),
            (C, "C", Kind::Scope),
            (FRAME, "F", Kind::Frame),
        ] {
            builder.define(id, name, kind, &[]);
        }
        builder
    }

    /// Adds a site in the domain `d`.
    pub fn define(&mut self, id: SiteId, name: &str, kind: Kind, keys: &[&str]) -> &mut Self {
        let (mut key_buffer, mut buffer) = ([0; 128], [0; 256]);
        let (mut names, mut encoded) = (Writer::new(&mut key_buffer), Writer::new(&mut buffer));
        keys.iter().for_each(|key| names.text(key));
        let (keys, budget) = (Keys(names.into_written()), Nanos::ZERO);
        let site = SiteDefinition {
            id,
            kind,
            domain: "d",
            name,
            origin: "",
            file: "",
            line: 0,
            keys,
            budget,
        };
        Definition::Site(site).encode(&mut encoded);
        self.site_bits = self.site_bits.max(run::site_bits(id) as u8);
        self.block(BlockKind::DEFINITIONS, |out| {
            out.varint(encoded.position() as u64);
            out.bytes(encoded.into_written());
        })
    }

    pub fn clock(&mut self, now: u64) -> &mut Self {
        self.block(BlockKind::CLOCK, |out| {
            ClockPair { ticks: Ticks(now), time: Nanos(now) }.encode(out)
        })
    }

    pub fn block(&mut self, kind: BlockKind, encode: impl FnOnce(&mut Writer<'_>)) -> &mut Self {
        let mut buffer = vec![0; 2 * run::MAX_RUN_LEN];
        let len = block::frame(&mut buffer, kind, encode);
        self.bytes.extend(&buffer[..len]);
        self
    }

    /// Adds a block with the next steps of a track, each at its time.
    pub fn run(&mut self, track: u32, steps: &[(u64, Step)]) -> &mut Self {
        self.run_from(Ticks(0), track, steps)
    }

    /// The same for a chunk that was started at `base`.
    pub fn run_from(&mut self, base: Ticks, track: u32, steps: &[(u64, Step)]) -> &mut Self {
        let (mut words, mut window) = (Vec::new(), Window::of(base));
        for (time, step) in steps {
            let mut word = |entry| window.words_for(entry, Ticks(*time));
            match step {
                Step::Begin(site) => words.extend(word(Entry::Begin(*site))),
                Step::End => words.extend(word(Entry::End)),
                Step::Other(record) => {
                    let parts = record.parts();
                    words.extend(word(parts.entry()));
                    words.extend(parts.numbers());
                    let pad = |bytes: &[u8]| {
                        bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
                    };
                    words.extend(parts.fields.chunks(8).map(pad));
                }
            }
        }
        let position = self.positions.entry(track).or_default();
        let header = RunHeader {
            track: TrackId(track),
            position: *position,
            words: words.len() as u32,
            base,
            site_bits: self.site_bits.into(),
        };
        *position += words.len() as u64;
        self.block(BlockKind::EVENTS, |out| _ = run::encode(&header, Window::of(base), &words, out))
    }

    pub fn settled(&mut self, time: u64) -> &mut Self {
        self.block(BlockKind::SETTLED, |out| out.varint(time))
    }

    pub fn finish(&mut self) -> Summary {
        export(&self.block(BlockKind::END, |_| ()).bytes, usize::MAX).unwrap()
    }
}

/// A capture's header, and each of its other blocks.
pub fn split(capture: &[u8]) -> (&[u8], Vec<&[u8]>) {
    let (mut rest, mut blocks) = (&capture[PREAMBLE_LEN..], Vec::new());
    while let Parsed::Block(_, payload) = block::parse(rest) {
        blocks.push(rest.split_off(..block::HEADER_LEN + payload.len()).unwrap());
    }
    (&capture[..PREAMBLE_LEN + blocks.remove(0).len()], blocks)
}

pub fn bytes(excerpt: &Excerpt) -> Vec<u8> {
    excerpt.pieces().flatten().copied().collect()
}

/// A field list, with the keys in order.
pub fn fields(values: &[Value<'_>]) -> Fields<'static> {
    let mut out = Writer::new(vec![0; 128].leak());
    values.iter().enumerate().for_each(|(key, value)| _ = value.encode(key, &mut out));
    Fields(out.into_written())
}

/// The text of each output in `list`.
pub fn outputs(bytes: &[u8], list: &str, options: ExportOptions) -> (Summary, Vec<String>) {
    let mut outputs = Outputs::default();
    outputs.add(list);
    let formats: Vec<_> = outputs.outputs.iter().map(|output| output.format).collect();
    written(bytes, usize::MAX, &formats, options).unwrap()
}

/// The text of each of `formats`, made from `bytes` in pieces of `piece`.
pub fn written(
    bytes: &[u8],
    piece: usize,
    formats: &[Format],
    options: ExportOptions,
) -> Result<(Summary, Vec<String>), ReadError> {
    let files: Vec<_> = formats.iter().map(|_| tempfile::tempfile().unwrap()).collect();
    let destination = |(format, file): (&Format, &std::fs::File)| Destination {
        width: Some(30),
        ..Destination::to_file(*format, file.try_clone().unwrap())
    };
    let mut model = Export::start(formats.iter().zip(&files).map(destination).collect(), options);
    let mut reader = CaptureReader::default();
    bytes.chunks(piece).try_for_each(|piece| reader.feed(piece, &mut model))?;
    reader.finish(InputEnd::Over, &mut model)?;
    let summary = Export::finish(model).summary;
    let read = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Ok((summary, files.into_iter().map(read).collect()))
}

/// Makes every output, and checks that the JSON ones are JSON.
pub fn export(bytes: &[u8], piece: usize) -> Result<Summary, ReadError> {
    let mut outputs = Outputs::default();
    outputs.add("chrome,table-json,mxnet-json,dag-json,mxnet,memory-csv,nvprof,table,table-csv,table-md,dag-text,dag-dot,dag-svg");
    let formats: Vec<_> = outputs.outputs.iter().map(|output| output.format).collect();
    let (summary, texts) = written(bytes, piece, &formats, ExportOptions::default())?;
    for json in &texts[..4] {
        serde_json::from_str::<serde_json::Value>(json)
            .unwrap_or_else(|error| panic!("{error}:\n{json}"));
    }
    Ok(summary)
}

#[track_caller]
pub fn row<'a>(summary: &'a Summary, name: &str) -> &'a RowSummary {
    summary
        .rows
        .iter()
        .find(|row| &*row.name == name)
        .unwrap_or_else(|| panic!("no {name} in {summary:?}"))
}

/// The count, the unfinished calls, the total and the self time of a row.
#[track_caller]
pub fn figures(summary: &Summary, name: &str) -> [u64; 4] {
    let row = row(summary, name);
    [row.count, row.unfinished, row.total.0, row.own.0]
}
