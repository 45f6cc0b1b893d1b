//! What an operator reads and writes, and the bytes that say so.
//!
//! A description is any number of operands, a zero byte, and a field list ([`crate::value`]) with the
//! keys of [`key`]. An operand is a varint of its rank plus one, eight bytes of identity
//! (little-endian), a varint of its extent, and a varint for each dimension.

use crate::bytes::{MAX_VARINT, Reader, ShortWriter, Writer};
use crate::value::Fields;

/// The keys of a description's fields.
pub mod key {
    /// The operator's name.
    pub const NAME: usize = 0;
    /// The bytes that it moves.
    pub const BYTES: usize = 1;
    /// Its floating-point operations.
    pub const FLOPS: usize = 2;
    /// The name of a counted event. The next two keys are about the latest one.
    pub const EVENT: usize = 3;
    /// How often that happened.
    pub const EVENT_COUNT: usize = 4;
    /// The bytes that each stands for.
    pub const EVENT_BYTES: usize = 5;
    /// How many frees of outputs have gone unrecorded so far. Absent unless the allocator records them.
    pub const MISSED_FREES: usize = 6;
}

const MAX_RANK: usize = 8;
/// The longest encoded operand.
pub const MAX_OPERAND_LEN: usize = 1 + 8 + (1 + MAX_RANK) * MAX_VARINT;

/// An operator's input or output: an identity and a shape.
///
/// An input comes from the latest earlier operator whose output has its identity. So a view or a
/// reshape should have the identity of the storage behind it. A shape keeps eight dimensions, and any
/// more are multiplied into the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    id: u64,
    extent: u64,
    rank: usize,
    dimensions: [usize; MAX_RANK],
}

impl Operand {
    /// One that is known by a number, such as the address of its storage.
    #[inline]
    pub fn new(id: u64, shape: &[usize]) -> Self {
        // `from_fn` has no indexed store, so the dimensions go straight from registers into the result.
        // Filling an array and then copying it would stall on those stores.
        let dimensions = core::array::from_fn(|axis| match shape.get(axis..) {
            Some(rest @ [_, ..]) if axis == MAX_RANK - 1 => {
                rest.iter().fold(1usize, |product, size| product.saturating_mul(*size))
            }
            Some([size, ..]) => *size,
            _ => 0,
        });
        Self { id, extent: 1, rank: shape.len().min(MAX_RANK), dimensions }
    }

    /// One that is known by its memory: as many elements from `first` as its shape has. It is the
    /// same as any other that it overlaps, so a part of an array leads to what wrote the whole.
    ///
    /// The pointer is never read. For a reversed or broadcast view, give the array behind it.
    #[inline]
    pub fn at<T>(first: *const T, shape: &[usize]) -> Self {
        let extent = shape.iter().fold(size_of::<T>(), |bytes, size| bytes.saturating_mul(*size));
        Self { extent: extent.max(1) as u64, ..Self::new(first.addr() as u64, shape) }
    }

    /// Its first identity, and how many it covers.
    #[doc(hidden)]
    #[inline]
    pub fn identities(&self) -> (u64, u64) {
        (self.id, self.extent)
    }

    /// The inverse of `identities` and `shape`.
    #[doc(hidden)]
    pub fn covering(id: u64, extent: u64, shape: &[usize]) -> Self {
        Self { extent: extent.max(1), ..Self::new(id, shape) }
    }

    #[doc(hidden)]
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.dimensions[..self.rank.min(MAX_RANK)]
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn encode(&self, out: &mut Writer<'_>) {
        let [a, b, c, d, e, f, g, h] = self.id.to_le_bytes();
        out.bytes(&[self.rank as u8 + 1, a, b, c, d, e, f, g, h]);
        out.varint(self.extent);
        for size in self.shape() {
            out.varint(*size as u64);
        }
    }
}

/// Appends a description up to its fields. `None` if it may not fit.
#[inline(always)]
pub fn encode_short(operands: &[Operand], out: &mut ShortWriter<'_>) -> Option<()> {
    for operand in operands {
        if out.position() + MAX_OPERAND_LEN >= 255 {
            return None;
        }
        out.bytes([operand.rank as u8 + 1]);
        out.bytes(operand.id.to_le_bytes());
        out.varint(operand.extent);
        for size in operand.shape() {
            out.varint(*size as u64);
        }
    }
    out.varint(0);
    Some(())
}

/// Follows the last operand of a description.
#[inline]
pub fn end_operands(out: &mut Writer<'_>) {
    out.varint(0);
}

/// Shows `visit` each operand of a description, and gives its fields; `None` if it is malformed.
pub fn decode(description: &[u8], mut visit: impl FnMut(Operand)) -> Option<Fields<'_>> {
    let mut input = Reader(description);
    while let Some(rank) = input.varint()?.checked_sub(1) {
        let (id, extent) = (u64::from_le_bytes(input.array()?), input.varint()?);
        let mut dimensions = [0; MAX_RANK];
        let shape = dimensions.get_mut(..usize::try_from(rank).ok()?)?;
        for size in &mut *shape {
            *size = input.varint()?.try_into().unwrap_or(usize::MAX);
        }
        visit(Operand::covering(id, extent, shape));
    }
    Some(Fields(input.0))
}
