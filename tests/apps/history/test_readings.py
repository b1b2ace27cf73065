from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from apps.history.models import Block, Import
from apps.history.services.compaction import compact
from apps.history.services.readings import read, store
from apps.jobs import services as jobs
from gridgene.readings import to_datetime


def values(grid, like, *bounds):
    return read(grid, *bounds).snap(like.sampling, like.meters).values


def test_readings_come_back_exactly_from_under_16_bytes_each(loaded_grid, feeder):
    history = feeder.history
    np.testing.assert_array_equal(values(loaded_grid, history), history.values)
    start, end = map(to_datetime, history.times[[900, 1100]])
    np.testing.assert_array_equal(values(loaded_grid, history, start, end), history.values[900:1100])
    assert sum(len(block.data) for block in Block.objects.all()) < 16 * len(history.to_readings())


def test_compaction_keeps_the_later_upload_winning(grid, feeder, admin):
    samples = feeder.history[:4]
    upload = Import.objects.create(grid=grid, job=jobs.request("import", actor=admin.actor))
    for value, rows, source in (
        (1, slice(0, 4), None),
        (2, slice(1, 4), None),
        (3, slice(2, 4), upload),
        (4, slice(3, 4), None),
        (4, slice(3, 4), None),
    ):
        store(
            grid,
            replace(samples, values=np.full_like(samples.values, value))[rows].to_readings(),
            source=source,
        )
    Block.objects.update(received_at=timezone.now() - timedelta(hours=1))
    compact(grid.pk)
    assert Block.objects.count() == 3
    assert values(grid, samples)[:, 0, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"bus": "99"}, "99"), ({"v_pu": "high"}, "high"), ({"timestamp": "2099-01-01T00:00Z"}, "future")],
)
def test_a_bad_reading_is_named_and_the_batch_is_not_stored(loaded_grid, operator, change, cause):
    good = {"timestamp": "2024-06-01T00:00Z", "bus": "2", "v_pu": 1.0, "p_mw": -0.1, "q_mvar": -0.05}
    blocks = Block.objects.count()
    response = operator.api.post(f"/api/v1/grids/{loaded_grid.pk}/readings/", [good, good | change])
    assert response.status_code == 400
    assert response.json()["errors"][0]["row"] == 2
    assert cause in response.json()["detail"]
    assert Block.objects.count() == blocks
