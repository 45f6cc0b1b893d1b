//! Choosing the automatic sites that are called so often that recording them distorts the run.
//!
//! Their calls draw on a token bucket, which time refills. When it is empty, the most called sites go, until the
//! rest fit. Durations are not needed: calls that come this often on one thread must be short. The counting is
//! done by the collector, so the hot path pays nothing.

use std::cmp::Reverse;
use std::num::NonZero;

use tickscope_core::pool::{Entry, Word};
use tickscope_core::record::Record;
use tickscope_core::{CallId, Name, Nanos, SiteId, TrackId};

use crate::record::site::{self, SessionId, Site};

/// Automatic sites may take one part in this many of each busy thread's time.
const PARTS_OF_TIME: u64 = 100;
/// A site that uses less than one part in this many of that budget is never the one to go.
const PARTS_OF_BUDGET: u64 = 64;
/// Rates over less time than this are mostly chance.
const MIN_WINDOW: Nanos = Nanos(2_000_000);
/// A thread counts as busy once a run of it has this many words.
const BUSY_WORDS: usize = 256;
const POLL: Record<'_> = Record::Poll { site: SiteId(0), call: CallId(0), wake_delay: Nanos::ZERO };

#[derive(Clone, Copy, Default)]
struct Watched {
    /// Present if it may be throttled.
    site: Option<&'static Site>,
    /// Its calls and polls in this window.
    calls: u64,
}

pub(crate) struct Throttle {
    /// How many calls the bucket holds when it is full; `None` if nothing is to be throttled.
    capacity: Option<u64>,
    tokens: u64,
    scope_cost: Nanos,
    /// By id.
    sites: Vec<Watched>,
    has_automatic_sites: bool,
    window_start: Nanos,
    /// The busy threads of this window. More than there are cores cannot all have been running.
    busy: Vec<TrackId>,
    cores: Option<usize>,
}

impl Throttle {
    pub(crate) fn new(capacity: Option<u64>, scope_cost: Nanos) -> Self {
        Self {
            capacity,
            tokens: capacity.unwrap_or(0),
            scope_cost,
            sites: Vec::new(),
            has_automatic_sites: false,
            window_start: Nanos::ZERO,
            busy: Vec::new(),
            cores: None,
        }
    }

    /// Finds the automatic sites among those that `session` has defined, up to `highest`.
    pub(super) fn learn_sites(&mut self, session: SessionId, highest: SiteId) {
        let len = highest.0 as usize + 1;
        if self.capacity.is_none() || len <= self.sites.len() {
            return;
        }
        self.sites.resize(len, Watched::default());
        for site in site::reached() {
            if matches!(site.info.name, Name::Automatic(_, added) if added.may_be_throttled)
                && let Some(id) = site.defined_in(session)
                && let Some(watched) = self.sites.get_mut(id.0 as usize)
            {
                (watched.site, self.has_automatic_sites) = (Some(site), true);
            }
        }
    }

    /// Counts the calls and polls that begin in a run of `track`.
    pub(super) fn count(&mut self, track: TrackId, mut words: &[u64]) {
        if !self.has_automatic_sites {
            return;
        }
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        if words.len() >= BUSY_WORDS
            && self.busy.len() < *self.cores.get_or_insert_with(cores)
            && !self.busy.contains(&track)
        {
            self.busy.push(track);
        }
        let poll = POLL.parts().code;
        while let [first, rest @ ..] = words {
            let entry = Word(*first).entry();
            let id = match entry {
                Entry::Begin(id) => id.0 as usize,
                Entry::Record { code, .. } if code == poll => {
                    rest.first().map_or(0, |id| *id as usize)
                }
                // No site has this id.
                _ => 0,
            };
            if let Some(watched) = self.sites.get_mut(id) {
                watched.calls += 1;
            }
            words = words.get(entry.words()..).unwrap_or_default();
        }
    }

    /// Ends the window if it is long enough, and gives the sites to switch off.
    pub(super) fn choose(&mut self, now: Nanos) -> Vec<(SiteId, &'static Site)> {
        let window = now.minus(self.window_start);
        if !self.has_automatic_sites || window < MIN_WINDOW {
            return Vec::new();
        }
        let threads = self.busy.len().max(1) as u64;
        let budget = window.0 / PARTS_OF_TIME * threads / self.scope_cost.0.max(1);
        self.window_start = now;
        self.busy.clear();
        let take = |(id, watched): (u32, &mut Watched)| {
            let calls = std::mem::take(&mut watched.calls);
            // The last calls of a site that has just been switched off are no reason to take others.
            Some((calls, SiteId(id), watched.site.filter(|site| calls > 0 && !site.is_off())?))
        };
        let mut called: Vec<_> = (0..).zip(&mut self.sites).filter_map(take).collect();
        let mut calls: u64 = called.iter().map(|(calls, ..)| calls).sum();
        let left = self.tokens.saturating_add(budget).checked_sub(calls);
        self.tokens = left.min(self.capacity).unwrap_or(0);
        if left.is_some() {
            return Vec::new();
        }
        called.sort_unstable_by_key(|(calls, ..)| Reverse(*calls));
        let must_go = |(own, ..): &(u64, _, _)| {
            let is_over_budget = calls > budget;
            calls -= own;
            is_over_budget && *own > budget / PARTS_OF_BUDGET
        };
        called.into_iter().take_while(must_go).map(|(_, id, site)| (id, site)).collect()
    }
}

#[cfg(test)]
mod tests {
    use tickscope_core::{Kind, SiteInfo};

    use super::*;

    /// The ids that go after a window with these calls of the sites 1, 2 and so on.
    fn chosen(throttle: &mut Throttle, window: Nanos, calls: &[usize]) -> Vec<u32> {
        static SITE: Site = Site::new(SiteInfo {
            kind: Kind::Scope,
            name: Name::Given("site"),
            domain: None,
            module: "",
            file: "",
            line: 0,
            keys: &[],
            budget: Nanos::ZERO,
        });
        throttle.sites.resize(calls.len() + 1, Watched { site: Some(&SITE), calls: 0 });
        (throttle.sites[0].site, throttle.has_automatic_sites) = (None, true);
        for (id, calls) in (1..).zip(calls) {
            let call = [Entry::Begin(SiteId(id)), Entry::End].map(|entry| Word::new(entry, 0).0);
            throttle.count(TrackId(1), &call.repeat(*calls));
        }
        throttle.choose(throttle.window_start + window).iter().map(|(id, _)| id.0).collect()
    }

    #[test]
    fn only_the_most_called_sites_go_and_only_after_a_burst() {
        // That leaves a budget of 1,000 calls in each window.
        let (mut throttle, window) =
            (Throttle::new(Some(5000), Nanos(100)), Nanos(100_000 * PARTS_OF_TIME));
        for _ in 0..20 {
            assert_eq!(chosen(&mut throttle, window, &[900, 90, 10]), []);
        }
        assert_eq!(chosen(&mut throttle, window, &[900, 4000, 10]), []);
        assert_eq!(chosen(&mut throttle, window, &[900, 4000, 10]), [2]);
        assert_eq!(chosen(&mut throttle, window, &[1200, 0, 1100]), [1, 3]);
    }
}
