"""Simulated faults on the IEEE 33-bus feeder, and a grid that can diagnose them."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.diagnoses.models import Diagnosis
from apps.diagnoses.services import intake, phasors, training
from apps.grids.services.meters import choose_buses
from apps.grids.services.networks import set_network
from gridgene.formats.comtrade import write_record
from gridgene.formats.source import Source
from gridgene.phasors import FaultType
from gridgene.simulation import ieee33
from gridgene.simulation.deviations import EXACT
from gridgene.simulation.disturbances import Cause, Feeder, Plan
from gridgene.simulation.faults import TYPES
from gridgene.simulation.recordings import record_event

TIME = datetime(2025, 6, 3, 14, 30, tzinfo=UTC)
METERS = tuple(ieee33.SIX_METERS)
QUICK = {"training_events": 1000, "test_events": 24}

network = cache(ieee33.feeder_model)


def simulate(section="L9", fault_type="AG", *, cause=Cause.FAULT, on=None, meters=METERS, seed=0):
    """Half way along the section, through 2 Ω."""
    feeder = Feeder(on or network(), meters)
    values = cause, TYPES.index(FaultType(fault_type)), feeder.sections.names.index(section), 0.5, 2.0
    plan = Plan(*(np.array([value]) for value in values))
    return feeder, feeder.simulate(plan, np.random.default_rng(seed), spread=EXACT)


def phasor_rows(*arguments, **options):
    return phasors.to_rows(simulate(*arguments, **options)[1].measurements(0))


def records(*arguments, time=TIME, **options):
    return record_event(*simulate(*arguments, **options), 0, time, np.random.default_rng(0))


def sources(by_name):
    return [
        Source(f"{name}.{suffix}", data)
        for name, record in by_name.items()
        for suffix, data in zip(("cfg", "dat"), write_record(record), strict=True)
    ]


def uploads(files):
    return [SimpleUploadedFile(source.name, source.read()) for source in files]


@pytest.fixture
def modelled_grid(grid, admin):
    """With the feeder's OpenDSS model and six meters."""
    set_network(grid, network())
    choose_buses(grid, METERS, actor=admin.actor)
    grid.refresh_from_db()
    return grid


@pytest.fixture
def diagnosis_model(modelled_grid, admin, run_jobs):
    training.start_training(modelled_grid, actor=admin.actor, **QUICK)
    run_jobs()
    return modelled_grid.diagnosis_models.get()


@pytest.fixture
def diagnosis(diagnosis_model, run_jobs):
    """Of an AG fault on L9 at `TIME`, from six records."""
    intake.submit_files(diagnosis_model.grid, sources(records()))
    run_jobs()
    return Diagnosis.objects.get(grid=diagnosis_model.grid)
