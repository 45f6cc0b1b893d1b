//! A sampled stack, cut down to what an unwinder reads: return addresses and saved frame pointers.
//!
//! So it holds addresses of code and of the stack itself, and none of the program's data. It starts with
//! varints of the [`Registers`]. Each word that is kept is then two varints:
//!
//! | Word | First | Second |
//! |---|---|---|
//! | An address in code | Words left out before it, × 2 | Zigzag of the step from the last such, or from `ip` |
//! | An address in the stack | The same, + 1 | How many words above `sp` it points |

use crate::bytes::{MAX_VARINT, Reader, Writer};

/// Compilers save the frame pointer at most this many words below the return address.
const SAVED_REGISTERS: usize = 6;
/// AArch64 may sign a return address in the bits above these.
const AARCH64_ADDRESS: u64 = (1 << 48) - 1;

/// What unwinding starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// Otherwise the processor is x86-64.
    pub is_aarch64: bool,
    /// The instruction.
    pub ip: u64,
    /// The top of the stack.
    pub sp: u64,
    /// The frame pointer.
    pub fp: u64,
    /// The link register, on AArch64.
    pub lr: u64,
}

/// Enough room for a stack of this many words.
pub const fn max_len(words: usize) -> usize {
    (5 + 2 * words) * MAX_VARINT
}

/// Appends the stack whose `words` start at `sp`. `is_code` says whether an address is in a module's code.
pub fn encode(
    registers: Registers,
    words: &[u64],
    is_code: impl Fn(u64) -> bool,
    out: &mut Writer<'_>,
) {
    let Registers { is_aarch64, ip, sp, fp, lr } = registers;
    let mask = if is_aarch64 { AARCH64_ADDRESS } else { u64::MAX };
    let place_of = |word: u64| {
        let place = word.checked_sub(sp).filter(|offset| offset % 8 == 0)? / 8;
        (place < words.len() as u64).then_some(place)
    };
    // Either register may hold data instead.
    let (fp, lr) = (place_of(fp).map_or(0, |_| fp), if is_code(lr & mask) { lr & mask } else { 0 });
    [is_aarch64.into(), ip, sp, fp, lr].into_iter().for_each(|number| out.varint(number));
    let (mut next, mut last) = (0, ip);
    for (place, word) in words.iter().map(|word| word & mask).enumerate() {
        if !is_code(word) {
            continue;
        }
        let first = place.saturating_sub(SAVED_REGISTERS).max(next);
        for (below, saved) in (first..).zip(&words[first..place]) {
            if let Some(target) = place_of(*saved).filter(|target| *target > place as u64) {
                out.varint(2 * (below - next) as u64 + 1);
                out.varint(target);
                next = below + 1;
            }
        }
        let step = word.wrapping_sub(last) as i64;
        out.varint(2 * (place - next) as u64);
        out.varint((step << 1 ^ step >> 63) as u64);
        (next, last) = (place + 1, word);
    }
}

/// The registers, and the address and the value of each word that was kept, from `sp` up.
pub fn decode(bytes: &[u8]) -> Option<(Registers, impl Iterator<Item = (u64, u64)>)> {
    let mut input = Reader(bytes);
    let registers = Registers {
        is_aarch64: input.varint()? == 1,
        ip: input.varint()?,
        sp: input.varint()?,
        fp: input.varint()?,
        lr: input.varint()?,
    };
    let (mut next, mut last) = (registers.sp, registers.ip);
    let words = core::iter::from_fn(move || {
        let (head, number) = (input.varint()?, input.varint()?);
        let address = next.checked_add((head / 2).checked_mul(8)?)?;
        next = address.checked_add(8)?;
        if head % 2 == 1 {
            return Some((address, registers.sp.wrapping_add(number.wrapping_mul(8))));
        }
        last = last.wrapping_add(number >> 1 ^ (number & 1).wrapping_neg());
        Some((address, last))
    });
    Some((registers, words))
}
