//! Fixed names, and default names from the paths that `core::any::type_name` gives.

use core::fmt::{self, Write};

/// The domain of the row that takes the names made at run time past their limit.
pub const FOLDED_DOMAIN: &str = "tickscope";
/// That row's name.
pub const FOLDED_NAME: &str = "(names past the limit)";
/// The domain of the heap's and the devices' counters.
pub const DEVICE_DOMAIN: &str = "memory";
/// The domain of the pools' counters.
pub const POOL_DOMAIN: &str = "memory pools";

/// A function's path, and the `module_path!()` that it is in.
#[derive(Clone, Copy, Debug)]
pub struct FunctionPath<'a> {
    path: &'a str,
    module: &'a str,
}

/// The crate that a `module_path!()` is in.
pub fn crate_of(module: &str) -> &str {
    module.split_once("::").map_or(module, |(name, _)| name)
}

impl<'a> FunctionPath<'a> {
    /// The function that directly holds the item named `probe`.
    pub fn around(probe: &'a str, module: &'a str) -> Self {
        let mut path = probe.rsplit_once("::").map_or(probe, |(outer, _)| outer);
        while let Some(outer) = path.strip_suffix("::{{closure}}") {
            path = outer;
        }
        Self { path, module }
    }

    /// Writes `module::Type::function`, with no crate, trait or generic arguments.
    pub fn write_name(&self, out: &mut impl Write) -> fmt::Result {
        let mut separator = "";
        let mut rest = Some(self.path);
        let mut first = true;
        while let Some(path) = rest {
            let (segment, after) = split_outside_brackets(path, "::");
            rest = after;
            let is_first = core::mem::take(&mut first);
            if let Some(inner) = segment.strip_prefix('<').and_then(|s| s.strip_suffix('>')) {
                if let (true, Some((_, module))) = (is_first, self.module.split_once("::")) {
                    out.write_str(module)?;
                    separator = "::";
                }
                out.write_str(separator)?;
                write_bare_type(implementor(inner), out)?;
            } else if is_first
                || segment == "{{closure}}"
                || segment == "_"
                || segment.starts_with("__")
                    && after.is_some_and(|next| is_embassy_wrapper(segment, next))
            {
                continue;
            } else {
                out.write_str(separator)?;
                write_bare_type(without_embassy_affixes(segment), out)?;
            }
            separator = "::";
        }
        Ok(())
    }

    /// Writes the whole path, less this crate's name.
    pub fn write_origin(&self, out: &mut impl Write) -> fmt::Result {
        let own = crate_of(self.module);
        let mut rest = self.path;
        let mut at_path_start = true;
        while let Some(next) = rest.chars().next() {
            let after_crate = rest.strip_prefix(own).and_then(|after| after.strip_prefix("::"));
            if let (true, Some(after)) = (at_path_start, after_crate) {
                (rest, at_path_start) = (after, false);
                continue;
            }
            out.write_char(next)?;
            at_path_start = !(is_identifier(next) || next == ':');
            rest = &rest[next.len_utf8()..];
        }
        Ok(())
    }
}

/// Whether `outer` is the function in which Embassy's attribute has put a task's, which starts `path`.
fn is_embassy_wrapper(outer: &str, path: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.starts_with("_inner_function"))
}

/// The name that the user gave a function which Embassy's attributes have renamed.
fn without_embassy_affixes(name: &str) -> &str {
    let task = name.strip_prefix("__").and_then(|name| name.strip_suffix("_task_inner_function"));
    match task.unwrap_or(name) {
        "__embassy_main" => "main",
        name => name,
    }
}

/// The type in `Type as Trait`, `impl Trait for Type` or `impl Type`. A blanket impl has no type
/// worth showing, so it gives the trait.
fn implementor(qualified: &str) -> &str {
    let (implementor, implemented) = match qualified.strip_prefix("impl ") {
        Some(header) => match split_outside_brackets(header, " for ") {
            (implemented, Some(implementor)) => (implementor, Some(implemented)),
            (implementor, None) => (implementor, None),
        },
        None => split_outside_brackets(qualified, " as "),
    };
    implemented.filter(|_| implementor == "_").unwrap_or(implementor)
}

fn is_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// How a character changes the depth of angle brackets; the `>` of `->` does not.
fn bracket_step(previous: char, character: char) -> i32 {
    match character {
        '<' => 1,
        '>' if previous != '-' => -1,
        _ => 0,
    }
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    let (mut depth, mut previous) = (0, ' ');
    for (at, character) in text.char_indices() {
        if let (0, Some(after)) = (depth, text[at..].strip_prefix(separator)) {
            return (&text[..at], Some(after));
        }
        depth += bracket_step(previous, character);
        previous = character;
    }
    (text, None)
}

/// Writes a type without its modules and generic arguments.
fn write_bare_type(mut rest: &str, out: &mut impl Write) -> fmt::Result {
    let (mut depth, mut previous) = (0, ' ');
    while let Some(character) = rest.chars().next() {
        let word_len = rest.find(|next| !is_identifier(next)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_len.max(character.len_utf8()));
        let step = bracket_step(previous, character);
        let after_module = after.strip_prefix("::");
        if depth == 0 && step == 0 && after_module.is_none() {
            out.write_str(token)?;
        }
        depth += step;
        previous = character;
        rest = after_module.unwrap_or(after);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::String;

    use super::FunctionPath;

    #[test]
    fn names_keep_the_module_type_and_function() {
        for (probe, module, name) in [
            ("app::load::here", "app", "load"),
            ("app::io::load::{{closure}}::{{closure}}::here", "app::io", "io::load"),
            ("app::io::Reader<_, 3>::new::here", "app::io", "io::Reader::new"),
            ("<app::io::Reader<_> as core::fmt::Debug>::fmt::here", "app::io", "io::Reader::fmt"),
            ("app::ops::<impl app::io::Reader<u8>>::fast::here", "app::ops", "ops::Reader::fast"),
            ("app::<impl app::Size for alloc::vec::Vec<_>>::size::here", "app", "Vec::size"),
            ("<&[app::A] as app::Size>::size::here", "app", "&[A]::size"),
            ("<_ as app::Size>::size::here", "app", "Size::size"),
            ("<app::F<fn() -> u8> as app::Size>::size::inner::here", "app", "F::size::inner"),
            ("app::outer::{{closure}}::inner::here", "app", "outer::inner"),
            (
                "app::io::__blink_task::__blink_task_inner_function::{{closure}}::here",
                "app::io",
                "io::blink",
            ),
            (
                "app::____embassy_main_task::____embassy_main_task_inner_function::here",
                "app",
                "main",
            ),
        ] {
            let mut written = String::new();
            FunctionPath::around(probe, module).write_name(&mut written).unwrap();
            assert_eq!(written, name);
        }
    }

    #[test]
    fn origins_lose_only_their_own_crate() {
        let mut written = String::new();
        let probe = "<app::app::A as other::app::From<myapp::B>>::from::here";
        FunctionPath::around(probe, "app::app").write_origin(&mut written).unwrap();
        assert_eq!(written, "<app::A as other::app::From<myapp::B>>::from");
    }
}
