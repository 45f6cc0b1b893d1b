//! Version 1 of the format, written out from its specification. Every release must read these bytes.

use serde_json::{Value, json};

use crate::simulated::elf_file;
use crate::{printed, refusal, table};

/// A frame around its version, numbers and items.
pub fn sealed(body: &[u8]) -> Vec<u8> {
    let frame = [&[0xf7, 0x7d, body.len() as u8 + 5], body].concat();
    let shift = |sum: u16, _| if sum & 0x8000 == 0 { sum << 1 } else { sum << 1 ^ 0x1021 };
    let sum =
        frame.iter().fold(0xffff, |sum, byte| (0..8).fold(sum ^ u16::from(*byte) << 8, shift));
    [frame, sum.to_le_bytes().into()].concat()
}

const SITES: &[u8] = b"\x01\0\0\0\x14\0\0\0\x28\0\0\0\x3c\0\0\0\x50\0\0\0\
    \x00\x01\x07\x04step\x00\x03app\x01f\x01\x01n\0\0\
    \x03\x00\x08\x05level\x02io\x01m\x01f\x00\0\0\0\
    \x08\x00\x09\x03ADD\x00\x03app\x01f\x01\x03sum\0\
    \x01\x01\x0a\x04wait\x00\x03app\x01f\x00\0\0\0\0";
const CODE: &[u8] = b"\x01\x02\x03\x04\x05\x06\x07\x08\x09";
/// The varint of the checksum of those two.
const BUILD: [u8; 5] = [0xfe, 0xb7, 0xfc, 0x81, 0x1];

fn stream() -> Vec<u8> {
    let first: [&[u8]; 8] = [
        // The version, then flags, position, events, time and dropped.
        &[1, 0, 0, 0, 100, 0, 0],
        &BUILD,
        // `step` begins at 105, with n = 300.
        &[4 << 2 | 3, 0, 0, 0xac, 2, 1 << 2, 5],
        // In SysTick, `level` is 513.
        &[2 << 5 | 2 << 2 | 3, 15, 0, 2 << 2 | 3, 1, 2, 2 << 2, 1, 2 << 5 | 2 << 2 | 3, 0, 0],
        // `ADD` reads 4 bytes at 16, and takes 9 ticks.
        &[6 << 2 | 3, 0, 2, 16, 4, 4, 0, 3 << 2, 1, 9 << 2 | 2],
        // It wrote 4 bytes at 32.
        &[6 << 2 | 3, 2, 2, 32, 4, 4, 0, 3 << 2, 0],
        // `wait` is polled at position 10 for 2 ticks.
        &[1 << 2 | 3, 3, 4 << 2, 0, 2 << 2 | 2],
        // It is done.
        &[5 << 2 | 3, 5, 10, 0, 0, 0, 4 << 2, 1],
    ];
    // Three events were dropped. After 2³² + 1 more ticks, `step` ends.
    let second: [&[u8]; 3] =
        [&[1, 0, 14, 6, 119, 0, 3], &BUILD, &[1 << 5 | 3 << 2 | 3, 1, 0, 0, 14 << 2 | 1, 1]];
    [sealed(&first.concat()), sealed(&second.concat())].concat()
}

#[test]
fn version_1_reads_as_specified() {
    let elf = elf_file(SITES, CODE);
    let table = table(&stream(), elf.path());
    assert_eq!(
        ["step", "ADD", "wait"].map(|name| table.row(name).get("total_ns")),
        [(1 << 32) + 15, 9, 3]
    );
    assert_eq!(
        (table.health("dropped"), table.health("skipped"), table.health("unfinished")),
        (3, 0, 0)
    );
    let counter = &table.0["counters"][0];
    assert_eq!([&counter["domain"], &counter["last"]], [&json!("io"), &json!(513)]);

    let trace = printed("export", &stream(), elf.path(), &["-o", "chrome:-"]);
    let trace: Vec<Value> = serde_json::from_str(&trace).unwrap();
    let step = trace.iter().find(|event| event["name"] == "step").unwrap();
    assert_eq!((&step["ts"], &step["args"]["n"]), (&json!(0.005), &json!(300)));
    let graph: Value =
        serde_json::from_str(&printed("dag", &stream(), elf.path(), &["-o", "dag-json:-"]))
            .unwrap();
    assert_eq!(graph["nodes"][0]["name"], "sum");
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let reason = refusal(&sealed(&[2, 1, 2, 3]), elf_file(SITES, CODE).path());
    assert!(reason.contains("format version 2") && reason.contains("newer tickscope"), "{reason}");
}
