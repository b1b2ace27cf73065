"""The simulated feeder that the benchmarks of the web application use."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from gridgene.formats import export
from gridgene.readings import QUANTITIES, Readings
from gridgene.simulation import ieee33
from gridgene.simulation.failures import Failure
from gridgene.simulation.operation import Simulated, simulate_operation
from harness.deployment import Deployment
from harness.processes import Api

START = datetime(2024, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
CASE = ieee33.case()
BUSES = len(CASE.buses)


def simulate(seconds: int, failures: Sequence[Failure] = ()) -> Simulated:
    return simulate_operation(CASE, START, START + seconds * SECOND, SECOND, seed=11, failures=failures)


def as_table(readings: Readings) -> pl.DataFrame:
    """With the columns and the spelling of time that the API documents."""
    times = pl.Series(readings.times).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    values = {name: pl.Series(readings.values[:, n], nan_to_null=True) for n, name in enumerate(QUANTITIES)}
    return pl.DataFrame(
        {"timestamp": times, "bus": pl.Series(readings.meters).gather(readings.meter_index), **values}
    )


def create_grid(api: Api, name: str) -> str:
    grid = str(api("POST", "grids/", json={"name": name})["id"])
    files = {name: text.encode() for name, text in export.network_csvs(CASE).items()}
    api.finish(api.upload(grid, "network", files))
    return grid


def stored(deployment: Deployment, grid: str) -> int:
    with deployment.connect() as database:
        return sum(
            count
            for (count,) in database.execute("SELECT count FROM history_block WHERE grid_id = %s", [grid])
        )
