//! The answers about the GPUs of some recordings.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::collect::Collector;
use super::figures::Figures;
use super::graph::Graph;
use super::ids::{DeviceId, RankId, StepId};
use super::launched::launch_paths;
use super::path::{CriticalPath, Ends, Extent, Part, Paths};
use super::roles::Role;
use super::scene::Scene;
use super::waits::HostWait;
use super::what_if::Speeds;
#[cfg(feature = "html")]
use super::{roles::WorkKind, work::IdleCause};
use crate::analysis::graph::Query;
use crate::model::{Catalog, LaunchPath, Process, RowIndex};
use crate::sort::by_key;
use crate::text::quantity::{Count, Time};

/// For how many of the largest contributors to a path the gain is worked out.
const CONTRIBUTORS_WITH_GAINS: usize = 10;

/// The hosts and devices of some recordings, joined up.
#[derive(Debug)]
pub struct Activity {
    scene: Scene,
    /// Made when a path is first asked for.
    graph: OnceLock<Graph>,
    launch_paths: Vec<LaunchPath>,
    /// In the order of their numbers.
    numbered: Vec<(u64, Numbered)>,
    notes: Vec<String>,
}

/// The steps of all ranks that have one number, and the places of the hosts' waits in them.
type Numbered = (Vec<StepId>, Vec<usize>);

/// The figures of the steps of all ranks that have one number.
#[derive(Clone, Debug)]
pub(crate) struct StepFigures {
    pub(crate) row: RowIndex,
    pub(crate) number: u64,
    /// Those of the longest frame.
    pub(crate) start: Nanos,
    pub(crate) duration: Nanos,
    pub(crate) figures: Figures,
    /// One for each rank.
    pub(crate) paths: Vec<CriticalPath>,
}

/// What a query asks for.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    /// Those of its step, or else of everything.
    pub(crate) figures: Figures,
    pub(crate) path: CriticalPath,
}

/// A stretch of a device's or a stream's time, for a picture.
#[cfg(feature = "html")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub(crate) device: DeviceId,
    pub(crate) stream: u64,
    pub(crate) kind: WorkKind,
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
    /// How long the device had been idle, and why.
    pub(crate) gap: (Nanos, IdleCause),
}

fn notes(scene: &Scene, collected: &Collector) -> Vec<String> {
    let pieces = |count| Count(count as u64, "piece of GPU work", "pieces of GPU work");
    let work = || scene.devices.work.iter().filter(|work| !work.is_continuation);
    let unlaunched = work().filter(|work| work.launch.is_none()).count();
    let is_marked =
        work().filter_map(|work| work.launch).any(|id| scene.hosts.slices[id].role == Role::Mark);
    let notes = [
        (collected.left_out > 0).then(|| {
            format!(
                "the figures of GPUs cover only the first {} launches, arrows and pieces of work, and leave out {}; \
                 a program keeps more with a larger TICKSCOPE_MEMORY, and `tickscope gpu` reads more from its capture",
                collected.limit, collected.left_out
            )
        }),
        (collected.shortest > Nanos::ZERO).then(|| {
            format!("scopes under {} were left out to save memory, so their GPU work counts as their callers'", Time(collected.shortest))
        }),
        (unlaunched > 0).then(|| {
            format!("no launch, and so no launcher, was recorded for {}", pieces(unlaunched))
        }),
        is_marked.then(|| {
            "events timed only the marked work: other work looks idle, a marked scope looks busy throughout, and \
             the host's waits are inferred"
                .to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}

impl Activity {
    /// `None` if there is no GPU work.
    pub(crate) fn new(collected: &Collector, catalog: &Catalog) -> Option<Self> {
        if collected.work.is_empty() {
            return None;
        }
        let scene = Scene::new(collected, catalog);
        let mut numbered = FxHashMap::<_, Numbered>::default();
        for (position, step) in scene.steps.steps.iter().enumerate() {
            numbered.entry(step.number).or_default().0.push(StepId::at(position));
        }
        for (place, wait) in scene.waits.of_hosts.iter().enumerate() {
            let segment = &scene.hosts.segments[wait.segment];
            let step = scene.steps.at(
                scene.hosts.threads[segment.thread].rank,
                Some(segment.thread),
                segment.start,
            );
            step.inspect(|id| {
                numbered.entry(scene.steps.steps[*id].number).or_default().1.push(place)
            });
        }
        let (launch_paths, notes) = (launch_paths(&scene), notes(&scene, collected));
        Some(Self {
            scene,
            graph: OnceLock::new(),
            launch_paths,
            numbered: by_key(numbered),
            notes,
        })
    }

    /// The work, under the chains of callers that launched it.
    pub(crate) fn launch_paths(&self) -> &[LaunchPath] {
        &self.launch_paths
    }

    /// What is amiss with all of its figures.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What its critical paths take for granted.
    pub(crate) fn notes_on_paths(&self) -> Vec<String> {
        let Scene { waits, ranks, .. } = &self.scene;
        let notes = [
            (waits.inferred > 0).then(|| {
                format!(
                    "{} inferred from the times, so a what-if misses any such wait that held nothing up",
                    Count(waits.inferred, "wait of one stream for another is", "waits of one stream for another are")
                )
            }),
            (ranks.len() > 1).then(|| {
                "a path stays within its rank, so waiting for other ranks counts as communication".to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    pub(crate) fn rank_count(&self) -> usize {
        self.scene.ranks.len()
    }

    pub(crate) fn process<'a>(&self, rank: RankId, catalog: &'a Catalog) -> &'a Process {
        &catalog[self.scene.ranks[rank]]
    }

    /// The hardware of its processes, each sort once.
    pub(crate) fn hardware(&self, catalog: &Catalog) -> String {
        let sorts = BTreeSet::from_iter(
            self.scene.ranks.iter().map(|process| &*catalog[*process].hardware),
        );
        Vec::from_iter(sorts.into_iter().filter(|sort| !sort.is_empty())).join("; ")
    }

    /// A device's rank, and its number there.
    pub(crate) fn device(&self, id: DeviceId) -> (RankId, u32) {
        let device = self.scene.devices.devices[id];
        (device.rank, device.number)
    }

    /// As `GPU 0`, or `rank 3 GPU 0` if there are several ranks.
    pub(crate) fn device_name(&self, id: DeviceId, catalog: &Catalog) -> String {
        match self.device(id) {
            (rank, number) if self.rank_count() > 1 => {
                format!("{} GPU {number}", self.process(rank, catalog).label())
            }
            (_, number) => format!("GPU {number}"),
        }
    }

    /// All the work, by device and start.
    #[cfg(feature = "html")]
    pub(crate) fn bands(&self) -> impl Iterator<Item = Band> {
        let Scene { hosts, devices, .. } = &self.scene;
        devices.work.iter().map(|work| Band {
            device: work.device,
            stream: devices.streams[work.stream].number,
            kind: work.kind,
            start: work.start,
            end: work.end,
            gap: (work.device_gap, work.cause_of(work.device_gap, hosts)),
        })
    }

    /// The rows that spend most of their time waiting, for a GPU or for another thread.
    pub(crate) fn waiting_rows(&self) -> Vec<RowIndex> {
        let Scene { hosts, waits, .. } = &self.scene;
        let mut waited = vec![Nanos::ZERO; hosts.slices.len()];
        let for_gpus = waits.of_hosts.iter().map(|wait| (wait.segment, wait.until));
        let for_threads =
            waits.of_threads.iter().map(|(id, other)| (*id, hosts.segments[*other].end));
        for (id, until) in for_gpus.chain(for_threads) {
            let segment = &hosts.segments[id];
            segment.slice.inspect(|slice| waited[*slice] += until.minus(segment.start));
        }
        let mut rows = FxHashMap::<_, [Nanos; 2]>::default();
        for (position, slice) in hosts.slices.iter().enumerate().rev() {
            let (inside, [sum, whole]) = (waited[position], rows.entry(slice.row).or_default());
            (*sum, *whole) = (*sum + inside, *whole + slice.duration());
            slice.parent.inspect(|parent| waited[*parent] += inside);
        }
        rows.into_iter()
            .filter(|(_, [sum, whole])| sum.0 > whole.0 / 2)
            .map(|(row, _)| row)
            .collect()
    }

    /// The figures of everything in the window.
    pub(crate) fn figures(&self, catalog: &Catalog) -> Figures {
        let is_shown = |wait: &&HostWait| {
            catalog.window.contains(self.scene.hosts.segments[wait.segment].start)
        };
        let waits = Vec::from_iter(self.scene.waits.of_hosts.iter().filter(is_shown));
        Figures::new(&self.scene, &Vec::from_iter(self.scene.devices.ids()), &waits)
    }

    fn paths(&self) -> Paths<'_> {
        Paths { scene: &self.scene, graph: self.graph.get_or_init(|| Graph::new(&self.scene)) }
    }

    /// The number of each step, with how long its longest frame took.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (u64, Nanos)> {
        let duration =
            |id: &StepId| self.scene.steps.steps[*id].end.minus(self.scene.steps.steps[*id].start);
        (self.numbered.iter()).map(move |(number, (ids, _))| {
            (*number, ids.iter().map(duration).max().unwrap_or_default())
        })
    }

    pub(crate) fn step(&self, number: u64) -> Option<StepFigures> {
        let (_, (ids, waits)) =
            &self.numbered[self.numbered.binary_search_by_key(&number, |it| it.0).ok()?];
        let steps = || ids.iter().map(|id| &self.scene.steps.steps[*id]);
        let mut work = Vec::from_iter(steps().flat_map(|step| &step.work).copied());
        work.sort_unstable();
        let waits = Vec::from_iter(waits.iter().map(|place| &self.scene.waits.of_hosts[*place]));
        let longest = steps().max_by_key(|step| step.end.minus(step.start))?;
        Some(StepFigures {
            row: longest.row,
            number,
            start: longest.start,
            duration: longest.end.minus(longest.start),
            figures: Figures::new(&self.scene, &work, &waits),
            paths: ids.iter().map(|id| self.paths().path(Extent::Step(*id))).collect(),
        })
    }

    /// The figures and the critical path that `query` asks for. The path is of the rank that the others wait
    /// for, or else of the first; and unless the query names a step, of the last whole one with GPU work.
    pub(crate) fn select(&self, query: &Query, catalog: &Catalog) -> Result<Selected, String> {
        let no_step = |number| match (self.numbered.first(), self.numbered.last()) {
            (Some((first, _)), Some((last, _))) => {
                format!("there is no frame {number}; the first is {first}, and the last is {last}")
            }
            _ => format!(
                "there is no frame {number}: the recording has no steps; mark them with `frame!`"
            ),
        };
        let figures = match query.frame {
            Some(number) => self.step(number).ok_or_else(|| no_step(number))?.figures,
            None => self.figures(catalog),
        };
        let straggler = figures.collectives.straggler().map(|(device, _)| device);
        let device = straggler.or(figures.devices.first().map(|device| device.id));
        let steps = || {
            self.scene
                .steps
                .steps
                .iter()
                .enumerate()
                .map(|(position, step)| (StepId::at(position), step))
        };
        let of_number =
            || steps().filter(|(_, step)| query.frame.is_none_or(|number| number == step.number));
        let rank = device
            .map(|device| self.device(device).0)
            .or(of_number().next().map(|(_, step)| step.rank));
        let rank = rank.unwrap_or(RankId::at(0));
        let chosen = of_number()
            .filter(|(_, step)| {
                step.rank == rank && (query.frame.is_some() || !step.work.is_empty())
            })
            .max_by_key(|(_, step)| (step.is_finished, step.start));
        let extent = chosen.map_or(Extent::Whole(rank, catalog.window), |(id, _)| Extent::Step(id));

        let paths = self.paths();
        let mut path = paths.path(extent);
        let gains =
            path.contributors.iter_mut().filter(|it| matches!(it.part, Part::Host | Part::Work(_)));
        for contributor in gains.take(CONTRIBUTORS_WITH_GAINS) {
            let ends = paths.graph.ends(&|subject| {
                let (part, row, _) = paths.describe(subject);
                if (part, row) == (contributor.part, contributor.row) { 2.0 } else { 1.0 }
            });
            contributor.if_doubled = Some(paths.length(extent, &|node| ends[node]));
        }
        if !query.what_if.is_empty() {
            let speeds = Speeds::new(&self.scene, catalog, &query.what_if)?;
            let ends = paths.graph.ends(&|subject| speeds.of(subject));
            let all = |ends: Ends<'_>| {
                let of_rank = steps().filter(|(_, step)| step.rank == rank);
                of_rank.map(|(id, _)| paths.length(Extent::Step(id), ends)).sum()
            };
            let after: Ends<'_> = &|node| ends[node];
            path.what_if = Some(paths.length(extent, after));
            path.all_steps = chosen.map(|_| [all(&|node| paths.graph.nodes[node].end), all(after)]);
        }
        Ok(Selected { figures, path })
    }
}
