"""A simulated feeder with a tie switch, and what the signature method learns from eight weeks of it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gridgene.network.model import Branch, Component, Kind
from gridgene.simulation import ieee33
from gridgene.simulation.failures import Failure
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.matcher import History
from gridgene.warning.settings import Settings

LOGGED = ("bus 24", "line L20", "breaker CB6", "generator DG1")


class Grid:
    """Times are in days from the start. The past is the first 56, with three faults of each of `LOGGED`."""

    start = datetime(2025, 3, 1, tzinfo=UTC)
    split = 56

    def __init__(self):
        case = ieee33.case()
        tie = Branch("tie", "12", "22", 1.2, 1.2, is_switch=True, closed=False)
        self.network = replace(case, branches=(*case.branches, tie))
        self.switched = self.network.switched({"tie": True, "L9": False})
        self.case = self.network
        failures = [self.failure(name, 4 + 4 * place) for place, name in enumerate(LOGGED * 3)]
        simulated = self.simulate(self.split, failures)
        self.past = History(simulated.samples, simulated.faults, self.network)

    def day(self, day):
        return self.start + timedelta(days=day)

    def component(self, name):
        kind, name = name.split()
        return Component(Kind(kind), name)

    def failure(self, name, day, severity=1.5, **options):
        """Develops for 18 hours up to `day`."""
        times = self.day(day - 0.75), self.day(day), self.day(day + 0.1)
        return Failure(self.component(name), *times, severity, **options)

    def simulate(self, days, failures=(), network=None):
        case = network or self.network
        return simulate_operation(case, self.start, self.day(days), failures=failures)

    def future(self, days, *failures, network=None):
        """The samples of `days` more, in which each `(component, day of them)` fails."""
        failures = [self.failure(name, self.split + day, *rest) for name, day, *rest in failures]
        samples = self.simulate(self.split + days, failures, network).samples
        return samples[samples.count_before(self.day(self.split)) :]

    def switching(self, days, day, *failures):
        """The future, with the tie switched in from its `day` on."""
        before, after = (self.future(days, *failures, network=network) for network in (None, self.switched))
        return before.with_totals(np.concatenate([before.totals[: day * 96], after.totals[day * 96 :]]))

    def first_name(self, step, day):
        """What the first warning named while a fault developed toward that day of the future."""
        end = self.day(self.split + day)
        raised = [alert for alert in step.alerts if end - timedelta(days=0.75) <= alert.raised_at < end]
        return str(raised[0].candidates[0].component) if raised and raised[0].candidates else None

    def raised(self, step):
        return sorted({alert.raised_at for alert in step.alerts})

    def unmodified(self, trained, samples):
        """The times of the warnings that a matcher raises when nothing is done to it or its readings."""
        return self.raised(trained.model.start(trained.genes).feed(samples))

    def told(self, step, *kinds):
        return [(notice.kind, notice.meter, notice.ended) for notice in step.notices if notice.kind in kinds]


@pytest.fixture(scope="session")
def grid():
    return Grid()


@pytest.fixture(scope="session")
def train(grid):
    """Trains on the past with some of its parts replaced."""

    def train(settings=None, **changes):
        return methods.train(replace(grid.past, **changes), settings or Settings())

    return train


@pytest.fixture(scope="session")
def trained(train):
    return train()


@pytest.fixture
def matcher(trained):
    return trained.model.start(trained.genes)
