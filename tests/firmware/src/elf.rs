//! Makes small ELF files, for tests that have no cross compiler.

/// A section's name, type, flags and contents.
pub type Section<'a> = (&'a str, u32, u32, &'a [u8]);

/// A 32-bit Arm executable with these sections, all at address zero, and no symbols.
pub fn with_sections(sections: &[Section<'_>]) -> Vec<u8> {
    const HEADER_LEN: usize = 52;
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let names: String = sections.iter().flat_map(|(name, ..)| [name, "\0"]).collect();
    let names = format!("\0{names}.shstrtab\0");
    let strings = (".shstrtab", object::elf::SHT_STRTAB, 0, names.as_bytes());

    let (mut contents, mut headers, mut name_at) = (Vec::new(), vec![0; 40], 1);
    for (name, sort, flags, bytes) in sections.iter().chain([&strings]) {
        let offset = (HEADER_LEN + contents.len()) as u32;
        headers.extend(words(&[name_at, *sort, *flags, 0, offset, bytes.len() as u32, 0, 0, 1, 0]));
        contents.extend(*bytes);
        name_at += name.len() as u32 + 1;
    }
    contents.resize(contents.len().next_multiple_of(4), 0);

    let (headers_at, count) = ((HEADER_LEN + contents.len()) as u32, sections.len() as u32 + 2);
    let identity = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let sizes = [HEADER_LEN as u32, 40 << 16, count | (count - 1) << 16];
    [identity, words(&[2 | 40 << 16, 1, 0, 0, headers_at, 0]), words(&sizes), contents, headers]
        .concat()
}
