//! A stack to and from a checkpoint.

use std::cell::RefCell;

use tickscope_core::{CallId, Nanos, SpanId};

use super::{Adoption, Key, Open, Rare, Stack, Times};
use crate::checkpoint::schema;
use crate::model::{CallCauses, Restoring, Saving, checked_count, pairs, saved_group};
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
        let Times { duration, own: self_time, total, intervals, .. } = rare.earlier;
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
            earlier: schema::Times { duration, self_time, total, intervals },
            passed_up: rare.passed_up,
            group: saved_group(rare.group),
            in_group: rare.in_group,
            is_entry: rare.is_entry,
            crosses_own_row: rare.crosses_own_row,
            displaced: rare.displaced.map(|path| path.saved()),
            inner_entries: self.inner_entries,
            first_start: rare.first_start,
            causes: self.causes().map(CallCauses::saved),
        }
    }

    pub(in crate::replay) fn restored(saved: schema::Open, restoring: &Restoring) -> Option<Self> {
        let schema::Times { duration, self_time: own, total, intervals } = saved.earlier;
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
            earlier: Times { duration, own, total, intervals, overlap: Nanos::ZERO },
            passed_up: saved.passed_up,
            first_start: saved.first_start.map(|start| restoring.moment(start)),
            is_entry: saved.is_entry,
            group: restoring.group(saved.group),
            in_group: saved.in_group,
            crosses_own_row: saved.crosses_own_row,
            displaced: saved.displaced.and_then(|path| restoring.path(path)),
            causes: saved
                .causes
                .map(|causes| CallCauses::restored(&causes, restoring.offset).into()),
            // Only firmware has interrupts, and it makes no checkpoints.
            ..Rare::default()
        };
        let is_usual = rare.fields.is_empty()
            && (rare.frame, rare.reentries, rare.piece.borrow().is_none()) == (None, 0, true)
            && [rare.wake_delay, duration, rare.passed_up] == [Nanos::ZERO; 3]
            && (rare.first_start, rare.group, rare.displaced) == (None, None, None)
            && !(rare.is_entry || saved.overhangs || rare.causes.is_some());
        Some(Self {
            key: Key::restored(&saved.key),
            site: restoring.site(saved.site)?,
            row: restoring.row(saved.row)?,
            start: restoring.moment(saved.start),
            outer: saved.outer,
            overhangs: saved.overhangs,
            path: restoring.path(saved.path)?,
            id: 0,
            parent: 0,
            children: saved.children,
            children_end: restoring.moment(saved.children_end),
            credit_before: saved.credit_before,
            inner_entries: checked_count(saved.inner_entries),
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
        for &Adoption { depth, path, children_before } in &self.adoptions {
            out.adoptions.push(schema::Adoption {
                depth: depth as u64,
                path: path.saved(),
                children_before,
            });
        }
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
        for adoption in saved.adoptions.items() {
            let schema::Adoption { depth, path, children_before } = adoption?;
            let (depth, path) = (depth.try_into().ok()?, restoring.path(path)?);
            self.adoptions.push(Adoption { depth, path, children_before });
        }
        for &[row, time] in pairs(&saved.credits) {
            *self.credit.of(restoring.row(row)?) = Nanos(time);
        }
        Some(())
    }
}
