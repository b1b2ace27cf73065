"""A simulated feeder, and grids at each stage on the way to being monitored."""

import io
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest

from apps.genes.services import storage, versions
from apps.grids.services.grids import create_grid
from apps.grids.services.networks import set_network
from apps.history.services.entries import add_faults
from apps.history.services.readings import store
from apps.monitoring.models import EarlyWarning
from gridgene.formats import export
from gridgene.network.model import Network
from gridgene.readings import QUANTITIES, to_datetime
from gridgene.samples import Samples
from gridgene.simulation import ieee33
from gridgene.simulation.failures import random_failures
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.matcher import History
from gridgene.warning.settings import Method, Settings

INTERVAL = timedelta(minutes=15)
START = datetime(2024, 3, 1, tzinfo=UTC)
SPLIT = START + timedelta(days=70)
END = SPLIT + timedelta(days=10)


@dataclass(frozen=True, eq=False)
class Feeder:
    """Ten weeks of `history` with its `faults`, then ten days of `live` samples with `live_faults`."""

    network: Network
    history: Samples
    faults: tuple
    live: Samples
    live_faults: tuple

    @cache  # noqa: B019
    def training(self, method=Method.SIGNATURE):
        history = History(self.history, self.faults, self.network, self.network.default_meters)
        return methods.train(history, Settings(method=method))

    @cache  # noqa: B019
    def files(self):
        """What a user would upload: {kind of import: {file name: bytes}}."""
        history = io.BytesIO()
        export.write_history(self.history.to_readings(), history, wide=True, parquet=True)
        return {
            "network": {name: text.encode() for name, text in export.network_csvs(self.network).items()},
            "history": {"history.parquet": history.getvalue()},
            "faults": {"faults.csv": export.faults_csv(self.faults).encode()},
        }


def records(samples):
    """Samples as the JSON body of `readings/`."""
    return [
        {"timestamp": to_datetime(time).isoformat(), "bus": meter}
        | {
            name: None if np.isnan(value) else float(value)
            for name, value in zip(QUANTITIES, values, strict=True)
        }
        for time, row in zip(samples.times, samples.totals, strict=True)
        for meter, values in zip(samples.meters, row, strict=True)
    ]


def draft(grid, training):
    model, genes = storage.store_model(grid, training), storage.store_genes(grid, training.genes)
    return versions.create_draft(model, genes, author="curator@example.com")


@pytest.fixture(scope="session")
def feeder():
    case = ieee33.case()
    failures = [
        *random_failures(case, START, SPLIT, INTERVAL, seed=1, count=24),
        *random_failures(case, SPLIT, END, INTERVAL, seed=2, count=4),
    ]
    run = simulate_operation(case, START, END, INTERVAL, seed=1, failures=failures)
    rows = run.samples.count_before(SPLIT)
    before, after = (tuple(f for f in run.faults if (f.time < SPLIT) == early) for early in (True, False))
    return Feeder(case, run.samples[:rows], before, run.samples[rows:], after)


@pytest.fixture
def method():
    """Parametrise it to monitor with the other."""
    return Method.SIGNATURE


@pytest.fixture
def grid(admin, team, method):
    """Empty, and granted to `team`."""
    return create_grid(
        actor=admin.actor, name="Feeder 33", teams=[team], grace_seconds=0, settings={"method": method}
    )


@pytest.fixture
def loaded_grid(grid, feeder):
    set_network(grid, feeder.network)
    store(grid, feeder.history.to_readings())
    add_faults(grid, feeder.faults)
    return grid


@pytest.fixture
def version(loaded_grid, feeder, method, admin):
    """Published, so the grid is monitored."""
    version = draft(loaded_grid, feeder.training(method))
    versions.publish(version, actor=admin.actor)
    return version


@pytest.fixture
def warning(version, feeder, run_jobs):
    """The first that the live samples raised."""
    store(version.grid, feeder.live.to_readings())
    run_jobs()
    return EarlyWarning.objects.filter(grid=version.grid).earliest("raised_at")
