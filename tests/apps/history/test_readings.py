import io
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from apps.grids.services.grids import create_grid
from apps.history import blocks
from apps.history.models import Block, Import
from apps.history.services.compaction import WORTH_MERGING, compact, compact_utility
from apps.history.services.readings import BLOCK_READINGS, read, store
from apps.jobs import services as jobs
from gridgene.formats import export
from gridgene.readings import to_datetime
from gridgene.resampling import resample
from tests.support.grids import records


def values(grid, like, *bounds):
    return resample(read(grid, *bounds), like.catalogue).totals


def test_a_block_holds_its_readings_and_only_their_meters(feeder):
    given = feeder.history[:2].to_readings()
    given = replace(given, meters=tuple(f'"é{name}\n' for name in given.meters))[np.array([40, 3, 5])]
    given.values[1, 2] = np.nan
    back = blocks.decode(memoryview(blocks.encode(given)))
    assert len(back.meters) == 3
    np.testing.assert_equal(
        [back.times, back.columns_in(given.meters), back.values],
        [given.times, given.meter_index, given.values],
    )


def test_readings_come_back_exactly_from_under_16_bytes_each(loaded_grid, feeder):
    history = feeder.history
    np.testing.assert_array_equal(values(loaded_grid, history), history.totals)
    start, end = map(to_datetime, history.times[[900, 1100]])
    np.testing.assert_array_equal(values(loaded_grid, history, start, end), history.totals[900:1100])
    assert sum(len(block.data) for block in Block.objects.all()) < 16 * len(history.to_readings())


def test_compaction_keeps_the_later_upload_winning(grid, feeder, admin):
    samples = feeder.history[:4]
    upload = Import.objects.create(
        utility=grid.utility, grid=grid, job=jobs.request("import", actor=admin.actor)
    )
    for value, rows, source in (
        (1, slice(0, 4), None),
        (2, slice(1, 4), None),
        (3, slice(2, 4), upload),
        (4, slice(3, 4), None),
        (4, slice(3, 4), None),
    ):
        store(
            grid,
            samples.with_totals(np.full_like(samples.totals, value))[rows].to_readings(),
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
    count = Block.objects.count()
    response = operator.api.post(f"/api/v1/grids/{loaded_grid.pk}/readings/", [good, good | change])
    assert response.status_code == 400
    assert response.json()["errors"][0]["row"] == 2
    assert cause in response.json()["detail"]
    assert Block.objects.count() == count


@pytest.mark.parametrize(("wide", "parquet"), [(False, False), (True, False), (True, True)])
def test_a_table_is_taken_as_the_body(wired, feeder, operator, wide, parquet):
    samples, file = feeder.history[:50], io.BytesIO()
    export.write_history(samples.to_readings(), file, wide=wide, parquet=parquet)
    content_type = "application/vnd.apache.parquet" if parquet else "text/csv"
    response = operator.api.generic(
        "POST", f"/api/v1/grids/{wired.pk}/readings/", file.getvalue(), content_type
    )
    assert response.json()["stored"] == len(samples.to_readings())
    np.testing.assert_array_equal(values(wired, samples), samples.totals)


def test_the_query_says_how_a_table_is_read(wired, operator):
    url, text = f"/api/v1/grids/{wired.pk}/readings/", "time;bus;P [kW]\n01/02/2025 08:00;2;1,5\n"
    assert operator.api.generic("POST", url, text, "text/csv").json()["errors"][0]["field"] == "day_first"
    operator.api.generic(
        "POST", url + "?day_first=true&loads_positive=true&zone=Asia/Tokyo", text, "text/csv"
    )
    assert operator.api.get(url).json()["results"] == [
        {
            "timestamp": "2025-01-31T23:00:00Z",
            "bus": "2",
            "v_pu": None,
            "p_mw": -0.0015,
            "q_mvar": None,
            "kw": -1.5,
        }
    ]


def test_a_grid_with_no_network_takes_its_meters_one_by_one(grid, operator):
    for name in "Mill", "Quay", "mill":
        reading = {"timestamp": "2025-01-01T00:00Z", "bus": name, "v_pu": 1}
        assert operator.api.post(f"/api/v1/grids/{grid.pk}/readings/", reading).status_code == 201
    assert [meter.name for meter in grid.meters.all()] == ["Mill", "Quay"]


def test_a_live_post_takes_few_queries(wired, feeder, operator, django_assert_max_num_queries):
    url = f"/api/v1/grids/{wired.pk}/readings/"
    operator.api.post(url, records(feeder.live[:1]))
    with django_assert_max_num_queries(8):
        assert operator.api.post(url, records(feeder.live[1:2])).status_code == 201


@pytest.mark.parametrize(("searched", "limit"), [(10**6, 3), (1, 3), (1, 1000)])
def test_pages_of_readings_give_each_once_in_order(wired, feeder, viewer, monkeypatch, searched, limit):
    monkeypatch.setattr("apps.history.api.readings.MAX_SEARCHED", searched)
    monkeypatch.setattr("apps.history.services.readings.BLOCK_READINGS", 40)
    samples = feeder.history[:12]
    for rows in slice(8, 12), slice(0, 5), slice(3, 9):
        store(wired, samples[rows].to_readings())
    url, found = f"/api/v1/grids/{wired.pk}/readings/?limit={limit}&meter=2&meter=18", []
    while url:
        page = viewer.api.get(url).json()
        url, found = page["next"], found + page["results"]
    times = [to_datetime(time).isoformat().replace("+00:00", "Z") for time in samples.times]
    assert [(row["timestamp"], row["bus"]) for row in found] == [
        (time, bus) for time in times for bus in ("2", "18")
    ]


def test_a_downloaded_history_imports_again_unchanged(loaded_grid, feeder, admin, upload, monkeypatch):
    monkeypatch.setattr("apps.history.downloads.PART_READINGS", 50_000)
    chunks = list(admin.api.get(f"/api/v1/grids/{loaded_grid.pk}/readings/export/").streaming_content)
    assert len(chunks) > 4
    copy = create_grid(actor=admin.actor, name="Copy", time_zone="America/Chicago")
    assert upload(copy, "history", {"h.csv": b"".join(chunks)})["report"]["rows_merged"] == 0
    np.testing.assert_array_equal(values(copy, feeder.history), feeder.history.totals)


def test_compaction_leaves_full_blocks_and_a_short_tail_alone(loaded_grid, feeder, django_assert_num_queries):
    before = set(Block.objects.values_list("pk", flat=True))
    for row in range(WORTH_MERGING):
        if row == WORTH_MERGING - 2:
            with django_assert_num_queries(1):
                compact_utility(loaded_grid.utility_id)
        store(loaded_grid, feeder.live[row : row + 1].to_readings())
        Block.objects.update(received_at=timezone.now() - timedelta(hours=1))
    compact_utility(loaded_grid.utility_id)
    assert Block.objects.count() == len(before)
    assert Block.objects.filter(pk__in=before, count=BLOCK_READINGS).count() == len(before) - 1
    live = feeder.live[:WORTH_MERGING]
    np.testing.assert_array_equal(values(loaded_grid, live, to_datetime(live.times[0])), live.totals)


def test_a_small_body_that_holds_too_much_is_refused(wired, feeder, operator, monkeypatch):
    monkeypatch.setattr("apps.history.api.readings.MAX_CELLS", 500)
    file = io.BytesIO()
    export.write_history(feeder.history[:4].to_readings(), file, parquet=True)
    url = f"/api/v1/grids/{wired.pk}/readings/"
    response = operator.api.generic("POST", url, file.getvalue(), "application/octet-stream")
    assert "may have 100 rows" in response.json()["detail"]
