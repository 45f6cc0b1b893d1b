//! A host and a GPU in simulation, which write a trace as PyTorch does. Times are in microseconds.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tickscope_e2e::Run;

/// How long a call takes by itself.
pub const CALL: u64 = 10;
/// From when work is ready to its start.
pub const LATENCY: u64 = 2;

#[derive(Default)]
pub struct Machine {
    pub now: u64,
    pub thread: u32,
    /// Whether it records what waits are for.
    pub records_waits: bool,
    busy_until: BTreeMap<u64, u64>,
    correlation: u64,
    events: Vec<Value>,
}

impl Machine {
    fn on_host(&mut self, category: &str, name: &str, start: u64, arguments: Value) {
        self.events.push(
            json!({"ph": "X", "cat": category, "name": name, "pid": 100, "tid": 100 + self.thread,
                                "ts": start, "dur": self.now - start, "args": arguments}),
        );
    }

    fn on_device(
        &mut self,
        category: &str,
        name: &str,
        stream: u64,
        [start, end]: [u64; 2],
        mut arguments: Value,
    ) {
        for (key, value) in [("device", 1), ("stream", stream), ("correlation", self.correlation)] {
            arguments[key] = value.into();
        }
        self.events.push(json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": stream,
                                "ts": start, "dur": end - start, "args": arguments}));
    }

    /// A call that returns when it has done its own work after `until`.
    fn call(&mut self, name: &str, until: u64) {
        let start = self.now;
        (self.now, self.correlation) = (start.max(until) + CALL, self.correlation + 1);
        self.on_host("cuda_runtime", name, start, json!({"correlation": self.correlation}));
    }

    fn queue(&mut self, category: &str, name: &str, stream: u64, duration: u64) {
        let start = self.now.max(self.end_of(stream)) + LATENCY;
        self.busy_until.insert(stream, start + duration);
        self.on_device(category, name, stream, [start, start + duration], json!({"bytes": 1000}));
    }

    pub fn end_of(&self, stream: u64) -> u64 {
        self.busy_until.get(&stream).copied().unwrap_or(0)
    }

    pub fn scope(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let start = self.now;
        inside(self);
        self.on_host("cpu_op", name, start, json!({}));
    }

    pub fn step(&mut self, number: u64, inside: impl FnOnce(&mut Self)) {
        self.scope(&format!("ProfilerStep#{number}"), inside);
    }

    /// An operator that only takes the host's time.
    pub fn compute(&mut self, name: &str, duration: u64) {
        self.scope(name, |machine| machine.now += duration);
    }

    pub fn launch(&mut self, kernel: &str, stream: u64, duration: u64) {
        self.call("cudaLaunchKernel", 0);
        self.queue("kernel", kernel, stream, duration);
    }

    pub fn launch_graph(&mut self, kernel: &str, stream: u64, durations: &[u64]) {
        self.call("cudaGraphLaunch", 0);
        durations.iter().for_each(|duration| self.queue("kernel", kernel, stream, *duration));
    }

    /// Work whose launch is not in the trace.
    pub fn orphan(&mut self, kernel: &str, stream: u64, duration: u64) {
        self.correlation += 1;
        self.queue("kernel", kernel, stream, duration);
    }

    pub fn copy_to_pageable(&mut self, stream: u64, duration: u64) {
        self.correlation += 1;
        self.queue("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", stream, duration);
        self.correlation -= 1;
        self.call("cudaMemcpyAsync", self.end_of(stream));
    }

    fn record_wait(&mut self, name: &str, stream: u64, arguments: Value) {
        if self.records_waits {
            self.on_device("cuda_sync", name, stream, [self.now; 2], arguments);
        }
    }

    pub fn wait_for(&mut self, stream: u64) {
        self.call("cudaStreamSynchronize", self.end_of(stream));
        self.record_wait("Stream Sync", stream, json!({}));
    }

    pub fn wait_for_all(&mut self) {
        self.call("cudaDeviceSynchronize", self.busy_until.values().copied().max().unwrap_or(0));
    }

    /// Makes `stream` wait for what `other` has been given so far.
    pub fn order(&mut self, stream: u64, other: u64) {
        self.call("cudaEventRecord", 0);
        let arguments =
            json!({"wait_on_stream": other, "wait_on_cuda_event_record_corr_id": self.correlation});
        self.call("cudaStreamWaitEvent", 0);
        self.busy_until.insert(stream, self.end_of(stream).max(self.end_of(other)));
        self.record_wait("Stream Wait Event", stream, arguments);
    }

    pub fn save(&self, run: &Run, file: &str, rank: u32) {
        let trace = json!({"distributedInfo": {"rank": rank}, "deviceProperties": [{"name": "Simulated", "numSms": 4}],
                           "traceEvents": self.events});
        std::fs::write(run.path(file), trace.to_string()).unwrap();
    }
}
