//! The programs and libraries that are loaded.
//!
//! They come from `/proc`, because the loader's own list has a lock that a `fork` could inherit.

use std::ops::Range;

use tickscope_core::capture::observation::Module;

use super::system;

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const NT_GNU_BUILD_ID: u32 = 3;

#[derive(Default)]
pub(super) struct Modules {
    /// The executable parts of all, in order.
    code: Vec<Range<u64>>,
    /// The address and the path of each that has been reported.
    known: Vec<(u64, String)>,
}

/// The first 4 KiB at `address`, as far as they are mapped.
fn bytes_at(address: u64) -> Vec<u8> {
    system::read_memory(address, &mut [0; 512]).iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let bytes: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    Some(bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let [name_len, len, sort] = [0, 4, 8].map(|at| number::<4>(notes, at));
        let rest = notes.get(12 + name_len?.next_multiple_of(4) as usize..)?;
        if sort? == u64::from(NT_GNU_BUILD_ID) && notes[12..].starts_with(b"GNU\0") {
            return rest.get(..len? as usize);
        }
        notes = rest.get(len?.next_multiple_of(4) as usize..)?;
    }
}

/// The end, the bias and the build id of the ELF file whose header is at `start`.
fn describe(start: u64) -> Option<(u64, u64, Vec<u8>)> {
    let header = Some(bytes_at(start)).filter(|header| header.starts_with(b"\x7fELF\x02"))?;
    let table = header.get(number::<8>(&header, 32)? as usize..)?;
    let segments = |wanted: u32| {
        let entries = table.chunks_exact(56).take(number::<2>(&header, 56).unwrap_or(0) as usize);
        let entries = entries.filter(move |entry| number::<4>(entry, 0) == Some(wanted.into()));
        entries.filter_map(|entry| Some((number::<8>(entry, 16)?, number::<8>(entry, 40)?)))
    };
    let bias = start.wrapping_sub(segments(PT_LOAD).next()?.0 & !0xfff);
    let end = segments(PT_LOAD).map(|(address, len)| address.saturating_add(len)).max()?;
    let id = segments(PT_NOTE).find_map(|(address, len)| {
        let notes = bytes_at(address.wrapping_add(bias));
        build_id(&notes[..notes.len().min(len as usize)]).map(<[u8]>::to_vec)
    });
    Some((end.wrapping_add(bias), bias, id.unwrap_or_default()))
}

impl Modules {
    #[inline]
    pub(super) fn is_code(&self, address: u64) -> bool {
        // Most words of a stack are small numbers.
        self.code.first().is_some_and(|first| first.start <= address) && {
            let after = self.code.partition_point(|range| range.end <= address);
            self.code.get(after).is_some_and(|range| range.start <= address)
        }
    }

    /// Looks again, and shows each module that is new to `report`.
    pub(super) fn refresh(&mut self, mut report: impl FnMut(Module<'_>)) {
        let Ok(maps) = std::fs::read("/proc/self/maps") else { return };
        let (maps, mut header, mut present) = (String::from_utf8_lossy(&maps), (0, ""), Vec::new());
        self.code.clear();
        for line in maps.lines() {
            let fields: Vec<_> = line.splitn(6, ' ').collect();
            let [range, access, offset, _, _, path] = fields[..] else { continue };
            let hex = |text| u64::from_str_radix(text, 16).unwrap_or(0);
            let (start, end) =
                range.split_once('-').map_or((0, 0), |(start, end)| (hex(start), hex(end)));
            let path = path.trim_start().trim_end_matches(" (deleted)");
            // With some linkers the code shares the file's first page, and so has offset zero too.
            if hex(offset) == 0 && header.1 != path {
                header = (start, path);
            }
            if path.is_empty() || header.1 != path || !access.contains('x') {
                continue;
            }
            let key = (header.0, path.to_owned());
            if !self.known.contains(&key) && !present.contains(&key) {
                let Some((end, bias, build_id)) = describe(header.0) else { continue };
                report(Module { start: header.0, end, bias, build_id: &build_id, path });
            }
            self.code.push(start..end);
            present.push(key);
        }
        self.known = present;
    }
}
