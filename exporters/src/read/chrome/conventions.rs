//! What the names of particular tools mean: kinds, frames, and slices that only repeat others.

use rustc_hash::FxHashMap;
use tickscope_core::Kind;

use super::gather::{Class, Entry, Gathered, Label, LabelId, Use};
use crate::model::GPU_NOTES;

/// The categories of PyTorch's work on a device, of today and of old.
const GPU_WORK: [&str; 5] = ["kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"];

impl Label {
    fn is_in(&self, categories: &[&str]) -> bool {
        categories.iter().any(|known| known.eq_ignore_ascii_case(&self.category))
    }

    /// Whether its slices are on a device, and not on a thread of a program.
    pub(super) fn is_on_device(&self) -> bool {
        self.is_in(&GPU_WORK) || self.is_in(&GPU_NOTES)
    }

    /// The kind of its slices on a lane that is `used_for` that.
    pub(super) fn kind(&self, used_for: Use) -> Kind {
        match (used_for, self.given_kind) {
            (Use::Frames, _) => Kind::Frame,
            (Use::Thread, Some(kind)) => kind,
            // MXNet draws each operator both on its device and as a task.
            (Use::Async, _)
                if self.is_on_thread && self.is_in(&["operator", "Custom Operator"]) =>
            {
                Kind::Echo
            }
            // PyTorch draws a step again over the kernels that it launched, which is no further frame.
            _ if self.step.is_some() && !self.is_on_device() => Kind::Frame,
            (Use::Async, _) => Kind::Async,
            _ if self.is_in(&GPU_WORK) => Kind::Gpu,
            _ if self.is_in(&["cuda_runtime", "cuda_driver"]) => Kind::Api,
            _ => Kind::Scope,
        }
    }
}

/// What a pid stands for in the timeline of a TensorFlow session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TensorFlowLane {
    /// Operations that ran on a processor.
    Executed,
    /// Operations as the host handed them to a GPU.
    Launched,
    /// The host tracer's view of both.
    Host,
    /// All the kernels, or all the copies, of a GPU.
    AllStreams,
    /// Some of those again.
    Stream,
}

impl TensorFlowLane {
    fn of(process_name: &str) -> Option<Self> {
        let device = process_name.strip_suffix(" Compute").filter(|name| name.starts_with('/'))?;
        Some(match device.to_ascii_lowercase() {
            device if device.ends_with("/stream:all") || device.ends_with("/memcpy") => {
                Self::AllStreams
            }
            device if device.contains("/stream") || device.contains("/null stream") => Self::Stream,
            device if device.starts_with("/host:") => Self::Host,
            device if device.contains("gpu:") => Self::Launched,
            _ => Self::Executed,
        })
    }
}

fn is_slice(entry: &&mut Entry) -> bool {
    entry.class == Class::Slice
}

impl Gathered {
    /// Gives each slice of a TensorFlow timeline the kind of its lane, since all have one category.
    fn classify_tensorflow(&mut self) {
        use TensorFlowLane::{AllStreams, Executed, Host, Launched, Stream};
        let roles = Vec::from_iter(self.processes.iter().map(|it| TensorFlowLane::of(&it.name)));
        let has = |wanted: &[_]| {
            let mut used = self.lanes.iter().filter(|lane| !lane.entries.is_empty());
            used.any(|lane| roles[lane.process].is_some_and(|role| wanted.contains(&role)))
        };
        let (has_kernels, has_operations) =
            (has(&[AllStreams, Stream]), has(&[Executed, Launched]));
        // How often each slice of all streams has not yet been seen on a single one.
        let (mut unmatched, mut relabelled) =
            (FxHashMap::<_, u32>::default(), FxHashMap::default());
        for role in [AllStreams, Stream, Launched, Host] {
            let lanes = self.lanes.iter_mut().filter(|lane| roles[lane.process] == Some(role));
            for entry in lanes.flat_map(|lane| &mut lane.entries).filter(is_slice) {
                let (label, slice) = (entry.label, (entry.label, entry.start, entry.end));
                let kind = match role {
                    AllStreams => {
                        *unmatched.entry(slice).or_default() += 1;
                        Kind::Gpu
                    }
                    Stream => match unmatched.get_mut(&slice).filter(|left| **left > 0) {
                        Some(left) => {
                            *left -= 1;
                            self.uncounted.count("kernels and copies that repeat on their streams");
                            Kind::Echo
                        }
                        None => Kind::Gpu,
                    },
                    Launched if has_kernels => Kind::Api,
                    Host if has_operations => {
                        self.uncounted.count("slices of /host:CPU, which repeats the operations");
                        Kind::Echo
                    }
                    _ => continue,
                };
                entry.label = *relabelled.entry((label, kind)).or_insert_with(|| {
                    let plain = self.labels[label.0 as usize].clone();
                    self.labels.push(Label { given_kind: Some(kind), ..plain });
                    LabelId(self.labels.len() as u32 - 1)
                });
            }
        }
    }

    /// The lanes must be arranged, since pairing goes by the names that this changes.
    pub(super) fn apply_conventions(&mut self) {
        const STEP: &str = "ProfilerStep";
        for label in &mut self.labels {
            let number = label.name.strip_prefix(STEP).and_then(|rest| rest.strip_prefix('#'));
            label.step = number.and_then(|number| number.parse().ok());
            if label.step.is_some() {
                label.name = STEP.into();
            }
        }
        self.classify_tensorflow();
        let tasks = self.lanes.iter().filter(|lane| lane.used_for == Use::Async);
        for entry in tasks.flat_map(|lane| &lane.entries) {
            if self.labels[entry.label.0 as usize].kind(Use::Async) == Kind::Echo {
                self.uncounted.count("operators that repeat as tasks");
            }
        }
    }
}
