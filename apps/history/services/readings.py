"""Storing and reading a grid's readings."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from django.db import transaction
from django.db.models import Max, Min, QuerySet, Sum
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.meters import add_meters
from apps.history import blocks
from apps.history.models import Block, Import
from apps.jobs import services as jobs
from gridgene.network.model import Meter
from gridgene.readings import Readings, to_datetime, to_instant

BLOCK_READINGS = 32_768  # About 360 kB: few rows to a year, and little to decode for a day.
CLOCK_ERROR = timedelta(minutes=5)  # A reading dated further ahead is refused.


@dataclass(frozen=True)
class Extent:
    count: int
    first_at: datetime | None
    last_at: datetime | None
    received_at: datetime | None


def latest_allowed() -> datetime:
    return timezone.now() + CLOCK_ERROR


@transaction.atomic
def store(grid: Grid, readings: Readings, *, source: Import | None = None) -> None:
    """Keep the readings, and have them matched. Names that are new to the grid become its meters."""
    if not len(readings):
        return
    if not {meter.name for meter in equipment(grid).meters}.issuperset(readings.meters):
        add_meters(grid, [Meter(name, name) for name in readings.meters])
    in_order = (readings.times[:-1] <= readings.times[1:]).all()
    order = None if in_order else np.argsort(readings.times, kind="stable")
    now = timezone.now()
    for start in range(0, len(readings), BLOCK_READINGS):
        rows = slice(start, start + BLOCK_READINGS)
        part = readings[rows if order is None else order[rows]]
        Block.objects.create(grid=grid, source=source, received_at=now, **block_fields(part))
    jobs.wake("match", utility_id=grid.utility_id, grid_id=grid.pk)


def block_fields(readings: Readings) -> dict[str, object]:
    first_at, last_at = to_datetime(readings.times.min()), to_datetime(readings.times.max())
    return {"first_at": first_at, "last_at": last_at, "count": len(readings), "data": blocks.encode(readings)}


def blocks_between(grid: Grid, start: datetime | None, end: datetime | None) -> QuerySet[Block]:
    bounds = {"last_at__gte": start, "first_at__lt": end}
    return Block.objects.filter(grid=grid, **{lookup: time for lookup, time in bounds.items() if time})


def read(grid: Grid, start: datetime | None = None, end: datetime | None = None) -> Readings:
    """From `start` up to, and without, `end`, in order of arrival."""
    rows = blocks_between(grid, start, end).order_by("pk").values_list("data", flat=True)
    return Readings.join([between(blocks.decode(data), start, end) for data in rows])


def between(readings: Readings, start: datetime | None, end: datetime | None) -> Readings:
    inside = np.ones(len(readings), bool)
    if start:
        inside &= readings.times >= to_instant(start)
    if end:
        inside &= readings.times < to_instant(end)
    return readings if inside.all() else readings[inside]


def extent(grid: Grid) -> Extent:
    totals = grid.blocks.aggregate(
        readings=Sum("count", default=0),
        first=Min("first_at"),
        last=Max("last_at"),
        received=Max("received_at"),
    )
    return Extent(*totals.values())
