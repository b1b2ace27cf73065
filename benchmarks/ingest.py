"""Readings in bulk over REST, from one sender, until each batch is acknowledged as stored."""

import io
import time
from collections.abc import Callable

import polars as pl

from benchmarks import feeder
from benchmarks.result import Result
from harness.deployment import deployed

READINGS = 1_000_000
BATCH = 20_000
TARGET = 100_000


def _parquet(batch: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    batch.write_parquet(buffer)
    return buffer.getvalue()


FORMATS: dict[str, tuple[str, Callable[[pl.DataFrame], bytes]]] = {
    "json": ("application/json", lambda batch: batch.write_json().encode()),
    "csv": ("text/csv", lambda batch: batch.write_csv().encode()),
    "parquet": ("application/vnd.apache.parquet", _parquet),
}


def run(scale: float) -> Result:
    table = feeder.as_table(feeder.simulate(int(READINGS * scale / feeder.BUSES)).samples.to_readings())
    rates, all_stored = {}, True
    with deployed() as deployment:
        for name, (content_type, encode) in FORMATS.items():
            grid = feeder.create_grid(deployment.api, name)
            bodies = [encode(batch) for batch in table.iter_slices(BATCH)]
            start = time.perf_counter()
            for body in bodies:
                deployment.api("POST", f"grids/{grid}/readings/", content_type, body=body)
            rates[f"{name}_readings_per_s"] = len(table) / (time.perf_counter() - start)
            all_stored &= feeder.stored(deployment, grid) == len(table)
    figures = {"readings": len(table), **rates, "all_stored": all_stored}
    return Result(f"≥ {TARGET:,} readings a second", all_stored and min(rates.values()) >= TARGET, figures)
