"""Readings in order of time, and without repeats."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from gridgene.formats.history.spool import Part, Spool
from gridgene.readings import TIME, Readings, value_type

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that different series never give one key at one time.


def count_repeats(times: np.ndarray, series: np.ndarray) -> int:
    """The rows that have the time and the series of an earlier row."""
    # Most files have none, which sorting one key for the two shows several times faster than grouping.
    keys = np.sort(series.astype(np.uint64) * _SPREAD + times.view(np.uint64))
    if (keys[1:] != keys[:-1]).all():
        return 0
    return len(times) - pl.DataFrame({"time": times.view(np.int64), "series": series}).n_unique()


def merged(readings: Readings) -> Readings:
    """A row for each meter and time, where it first stood. Of each measurand, the last value wins."""
    if not count_repeats(readings.times, readings.meter_index):
        return readings
    keys = {"time": readings.times.view(np.int64), "meter": readings.meter_index}
    values = {str(index): column for index, column in enumerate(readings.values.T)}
    frame = pl.DataFrame(keys | values, nan_to_null=True)
    rows = frame.group_by(*keys, maintain_order=True).agg(pl.all().drop_nulls().last())
    return replace(
        readings,
        times=rows["time"].to_numpy().view(TIME),
        meter_index=rows["meter"].to_numpy(),
        values=rows.drop(*keys).to_numpy(order="c", writable=True),
    )


def by_time(parts: Iterable[Readings]) -> Iterator[Readings]:
    """The parts of many files, such as one for each meter, as parts that each cover one stretch of time.

    Only files that follow each other with the same measurands are mixed, so the later upload still wins.
    """
    for measurands, alike in groupby(parts, lambda part: part.measurands):
        numbers: dict[str, int] = {}
        with Spool(len(measurands), value_type(measurands)) as spool:
            for part in alike:
                own = np.array([numbers.setdefault(name, len(numbers)) for name in part.meters], np.int32)
                spool.add(Part(part.times.view(np.int64), own[part.meter_index], part.values))
            for times, meter_index, values in spool.parts():
                yield Readings(times.view(TIME), meter_index, values, tuple(numbers), measurands)
