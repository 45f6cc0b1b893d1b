//! What `op!` calls. An operator is a scope with a record of its inputs and one of its output.

use std::borrow::Borrow;

use tickscope_core::SiteId;
use tickscope_core::bytes::{ShortRoom, ShortWriter};
use tickscope_core::operator::{self, MAX_OPERAND_LEN, Operand, key};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{self, Fields, MAX_TEXT, Number, Value};

use crate::buffer::{Admission, as_bytes};
use crate::instrument::perf;
use crate::instrument::scope::{Guard, no_scope, scope};
use crate::record::site::{Site, State};
use crate::record::{self, FieldWriter, Payload, Token};

/// The inputs of one record leave room for the longest name and the figures.
const MAX_INPUT_BYTES: usize = MAX_FIELD_BYTES - MAX_TEXT - 2 * MAX_OPERAND_LEN;

/// A running operator.
#[derive(Debug)]
pub struct Operator {
    site: &'static Site,
    counts: perf::Started,
    scope: Guard,
}

/// An operator's inputs: a list, or any other iterator, which may run the program's code.
pub trait Inputs: Iterator<Item: Borrow<Operand>> {
    /// All of them, if they are a list.
    #[inline(always)]
    fn as_list(&self) -> Option<&[Operand]> {
        None
    }
}

impl Inputs for std::slice::Iter<'_, Operand> {
    #[inline(always)]
    fn as_list(&self) -> Option<&[Operand]> {
        Some(self.as_slice())
    }
}

impl<I: Iterator, F: FnMut(I::Item) -> Operand> Inputs for std::iter::Map<I, F> {}

const fn operands(site: SiteId, is_output: bool, description: &[u8]) -> Record<'_> {
    Record::Operands { site, is_output, description }
}

/// Writes a description to `room`, if it is short and needs no formatting.
#[inline(always)]
fn describe_in_place(
    operands: &[Operand],
    fields: Option<&[Value<'_>]>,
    room: &mut [u64],
) -> Option<Payload> {
    #[inline(never)]
    fn add(fields: &[Value<'_>], room: &mut ShortRoom, start: usize) -> Option<usize> {
        value::encode_plain(fields, room, start)
    }
    let room = as_bytes(room)?;
    let mut out = ShortWriter::new(room);
    operator::encode_short(operands, &mut out)?;
    let len = out.position();
    Some(Payload {
        numbers: 0,
        field_len: fields.map_or(Some(len), |fields| add(fields, room, len))?,
    })
}

/// Begins an operator whose description is short and needs no formatting, in one pass.
#[inline(never)]
fn begin_in_place(
    site: &'static Site,
    fields: Option<&[Value<'_>; 3]>,
    inputs: &[Operand],
) -> Option<Token> {
    const { assert!(key::NAME == 0 && key::BYTES == 1 && key::FLOPS == 2) };
    let describe =
        |room: &mut [u64]| describe_in_place(inputs, fields.map(|fields| &fields[..]), room);
    record::begin_in_place(site, operands(SiteId(0), false, &[]), describe)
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
    #[inline(always)]
    pub fn begin(site: &'static Site, fields: [Value<'_>; 3], inputs: impl Inputs) -> Self {
        let list = inputs.as_list().filter(|_| !perf::is_counting());
        let given = Some(&fields)
            .filter(|fields| !matches!(fields, [Value::Absent, Value::Absent, Value::Absent]));
        match list.and_then(|inputs| begin_in_place(site, given, inputs)) {
            Some(token) => Self { site, counts: perf::Started::NONE, scope: Guard::new(token) },
            None => Self::begin_any(site, &fields, inputs),
        }
    }

    #[inline(never)]
    fn begin_any(
        site: &'static Site,
        &[name, bytes, flops]: &[Value<'_>; 3],
        mut inputs: impl Inputs,
    ) -> Self {
        let mut has_more = false;
        let describe = |writer: &mut FieldWriter<'_>| {
            has_more = add_inputs(writer, &mut inputs);
            writer.add(key::NAME, name);
            writer.add(key::BYTES, bytes);
            writer.add(key::FLOPS, flops);
        };
        let running = record::with_fields(describe, |description| {
            let (counts, first) = (perf::start(), |site| operands(site, false, description.0));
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
        let missed = record::watch_output(|| output.as_ref().map(|output| output.identities().0));
        let describe = |room: &mut [u64]| {
            let mut fields;
            let fields = match missed {
                Some(missed) => {
                    fields = [Value::Absent; key::MISSED_FREES + 1];
                    fields[key::MISSED_FREES] = Value::Number(Number::Unsigned(missed));
                    Some(&fields[..])
                }
                None => None,
            };
            describe_in_place(output.as_slice(), fields, room)
        };
        let (site, like) = (self.site, operands(SiteId(0), true, &[]));
        let end = |token| record::end_in_place((site, token), like, describe).is_some();
        if !(self.counts.is_empty() && self.scope.end_by(end)) {
            self.end_any(&output, missed);
        }
    }

    #[inline(never)]
    fn end_any(mut self, output: &Option<Operand>, missed: Option<u64>) {
        let counts = &self.counts;
        let describe = |writer: &mut FieldWriter<'_>| {
            writer.bytes().locally(|out| {
                if let Some(output) = &output {
                    output.encode(out);
                }
                operator::end_operands(out);
            });
            counts.add_since(writer);
            if let Some(missed) = missed {
                writer.add(key::MISSED_FREES, Value::Number(Number::Unsigned(missed)));
            }
        };
        record::with_fields(describe, |description| {
            let end = |token| {
                self.site.id().is_some_and(|site| {
                    record::end_after(token, operands(site, true, description.0))
                })
            };
            if !self.scope.end_by(end) {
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
        record::amend(operands(site, is_output, description.0), Admission::Closing);
    }
}
