//! `mxnet`, `mxnet-json` and `memory-csv`: aggregates in the layouts of MXNet's profiler.
//!
//! Unlike there, a counter's average is its mean, and only memory is divided by 1000.

use rustc_hash::FxHashMap;
use tickscope_core::choices::{Order, SortKey};
use tickscope_core::name::POOL_DOMAIN;
use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use super::csv::{Sheet, inert};
use crate::analysis::Summary;
use crate::sort::{OrderBy, by_key};
use crate::text::escape::printable;
use crate::write::json::Json;

const NAME_WIDTH: usize = 25;
const CELL_WIDTH: usize = 16;
/// The categories whose counters MXNet takes for bytes of memory.
const DEVICE_MEMORY: &str = "Device Storage";
const POOL_MEMORY: &str = "Pool Memory";

struct Entry {
    name: String,
    count: u64,
    /// Total, min, max and average.
    figures: [f64; 4],
}

/// The entries of each category, in order. The flag marks a category of memory.
fn categories(summary: &Summary) -> Vec<((String, bool), Vec<Entry>)> {
    let mut categories: FxHashMap<_, Vec<Entry>> = FxHashMap::default();
    let mut add = |category: String, is_memory, entry: Entry| {
        categories.entry((category, is_memory)).or_default().push(entry);
    };
    let milliseconds = |time: Nanos| time.0 as f64 / 1e6;
    for row in summary.rows.iter().filter(|row| row.kind != Kind::Marker && row.count > 0) {
        let category =
            format!("{}{}", row.domain, if row.kind == Kind::Frame { ",frame" } else { "" });
        let figures = [row.total, row.min, row.max, row.mean].map(milliseconds);
        add(category, false, Entry { name: row.name.to_string(), count: row.count, figures });
    }
    for counter in &summary.counters {
        let (count, [last, min, max]) =
            (counter.samples, [counter.last, counter.min, counter.max].map(Number::to_f64));
        let figures = [last, min, max, counter.mean];
        let (category, name) = match (counter.kind, &*counter.domain) {
            (Kind::Memory, POOL_DOMAIN) => (POOL_MEMORY, format!("Memory: {}", counter.name)),
            (Kind::Memory, _) => (DEVICE_MEMORY, format!("Memory: {}", counter.name)),
            (_, domain) => (domain, counter.name.to_string()),
        };
        let is_memory = matches!(category, DEVICE_MEMORY | POOL_MEMORY);
        let figures = if is_memory { figures.map(|bytes| bytes / 1000.0) } else { figures };
        add(category.to_owned(), is_memory, Entry { name, count, figures });
    }
    let (key, order) = summary.order;
    let figure = |entry: &Entry| match key {
        SortKey::Total => Some(entry.figures[0]),
        SortKey::Min => Some(entry.figures[1]),
        SortKey::Max => Some(entry.figures[2]),
        SortKey::Mean => Some(entry.figures[3]),
        SortKey::Count => Some(entry.count as f64),
        _ => None,
    };
    for entries in categories.values_mut() {
        // Under a key that MXNet lacks, they stay in the summary's order.
        entries.order_by(|left, right| match figure(left).zip(figure(right)) {
            Some((a, b)) => {
                if order == Order::Ascending { a.total_cmp(&b) } else { b.total_cmp(&a) }
                    .then(right.name.cmp(&left.name))
            }
            None => std::cmp::Ordering::Equal,
        });
    }
    by_key(categories)
}

pub(crate) fn text(summary: &Summary) -> String {
    let mut out = "\nProfile Statistics:\n\tCounters show their values, and memory its size, where the heading says time.".to_owned();
    // On the line of the remark, so that the blocks start where scripts expect them.
    let notes = summary.health.notes().into_iter().chain(super::notes::cycles_note(summary, false));
    notes.for_each(|note| out += &format!(" Note: {note}."));
    out.push('\n');
    let line = |name: &str, cells: &[String]| {
        let cells: Vec<_> = cells.iter().map(|cell| format!("{cell:>CELL_WIDTH$}")).collect();
        let space =
            if name.chars().count() >= NAME_WIDTH && !cells[0].starts_with(' ') { " " } else { "" };
        format!("{name:<NAME_WIDTH$}{space}{}\n", cells.join(" "))
    };
    for ((category, is_memory), entries) in categories(summary) {
        let headers: &[&str] = match is_memory {
            true => &["Total Count", "Min Use  (kB)", "Max Use  (kB)", "Avg Use  (kB)"],
            false => {
                &["Total Count", "Time (ms)", "Min Time (ms)", "Max Time (ms)", "Avg Time (ms)"]
            }
        };
        out += &format!("{}\n{}\n", printable(&category), "=".repeat(17));
        out += &line("Name", &headers.iter().map(|header| header.to_string()).collect::<Vec<_>>());
        out += &line(
            "----",
            &headers.iter().map(|header| "-".repeat(header.len())).collect::<Vec<_>>(),
        );
        for Entry { name, count, figures } in entries {
            let figures =
                figures[usize::from(is_memory)..].iter().map(|figure| format!("{figure:.4}"));
            out += &line(
                &printable(&name),
                &[count.to_string()].into_iter().chain(figures).collect::<Vec<_>>(),
            );
        }
        out.push('\n');
    }
    out
}

pub(crate) fn json(summary: &Summary) -> Vec<u8> {
    let four_digits = |figure: f64| {
        Number::Float(
            format!("{figure:.3e}").parse().ok().filter(|f: &f64| f.is_finite()).unwrap_or(figure),
        )
    };
    let (categories, mut bytes) = (categories(summary), b"{".to_vec());
    let out = &mut bytes;
    for (section, wants_memory) in [("Time", false), ("Memory", true)] {
        out.key(section).raw("{");
        for ((category, is_memory), entries) in
            categories.iter().filter(|((_, is_memory), _)| *is_memory == wants_memory)
        {
            out.next_item().raw("\n  ").string(category).raw(":{");
            let mut taken = std::collections::HashSet::new();
            for entry in entries {
                // Rows of different kinds may share a name, which keys of one object cannot.
                let numbered = (2..).map(|number| format!("{} ({number})", entry.name));
                let name = [entry.name.clone()]
                    .into_iter()
                    .chain(numbered)
                    .find(|name| taken.insert(name.clone()));
                out.next_item()
                    .raw("\n    ")
                    .string(&name.unwrap_or_default())
                    .raw(":{")
                    .key("Count")
                    .integer(entry.count);
                for (key, figure) in ["Total", "Min", "Max", "Avg"]
                    .into_iter()
                    .zip(entry.figures)
                    .skip(usize::from(*is_memory))
                {
                    out.key(key).number(four_digits(figure));
                }
                out.raw("}");
            }
            out.raw("}");
        }
        out.raw("}");
    }
    out.key("Unit").raw(r#"{"Time":"ms","Memory":"kB"}"#);
    // Only when something was lost, since a script may expect just the three keys.
    let notes = summary.health.recording_notes();
    if !notes.is_empty() {
        out.key("Health").string(&notes.join("; "));
    }
    out.raw("}\n");
    bytes
}

pub(crate) fn memory_csv(summary: &Summary) -> Vec<u8> {
    let mut sheet = Sheet::new(csv_core::QuoteStyle::Always);
    let mut line = |cells: [&str; 5]| sheet.push(&cells.map(inert));
    line(["Attribute Name", "Requested Size", "Device", "Actual Size", "Reuse?"]);
    for (device, live) in &summary.allocations {
        let index = ["gpu/", "cuda:"].iter().find_map(|prefix| device.strip_prefix(prefix));
        let device = index.filter(|index| index.parse::<u32>().is_ok()).unwrap_or(device);
        let reuse = if live.is_reused { "1" } else { "0" };
        line([&live.name, &live.requested.to_string(), device, &live.actual.to_string(), reuse]);
    }
    sheet.bytes
}
