//! Counts the instructions that firmware runs with interrupts masked, from a trace of them all.

use std::path::Path;

use object::{Architecture, Object, ObjectSection};

/// 1 for an instruction that masks interrupts, and -1 for one that puts the mask back as it was.
fn change(architecture: Architecture, instruction: u32) -> i32 {
    // A mask for the bits that name no register, and their value.
    let [masks, restores] = match architecture {
        // `cpsid i` and `msr primask, _`.
        Architecture::Arm => [(0xffff, 0xb672), (0xffff_fff0, 0x8810_f380)],
        // `csrrci _, mstatus, 8` and `csrs mstatus, _`.
        _ => [(0xffff_f07f, 0x3004_7073), (0xfff0_7fff, 0x3000_2073)],
    };
    let is = |(mask, value): (u32, u32)| i32::from(instruction & mask == value);
    is(masks) - is(restores)
}

/// The length of each masked stretch in `trace`, with the two instructions that bound it.
pub fn stretches(elf: &Path, trace: &[u64]) -> Vec<u32> {
    let bytes = std::fs::read(elf).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let (mut stretches, mut depth) = (Vec::new(), 0);
    for address in trace {
        let instruction =
            text.data_range(*address, 4).unwrap().and_then(|bytes| bytes.first_chunk());
        let change =
            instruction.map_or(0, |bytes| change(file.architecture(), u32::from_le_bytes(*bytes)));
        if depth == 0 && change > 0 {
            stretches.push(0);
        }
        if depth > 0 || change > 0 {
            *stretches.last_mut().unwrap() += 1;
            depth += change;
        }
    }
    assert_eq!(depth, 0, "interrupts were left masked");
    stretches
}
