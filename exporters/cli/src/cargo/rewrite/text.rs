//! Places in a file's text, and adding to it.

use proc_macro2::{Span, TokenStream, TokenTree};

/// `source` with each text added at its byte.
pub fn with_insertions(source: &str, mut insertions: Vec<(usize, &str)>) -> String {
    insertions.sort();
    let (mut result, mut done) = (String::new(), 0);
    for (place, text) in insertions {
        result.extend([&source[done..place], text]);
        done = place;
    }
    result + &source[done..]
}

/// Where the tokens of a file are.
pub(super) struct Places {
    /// How many bytes come before the code: a byte order mark, and a `#!` line without its end.
    skipped: usize,
    /// The end of each token in order, and whether more can follow it on its line.
    ends: Vec<(usize, bool)>,
}

impl Places {
    pub(super) fn lex(source: &str) -> syn::Result<(Self, TokenStream)> {
        let mut code = source.strip_prefix('\u{feff}').unwrap_or(source);
        if code.strip_prefix("#!").is_some_and(|rest| !rest.trim_start().starts_with('[')) {
            code = &code[code.find('\n').unwrap_or(code.len())..];
        }
        let tokens: TokenStream = code.parse()?;
        let mut places = Self { skipped: source.len() - code.len(), ends: Vec::new() };
        places.add_ends(tokens.clone(), code);
        Ok((places, tokens))
    }

    fn add_ends(&mut self, tokens: TokenStream, code: &str) {
        for tree in tokens {
            // A doc comment is lexed as an attribute, whose tokens each span all of it.
            let range = tree.span().byte_range();
            match (code.as_bytes().get(range.clone()).unwrap_or_default(), tree) {
                ([b'/', b'/' | b'*', b'!', ..], _) => self.ends.push((range.end, false)),
                ([b'/', b'/' | b'*', ..], _) => {}
                (_, TokenTree::Group(group)) => {
                    self.ends.push((range.start + 1, true));
                    self.add_ends(group.stream(), code);
                    self.ends.push((range.end, true));
                }
                _ => self.ends.push((range.end, true)),
            }
        }
    }

    pub(super) fn after(&self, token: Span) -> usize {
        self.skipped + token.byte_range().end
    }

    /// The earliest place for what must come just before `token`. That is usually the end of an earlier line, so
    /// that even the columns in panic messages stay as they were.
    pub(super) fn before(&self, token: Span) -> usize {
        let start = token.byte_range().start;
        let earlier = &self.ends[..self.ends.partition_point(|(end, _)| *end <= start)];
        self.skipped + earlier.last().filter(|(_, is_open)| *is_open).map_or(start, |(end, _)| *end)
    }
}
