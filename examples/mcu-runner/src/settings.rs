//! Keys and their values, from the user first and from targets after.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

/// A setting or a feature that something takes.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// Its name.
    pub key: &'static str,
    /// Its value unless it is given; empty for none.
    pub default: &'static str,
    /// What it means.
    pub about: &'static str,
}

impl Setting {
    /// A setting, in the order of its fields.
    pub const fn new(key: &'static str, default: &'static str, about: &'static str) -> Self {
        Self { key, default, about }
    }

    /// A switch that is off unless it is given.
    pub const fn feature(key: &'static str, about: &'static str) -> Self {
        Self::new(key, "false", about)
    }
}

/// Values by key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Gives `key` a value, in place of any that it had.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// Gives `key` a value, unless it has one.
    pub fn suggest(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.entry(key.into()).or_insert_with(|| value.into());
    }

    /// Every key and its value, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of `key`, unless that is empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The value of `key`, if it has one.
    ///
    /// # Errors
    ///
    /// If it is no `T`.
    pub fn optional<T: FromStr<Err: fmt::Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|error| anyhow!("`{key}={text}`: {error}"));
        self.text(key).map(parse).transpose()
    }

    /// The value of `key`.
    ///
    /// # Errors
    ///
    /// If it has none, or that is no `T`.
    pub fn get<T: FromStr<Err: fmt::Display>>(&self, key: &str) -> Result<T> {
        self.optional(key)?.with_context(|| format!("give a value with `--config {key}=VALUE`"))
    }

    /// Whether the switch `key` is on.
    ///
    /// # Errors
    ///
    /// If it is neither on nor off.
    pub fn is_on(&self, key: &str) -> Result<bool> {
        let text = self.text(key).unwrap_or("false");
        tickscope_exporters::text::quantity::parse_switch(text)
            .with_context(|| format!("`{key}={text}`: expected true or false"))
    }

    /// The `NAME=VALUE` words of `key`.
    ///
    /// # Errors
    ///
    /// If one is of another form.
    pub fn variables(&self, key: &str) -> Result<Vec<(String, String)>> {
        let split = |word: &String| {
            let pair = word.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) =
                pair.with_context(|| format!("`{key}`: `{word}` is not NAME=VALUE"))?;
            Ok((name.to_owned(), value.to_owned()))
        };
        self.words(key)?.iter().map(split).collect()
    }

    /// The words of `key`, split as a shell would.
    ///
    /// # Errors
    ///
    /// If a quotation is not closed.
    pub fn words(&self, key: &str) -> Result<Vec<String>> {
        let text = self.text(key).unwrap_or_default();
        shlex::split(text).with_context(|| format!("`{key}={text}`: a quotation is not closed"))
    }
}

/// A clock's rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hertz(pub NonZeroU64);

impl Hertz {
    /// Cycles per second.
    pub const fn get(self) -> u64 {
        self.0.get()
    }
}

impl FromStr for Hertz {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = tickscope_exporters::text::quantity::parse_rate(text).and_then(NonZeroU64::new);
        rate.map(Self).ok_or("expected a rate such as 100e6 or 64MHz")
    }
}
