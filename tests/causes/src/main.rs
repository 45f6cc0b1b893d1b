//! Runs each program as a child, with `perf_event_open` allowed and refused, and prints what was found.
//!
//! Usage: `causes [planted|healthy|split|functions|losses|slowdown]...`. It needs `perf` on the path, and a machine that
//! is otherwise idle and allows `perf_event_open`.

mod child;
mod findings;
mod functions;
mod healthy;
mod losses;
mod planted;
mod slowdown;
mod split;
mod work;

use std::process::ExitCode;

/// A trial says whether it reached its target.
type Trial = (&'static str, fn() -> bool);

const TRIALS: [Trial; 6] = [
    ("planted", findings::planted),
    ("healthy", findings::healthy),
    ("split", split::trial),
    ("functions", functions::trial),
    ("losses", losses::trial),
    ("slowdown", slowdown::trial),
];

fn become_program(name: &str, source: &str) {
    if source == "fallback" {
        causes::refuse_perf();
    }
    let planted = planted::PROGRAMS.map(|planted| planted.program);
    let all = [
        &planted[..],
        &healthy::PROGRAMS,
        &split::PROGRAMS,
        &slowdown::PROGRAMS,
        &[functions::PROGRAM, losses::PROGRAM],
    ];
    let (_, program) =
        all.concat().into_iter().find(|(known, _)| *known == name).expect("no such program");
    let _session = tickscope::init();
    program();
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [word, program, source] = &arguments[..]
        && word == "child"
    {
        become_program(program, source);
        return ExitCode::SUCCESS;
    }
    assert!(
        arguments.iter().all(|word| TRIALS.iter().any(|(name, _)| name == word)),
        "no such trial"
    );
    let chosen = TRIALS
        .iter()
        .filter(|(name, _)| arguments.is_empty() || arguments.iter().any(|word| word == name));
    let missed: Vec<_> = chosen.filter(|(_, trial)| !trial()).map(|(name, _)| name).collect();
    if missed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("missed: {missed:?}");
    ExitCode::FAILURE
}
