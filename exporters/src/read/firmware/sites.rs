//! The sites of one start, which are defined as they are first used.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::capture::{Keys, SiteDefinition};
use tickscope_core::firmware::SiteNumber;
use tickscope_core::firmware::site::Description;
use tickscope_core::{Kind, Nanos, SiteId, name};

use super::tracks::Tracks;
use crate::model::is_idle;

#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) id: SiteId,
    pub(super) kind: Kind,
    /// An operator's literal name.
    pub(super) first_key: Option<Arc<str>>,
    /// The most ticks that a call may take.
    pub(super) budget: Option<u64>,
    pub(super) is_idle: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Known {
    Site(Site),
    /// It is a copy that a framework made of another site, whose events say it all.
    Copy,
}

#[derive(Debug, Default)]
pub(super) struct Sites {
    known: FxHashMap<SiteNumber, Option<Known>>,
    /// By their crate and name, for the tasks of one function.
    tasks: FxHashMap<(String, String), Site>,
    /// The sites of tasks that their executor reports too.
    reported: FxHashSet<SiteNumber>,
    /// Whether any has a budget that cannot be checked without the clock's rate.
    pub(super) has_unchecked_budgets: bool,
}

impl Sites {
    /// `None` if the ELF has no such site.
    pub(super) fn get(&mut self, number: SiteNumber, tracks: &mut Tracks<'_>) -> Option<Known> {
        let define = || {
            let Tracks { firmware, out, .. } = tracks;
            let site = firmware.site(number)?;
            let (name, origin) = match site.is_function {
                true => firmware.function(number, &site),
                false => (site.name.to_owned(), String::new()),
            };
            if firmware.only_spawns(&site, &name) {
                return Some(Known::Copy);
            }
            let Description { kind, domain, module, file, line, keys, budget, .. } = site;
            let domain = if domain.is_empty() { name::crate_of(module) } else { domain };
            self.has_unchecked_budgets |= budget > Nanos::ZERO && firmware.rate.is_none();
            let ticks = |rate| {
                (u128::from(budget.0) * u128::from(rate) / 1_000_000_000)
                    .try_into()
                    .unwrap_or(u64::MAX)
            };
            let in_ticks = firmware.rate.filter(|_| budget > Nanos::ZERO).map(ticks);
            let (name, origin, budget) =
                (&*name, &*origin, in_ticks.map_or(Nanos::ZERO, |_| budget));
            Some(Known::Site(Site {
                id: out.located_site(SiteDefinition {
                    id: SiteId(0),
                    kind,
                    domain,
                    name,
                    origin,
                    file,
                    line,
                    keys,
                    budget,
                }),
                kind,
                first_key: Keys::next(&mut { keys }).filter(|_| kind == Kind::Op).map(Arc::from),
                budget: in_ticks,
                is_idle: is_idle(name),
            }))
        };
        self.known.entry(number).or_insert_with(define).clone()
    }

    /// Whether the polls of this site come from its executor too.
    pub(super) fn is_reported(&self, number: SiteNumber) -> bool {
        self.reported.contains(&number)
    }

    /// That of the task whose address ends in `low_bits`. If the task is profiled, it is the attribute's.
    pub(super) fn of_task(&mut self, low_bits: u32, tracks: &mut Tracks<'_>) -> Site {
        let (function, profiled) = tracks.firmware.task(low_bits);
        self.reported.extend(profiled);
        if let Some(Known::Site(site)) = profiled.and_then(|number| self.get(number, tracks)) {
            return site;
        }
        let define = |(domain, name): &(String, String)| {
            let id = tracks.out.site(Kind::Async, domain, name, &[]);
            Site { id, kind: Kind::Async, first_key: None, budget: None, is_idle: false }
        };
        self.tasks.entry(function).or_insert_with_key(define).clone()
    }
}
