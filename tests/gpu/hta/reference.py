"""Prints HolisticTraceAnalysis's figures for one trace as JSON. Times are in microseconds."""

import json
import logging
import sys
import time
from pathlib import Path

from hta.trace_analysis import TraceAnalysis


def figures(trace: Path) -> dict[str, float]:
    analysis = TraceAnalysis({0: trace.name}, str(trace.parent), include_last_profiler_step=True)
    whole = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    found = {
        "span": whole["kernel_time(us)"],
        "idle": whole["idle_time(us)"],
        "compute": whole["compute_time(us)"],
    }
    kinds, _ = analysis.get_gpu_kernel_breakdown(visualize=False, include_memory_kernels=True)
    shares = dict(zip(kinds["kernel_type"], kinds["sum"], strict=True))
    for name, words in {
        "communication": ["COMMUNICATION"],
        "memory": ["MEMORY"],
        "overlap": ["COMMUNICATION", "COMPUTATION"],
    }.items():
        found[name] = sum(sum_ for kind, sum_ in shares.items() if all(it in kind for it in words))

    idle, _ = analysis.get_idle_time_breakdown(visualize=False)
    for line in idle.itertuples():
        found[f"stream {line.stream} {line.idle_category}"] = line.idle_time
    launches = analysis.get_cuda_kernel_launch_stats(visualize=False)[0]
    is_short = (launches.gpu_duration < launches.cpu_duration) & (launches.cpu_duration <= 50)
    found |= {
        "launches": len(launches),
        "launch time": launches.cpu_duration.sum(),
        "launch delay": launches.launch_delay.sum(),
        "delayed launches": (launches.launch_delay > 100).sum(),
        "slow launches": (launches.cpu_duration > 50).sum(),
        "short work": is_short.sum(),
    }
    for stream, queue in analysis.get_queue_length_time_series()[0].groupby("stream"):
        found[f"stream {stream} queue"] = queue.queue_length.max()
    return {name: float(figure) for name, figure in found.items()}


def main() -> None:
    logging.disable()
    start = time.perf_counter()
    found = figures(Path(sys.argv[1]).resolve())
    print(json.dumps({"seconds": time.perf_counter() - start, "figures": found}))


if __name__ == "__main__":
    main()
