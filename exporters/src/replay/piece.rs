//! One thread's part of an operator, from its records.

use std::fmt::Write;

use tickscope_core::Nanos;
use tickscope_core::bytes::Writer;
use tickscope_core::operator::{self, Operand, key};
use tickscope_core::value::{MAX_TEXT, Number, Stored, Value};

use super::last_writers::{self, LastWriter, LastWriters};
use crate::checkpoint::schema;
use crate::model::{EventCount, FrameId, Input, NestId, Restoring, Saving, checked_count};
use crate::text::quantity::{Exact, Shape};

#[derive(Debug, Default)]
pub(super) struct Piece {
    pub(super) frame: Option<FrameId>,
    /// It is inside another operator of its thread.
    pub(super) is_nested: bool,
    /// That operator's piece, and whether it is of the same frame.
    pub(super) within: Option<(NestId, bool)>,
    /// Given once an operator begins inside it.
    pub(super) nest: Option<NestId>,
    pub(super) missed_frees: Option<u64>,
    pub(super) name: String,
    pub(super) inputs: Vec<Input>,
    pub(super) arrows: Vec<LastWriter>,
    pub(super) output: Option<Operand>,
    pub(super) bytes: Option<u64>,
    pub(super) flops: Option<u64>,
    pub(super) events: Vec<EventCount>,
    /// Events whose counter could not be read.
    pub(super) unread: u64,
}

impl Piece {
    /// Adds what a record says; `None` if it is malformed.
    pub(super) fn describe(
        &mut self,
        is_output: bool,
        description: &[u8],
        writers: &LastWriters,
    ) -> Option<()> {
        let fields = operator::decode(description, |operand| {
            if is_output {
                self.output = Some(operand);
                return;
            }
            let writer = writers.latest(&last_writers::range_of(&operand));
            self.arrows.extend(writer);
            let ((identity, extent), shape) = (operand.identities(), operand.shape().into());
            self.inputs.push(Input {
                identity,
                extent,
                shape,
                source: writer.map(|writer| writer.id),
            });
        })?;
        let mut event = None;
        for (key, value) in fields {
            // A cast takes what is negative or no number to zero.
            let number = match value {
                Stored::Number(Number::Unsigned(number)) => Some(number),
                Stored::Number(number) => Some(number.to_f64() as u64),
                _ => None,
            };
            match (key, value) {
                (key::NAME, Stored::Text(name)) => name.clone_into(&mut self.name),
                (key::NAME, Stored::Number(number)) => self.name = Exact(number).to_string(),
                (key::BYTES, _) => self.bytes = number,
                (key::FLOPS, _) => self.flops = number,
                (key::MISSED_FREES, _) => self.missed_frees = number,
                (key::EVENT, Stored::Text(name)) => {
                    (event, self.unread) = (Some(name), self.unread + 1)
                }
                (key::EVENT_COUNT, _) => {
                    let (name, count) = (event.take()?.to_owned(), number?);
                    self.events.push(EventCount {
                        name,
                        count,
                        bytes_each: None,
                        summed_rate: 0.0,
                    });
                    self.unread -= 1;
                }
                (key::EVENT_BYTES, _) if event.is_none() => {
                    self.events.last_mut()?.bytes_each = number
                }
                _ => {}
            }
        }
        Some(())
    }

    pub(super) fn note_duration(&mut self, duration: Nanos) {
        for event in self.events.iter_mut().filter(|_| duration > Nanos::ZERO) {
            event.summed_rate = event.count as f64 * 1e9 / duration.0 as f64;
        }
    }

    /// A field list with the keys that the catalog gives an operator's site.
    pub(super) fn slice_fields(&self) -> Vec<u8> {
        let (mut inputs, mut events) = (String::new(), String::new());
        let comma = |list: &String| if list.is_empty() { "" } else { ", " };
        for input in &self.inputs {
            _ = write!(inputs, "{}{}", comma(&inputs), Shape(&input.shape));
        }
        for event in &self.events {
            _ = write!(events, "{}{} {}", comma(&events), event.count, event.name);
        }
        let output =
            self.output.map(|output| Shape(output.shape()).to_string()).unwrap_or_default();
        let texts = [&self.name, &inputs, &output, &events];
        let mut buffer =
            vec![0; texts.iter().map(|text| text.len().min(MAX_TEXT)).sum::<usize>() + 128];
        let mut out = Writer::new(&mut buffer);
        let [name, inputs, output, events] =
            texts.map(|text| if text.is_empty() { Value::Absent } else { Value::Text(text) });
        let [bytes, flops] = [self.bytes, self.flops].map(|figure| {
            figure.map_or(Value::Absent, |figure| Value::Number(Number::Unsigned(figure)))
        });
        for (key, value) in [name, inputs, output, bytes, flops, events].iter().enumerate() {
            value.encode(key, &mut out);
        }
        let len = out.position();
        buffer.truncate(len);
        buffer
    }
}

fn saved_operand(identity: u64, extent: u64, shape: &[usize]) -> schema::Operand {
    schema::Operand { identity, extent, shape: shape.iter().map(|size| *size as u64).collect() }
}

fn shape_of(saved: &schema::Operand) -> Box<[usize]> {
    saved.shape.iter().map(|size| *size as usize).collect()
}

/// Who wrote each input is left out, so no edge leads across a checkpoint. So is what only graphs use,
/// since they have no operator that began before it.
impl Piece {
    pub(super) fn saved(&self, saving: &Saving) -> schema::Operator {
        let frame = |FrameId { row, number, .. }| schema::Frame {
            row: saving.row(row),
            number,
            ..Default::default()
        };
        let output = |output: Operand| {
            saved_operand(output.identities().0, output.identities().1, output.shape())
        };
        let event = |EventCount { name, count, bytes_each, summed_rate }| schema::EventCount {
            name,
            count,
            bytes_each,
            summed_rate,
        };
        schema::Operator {
            frame: self.frame.map(frame),
            is_nested: self.is_nested,
            name: self.name.clone(),
            inputs: self
                .inputs
                .iter()
                .map(|input| saved_operand(input.identity, input.extent, &input.shape))
                .collect(),
            output: self.output.map(output),
            bytes: self.bytes,
            flops: self.flops,
            events: self.events.iter().cloned().map(event).collect(),
            unread_events: self.unread,
            ..Default::default()
        }
    }

    pub(super) fn restored(saved: schema::Operator, restoring: &Restoring) -> Option<Self> {
        let schema::Operator { is_nested, name, bytes, flops, .. } = saved;
        let mut piece = Self {
            is_nested,
            name,
            bytes,
            flops,
            unread: checked_count(saved.unread_events),
            ..Self::default()
        };
        if let Some(schema::Frame { row, number, .. }) = saved.frame {
            piece.frame =
                Some(FrameId { process: restoring.process, row: restoring.row(row)?, number });
        }
        piece.output = saved
            .output
            .map(|output| Operand::covering(output.identity, output.extent, &shape_of(&output)));
        for input in saved.inputs.items() {
            let input = input?;
            piece.inputs.push(Input {
                identity: input.identity,
                extent: input.extent.max(1),
                shape: shape_of(&input),
                source: None,
            });
        }
        for event in saved.events.items() {
            let schema::EventCount { name, count, bytes_each, summed_rate } = event?;
            piece.events.push(EventCount { name, count, bytes_each, summed_rate });
        }
        Some(piece)
    }
}
