"""What a file's energies need before they mean what `Quantity` says they do."""

import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from gridgene.cataloguing import find_intervals
from gridgene.conversion import total_of_phases
from gridgene.readings import Measurand, Readings

_END = re.compile(
    r"(?<![a-z])(?:[Ee]nd|END|[Ee]nding|[Ee]nde|[Ff]in|[Bb]is)(?![a-z])|(?<=[a-z])End(?:ing)?(?![a-z])|^HE$"
)
_MIN_READINGS = 4
_MIN_REGISTER_KWH = 50
_MAX_ADVANCE = 0.05  # In one interval, a register advances by less than this share of what it shows.
_ROWS_TO_JUDGE = 20_000


def marks_ends(time_heading: str) -> bool:
    """Whether a time column says that it gives the end of each interval."""
    return bool(_END.search(time_heading))


def from_starts(readings: Readings, intervals: dict[str, timedelta]) -> Readings | None:
    """Readings stamped at the ends of their intervals, moved to the starts; None if no interval shows.

    `intervals` keeps each meter's from one part to the next. One with a single reading takes the usual one.
    """
    if set(readings.meters) - intervals.keys():
        intervals |= find_intervals([readings]) | intervals
    if not intervals:
        return None
    usual = sorted(intervals.values())[len(intervals) // 2]
    lengths = np.array([intervals.get(name, usual) for name in readings.meters], "timedelta64[us]")
    return replace(readings, times=readings.times - lengths[readings.meter_index])


def netted(readings: Readings, measurands: tuple[Measurand, ...]) -> Readings:
    """With the columns that follow `measurands`, which are exported energies, added to those of import."""
    values = readings.values[:, : len(measurands)].copy()
    for column, measurand in list(enumerate(readings.measurands))[len(measurands) :]:
        imported = measurands.index(measurand)
        both = readings.values[:, [imported, column]]
        is_reported = np.zeros((len(readings.meters), 2), bool)
        for side in range(2):
            is_reported[readings.meter_index[~np.isnan(both[:, side])], side] = True
        values[:, imported] = total_of_phases(both, is_reported[readings.meter_index], is_voltage=False)
    return replace(readings, values=values, measurands=measurands)


def looks_like_register(readings: Readings, measurand: Measurand) -> bool:
    """Whether, for most meters, what should be the energy of each interval only ever creeps upwards."""
    some = readings[:_ROWS_TO_JUDGE]
    columns = {"meter": some.meter_index, "time": some.times, "energy": some.values_of((measurand,))[:, 0]}
    frame = pl.DataFrame(columns, nan_to_null=True).drop_nulls().sort("time")
    size = pl.col("energy").abs()
    creeps = (size.diff().min() >= 0) & size.diff().max().is_between(0, _MAX_ADVANCE * size.min(), "right")
    meters = frame.group_by("meter").agg(pl.len(), is_register=creeps & (size.min() >= _MIN_REGISTER_KWH))
    judged = meters.filter(pl.col("len") >= _MIN_READINGS)["is_register"]
    return judged.sum() > len(judged) / 2
