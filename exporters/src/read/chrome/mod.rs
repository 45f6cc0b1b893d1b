//! Chrome traces, whoever wrote them. Categories become domains.

mod arguments;
mod arrange;
mod conventions;
mod document;
mod escapes;
mod event;
mod flows;
mod gather;
mod hardware;
pub(super) mod own;
mod owners;
mod pair;
mod pipeline;
mod recover;
mod replay;
mod scan;
pub(super) mod whole;

use std::hash::BuildHasher;
use std::io::Read;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tickscope_core::capture::{Context, Remark};
use tickscope_core::{Nanos, Ticks};

use super::transcode::{Source, Transcoder};
use super::{ReadError, text};
use crate::replay::Replay;
use arguments::Arguments;
use document::Document;
use event::Event;
use gather::Gathered;
use replay::Player;
use scan::Cursor;

/// Nanoseconds from 1970 to 2001. Earlier times are those of some other clock.
const EARLIEST_DATE: i64 = 1_000_000_000_000_000_000;

pub(super) fn is_start(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{'])
}

/// The events, and what the file has beside them.
fn gather(bytes: impl Read, mut gathered: Gathered) -> Result<(Gathered, Document), ReadError> {
    let mut document = pipeline::read(text::decoded(bytes), |event| gathered.add(event))?;
    if let Some(malformed) = document.malformed.take_if(|_| gathered.events == 0) {
        return Err(malformed.error);
    }
    if gathered.events == 0 && !gathered.skipped.0.is_empty() {
        return Err(ReadError::Invalid(
            "none of its objects has a phase (`ph`), so it is no Chrome trace".to_owned(),
        ));
    }
    let cut = document.is_cut_off.then_some("the end of the file, which is cut off");
    document.skipped.drain(..).chain(cut).for_each(|what| gathered.skipped.count(what));
    Ok((gathered, document))
}

/// The date of the earliest event; zero if the events have no dates.
fn date(gathered: &Gathered, document: &Document) -> Nanos {
    let started = gathered.origin.unwrap_or(0).saturating_add(document.base_time);
    Nanos(if started < EARLIEST_DATE { 0 } else { started as u64 })
}

/// When the trace began, since the Unix epoch; zero if it does not say.
pub(super) fn started(bytes: impl Read) -> Result<Nanos, ReadError> {
    gather(bytes, Gathered::default()).map(|(gathered, document)| date(&gathered, &document))
}

/// For each pid, whether it has anything to show. PyTorch names one for every GPU, used or not.
fn kept(gathered: &Gathered) -> Vec<bool> {
    let mut kept = Vec::from_iter(gathered.processes.iter().map(|process| process.dropped > 0));
    let mut is_empty = true;
    for lane in gathered.lanes.iter().filter(|lane| !lane.entries.is_empty()) {
        (kept[lane.process], is_empty) = (true, false);
    }
    if is_empty { vec![true; kept.len()] } else { kept }
}

/// Says what there is to say about the file as a whole.
fn remark(gathered: &Gathered, document: &Document, out: &mut Transcoder<'_>) {
    gathered.skipped.0.iter().for_each(|(what, count)| out.skip(what, *count));
    if let Some(document::Malformed { count, place: (line, column), .. }) = document.malformed {
        out.skip(&format!("malformed events from line {line}, column {column}"), count);
    }
    for (what, count) in &gathered.uncounted.0 {
        out.remark(Remark::Uncounted, what, *count);
    }
    for (what, count) in &gathered.ambiguous {
        out.remark(Remark::Ambiguous, what, *count);
    }
}

pub(super) fn read(
    bytes: impl Read,
    name: &str,
    is_ours: bool,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let (gathered, document) = gather(bytes, Gathered::new(is_ours))?;
    play(gathered, &document, name, model)
}

/// The events of another format that has the same model, put as Chrome's.
pub(super) struct Converted {
    gathered: Gathered,
    document: Document,
}

impl Converted {
    pub(super) fn new() -> Self {
        Self { gathered: Gathered::new(false), document: Document::default() }
    }

    /// Takes an event, which is a JSON object.
    pub(super) fn add(&mut self, event: &[u8]) {
        match Event::read(&mut Cursor::new(&event[1..])) {
            Ok(event) => self.gathered.add(&event),
            Err(_) => self.skip("malformed events", 1),
        }
    }

    /// Counts what the input holds and the model does not.
    pub(super) fn skip(&mut self, what: &'static str, count: u64) {
        let sum = self.gathered.skipped.0.entry(what).or_default();
        *sum = sum.saturating_add(count);
    }

    /// Counts what could be read in more than one way.
    pub(super) fn doubt(&mut self, what: &str, count: u64) {
        self.gathered.ambiguous.insert(what.to_owned(), count);
    }

    /// Says what its times count from, since the Unix epoch.
    pub(super) fn set_base_time(&mut self, time: i64) {
        self.document.base_time = time;
    }

    /// When it began, since the Unix epoch; zero if it does not say.
    pub(super) fn started(&self) -> Nanos {
        date(&self.gathered, &self.document)
    }

    pub(super) fn read(self, name: &str, model: &mut dyn Replay) -> Result<(), ReadError> {
        play(self.gathered, &self.document, name, model)
    }
}

fn play(
    mut gathered: Gathered,
    document: &Document,
    name: &str,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let is_ours = gathered.is_ours;
    if gathered.processes.is_empty() {
        gathered.processes.push(gather::Process::default());
    }
    gathered.arrange();
    gathered.apply_conventions();
    // Another tool's trace may start as ours do, but has neither of these.
    if is_ours
        && (gathered.labels.iter().any(|label| label.name.ends_with(" (poll)"))
            || gathered.lanes.iter().any(|lane| lane.used_for == gather::Use::Frames))
    {
        let apart = gathered.lanes.iter().filter(|lane| lane.used_for != gather::Use::Thread);
        let what = "frames and async or overlapping calls in a trace of the first release, which does not \
                    state their self times, their polls or their kinds";
        gathered.ambiguous.insert(what.into(), apart.map(|lane| lane.entries.len() as u64).sum());
    }
    let (arrows, kept) = (gathered.arrows(), kept(&gathered));
    let owners = gathered.owners(&kept, &arrows);
    let arguments = gathered.arguments.take().unwrap_or_else(Arguments::new);
    let mut lanes = Vec::from_iter(kept.iter().map(|_| Vec::new()));
    for (place, lane) in (0u32..).zip(std::mem::take(&mut gathered.lanes)) {
        if !lane.entries.is_empty() {
            lanes[lane.process].push((place, lane));
        }
    }
    // Each process is followed by its parts, so that its totals are whole before the next begins.
    let mut places = Vec::from_iter((0..kept.len()).filter(|place| kept[*place]));
    places.sort_by_key(|place| (owners[*place], owners[*place] != *place));
    let is_one_process = places.iter().all(|place| owners[*place] == owners[places[0]]);

    let Gathered { processes, labels, origin, hash, .. } = &gathered;
    let first_name = labels.first().map(|label| &label.name);
    let nonce =
        |place: usize| FxBuildHasher.hash_one((hash, place, processes[place].pid, first_name));
    for &place in &places {
        let (process, owner) = (&processes[place], owners[place]);
        let program = if process.name.is_empty() { name } else { &process.name };
        let program = &if process.labels.is_empty() {
            program.to_owned()
        } else {
            format!("{program} ({})", process.labels)
        };
        let part_of = (owner != place).then(|| nonce(owner));
        let source = Source {
            nonce: nonce(place),
            pid: process.pid,
            program,
            rank: document.rank.filter(|_| is_one_process && part_of.is_none()),
            started: date(&gathered, document),
            origin: Ticks(0),
            rate: Some(1_000_000_000),
            context: Context { hardware: &document.hardware, part_of, ..Context::default() },
            ..Source::default()
        };
        let (out, origin) = (Transcoder::new(source, model), origin.unwrap_or(0));
        let mut replay =
            Player { out, labels, arguments: &arguments, origin, sites: FxHashMap::default() };
        for (place, lane) in std::mem::take(&mut lanes[place]) {
            let own = &arrows[arrows.partition_point(|end| end.lane < place)
                ..arrows.partition_point(|end| end.lane <= place)];
            replay.lane(lane, own, *hash);
        }
        replay.out.losses.dropped = process.dropped;
        if place == places[0] {
            replay.out.losses.cut_fields += arguments.cut;
            remark(&gathered, document, &mut replay.out);
        }
        replay.out.finish()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tickscope_core::value::Stored;

    use super::*;
    use crate::model::{
        Call, Catalog, CopiesNothing, CountSink, Counted, DrawSink, Drawn, PlainScope, Slice,
        TrackIndex, Wants,
    };
    use crate::replay::Model;

    /// Keeps each slice's name and fields, and asks for no details, as a table does.
    #[derive(Default)]
    struct Described(Vec<String>);

    impl CopiesNothing for Described {}

    impl CountSink for Described {
        fn call(&mut self, _: &Call) {}

        fn count_batch(&mut self, _: &[PlainScope]) {}

        fn count(&mut self, _: &Catalog, _: Counted<'_>) {}
    }

    impl DrawSink for Described {
        fn wants(&self) -> Wants {
            Wants::default()
        }

        fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
            let site = &catalog[slice.site];
            let fields = slice.fields.map(|(key, value)| match value {
                Stored::Number(number) => format!(" {}={}", site.keys[key], number.to_f64()),
                Stored::Bool(truth) => format!(" {}={truth}", site.keys[key]),
                Stored::Text(text) => format!(" {}='{text}'", site.keys[key]),
            });
            self.0.push(format!("{}{}", catalog[site.row].name, String::from_iter(fields)));
        }

        fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
            batch.iter().for_each(|scope| self.slice(catalog, &scope.slice(track)));
        }

        fn draw(&mut self, _: &Catalog, _: Drawn<'_>) {}
    }

    fn read_text(trace: &str) -> Model<Described> {
        let mut model = Model::new(Described::default());
        read(trace.as_bytes(), "trace", false, &mut model).unwrap();
        model
    }

    #[test]
    fn arguments_are_fields_whatever_the_sink_asks_for() {
        let model = read_text(
            r#"[
{"ph":"X","name":"x","ts":0,"dur":1},
{"ph":"X","name":"x","ts":1,"dur":1,"args":{"n":-3,"f":0.5,"t":true,"s":"7","no":null,"n":4}},
{"ph":"X","name":"x","ts":2,"dur":1,"args":{"data":{"url":"/a","at":{"line":2}},"dims":[
    1,
    2
]}},
{"ph":"X","name":"x","ts":3,"dur":1,"args":{}},
{"ph":"B","name":"begin","ts":4,"args":{"a":1}}, {"ph":"E","ts":5},
{"ph":"B","name":"end","ts":6}, {"ph":"E","ts":7,"args":{"a":2}},
{"ph":"B","name":"both","ts":8,"args":{"a":1,"b":1}}, {"ph":"E","ts":9,"args":{"b":2,"c":2}},
{"ph":"X","name":"ProfilerStep#7","ts":10,"dur":1,"args":{"id":1}},
{"ph":"X","name":"ProfilerStep#8","ts":11,"dur":1,"args":{"step":"own"}},
{"ph":"X","name":"quotes","ts":12,"dur":1,"args":{"a":1,"code":"f("x", "y")"}},
{"ph":"B","name":"open","ts":13,"args":{"a":1}},
{"ph":"b","name":"task","id":1,"ts":0,"args":{"a":1}},
{"ph":"e","name":"task","id":1,"ts":1,"args":{"b":2}}]"#,
        );
        let mut expected = [
            "x",
            "x n=-3 f=0.5 t=true s='7' no='null'",
            r#"x data='{"url":"/a","at":{"line":2}}' dims='[1,2]' data.url='/a' data.at.line=2"#,
            "x",
            "begin a=1",
            "end a=2",
            "both b=2 c=2 a=1",
            "ProfilerStep id=1 step=7",
            "ProfilerStep step='own'",
            "quotes a=1 code='f('",
            "task b=2 a=1",
            "open a=1",
        ];
        let mut found = model.sink.0;
        found.sort();
        expected.sort_unstable();
        assert_eq!(found, expected);
        assert_eq!(model.health.cut_fields, 1, "the value with stray quotes");
    }

    #[test]
    fn keys_that_are_data_are_bounded_and_spare_the_other_fields() {
        let event = |id| {
            format!(
                r#"{{"ph":"X","name":"x","ts":{id},"dur":1,"args":{{"n":1,"by":{{"{id}":1}}}}}},"#
            )
        };
        let model = read_text(&format!("[{}]", String::from_iter((0..20_000).map(event))));
        let with = |key| model.sink.0.iter().filter(|slice| slice.contains(key)).count() as u64;
        assert!(model.catalog.sites().len() < 10_000);
        assert_eq!((with(" n=1"), with(" by.") + model.health.cut_fields), (20_000, 20_000));
    }

    #[test]
    fn hardware_comes_from_pytorchs_devices_or_chromiums_processor() {
        for (metadata, hardware) in [
            (
                r#""deviceProperties":[{"name":"B","numSms":8}, {"name":"A"}, {"name":"B","numSms":8}]"#,
                "A; B, 8 multiprocessors",
            ),
            (r#""metadata":{"num-cpus":4,"cpu-brand":" Zen "}"#, "Zen, 4 cores"),
            (r#""deviceProperties":[],"metadata":7"#, ""),
        ] {
            let events = r#""traceEvents":[{"ph":"X","name":"x","ts":0,"dur":1}]"#;
            for trace in [format!("{{{metadata},{events}}}"), format!("{{{events},{metadata}}}")] {
                assert_eq!(read_text(&trace).catalog.processes()[0].hardware, hardware);
            }
        }
    }
}
