//! The text of JSON strings, including those whose writers did not escape backslashes.

use std::borrow::Cow;

/// The letters of the escapes that give control characters, and those characters.
const CONTROLS: [(char, char); 5] =
    [('b', '\x08'), ('f', '\x0c'), ('n', '\n'), ('r', '\r'), ('t', '\t')];

/// The character that `\u` followed by `rest` stands for, as a UTF-16 unit.
fn code_unit(rest: &str) -> Option<u16> {
    u16::from_str_radix(rest.get(..4)?, 16).ok()
}

/// Whether the backslashes in `text` separate the folders of a Windows path. MXNet and PyTorch write
/// those as they are, so that `\n` may be the start of `\nn`.
fn is_unescaped_path(text: &str) -> bool {
    let (mut rest, mut has_escaped_backslash) = (text, false);
    while let Some((_, escape)) = rest.split_once('\\') {
        let mut characters = escape.chars();
        match characters.next() {
            Some('\\') => has_escaped_backslash = true,
            Some('"' | '/' | 'b' | 'f' | 'n' | 'r' | 't') => {}
            Some('u') if code_unit(characters.as_str()).is_some() => {}
            _ => return true,
        }
        rest = characters.as_str();
    }
    // PyTorch names a Python function `path.py(line): name`.
    let is_function = text.split_once(".py(").is_some_and(|(path, rest)| {
        let line = rest.split_once("): ").map(|(line, _)| line);
        path.contains('\\') && line.is_some_and(|line| line.parse::<u32>().is_ok())
    });
    is_function && !has_escaped_backslash
}

/// Whether `text`, once unescaped, looks like a path whose separators were taken for escapes.
pub(super) fn may_be_spoilt_path(text: &str) -> bool {
    let is_control = |character| CONTROLS.iter().any(|(_, control)| *control == character);
    let Some((before, last)) = text.rsplit_once(is_control) else { return false };
    let has_drive = matches!(text.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', ..b' ', ..]);
    let has_extension = last.split_once('.').is_some_and(|(stem, extension)| {
        !stem.contains(' ') && extension.starts_with(|first: char| first.is_ascii_alphabetic())
    });
    has_drive || has_extension && !before.contains(' ')
}

/// The text of a string's contents. What is not Unicode becomes a replacement character.
#[inline]
pub(super) fn unescaped(contents: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(contents) {
        Ok(text) if !contents.contains(&b'\\') => text.into(),
        _ => {
            let text = String::from_utf8_lossy(contents);
            without_escapes(&text, is_unescaped_path(&text)).into()
        }
    }
}

/// The same for a writer that is known to escape its backslashes.
#[inline]
pub(super) fn exact(contents: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(contents) {
        Ok(text) if !contents.contains(&b'\\') => text.into(),
        _ => without_escapes(&String::from_utf8_lossy(contents), false).into(),
    }
}

fn without_escapes(text: &str, is_path: bool) -> String {
    let (mut units, mut rest) = (Vec::new(), text.chars());
    while let Some(character) = rest.next() {
        let escape = (character == '\\').then(|| rest.clone().next()).flatten();
        // The unit that the escape gives, and how many characters follow its backslash.
        let meaning = escape.and_then(|escape| match escape {
            '"' | '\\' | '/' => Some((escape as u16, 1)),
            'u' => code_unit(&rest.as_str()[1..]).map(|unit| (unit, 5)),
            _ if is_path => None,
            _ => CONTROLS.iter().find(|pair| pair.0 == escape).map(|pair| (pair.1 as u16, 1)),
        });
        match meaning {
            Some((unit, len)) => units.extend(rest.nth(len - 1).map(|_| unit)),
            None => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_include_surrogate_pairs_and_those_that_are_none() {
        assert_eq!(
            unescaped(br"\ud83d\ude00 \ud83d C:\dir\u12 \/\"),
            "😀 \u{fffd} C:\\dir\\u12 /\\"
        );
    }

    #[test]
    fn a_path_stays_as_written_only_if_it_shows_that_it_was_not_escaped() {
        for path in [r"pkg\nn\functional.py(9): f", r"C:\Users\tom\build", r"lib\site\test.c"] {
            assert_eq!(unescaped(path.as_bytes()), path);
        }
        for (written, text, is_doubtful) in [
            (r"pkg\\nn\\f.py(9): f", "pkg\\nn\\f.py(9): f", false),
            (r"select a\nfrom t.b", "select a\nfrom t.b", false),
            (r"one\ntwo", "one\ntwo", false),
            (r"C:\temp", "C:\temp", true),
            (r"src\test.c", "src\test.c", true),
        ] {
            assert_eq!(unescaped(written.as_bytes()), text);
            assert_eq!(may_be_spoilt_path(text), is_doubtful, "{written}");
        }
    }
}
