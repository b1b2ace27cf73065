from datetime import datetime, timedelta
from unittest import mock

import numpy as np
import pytest
from django.utils import timezone

from apps.grids.services.grids import create_grid
from apps.history.models import Block
from apps.history.services import census, holds
from apps.history.services.entries import add_faults
from apps.history.services.readings import read, store
from apps.history.services.retention import AFTERMATH, LEAST_RUN_UP, RUN_UP_INTERVALS, remove_old_readings
from apps.jobs.models import Job
from apps.jobs.sweeper import start_periodic_jobs
from gridgene.faults import Fault
from gridgene.readings import Readings, to_datetime
from gridgene.warning.signature.timing import HORIZON
from tests.support.grids import INTERVAL, START

RUN_UP = RUN_UP_INTERVALS * INTERVAL


@pytest.fixture
def aged(wired, feeder):
    """Ten weeks of readings, stored long ago, of which the last three days are within the retention."""
    store(wired, feeder.history.to_readings())
    Block.objects.update(received_at=timezone.now() - timedelta(days=31))
    wired.retention_days = (timezone.now() - START).days - 67
    return wired


def times(grid):
    return set(map(to_datetime, np.unique(Readings.join(read(grid)).times)))


def test_old_readings_go_but_those_behind_a_fault_or_held_by_a_later_app(aged, monkeypatch):
    fault, held = START + timedelta(days=15), START + timedelta(days=45)
    add_faults(aged, [Fault(fault, restored_at=fault + timedelta(days=1))])
    monkeypatch.setattr(
        "apps.history.services.retention.HOLDERS", [*holds.HOLDERS, lambda grid: [(held, held)]]
    )
    before, cutoff = times(aged), timezone.now() - timedelta(days=aged.retention_days)
    assert remove_old_readings(aged) > 0
    assert times(aged) == {
        time
        for time in before
        if time >= cutoff
        or fault - RUN_UP <= time <= fault + timedelta(days=1) + AFTERMATH
        or held - RUN_UP <= time <= held + AFTERMATH
    }
    assert remove_old_readings(aged) == 0
    assert census.current(aged).count == len(Readings.join(read(aged)))


def test_nothing_goes_unasked_or_just_after_it_was_uploaded(aged):
    days, aged.retention_days = aged.retention_days, None
    assert remove_old_readings(aged) == 0
    aged.retention_days = days
    Block.objects.update(received_at=timezone.now())
    assert remove_old_readings(aged) == 0


def test_the_run_up_covers_the_horizon_of_a_gene():
    assert LEAST_RUN_UP > HORIZON


def test_the_readings_behind_a_gene_outlast_its_fault(version, feeder):
    grid = version.grid
    grid.faults.all().delete()
    Block.objects.update(received_at=timezone.now() - timedelta(days=31))
    grid.retention_days, before = 30, times(grid)
    remove_old_readings(grid)
    sources = {time for gene in version.genes.all() for time in gene.plain.fault_times}
    behind = {time for time in before if any(fault - RUN_UP <= time <= fault for fault in sources)}
    assert behind
    assert behind <= times(grid)


def test_the_daily_job_trims_only_the_grid_that_asks(aged, admin, feeder, run_jobs):
    other = create_grid(actor=admin.actor, name="Kept")
    store(other, feeder.history[:10].to_readings())
    Block.objects.update(received_at=timezone.now() - timedelta(days=31))
    url = f"/api/v1/grids/{aged.pk}/"
    admin.api.patch(url, {"retention_days": aged.retention_days})
    start_periodic_jobs()
    with mock.patch("django.utils.timezone.now", return_value=timezone.now() + timedelta(days=1)):
        cutoff = timezone.now() - timedelta(days=aged.retention_days)
        run_jobs()
    kept = feeder.history[feeder.history.count_before(cutoff) :].to_readings()
    removed = len(feeder.history.to_readings()) - len(kept)
    assert Job.objects.get(kind="retention", utility=aged.utility).result == {
        "summary": f"{removed:,} readings removed"
    }
    [first, *_] = admin.api.get(url + "readings/").json()["results"]
    assert datetime.fromisoformat(first["timestamp"]) == to_datetime(kept.times[0])
    assert f"{len(kept):,} readings" in admin.client.get(f"/grids/{aged.pk}/data/").text
    assert len(times(other)) == 10
