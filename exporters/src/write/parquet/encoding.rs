//! Parquet's two encodings of integers.

use super::thrift::push_zigzag;
use crate::checkpoint::wire::push_varint;

/// The smallest sizes that the format allows, so that one slow call widens the fewest values.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// Appends each value in `width` bits, lowest first. They must fill whole bytes.
fn pack(values: impl ExactSizeIterator<Item = u64>, width: u32, out: &mut Vec<u8>) {
    let (mut at, end) = (out.len(), out.len() + values.len() * width as usize / 8);
    // Every value stores a word, whether or not it is full yet, since a branch here is hard to predict.
    out.resize(end + 8, 0);
    let (mut pending, mut bits) = (0, 0);
    for value in values {
        pending |= value << bits;
        out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        let (is_full, spilled) = (bits + width >= 64, value >> 1 >> (63 - bits));
        pending = std::hint::select_unpredictable(is_full, spilled, pending);
        (at, bits) = (at + 8 * usize::from(is_full), (bits + width) % 64);
    }
    out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
    out.truncate(end);
}

/// `DELTA_BINARY_PACKED`. `values` must not be empty.
pub(super) fn push_deltas(values: &[i64], out: &mut Vec<u8>) {
    [BLOCK, BLOCK / MINIBLOCK, values.len()].iter().for_each(|it| push_varint(out, *it as u64));
    push_zigzag(out, values[0]);
    for (earlier, later) in values.chunks(BLOCK).zip(values[1..].chunks(BLOCK)) {
        let mut deltas = [0; BLOCK];
        for (delta, (earlier, later)) in deltas.iter_mut().zip(earlier.iter().zip(later)) {
            *delta = later.wrapping_sub(*earlier);
        }
        let least = deltas[..later.len()].iter().copied().min().unwrap_or(0);
        deltas[later.len()..].fill(least);
        let excess = deltas.map(|delta| delta.wrapping_sub(least) as u64);
        let (miniblocks, _) = excess.as_chunks::<MINIBLOCK>();
        let widths: [u32; BLOCK / MINIBLOCK] = std::array::from_fn(|place| {
            u64::BITS - miniblocks[place].iter().fold(0, |all, one| all | one).leading_zeros()
        });
        push_zigzag(out, least);
        out.extend(widths.map(|width| width as u8));
        for (miniblock, width) in miniblocks.iter().zip(widths).filter(|(_, width)| *width > 0) {
            pack(miniblock.iter().copied(), width, out);
        }
    }
}

/// The hybrid of runs and packed bits, for levels and for places in a dictionary.
pub(super) struct Runs {
    width: u32,
    out: Vec<u8>,
    /// Values that came in short runs, and wait to be packed.
    loose: Vec<u32>,
    /// The latest value, and how often it has come.
    run: (u32, usize),
}

impl Runs {
    pub(super) fn new(width: u32) -> Self {
        Self { width, out: Vec::new(), loose: Vec::new(), run: (0, 0) }
    }

    #[inline]
    pub(super) fn add(&mut self, value: u32, count: usize) {
        if value != self.run.0 {
            self.end_run();
        }
        self.run = (value, self.run.1 + count);
    }

    fn end_run(&mut self) {
        let (value, count) = std::mem::take(&mut self.run);
        // Values are packed in eights, and only the last eight may be padded.
        let missing = self.loose.len().next_multiple_of(8) - self.loose.len();
        let loose = if count >= missing + 16 { missing } else { count };
        self.loose.extend(std::iter::repeat_n(value, loose));
        if loose < count {
            self.pack_loose();
            push_varint(&mut self.out, ((count - loose) as u64) << 1);
            self.out.extend_from_slice(&value.to_le_bytes()[..self.width.div_ceil(8) as usize]);
        }
    }

    fn pack_loose(&mut self) {
        if !self.loose.is_empty() {
            self.loose.resize(self.loose.len().next_multiple_of(8), 0);
            push_varint(&mut self.out, (self.loose.len() as u64 / 8) << 1 | 1);
            pack(self.loose.drain(..).map(u64::from), self.width, &mut self.out);
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.pack_loose();
        self.out
    }

    /// Appends them as a page's levels.
    pub(super) fn push_levels(self, out: &mut Vec<u8>) {
        let encoded = self.finish();
        out.extend_from_slice(&(encoded.len() as u32).to_le_bytes());
        out.extend_from_slice(&encoded);
    }

    /// Appends them as places in a dictionary.
    pub(super) fn push_places(self, out: &mut Vec<u8>) {
        out.push(self.width as u8);
        out.extend_from_slice(&self.finish());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tickscope_core::bytes::Reader;

    use super::*;

    fn unpack(input: &mut Reader<'_>, count: usize, width: usize) -> Vec<u64> {
        let bytes = input.bytes(count * width / 8).unwrap();
        let bit = |place: usize| u64::from(bytes[place / 8] >> (place % 8) & 1);
        (0..count).map(|value| (0..width).map(|it| bit(value * width + it) << it).sum()).collect()
    }

    fn signed(input: &mut Reader<'_>) -> i64 {
        input.varint().map(|value| (value >> 1) as i64 ^ -(value as i64 & 1)).unwrap()
    }

    proptest! {
        #[test]
        fn deltas_read_back(values in prop::collection::vec((any::<i64>(), 0..64).prop_map(|(v, s)| v >> s), 1..400)) {
            let mut out = Vec::new();
            push_deltas(&values, &mut out);
            let input = &mut Reader(&out);
            prop_assert_eq!([(); 3].map(|()| input.varint().unwrap()), [128, 4, values.len() as u64]);
            let mut found = vec![signed(input)];
            while found.len() < values.len() {
                let (least, widths) = (signed(input), input.array::<4>().unwrap());
                for excess in widths.into_iter().flat_map(|width| unpack(input, 32, width.into())) {
                    found.push(found[found.len() - 1].wrapping_add(least).wrapping_add(excess as i64));
                }
            }
            prop_assert_eq!((&found[..values.len()], input.0), (&values[..], &[][..]));
        }

        #[test]
        fn runs_read_back(runs in prop::collection::vec((0..4u32, 0..40usize), 0..40), width in 2..=24u32) {
            let (mut encoder, mut expected, mut found) = (Runs::new(width), Vec::new(), Vec::new());
            for (value, count) in runs.into_iter().map(|(value, count)| (value << (width - 2), count)) {
                encoder.add(value, count);
                expected.extend(std::iter::repeat_n(u64::from(value), count));
            }
            let out = encoder.finish();
            let input = &mut Reader(&out);
            while let Some(head) = input.varint().map(|head| head as usize) {
                found.extend(match head & 1 {
                    1 => unpack(input, head / 2 * 8, width as usize),
                    _ => unpack(input, 1, width.next_multiple_of(8) as usize).repeat(head / 2),
                });
            }
            prop_assert!(found.starts_with(&expected) && found.len() < expected.len() + 8);
        }
    }
}
