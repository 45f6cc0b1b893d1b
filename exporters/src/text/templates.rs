//! Shortening C++ and Rust names whose template arguments fill a screen.

use std::collections::{BTreeMap, BTreeSet};

/// Longer names are shortened.
const MAX_LEN: usize = 64;
/// Words that say nothing about what a type does.
const FILLER: [&str; 2] = ["anonymous", "namespace"];

/// A piece of a name, and whether it is inside the brackets of arguments.
type Token<'a> = (&'a str, bool);

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Words and single other characters. Only a bracket that follows a word or arguments starts arguments,
/// so `<T as Trait>::f` and `(anonymous namespace)` stay. Empty if the name has no template arguments.
fn tokens(name: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut depth, mut is_templated) = (Vec::new(), name, 0, false);
    while let Some(first) = rest.chars().next() {
        let word_len = rest.find(|character| !is_in_word(character)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_len.max(first.len_utf8()));
        let before = &name[..name.len() - rest.len()];
        let follows_name = before.ends_with(|last| is_in_word(last) || last == '>');
        let is_inside = depth > 0;
        match first {
            '<' | '(' if is_inside || follows_name => depth += 1,
            '>' | ')' if is_inside && !before.ends_with('-') => depth -= 1,
            _ => {}
        }
        is_templated |= first == '<' && depth > 0;
        tokens.push((token, is_inside && depth > 0));
        rest = after;
    }
    if is_templated && depth == 0 { tokens } else { Vec::new() }
}

/// The name with `…` for each run of arguments, but for the tokens at the places `kept`.
fn elided(tokens: &[Token<'_>], kept: &[usize]) -> String {
    let mut name = String::new();
    for (place, (token, is_argument)) in tokens.iter().enumerate() {
        if !is_argument || kept.contains(&place) {
            name += token;
        } else if !name.ends_with('…') {
            name.push('…');
        }
    }
    name
}

/// A shorter form of each long name that has template arguments, by its full form. Of the arguments, only
/// those stay that tell it from another name.
pub(crate) fn short_forms<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, String> {
    let long: BTreeSet<_> = names.filter(|name| name.len() > MAX_LEN).collect();
    shortened(&Vec::from_iter(long))
}

/// Each of `names` must come once.
fn shortened<'a>(names: &[&'a str]) -> BTreeMap<&'a str, String> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (name, tokens) in names.iter().map(|name| (*name, tokens(name))) {
        if !tokens.is_empty() {
            alike.entry(elided(&tokens, &[])).or_default().push((name, tokens, Vec::new()));
        }
    }
    let mut full_forms = BTreeMap::<_, Vec<_>>::new();
    for mut family in alike.into_values() {
        // Each range of the family agrees up to a place. Split it at the first token where it does not.
        family.sort_unstable();
        let mut ranges = vec![(0..family.len(), 0)];
        while let Some((range, from)) = ranges.pop() {
            let (mut start, members) = (range.start, &mut family[range]);
            let differs = |place: &usize| {
                members.iter().any(|one| one.1.get(*place) != members[0].1.get(*place))
            };
            let Some(place) = (from..=members[0].1.len()).find(differs) else { continue };
            for branch in members.chunk_by_mut(|one, other| one.1.get(place) == other.1.get(place))
            {
                for (_, tokens, kept) in branch.iter_mut() {
                    // A bracket or a comma alone tells a reader nothing, so the next word stays too.
                    let is_word = |(token, _): &Token<'_>| {
                        token.starts_with(is_in_word) && !FILLER.contains(token)
                    };
                    let word = tokens.iter().skip(place).position(is_word).unwrap_or(0);
                    kept.extend([place, place + word]);
                }
                ranges.push((start..start + branch.len(), place + 1));
                start += branch.len();
            }
        }
        for (name, tokens, kept) in family {
            full_forms.entry(elided(&tokens, &kept)).or_default().push(name);
        }
    }
    // Two may still look the same, if they keep the same words from different places.
    let unique = full_forms.into_iter().filter(|(_, names)| names.len() == 1);
    unique.map(|(short, names)| (names[0], short)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_arguments_that_differ_stay() {
        let names = [
            "<T as Debug>::fmt",
            "a < b",
            "void at::kernel<4, at::Add<double>, Array<char*, 3> >(int, at::Add<double>)",
            "void at::kernel<4, at::Add<float>, Array<char*, 3> >(int, at::Add<float>)",
            "void at::kernel<4, at::Mul<float>, Array<char*, 3> >(int, at::Mul<float>)",
            "void (anonymous namespace)::softmax<float, 8>(float*)",
        ];
        let short = shortened(&names);
        assert_eq!(
            names.map(|name| short.get(name).map(String::as_str)),
            [
                None,
                None,
                Some("void at::kernel<…Add…double…>(…)"),
                Some("void at::kernel<…Add…float…>(…)"),
                Some("void at::kernel<…Mul…>(…)"),
                Some("void (anonymous namespace)::softmax<…>(…)"),
            ]
        );
    }

    proptest! {
        #[test]
        fn names_stay_distinct(names in proptest::collection::btree_set("f<[ab,<>()]{0,6}>", 0..40)) {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let short = shortened(&names);
            let shown: BTreeSet<_> =
                names.iter().map(|name| short.get(name).map_or(*name, String::as_str)).collect();
            prop_assert_eq!(shown.len(), names.len());
        }
    }
}
