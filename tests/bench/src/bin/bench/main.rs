//! Runs every contender once a round, in shuffled order, and prints the median and range of each figure.
//!
//! `bench [ROUNDS [WORD…]]` runs only the rows whose labels hold one of the words, if any are given.
//! A word that starts with `-` leaves its rows out instead.

mod contenders;
mod sample;
mod targets;

use std::time::Instant;

use tickscope_bench::{Spread, rounds};

use contenders::{Contender, FLOOR, FLOOR_TWICE, TABLES, Table};
use sample::{Round, Sample};

/// The floors always run, because the other rows are divided by them.
fn is_chosen(label: &str, words: &[String]) -> bool {
    let mut wanted = words.iter().filter(|word| !word.starts_with('-')).peekable();
    let mut unwanted = words.iter().filter_map(|word| word.strip_prefix('-'));
    let is_wanted = wanted.peek().is_none() || wanted.any(|word| label.contains(word));
    [FLOOR.label, FLOOR_TWICE.label].contains(&label)
        || is_wanted && !unwanted.any(|word| label.contains(word))
}

fn print_table(Table { title, floor, rows }: &Table, rounds: &[Round]) {
    let has_figures = |row: &&Contender| row.scopes > 0 && rounds[0].contains_key(row.label);
    let rows: Vec<_> = rows.iter().filter(has_figures).collect();
    if rows.is_empty() {
        return;
    }
    println!("| {title} | Calls | Thread, ns | × floor | Process CPU, ns | File, B | Peak, MB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for Contender { label, scopes, .. } in rows {
        let spread = |figure: fn(&Sample) -> f64| {
            Spread::of(rounds.iter().map(|round| figure(&round[label])))
        };
        let floors = |round: &Round| round[label].thread_ns / round[floor.label].thread_ns;
        println!(
            "| {label} | {}M | {} | {} | {} | {:.1} | {:.0} |",
            *scopes as f64 / 1e6,
            spread(|sample| sample.thread_ns),
            Spread::of(rounds.iter().map(floors)),
            spread(|sample| sample.cpu_ns),
            spread(|sample| sample.file_bytes),
            spread(|sample| sample.peak_bytes / 1e6),
        );
    }
    println!();
}

fn main() {
    let (count, words) = (rounds(7), std::env::args().skip(2).collect::<Vec<_>>());
    let all = TABLES.iter().flat_map(|table| table.rows);
    let mut chosen: Vec<_> = all.filter(|row| is_chosen(row.label, &words)).collect();

    let (started, mut rounds) = (Instant::now(), Vec::<Round>::new());
    for number in 1..=count {
        fastrand::shuffle(&mut chosen);
        rounds.push(chosen.iter().map(|row| (row.label, Sample::take(row))).collect());
        eprintln!("round {number} of {count} ended at {:.0?}", started.elapsed());
    }
    TABLES.iter().for_each(|table| print_table(table, &rounds));
    targets::print(&rounds);
}
