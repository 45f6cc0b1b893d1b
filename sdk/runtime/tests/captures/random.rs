//! Steps that need make no sense.

use proptest::prelude::*;
use tickscope_core::record::{ParentId, Record};
use tickscope_core::value::Fields;
use tickscope_core::{CallId, Nanos, SiteId, SpanId};

use crate::builder::Step::{self, Begin, End, Other};

/// Two descriptions, each of one operand with one dimension.
const OPERANDS: [&[u8]; 2] =
    [&[2, 1, 0, 0, 0, 0, 0, 0, 0, 1, 7, 0], &[2, 2, 0, 0, 0, 0, 0, 0, 0, 1, 7, 0]];

/// Any step, from few enough sites and ids that they often meet.
pub fn step(highest: SiteId) -> impl Strategy<Value = Step> {
    (0..40, 1..=highest.0, 1..4u64, 0..4u64).prop_map(|(choice, site, id, other)| {
        let (site, call, span, fields) = (SiteId(site), CallId(id), SpanId(id), Fields(&[0, 1]));
        Other(match choice {
            0..4 => return Begin(site),
            4..7 => return End,
            7 => Record::EndOf { later_begins: other },
            8 => Record::Fields { site, fields },
            9 => Record::ThreadExit,
            10 => Record::Marker { site, fields },
            11 => Record::Counter { site, fields },
            12 => Record::Poll { site, call, wake_delay: Nanos(other) },
            13 => Record::Setup { site, call },
            14 => Record::Pending,
            15 => Record::Ready,
            16 => Record::CallEnd { call, cancelled: other == 0 },
            17 => Record::SpanNew { site, span, parent: SpanId(other), fields },
            18 => Record::SpanEnter { site, span },
            19 => Record::SpanExit { span },
            20 => Record::SpanFollows { span, cause: SpanId(other) },
            21 => Record::TaskStart { site, call },
            22 => Record::TaskEnd { call },
            23 => Record::Level { site, change: other, fields },
            24 => Record::Flow { site, call, is_end: other > 1 },
            25 => Record::Allocated { count: id, bytes: other },
            26 => Record::Allocation { site, call, fields },
            27 => Record::Free { call },
            28..32 => {
                return Other(Record::Operands {
                    site,
                    is_output: choice > 29,
                    description: OPERANDS[id as usize % 2],
                });
            }
            32 => Record::SpanWoken { span },
            33 => Record::Parent { id: ParentId(id) },
            34 => Record::Adoption { parent: ParentId(id) },
            35 => Record::AdoptionEnd,
            36 => Record::SpanFields { span, fields },
            38 => Record::Freed { address: id, size: other, is_moving: site.0 > 2 },
            37 => Record::Moved { address: id, size: other },
            _ => Record::SpanClose { span },
        })
    })
}
