//! `budget = "5ms"`.

use syn::parse::ParseStream;
use syn::{Error, Ident, LitStr, Result, Token};

const UNITS: [(&str, f64); 7] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 60e9), ("h", 3600e9)];

#[derive(Clone)]
pub(crate) struct Budget {
    pub(crate) text: LitStr,
    pub(crate) nanos: u64,
}

fn nanos(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (_, size) = UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(unit.trim()))?;
    let nanos = (number.trim().parse::<f64>().ok()? * size).round();
    (nanos >= 1.0).then_some(nanos as u64)
}

impl Budget {
    /// Takes what follows the keyword.
    pub(crate) fn parse(input: ParseStream<'_>, keyword: &Ident) -> Result<Self> {
        const FORMS: &str =
            "expected a time above zero in ns, us, ms, s, min or h, as in `budget = \"5ms\"`";
        input.parse::<Token![=]>().map_err(|_| Error::new(keyword.span(), FORMS))?;
        let text: LitStr = input.parse().map_err(|error| Error::new(error.span(), FORMS))?;
        let nanos = nanos(&text.value()).ok_or_else(|| Error::new(text.span(), FORMS))?;
        Ok(Self { text, nanos })
    }
}
