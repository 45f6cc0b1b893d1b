//! From a chunk's words to a run. This is most of the collector's work.

use super::{FIRST_SHORT, RunHeader, SHORT_CODES};
use crate::bytes::{MAX_VARINT, ShortWriter, Writer, small_varint};
use crate::capture::span_ids::SpanIds;
use crate::pool::{Entry, Window, Word};
use crate::record::Record;
use crate::value::Fields;
use crate::{SiteId, SpanId, Ticks};

/// Begins and ends are packed this many at a time where they can be, with vector instructions.
const BATCH: usize = 32;
/// A batch is tried after this many of them in a row, so that a thread of records pays nothing for it.
const BEFORE_BATCH: u32 = 4;

/// The first byte of each code's short form, or zero.
const SHORT_FORMS: [u8; 64] = {
    let (mut forms, mut index) = ([0; 64], 0);
    while index < SHORT_CODES.len() {
        forms[SHORT_CODES[index] as usize] = FIRST_SHORT + 16 * index as u8;
        index += 1;
    }
    forms
};

/// Packs `words`, which start in `window`, and appends the run. Gives the window that they end in.
pub fn encode(header: &RunHeader, window: Window, words: &[u64], out: &mut Writer<'_>) -> Window {
    encode_inlined(header, window, words, out)
}

/// The same, compiled for whatever instructions its caller may use.
#[inline(always)]
pub fn encode_inlined(
    header: &RunHeader,
    window: Window,
    words: &[u64],
    out: &mut Writer<'_>,
) -> Window {
    out.varint(header.track.0.into());
    out.varint(header.position);
    out.varint(header.words.into());
    out.varint(header.base.0);
    out.varint(header.site_bits.into());
    let length_at = out.position();
    out.bytes(&[0; 2]);

    let site_bits = header.site_bits.min(SiteId::BITS);
    let mut packer = Packer { site_bits, window, latest: header.base.0 };
    out.locally(
        #[inline(always)]
        |out| _ = packer.pack(words, out),
    );
    let length = (out.position() - length_at).saturating_sub(2) as u16;
    out.patch(length_at, &length.to_le_bytes());
    packer.window
}

struct Packer {
    site_bits: u32,
    window: Window,
    /// The time of the latest entry.
    latest: u64,
}

/// A record as a chunk has it, up to its fields.
#[derive(Clone, Copy)]
struct Unpacked<'a> {
    code: u8,
    numbers: &'a [u64],
    field_len: usize,
}

/// The tag of a record with no fields.
#[inline(always)]
fn tag_of(record: Record<'_>) -> u32 {
    Word::new(record.parts().entry(), 0).tag()
}

impl Packer {
    #[inline(always)]
    fn pack(&mut self, all: &[u64], out: &mut Writer<'_>) -> Option<()> {
        // `span_ids` is `None` until the run has told the reader to start them afresh.
        let (mut words, mut scopes_in_a_row, mut span_ids) = (all, 0, None);
        loop {
            if scopes_in_a_row == BEFORE_BATCH {
                words = &self.batches(&all[all.len() - words.len() - 1..], out)[1..];
                scopes_in_a_row = 0;
            }
            let word = Word(*words.split_off_first()?);
            scopes_in_a_row += 1;
            match word.entry() {
                Entry::End => out.short(|out| out.varint(self.advance(word) << 1))?,
                Entry::Begin(site) => out.short(|out| self.head(word, site, out))?,
                Entry::Window => (self.window, scopes_in_a_row) = (Window(word.low()), 0),
                Entry::Record { code, numbers, field_len } => {
                    let (numbers, rest) = words.split_at_checked(numbers)?;
                    let fields;
                    (fields, words) = rest.split_at_checked(field_len.div_ceil(8))?;
                    let record = Unpacked { code, numbers, field_len };
                    out.short(
                        #[inline(always)]
                        |out| {
                            if !self.span_pair(word, record, &mut words, &mut span_ids, out) {
                                self.head(word, SiteId(0), out);
                                up_to_fields(record, out);
                            }
                        },
                    )?;
                    let end = out.position() + field_len;
                    for word in fields {
                        out.bytes(&word.to_le_bytes());
                    }
                    out.truncate(end);
                    scopes_in_a_row = 0;
                }
            }
        }
    }

    /// Moves on to the time of `word`, and gives the ticks since the entry before.
    #[inline(always)]
    fn advance(&mut self, word: Word) -> u64 {
        // Two cores' counters may differ by a few ticks; time on a track never runs backwards.
        let delta = word.time(self.window).0.saturating_sub(self.latest);
        self.latest += delta;
        delta
    }

    #[inline(always)]
    fn head(&mut self, word: Word, site: SiteId, out: &mut ShortWriter<'_>) {
        out.varint((self.advance(word) << self.site_bits | u64::from(site.0)) << 1 | 1);
    }

    /// Packs batches while they have only begins and ends of at most four bytes. `words` and the result both start
    /// with the latest word that has been packed.
    #[inline(always)]
    fn batches<'a>(&mut self, mut words: &'a [u64], out: &mut Writer<'_>) -> &'a [u64] {
        while let Some(batch) = words.first_chunk()
            && Word(batch[0]).time(self.window).0 == self.latest
            && out.short(
                #[inline(always)]
                |out| pack_batch(batch, self.site_bits, out),
            ) == Some(true)
        {
            (self.latest, words) = (Word(batch[BATCH]).time(self.window).0, &words[BATCH..]);
        }
        words
    }

    /// Packs `record` and the start of `words` as one, if they are a span's creation and entry, or its exit
    /// and close.
    #[inline(always)]
    fn span_pair(
        &mut self,
        word: Word,
        record: Unpacked<'_>,
        words: &mut &[u64],
        ids: &mut Option<SpanIds>,
        out: &mut ShortWriter<'_>,
    ) -> bool {
        let (site, span, fields, gap, step) = (SiteId(0), SpanId(0), Fields(&[]), Ticks(0), 0);
        let (window, latest) = (self.window, self.latest);
        let gap_to =
            |next: u64| Word(next).time(window).0.saturating_sub(word.time(window).0.max(latest));
        if record.code == (Record::SpanNew { site, span, parent: span, fields }).parts().code
            && let (&[made_site, id, 0], &[next, entered_site, entered, ref rest @ ..]) =
                (record.numbers, *words)
            && Word(next).tag() == tag_of(Record::SpanEnter { site, span })
            && entered_site == made_site
            && entered == id
        {
            let code = Record::SpanBegin { site, gap, step, fields }.parts().code;
            let numbers = [made_site, gap_to(next), started(ids, out).step_to_begin(SpanId(id))];
            self.head(word, SiteId(0), out);
            if numbers[2] == 0 && record.field_len == 0 {
                up_to_fields(Unpacked { code, numbers: &numbers[..2], field_len: 0 }, out);
            } else {
                up_to_fields(Unpacked { code, numbers: &numbers, ..record }, out);
            }
            *words = rest;
            true
        } else if word.tag() == tag_of(Record::SpanExit { span })
            && let (&[id], &[next, closed, ref rest @ ..]) = (record.numbers, *words)
            && Word(next).tag() == tag_of(Record::SpanClose { span })
            && closed == id
            && gap_to(next) == 0
        {
            let step = started(ids, out).step_to_end(SpanId(id));
            self.head(word, SiteId(0), out);
            match step {
                0 => bare(Record::SpanEnd { step: 0 }, out),
                _ => bare(Record::SpanEnd { step }, out),
            }
            *words = rest;
            true
        } else {
            false
        }
    }
}

#[inline(always)]
fn started<'a>(ids: &'a mut Option<SpanIds>, out: &mut ShortWriter<'_>) -> &'a mut SpanIds {
    if ids.is_none() {
        // The head of a record at the time of the entry before.
        out.varint(1);
        bare(Record::SpanIdsReset, out);
    }
    ids.get_or_insert_default()
}

/// Appends a record's code, length and numbers.
#[inline(always)]
fn up_to_fields(Unpacked { code, numbers, field_len }: Unpacked<'_>, out: &mut ShortWriter<'_>) {
    // Gives the payload's length, having left `gap` bytes before it.
    let payload_after = |gap: u8, out: &mut ShortWriter<'_>| {
        out.first_of([code], gap);
        let payload_at = out.position();
        for number in numbers {
            out.varint(*number);
        }
        out.position().wrapping_sub(payload_at).wrapping_add(field_len)
    };
    let (start, form) = (out.position(), SHORT_FORMS[usize::from(code) % SHORT_FORMS.len()]);
    if form >= FIRST_SHORT && numbers.len() + field_len < 16 {
        if let len @ ..16 = payload_after(1, out) {
            return out.patch(start, form + len as u8);
        }
        out.truncate(start);
    }
    // The length is a varint of one byte or two.
    let is_long = field_len + numbers.len() * MAX_VARINT >= 0x80;
    let len = payload_after(2 + u8::from(is_long), out);
    out.patch(start + 1, len as u8 | u8::from(is_long) << 7);
    if is_long {
        out.patch(start + 2, (len >> 7) as u8);
    }
}

/// Appends all but the time of a record with no fields.
#[inline(always)]
fn bare(record: Record<'_>, out: &mut ShortWriter<'_>) {
    let parts = record.parts();
    up_to_fields(Unpacked { code: parts.code, numbers: parts.numbers(), field_len: 0 }, out);
}

/// Packs all but the first word, if they are all begins and ends, in order of time, and short.
#[inline(always)]
fn pack_batch(words: &[u64; 1 + BATCH], site_bits: u32, out: &mut ShortWriter<'_>) -> bool {
    let mut varints = [[0; BATCH]; 2];
    let fits = varints_of(words, site_bits, &mut varints);
    if fits {
        for (varint, len) in varints[0].iter().zip(&varints[1]) {
            out.first_of(varint.to_le_bytes(), *len as u8);
        }
    }
    fits
}

/// Gives the varint of each word of such a batch, and its length. The loops become vector instructions.
#[inline(always)]
fn varints_of(
    words: &[u64; 1 + BATCH],
    site_bits: u32,
    [values, lengths]: &mut [[u32; BATCH]; 2],
) -> bool {
    let (mut all_deltas, mut all_tags, mut all_values) = (0, 0, 0);
    for index in 0..BATCH {
        let (before, word) = (Word(words[index]), Word(words[index + 1]));
        let (delta, tag) = (word.low().wrapping_sub(before.low()), word.tag());
        // A mask, since the compiler would turn a choice into a shift by varying amounts, which SSE2 lacks.
        let is_end = (tag & 1).wrapping_sub(1);
        values[index] = (delta & is_end | (delta & !is_end) << site_bits) << 1 | tag;
        (all_deltas, all_tags, all_values) =
            (all_deltas | delta, all_tags | tag, all_values | values[index]);
    }
    if all_values >> 14 == 0 {
        for (value, len) in values.iter_mut().zip(lengths) {
            let is_long = u32::from(*value as i32 >= 0x80);
            (*value, *len) = ((*value + (*value & !0x7f)) | is_long << 7, 1 + is_long);
        }
    } else {
        for (value, len) in values.iter_mut().zip(lengths) {
            (*value, *len) = small_varint(*value);
        }
    }
    // The last check catches a time so far back that its delta wraps to a small one.
    all_deltas >> (27 - site_bits) == 0
        && all_tags >> (site_bits + 1) == 0
        && Word(words[BATCH]).low() >= Word(words[0]).low()
}
