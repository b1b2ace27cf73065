"""Storing and reading a grid's readings."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.meters import add_meters
from apps.history import blocks
from apps.history.models import Block, Import
from apps.jobs import services as jobs
from gridgene.formats.history.merging import merged
from gridgene.formats.names import folded
from gridgene.readings import TIME, Meter, Readings, to_datetime, to_instant

BLOCK_READINGS = 32_768  # About 360 kB: few rows to a year, and little to decode for a day.
# A smaller post, such as a live one, waits for the next round of compaction to be summarised.
BULK_READINGS, BULK_SPAN = 5000, timedelta(hours=1)
SUMMARY_DELAY = timedelta(seconds=2)  # A run of posts shares a turn.


@dataclass(frozen=True)
class Extent:
    count: int
    first_at: datetime | None
    last_at: datetime | None
    received_at: datetime | None


def store(grid: Grid, readings: Readings, *, source: Import | None = None) -> None:
    """Keep the readings, and have them matched. Names that are new to the grid become its meters."""
    if len(readings):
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
    """Unsaved blocks."""
    order = None if _is_in_order(readings) else np.argsort(readings.times, kind="stable")
    parts = (slice(start, start + BLOCK_READINGS) for start in range(0, len(readings), BLOCK_READINGS))

    def block(rows: slice) -> Block:
        return Block(**block_fields(readings[rows if order is None else order[rows]]))

    if len(readings) <= BLOCK_READINGS:
        return list(map(block, parts))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(block, parts))


@transaction.atomic
def store_blocks(
    grid: Grid, rows: Iterable[Block], meters: Sequence[str], *, source: Import | None = None
) -> None:
    if not equipment(grid).meter_names.issuperset(meters):
        add_meters(grid, [Meter(name, name) for name in meters])
    now, is_bulk = timezone.now(), False
    for row in rows:
        row.grid, row.source, row.received_at = grid, source, now
        row.is_loose = source is None and row.count < BLOCK_READINGS
        row.save()
        is_bulk |= row.count >= BULK_READINGS or row.last_at - row.first_at > BULK_SPAN
    jobs.wake("match", utility_id=grid.utility_id, grid_id=grid.pk)
    if is_bulk:
        # Afterwards, since that job locks the grid before its own row, and the caller may yet lock the grid.
        wake = partial(jobs.wake, "summarise", utility_id=grid.utility_id, grid_id=grid.pk)
        transaction.on_commit(lambda: wake(at=timezone.now() + SUMMARY_DELAY), robust=True)


def block_fields(readings: Readings) -> dict[str, object]:
    return {
        "first_at": to_datetime(readings.times.min()),
        "last_at": to_datetime(readings.times.max()),
        "count": len(readings),
        "is_summarised": False,
        "data": blocks.encode(readings),
    }


def blocks_between(grid: Grid | UUID, start: datetime | None, end: datetime | None) -> QuerySet[Block]:
    bounds = {"last_at__gte": start, "first_at__lt": end}
    return Block.objects.filter(grid=grid, **{lookup: time for lookup, time in bounds.items() if time})


def read(grid: Grid, start: datetime | None = None, end: datetime | None = None) -> Readings:
    """From `start` up to, and without, `end`, in order of arrival."""
    return _joined(blocks_between(grid, start, end), start, end)


def resolved(rows: QuerySet[Block], start: datetime | None, end: datetime | None) -> Readings:
    """One reading to a meter and time."""
    found = _joined(rows, start, end)
    return Readings(*merged(found.times, found.meter_index, found.values), found.meters)


def _joined(rows: QuerySet[Block], start: datetime | None, end: datetime | None) -> Readings:
    contents = rows.order_by("pk").values_list("data", flat=True)
    return Readings.join([between(blocks.decode(data), start, end) for data in contents])


def in_order(
    grid: Grid,
    start: datetime | None,
    end: datetime | None,
    part_readings: int,
    *,
    without: Sequence[tuple[datetime, datetime]] = (),
) -> Iterator[Readings]:
    """One reading to a meter and time, in order of time, in parts that each take little memory.

    `without` holds the starts and ends of stretches to leave out, apart from each other and in order.
    """
    outside = [~Q(first_at__gte=since, last_at__lt=until) for since, until in without]
    edges = np.array([to_instant(time) for stretch in without for time in stretch], TIME)
    rows = blocks_between(grid, start, end).filter(*outside)
    for bounds in pairwise([start, *cuts(rows, start, part_readings), end]):
        part = resolved(blocks_between(grid, *bounds).filter(*outside), *bounds)
        if not _is_in_order(part):
            part = part[np.argsort(part.times, kind="stable")]
        for first, last in np.reshape([0, *np.searchsorted(part.times, edges), len(part)], (-1, 2)):
            if first < last:
                yield part[first:last]


def cuts(rows: QuerySet[Block], start: datetime | None, part_readings: int) -> Iterator[datetime]:
    """The times after `start` by which another `part_readings` have begun, and more follow."""
    total = 0
    for first_at, count in rows.order_by("first_at").values_list("first_at", "count"):
        if total >= part_readings and (start is None or first_at > start):
            yield first_at
            start, total = first_at, 0
        total += count


def of_meters(readings: Readings, meters: Collection[str]) -> Readings:
    wanted = np.array([name in meters for name in readings.meters], bool)
    return readings if wanted.all() else readings[wanted[readings.meter_index]]


def _is_in_order(readings: Readings) -> bool:
    return bool((readings.times[:-1] <= readings.times[1:]).all())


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
