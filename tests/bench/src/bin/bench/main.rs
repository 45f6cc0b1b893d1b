//! Runs every contender several times, in shuffled order, and prints the medians beside the targets.
//!
//! `bench [ROUNDS [WORD…]]` runs only the rows whose labels hold one of the words, if any are given.

mod sample;

use std::collections::HashMap;

use sample::{Contender, Sample};

const fn row(
    label: &'static str,
    program: &'static str,
    variant: &'static str,
    outputs: &'static str,
    millions: u64,
) -> Contender {
    Contender { label, program, variant, outputs, mode: "timeline", scopes: millions * 1_000_000 }
}

const FLOOR: Contender = row("floor: two clock reads, one store", "floor", "timed", "", 10);
const CAPTURE: Contender = row("tickscope, to a capture", "ours", "scope", "run.ticks", 10);
const SUMMARY: Contender =
    Contender { mode: "summary", ..row("tickscope, summary mode", "ours", "scope", "table", 30) };
const FLIGHT: Contender =
    Contender { mode: "flight", ..row("tickscope, flight mode", "ours", "scope", "run.ticks", 30) };
const FLOOR_TWICE: Contender = row("two threads: floor", "floor", "two threads", "", 10);
const CAPTURE_TWICE: Contender =
    row("two threads: tickscope, to a capture", "ours", "two threads", "run.ticks", 10);
const JSON: Contender = row("tickscope, to Chrome JSON", "ours", "scope", "run.json", 10);
const JSON_SHORT: Contender =
    row("tickscope, to Chrome JSON, 1M scopes", "ours", "scope", "run.json", 1);
const TREE: Contender = row("tickscope, irregular tree with work", "ours", "tree", "run.ticks", 1);
const EMPTY: Contender = row("tickscope, empty session", "ours", "empty", "1", 0);
const OFF: Contender = row("off: tickscope", "ours", "scope", "", 100);
const TRACING_OFF: Contender = row("off: tracing span", "tracing", "disabled", "", 100);
const MEASUREME: Contender = row("measureme", "measureme", "-", "", 10);
const REGISTRY: Contender = row("tracing span: empty layer", "tracing", "empty", "", 3);
const LAYER: Contender =
    row("tracing span: tickscope layer, to a capture", "tracing", "tickscope", "run.ticks", 3);
const LAYER_JSON: Contender =
    row("tracing span: tickscope layer, to Chrome JSON", "tracing", "tickscope", "run.json", 1);
const CHROME: Contender = row("tracing span: tracing-chrome", "tracing", "chrome", "", 1);

const OPERATOR: Contender =
    row("tickscope, operator with two inputs", "ours", "operator", "run.ticks", 5);
const GRAPH: Contender =
    row("operators, to one graph and its analysis", "ours", "operator", "dag-text", 1);
const GRAPH_LARGE: Contender =
    row("operators, to a graph twice as large", "ours", "operator", "dag-text", 2);

const HEAP: Contender = row("allocation: system", "heap", "system", "run.ticks", 20);
const COUNTED: Contender = row("allocation: counted", "heap", "counted", "run.ticks", 20);
const HEAP_SCOPED: Contender =
    row("allocation in its own scope: system", "heap", "system, scoped", "run.ticks", 10);
const COUNTED_SCOPED: Contender =
    row("allocation in its own scope: counted", "heap", "counted, scoped", "run.ticks", 10);
const NAMES: Contender =
    row("tasks of 150,000 names, to a trace and a table", "scale", "names", "1", 1);
const MERGE: Contender =
    row("256 captures of 1,000 rows, made and merged", "scale", "merge", "", 5);

const CONTENDERS: [Contender; 37] = [
    FLOOR,
    CAPTURE,
    SUMMARY,
    FLIGHT,
    Contender {
        mode: "flight",
        ..row("tickscope, flight mode, two functions in turn", "ours", "in turn", "run.ticks", 30)
    },
    row("tickscope, to a table", "ours", "scope", "table", 10),
    JSON,
    JSON_SHORT,
    row("tickscope, scope with two fields", "ours", "fields", "run.ticks", 10),
    row("tickscope, one poll", "ours", "poll", "run.ticks", 10),
    TREE,
    OPERATOR,
    GRAPH,
    GRAPH_LARGE,
    FLOOR_TWICE,
    CAPTURE_TWICE,
    Contender {
        mode: "flight",
        ..row("two threads: tickscope, flight mode", "ours", "two threads", "run.ticks", 10)
    },
    row("two threads: measureme", "measureme", "two threads", "", 10),
    row("Tracy, no viewer", "tracy", "-", "", 10),
    MEASUREME,
    row("hotpath", "hotpath", "-", "", 10),
    row("fastrace", "fastrace", "-", "", 10),
    row("puffin", "puffin", "-", "", 10),
    REGISTRY,
    LAYER,
    LAYER_JSON,
    CHROME,
    row("off: bare call", "floor", "bare", "", 100),
    OFF,
    TRACING_OFF,
    HEAP,
    COUNTED,
    HEAP_SCOPED,
    COUNTED_SCOPED,
    NAMES,
    MERGE,
    EMPTY,
];

/// Per scope, except for the peak. CPU time leaves out what a run of no scopes takes.
fn per_scope(contender: &Contender) -> Sample {
    let (full, scopes) = (contender.run(contender.scopes), contender.scopes.max(1) as f64);
    let cpu_ns = (full.cpu_ns - contender.run(0).cpu_ns) / scopes;
    Sample {
        thread_ns: full.thread_ns / scopes,
        cpu_ns,
        file_bytes: full.file_bytes / scopes,
        ..full
    }
}

fn medians(samples: &[Sample]) -> Sample {
    let median = |figure: fn(&Sample) -> f64| {
        let mut values: Vec<_> = samples.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Sample {
        thread_ns: median(|sample| sample.thread_ns),
        cpu_ns: median(|sample| sample.cpu_ns),
        file_bytes: median(|sample| sample.file_bytes),
        peak_bytes: median(|sample| sample.peak_bytes),
    }
}

fn print_rows(results: &HashMap<&str, Sample>) {
    println!("| | Scopes | Thread, ns | × floor | Process CPU, ns | File, bytes | Peak, MB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for Contender { label, scopes, .. } in
        CONTENDERS.iter().filter(|contender| contender.scopes > 0)
    {
        let Some(Sample { thread_ns, cpu_ns, file_bytes, peak_bytes }) = results.get(label) else {
            continue;
        };
        let (millions, peak) = (scopes / 1_000_000, peak_bytes / 1e6);
        let ratio = thread_ns / results[FLOOR.label].thread_ns;
        println!(
            "| {label} | {millions}M | {thread_ns:.1} | {ratio:.2} | {cpu_ns:.1} | {file_bytes:.1} | {peak:.0} |"
        );
    }
}

/// `None` if a row that they need was left out.
fn print_targets(results: &HashMap<&str, Sample>) -> Option<()> {
    let of = |contender: Contender| results.get(contender.label);
    let floor = of(FLOOR)?.thread_ns;
    let targets = [
        ("Scope on its thread ÷ floor", of(CAPTURE)?.thread_ns / floor, 1.15),
        (
            "The same in summary mode ÷ in timeline mode",
            of(SUMMARY)?.thread_ns / of(CAPTURE)?.thread_ns,
            1.0,
        ),
        (
            "The same in flight mode ÷ in timeline mode",
            of(FLIGHT)?.thread_ns / of(CAPTURE)?.thread_ns,
            1.0,
        ),
        (
            "Process CPU to a capture ÷ measureme's",
            of(CAPTURE)?.cpu_ns / of(MEASUREME)?.cpu_ns,
            0.5,
        ),
        (
            "Process CPU to Chrome JSON ÷ tracing-chrome's",
            of(JSON_SHORT)?.cpu_ns / of(CHROME)?.cpu_ns,
            0.04,
        ),
        (
            "Switched off ÷ disabled `tracing` span",
            of(OFF)?.thread_ns / of(TRACING_OFF)?.thread_ns,
            1.0,
        ),
        ("Capture of an irregular tree, bytes per scope", of(TREE)?.file_bytes, 5.0),
        ("Peak memory with export at 1M scopes, MB", of(JSON_SHORT)?.peak_bytes / 1e6, 32.0),
        ("Peak memory with export at 10M scopes, MB", of(JSON)?.peak_bytes / 1e6, 32.0),
        ("`init()` and drop of an empty session, ms", of(EMPTY)?.thread_ns / 1e6, 10.0),
        (
            "What the layer adds to a registry ÷ floor",
            (of(LAYER)?.thread_ns - of(REGISTRY)?.thread_ns) / floor,
            2.0,
        ),
        (
            "Span on its thread, layer ÷ tracing-chrome",
            of(LAYER_JSON)?.thread_ns / of(CHROME)?.thread_ns,
            0.2,
        ),
        (
            "Process CPU to Chrome JSON, layer ÷ tracing-chrome",
            of(LAYER_JSON)?.cpu_ns / of(CHROME)?.cpu_ns,
            0.2,
        ),
        (
            "Counting an allocation ÷ floor",
            (of(COUNTED)?.thread_ns - of(HEAP)?.thread_ns) / floor,
            0.5,
        ),
        (
            "The same, if it is alone in its scope",
            (of(COUNTED_SCOPED)?.thread_ns - of(HEAP_SCOPED)?.thread_ns) / floor,
            0.5,
        ),
        ("Operator with two inputs ÷ floor", of(OPERATOR)?.thread_ns / floor, 6.0),
        (
            "CPU per operator, graph of 2M ÷ graph of 1M",
            of(GRAPH_LARGE)?.cpu_ns / of(GRAPH)?.cpu_ns,
            1.25,
        ),
        ("Peak memory at the limit of names, MB", of(NAMES)?.peak_bytes / 1e6, 100.0),
        ("Peak memory merging 256 captures, MB", of(MERGE)?.peak_bytes / 1e6, 256.0),
    ];
    println!("\n| Target | At most | Measured | |\n|---|--:|--:|---|");
    for (name, measured, limit) in targets {
        println!(
            "| {name} | {limit} | {measured:.3} | {} |",
            if measured <= limit { "met" } else { "MISSED" }
        );
    }
    Some(())
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let rounds: usize =
        arguments.next().map_or(7, |rounds| rounds.parse().expect("ROUNDS is a number"));
    let words: Vec<_> = arguments.collect();
    let is_chosen = |label: &str| {
        words.is_empty() || label == FLOOR.label || words.iter().any(|word| label.contains(word))
    };
    let mut chosen: Vec<_> =
        CONTENDERS.into_iter().filter(|contender| is_chosen(contender.label)).collect();

    let mut samples: HashMap<_, Vec<_>> = HashMap::new();
    for round in 1..=rounds.max(1) {
        eprintln!("round {round} of {rounds}");
        fastrand::shuffle(&mut chosen);
        chosen.iter().for_each(|contender| {
            samples.entry(contender.label).or_default().push(per_scope(contender))
        });
    }
    let results = samples.iter().map(|(label, samples)| (*label, medians(samples))).collect();
    print_rows(&results);
    print_targets(&results);
}
