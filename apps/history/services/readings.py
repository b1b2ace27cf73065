"""Storing and reading a grid's readings."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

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
from gridgene.formats.history.merging import merged
from gridgene.formats.names import folded
from gridgene.network.model import Meter
from gridgene.readings import Readings, to_datetime, to_instant

BLOCK_READINGS = 32_768  # About 360 kB: few rows to a year, and little to decode for a day.


@dataclass(frozen=True)
class Extent:
    count: int
    first_at: datetime | None
    last_at: datetime | None
    received_at: datetime | None


def store(grid: Grid, readings: Readings, *, source: Import | None = None) -> None:
    """Keep the readings, and have them matched. Names that are new to the grid become its meters."""
    readings = respelt(grid, readings)
    store_blocks(grid, encode(readings), readings.meters, source=source)


def respelt(grid: Grid, readings: Readings) -> Readings:
    """A grid that takes any name still takes `MILL` for the `Mill` that it has."""
    known = equipment(grid).meter_names
    if known.issuperset(readings.meters):
        return readings
    spellings = {folded(name): name for name in known}
    names = tuple(name if name in known else spellings.get(folded(name), name) for name in readings.meters)
    return replace(readings, meters=names) if len(set(names)) == len(names) else readings


def encode(readings: Readings) -> list[Block]:
    """Unsaved blocks. A large import makes them before its transaction, to keep that short."""
    in_order = (readings.times[:-1] <= readings.times[1:]).all()
    order = None if in_order else np.argsort(readings.times, kind="stable")
    parts = (slice(start, start + BLOCK_READINGS) for start in range(0, len(readings), BLOCK_READINGS))
    return [Block(**block_fields(readings[rows if order is None else order[rows]])) for rows in parts]


@transaction.atomic
def store_blocks(
    grid: Grid, rows: list[Block], meters: Sequence[str], *, source: Import | None = None
) -> None:
    if not rows:
        return
    if not equipment(grid).meter_names.issuperset(meters):
        add_meters(grid, [Meter(name, name) for name in meters])
    now = timezone.now()
    for row in rows:
        row.grid, row.source, row.received_at = grid, source, now
        row.is_loose = source is None and row.count < BLOCK_READINGS
        row.save()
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


def in_order(
    grid: Grid, start: datetime | None, end: datetime | None, meters: Collection[str], part_readings: int
) -> Iterator[Readings]:
    """One reading to a meter and time, in order of time, in parts that each take little memory."""
    cuts, total = [start], 0
    for first_at, count in (
        blocks_between(grid, start, end).order_by("first_at").values_list("first_at", "count")
    ):
        if total >= part_readings and (cuts[-1] is None or first_at > cuts[-1]):
            cuts.append(first_at)
            total = 0
        total += count
    for bounds in pairwise([*cuts, end]):
        part = read(grid, *bounds)
        part = part[np.array([name in meters for name in part.meters], bool)[part.meter_index]]
        if len(part):
            part = Readings(*merged(part.times, part.meter_index, part.values), part.meters)
            yield part[np.argsort(part.times, kind="stable")]


def reporting(rows: QuerySet[Block], meters: Collection[str]) -> set[str]:
    """Those of the meters that have a reading in these blocks."""
    silent = set(meters)
    for data in rows.values_list("data", flat=True).iterator(chunk_size=20):
        if not silent:
            break
        silent.difference_update(blocks.decode(data).meters)
    return set(meters) - silent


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
