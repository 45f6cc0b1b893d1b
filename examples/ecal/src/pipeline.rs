//! The event loop. A stream is a thread that takes one event at a time through every module.

use std::borrow::Borrow;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};

use crate::backend::Backend;
use crate::digi::Hit;
use crate::generate::Event;
use crate::report::{TimeReport, module};

/// Fits `events` events, and hands them to `output` in order.
pub fn process<E: Borrow<Event> + Send>(
    backend: &mut Backend,
    events: u64,
    source: impl Fn(u64) -> E + Sync,
    mut output: impl FnMut(u64, &Event, &[Hit]) -> Result<()>,
) -> Result<TimeReport> {
    let (streams, source) = (backend.streams.len(), &source);
    thread::scope(|threads| {
        let mut queues = Vec::new();
        for (first, stream) in backend.streams.iter_mut().enumerate() {
            let (done, queue) = mpsc::sync_channel(1);
            let work = move || {
                for number in (first as u64..events).step_by(streams) {
                    let mut report = TimeReport::default();
                    let fitted = {
                        tickscope::frame!("event");
                        let event = module!(report, "source", source(number));
                        stream
                            .fit(&event.borrow().digis, &mut report)
                            .map(|hits| (event, hits, report))
                    };
                    if done.send(fitted).is_err() {
                        break;
                    }
                }
            };
            let builder = thread::Builder::new().name(format!("stream {first}"));
            builder.spawn_scoped(threads, work).context("cannot start a stream")?;
            queues.push(queue);
        }

        let mut total = TimeReport::default();
        for (number, queue) in (0..events).zip(queues.iter().cycle()) {
            let (event, hits, report) = queue.recv()?.with_context(|| format!("event {number}"))?;
            total.merge(report);
            module!(total, "output", output(number, event.borrow(), &hits))?;
        }
        Ok(total)
    })
}
