//! How long each call, and each poll, may take.

use std::str::FromStr;

use tickscope_core::Nanos;
use tickscope_core::filter::Filter;
#[cfg(feature = "outputs")]
use tickscope_exporters::model::{Arguments, Catalog, Plain, Site};
use tickscope_exporters::text::quantity::{or_off, parse_duration};

/// The forms that [`Budgets`] takes.
const BUDGET_FORMS: &str = "a time such as 5ms, or comma-separated rules such as \
                            app/frame=16ms,db/backup=off,web/request{route=/a}=50ms,app=poll:1ms";

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "outputs"), allow(dead_code, reason = "the setting is only checked"))]
struct Rule {
    /// As the user wrote it, up to the time.
    text: String,
    /// Over the domain and the name.
    glob: String,
    /// Each field that a call must have, with a glob over its value.
    fields: Vec<(String, String)>,
    is_for_polls: bool,
    time: Option<Nanos>,
}

/// A list of `GLOB=TIME`, where the last match wins over a site's own budget; a time alone is for
/// every site that is left with none. `GLOB{FIELD=GLOB}` names a group, and `poll:TIME` is for one poll.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "outputs"), allow(dead_code, reason = "the setting is only checked"))]
pub struct Budgets {
    rules: Vec<Rule>,
    /// For calls, and for polls.
    fallbacks: [Option<Nanos>; 2],
}

/// The parts of `text` between the commas that are outside braces.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let is_separator = move |character| {
        depth =
            (depth + usize::from(character == '{')).saturating_sub(usize::from(character == '}'));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}

impl Rule {
    fn new(text: &str, is_for_polls: bool, time: Option<Nanos>) -> Option<Self> {
        // Braces with no `=` inside are part of a name, as in `{{closure}}`.
        let group = text
            .strip_suffix('}')
            .and_then(|rest| rest.split_at_checked(rest[..rest.find('=')?].rfind('{')?));
        let (glob, fields) = group.map_or((text, ""), |(glob, fields)| (glob.trim(), &fields[1..]));
        let field = |item: &str| {
            item.split_once('=')
                .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
        };
        let fields = items(fields).map(field).collect::<Option<_>>()?;
        let is_glob = !glob.is_empty() && !glob.starts_with('-') && Filter(glob).is_well_formed();
        is_glob.then(|| Self {
            text: text.to_owned(),
            glob: glob.to_owned(),
            fields,
            is_for_polls,
            time,
        })
    }
}

impl FromStr for Budgets {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut budgets = Self::default();
        for rule in items(text) {
            let (calls, time) = rule
                .rsplit_once('=')
                .map_or((None, rule), |(calls, time)| (Some(calls.trim()), time));
            let for_polls = time.trim().strip_prefix("poll:");
            let time = or_off(for_polls.unwrap_or(time), parse_duration).ok_or(BUDGET_FORMS)?;
            match calls {
                None => budgets.fallbacks[usize::from(for_polls.is_some())] = time,
                Some(calls) => budgets
                    .rules
                    .push(Rule::new(calls, for_polls.is_some(), time).ok_or(BUDGET_FORMS)?),
            }
        }
        Ok(budgets)
    }
}

#[cfg(feature = "outputs")]
impl Rule {
    fn covers(&self, site: &Site, catalog: &Catalog) -> bool {
        let row = &catalog[site.row];
        Filter::applies(&self.glob, &row.domain, &row.name)
            && self.fields.iter().all(|(key, _)| site.keys.contains(key))
    }

    fn takes(&self, arguments: Arguments<'_>) -> bool {
        self.fields.iter().all(|(wanted, glob)| {
            let value = arguments.iter().filter(|(key, _)| key == wanted).last();
            value.is_some_and(|(_, value)| Filter::matches(glob, &Plain(value).to_string()))
        })
    }
}

/// The budget of one site's calls, or of its polls.
#[cfg(feature = "outputs")]
#[derive(Debug)]
pub(crate) struct SiteBudget {
    /// Nothing this short can be over it, whatever its fields.
    pub(crate) least: Nanos,
    /// For the calls that no rule for a group takes.
    usual: Option<Nanos>,
    /// The places of those rules, the last first.
    group_rules: Box<[usize]>,
}

#[cfg(feature = "outputs")]
impl Budgets {
    /// The rules that match no site of `catalog`.
    pub(crate) fn unmatched<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a str> {
        let is_unmatched =
            |rule: &&Rule| !catalog.sites().iter().any(|site| rule.covers(site, catalog));
        self.rules.iter().filter(is_unmatched).map(|rule| rule.text.as_str())
    }

    pub(crate) fn of_site(&self, site: &Site, is_for_polls: bool, catalog: &Catalog) -> SiteBudget {
        let own = Some(site.budget).filter(|own| *own > Nanos::ZERO && !is_for_polls);
        // Tokio's blocking tasks, among them its workers, are meant to have one long poll.
        let may_block = is_for_polls && &*catalog[site.row].domain == "tokio::task::blocking";
        let fallback = self.fallbacks[usize::from(is_for_polls)].filter(|_| !may_block);
        let (mut usual, mut group_rules) = (own.or(fallback), Vec::new());
        for (place, rule) in self.rules.iter().enumerate().rev() {
            if rule.is_for_polls != is_for_polls || !rule.covers(site, catalog) {
                continue;
            }
            if rule.fields.is_empty() {
                usual = rule.time;
                break;
            }
            group_rules.push(place);
        }
        let all = group_rules.iter().filter_map(|place| self.rules[*place].time).chain(usual);
        SiteBudget {
            least: all.min().unwrap_or(Nanos(u64::MAX)),
            usual,
            group_rules: group_rules.into(),
        }
    }

    /// The budget of the call, or the poll, that has these fields.
    pub(crate) fn of_call(&self, site: &SiteBudget, arguments: Arguments<'_>) -> Option<Nanos> {
        let mut rules = site.group_rules.iter().map(|place| &self.rules[*place]);
        rules.find(|rule| rule.takes(arguments)).map_or(site.usual, |rule| rule.time)
    }
}
