//! A stack to and from a checkpoint.

use std::cell::RefCell;

use tickscope_core::{CallId, Nanos, SpanId};

use super::{Key, Open, Rare, Stack, Times};
use crate::checkpoint::schema;
use crate::model::{Restoring, Saving, pairs};
use crate::replay::piece::Piece;

impl Key {
    pub(in crate::replay) fn saved(self) -> schema::Key {
        let (sort, id) = match self {
            Self::Scope(serial) => (0, serial),
            Self::Poll(call) => (1, call.0),
            Self::Span(span) => (2, span.0),
        };
        schema::Key { sort, id }
    }

    pub(in crate::replay) fn restored(saved: &schema::Key) -> Self {
        match saved.sort {
            0 => Self::Scope(saved.id),
            1 => Self::Poll(CallId(saved.id)),
            _ => Self::Span(SpanId(saved.id)),
        }
    }
}

impl Open {
    pub(in crate::replay) fn saved(&self, saving: &Saving) -> schema::Open {
        let usual = Rare::default();
        let rare = self.rare.as_deref().unwrap_or(&usual);
        let Times { duration, own: self_time, total } = rare.earlier;
        schema::Open {
            key: self.key.saved(),
            site: self.site.position() as u64,
            row: saving.row(self.row),
            start: self.start,
            outer: self.outer,
            overhangs: self.overhangs,
            path: self.path.saved(),
            children: self.children,
            children_end: self.children_end,
            credit_before: self.credit_before,
            fields: rare.fields.clone(),
            frame: rare.frame,
            operator: rare.piece.borrow().as_ref().map(|piece| piece.saved(saving)),
            wake_delay: rare.wake_delay,
            reentries: rare.reentries.into(),
            earlier: schema::Times { duration, self_time, total },
            passed_up: rare.passed_up,
        }
    }

    pub(in crate::replay) fn restored(saved: schema::Open, restoring: &Restoring) -> Option<Self> {
        let schema::Times { duration, self_time: own, total } = saved.earlier;
        let piece = match saved.operator {
            Some(operator) => Some(Piece::restored(operator, restoring)?.into()),
            None => None,
        };
        let rare = Rare {
            fields: saved.fields,
            frame: saved.frame,
            piece: RefCell::new(piece),
            wake_delay: saved.wake_delay,
            reentries: saved.reentries.try_into().ok()?,
            earlier: Times { duration, own, total },
            passed_up: saved.passed_up,
        };
        let is_usual = rare.fields.is_empty()
            && (rare.frame, rare.reentries, rare.piece.borrow().is_none()) == (None, 0, true)
            && [rare.wake_delay, duration, rare.passed_up] == [Nanos::ZERO; 3];
        Some(Self {
            key: Key::restored(&saved.key),
            site: restoring.site(saved.site)?,
            row: restoring.row(saved.row)?,
            start: restoring.moment(saved.start),
            outer: saved.outer,
            overhangs: saved.overhangs,
            path: restoring.path(saved.path)?,
            children: saved.children,
            children_end: restoring.moment(saved.children_end),
            credit_before: saved.credit_before,
            rare: (!is_usual).then(|| rare.into()),
        })
    }
}

impl Stack {
    /// Only the credits of rows that are open matter, so only those are saved.
    pub(in crate::replay) fn save(&self, saving: &Saving, out: &mut schema::Thread) {
        for open in &self.open {
            out.open.push(open.saved(saving));
            let credit = self
                .credit
                .first_rows
                .get(open.row.position())
                .or(self.credit.other_rows.get(&open.row));
            out.credits.extend([saving.row(open.row), credit.map_or(0, |time| time.0)]);
        }
        self.parked.values().for_each(|open| out.parked.push(open.saved(saving)));
    }

    pub(in crate::replay) fn restore(
        &mut self,
        saved: &schema::Thread,
        restoring: &Restoring,
    ) -> Option<()> {
        for open in saved.open.items() {
            self.open.push(Open::restored(open?, restoring)?);
        }
        self.overhanging = self.open.iter().filter(|open| open.overhangs).count();
        for open in saved.parked.items() {
            let open = Open::restored(open?, restoring)?;
            self.parked.insert(open.key, open);
        }
        for &[row, time] in pairs(&saved.credits) {
            *self.credit.of(restoring.row(row)?) = Nanos(time);
        }
        Some(())
    }
}
