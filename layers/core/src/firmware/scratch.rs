//! Bytes on the stack, for a frame or a payload.

#![allow(unsafe_code, reason = "clearing the bytes would take longer than filling them")]

use core::mem::MaybeUninit;

use super::rolled::keep_rolled;

/// The length is a `u8`, so no write needs a bounds check or can panic. An overflow wraps to the start.
// Cortex-M0 reaches only the first bytes of a structure in one instruction.
#[repr(C)]
pub(super) struct Scratch {
    /// Every byte before this has been written.
    len: u8,
    bytes: [MaybeUninit<u8>; 256],
}

impl Scratch {
    #[inline(always)]
    pub(super) const fn new() -> Self {
        Self { len: 0, bytes: [const { MaybeUninit::uninit() }; 256] }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> u8 {
        self.len
    }

    #[inline(always)]
    pub(super) fn byte(&mut self, byte: u8) {
        self.bytes[usize::from(self.len)].write(byte);
        self.len = self.len.wrapping_add(1);
    }

    #[inline(always)]
    pub(super) fn replace(&mut self, at: u8, byte: u8) {
        self.bytes[usize::from(at)].write(byte);
    }

    /// The `count` low bytes of `value`, little-endian.
    #[inline(never)]
    pub(super) fn low_bytes(&mut self, mut value: u64, count: u32) {
        for _ in 0..count {
            keep_rolled();
            self.byte(value as u8);
            value >>= 8;
        }
    }

    #[inline(never)]
    pub(super) fn varint(&mut self, mut value: u32) {
        while value >= 0x80 {
            keep_rolled();
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Slower than [`Scratch::varint`] on a 32-bit core.
    #[inline(never)]
    pub(super) fn wide_varint(&mut self, mut value: u64) {
        while value >> 32 != 0 {
            keep_rolled();
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.varint(value as u32);
    }

    #[inline(always)]
    pub(super) fn written(&mut self) -> &mut [u8] {
        // SAFETY: `len` is within `bytes`, and grows only in `byte`, past the one just written.
        unsafe { core::slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), self.len.into()) }
    }
}
