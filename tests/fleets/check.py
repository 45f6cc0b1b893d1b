"""Exports captures to Parquet, runs the manual's queries, and compares with `tickscope table`."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from engines import QUERIES, Rows, on_duckdb, on_spark

Table = dict[str, Any]

TABLE = "The table"
BY_ROUTE = "p99 by route and host"
SLOWEST = "The slowest requests, with their children"
BY_SECOND = "Requests in each second"


def table_of(cli: Path, files: list[Path]) -> Table:
    command: list[str | Path] = [cli, "table", "--format", "json", "--by", "route", *files]
    table: Table = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return table


def requests_in(table: Table) -> dict[str, Any]:
    rows: Rows = table["rows"]
    return next(row for row in rows if row["name"] == "request")


def export(cli: Path, files: list[Path]) -> tuple[float, float]:
    """Writes calls.parquet, and gives the seconds and the peak megabytes that it took."""
    start = time.monotonic()
    child = subprocess.Popen([cli, "export", "-o", "calls.parquet", *files])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"the export ended with {status}"
    return time.monotonic() - start, usage.ru_maxrss / 1024


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def measure(cli: Path, files: list[Path], calls: int, rounds: int) -> None:
    _, peak_of_few = export(cli, files[: len(files) // 16])
    runs = [export(cli, files) for _ in range(rounds)]
    size = Path("calls.parquet").stat().st_size / calls
    print(f"{len(files)} captures, {calls} calls, {size:.2f} bytes a call")
    print("million calls a second:", spread([calls / 1e6 / seconds for seconds, _ in runs]))
    print("peak MB:", spread([peak for _, peak in runs]), f"and {peak_of_few:.1f} for a sixteenth")
    assert size < 12, "the file is too large"


def check_table(found: Rows, table: Table) -> None:
    keys = ["count", "unfinished", "total_ns", "self_ns", "min_ns", "max_ns"]
    rows = [row for row in table["rows"] if row["kind"] != "marker"]
    expected = sorted(
        [row["domain"], row["name"], *(row.get(key) or 0 for key in keys)] for row in rows
    )
    given = sorted([row["domain"], row["name"], *(row[key] or 0 for key in keys)] for row in found)
    assert len(given) > 0 and given == expected, f"{given}\nis not\n{expected}"


def as_in_a_table(duration: int, group: dict[str, Any]) -> set[int]:
    """A table keeps a few durations whole, and of more, their first 8 or 7 bits."""
    dropped = [max(duration.bit_length() - bits, 0) for bits in (64, 8, 7)]
    middles = [duration >> bits << bits | 1 << bits >> 1 for bits in dropped]
    return {min(max(middle, group["min_ns"]), group["max_ns"]) for middle in middles}


def check_by_route(found: Rows, hosts: list[Table]) -> None:
    expected = {
        (group["fields"].get("route"), table["processes"][0]["host"]): group
        for table in hosts
        for group in requests_in(table)["groups"]
    }
    assert len(found) == len(expected) > len(hosts)
    for row in found:
        group = expected[row["route"], row["host"]]
        assert (row["count"], row["max_ns"]) == (group["count"], group["max_ns"]), (row, group)
        assert group["p99_ns"] in as_in_a_table(int(row["p99_ns"]), group), (row, group)


def check_slowest(found: Rows, table: Table) -> None:
    """The children of each must make up exactly what is not its self time."""
    left: dict[tuple[int, str], int] = {}
    for row in found:
        key = (row["duration_ns"], row["request"])
        left[key] = left.get(key, row["duration_ns"] - row["self_ns"]) - row["child_ns"]
    slowest = requests_in(table)["slowest"]
    assert left == {(call["duration_ns"], str(call["fields"]["id"])): 0 for call in slowest}, found


def check_by_second(found: Rows, table: Table) -> None:
    row = requests_in(table)
    assert sum(second["count"] for second in found) == row["count"]
    assert max(second["max_ns"] for second in found) == row["max_ns"]
    assert abs(found[0]["second_ns"] / 1e9 - time.time()) < 24 * 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cli", type=lambda path: Path(path).resolve())
    parser.add_argument("hosts", nargs="+", type=Path, help="a folder of captures for each host")
    parser.add_argument("--rounds", type=int, help="time this many exports")
    parser.add_argument("--spark", action="store_true", help="run on Spark too")
    parser.add_argument("--table-only", action="store_true", help="for captures with no requests")
    arguments = parser.parse_args()
    cli: Path = arguments.cli
    by_host = [sorted(folder.resolve().glob("[!.]*")) for folder in arguments.hosts]
    files = [file for host in by_host for file in host]
    titles = [TABLE] if arguments.table_only else [TABLE, BY_ROUTE, SLOWEST, BY_SECOND]
    assert arguments.table_only or set(QUERIES) == {*titles, "duckdb", "spark"}, (
        "a query has no check"
    )

    table, hosts = table_of(cli, files), [table_of(cli, host) for host in by_host]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if arguments.rounds:
            calls = sum(row["count"] for row in table["rows"] if row["kind"] != "marker")
            measure(cli, files, calls, arguments.rounds)
        else:
            export(cli, files)
        first: dict[str, Rows] = {}
        for name, start in [("DuckDB", on_duckdb), ("Spark", on_spark)][: 1 + arguments.spark]:
            with start() as engine:
                for title in titles:
                    began = time.monotonic()
                    found = engine(QUERIES[title])
                    print(f"{name}: {title}: {time.monotonic() - began:.1f} s", flush=True)
                    assert found == first.setdefault(title, found), f"the engines differ: {found}"
            check_table(first[TABLE], table)
            if not arguments.table_only:
                check_by_route(first[BY_ROUTE], hosts)
                check_slowest(first[SLOWEST], table)
                check_by_second(first[BY_SECOND], table)
            print(f"{name} agrees with the table", flush=True)


if __name__ == "__main__":
    main()
