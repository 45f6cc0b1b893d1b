//! Peak memory at the stated limits: of names made at run time, and of merged captures.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use tickscope::{Config, Domain, Event};
use tickscope_bench::{CALLS_PER_PARENT, arguments, measure};

const NAMES: u64 = 150_000;
const CAPTURES: u64 = 256;

fn main() -> ExitCode {
    if std::env::args().nth(1).is_some_and(|word| word == "export") {
        return tickscope_cli::main();
    }
    let (variant, scopes) = arguments();
    if variant == "names" {
        let (_session, jobs) = (tickscope::init(), Domain::new("jobs"));
        let run = |number: u64| drop(jobs.task(format!("job number {}", number % NAMES)).start());
        measure(CALLS_PER_PARENT, || (0..scopes).for_each(run));
        return ExitCode::SUCCESS;
    }
    let events: Vec<_> = (0..1000).map(|number| Event::new(format!("step {number}"))).collect();
    let names: Vec<_> = (0..CAPTURES).map(|number| format!("{number}.ticks")).collect();
    measure(CALLS_PER_PARENT, || {
        for name in &names {
            let _session = Config::new().output(name).start().expect("it can record");
            events
                .iter()
                .cycle()
                .take((scopes / CAPTURES) as usize)
                .for_each(|event| drop(event.start()));
        }
    });
    let mut merge = Command::new(std::env::current_exe().expect("it has a path"));
    panic!(
        "{}",
        merge.arg("export").args(names).args(["-o", "chrome:/dev/null,table-json:all.json"]).exec()
    );
}
