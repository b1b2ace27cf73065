"""Every channel is stored, counted once, and handed on in order of arrival."""

import json
import struct
import threading
from datetime import UTC, datetime, timedelta
from importlib import import_module

import numpy as np
import pytest
from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from apps.history import blocks
from apps.history.models import Block
from apps.history.services import backlog, census, compaction
from apps.history.services.assembly import load_history
from apps.history.services.readings import read, store
from gridgene.readings import EPOCH, Measurand, Quantity, Readings, to_instant

START = datetime(2025, 1, 1, tzinfo=UTC)
SCADA = tuple(Measurand(Quantity(name), phase) for name in ("volts", "amps", "kw", "kvar") for phase in "ABC")
SMART = Measurand(Quantity.VOLTS), Measurand(Quantity.KWH)


def made(meters, minutes, measurands=SMART, value=240.0):
    times = np.repeat(to_instant(START) + np.array(minutes, "m8[m]"), len(meters))
    index = np.tile(np.arange(len(meters), dtype=np.int32), len(minutes))
    return Readings(times, index, np.full((len(times), len(measurands)), value), tuple(meters), measurands)


def compact(grid):
    Block.objects.update(received_at=timezone.now() - timedelta(hours=1))
    compaction.compact(grid.pk)


def test_scadas_columns_pad_no_smart_meter_even_after_compaction(grid):
    for first in 0, 60:
        smart = made(["m1", "m2"], range(first, first + 60, 15))
        store(grid, Readings.join([made(["head"], range(first, first + 60), SCADA), smart]))
    compact(grid)
    assert Block.objects.count() == 1
    assert [(part.meters, part.values.shape) for part in read(grid)] == [
        (("head",), (120, 12)),
        (("m1", "m2"), (16, 2)),
    ]
    catalogue = load_history(grid).samples.catalogue
    assert [interval.seconds for interval in catalogue.intervals] == [60, 900, 900]
    assert len(catalogue.channels) == 12 + 2 * 2


def test_a_register_keeps_its_last_digit(grid):
    store(grid, made(["m1"], [0], (Measurand(Quantity.KWH_REGISTER),), 12_345_678.901))
    assert read(grid)[0].values[0, 0] == 12_345_678.901


@pytest.mark.parametrize("seed", range(3))
def test_the_census_counts_each_meter_and_time_once_whatever_came_when(grid, monkeypatch, seed):
    monkeypatch.setattr(census, "STEP_READINGS", 30)
    random = np.random.default_rng(seed)
    sent = set()
    for _ in range(12):
        meters = random.permutation(["a", "b", "c"])[: random.integers(1, 4)].tolist()
        minutes = random.integers(0, 60, 15).tolist()
        store(grid, made(meters, minutes, SCADA if random.random() < 0.3 else SMART))
        sent |= {(meter, START + timedelta(minutes=minute)) for meter in meters for minute in minutes}
        if random.random() < 0.3:
            compact(grid)
        if random.random() < 0.5:
            census.current(grid)
    tally = census.current(grid)
    assert (tally.count, tally.last_readings) == (len(sent), dict(sorted(sent)))


def test_arrivals_come_whatever_their_times_and_compaction_hides_none(grid):
    store(grid, made(["a"], [60]))
    cursor = backlog.last_block(grid)
    store(grid, made(["b"], [0]))
    store(grid, made(["c"], [75]))

    def arrived(after):
        found = backlog.arrivals(grid, EPOCH, timezone.now(), after=after, until=backlog.last_block(grid))
        return [one.readings.meters for one in found]

    assert arrived(cursor) == [("b",), ("c",)]
    compact(grid)
    assert {"b", "c"} <= set(arrived(cursor)[0])
    assert arrived(backlog.last_block(grid)) == []


def test_a_grids_blocks_commit_in_the_order_of_their_ids(transactional_db, grid, monkeypatch):
    monkeypatch.setattr(
        "apps.jobs.services.wake", lambda *given, **named: None
    )  # Its row would order them too.
    store(grid, made(["a"], [0]))
    finished = threading.Event()

    def post():
        store(grid, made(["a"], [30]))
        finished.set()
        connection.close()

    with transaction.atomic():
        store(grid, made(["a"], [15]))
        threading.Thread(target=post).start()
        assert not finished.wait(0.5)
    assert finished.wait(30)


def test_a_bare_block_of_the_last_release_is_converted(grid):
    row = struct.pack("<qi3f", int(START.timestamp() * 1e6), 0, 1.0, -0.5, float("nan"))
    data = b"bare" + struct.pack("<I", 1) + row + json.dumps(["Mill"]).encode()
    Block.objects.create(grid=grid, first_at=START, last_at=START, count=1, received_at=START, data=data)
    import_module("apps.history.migrations.0005_one_block_format").convert(apps, None)
    found = blocks.decode(Block.objects.get().data)
    assert (found.meters, found.times[0]) == (("Mill",), to_instant(START))
    np.testing.assert_equal(found.values, [[1, -0.5, np.nan]])
