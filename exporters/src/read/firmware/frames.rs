//! Finds the frames in a stream, as its bytes arrive.

use std::sync::Arc;

use tickscope_core::firmware::wire::{self, Header, Items, MAX_FRAME, Scanned};

#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub(super) header: Header,
    items: Arc<[u8]>,
}

impl Frame {
    pub(super) fn items(&self) -> Items<'_> {
        Items::new(&self.header, &self.items)
    }
}

pub(super) enum Found {
    Frame(Frame),
    /// A frame of this version, which is not known.
    OtherVersion(u8),
    /// This many bytes that are damaged, or are other output.
    Other(usize),
}

fn parse(bytes: &[u8]) -> (usize, Found) {
    match wire::parse(bytes) {
        Scanned::Frame(len, header, items) => {
            (len, Found::Frame(Frame { header, items: items.rest.0.into() }))
        }
        Scanned::OtherVersion(version) => (1, Found::OtherVersion(version)),
        Scanned::Other(len) => (len, Found::Other(len)),
    }
}

/// What `bytes` start with, and its length; `None` if only more of them can tell.
fn next(bytes: &[u8], is_end: bool) -> Option<(usize, Found)> {
    let (len, found) = parse(bytes);
    let may_be_frame = wire::is_unfinished(&bytes[..bytes.len().min(2)]);
    if !may_be_frame || !matches!(found, Found::Other(_)) {
        return Some((len, found));
    }
    // A terminal puts a carriage return before every line feed.
    let kept = (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
    let places: Vec<_> = kept.take(MAX_FRAME).collect();
    let restored: Vec<_> = places.iter().map(|at| bytes[*at]).collect();
    match parse(&restored) {
        (len, frame @ Found::Frame(_)) => Some((places[len - 1] + 1, frame)),
        _ if !is_end
            && wire::is_unfinished(restored.strip_suffix(b"\r").unwrap_or(&restored))
            && bytes.len() < 2 * MAX_FRAME =>
        {
            None
        }
        _ => Some((len, found)),
    }
}

/// Shows `visit` all that is in `bytes`, and gives how many of them that was. Unless it `is_end`, the rest may be
/// the start of a frame.
pub(super) fn scan(bytes: &[u8], is_end: bool, mut visit: impl FnMut(Found)) -> usize {
    let mut used = 0;
    while used < bytes.len()
        && let Some((len, found)) = next(&bytes[used..], is_end)
    {
        used += len;
        visit(found);
    }
    used
}
