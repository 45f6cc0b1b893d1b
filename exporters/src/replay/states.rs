//! Draws the waits of a thread under its scopes. Where there is none, it ran.

use rustc_hash::FxHashMap;
use tickscope_core::capture::observation::{Blocker, Wait};
use tickscope_core::capture::{Keys, SiteDefinition};
use tickscope_core::value::{Fields, Stored};
use tickscope_core::{Kind, Nanos, SiteId};

use super::model::AnyModel;
use super::sites::made_up_site;
use crate::model::{Ending, Point, Shape, SiteIndex, Slice, TrackIndex, push_field};
use crate::text::reason::InWords;

#[derive(Debug, Default)]
pub(super) struct States {
    sites: FxHashMap<String, SiteIndex>,
    /// The end of the latest that was drawn on each track.
    ends: FxHashMap<TrackIndex, Nanos>,
}

impl States {
    /// Draws `wait` at `depth`, between the two entries around it.
    pub(super) fn draw(
        &mut self,
        wait: &Wait,
        track: TrackIndex,
        depth: usize,
        [before, after]: [Nanos; 2],
        model: &mut AnyModel<'_>,
    ) {
        if !model.sink.wants().states {
            return;
        }
        let blocked = match wait.reason.blocker {
            Blocker::Unknown => "blocked".to_owned(),
            _ => format!("blocked in {}", InWords(wait.reason)),
        };
        let mut fields = Vec::new();
        if wait.reason.blocker == Blocker::Lock {
            push_field(0, Stored::Text(&format!("{:#x}", wait.reason.detail)), &mut fields);
        }
        let mut end = wait.start;
        for (name, length) in [
            (&*blocked, wait.blocked),
            ("preempted", wait.preempted),
            ("not observed", wait.unknown),
        ] {
            let drawn = self.ends.entry(track).or_default();
            let (start, fields) =
                (end.max(before.max(*drawn) + Nanos(1)), std::mem::take(&mut fields));
            end += length;
            let duration = end.min(after.minus(Nanos(1))).minus(start);
            if duration == Nanos::ZERO {
                continue;
            }
            *drawn = start + duration;
            let site = *self.sites.entry(name.to_owned()).or_insert_with(|| {
                let keys = Keys(if fields.is_empty() { b"" } else { b"\x07address" });
                let site = SiteDefinition {
                    domain: "thread state",
                    name,
                    keys,
                    ..made_up_site(SiteId(0), Kind::Echo)
                };
                model.catalog.define_site(&site)
            });
            let (start, shape) =
                (Point { track, time: start }, Shape::Scope { depth: depth as u32 });
            let slice = Slice {
                site,
                start,
                duration,
                shape,
                ending: Ending::Finished,
                fields: Fields(&fields),
            };
            model.sink.slice(&model.catalog, &slice);
        }
    }
}
