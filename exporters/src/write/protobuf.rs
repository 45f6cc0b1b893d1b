//! Protobuf's wire format, for writing.

#[inline(always)]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends fields to bytes.
pub(super) trait Message {
    fn number(&mut self, field: u32, value: u64) -> &mut Self;
    fn double(&mut self, field: u32, value: f64) -> &mut Self;
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self;
    fn text(&mut self, field: u32, text: &str) -> &mut Self;
    fn packed(&mut self, field: u32, values: impl IntoIterator<Item = u64>) -> &mut Self {
        self.nested(field, |out| values.into_iter().for_each(|value| out.bare_number(value)))
    }
    /// A number with no field, as in a packed list.
    fn bare_number(&mut self, value: u64);
}

impl Message for Vec<u8> {
    fn bare_number(&mut self, value: u64) {
        varint(self, value);
    }

    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) -> &mut Self {
        varint(self, u64::from(field) << 3);
        varint(self, value);
        self
    }

    fn double(&mut self, field: u32, value: f64) -> &mut Self {
        varint(self, u64::from(field) << 3 | 1);
        self.extend(value.to_le_bytes());
        self
    }

    #[inline(always)]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        varint(self, u64::from(field) << 3 | 2);
        // Most are short enough for a length of one byte.
        self.push(0);
        let start = self.len();
        fill(self);
        match self.len() - start {
            len @ ..0x80 => self[start - 1] = len as u8,
            len => {
                let mut length = Vec::new();
                varint(&mut length, len as u64);
                self.splice(start - 1..start, length);
            }
        }
        self
    }

    fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.nested(field, |out| out.extend_from_slice(text.as_bytes()))
    }
}
