//! From a packet's time, on any clock, to the trace's.

use rustc_hash::FxHashMap;

use super::schema::clock;
use super::wire::Message;

const REALTIME: u64 = 1;
const BOOTTIME: u64 = 6;
/// How many snapshots may lie between a clock and the trace's.
const MAX_HOPS: usize = 4;

/// What a snapshot says of one clock.
#[derive(Clone, Copy)]
struct Reading {
    id: u64,
    ticks: u64,
    nanos_per_tick: u32,
    is_incremental: bool,
}

impl Reading {
    fn all(snapshot: Message<'_>) -> impl Iterator<Item = Self> {
        snapshot.messages(clock::READING).map(|reading| Self {
            id: reading.number(clock::ID).unwrap_or(0),
            ticks: reading.number(clock::TIME).unwrap_or(0),
            nanos_per_tick: reading
                .number(clock::MULTIPLIER)
                .map_or(1, |it| it.clamp(1, u32::MAX.into()) as u32),
            is_incremental: reading.is_set(clock::IS_INCREMENTAL),
        })
    }

    fn nanos(self) -> i128 {
        i128::from(self.ticks) * i128::from(self.nanos_per_tick)
    }

    fn is_of_sequence(&self) -> bool {
        (64..128).contains(&self.id)
    }
}

/// The clocks that all sequences share.
pub(super) struct Clocks {
    trace_clock: u64,
    /// For each other clock, its times in the snapshots, in order, and what to add to each.
    offsets: FxHashMap<u64, Vec<(i128, i128)>>,
}

impl Clocks {
    pub(super) fn of(mut snapshots: Vec<Message<'_>>) -> Self {
        let named =
            snapshots.iter().find_map(|it| it.number(clock::TRACE_CLOCK).filter(|id| *id > 0));
        let mut clocks =
            Self { trace_clock: named.unwrap_or(BOOTTIME), offsets: FxHashMap::default() };
        for _ in 0..MAX_HOPS {
            let mut found = Vec::new();
            snapshots.retain(|snapshot| {
                let shared = || Reading::all(*snapshot).filter(|it| !it.is_of_sequence());
                let Some(now) =
                    clocks.anchor(*snapshot).and_then(|it| clocks.convert(it.id, it.nanos()))
                else {
                    return true;
                };
                found.extend(shared().map(|it| (it.id, (it.nanos(), now - it.nanos()))));
                false
            });
            found
                .into_iter()
                .for_each(|(id, offset)| clocks.offsets.entry(id).or_default().push(offset));
            clocks.offsets.values_mut().for_each(|offsets| offsets.sort_unstable());
        }
        clocks
    }

    /// The shared clock of a snapshot that says most directly what the trace's time is.
    fn anchor(&self, snapshot: Message<'_>) -> Option<Reading> {
        let shared = Reading::all(snapshot).filter(|it| !it.is_of_sequence());
        shared.min_by_key(|it| (it.id != self.trace_clock, !self.offsets.contains_key(&it.id)))
    }

    /// `None` if no snapshot ties the clock to the trace's.
    fn convert(&self, id: u64, time: i128) -> Option<i128> {
        if id == self.trace_clock {
            return Some(time);
        }
        let offsets = self.offsets.get(&id)?;
        let latest = offsets.partition_point(|(taken, _)| *taken <= time).saturating_sub(1);
        Some(time + offsets.get(latest)?.1)
    }

    /// What the trace's times count from, since the Unix epoch; zero if that is not known.
    pub(super) fn base_time(&self) -> i64 {
        let first = self.offsets.get(&REALTIME).and_then(|offsets| offsets.first());
        first.and_then(|(_, offset)| i64::try_from(-offset).ok()).unwrap_or(0)
    }
}

/// The clocks that one sequence has defined: each one's latest reading, a shared clock, and what to add to get
/// that clock's time.
#[derive(Default)]
pub(super) struct SequenceClocks(FxHashMap<u64, (Reading, Option<(u64, i128)>)>);

impl SequenceClocks {
    pub(super) fn take_snapshot(&mut self, snapshot: Message<'_>, shared: &Clocks) {
        let anchor = shared.anchor(snapshot);
        for own in Reading::all(snapshot).filter(Reading::is_of_sequence) {
            self.0.insert(own.id, (own, anchor.map(|it| (it.id, it.nanos() - own.nanos()))));
        }
    }

    /// The trace's time for `ticks` of the clock `id`, or of the trace's own; an error has the time of a clock
    /// that nothing ties to that. An incremental clock moves on.
    pub(super) fn time(
        &mut self,
        id: Option<u64>,
        ticks: u64,
        shared: &Clocks,
    ) -> Result<i128, i128> {
        let Some(id) = id.filter(|id| *id > 0) else { return Ok(ticks.into()) };
        let (id, time) = match self.0.get_mut(&id) {
            Some((own, anchor)) => {
                own.ticks = if own.is_incremental { own.ticks.wrapping_add(ticks) } else { ticks };
                let (id, offset) = anchor.ok_or(own.nanos())?;
                (id, own.nanos() + offset)
            }
            None => (id, ticks.into()),
        };
        shared.convert(id, time).ok_or(time)
    }
}
