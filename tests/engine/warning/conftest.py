"""One simulated feeder history, and what each method learns from its first part."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from gridgene.simulation import ieee33
from gridgene.simulation.failures import random_failures
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.matcher import History
from gridgene.warning.settings import Method, Settings

START = datetime(2025, 3, 1, tzinfo=UTC)
INTERVAL = timedelta(minutes=15)


@pytest.fixture(scope="session")
def split():
    return START + timedelta(days=75)


@pytest.fixture(scope="session")
def feeder(split):
    case, end = ieee33.case(), split + timedelta(days=15)
    failures = random_failures(case, START, end, INTERVAL, count=48)
    simulated = simulate_operation(case, START, end, INTERVAL, failures=failures)
    return History(simulated.samples, simulated.faults)


@pytest.fixture(scope="session")
def past(feeder, split):
    faults = tuple(fault for fault in feeder.faults if fault.time < split)
    return replace(feeder, samples=feeder.samples[: feeder.samples.count_before(split)], faults=faults)


@pytest.fixture(scope="session")
def future(feeder, split):
    return feeder.samples[feeder.samples.count_before(split) :]


@pytest.fixture(scope="session")
def train_on_past(past):
    return cache(lambda method: methods.train(past, Settings(method)))


@pytest.fixture(params=list(Method))
def each_method(request):
    return request.param


@pytest.fixture
def each_training(train_on_past, each_method):
    return train_on_past(each_method)


@pytest.fixture
def classic(train_on_past):
    return train_on_past(Method.CLASSIC)
