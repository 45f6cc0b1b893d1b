//! Stands in for `observe` on systems that do not tell a process why its threads wait.

use std::time::Duration;

use tickscope_core::bytes::{MAX_VARINT, Writer};
use tickscope_core::capture::observation::{Observation, Sources};
use tickscope_core::choices::Observing;
use tickscope_core::{Nanos, TrackId};

const REMARK: &str = "waits and samples need Linux on x86-64 or AArch64";

pub(crate) fn note_own_thread() {}

pub(crate) struct Gauge;

impl Gauge {
    pub(crate) const NONE: Self = Self;

    pub(crate) fn before_entry(&mut self, _threshold: u64) {}
}

pub(crate) struct Observer {
    has_remarked: bool,
}

impl Observer {
    pub(crate) fn start(_: Observing, _origin: Nanos) -> Self {
        Self { has_remarked: false }
    }

    pub(crate) fn remark(&self) -> &str {
        REMARK
    }

    pub(crate) fn gauge_threshold(&self) -> Option<u64> {
        None
    }

    pub(crate) fn patience(&self) -> Duration {
        Duration::MAX
    }

    pub(crate) fn look(&mut self) {}

    pub(crate) fn name_track(&mut self, _thread_id: u32, _: TrackId) {}

    pub(crate) fn report(&mut self, _is_paused: bool) -> (Nanos, Vec<u8>) {
        if std::mem::replace(&mut self.has_remarked, true) {
            return (Nanos::ZERO, Vec::new());
        }
        let observation = Observation::Sources(Sources::default(), REMARK);
        let (mut body, mut length) = (vec![0; observation.max_len()], [0; MAX_VARINT]);
        let (mut body, mut length) = (Writer::new(&mut body), Writer::new(&mut length));
        observation.encode(&mut body);
        length.varint(body.position() as u64);
        (Nanos::ZERO, [length.into_written(), body.into_written()].concat())
    }
}
