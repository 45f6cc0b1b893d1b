//! The rows of the benchmark, in the tables where they are printed.
//!
//! Slow contenders run fewer scopes, so that every row can have the same number of rounds.

#[derive(Clone, Copy)]
pub struct Contender {
    /// Unique among all the tables.
    pub label: &'static str,
    pub program: &'static str,
    pub variant: &'static str,
    /// The value of `TICKSCOPE`.
    pub outputs: &'static str,
    /// The value of `TICKSCOPE_MODE`.
    pub mode: &'static str,
    pub scopes: u64,
}

pub struct Table {
    pub title: &'static str,
    /// What its times are divided by.
    pub floor: Contender,
    pub rows: &'static [Contender],
}

const fn row(
    label: &'static str,
    program: &'static str,
    variant: &'static str,
    millions: f64,
) -> Contender {
    let scopes = (millions * 1e6) as u64;
    Contender { label, program, variant, outputs: "", mode: "timeline", scopes }
}

impl Contender {
    const fn to(self, outputs: &'static str) -> Self {
        Self { outputs, ..self }
    }

    const fn capture(self) -> Self {
        self.to("run.ticks")
    }

    const fn json(self) -> Self {
        self.to("run.json")
    }

    const fn summary(self) -> Self {
        Self { mode: "summary", ..self.to("table") }
    }

    const fn flight(self) -> Self {
        Self { mode: "flight", ..self.capture() }
    }
}

pub const FLOOR: Contender = row("floor", "floor", "timed", 10.0);
pub const CAPTURE: Contender = row("tickscope, to a capture", "ours", "scope", 10.0).capture();
pub const JSON: Contender = row("tickscope, to JSON", "ours", "scope", 10.0).json();
pub const JSON_SHORT: Contender = row("tickscope, to JSON, short", "ours", "scope", 1.0).json();
pub const MEASUREME: Contender = row("measureme", "measureme", "-", 5.0);

pub const SUMMARY: Contender = row("summary, one function", "ours", "scope", 20.0).summary();
pub const SUMMARY_IN_TURN: Contender =
    row("summary, two in turn", "ours", "in turn", 20.0).summary();
pub const SUMMARY_NESTED: Contender = row("summary, nested", "ours", "nested", 10.0).summary();
pub const FLIGHT: Contender = row("flight, one function", "ours", "scope", 20.0).flight();

pub const FLOOR_TWICE: Contender = row("two threads: floor", "floor", "two threads", 10.0);
pub const CAPTURE_TWICE: Contender =
    row("two threads: to a capture", "ours", "two threads", 10.0).capture();
pub const FLIGHT_TWICE: Contender =
    row("two threads: flight", "ours", "two threads", 10.0).flight();

pub const REGISTRY: Contender = row("span: empty layer", "tracing", "empty, flat", 2.0);
pub const LAYER: Contender = row("span: layer", "tracing", "layer, flat", 2.0).capture();
pub const LAYER_JSON: Contender = row("span: layer, to JSON", "tracing", "layer, flat", 1.0).json();
pub const SUBSCRIBER: Contender =
    row("span: subscriber", "tracing", "subscriber, flat", 2.0).capture();
pub const SUBSCRIBER_JSON: Contender =
    row("span: subscriber, to JSON", "tracing", "subscriber, flat", 1.0).json();
pub const CHROME: Contender = row("span: tracing-chrome", "tracing", "chrome, flat", 0.3);

pub const REGISTRY_NESTED: Contender = row("nested: empty layer", "tracing", "empty, nested", 1.0);
pub const LAYER_NESTED: Contender = row("nested: layer", "tracing", "layer, nested", 1.0).capture();
pub const SUBSCRIBER_NESTED: Contender =
    row("nested: subscriber", "tracing", "subscriber, nested", 1.0).capture();
pub const LAYER_SECOND: Contender =
    row("second thread: layer", "tracing", "layer, second thread", 1.0).capture();

pub const TREE: Contender = row("irregular tree with work", "ours", "tree", 1.0).capture();
pub const OPERATOR: Contender = row("operator with two inputs", "ours", "operator", 3.0).capture();
pub const HEAP: Contender = row("allocation: system", "heap", "system", 20.0).capture();
pub const COUNTED: Contender = row("allocation: counted", "heap", "counted", 20.0).capture();
pub const HEAP_SCOPED: Contender =
    row("allocation in a scope: system", "heap", "system, scoped", 10.0).capture();
pub const COUNTED_SCOPED: Contender =
    row("allocation in a scope: counted", "heap", "counted, scoped", 10.0).capture();

pub const OFF: Contender = row("off: tickscope", "ours", "scope", 100.0);
pub const TRACING_OFF: Contender = row("off: tracing", "tracing", "none, flat", 100.0);

pub const GRAPH: Contender = row("one graph, analysed", "ours", "operator", 1.0).to("dag-text");
pub const GRAPH_LARGE: Contender =
    row("a graph twice as large", "ours", "operator", 2.0).to("dag-text");
pub const NAMES: Contender = row("tasks of 150,000 names", "scale", "names", 1.0).to("1");
pub const MERGE: Contender = row("256 captures, merged", "scale", "merge", 5.0);
pub const EMPTY: Contender = row("empty session", "ours", "empty", 0.0).to("1");

pub const TABLES: [Table; 7] = [
    Table {
        title: "Scopes",
        floor: FLOOR,
        rows: &[
            FLOOR,
            CAPTURE,
            row("tickscope, to a table", "ours", "scope", 10.0).to("table"),
            JSON,
            JSON_SHORT,
            row("Tracy, stand-in viewer", "tracy", "viewer", 10.0),
            row("Tracy, no viewer", "tracy", "-", 5.0),
            MEASUREME,
            row("puffin", "puffin", "-", 5.0),
            row("hotpath", "hotpath", "-", 2.0),
            row("fastrace", "fastrace", "-", 2.0),
        ],
    },
    Table {
        title: "Modes",
        floor: FLOOR,
        rows: &[
            SUMMARY,
            SUMMARY_IN_TURN,
            SUMMARY_NESTED,
            FLIGHT,
            row("flight, two in turn", "ours", "in turn", 20.0).flight(),
        ],
    },
    Table {
        title: "A scope on each thread",
        floor: FLOOR_TWICE,
        rows: &[
            FLOOR_TWICE,
            CAPTURE_TWICE,
            FLIGHT_TWICE,
            row("two threads: measureme", "measureme", "two threads", 2.0),
        ],
    },
    Table {
        title: "`tracing` spans",
        floor: FLOOR,
        rows: &[
            REGISTRY,
            LAYER,
            LAYER_JSON,
            SUBSCRIBER,
            SUBSCRIBER_JSON,
            CHROME,
            row("nested: off", "tracing", "none, nested", 5.0),
            REGISTRY_NESTED,
            LAYER_NESTED,
            SUBSCRIBER_NESTED,
            row("nested: tracing-chrome", "tracing", "chrome, nested", 0.3),
            LAYER_SECOND,
            row("second thread: subscriber", "tracing", "subscriber, second thread", 1.0).capture(),
        ],
    },
    Table {
        title: "Other events",
        floor: FLOOR,
        rows: &[
            row("counter", "ours", "counter", 10.0).capture(),
            row("scope with two fields", "ours", "fields", 5.0).capture(),
            row("one poll", "ours", "poll", 5.0).capture(),
            OPERATOR,
            TREE,
            HEAP,
            COUNTED,
            HEAP_SCOPED,
            COUNTED_SCOPED,
        ],
    },
    Table {
        title: "Switched off",
        floor: FLOOR,
        rows: &[row("off: bare call", "floor", "bare", 100.0), OFF, TRACING_OFF],
    },
    Table { title: "Limits", floor: FLOOR, rows: &[GRAPH, GRAPH_LARGE, NAMES, MERGE, EMPTY] },
];
