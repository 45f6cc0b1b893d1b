//! Sites, in a section of the ELF that is never loaded.
//!
//! The section starts at address zero with a table of little-endian 32-bit words. Word 0 is
//! [`super::wire::VERSION`]. Word `n` is the address, in the same section, of the description of
//! [`super::SiteNumber`] `n`:
//!
//! | Bytes | Contents |
//! |---|---|
//! | 1 | [`Kind`] |
//! | 1 | 1 if the name is a function's, 2 if a function's attribute gave it, else 0 |
//! | | varint: the line |
//! | | texts: the name, the domain (empty for the crate's), the module and the file |
//! | | varint: the number of keys; then each as a text |
//! | | two varints: the low and the high half of the budget in nanoseconds, or zeros |
//!
//! Varints here are padded to five bytes. A description is followed by as many zeros as a checksum of
//! it says. That makes the section's size, which is all that a linker can tell the firmware about
//! it, depend on what it says. An [`Installation`] ends the section.
//!
//! Version 1 has no budgets and no `Installation`.

use crate::bytes::Reader;
use crate::capture::Keys;
use crate::{Kind, Nanos};

/// The section's name.
pub const SECTION: &str = ".tickscope";

/// What is known of a site when the firmware is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Description<'a, K> {
    /// What it records.
    pub kind: Kind,
    /// Whether `name` is that of the function around it.
    pub is_function: bool,
    /// Whether it stands for the function around it, under another name.
    pub is_renamed: bool,
    /// Its `line!()`.
    pub line: u32,
    /// Its name.
    pub name: &'a str,
    /// Its domain, or nothing for its crate.
    pub domain: &'a str,
    /// Its `module_path!()`.
    pub module: &'a str,
    /// Its `file!()`.
    pub file: &'a str,
    /// The names of its fields.
    pub keys: K,
    /// How long a call may take, or zero.
    pub budget: Nanos,
}

/// What `install!` was given. It is stored as the ring's address, and then the three words of [`Self::words`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Installation {
    /// The size of the ring.
    pub slots: u32,
    /// The clock's ticks in a second, or zero if that was not given.
    pub rate: u32,
    /// The clock's width.
    pub bits: u32,
    /// Whether the clock may stand still while the core sleeps.
    pub may_stop_in_sleep: bool,
    /// Whether a full ring gives up its oldest events.
    pub overwrites: bool,
    /// Whether contexts tell two cores apart.
    pub has_two_cores: bool,
}

/// An [`Installation`] as the ELF holds it. It has no alignment, which would hide a change in the section's size.
#[repr(C, packed)]
pub struct StoredInstallation<R: 'static>(&'static R, [u32; 3]);

impl Installation {
    /// The slots; the rate; and the bits plus 256, 512 and 1024 for the three flags.
    pub const fn words(self) -> [u32; 3] {
        let flags = self.may_stop_in_sleep as u32
            | (self.overwrites as u32) << 1
            | (self.has_two_cores as u32) << 2;
        [self.slots, self.rate, flags << 8 | self.bits]
    }

    /// Naming the ring here also keeps the compiler from dropping stores that only a copy of RAM will read.
    pub const fn stored<R>(self, ring: &'static R) -> StoredInstallation<R> {
        StoredInstallation(ring, self.words())
    }

    /// The ring's address and the rest, from the contents of [`SECTION`].
    pub fn find(section: &[u8]) -> Option<(u32, Self)> {
        let words = section.last_chunk::<16>().filter(|_| section[0] > 1)?.as_chunks().0;
        let [address, slots, rate, flags] =
            core::array::from_fn(|at| u32::from_le_bytes(words[at]));
        let [may_stop_in_sleep, overwrites, has_two_cores] =
            [8, 9, 10].map(|bit| flags >> bit & 1 != 0);
        Some((
            address,
            Self { slots, rate, bits: flags % 256, may_stop_in_sleep, overwrites, has_two_cores },
        ))
    }
}

/// Counts and sums bytes, and keeps those that fit.
struct Store<const LEN: usize> {
    bytes: [u8; LEN],
    len: usize,
    sum: usize,
}

impl<const LEN: usize> Store<LEN> {
    const fn byte(&mut self, byte: u8) {
        if self.len < LEN {
            self.bytes[self.len] = byte;
        }
        self.len += 1;
        self.sum = (self.sum * 31 + byte as usize) % 509;
    }

    const fn varint(&mut self, value: u32) {
        let mut shift = 0;
        while shift < 28 {
            self.byte((value >> shift) as u8 | 0x80);
            shift += 7;
        }
        self.byte((value >> shift) as u8);
    }

    const fn texts(&mut self, mut texts: &[&str]) {
        while let [text, later @ ..] = texts {
            self.varint(text.len() as u32);
            let mut rest = text.as_bytes();
            while let [byte, after @ ..] = rest {
                self.byte(*byte);
                rest = after;
            }
            texts = later;
        }
    }
}

impl Description<'_, &[&str]> {
    const fn store<const LEN: usize>(&self) -> Store<LEN> {
        let mut out = Store { bytes: [0; LEN], len: 0, sum: 0 };
        out.byte(self.kind as u8);
        out.byte(self.is_function as u8 | (self.is_renamed as u8) << 1);
        out.varint(self.line);
        out.texts(&[self.name, self.domain, self.module, self.file]);
        out.varint(self.keys.len() as u32);
        out.texts(self.keys);
        out.varint(self.budget.0 as u32);
        out.varint((self.budget.0 >> 32) as u32);
        out
    }

    /// The length of [`Description::encode`].
    pub const fn encoded_len(&self) -> usize {
        let Store { len, sum, .. } = self.store::<0>();
        len + sum
    }

    /// The bytes for the ELF.
    pub const fn encode<const LEN: usize>(&self) -> [u8; LEN] {
        self.store().bytes
    }
}

impl<'a> Description<'a, Keys<'a>> {
    /// Finds a site in the contents of [`SECTION`].
    pub fn find(section: &'a [u8], site: super::SiteNumber) -> Option<Self> {
        let address = section.as_chunks().0.get(site.0 as usize).filter(|_| site.0 > 0)?;
        let mut input = Reader(section.get(u32::from_le_bytes(*address) as usize..)?);
        let [kind, naming] = input.array()?;
        let (line, name, domain) = (input.varint32()?, input.text()?, input.text()?);
        let (module, file, key_count) = (input.text()?, input.text()?, input.varint()?);
        let keys = input.0;
        (0..key_count).try_for_each(|_| input.text().map(drop))?;
        let keys = Keys(&keys[..keys.len() - input.0.len()]);
        let [low, high] =
            if section[0] > 1 { [input.varint32()?, input.varint32()?] } else { [0; 2] };
        Some(Self {
            kind: Kind::from_code(kind.into())?,
            is_function: naming & 1 != 0,
            is_renamed: naming & 2 != 0,
            line,
            name,
            domain,
            module,
            file,
            keys,
            budget: Nanos(u64::from(high) << 32 | u64::from(low)),
        })
    }
}
