//! Which pids are processes, and which are only lanes or devices of one.

use rustc_hash::FxHashMap;
use tickscope_core::Kind;

use super::flows::ArrowEnd;
use super::gather::{Class, Gathered, Process};

/// Whether MXNet names a pid so. Its other pids are its categories.
fn is_mxnet_device(name: &str) -> bool {
    name.split_once('/').is_some_and(|(device, number)| match device {
        "cpu" | "gpu" => number.parse::<u32>().is_ok(),
        _ => device == "cpu pinned" || device == "cpu shared",
    })
}

/// The task, as `/job:worker/replica:0/task:1`, in the name of a TensorFlow or JAX device. It is empty
/// if the name has none.
fn task_of_device(name: &str) -> Option<&str> {
    let device = &name[name.find('/')?..];
    let is_device = ["/job:", "/host:", "/device:", "/gpu:", "/cpu:"];
    is_device.iter().find(|start| device.starts_with(**start))?;
    let task = device.find("/task:").map(|at| at + 1);
    let end = task.map(|at| device[at..].find('/').map_or(device.len(), |len| at + len));
    Some(&device[..end.unwrap_or(0)])
}

/// Whether the name or the labels of a pid say that it is no process.
fn is_named_as_part(Process { name, labels, .. }: &Process) -> bool {
    let is_gpu = labels.strip_prefix("GPU ").is_some_and(|number| number.parse::<u32>().is_ok());
    // The second is of PyTorch's autograd profiler.
    is_gpu || name == "CUDA functions" || task_of_device(name) == Some("")
}

impl Gathered {
    /// For each pid, whether it has a slice that a program's thread ran.
    fn runs_code(&self) -> Vec<bool> {
        let mut runs_code = vec![false; self.processes.len()];
        for lane in &self.lanes {
            let mut slices = lane.entries.iter().filter(|entry| entry.class == Class::Slice);
            runs_code[lane.process] |= slices.any(|slice| {
                let label = &self.labels[slice.label.0 as usize];
                !label.is_on_device() && label.kind(lane.used_for) != Kind::Echo
            });
        }
        runs_code
    }

    /// For each pid with no owner yet, the owner that most arrows into it come from.
    fn launchers(&self, owners: &[Option<usize>], arrows: &[ArrowEnd]) -> FxHashMap<usize, usize> {
        let mut pids = vec![[0; 2]; arrows.len() / 2];
        for end in arrows {
            pids[end.arrow as usize][usize::from(end.is_head)] =
                self.lanes[end.lane as usize].process;
        }
        let mut counts = FxHashMap::<_, u64>::default();
        for [tail, head] in pids {
            if let (Some(owner), None) = (owners[tail], owners[head]) {
                *counts.entry((head, owner)).or_default() += 1;
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|(pair, count)| (*count, *pair));
        // Later pairs replace earlier ones.
        counts.into_iter().map(|(pair, _)| pair).collect()
    }

    /// For each pid, the one that is its process, which may be itself. Only those that are `kept` are owners.
    pub(super) fn owners(&self, kept: &[bool], arrows: &[ArrowEnd]) -> Vec<usize> {
        let first_kept = kept.iter().position(|is_kept| *is_kept).unwrap_or(0);
        if self.processes.iter().any(|process| is_mxnet_device(&process.name)) {
            return vec![first_kept; kept.len()];
        }
        let (runs_code, mut tasks) = (self.runs_code(), FxHashMap::default());
        let owner = |(place, process): (usize, &Process)| match task_of_device(&process.name) {
            _ if !kept[place] => None,
            // A process of ours is one even if it recorded no scope.
            _ if self.is_ours => Some(place),
            _ if !runs_code[place] || is_named_as_part(process) => None,
            Some(task) => Some(*tasks.entry(task.to_owned()).or_insert(place)),
            None => Some(place),
        };
        let owners = Vec::from_iter(self.processes.iter().enumerate().map(owner));
        let launchers = self.launchers(&owners, arrows);
        // With no arrow to go by, a part belongs to the process that the file had before it.
        let mut latest = owners.iter().flatten().next().copied().unwrap_or(first_kept);
        let settled = owners.iter().enumerate().map(|(place, owner)| {
            latest = owner.unwrap_or(latest);
            launchers.get(&place).copied().unwrap_or(latest)
        });
        settled.collect()
    }
}
