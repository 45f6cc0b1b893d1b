//! The Chrome trace of an untidy program reads back as its capture does.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use tickscope_core::Nanos;
use tickscope_exporters::model::{Grouping, Window};
use tickscope_exporters::output::Outputs;
use tickscope_exporters::read::Input;
use tickscope_exporters::write::timeline::Cut;
use tickscope_exporters::{Destination, Export, ExportOptions};

use super::program::{Program, SORTS};
use super::programs;
use crate::builder::outputs;

/// Each output in `list`, made from a file of any format.
fn read(content: &[u8], list: &str, options: ExportOptions) -> Vec<Vec<u8>> {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(content).unwrap();
    let mut wanted = Outputs::default();
    wanted.add(list);
    let files =
        Vec::from_iter(wanted.outputs.iter().map(|_| tempfile::NamedTempFile::new().unwrap()));
    let destinations = wanted.outputs.iter().zip(&files);
    let destinations =
        destinations.map(|(to, file)| Destination::to_file(to.format, file.reopen().unwrap()));
    let mut model = Export::start(destinations.collect(), options);
    Input::open(input.path()).unwrap().read(&mut model).unwrap();
    Export::finish(model);
    files.iter().map(|file| std::fs::read(file).unwrap()).collect()
}

fn texts(content: &[u8], list: &str, options: ExportOptions) -> Vec<String> {
    read(content, list, options)
        .into_iter()
        .map(|bytes| String::from_utf8(bytes).unwrap())
        .collect()
}

fn table(content: &[u8], options: ExportOptions) -> Value {
    serde_json::from_slice(&read(content, "table-json", options)[0]).unwrap()
}

fn by(fields: &str) -> ExportOptions {
    let grouping = Grouping { by: fields.to_owned(), ..Grouping::default() };
    ExportOptions { grouping, ..ExportOptions::default() }
}

fn trace(capture: &[u8], options: ExportOptions) -> Vec<u8> {
    outputs(capture, "chrome", options).1.remove(0).into_bytes()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

    #[test]
    fn tables_and_trees_come_back_even_after_further_exports(choices in programs(), period in 50..3000u64) {
        const ALL: &str = "table-json,table,tree,folded";
        let capture = Program::run(&choices).capture(period);
        let (expected, trace) = (texts(&capture, ALL, by("")), trace(&capture, by("")));
        prop_assert_eq!(&texts(&trace, ALL, by("")), &expected);
        for again in read(&trace, "chrome,capture", by("")) {
            prop_assert_eq!(&texts(&again, ALL, by("")), &expected);
        }
    }

    #[test]
    fn a_trace_can_be_grouped_by_a_field_that_it_was_not_written_with(choices in programs()) {
        let capture = Program::run(&choices).capture(500);
        for [written, asked] in [["absent", "route"], ["route", "absent"]] {
            let found = table(&trace(&capture, by(written)), by(asked));
            prop_assert_eq!(found["rows"].to_string(), table(&capture, by(asked))["rows"].to_string());
        }
    }

    #[test]
    fn a_window_of_a_trace_is_that_of_its_capture(choices in programs(), from in 0..2000u64, len in 0..2000u64) {
        let capture = Program::run(&choices).capture(500);
        let options = ExportOptions { window: Window { from: Nanos(from), to: Nanos(from + len) }, ..by("") };
        prop_assert_eq!(texts(&trace(&capture, by("")), "table-json", options.clone()), texts(&capture, "table-json", options));
    }

    #[test]
    fn a_cut_trace_has_the_calls_that_it_kept_and_says_so(choices in programs(), shortest in 1..300u64) {
        let program = Program::run(&choices);
        let cut = Cut { min_duration: Nanos(shortest), ..Cut::default() };
        let trace = trace(&program.capture(500), ExportOptions { cut, ..by("") });
        let (table, mut lacks_some) = (table(&trace, by("")), false);
        for sort in SORTS {
            let calls = program.calls.iter().filter(|call| call.sort == sort);
            let (kept, cut): (Vec<_>, Vec<_>) =
                calls.filter_map(|call| Some(call.end? - call.start)).partition(|time| *time >= shortest);
            let row = table["rows"].as_array().unwrap().iter().find(|row| row["name"] == format!("{sort:?}"));
            let figure = |key| row.and_then(|row| row[key].as_u64()).unwrap_or(0);
            prop_assert_eq!(
                [figure("count"), figure("min_ns")],
                [kept.len() as u64, kept.into_iter().min().unwrap_or(0)]
            );
            lacks_some |= !cut.is_empty();
        }
        prop_assert!(!lacks_some || table["health"]["notes"].to_string().contains("cut from this trace"));
    }
}
