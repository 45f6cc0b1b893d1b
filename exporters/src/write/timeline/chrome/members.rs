//! The `"pid":…,"tid":…` of each lane.

use crate::model::Catalog;
use crate::write::json::Json;
use crate::write::timeline::lanes::{Lane, Lanes};

#[derive(Debug, Default)]
pub(super) struct Members {
    pub(super) lanes: Lanes,
    latest: Option<Lane>,
    latest_text: Vec<u8>,
}

impl Members {
    /// What puts an event on `lane`. A new lane is first named in `out`.
    #[inline]
    pub(super) fn of(&mut self, catalog: &Catalog, lane: Lane, out: &mut Vec<u8>) -> &[u8] {
        if self.latest.replace(lane) != Some(lane) {
            let (pid, tid, name) = self.lanes.identify(catalog, lane);
            self.latest_text.clear();
            self.latest_text
                .raw(r#""pid":"#)
                .integer(pid.into())
                .raw(r#","tid":"#)
                .integer(tid.into());
            if let Some(name) = name {
                out.raw(",\n").raw(r#"{"ph":"M","name":"thread_name","#).extend(&self.latest_text);
                let (Lane::Thread(track, _) | Lane::Frames(track, _)) = lane;
                out.raw(r#","tickscope":{"track":"#).integer(track.position() as u64);
                out.key("id").integer(catalog[track].thread_id.into());
                out.key("name").string(&catalog[track].name);
                out.raw(r#"},"args":{"name":"#).string(&name).raw("}}");
            }
        }
        &self.latest_text
    }
}
