//! The CSV format. Columns are found by name, since their order differs between files.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::event::{CLASSES, Class, Event, Figure, Trace, invalid, whole_number};
use crate::read::ReadError;

const REQUIRED: [&str; 3] = ["ts", "type", "pid"];
/// A title or a `sep=` line may come first.
const MAX_LINES_BEFORE_HEADER: usize = 20;

/// Where the header starts, and the delimiter. Two of its three columns are enough to know it by.
pub(super) fn find_header(text: &str) -> Option<(usize, u8)> {
    let mut start = 0;
    text.split_inclusive(['\n', '\r']).take(2 * MAX_LINES_BEFORE_HEADER).find_map(|line| {
        let names = |delimiter: u8| {
            let is_required = |cell: &&str| {
                REQUIRED.iter().any(|name| {
                    cell.trim().trim_matches(['"', '\'']).trim().eq_ignore_ascii_case(name)
                })
            };
            line.split(char::from(delimiter)).filter(is_required).count()
        };
        start += line.len();
        b",;\t|"
            .iter()
            .find(|delimiter| names(**delimiter) >= 2)
            .map(|delimiter| (start - line.len(), *delimiter))
    })
}

struct Columns {
    keys: Vec<String>,
    figures: Vec<(usize, Figure)>,
    /// Those of `type`, `name` and `guid`.
    places: [Option<usize>; 3],
}

impl Columns {
    fn new(header: &StringRecord) -> Result<Self, String> {
        let keys: Vec<_> = header
            .iter()
            .map(|key| key.trim_matches(['"', ' ']).replace([' ', '-'], "_").to_ascii_lowercase())
            .collect();
        let place = |wanted: &str| keys.iter().position(|key| key == wanted);
        if let Some(missing) = REQUIRED.iter().chain(&["op"]).find(|name| place(name).is_none()) {
            return Err(format!("a ProfInfer trace needs the column {missing}"));
        }
        let figures: Vec<_> = keys
            .iter()
            .enumerate()
            .filter_map(|(place, key)| Some((place, Figure::named(key, 0)?)))
            .collect();
        if let Some((twice, _)) = figures.iter().find(|(own, _)| place(&keys[*own]) != Some(*own)) {
            return Err(format!("there are two columns called {}", keys[*twice]));
        }
        Ok(Self { places: ["type", "name", "guid"].map(place), figures, keys })
    }

    /// `None` for an event of another type.
    fn event(&self, row: &StringRecord) -> Result<Option<Event>, String> {
        let cell =
            |place: Option<usize>| place.and_then(|place| row.get(place)).unwrap_or_default();
        let needed = self.keys.iter().rposition(|key| !key.is_empty()).map_or(0, |last| last + 1);
        if row.len() < needed || row.iter().skip(self.keys.len()).any(|extra| !extra.is_empty()) {
            return Err(format!(
                "it has {} cells, and the header has {}",
                row.len(),
                self.keys.len()
            ));
        }
        let [code, name, guid] = self.places.map(cell);
        let code = whole_number("type", code)?;
        let Some(&(class, start, _)) =
            CLASSES.iter().find(|(_, start, _)| code == *start || code == start + 5)
        else {
            return Ok(None);
        };
        let name = if class == Class::Graph { guid } else { name };
        let mut event =
            Event { class, is_start: code == start, name: name.to_owned(), ..Event::default() };
        self.figures.iter().try_for_each(|&(place, figure)| {
            event.set(figure, &self.keys[place], cell(Some(place)))
        })?;
        Ok(Some(event))
    }
}

pub(super) fn parse(text: &str, (start, delimiter): (usize, u8)) -> Result<Trace, ReadError> {
    let mut builder = ReaderBuilder::new();
    let mut reader = builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(&text.as_bytes()[start..]);
    let (mut header, mut row, mut trace) =
        (StringRecord::new(), StringRecord::new(), Trace::default());
    let fail = |row: &StringRecord, cause: String| {
        // A row's position is that of any blank lines before it.
        let at = start + row.position().map_or(0, |position| position.byte() as usize);
        let blank = text.as_bytes()[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let count =
            |end: u8| text.as_bytes()[..at + blank].iter().filter(|byte| **byte == end).count();
        invalid(1 + count(b'\n').max(count(b'\r')) as u64, cause)
    };
    let unreadable = |error: csv::Error| ReadError::Invalid(error.to_string());
    reader.read_record(&mut header).map_err(unreadable)?;
    let columns = Columns::new(&header).map_err(|cause| fail(&header, cause))?;
    while reader.read_record(&mut row).map_err(unreadable)? {
        if row.iter().all(|cell| cell.is_empty() || cell == "\x1a") || row == header {
            continue;
        }
        let is_cut_off = row.len() < header.len()
            && start + reader.position().byte() as usize == text.len()
            && !text.ends_with(['\n', '\r']);
        match columns.event(&row) {
            Ok(Some(event)) => trace.events.push(event),
            Ok(None) => trace.others += 1,
            Err(_) if is_cut_off => trace.lost += 1,
            Err(cause) => return Err(fail(&row, cause)),
        }
    }
    Ok(trace)
}
