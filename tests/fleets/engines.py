"""The manual's queries, and the engines that run them on the Parquet files of the current folder.

As a program, it runs the query that it is given on DuckDB, and prints the rows as JSON.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]
Engine = Callable[[str], Rows]

PAGE = Path(__file__).resolve().parents[2] / "docs/guides/fleet.md"
# Each query, by the comment on its first line.
QUERIES: dict[str, str] = dict(re.findall(r"```sql\n-- (.*?)\n(.*?)```", PAGE.read_text(), re.S))


@contextmanager
def on_duckdb() -> Iterator[Engine]:
    import duckdb

    def run(query: str) -> Rows:
        result = connection.sql(query)
        return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(QUERIES["duckdb"])
        yield run


@contextmanager
def on_spark() -> Iterator[Engine]:
    """A cluster on loopback, with two executors that are processes of their own."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
    )
    spark = (
        SparkSession.builder.master("local-cluster[2,1,2048]")
        .config("spark.executor.memory", "2g")
        .config("spark.sql.shuffle.partitions", "4")
        .config("spark.log.level", "ERROR")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    try:
        # Tasks go to whichever executors have started, so ask until both have answered.
        pids = "SELECT reflect('java.lang.ProcessHandle', 'current') FROM range(0, 8, 1, 8)"
        deadline = time.monotonic() + 300
        while len(set(spark.sql(pids).collect())) != 2:
            assert time.monotonic() < deadline, "Spark has not started two executors"
            time.sleep(1)
        spark.sql(QUERIES["spark"])
        yield lambda query: [row.asDict() for row in spark.sql(query).collect()]
    finally:
        spark.stop()


if __name__ == "__main__":
    with on_duckdb() as engine:
        print(json.dumps(engine(sys.argv[1])))
