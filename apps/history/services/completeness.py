"""Which meters have gaps. A worker counts their recent readings when that is asked for and out of date."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from django.db.models import Sum

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.models import Completeness
from apps.history.services import census, readings
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from gridgene import archive
from gridgene.readings import MICROSECOND

SPAN = timedelta(days=30)
MAX_READINGS = 20_000_000  # Of meters that report every few seconds, less than `SPAN` is counted.
PART_READINGS = 1_000_000
COMPLETE = 0.9  # A meter whose readings come three days late is this complete.
OUTDATED_BY = 0.01  # the share of the counted readings that may come before they are counted again


@dataclass(frozen=True)
class Survey:
    """Each meter's readings from `start` to `end`, the time of the grid's newest."""

    grid_count: int  # of all the grid's readings, when this was made
    start: datetime | None = None
    end: datetime | None = None
    counts: dict[str, int] = field(default_factory=dict)
    intervals: dict[str, timedelta] = field(default_factory=dict)

    def completeness(self, meter: str) -> float | None:
        """None for a meter with a single reading, whose interval is not known."""
        count = self.counts.get(meter, 0)
        if not (count and self.start and self.end):
            return 0.0
        if meter not in self.intervals:
            return None
        return min(1.0, count / ((self.end - self.start) // self.intervals[meter] + 1))


@dataclass(frozen=True)
class MeterRecord:
    meter: str
    state: Literal["silent", "gaps", "reporting"]
    last_at: datetime | None
    completeness: float | None
    interval_seconds: float | None
    channels: list[str]  # those that it still reports


def current(grid: Grid) -> tuple[Survey, list[MeterRecord]] | None:
    """The worst meters first. None while it is being worked out."""
    tally = census.at_hand(grid)
    survey = _stored(grid, tally) if tally else None
    if tally is None or survey is None:
        jobs.wake("completeness", utility_id=grid.utility_id, grid_id=grid.pk)
        return None
    channels = defaultdict(list)
    for channel in tally.live_channels:
        channels[channel.meter].append(str(channel.measurand))
    records = [_record(meter.name, tally, survey, channels[meter.name]) for meter in equipment(grid).meters]
    return survey, sorted(records, key=lambda one: (one.state != "silent", one.completeness or 0))


def count(run: Run) -> None:
    tally = census.current(run.grid)
    if _stored(run.grid, tally) is None:
        row = Completeness(grid=run.grid, survey=archive.to_plain(_survey(run.grid, tally)))
        with run.finishing():
            row.save()


def _record(meter: str, tally: census.Tally, survey: Survey, channels: list[str]) -> MeterRecord:
    share = survey.completeness(meter)
    return MeterRecord(
        meter,
        "silent" if not channels else "gaps" if (share or 0) < COMPLETE else "reporting",
        tally.last_readings.get(meter),
        share,
        survey.intervals[meter].total_seconds() if meter in survey.intervals else None,
        channels,
    )


def _stored(grid: Grid, tally: census.Tally) -> Survey | None:
    """Unless it is out of date."""
    row = Completeness.objects.filter(grid=grid).first()
    if row is None:
        return None
    survey = archive.from_plain(row.survey, Survey)
    is_near = abs(tally.count - survey.grid_count) <= OUTDATED_BY * sum(survey.counts.values())
    return survey if is_near and survey.counts.keys() == tally.last_readings.keys() else None


def _survey(grid: Grid, tally: census.Tally) -> Survey:
    end = tally.newest_at
    first_at = readings.extent(grid).first_at
    if end is None or first_at is None:
        return Survey(tally.count)
    start = max(first_at, end - SPAN)
    stored = readings.blocks_between(grid, start, None).aggregate(total=Sum("count", default=1))["total"]
    start = end - (end - start) * min(1, MAX_READINGS / stored)
    counts = Counter(dict.fromkeys(tally.last_readings, 0))
    for part in readings.in_parts(grid.blocks.all(), start, end + MICROSECOND, PART_READINGS):
        found = zip(part.meters, np.bincount(part.meter_index).tolist(), strict=False)
        counts.update({meter: number for meter, number in found if number})
    return Survey(tally.count, start, end, dict(counts), tally.intervals)
