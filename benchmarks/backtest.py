"""The whole `gridgene backtest` command on one thread, as a feeder's smart meters grow."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl

from benchmarks import town
from benchmarks.result import Result
from harness import processes

METERS = (200, 2000, 20000)
START = date(2025, 1, 1)
TRAINED = timedelta(
    days=18
)  # With the replay, 20,000 meters then keep within the rows that one file may have.
REPLAYED = timedelta(days=7)
MAX_GROWTH = 1.3  # times linear
BACKTEST = (
    "backtest --history {0}/scada.parquet {0}/smart-meters.parquet --meters {0}/meters.csv "
    "--network {0}/network --split {1}"
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@dataclass(frozen=True)
class Cost:
    meters: int
    cpu_seconds: float
    peak_mb: float


def run(scale: float) -> Result:
    """The scale multiplies the meters. The feeder's lines and transformers grow with them."""
    _measure(METERS[0])  # Compiles the kernels.
    costs = [_measure(round(meters * scale)) for meters in METERS]
    figures: dict[str, float] = {}
    for cost in costs:
        figures[f"{cost.meters}_meters_cpu_s"] = cost.cpu_seconds
        figures[f"{cost.meters}_meters_peak_mb"] = cost.peak_mb
    growth = max(
        max(large.cpu_seconds / small.cpu_seconds, large.peak_mb / small.peak_mb)
        * small.meters
        / large.meters
        for small, large in pairwise(costs)
    )
    figures["growth_times_linear"] = growth
    return Result(f"time and memory within {MAX_GROWTH} times of linear", growth <= MAX_GROWTH, figures)


def _measure(meters: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        model = Path(name, "town.dss")
        model.write_text(town.script(meters))
        files = Path(name, "files")
        period = f"--start {START} --duration {(TRAINED + REPLAYED).days}d"
        processes.run(
            f"simulate operation --unbalanced --parquet --network {model} {period} --output {files}",
            os.environ,
        )
        arguments = BACKTEST.format(files, START + TRAINED).split()
        child = subprocess.Popen(
            [*processes.GRIDGENE, *arguments], env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"The backtest of {meters} meters failed.")
        listed = len(pl.read_csv(files / "meters.csv"))
    return Cost(listed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
