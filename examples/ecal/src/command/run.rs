//! `ecal run`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::say;
use crate::arguments::Run;
use crate::backend::{Backend, counted};
use crate::digi::Hit;
use crate::generate::{Event, Generator};
use crate::pipeline;
use crate::table::channels;
use crate::table::write::Results;

pub fn run(arguments: &Run) -> Result<()> {
    let Run { events, simulation, execution, output } = arguments;
    ensure!(output.as_deref() != Some(Path::new("-")), "stdout has the report; give -o a file");
    let session = execution.detail.config().start()?;
    let mut backend = Backend::open(execution.backend, &execution.resources)?;
    say!("backend: {}", backend.description);

    let header = || ["event", "channel"].map(String::from).into_iter().chain(channels::header());
    let mut results =
        output.as_deref().map(|path| Results::create(Some(path), header(), true)).transpose()?;
    let mut flagged = [(Hit::GAIN_SWITCH, 0), (Hit::SATURATED, 0), (Hit::FAILED, 0)];
    let keep = |number: u64, event: &Event, hits: &[Hit]| {
        for (flag, count) in &mut flagged {
            *count += hits.iter().filter(|hit| hit.has(*flag)).count();
        }
        let Some(results) = &mut results else { return Ok(()) };
        for ((channel, digi), hit) in event.channels.iter().zip(&event.digis).zip(hits) {
            let identity = [number.to_string(), channel.to_string()];
            results.add(identity.into_iter().chain(channels::cells(digi)), hit)?;
        }
        Ok(())
    };

    let generator = Generator::new(*simulation);
    let start = Instant::now();
    let report = pipeline::process(&mut backend, *events, |number| generator.event(number), keep)?;
    let seconds = start.elapsed().as_secs_f64();
    results.map(Results::finish).transpose()?;

    let [switched, saturated, failed] = flagged.map(|(_, count)| count);
    say!(
        "{} of {} in {seconds:.3} s",
        counted(*events as usize, "event"),
        counted(simulation.channels as usize, "channel")
    );
    say!(
        "{switched} channels switched gain, {saturated} saturated, and {failed} fits failed\n\n{report}"
    );
    drop(backend);
    Ok(session.finish()?)
}
