from datetime import timedelta

import pytest
from django.utils import timezone

from apps.cases.services import life
from apps.history.services.readings import store
from apps.monitoring.models import EarlyWarning
from gridgene.readings import to_datetime


class Clock:
    """Puts the present in the simulated feeder's time."""

    def __init__(self, now):
        self.time = now

    def advance(self, **length):
        self.time += timedelta(**length)

    def __call__(self):
        self.advance(microseconds=1)
        return self.time


@pytest.fixture
def clock(feeder, monkeypatch):
    """Ask for it before `version`."""
    clock = Clock(to_datetime(feeder.history.times[-1]))
    monkeypatch.setattr(timezone, "now", clock)
    return clock


@pytest.fixture
def send(clock, version, run_jobs):
    """Samples arrive as their time comes."""

    def send(samples, *, match=True):
        clock.time = max(clock.time, to_datetime(samples.times[-1]) + timedelta(seconds=2))
        store(version.grid, samples.to_readings())
        if match:
            run_jobs()

    return send


@pytest.fixture
def new_warning(version):
    """Makes a warning that no matcher raised."""

    def make(at, name="L9", cleared_at=None):
        grid = version.grid
        grid.refresh_from_db()
        component = grid.components.get(name=name)
        warning = EarlyWarning.objects.create(
            **dict.fromkeys(["raised_at", "alert_at", "revised_at", "state_at"], at),
            **dict.fromkeys(["component", "first_component"], component),
            grid=grid,
            kind="warning",
            version=version,
            score=2,
            threshold=1,
            evidence={"letters": "EG", "candidates": [], "deviations": [], "match": None, "similar": []},
        )
        life.begin(warning, "Raised")
        if cleared_at:
            life.clear(warning, cleared_at)
        return warning

    return make
