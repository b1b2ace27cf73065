"""Charts read summaries where readings are many, and show what the readings would."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from apps.grids.services.meters import remove_meter
from apps.history import blocks, tiles
from apps.history.models import Block
from apps.history.services import compaction, readings, retention, summaries
from apps.jobs import services as jobs
from gridgene.readings import Readings, to_datetime, to_instant
from gridgene.samples import Samples, Sampling

START = datetime(2023, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
WEEK = timedelta(weeks=1)
SECONDS = 20_000
END = START + SECONDS * SECOND
COARSE = 64 * SECOND


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in readings, compaction, summaries:
        monkeypatch.setattr(module, "BLOCK_READINGS", 1000)
    monkeypatch.setattr(summaries, "READINGS_TO_A_CELL", 2)


@pytest.fixture(autouse=True, params=["small grid", "large grid"])
def size(request, monkeypatch):
    if request.param == "large grid":
        monkeypatch.setattr(summaries, "GROUP_METERS", 1)


large_only = pytest.mark.parametrize("size", ["large grid"], indirect=True)


@pytest.fixture
def summarise(grid, run_jobs):
    def run():
        jobs.wake("summarise", utility_id=grid.utility_id, grid_id=grid.pk)
        run_jobs()
        grid.refresh_from_db()

    return run


def level(first, last, value, meters=("a", "b")):
    times = to_instant(START) + np.arange(first, last).astype("m8[s]")
    values = np.full((len(times), len(meters), 3), value, np.float32)
    return Samples.of_totals(times, meters, values, Sampling(SECOND)).to_readings()


def outline(grid, start=START, end=END, resolution=COARSE, meters="abc"):
    return Readings.join(list(summaries.outline(grid, start, end, resolution, set(meters))))


def overall(grid, start=START, end=END, resolution=COARSE):
    grid.refresh_from_db()
    return Readings.join(list(summaries.overall_outline(grid, start, end, resolution)))


def extremes(found, cell):
    """By meter and cell, worked out one reading at a time."""
    cells = {}
    for time, meter, values in zip(found.times.view(np.int64), found.meter_index, found.values, strict=True):
        low, high = cells.get(key := (found.meters[meter], time // cell), (values, values))
        cells[key] = np.fmin(low, values), np.fmax(high, values)
    return cells


@pytest.mark.parametrize("seed", range(4))
def test_an_outline_has_the_extremes_of_the_readings_whatever_came_when(grid, summarise, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(summaries, "TURN_SECONDS", seed % 2)
    cell = 1 << 26
    start = to_datetime(np.datetime64(tiles.stamp(START) // cell * cell, "us"))
    for turn in range(8):
        first = random.integers(SECONDS // 4)
        meters = tuple(random.permutation(["a", "b", "c"])[: random.integers(1, 4)].tolist())
        posted = level(first, first + random.choice([3, 300, 3000]) if turn else first + 3000, 0, meters)
        posted.values[:] = np.where(
            random.random(posted.values.shape) < 0.2, np.nan, random.random((len(posted), 3))
        )
        readings.store(grid, posted[random.permutation(len(posted))])
        if random.random() < 0.3:
            Block.objects.update(received_at=timezone.now() - timedelta(hours=1))
            compaction.compact(grid.pk)
        if not turn or random.random() < 0.5:
            summarise()
        if turn % 3 == 1:
            shown = outline(grid, start, END, timedelta(microseconds=cell))
            [stored] = readings.resolved(grid.blocks.all())
            np.testing.assert_equal(extremes(shown, cell), extremes(stored, cell))
            as_one = replace(stored, meter_index=0 * stored.meter_index, meters=(summaries.ALL_METERS,))
            shown = overall(grid, start, END, timedelta(microseconds=cell))
            np.testing.assert_equal(extremes(shown, cell), extremes(as_one, cell))
    assert grid.summaries.exists()


def test_twenty_times_the_readings_take_no_more_decoding(grid, summarise, monkeypatch):
    readings.store(grid, level(0, 5 * SECONDS, 1))
    summarise()
    decoded, decode = [], blocks.decode
    monkeypatch.setattr(blocks, "decode", lambda data: decoded.append(data) or decode(data))
    for seconds in SECONDS // 4, 5 * SECONDS:
        decoded.clear()
        outline(grid, START, START + seconds * SECOND, seconds * SECOND / 700)
        assert len(decoded) < 36  # of 200 blocks


def test_a_correction_shows_at_once_and_is_summarised_in_the_next_round(grid, summarise, run_jobs):
    for batch in level(0, SECONDS, 1), level(9000, 9001, 2.5):
        readings.store(grid, batch)
    summarise()
    count = grid.summaries.count()
    assert outline(grid).values.max() == 2.5
    readings.store(grid, level(9000, 9001, 1.5))
    assert outline(grid).values.max() == overall(grid).values.max() == 1.5
    summaries.summarise_where_due(grid.utility_id)
    run_jobs()
    assert (outline(grid).values.max(), grid.summaries.count()) == (1.5, count)
    assert not grid.blocks.filter(is_summarised=False).exists()


def spike(upload, grid):
    return upload(grid, "history", {"a.csv": "timestamp,bus,v_pu\n2023-01-01T02:00:00Z,a,2.5\n"})["url"]


@pytest.mark.parametrize("during_a_turn", [False, True])
def test_an_undone_import_leaves_no_trace(grid, summarise, upload, admin, monkeypatch, during_a_turn):
    readings.store(grid, level(0, SECONDS, 1))
    undos, make = [spike(upload, grid) + "undo/"], summaries._make

    def undo():
        while undos:
            assert outline(grid).values[:, 0].max() == 2.5
            assert admin.api.post(undos.pop()).status_code == 200

    if during_a_turn:
        monkeypatch.setattr(summaries, "_make", lambda *given: (make(*given), undo())[0])
    summarise()
    undo()
    assert outline(grid).values.max() == overall(grid).values.max() == 1
    summarise()
    assert outline(grid).values.max() == overall(grid).values.max() == 1
    assert len(outline(grid)) < SECONDS / 2


def test_a_block_that_is_compacted_during_a_turn_is_not_taken_as_counted(grid, summarise, monkeypatch):
    readings.store(grid, level(0, SECONDS, 1))
    readings.store(grid, level(100, 101, 1))
    make = summaries._make

    def make_then_compact(*given):
        made = make(*given)
        readings.store(grid, level(9000, 9001, 2.5))
        Block.objects.update(received_at=timezone.now() - timedelta(hours=1))
        compaction.compact(grid.pk)
        return made

    monkeypatch.setattr(summaries, "TURN_SECONDS", 1000)
    monkeypatch.setattr(summaries, "_make", make_then_compact)
    summarise()
    assert outline(grid).values.max() == 2.5


def test_removed_readings_leave_the_summaries(grid, summarise):
    readings.store(grid, level(0, SECONDS, 1))
    summarise()
    Block.objects.update(received_at=timezone.now() - timedelta(days=31))
    grid.retention_days = 30
    assert retention.remove_old_readings(grid) == 2 * SECONDS
    assert len(outline(grid)) == len(overall(grid)) == 0


def test_a_gap_holds_no_time_of_an_outline(grid, summarise):
    for batch in level(0, 9000, 1), level(9300, SECONDS, 1):
        readings.store(grid, batch)
    summarise()
    for shown in outline(grid), overall(grid):
        assert len(readings.between(shown, START + 9000 * SECOND, START + 9300 * SECOND)) == 0


def test_a_removed_meter_leaves_the_overall_outline_and_keeps_its_own(grid, summarise, admin):
    for batch in level(0, SECONDS, 1), level(0, SECONDS, 2, meters=("c",)):
        readings.store(grid, batch)
    summarise()
    assert overall(grid).values.max() == 2
    remove_meter(grid.meters.get(name="c"), actor=admin.actor)
    for _ in range(2):
        assert (overall(grid).values.max(), outline(grid, meters="c").values.max()) == (1, 2)
        summarise()


def quarter_hours(weeks):
    """Of ten meters, from `START`. Each value is its own."""
    times = to_instant(START) + np.arange(weeks * 672) * np.timedelta64(15, "m")
    values = np.arange(len(times) * 30, dtype=np.float32).reshape(-1, 10, 3)
    return Samples.of_totals(times, tuple("abcdefghij"), values, Sampling(WEEK / 672))


@large_only
def test_a_week_of_one_meter_or_of_all_reads_few_of_the_readings(grid, summarise, monkeypatch):
    monkeypatch.setattr(summaries, "BLOCK_READINGS", 100)
    monkeypatch.setattr(summaries, "READINGS_TO_A_CELL", 12)
    samples = quarter_hours(2)
    readings.store(grid, samples.to_readings())
    summarise()
    decoded, decode = [], blocks.decode
    monkeypatch.setattr(blocks, "decode", lambda data: decoded.append(decode(data)) or decoded[-1])
    week = START + WEEK / 2, START + 3 * WEEK / 2, WEEK / 700
    own = outline(grid, *week, meters="d")
    np.testing.assert_equal(own.times, samples.times[336:1008])
    np.testing.assert_equal(own.values, samples.totals[336:1008, 3])
    np.testing.assert_equal(overall(grid, *week).values, samples.totals[336:1008, [0, 9]].reshape(-1, 3))
    assert sum(map(len, decoded)) < 672 * 10


@large_only
def test_fine_summaries_of_each_meter_are_kept_for_five_weeks(grid, summarise, monkeypatch):
    monkeypatch.setattr(summaries, "BLOCK_READINGS", 500)
    monkeypatch.setattr(summaries, "READINGS_TO_A_CELL", 12)
    samples = quarter_hours(7)
    for part in samples[:1344], samples[1344:]:
        readings.store(grid, part.to_readings())
        summarise()
    oldest = grid.summaries.filter(is_overall=False, level=summaries.FINE_LEVEL).earliest("first_at")
    assert oldest.first_at <= START + 2 * WEEK <= oldest.last_at
    first_week = outline(grid, START, START + WEEK, WEEK / 700, meters="d")
    np.testing.assert_equal(first_week.values, samples.totals[:672, 3])


def test_readings_that_are_far_apart_in_one_block_are_no_trouble(grid, summarise, monkeypatch):
    monkeypatch.setattr(readings, "BLOCK_READINGS", 10_000)
    readings.store(grid, Readings.join([level(0, 4000, 1), level(10**7, 10**7 + 1, 2)]))
    summarise()
    assert outline(grid, START, START + 10**8 * SECOND, 10**6 * SECOND).values.max() == 2


def test_a_bulk_post_is_summarised_without_waiting_for_a_round(
    grid, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(readings, "BLOCK_READINGS", 10_000)
    for seconds, is_woken in (1, False), (3000, True):
        with django_capture_on_commit_callbacks(execute=True):
            readings.store(grid, level(0, seconds, 1))
        assert jobs.Job.objects.filter(kind="summarise").exists() == is_woken


def test_blocks_from_before_there_were_summaries_are_drawn_and_summarised(transactional_db, grid, run_jobs):
    first = [("history", "0001_initial")]
    old = MigrationExecutor(connection).migrate(first).apps.get_model("history", "Block")
    for row in readings.encode(level(0, SECONDS, 1.5)):
        fields = {name: getattr(row, name) for name in ("first_at", "last_at", "count", "data")}
        old.objects.create(grid_id=grid.pk, received_at=END, **fields)
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    assert len(outline(grid)) == 2 * SECONDS
    jobs.wake("compact", utility_id=grid.utility_id)
    run_jobs()
    assert len(outline(grid)) < SECONDS / 2
    assert set(outline(grid).values.flat) == {1.5}


@large_only
def test_an_upgrade_summarises_a_large_grid_whose_blocks_were_all_counted(
    transactional_db, grid, run_jobs, monkeypatch
):
    readings.store(grid, level(0, 400, 1.5, meters=tuple(f"m{number}" for number in range(101))))
    Block.objects.update(is_summarised=True)
    MigrationExecutor(connection).migrate([("history", "0012_time_of_undo")])
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    monkeypatch.setattr(summaries, "GROUP_METERS", 100)
    jobs.Job.objects.filter(kind="summarise").delete()
    jobs.wake("compact", utility_id=grid.utility_id)
    run_jobs()
    shown = overall(grid)
    assert len(shown) < 101 * 400 / 10
    assert set(shown.values.flat) == {1.5}
