//! Operators in a checkpoint. Who wrote what is left out, so no edge leads across one.

use tickscope_core::operator::Operand;

use super::{EventCount, FrameId, Input, Operator, OperatorId, Piece, Waiting};
use crate::checkpoint::{Loader, Saved, Saver, saved};
use crate::model::Model;

saved!(FrameId { process, row, number });
saved!(Input { identity, shape } .. { source: None });
saved!(EventCount { name, count, bytes_each, summed_rate });
saved!(Piece { frame, is_nested, name, inputs, output, bytes, flops, events, unread as count } .. { arrows: Vec::new() });
saved!(Operator {
    row, name, frame, start as moment, end as moment, tracks, inputs, output, bytes, flops, events,
} .. { id: OperatorId::default() });
saved!(Waiting { operator, call });

/// Its first identity, how many it covers, and its shape.
impl Saved for Operand {
    fn save(&self, out: &mut Saver) {
        out.put(&self.identities());
        out.put_list(self.shape().iter());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let (id, extent, shape): (_, _, Vec<_>) = input.take()?;
        Some(Self::covering(id, extent, &shape))
    }
}

impl<S> Model<S> {
    /// Those that may still get pieces, and a list of the recent frames with their starts.
    pub(crate) fn save_operators(&self, out: &mut Saver) {
        out.put(&self.operators.waiting);
        out.put(&self.operators.recent_frames.len());
        self.operators
            .recent_frames
            .iter()
            .for_each(|(frame, start, _)| out.put(&(*frame, *start)));
    }

    pub(crate) fn load_operators(&mut self, input: &mut Loader<'_>) -> Option<()> {
        let operators = &mut self.operators;
        for mut waiting in input.take::<Vec<Waiting>>()?.into_iter().take(super::OPEN_OPERATORS) {
            waiting.operator.id = operators.next_id;
            operators.next_id.0 += 1;
            operators.waiting.push_back(waiting);
        }
        for _ in 0..input.take::<usize>()? {
            operators.frame_started(input.take()?, input.take_moment()?);
        }
        Some(())
    }
}
