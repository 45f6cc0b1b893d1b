//! Outputs, read with no code of the product.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

/// A `table-json`.
#[derive(Debug, PartialEq)]
pub struct Table(pub Value);

/// A row of a [`Table`].
#[derive(Debug)]
pub struct Row<'a>(pub &'a Value);

impl<'a> Row<'a> {
    /// Its groups, in order.
    pub fn groups(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        self.0["groups"].as_array().into_iter().flatten().map(Row)
    }

    /// Its group with exactly these fields.
    #[track_caller]
    pub fn group(&self, fields: Value) -> Row<'a> {
        let found = self.groups().find(|group| group.0["fields"] == fields);
        found.unwrap_or_else(|| panic!("no group {fields} in {}", self.0))
    }

    /// One of its figures.
    #[track_caller]
    pub fn get(&self, key: &str) -> u64 {
        self.0[key].as_u64().unwrap_or_else(|| panic!("no {key} in {}", self.0))
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

impl Table {
    /// Reads the JSON.
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}:\n{json}")))
    }

    /// Every row, in order.
    pub fn rows(&self) -> &[Value] {
        self.0["rows"].as_array().unwrap()
    }

    /// Every row's name, in order.
    pub fn names(&self) -> Vec<&str> {
        self.rows().iter().map(|row| text(row, "name")).collect()
    }

    /// The one row whose name is `name`, or ends in `::name`.
    #[track_caller]
    pub fn row(&self, name: &str) -> Row<'_> {
        let is_it = |row: &&Value| {
            text(row, "name") == name || text(row, "name").ends_with(&format!("::{name}"))
        };
        let found: Vec<_> = self.rows().iter().filter(is_it).collect();
        assert_eq!(found.len(), 1, "rows named {name} among {:?}", self.names());
        Row(found[0])
    }

    /// The finished calls of the rows named.
    #[track_caller]
    pub fn counts<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        names.map(|name| self.row(name).get("count"))
    }

    /// The counter of this name.
    #[track_caller]
    pub fn counter(&self, name: &str) -> Row<'_> {
        let mut counters = self.0["counters"].as_array().unwrap().iter();
        Row(counters
            .find(|counter| counter["name"] == name)
            .unwrap_or_else(|| panic!("no counter {name}")))
    }

    /// A figure of the health.
    #[track_caller]
    pub fn health(&self, key: &str) -> u64 {
        Row(&self.0["health"]).get(key)
    }

    /// Fails if anything was lost or misused.
    #[track_caller]
    pub fn assert_healthy(&self) -> &Self {
        let keys = [
            "dropped",
            "unfinished",
            "misnested",
            "cut_fields",
            "gaps",
            "unreadable_bytes",
            "cut_short",
        ];
        assert_eq!(keys.map(|key| self.health(key)), [0; 7], "{}", self.0["health"]);
        self
    }
}

/// A `dag-json`.
#[derive(Debug, PartialEq)]
pub struct Graph(pub Value);

impl Graph {
    /// The items under `key`.
    #[track_caller]
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// A figure of every node.
    #[track_caller]
    pub fn figures(&self, key: &str) -> Vec<u64> {
        self.list("nodes").iter().map(|node| Row(node).get(key)).collect()
    }

    /// Every node's name, in order.
    pub fn names(&self) -> Vec<&str> {
        self.list("nodes").iter().map(|node| text(node, "name")).collect()
    }

    /// Every edge, as `from>to` by the names, with spaces between.
    pub fn edges(&self) -> String {
        let name = |order: &Value| {
            text(self.list("nodes").iter().find(|node| node["order"] == *order).unwrap(), "name")
        };
        let edges = self
            .list("edges")
            .iter()
            .map(|edge| format!("{}>{}", name(&edge["from"]), name(&edge["to"])));
        edges.collect::<Vec<_>>().join(" ")
    }
}

/// A Chrome trace, whose lanes have been checked to nest strictly.
#[derive(Debug)]
pub struct Trace(pub Vec<Value>);

impl Trace {
    /// Reads a complete trace, plain or as one gzip member.
    #[track_caller]
    pub fn open(path: &Path) -> Self {
        Self::try_open(path).unwrap_or_else(|| panic!("{} is no complete trace", path.display()))
    }

    /// `None` if the file is missing or caught in the middle of a write.
    pub fn try_open(path: &Path) -> Option<Self> {
        let mut bytes = std::fs::read(path).ok()?;
        if path.extension().is_some_and(|ending| ending == "gz") {
            flate2::read::GzDecoder::new(&std::mem::take(&mut bytes)[..])
                .read_to_end(&mut bytes)
                .ok()?;
        }
        let trace = Self(serde_json::from_slice(&bytes).ok()?);
        trace.assert_nested();
        Some(trace)
    }

    /// When an event starts and ends, in nanoseconds.
    pub fn extent(event: &Value) -> (u64, u64) {
        let nanos = |key| (event[key].as_f64().unwrap_or_default() * 1000.0).round() as u64;
        (nanos("ts"), nanos("ts") + nanos("dur"))
    }

    /// Whether `inner` is on the lane of `outer`, and within its time.
    pub fn is_inside(inner: &Value, outer: &Value) -> bool {
        let ((start, end), (outer_start, outer_end)) = (Self::extent(inner), Self::extent(outer));
        inner["tid"] == outer["tid"] && outer_start <= start && end <= outer_end
    }

    fn assert_nested(&self) {
        let mut lanes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for event in self.0.iter().filter(|event| event["ph"] == "X") {
            lanes.entry(event["tid"].as_u64().unwrap()).or_default().push(Self::extent(event));
        }
        for (lane, mut slices) in lanes {
            slices.sort_unstable();
            let mut open: Vec<(u64, u64)> = Vec::new();
            for (start, end) in slices {
                while open.pop_if(|outer| outer.1 <= start).is_some() {}
                assert!(
                    open.last().is_none_or(|outer| outer.0 < start && end <= outer.1),
                    "overlap on lane {lane}"
                );
                open.push((start, end));
            }
        }
    }

    /// The events of a phase whose name is `name`, or ends in `::name`; in order of time.
    pub fn events(&self, phase: &str, name: &str) -> Vec<&Value> {
        let is_named = |event: &Value| {
            text(event, "name") == name || text(event, "name").ends_with(&format!("::{name}"))
        };
        let mut events: Vec<_> =
            self.0.iter().filter(|event| event["ph"] == phase && is_named(event)).collect();
        events.sort_by_key(|event| Self::extent(event));
        events
    }

    /// The one event of a phase with this name.
    #[track_caller]
    pub fn only(&self, phase: &str, name: &str) -> &Value {
        let events = self.events(phase, name);
        assert_eq!(events.len(), 1, "{phase} events named {name}");
        events[0]
    }

    /// The name of the lane that `event` is on.
    pub fn lane_of(&self, event: &Value) -> &str {
        let names = self.events("M", "thread_name");
        text(&names.into_iter().find(|name| name["tid"] == event["tid"]).unwrap()["args"], "name")
    }
}
