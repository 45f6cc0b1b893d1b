//! How long each call may take.

use std::str::FromStr;

use tickscope_core::Nanos;
use tickscope_core::filter::Filter;
#[cfg(feature = "outputs")]
use tickscope_exporters::model::{Catalog, Site};
use tickscope_exporters::text::quantity::{or_off, parse_duration};

/// The forms that [`Budgets`] takes.
const BUDGET_FORMS: &str =
    "a time such as 5ms, or comma-separated rules such as app/frame=16ms,db=50ms,db/backup=off";

/// A list of `GLOB=TIME`, where the last match wins over a site's own budget; a time alone is for
/// every site that is left with none.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "outputs"), allow(dead_code, reason = "the setting is only checked"))]
pub struct Budgets {
    rules: Vec<(String, Option<Nanos>)>,
    fallback: Option<Nanos>,
}

impl FromStr for Budgets {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut budgets = Self::default();
        for rule in text.split(',').map(str::trim).filter(|rule| !rule.is_empty()) {
            let (glob, time) = rule
                .rsplit_once('=')
                .map_or((None, rule), |(glob, time)| (Some(glob.trim()), time));
            let time = or_off(time, parse_duration).ok_or(BUDGET_FORMS)?;
            match glob {
                None => budgets.fallback = time,
                Some(glob)
                    if glob.is_empty()
                        || glob.starts_with('-')
                        || !Filter(glob).is_well_formed() =>
                {
                    return Err(BUDGET_FORMS);
                }
                Some(glob) => budgets.rules.push((glob.to_owned(), time)),
            }
        }
        Ok(budgets)
    }
}

#[cfg(feature = "outputs")]
impl Budgets {
    /// The globs that match no row of `catalog`.
    pub(crate) fn unmatched<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a str> {
        let globs = self.rules.iter().map(|(glob, _)| glob.as_str());
        globs.filter(|glob| {
            !catalog.rows().iter().any(|row| Filter::applies(glob, &row.domain, &row.name))
        })
    }

    pub(crate) fn of(&self, site: &Site, catalog: &Catalog) -> Option<Nanos> {
        let row = &catalog[site.row];
        match self.rules.iter().rfind(|(glob, _)| Filter(glob).keeps(&row.domain, &row.name)) {
            Some((_, time)) => *time,
            None => Some(site.budget).filter(|own| *own > Nanos::ZERO).or(self.fallback),
        }
    }
}
