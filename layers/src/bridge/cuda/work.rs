//! How work is named and described, whichever way it was timed.

use tickscope_core::bytes::Writer;
use tickscope_core::gpu::Activity;
use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Number, Value};
use tickscope_core::{Kind, Nanos, SiteId};

use crate::buffer::Admission;
use crate::instrument::handles::Device;
use crate::record;
use crate::record::names;
use crate::record::site::Site;
use crate::record::site::template;

pub(super) const GPU_DOMAIN: &str = "gpu";
pub(super) const HOST_DOMAIN: &str = "cuda";
const KEYS: [&str; 5] = ["grid", "block", "bytes", "gb_per_s", "pageable"];

/// What nvprof calls a copy, by CUPTI's number for its direction.
pub const COPY_NAMES: [&str; 11] = [
    "[CUDA memcpy]",
    "[CUDA memcpy HtoD]",
    "[CUDA memcpy DtoH]",
    "[CUDA memcpy HtoA]",
    "[CUDA memcpy AtoH]",
    "[CUDA memcpy AtoA]",
    "[CUDA memcpy AtoD]",
    "[CUDA memcpy DtoA]",
    "[CUDA memcpy DtoD]",
    "[CUDA memcpy HtoH]",
    "[CUDA memcpy PtoP]",
];
/// What nvprof calls a fill.
pub const MEMSET_NAME: &str = "[CUDA memset]";

/// What is known of a piece of work beside its name.
#[derive(Clone, Copy, Debug)]
pub enum Detail {
    /// Nothing.
    None,
    /// A kernel's grid, then its block.
    Kernel([[u32; 3]; 2]),
    /// The size of a copy or a fill.
    Bytes(u64),
    /// The size of a copy from or to pageable memory.
    PageableBytes(u64),
}

impl Detail {
    pub(super) fn with_fields<R>(self, duration: Nanos, then: impl FnOnce(Fields<'_>) -> R) -> R {
        let mut buffer = [0; 128];
        let mut out = Writer::new(&mut buffer);
        match self {
            Self::None => {}
            Self::Kernel(shapes) => {
                for (key, [x, y, z]) in shapes.into_iter().enumerate() {
                    Value::Display(&format_args!("{x}x{y}x{z}")).encode(key, &mut out);
                }
            }
            Self::Bytes(bytes) | Self::PageableBytes(bytes) => {
                Value::Number(Number::Unsigned(bytes)).encode(2, &mut out);
                if duration > Nanos::ZERO {
                    Value::Number(Number::Float(bytes as f64 / duration.0 as f64))
                        .encode(3, &mut out);
                }
                if matches!(self, Self::PageableBytes(_)) {
                    Value::Bool(true).encode(4, &mut out);
                }
            }
        }
        then(Fields(out.into_written()))
    }
}

/// The site of work on a stream.
pub(super) fn gpu_site(name: &str) -> &'static Site {
    names::site_named(&template(Kind::Gpu, &KEYS), Some(GPU_DOMAIN), name)
}

/// The site of something that the host does to a GPU.
pub(super) fn host_site(kind: Kind, name: &str) -> &'static Site {
    names::site_named(&template(kind, &[]), Some(HOST_DOMAIN), name)
}

/// Records an activity of a site that is defined, whether or not it is on now. False if it is lost.
pub(super) fn record(site: SiteId, activity: &Activity<'_>) -> bool {
    let mut buffer = [0; 256];
    let mut out = Writer::new(&mut buffer);
    activity.encode(&mut out);
    record::amend(Record::Gpu { site, payload: out.into_written() }, Admission::Opening)
}

pub(super) fn device_name(device: tickscope_core::gpu::DeviceId) -> String {
    format!("gpu/{}", device.0)
}

pub(super) fn memory_of(device: tickscope_core::gpu::DeviceId) -> Device {
    record::own_work(|| Device::new(&device_name(device), false))
}
