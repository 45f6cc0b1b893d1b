//! Sums the time of each runner of a firmware, within the window.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::bytes::Reader;
use tickscope_core::capture::SiteDefinition;
use tickscope_core::capture::load::Entry;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos, SiteId, TrackId};

use super::clock::ClockMap;
use super::model::AnyModel;
use super::sites::{Sites, made_up_site};
use crate::model::{
    Drawn, Load, Marker, Overruns, Periods, Point, ProcessIndex, Runner, SiteIndex, TrackIndex,
    Usage, Window,
};

/// The cores of one process.
#[derive(Debug, Default)]
pub(crate) struct Cores {
    /// What has each core, and since when.
    running: BTreeMap<u32, (usize, Nanos)>,
    /// What each runner's latest run has had, if that began in the window.
    runs: Vec<Option<Nanos>>,
    overrun_site: Option<SiteIndex>,
}

impl Cores {
    /// Gives what has `core` its time up to `now`.
    fn charge(&mut self, core: u32, now: Nanos, window: Window, load: &mut Load) {
        let Some((runner, since)) = self.running.get_mut(&core) else { return };
        let (usage, now) = (&mut load.runners[*runner].1, now.max(*since));
        usage.time += window.nearest(now).minus(window.nearest(*since));
        if let Some(run) = &mut self.runs[*runner] {
            *run += now.minus(*since);
            usage.longest = usage.longest.max(*run);
        }
        *since = now;
    }

    fn switch(&mut self, runner: usize, now: Nanos, window: Window, load: &mut Load) -> Option<()> {
        let core = load.runners.get(runner)?.0.core;
        self.charge(core, now, window, load);
        self.running.insert(core, (runner, now));
        Some(())
    }

    fn draw_overrun(&mut self, name: &str, at: Point, model: &mut AnyModel<'_>) {
        let site = *self.overrun_site.get_or_insert_with(|| {
            let made_up = made_up_site(SiteId(0), Kind::Marker);
            model.catalog.define_site(&SiteDefinition {
                domain: "tickscope",
                name: "over budget",
                ..made_up
            })
        });
        let (message, scope) = (format!("over budget: {name}"), MarkerScope::Thread);
        let (message, fields) = (Some(&*message), Fields(&[]));
        model.draw(Drawn::Marker(&Marker {
            site,
            at,
            message,
            scope,
            is_counted: false,
            group: None,
            fields,
        }));
    }

    /// Takes a block. `None` if it is malformed, which leaves what came before the fault.
    pub(crate) fn take(
        &mut self,
        input: &mut Reader<'_>,
        process: ProcessIndex,
        (clock, sites): (&mut ClockMap, &mut Sites),
        track_of: impl Fn(TrackId) -> Option<TrackIndex>,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        let mut load =
            Arc::make_mut(&mut model.catalog[process].observed).load.take().unwrap_or_default();
        let window = model.catalog.window;
        let mut take_entry = |entry| {
            match entry {
                Entry::Runner { kind, core, site, context } => {
                    let site = (site.0 > 0).then(|| sites.get(site, &mut model.catalog));
                    let row = site.map(|site| model.catalog[site].row);
                    load.runners.push((
                        Runner { core, kind, context: context.into(), row },
                        Usage::default(),
                    ));
                    self.runs.push(None);
                }
                Entry::Resume { runner, at } => {
                    self.switch(runner as usize, clock.time(at), window, &mut load)?
                }
                Entry::Run { runner, at, period } => {
                    let (runner, now) = (runner as usize, clock.time(at));
                    self.switch(runner, now, window, &mut load)?;
                    self.runs[runner] = window.contains(now).then_some(Nanos::ZERO);
                    if window.contains(now) {
                        let before =
                            clock.time(tickscope_core::Ticks(at.0.saturating_sub(period.0)));
                        let periods = (period.0 > 0).then(|| Periods::of(now.minus(before)));
                        load.runners[runner].1 += Usage { runs: 1, periods, ..Usage::default() };
                    }
                }
                Entry::Overrun { site, track, start, end } => {
                    let (site, start) = (sites.get(site, &mut model.catalog), clock.time(start));
                    let (row, budget) = (model.catalog[site].row, model.catalog[site].budget);
                    let duration = clock.time(end).minus(start);
                    if window.contains(start) {
                        let overrun = Overruns {
                            count: 1,
                            excess: duration.minus(budget),
                            worst: (duration, start),
                        };
                        *load.overruns.entry(row).or_default() += overrun;
                    }
                    let at = Point { track: track_of(TrackId(track))?, time: start + budget };
                    self.draw_overrun(&model.catalog[row].name.clone(), at, model);
                }
                Entry::Until(time) => {
                    let now = clock.time(time);
                    for core in Vec::from_iter(self.running.keys().copied()) {
                        self.charge(core, now, window, &mut load);
                    }
                    model.catalog[process].end = model.catalog[process].end.max(now);
                }
                Entry::Note(text) => _ = model.health.unmet.insert(text.to_owned()),
            }
            Some(())
        };
        let mut result = Some(());
        while result.is_some() && !input.is_empty() {
            result = Entry::decode(input).and_then(&mut take_entry);
        }
        Arc::make_mut(&mut model.catalog[process].observed).load = Some(load);
        result
    }
}
