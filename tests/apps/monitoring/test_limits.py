"""Voltage outside its limits is noticed with no network, no training and no gene table."""

import numpy as np
import pytest

from apps.history.services.readings import store
from apps.monitoring.services import limits
from gridgene.readings import to_instant
from gridgene.samples import Samples, Sampling
from tests.support.grids import INTERVAL, START


@pytest.fixture
def post(grid, viewer, run_jobs):
    """Posts (instants, meters) voltages from a row on, and gives each notice's title and rows."""

    def post(first, voltages):
        times = to_instant(START) + (first + np.arange(len(voltages))) * np.timedelta64(INTERVAL)
        totals = np.full((*voltages.shape, 3), np.nan, np.float32)
        totals[:, :, 0] = voltages
        names = tuple(f"m{number}" for number in range(voltages.shape[1]))
        grid.refresh_from_db()
        store(grid, Samples.of_totals(times, names, totals, Sampling(INTERVAL)).to_readings())
        limits.check_where_due(grid.utility_id)
        run_jobs()
        return [
            (
                one.title,
                (one.started_at - START) // INTERVAL,
                one.ended_at and (one.ended_at - START) // INTERVAL,
            )
            for one in grid.notices.order_by("started_at")
        ]

    return post


def test_a_spell_is_one_notice_however_its_readings_come(post):
    voltages = np.ones((2000, 2))
    voltages[100:103, 1] = 1.06
    voltages[1490:1510, 0] = 0.94
    high = "Voltage is above its limit at meter m1", 100, 103
    assert post(0, voltages[:1500]) == [high, ("Voltage is below its limit at meter m0", 1490, None)]
    for first in 1500, 1505, 1512, 1400:
        found = post(first, voltages[first : first + 12])
    assert found == [high, ("Voltage is below its limit at meter m0", 1490, 1510)]


def test_many_meters_share_a_notice(post):
    assert post(0, np.full((4, 300), 1.07)) == [("Voltage is above its limit at 300 meters", 0, None)]


def test_a_grid_may_have_limits_of_its_own(post, grid, admin):
    policy = {"voltage_standard": "en_50160", "lowest_voltage_pu": 0.98}
    assert admin.api.patch(f"/api/v1/grids/{grid.pk}/policy/", policy).status_code == 200
    assert post(0, np.tile([1.07, 0.97], (4, 1))) == [("Voltage is below its limit at meter m1", 0, None)]
