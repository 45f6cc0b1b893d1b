//! What the programs and their tests share.

use std::collections::HashMap;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use serde_json::Value;
use tickscope::cuda::Stream;
use tickscope_e2e::{Run, Subject, Table, Trace};
use tickscope_gpu_tests::{Libraries, library_path};

pub const MS: u64 = 1_000_000;
pub const SHAPE: LaunchConfig =
    LaunchConfig { grid_dim: (3, 2, 1), block_dim: (8, 4, 2), shared_mem_bytes: 0 };
/// What [`Gpu::block`] runs.
pub const BLOCKER: &str = "void queue::block<float>(unsigned long long)";

/// A stream, with kernels that take a given time.
pub struct Gpu {
    pub stream: Arc<CudaStream>,
    pub timed: Stream,
    kernels: [CudaFunction; 2],
}

impl Gpu {
    pub fn context(device: usize) -> Arc<CudaContext> {
        let context = CudaContext::new(device).unwrap();
        // SAFETY: the programs wait before they use a buffer on another stream.
        unsafe { context.disable_event_tracking() };
        context
    }

    pub fn new(device: usize) -> Self {
        Self::on(Self::context(device).new_stream().unwrap())
    }

    pub fn on(stream: Arc<CudaStream>) -> Self {
        let module = stream.context().load_module(include_str!("../../spin.ptx").into()).unwrap();
        let kernels =
            ["spin", "_ZN5queue5blockIfEEvy"].map(|name| module.load_function(name).unwrap());
        Self { timed: Stream::new(&stream).unwrap(), stream, kernels }
    }

    fn launch(&self, kernel: usize, nanoseconds: u64) {
        // SAFETY: that is the one parameter of both.
        unsafe {
            self.stream.launch_builder(&self.kernels[kernel]).arg(&nanoseconds).launch(SHAPE)
        }
        .unwrap();
    }

    /// Launches `spin`, marked.
    pub fn spin(&self, nanoseconds: u64) {
        self.timed.kernel("spin", SHAPE.grid_dim, SHAPE.block_dim, || self.launch(0, nanoseconds));
    }

    /// Launches a kernel that is not marked.
    pub fn block(&self, nanoseconds: u64) {
        self.launch(1, nanoseconds);
    }

    pub fn wait(&self) {
        self.stream.synchronize().unwrap();
    }
}

pub fn with_outputs(subject: Subject) -> Subject {
    let outputs = "trace.json,table-json:table.json,nvprof:nvprof.txt,memory-csv:memory.csv,gpu-json:gpu.json";
    subject.outputs(outputs).env("DOUBLE_COUNTS", "counts.txt")
}

/// The ways to run a program, and to read it.
pub trait Timed: Sized {
    fn with(&self, libraries: &[Libraries]) -> Self;
    fn by_events(&self) -> Self;
    fn by_cupti(&self) -> Self;

    fn both_ways(&self) -> [Self; 2] {
        [self.by_events(), self.by_cupti()]
    }
}

impl Timed for Subject {
    /// On hardware, the machine's own libraries are used.
    fn with(&self, libraries: &[Libraries]) -> Self {
        match std::env::var_os("GPU_TESTS_ON_HARDWARE") {
            Some(_) => self.clone(),
            None => self.env("LD_LIBRARY_PATH", library_path(libraries)),
        }
    }

    fn by_events(&self) -> Self {
        self.with(&[Libraries::Driver]).env("TICKSCOPE_CUPTI", "off")
    }

    fn by_cupti(&self) -> Self {
        self.with(&[Libraries::Driver, Libraries::Cupti])
    }
}

pub fn table(run: &Run) -> Table {
    Table::parse(&run.read("table.json"))
}

pub fn gpu_report(run: &Run) -> Value {
    serde_json::from_str(&run.read("gpu.json")).unwrap()
}

/// The name of each launcher and how much work it launched, by name.
pub fn launchers(report: &Value) -> Vec<(&str, u64)> {
    let all = report["launchers"].as_array().unwrap().iter();
    let mut all =
        Vec::from_iter(all.map(|it| (it["name"].as_str().unwrap(), it["count"].as_u64().unwrap())));
    all.sort_unstable();
    all
}

pub fn trace(run: &Run) -> Trace {
    Trace::open(&run.path("trace.json"))
}

/// The name and count of each row of GPU work, by name.
pub fn gpu_rows(table: &Table) -> Vec<(&str, u64)> {
    let rows = table.rows().iter().filter(|row| row["kind"] == "gpu");
    let mut rows: Vec<_> =
        rows.map(|row| (row["name"].as_str().unwrap(), row["count"].as_u64().unwrap())).collect();
    rows.sort_unstable();
    rows
}

/// The innermost slice from which an arrow leads to the start of `work`.
#[track_caller]
pub fn launch_of<'a>(trace: &'a Trace, work: &Value) -> &'a Value {
    let ends = trace.0.iter().filter(|end| end["ph"] == "f");
    let ends: Vec<_> =
        ends.filter(|end| (&end["tid"], &end["ts"]) == (&work["tid"], &work["ts"])).collect();
    assert_eq!(ends.len(), 1, "arrows to {work}");
    let start =
        trace.0.iter().find(|start| start["ph"] == "s" && start["id"] == ends[0]["id"]).unwrap();
    let around =
        trace.0.iter().filter(|slice| slice["ph"] == "X" && Trace::is_inside(start, slice));
    around.max_by_key(|slice| Trace::extent(slice).0).expect("an arrow starts in a slice")
}

/// How often each function of the driver's double was called.
pub fn driver_calls(run: &Run) -> HashMap<String, u64> {
    let entry = |line: &str| {
        line.split_once(' ').map(|(name, count)| (name.to_owned(), count.parse().unwrap()))
    };
    run.read("counts.txt").lines().filter_map(entry).collect()
}
