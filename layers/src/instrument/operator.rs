//! What `op!` calls. An operator is a scope with a record of its inputs and one of its output.

use std::borrow::Borrow;

use tickscope_core::operator::{self, MAX_OPERAND_LEN, Operand, key};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{Fields, MAX_TEXT, Number, Value};

use crate::buffer::Admission;
use crate::instrument::perf;
use crate::instrument::scope::{Guard, no_scope, scope};
use crate::record::site::{Site, State};
use crate::record::{self, FieldWriter};

/// The inputs of one record leave room for the longest name and the figures.
const MAX_INPUT_BYTES: usize = MAX_FIELD_BYTES - MAX_TEXT - 2 * MAX_OPERAND_LEN;

/// A running operator.
#[derive(Debug)]
pub struct Operator {
    site: &'static Site,
    counts: perf::Started,
    scope: Guard,
}

/// Adds inputs while they fit; true if there may be more.
#[inline(always)]
fn add_inputs(
    writer: &mut FieldWriter<'_>,
    inputs: &mut impl Iterator<Item: Borrow<Operand>>,
) -> bool {
    let mut is_full = false;
    writer.bytes().locally(|out| {
        is_full = loop {
            if out.position() > MAX_INPUT_BYTES || out.room() < 2 * MAX_OPERAND_LEN {
                break true;
            }
            let Some(input) = inputs.next() else { break false };
            input.borrow().encode(out);
        };
        operator::end_operands(out);
    });
    is_full
}

impl Operator {
    /// An operator that records nothing, for a site that is off.
    #[inline(always)]
    pub fn skipped(site: &'static Site) -> Self {
        Self { site, counts: perf::Started::NONE, scope: no_scope() }
    }

    /// Begins an operator of an enabled site. Describing it is not part of its time.
    #[inline(never)]
    pub fn begin(
        site: &'static Site,
        [name, bytes, flops]: [Value<'_>; 3],
        inputs: impl IntoIterator<Item: Borrow<Operand>>,
    ) -> Self {
        let (mut inputs, mut has_more) = (inputs.into_iter(), false);
        let describe = |writer: &mut FieldWriter<'_>| {
            has_more = add_inputs(writer, &mut inputs);
            writer.add(key::NAME, name);
            writer.add(key::BYTES, bytes);
            writer.add(key::FLOPS, flops);
        };
        let running = record::with_fields(describe, |description| {
            let (counts, is_output) = (perf::start(), false);
            let first = |site| Record::Operands { site, is_output, description: description.0 };
            if let Some(token) = record::begin_before(site, first) {
                return Self { site, counts, scope: Guard::new(token) };
            }
            let running = Self { site, counts, scope: scope(site) };
            record(site, &running.scope, false, description);
            running
        });
        while has_more {
            record::with_fields(
                |writer| has_more = add_inputs(writer, &mut inputs),
                |description| record(site, &running.scope, false, description),
            );
        }
        running
    }

    /// Whether its output is worth describing.
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.scope.is_recorded()
    }

    /// Ends it. One that is dropped instead, as by `?`, has no output.
    #[inline(never)]
    pub fn end(mut self, output: Option<Operand>) {
        let counts = &self.counts;
        let describe = |writer: &mut FieldWriter<'_>| {
            writer.bytes().locally(|out| {
                if let Some(output) = &output {
                    output.encode(out);
                }
                operator::end_operands(out);
            });
            counts.add_since(writer);
            let address = || output.as_ref().map(|output| output.identities().0);
            if let Some(missed) = record::watch_output(address) {
                writer.add(key::MISSED_FREES, Value::Number(Number::Unsigned(missed)));
            }
        };
        record::with_fields(describe, |description| {
            let last =
                |site| Record::Operands { site, is_output: true, description: description.0 };
            if !matches!(self.site.state(), State::On(site) if self.scope.end_after(last(site))) {
                record(self.site, &self.scope, true, description);
            }
        });
    }
}

#[inline(never)]
fn record(site: &'static Site, scope: &Guard, is_output: bool, description: Fields<'_>) {
    // A pause turns the site off, but what has begun is still recorded whole.
    let id = match site.state() {
        State::On(id) => Some(id),
        _ => crate::record::registry::running().and_then(|session| site.defined_in(session)),
    };
    if let Some(site) = id.filter(|_| scope.is_recorded()) {
        record::amend(
            Record::Operands { site, is_output, description: description.0 },
            Admission::Closing,
        );
    }
}
