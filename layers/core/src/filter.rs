//! Choosing sites by domain and name.

/// A comma-separated list of globs over `domain` or `domain/name`.
///
/// `*` matches any text and `?` one character. A glob for the domain `a` also covers `a::b`. A `-` in
/// front leaves out what the glob matches, and the last match wins. What no glob matches is kept
/// only if the list is empty or starts with `-`.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'a>(pub &'a str);

impl<'a> Filter<'a> {
    /// Each rule: a glob, with any `-` in front.
    pub fn rules(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0.split(',').map(str::trim).filter(|rule| !rule.is_empty())
    }

    /// Whether no rule lacks its domain or its name, as `-` and `io/` do.
    pub fn is_well_formed(self) -> bool {
        let mut globs = self.rules().map(glob_of);
        globs.all(|glob| !(glob.is_empty() || glob.starts_with('/') || glob.ends_with('/')))
    }

    /// Whether one rule matches the site.
    pub fn applies(rule: &str, domain: &str, name: &str) -> bool {
        let covers = |glob: &str| {
            let mut parents = domain.match_indices("::").map(|(at, _)| &domain[..at]);
            matches(glob, domain) || parents.any(|parent| matches(glob, parent))
        };
        let glob = glob_of(rule);
        // A domain may itself hold a slash, so any slash may be the one that separates.
        covers(glob)
            || glob
                .match_indices('/')
                .any(|(at, _)| covers(&glob[..at]) && matches(&glob[at + 1..], name))
    }

    /// Whether one glob matches the whole of `text`.
    pub fn matches(glob: &str, text: &str) -> bool {
        matches(glob, text)
    }

    /// Whether the site is kept.
    pub fn keeps(self, domain: &str, name: &str) -> bool {
        match self.rules().rfind(|rule| Self::applies(rule, domain, name)) {
            Some(rule) => !rule.starts_with('-'),
            None => self.keeps_unmatched(),
        }
    }

    /// Whether any site of `domain` might be kept, whatever its name.
    pub fn may_keep_some_of(self, domain: &str) -> bool {
        let is_of_domain = |rule: &str| {
            let glob = glob_of(rule);
            let mut domains = glob.match_indices('/').map(|(at, _)| &glob[..at]).chain([glob]);
            domains.any(|glob| Self::applies(glob, domain, ""))
        };
        let drops_all = |rule: &str| Self::applies(rule, domain, "");
        let decides =
            |rule: &&str| if rule.starts_with('-') { drops_all(rule) } else { is_of_domain(rule) };
        self.rules().rfind(decides).map_or(self.keeps_unmatched(), |rule| !rule.starts_with('-'))
    }

    fn keeps_unmatched(self) -> bool {
        self.rules().next().is_none_or(|first| first.starts_with('-'))
    }
}

fn glob_of(rule: &str) -> &str {
    rule.strip_prefix('-').map_or(rule, str::trim)
}

/// Written here because it runs where allocation is not allowed, such as inside an allocator.
fn matches(glob: &str, text: &str) -> bool {
    let (mut glob, mut text) = (glob.chars(), text.chars());
    let mut last_star = None;
    loop {
        match (glob.next(), text.clone().next()) {
            (None, None) => return true,
            (Some('*'), _) => last_star = Some((glob.clone(), text.clone())),
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {
                text.next();
            }
            _ => {
                // Let the latest star take one more character, and try again from there.
                let Some((after_star, taken)) = &mut last_star else { return false };
                if taken.next().is_none() {
                    return false;
                }
                (glob, text) = (after_star.clone(), taken.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Filter;

    #[test]
    fn a_domain_is_given_up_only_if_no_name_in_it_is_kept() {
        let kept = ["", "-app", "-gpu/spin", "gpu/spin", "-gpu,gpu/s*", "-*,g*/x", "app,*"];
        for filter in kept.into_iter().chain(["-gpu", "app", "app/gpu", "gpu/spin,-gpu/*", "-*"]) {
            assert_eq!(Filter(filter).may_keep_some_of("gpu"), kept.contains(&filter), "{filter}");
        }
    }

    #[test]
    fn the_last_matching_rule_wins() {
        for (filter, domain, name, kept) in [
            ("", "app", "load", true),
            ("app", "app", "load", true),
            ("app", "apple", "load", false),
            ("app*", "apple", "load", true),
            ("-noisy", "app", "load", true),
            ("-noisy", "noisy", "load", false),
            ("app, -app/lo*", "app", "load", false),
            ("-app/lo*, app", "app", "load", true),
            ("-app, app/load", "app", "load", true),
            ("-app, app/load", "app", "save", false),
            ("*/*::new", "app", "Solver::new", true),
            ("*/*::new", "app", "Solver::renew", false),
            ("web/GET /?", "web", "GET /é", true),
            ("-hyper", "hyper::proto", "read", false),
            ("a/b/c", "a/b", "c", true),
        ] {
            assert_eq!(Filter(filter).keeps(domain, name), kept, "{filter} on {domain}/{name}");
        }
    }

    #[test]
    fn rules_need_a_domain_and_a_name() {
        assert!(Filter("a, -b/c,").is_well_formed());
        for filter in ["-", "a,/b", "a/"] {
            assert!(!Filter(filter).is_well_formed(), "{filter}");
        }
    }
}
