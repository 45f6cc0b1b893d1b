//! Whatever is encoded decodes to the same, and no bytes make a decoder panic.

use proptest::collection::vec;
use proptest::prelude::*;
use tickscope_core::bytes::{self, Reader, Writer};
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::run::{self, Item, Lengths, RunHeader};
use tickscope_core::capture::stack;
use tickscope_core::capture::{Definition, Keys, Process, SiteDefinition, SpanIds};
use tickscope_core::pool::{Entry, Window};
use tickscope_core::record::Record;
use tickscope_core::value::{self, ELLIPSIS, Fields, MAX_TEXT, Number, Stored, Value};
use tickscope_core::{Kind, SiteId, SpanId, Ticks, TrackId};

fn written(write: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut buffer = vec![0; 1 << 16];
    let mut out = Writer::new(&mut buffer);
    write(&mut out);
    assert!(!out.overflowed());
    out.into_written().to_vec()
}

/// Numbers of every length up to `bits`, where `any` would give almost only long ones.
fn number(bits: u32) -> impl Strategy<Value = u64> {
    (any::<u64>(), 64 - bits..64).prop_map(|(value, shift)| value >> shift)
}

#[derive(Clone, Debug)]
enum Generated {
    Begin(u32),
    End,
    Record { code: u8, numbers: Vec<u64>, fields: Vec<u8>, payload: Vec<u8> },
}

fn payload(numbers: &[u64], fields: &[u8]) -> Vec<u8> {
    written(|out| {
        numbers.iter().for_each(|number| out.varint(*number));
        out.bytes(fields);
    })
}

fn entry() -> impl Strategy<Value = Generated> {
    prop_oneof![
        number(SiteId::BITS).prop_map(|site| Generated::Begin(site.max(1) as u32)),
        Just(Generated::End),
        (0..64u8, vec(number(64), 0..4), vec(any::<u8>(), 0..40)).prop_map(
            |(code, numbers, fields)| {
                Generated::Record { code, payload: payload(&numbers, &fields), numbers, fields }
            }
        ),
    ]
}

/// Long rows of begins and ends close together, which are packed in batches.
fn mostly_scopes() -> impl Strategy<Value = Vec<(u64, Generated)>> {
    (1..SiteId::BITS, 1..30u32).prop_flat_map(|(site_bits, time_bits)| {
        let begin = number(site_bits).prop_map(|site| Generated::Begin(site.max(1) as u32));
        let record =
            Generated::Record { code: 7, numbers: vec![], fields: vec![], payload: vec![] };
        let entry = prop_oneof![50 => begin, 50 => Just(Generated::End), 1 => Just(record)];
        vec((number(time_bits), entry), 0..400)
    })
}

#[test]
fn varints_are_leb128() {
    assert_eq!(written(|out| out.varint(0)), [0]);
    assert_eq!(written(|out| out.varint(300)), [0xac, 0x02]);
    assert_eq!(written(|out| out.varint(624_485)), [0xe5, 0x8e, 0x26]);
}

#[test]
fn long_text_is_cut_at_a_character_and_marked() {
    let text = "é".repeat(MAX_TEXT);
    let bytes = written(|out| assert!(!Value::Display(&format_args!("x{text}")).encode(0, out)));
    let expected = format!("x{}{ELLIPSIS}", "é".repeat(MAX_TEXT / 2 - 1));
    assert_eq!(Fields(&bytes).collect::<Vec<_>>(), [(0, Stored::Text(&expected))]);
}

const SP: u64 = 0x7ffc_0000_0000;
const CODE: std::ops::Range<u64> = 0x5500_0000_0000..0x5500_0100_0000;

proptest! {
    #[test]
    fn a_stack_keeps_every_return_address_and_no_data(
        words in vec(prop_oneof![CODE, (0..100_u64).prop_map(|place| SP + 8 * place), any::<u64>()], 0..100),
    ) {
        let registers = stack::Registers { ip: CODE.start, sp: SP, ..stack::Registers::default() };
        let mut buffer = [0; stack::max_len(100)];
        let mut out = Writer::new(&mut buffer);
        stack::encode(registers, &words, |word| CODE.contains(&word), &mut out);
        let (found, kept) = stack::decode(out.into_written()).unwrap();
        let (kept, all): (Vec<_>, Vec<_>) = (kept.collect(), (SP..).step_by(8).zip(words).collect());
        prop_assert_eq!(found, registers);
        prop_assert!(all.iter().all(|word| !CODE.contains(&word.1) || kept.contains(word)));
        prop_assert!(kept.iter().all(|word| all.contains(word) && (CODE.contains(&word.1) || (SP..SP + 800).contains(&word.1))));
    }

    #[test]
    fn varints(values in vec(number(64), 0..20)) {
        let bytes = written(|out| values.iter().for_each(|value| out.varint(*value)));
        let mut input = Reader(&bytes);
        prop_assert_eq!(std::iter::from_fn(|| input.varint()).collect::<Vec<_>>(), values);
    }

    #[test]
    fn fields(integer: i64, float in -1e300..1e300, truth: bool, text in ".{0,50}") {
        let values = [
            Value::Number(integer.into()),
            Value::Absent,
            Value::Number(Number::Float(float)),
            Value::Bool(truth),
            Value::Text(&text),
        ];
        let bytes = written(|out| {
            values.iter().enumerate().for_each(|(key, value)| assert!(value.encode(key, out)));
        });
        let expected = [
            (0, Stored::Number(integer.into())),
            (2, Stored::Number(Number::Float(float))),
            (3, Stored::Bool(truth)),
            (4, Stored::Text(&text)),
        ];
        prop_assert_eq!(Fields(&bytes).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn every_way_to_write_a_varint_agrees(value in number(64)) {
        let expected = written(|out| out.varint(value));
        prop_assert_eq!(&written(|out| _ = out.short(|out| out.varint(value))), &expected);

        if value < 1 << 28 {
            let (word, len) = bytes::small_varint(value as u32);
            prop_assert_eq!(&word.to_le_bytes()[..len as usize], &expected);
        }
    }

    #[test]
    fn plain_fields_are_encoded_as_any_others(integer: i64, large in number(64), float: f64, text in ".{0,50}", count in 0..20usize) {
        let kinds = [
            Value::Number(integer.into()),
            Value::Absent,
            Value::Number(Number::Float(float)),
            Value::Bool(integer % 2 == 0),
            Value::Text(&text),
            Value::Number(Number::Unsigned(large)),
        ];
        let values: Vec<_> = kinds.into_iter().cycle().take(count).collect();
        let expected = written(|out| {
            values.iter().enumerate().for_each(|(key, value)| assert!(value.encode(key, out)));
        });
        let mut room = [0xff; 264];
        match value::encode_plain(&values, &mut room, 0) {
            Some(len) => prop_assert_eq!(&room[..len], &expected),
            None => prop_assert!(expected.len() > 235),
        }
    }

    #[test]
    fn span_ids_come_back(spans in vec((any::<bool>(), number(64)), 0..100)) {
        let (mut packer, mut reader) = (SpanIds::default(), SpanIds::default());
        for (begins, span) in spans.into_iter().map(|(begins, id)| (begins, SpanId(id))) {
            let read = match begins {
                true => reader.begin(packer.step_to_begin(span)),
                false => reader.end(packer.step_to_end(span)),
            };
            prop_assert_eq!(read, span);
        }
    }

    #[test]
    fn records(code in prop_oneof![0..23u8, 32..35u8, 40..42u8], numbers in vec(number(32), 3), tail in vec(any::<u8>(), 0..9)) {
        let first = payload(&numbers, &tail);
        let record = Record::decode(code, &first).expect("three numbers suit every record");
        let parts = record.parts();
        let again = payload(parts.numbers(), parts.fields);
        prop_assert_eq!(parts.code, code);
        prop_assert_eq!(Record::decode(code, &again), Some(record));
    }

    #[test]
    fn runs(base in number(62), entries in prop_oneof![vec((number(33), entry()), 0..100), mostly_scopes()]) {
        let (mut words, mut expected, mut offset, mut highest) = (vec![], vec![], 0, 0);
        let mut window = Window::of(Ticks(base));
        for (delta, entry) in &entries {
            offset += delta;
            let mut start = |entry| words.extend(window.words_for(entry, Ticks(base + offset)));
            let item = match entry {
                Generated::End => {
                    start(Entry::End);
                    Item::End
                }
                Generated::Begin(site) => {
                    highest = highest.max(*site);
                    start(Entry::Begin(SiteId(*site)));
                    Item::Begin(SiteId(*site))
                }
                Generated::Record { code, numbers, fields, payload } => {
                    start(Entry::Record { code: *code, numbers: numbers.len(), field_len: fields.len() });
                    words.extend(numbers);
                    words.extend(fields.chunks(8).map(|bytes| {
                        bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
                    }));
                    Item::Record(*code, payload)
                }
            };
            expected.push((Ticks(base + offset), item));
        }
        let header = RunHeader {
            track: TrackId(7),
            position: 1 << 40,
            words: words.len() as u32,
            base: Ticks(base),
            site_bits: run::site_bits(SiteId(highest)),
        };
        let first = Window::of(header.base);
        let bytes = written(|out| assert_eq!(run::encode(&header, first, &words, out), window));
        prop_assert_eq!(first.after(&words), window);
        let (decoded, items) = run::decode(&mut Reader(&bytes)).unwrap();
        prop_assert_eq!(decoded, header);
        prop_assert_eq!(items.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn definitions(name in ".{0,30}", keys in vec(".{0,9}", 0..4), line: u32) {
        let key_bytes = written(|out| keys.iter().for_each(|key| out.text(key)));
        let site = SiteDefinition {
            id: SiteId::MAX,
            kind: Kind::Frame,
            domain: "app",
            name: &name,
            origin: "",
            file: "main.rs",
            line,
            keys: Keys(&key_bytes), budget: tickscope_core::Nanos(u64::from(line % 3) << 40),
        };
        let bytes = written(|out| Definition::Site(site).encode(out));
        prop_assert_eq!(Definition::decode(&bytes), Some(Definition::Site(site)));
        prop_assert_eq!(site.keys.collect::<Vec<_>>(), keys);
    }

    #[test]
    fn a_block_reads_back_unless_a_bit_changed(
        payload in vec(any::<u8>(), 0..60),
        at: proptest::sample::Index,
        bit in 0..8u8,
    ) {
        let mut bytes = [&block::header(BlockKind::EVENTS, &payload)[..], &payload].concat();
        prop_assert_eq!(block::parse(&bytes), Parsed::Block(BlockKind::EVENTS, &payload));
        prop_assert_eq!(block::parse(&bytes[..at.index(bytes.len())]), Parsed::Incomplete);
        let at = at.index(bytes.len());
        bytes[at] ^= 1 << bit;
        prop_assert!(matches!(block::parse(&bytes), Parsed::Damaged(1..)));
    }

    #[test]
    fn decoders_stay_inside_arbitrary_bytes(bytes in vec(prop_oneof![0..8u8, any::<u8>()], 0..200)) {
        prop_assert!(Fields(&bytes).count() <= bytes.len());
        prop_assert!(Keys(&bytes).count() <= bytes.len());
        if let Some((_, entries)) = run::decode(&mut Reader(&bytes)) {
            prop_assert!(entries.count() <= bytes.len());
        }
        if let Some(process) = Process::decode(&mut Reader(&bytes)) {
            prop_assert!(process.program.len() < bytes.len());
        }
        if let Some(Definition::Site(site)) = Definition::decode(&bytes) {
            prop_assert!(site.id.0 <= SiteId::MAX.0);
        }
    }
}

proptest! {
    #[test]
    fn the_quick_ways_to_an_entry_agree_with_the_general_one(
        bytes in vec(prop_oneof![any::<u8>(), Just(0x80), Just(1)], 0..12),
        site_bits in 0..=SiteId::BITS,
        latest: u64,
        lengths in prop_oneof![Just(Lengths::Regular), Just(Lengths::Mixed)],
    ) {
        let (mut general, mut short, mut medium) = (Reader(&bytes), Reader(&bytes), Reader(&bytes));
        let expected = (general.varint(), general);
        prop_assert_eq!((short.short_varint(), short), expected);
        prop_assert_eq!((medium.medium_varint(), medium), expected);

        let mut general = run::Entries { rest: Reader(&bytes), latest: Ticks(latest), site_bits };
        let (start, mut quick) = (general, general);
        let end = quick.next_if_end(lengths).map(|time| (time, Item::End));
        let found = end.or_else(|| quick.next_if_begin(lengths).map(|(time, site)| (time, Item::Begin(site))));
        let expected = general.next().filter(|(_, item)| !matches!(item, Item::Record(..)));
        let after = if expected.is_some() { general } else { start };
        prop_assert_eq!((found, quick.rest, quick.latest), (expected, after.rest, after.latest));
    }
}
