//! What is matched between runs.

use std::fmt;
use std::sync::Arc;

use tickscope_core::Kind;

/// A shorter hexadecimal number is more likely a code or a size than an address.
const MIN_ADDRESS_DIGITS: usize = 6;

/// A row, or one group of its calls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) domain: Arc<str>,
    pub(crate) name: Arc<str>,
    /// Never `Async`: a function that becomes async is still the same row.
    pub(crate) kind: Kind,
    /// The fields that select the group, such as `route=/a`; `None` for the whole row.
    pub(crate) group: Option<Arc<str>>,
}

impl Key {
    pub(super) fn of_row(domain: Arc<str>, name: Arc<str>, kind: Kind) -> Self {
        let kind = if kind == Kind::Async { Kind::Scope } else { kind };
        Self { domain, name, kind, group: None }
    }

    /// The key with `0x…` for each address, if it has any.
    pub(super) fn without_addresses(&self) -> Option<Self> {
        let (name, group) = (masked(&self.name), self.group.as_deref().and_then(masked));
        (name.is_some() || group.is_some()).then(|| Self {
            name: name.unwrap_or_else(|| self.name.clone()),
            group: group.or_else(|| self.group.clone()),
            ..self.clone()
        })
    }
}

/// `name`, or `name{route=/a}`.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        self.group.iter().try_for_each(|group| write!(out, "{{{group}}}"))
    }
}

fn masked(text: &str) -> Option<Arc<str>> {
    let (mut out, mut copied) = (String::new(), 0);
    for (start, prefix) in text.match_indices("0x") {
        let digits_start = start + prefix.len();
        let digits = text[digits_start..].bytes().take_while(u8::is_ascii_hexdigit).count();
        // In `640x480000`, the `x` multiplies.
        let is_product = text[..start].ends_with(|before: char| before.is_ascii_digit());
        if digits >= MIN_ADDRESS_DIGITS && !is_product {
            out.extend([&text[copied..digits_start], "…"]);
            copied = digits_start + digits;
        }
    }
    (copied > 0).then(|| (out + &text[copied..]).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_addresses_are_masked() {
        for (name, expected) in [
            ("<method of object at 0x7f00aa10>", Some("<method of object at 0x…>")),
            ("é0x00007FF6A1B2C3D4→0xdeadbeef", Some("é0x…→0x…")),
            ("opcode 0x1f", None),
            ("gemm_640x480000", None),
            ("0x", None),
        ] {
            assert_eq!(masked(name).as_deref(), expected);
        }
    }

    #[test]
    fn a_group_is_shown_and_masked_with_its_row() {
        let row = Key::of_row("app".into(), "poll".into(), Kind::Async);
        let group = Key { group: Some("task=0x55aa00ff".into()), ..row.clone() };
        assert_eq!(row.without_addresses(), None);
        assert_eq!(group.without_addresses().unwrap().to_string(), "poll{task=0x…}");
    }

    proptest! {
        #[test]
        fn the_address_makes_no_difference(
            around in proptest::array::uniform2("[0xaf9é ]{0,20}"),
            addresses in proptest::array::uniform2(0x10_0000..u64::MAX),
        ) {
            let [one, other] = addresses.map(|at| masked(&format!("{} {at:#x} {}", around[0], around[1])));
            prop_assert!(one.is_some());
            prop_assert_eq!(one, other);
        }
    }
}
