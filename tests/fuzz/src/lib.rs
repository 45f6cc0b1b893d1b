//! Every parser of ours as a function of bytes, with files that it accepts.

#[allow(dead_code, reason = "only the reader of tables is used")]
#[path = "../../../examples/ecal/src/digi.rs"]
mod digi;
#[allow(dead_code, reason = "only the reader of tables is used")]
#[path = "../../../examples/ecal/src/table/read.rs"]
mod ecal_table;
mod files;
mod rust;

// A crate of attributes exports nothing else, so its sources are compiled here too.
#[path = "../../../macros/src/arguments.rs"]
mod arguments;
#[path = "../../../macros/src/body.rs"]
mod body;
#[path = "../../../macros/src/budget.rs"]
mod budget;
#[path = "../../../macros/src/check.rs"]
mod check;
#[path = "../../../macros/src/expand/mod.rs"]
mod expand;
#[path = "../../../macros/src/item.rs"]
mod item;
#[path = "../../../macros/src/precedence.rs"]
mod precedence;

use std::io::Read;

use files::{Folder, export};
use tickscope_core::capture::PREAMBLE_LEN;
use tickscope_core::capture::block::{self, BlockKind};
use tickscope_core::pool::{CHUNK_WORDS, HEADER_AND_RING_WORDS};
use tickscope_exporters::command::Command;
use tickscope_exporters::output::Outputs;
use tickscope_exporters::read::ReadOptions;
use tickscope_exporters::{Filter, text::quantity};
use tickscope_runtime::Budgets;

/// A parser.
pub struct Target {
    /// What `run` calls it.
    pub name: &'static str,
    /// Inputs that it accepts.
    pub seeds: &'static [&'static [u8]],
    /// Says whether it accepted the bytes.
    pub parse: fn(&[u8]) -> bool,
}

macro_rules! data {
    ($path:literal) => {
        include_bytes!(concat!("../../data/", $path))
    };
}

macro_rules! seed {
    ($name:literal) => {
        include_bytes!(concat!("../seeds/", $name))
    };
}

const ELF: &[u8] = data!("format-1/firmware.elf");
const STREAM: &[u8] = data!("format-1/firmware.stream");
/// A capture and its pool, of each version.
const KILLED: [(&[u8], &[u8]); 2] = [
    (data!("format-1/killed.ticks"), data!("format-1/killed.ticks.pool")),
    (data!("format-2/killed.ticks"), data!("format-2/.killed.ticks.pool")),
];

/// All of them.
pub static TARGETS: [Target; 15] = [
    Target {
        name: "capture",
        seeds: &[
            data!("format-1/timeline.ticks"),
            data!("format-1/gpu.ticks"),
            data!("format-2/timeline.ticks"),
            data!("gpu-2/cupti.ticks"),
            data!("observations-1/timeline.ticks"),
        ],
        parse: |bytes| any_file(&with_good_checksums(bytes)),
    },
    Target {
        name: "checkpoint",
        seeds: &[
            data!("format-1/summary.ticks"),
            data!("format-1/snapshot.ticks"),
            data!("format-2/snapshot.ticks"),
            data!("observations-1/summary.ticks"),
            seed!("path-left-out.ticks"),
        ],
        parse: |bytes| any_file(&with_good_checksums(bytes)),
    },
    Target {
        name: "pool",
        seeds: &[KILLED[0].1.split_at(POOL_FRONT).0, KILLED[1].1.split_at(POOL_FRONT).0],
        parse: pool,
    },
    Target {
        name: "chrome",
        seeds: &[seed!("chrome.json"), seed!("pytorch.json")],
        parse: any_file,
    },
    Target { name: "own-chrome", seeds: &[seed!("own.json")], parse: any_file },
    Target {
        name: "attribute",
        seeds: &[
            seed!("function.txt"),
            seed!("container.txt"),
            seed!("operator.txt"),
            b"\nasync fn main() -> Result<(), E> { run().await }",
        ],
        parse: rust::attribute,
    },
    Target { name: "rewriter", seeds: &[seed!("module.txt")], parse: rust::rewriter },
    Target {
        name: "perfetto",
        seeds: &[seed!("sdk.pftrace"), seed!("odd.pftrace"), data!("pftrace-1/timeline.pftrace")],
        parse: any_file,
    },
    Target {
        name: "profinfer",
        seeds: &[seed!("profinfer.csv"), seed!("profinfer.txt")],
        parse: any_file,
    },
    Target {
        name: "operator-table",
        seeds: &[data!("ops.json")],
        parse: |bytes| {
            let folder = Folder::new();
            let options =
                ReadOptions { ops: Some(folder.write("ops", bytes)), ..ReadOptions::default() };
            export(&folder.write("input", seed!("profinfer.csv")), &options)
        },
    },
    Target { name: "firmware-stream", seeds: &[STREAM], parse: |bytes| firmware(bytes, ELF) },
    Target {
        name: "firmware-elf",
        seeds: &[ELF],
        parse: |bytes| {
            let sections = mcu_runner::elf::sections(&Folder::new().write("elf", bytes));
            firmware(STREAM, bytes)
                & sections.map(|sections| mcu_runner::elf::sizes(&sections)).is_ok()
        },
    },
    Target {
        name: "settings",
        seeds: &[
            b"a/{pid}.json.gz,table-md:-",
            b"stats sort=p99 reset",
            b"1.5ms,db*/get=off",
            b"8 MiB",
        ],
        parse: settings,
    },
    Target {
        name: "simulator-log",
        seeds: &[seed!("simulator.log")],
        parse: |bytes| {
            let mut log = mcu_runner::Log::parse(bytes);
            log.derive("48MHz".parse().ok());
            log.check().is_ok()
        },
    },
    Target {
        name: "ecal-table",
        seeds: &[b"\xef\xbb\xbfa title\r\n\r\ndetector;adc0;\"a\nb\"\r\nEB;200.0;1\r\nee;2e2;\r\n"],
        parse: |bytes| ecal_table::Table::open(&Folder::new().write("table", bytes)).is_ok(),
    },
];

fn any_file(bytes: &[u8]) -> bool {
    export(&Folder::new().write("input", bytes), &ReadOptions::default())
}

fn firmware(stream: &[u8], elf: &[u8]) -> bool {
    let folder = Folder::new();
    let options = ReadOptions { elf: Some(folder.write("elf", elf)), ..ReadOptions::default() };
    export(&folder.write("input", stream), &options)
}

/// Otherwise no change would get past them.
fn with_good_checksums(bytes: &[u8]) -> Vec<u8> {
    let (preamble, mut rest) = bytes.split_at(PREAMBLE_LEN.min(bytes.len()));
    let mut mended = preamble.to_vec();
    while let Some((header, after)) = rest.split_first_chunk::<{ block::HEADER_LEN }>() {
        let len = usize::from(u16::from_le_bytes([header[3], header[4]]));
        let (payload, after) = after.split_at(len.min(after.len()));
        mended.extend(block::header(BlockKind(header[2]), payload));
        mended.extend(payload);
        rest = after;
    }
    [&mended, rest].concat()
}

/// The part of a pool that holds its header and its first definitions.
const POOL_FRONT: usize = 2048;

/// `bytes` are the start of a pool, and then what is laid over its chunks.
fn pool(bytes: &[u8]) -> bool {
    // The eighth byte is the pool's version.
    let (capture, pool) = KILLED[usize::from(bytes.get(7) != Some(&1))];
    let (mut pool, mut rest, folder) = (pool.to_vec(), bytes, Folder::new());
    _ = rest.read(&mut pool[..POOL_FRONT]);
    for chunk in pool[8 * HEADER_AND_RING_WORDS..].chunks_mut(8 * CHUNK_WORDS) {
        _ = rest.read(&mut chunk[..256]);
    }
    folder.write("input.pool", &pool);
    export(&folder.write("input", capture), &ReadOptions::default())
}

fn settings(bytes: &[u8]) -> bool {
    let (text, mut outputs) = (&*String::from_utf8_lossy(bytes), Outputs::default());
    outputs.add(text);
    let (rules, name) = text.split_once('\n').unwrap_or((text, "a::b"));
    Filter(rules).keeps(name, name);
    [
        outputs.errors.is_empty(),
        text.parse::<Command>().is_ok(),
        text.parse::<Budgets>().is_ok(),
        quantity::parse_size(text).is_some(),
        text.parse::<mcu_runner::Hertz>().is_ok(),
    ]
    .contains(&true)
}

#[cfg(test)]
mod tests {
    use super::TARGETS;

    fn changed(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        const WORDS: [&[u8]; 6] =
            [&[0xff; 9], b"18446744073709551615", b"-", b"e308", b"\"", b"\n"];
        let mut bytes = seed.to_vec();
        for _ in 0..random.usize(1..5) {
            let at = random.usize(..bytes.len());
            let end = bytes.len().min(at + random.usize(1..40));
            match random.u8(..8) {
                0 if bytes.len() > 40 => _ = bytes.drain(at..end),
                1 => {
                    _ = bytes
                        .splice(at..at, seed[at.min(seed.len())..].iter().take(end - at).copied())
                }
                2 => _ = bytes.splice(at..at, WORDS[random.usize(..WORDS.len())].iter().copied()),
                3 => bytes[at..end].fill(0xff),
                4 => bytes[at] ^= 1 << random.u8(..8),
                _ => bytes[at] = random.u8(..),
            }
        }
        bytes
    }

    #[test]
    fn every_parser_takes_its_seeds_and_survives_changes_to_them() {
        for target in &TARGETS {
            for seed in target.seeds {
                assert!((target.parse)(seed), "{} refuses its seed", target.name);
                let mut random = fastrand::Rng::with_seed(1);
                (0..100).for_each(|_| _ = (target.parse)(&changed(seed, &mut random)));
            }
        }
    }
}
