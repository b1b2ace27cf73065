"""A history that is read a part at a time equals one that is read whole."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from gridgene.formats.history import spool
from gridgene.formats.history.ordering import by_time
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source
from gridgene.readings import Readings

# Through the night on which Berlin's clocks go back.
TIMES = pl.Series(np.datetime64("2024-10-26T12:00", "us") + np.arange(100) * np.timedelta64(15, "m"))
WALL = TIMES.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin").dt.strftime("%F %T")
VOLTS = {"North": 230, "South": 120, "Rare": 400}


def tags(random):
    """By tag, in volts by phase. One meter lacks a phase for a while, and one reports only at the end."""
    lines = [
        f"{time},{meter},Voltage {phase} (V),{volts * random.uniform(0.98, 1.02):.2f}"
        for meter, volts in VOLTS.items()
        for phase in ("L1", "L2")
        for row, time in enumerate(WALL)
        if (meter, phase, row < 40) != ("South", "L2", True) and (meter != "Rare" or row > 96)
    ]
    return ["\n".join(["time,meter,tag,value", *lines])]


def shuffled_with_repeats(random):
    rows = [
        f"{time}Z,{random.integers(4)},{random.random():.3f},"
        for time in TIMES.sample(600, with_replacement=True, seed=1)
    ]
    return ["\n".join(["timestamp,bus,v_pu,p_mw", *rows])]


def wide(random):
    return ["\n".join(["time,a.v_pu,b.v_pu", *(f"{time},{random.random():.3f},1" for time in WALL)])]


def files_that_overlap(random):
    return [*wide(random), *shuffled_with_repeats(random), *wide(random)]


def read(texts):
    reader = HistoryReader(options=ReadOptions(zone="Europe/Berlin"))
    parts = list(by_time(reader.parts(Source.from_bytes("a.csv", text.encode()) for text in texts)))
    reports = reader.reports
    whole = Readings.join(parts)
    ordered = whole[np.lexsort((whole.meter_index, whole.times))]
    return parts, [replace(report, first_readings=()) for report in reports], vars(ordered)


@pytest.mark.parametrize("write", [tags, shuffled_with_repeats, wide, files_that_overlap])
@pytest.mark.parametrize("cells", [3, 100])
def test_parts_follow_each_other_and_add_up_to_the_whole(write, cells, monkeypatch):
    texts = write(np.random.default_rng(0))
    [_], reports, readings = read(texts)
    monkeypatch.setattr(spool, "PART_CELLS", cells)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 500)
    parts, reports_by_part, readings_by_part = read(texts)
    assert len(parts) > 1
    assert all(one.times.max() < later.times.min() for one, later in pairwise(parts))
    assert reports_by_part == reports
    np.testing.assert_equal(readings_by_part, readings)


@pytest.mark.parametrize("order", [1, -1, 37])
def test_no_part_is_much_larger_than_asked(monkeypatch, order):
    monkeypatch.setattr(spool, "PART_CELLS", 3000)
    times = np.arange(20_000) * order % 20_000
    with spool.Spool(3, np.dtype(np.float32)) as rows:
        rows.add(spool.Part(times, times.astype(np.int32), np.zeros((len(times), 3))))
        sizes = [len(part.times) for part in rows.parts()]
    assert (sum(sizes), max(sizes) < 1500) == (20_000, True)
