"""Compares `tickscope gpu` with HolisticTraceAnalysis (HTA). `run` calls it.

Where a figure differs, each known cause is taken out of the trace in turn. A difference is
explained only if tickscope then gives HTA's figure exactly.
"""

import gzip
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Figures = dict[str, float]
Change = Callable[[list[Event]], list[Event]]

WORK = {"kernel", "gpu_memcpy", "gpu_memset"}
# The only calls whose delays HTA gives.
TIMED_CALLS = {"cudaLaunchKernel", "cudaLaunchKernelExC", "cudaMemcpyAsync", "cudaMemsetAsync"}


def measure(command: list[str]) -> tuple[Any, float, float]:
    """The command's JSON, its seconds, and its peak memory in megabytes."""
    start = time.perf_counter()
    # A child of this process would start out with its peak.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout), seconds, int(done.stderr.split()[-1]) / 1000


def in_terms_of_hta(report: dict[str, Any]) -> Figures:
    (device,) = report["devices"]
    kinds = ["span", "idle", "compute", "communication", "memory", "overlap"]
    found = {kind: device[f"{kind}_ns"] / 1000 for kind in kinds}
    for stream in device["streams"]:
        name, idle = f"stream {stream['stream']}", stream["idle_causes"]
        found[f"{name} host_wait"] = idle["host_ns"] / 1000
        found[f"{name} kernel_wait"] = idle["latency_ns"] / 1000
        found[f"{name} other"] = (idle["wait_ns"] + idle["unknown_ns"]) / 1000
        found[f"{name} queue"] = stream["max_queue_depth"]
    calls = [call for call in report["launch_calls"] if call["name"] in TIMED_CALLS]
    for name, key, unit in [
        ("launches", "calls", 1),
        ("launch time", "call_ns", 1000),
        ("launch delay", "delay_ns", 1000),
        ("delayed launches", "delayed", 1),
        ("slow launches", "slow", 1),
        ("short work", "short", 1),
    ]:
        found[name] = sum(call[key] for call in calls) / unit
    return found


def rounded(events: list[Event]) -> list[Event]:
    """HTA rounds starts up and ends down to whole microseconds"""

    def shrunk(event: Event) -> Event:
        start = math.ceil(event["ts"])
        length = math.floor(event["ts"] + event["dur"]) - start
        return event | {"ts": start, "dur": max(length, 0)}

    return [shrunk(event) for event in events]


def launched(events: list[Event]) -> list[Event]:
    """HTA drops work that was launched before the trace began"""
    calls = {it["args"]["correlation"] for it in events if it["cat"] == "cuda_runtime"}
    return [it for it in events if it["cat"] not in WORK or it["args"]["correlation"] in calls]


def with_records_of_waits(events: list[Event]) -> list[Event]:
    """HTA counts PyTorch's records of waits as work"""

    def as_work(record: Event) -> Event:
        return record | {"cat": "gpu_memset" if "Sync" in record["name"] else "kernel"}

    return [
        as_work(it) if it["cat"] == "cuda_sync" and it["args"]["stream"] != -1 else it
        for it in events
    ]


def with_launches_first(events: list[Event]) -> list[Event]:
    """in one microsecond, HTA may put a launch before a start"""
    # Times this large would lose the nanosecond.
    first = min(it["ts"] for it in events) - 1
    return [it | {"ts": it["ts"] - first - 0.001 * (it["cat"] not in WORK)} for it in events]


def without_graphs(events: list[Event]) -> list[Event]:
    """HTA leaves the nodes of graphs out of its queues"""
    graphs = {it["args"]["correlation"] for it in events if it["name"] == "cudaGraphLaunch"}
    return [it for it in events if it["args"].get("correlation") not in graphs]


def negative_gaps(events: list[Event], stream: int) -> float:
    """What HTA takes off a stream's latency where its work overlaps."""
    work = [it for it in events if it["cat"] in WORK and it["args"]["stream"] == stream]
    work.sort(key=lambda event: event["ts"])
    return float(sum(min(0, b["ts"] - a["ts"] - a["dur"]) for a, b in pairwise(work)))


def explain(trace: Path, cli: str, theirs: Figures, ours: Figures) -> bool:
    """Prints each difference with its causes, and says whether all have one."""
    left = {
        name for name in theirs.keys() | ours.keys() if theirs.get(name, 0) != ours.get(name, 0)
    }
    print(f"  {len(theirs.keys() - left)} of {len(theirs)} figures are equal as they stand")
    with gzip.open(trace) as file:
        slices = [{"args": {}} | it for it in json.load(file)["traceEvents"] if it["ph"] == "X"]
    always: list[Change] = [rounded, launched]
    others: list[Change] = [with_records_of_waits, without_graphs, with_launches_first]
    for changes in [always[:1], always, *([*always, other] for other in others)]:
        events, causes = slices, []
        for change in changes:
            before, events = events, change(events)
            causes += [str(change.__doc__)] if events != before else []
        with tempfile.NamedTemporaryFile("w", suffix=".json") as changed:
            json.dump(events, changed)
            changed.flush()
            again = in_terms_of_hta(measure([cli, "gpu", "--format", "json", changed.name])[0])
        for name in sorted(left):
            below = negative_gaps(events, int(name.split()[1])) if "kernel_wait" in name else 0
            if again.get(name, 0) + below == theirs.get(name, 0):
                why = causes + ["HTA counts overlaps as negative gaps"] * (below != 0)
                print(
                    f"  {name}: {ours.get(name, 0)} against {theirs.get(name, 0)}; {'; '.join(why)}"
                )
                left.remove(name)
    for name in sorted(left):
        print(f"  {name}: {ours.get(name, 0)} against {theirs.get(name, 0)}; NOT EXPLAINED")
    return not left


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def main() -> None:
    cli, rounds, traces = sys.argv[1], int(sys.argv[2]), [Path(name) for name in sys.argv[3:]]
    reference = [sys.executable, str(Path(__file__).with_name("reference.py"))]
    is_explained = True
    for trace in traces:
        commands = [[*reference, str(trace)], [cli, "gpu", "--format", "json", str(trace)]]
        runs = [[measure(command) for command in commands] for _ in range(rounds)]
        print(trace.name)
        for what, values in {
            "seconds": [ours[1] for _, ours in runs],
            "times as fast": [theirs[1] / ours[1] for theirs, ours in runs],
            "the same without HTA's imports": [hta[0]["seconds"] / ours[1] for hta, ours in runs],
            "megabytes": [ours[2] for _, ours in runs],
            "of HTA's memory": [ours[2] / theirs[2] for theirs, ours in runs],
        }.items():
            print(f"  {what}: {spread(values)}")
        theirs, ours = runs[0]
        is_explained &= explain(trace, cli, theirs[0]["figures"], in_terms_of_hta(ours[0]))
    sys.exit(not is_explained)


if __name__ == "__main__":
    main()
