//! Tells a firmware from its other builds.

use super::rolled::keep_rolled;

const PASS_BITS: u32 = 11;
const PASS_MASK: u32 = (1 << PASS_BITS) - 1;
const MAX_PASSES: u32 = PASS_MASK - 1;
const WORDS_IN_PASS: u32 = 256;
const MIX: u32 = 0x9e37_79b1;

/// A checksum of a firmware's code and of its sites. The firmware works it out from its flash and
/// the reader from the ELF, so it needs no step after linking, and builds stay reproducible.
///
/// So that no drain takes long, each frame adds one pass of at most 256 words, or more past 2 MiB of code.
/// The low 11 bits are one more than the passes that are left, so it is never zero. A pass takes words from all over the code, so even the
/// first one notices code that has moved. The code is the whole little-endian words of `.text`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BuildId(pub u32);

impl BuildId {
    /// How many passes `words` of code take. That is also the step between the words of one pass.
    pub fn passes(words: u32) -> u32 {
        (words / WORDS_IN_PASS + 1).min(MAX_PASSES)
    }

    /// Before any pass, from the size of [`super::site::SECTION`]. The SDK's linker script does the same sum.
    pub fn first(table_size: u32, words: u32) -> Self {
        Self(
            table_size.wrapping_mul(4099).wrapping_add(words) << PASS_BITS
                | (Self::passes(words) + 1),
        )
    }

    /// After another pass, if one is left. `words_from` gives the pass that starts at the word of this index.
    #[inline(always)]
    #[must_use]
    pub fn next<I: Iterator<Item = u32>>(self, words_from: impl FnOnce(u32) -> I) -> Self {
        let left = (self.0 & PASS_MASK).wrapping_sub(1);
        if left == 0 {
            return self;
        }
        let mix = |sum: u32, word: u32| (sum ^ word).wrapping_mul(MIX);
        let sum = words_from(left - 1).inspect(|_| keep_rolled()).fold(self.0, mix);
        Self(sum & !PASS_MASK | left)
    }

    /// Every value that firmware with this table and this code goes through.
    pub fn all(table_size: u32, code: &[[u8; 4]]) -> impl Iterator<Item = Self> {
        let passes = Self::passes(code.len() as u32) as usize;
        let pass = move |first| code.iter().skip(first as usize).step_by(passes).copied();
        let next =
            move |build: &Self| Some(build.next(|first| pass(first).map(u32::from_le_bytes)));
        core::iter::successors(Some(Self::first(table_size, code.len() as u32)), next)
            .take(passes + 1)
    }

    /// The one value of format 1, which took all the code at once.
    pub fn of_format_1(table_size: u32, code: &[[u8; 4]]) -> Self {
        let mix = |sum: u32, word: u32| (sum ^ word).wrapping_mul(MIX).rotate_left(13);
        Self(code.iter().copied().map(u32::from_le_bytes).fold(table_size, mix).max(1))
    }
}
