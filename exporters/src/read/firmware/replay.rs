//! The events of one start, as the records that a thread of a host would have made.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::bytes::Writer;
use tickscope_core::capture::{Keys, SiteDefinition};
use tickscope_core::firmware::payload::{PayloadReader, Sent, Step, decode_sample};
use tickscope_core::firmware::site::Description;
use tickscope_core::firmware::{Context, Position, SiteNumber};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{ELLIPSIS, Fields, Value};
use tickscope_core::{CallId, Kind, Nanos, SiteId, Ticks, TrackId, name, operator};

use super::boots::Boot;
use super::elf::Firmware;
use super::events::{Entry, Event, walk};
use crate::read::ReadError;
use crate::read::transcode::Transcoder;

const STUCK_CLOCK: &str = "times, since the firmware's clock does not count; in QEMU and on a Cortex-M0, \
                           use SysTickClock in place of DwtClock";

/// Whether an event of a site of this kind is later ended.
fn opens(kind: Kind, payload: &[u8]) -> bool {
    let step = PayloadReader::new(payload).map(|payload| payload.step);
    !matches!(kind, Kind::Counter | Kind::Marker)
        && matches!(step, Some(Step::Own | Step::Poll | Step::SetUp))
}

/// The scopes that are open, each under the position that its end will name.
struct OpenScopes<T> {
    by_position: FxHashMap<Position, (Context, u64)>,
    /// By context and serial number, so that the last of a context is its innermost.
    scopes: BTreeMap<(u32, u64), T>,
}

impl<T> OpenScopes<T> {
    fn new() -> Self {
        Self { by_position: FxHashMap::default(), scopes: BTreeMap::new() }
    }

    fn open(&mut self, event: &Event<'_>, scope: T) {
        self.by_position.insert(event.position, (event.context, event.serial));
        self.scopes.insert((event.context.0, event.serial), scope);
    }

    fn close(&mut self, position: Position) -> Option<(Context, u64, T)> {
        let (context, serial) = self.by_position.remove(&position)?;
        Some((context, serial, self.scopes.remove(&(context.0, serial))?))
    }

    /// The serial numbers of a context's scopes, from `first` inwards.
    fn serials(&self, context: Context, first: u64) -> impl DoubleEndedIterator<Item = u64> {
        self.scopes
            .range((context.0, first)..=(context.0, u64::MAX))
            .map(|((_, serial), _)| *serial)
    }
}

/// The serial numbers of scopes whose ends never arrive.
#[derive(Default)]
struct Unended {
    /// Those that must have ended in a gap, since a scope around them ends after it.
    lost: FxHashSet<u64>,
    /// The others.
    open: FxHashSet<u64>,
}

fn find_unended(boot: &Boot<'_>, firmware: &Firmware<'_>) -> Unended {
    let (mut scopes, mut unended) = (OpenScopes::new(), Unended::default());
    let (mut kinds, mut arrived, mut before_gap) = (FxHashMap::default(), 0, 0);
    walk(boot, |_, entry| match entry {
        Entry::Event(event) => {
            arrived = event.serial + 1;
            let kind = kinds
                .entry(event.site)
                .or_insert_with(|| firmware.site(event.site).map(|site| site.kind));
            if kind.is_some_and(|kind| opens(kind, event.payload)) {
                scopes.open(&event, ());
            }
        }
        Entry::Gap => before_gap = arrived,
        Entry::End(position) => {
            let Some((context, serial, ())) = scopes.close(position) else { return };
            unended.lost.remove(&serial);
            unended
                .lost
                .extend(scopes.serials(context, serial).take_while(|inner| *inner < before_gap));
        }
    });
    unended.open = scopes.scopes.keys().map(|(_, serial)| *serial).collect();
    unended
}

#[derive(Clone, Copy)]
enum Open {
    /// With how many scopes its track had begun, itself included, and its site if it is an operator.
    Scope {
        begun: u64,
        operator: Option<SiteId>,
    },
    Poll,
}

struct ContextStack {
    id: TrackId,
    begun: u64,
    /// An operator's end waits for the track's next event, which may be its output.
    waiting_end: Option<(Ticks, SiteId, u64)>,
}

struct Player<'f, 'm> {
    firmware: &'f Firmware<'f>,
    out: Transcoder<'m>,
    unended: Unended,
    sites: FxHashMap<SiteNumber, Option<(SiteId, Description<'f, Keys<'f>>)>>,
    tracks: BTreeMap<u32, ContextStack>,
    open: OpenScopes<Open>,
}

/// Writes the fields that are left in `payload` as a capture holds them.
fn transcribe_fields(payload: &mut PayloadReader<'_>, out: &mut Writer<'_>) {
    while let Some((key, value)) = payload.field() {
        match value {
            Sent::Number(number) => Value::Number(number).encode(key, out),
            Sent::Bool(truth) => Value::Bool(truth).encode(key, out),
            Sent::Text(bytes) => Value::Text(&String::from_utf8_lossy(bytes)).encode(key, out),
            Sent::CutText(bytes) => {
                let whole = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                Value::Text(&[whole, ELLIPSIS].concat()).encode(key, out)
            }
        };
    }
}

impl<'f> Player<'f, '_> {
    fn site(&mut self, number: SiteNumber) -> Option<(SiteId, Description<'f, Keys<'f>>)> {
        *self.sites.entry(number).or_insert_with(|| {
            let site = self.firmware.site(number)?;
            let (name, origin) = match site.is_function {
                true => self.firmware.function(number, &site),
                false => (site.name.to_owned(), String::new()),
            };
            let Description { kind, domain, module, file, line, keys, .. } = site;
            let domain = if domain.is_empty() { name::crate_of(module) } else { domain };
            let definition = SiteDefinition {
                id: SiteId(0),
                kind,
                domain,
                name: &name,
                origin: &origin,
                file,
                line,
                keys,
                budget: tickscope_core::Nanos::ZERO,
            };
            Some((self.out.located_site(definition), site))
        })
    }

    /// The track of `context`, after writing any operator's end that was waiting on it. `output` is recorded
    /// first, if it belongs to that operator.
    fn track(&mut self, context: Context, output: Option<(SiteId, &[u8])>) -> &mut ContextStack {
        let track = self.tracks.entry(context.0).or_insert_with(|| {
            let id =
                self.out.track(&self.firmware.track_name(context), context.0.saturating_add(1));
            ContextStack { id, begun: 0, waiting_end: None }
        });
        if let Some((time, ended, later_begins)) = track.waiting_end.take() {
            if let Some((site, description)) = output.filter(|(site, _)| *site == ended) {
                self.out.record(
                    track.id,
                    time,
                    Record::Operands { site, is_output: true, description },
                );
            }
            self.out.record(track.id, time, Record::EndOf { later_begins });
        }
        track
    }

    /// `None` if the event makes no sense.
    fn event(&mut self, time: Ticks, event: &Event<'_>, buffer: &mut [u8]) -> Option<()> {
        let (site, Description { kind, mut keys, .. }) = self.site(event.site)?;
        let mut encoded = Writer::new(buffer);
        if kind == Kind::Counter {
            Value::Number(decode_sample(event.payload)?).encode(0, &mut encoded);
            let (track, fields) =
                (self.track(event.context, None).id, Fields(encoded.into_written()));
            self.out.record(track, time, Record::Counter { site, fields });
            return Some(());
        }
        let mut payload = PayloadReader::new(event.payload)?;
        let step = payload.step;
        self.out.losses.cut_fields += u64::from(payload.cuts);
        let is_async = !matches!(step, Step::Own | Step::Fields | Step::Output);
        let first = if is_async { payload.first_of_call() } else { None };
        let call =
            CallId(u64::from(first.unwrap_or(event.position).since(Position::default())) + 1);
        if kind == Kind::Op {
            std::iter::from_fn(|| payload.operand())
                .for_each(|operand| operand.encode(&mut encoded));
            operator::end_operands(&mut encoded);
            if let (Some(name), Step::Own) = (keys.next(), step) {
                Value::Text(name).encode(operator::key::NAME, &mut encoded);
            }
        }
        transcribe_fields(&mut payload, &mut encoded);
        let description = encoded.into_written();
        let fields = Fields(description);

        let track =
            self.track(event.context, (step == Step::Output).then_some((site, description)));
        let record = match step {
            Step::Output => return Some(()),
            Step::Own if kind == Kind::Marker => Record::Marker { site, fields },
            Step::Own => {
                track.begun += 1;
                let (id, begun, operator) =
                    (track.id, track.begun, (kind == Kind::Op).then_some(site));
                self.open.open(event, Open::Scope { begun, operator });
                self.out.begin(id, time, site);
                match kind {
                    Kind::Op => Record::Operands { site, is_output: false, description },
                    _ if description.is_empty() => return Some(()),
                    _ => Record::Fields { site, fields },
                }
            }
            Step::Fields => Record::Fields { site, fields },
            Step::Poll => Record::Poll { site, call, wake_delay: Nanos::ZERO },
            Step::SetUp => Record::Setup { site, call },
            Step::Finish | Step::Cancel => {
                Record::CallEnd { call, cancelled: step == Step::Cancel }
            }
        };
        if matches!(step, Step::Poll | Step::SetUp) {
            self.open.open(event, Open::Poll);
        }
        let track = self.track(event.context, None).id;
        self.out.record(track, time, record);
        Some(())
    }

    /// An end whose begin was lost has already been counted.
    fn end(&mut self, time: Ticks, position: Position) {
        let Some((context, _, open)) = self.open.close(position) else { return };
        let track = self.track(context, None);
        let record = match open {
            Open::Poll => Record::Pending,
            Open::Scope { begun, operator } => {
                let later_begins = track.begun - begun;
                if let Some(site) = operator {
                    return track.waiting_end = Some((time, site, later_begins));
                }
                Record::EndOf { later_begins }
            }
        };
        let track = track.id;
        self.out.record(track, time, record);
    }

    /// At a gap, abandons the open scopes of each track where none of them ever gets its end. Other tracks
    /// are left alone: an end names its begin, so their times stay right.
    fn gap(&mut self) {
        for context in self.contexts() {
            let open: Vec<_> = self.open.serials(context, 0).collect();
            if !open.is_empty() && open.iter().all(|serial| self.unended.open.contains(serial)) {
                open.iter().for_each(|serial| _ = self.open.scopes.remove(&(context.0, *serial)));
                let track = self.track(context, None).id;
                self.out.gap(track);
            }
        }
    }

    fn contexts(&self) -> Vec<Context> {
        self.tracks.keys().copied().map(Context).collect()
    }
}

pub(super) fn replay(
    boot: &Boot<'_>,
    firmware: &Firmware<'_>,
    out: Transcoder<'_>,
) -> Result<(), ReadError> {
    let unended = find_unended(boot, firmware);
    let (sites, tracks, open) = (FxHashMap::default(), BTreeMap::new(), OpenScopes::new());
    let mut replay = Player { firmware, out, unended, sites, tracks, open };
    let (mut buffer, mut senseless) = (vec![0; MAX_FIELD_BYTES], 0);
    let tally = walk(boot, |time, entry| match entry {
        Entry::Event(event) if replay.unended.lost.contains(&event.serial) => {}
        Entry::Event(event) => {
            senseless += u64::from(replay.event(time, &event, &mut buffer).is_none())
        }
        Entry::End(position) => replay.end(time, position),
        Entry::Gap => replay.gap(),
    });
    replay.contexts().into_iter().for_each(|context| _ = replay.track(context, None));

    let mut out = replay.out;
    out.losses.dropped = tally.dropped + replay.unended.lost.len() as u64;
    out.skip(
        "bytes that are damaged or are other output",
        boot.other_bytes + tally.malformed_bytes,
    );
    out.skip("frames of another build", boot.other_frames);
    out.skip("events that the ELF does not explain", senseless);
    out.skip(STUCK_CLOCK, if tally.clock_is_stuck { tally.arrived } else { 0 });
    out.finish()
}
