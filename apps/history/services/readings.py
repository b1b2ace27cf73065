"""Storing and reading a grid's readings."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from uuid import UUID

import numpy as np
from django.db import connection, transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.meters import add_meters, set_nominal_volts
from apps.history import blocks
from apps.history.grouping import regroup
from apps.history.models import Block, Import
from apps.jobs import services as jobs
from gridgene.formats.history.ordering import merged
from gridgene.readings import Meter, Readings, to_datetime, to_instant

BLOCK_READINGS = 32_768  # About 360 kB: few rows to a year, and little to decode for a day.
# A smaller post, such as a live one, waits for the next round of compaction to be summarised.
BULK_READINGS, BULK_SPAN = 5000, timedelta(hours=1)
MAX_BLOCKS = 2000  # small ones that are decoded in one go
SUMMARY_DELAY = timedelta(seconds=2)  # A run of posts shares a turn.


@dataclass(frozen=True)
class Extent:
    first_at: datetime | None
    last_at: datetime | None
    received_at: datetime | None


@dataclass(frozen=True)
class Overlap:
    """How many of some readings are stored already."""

    repeated: int  # by their meter and time
    overwriting: int  # those of them that have a value for the same channel


def store(
    grid: Grid,
    readings: Readings,
    *,
    source: Import | None = None,
    nominal_volts: Mapping[str, float] | None = None,
) -> None:
    """Keep the readings, and have them matched. Names that are new to the grid become its meters."""
    if len(readings):
        # In transactions of their own: deleting a grid locks its jobs first, and then its row.
        add_new_meters(grid, readings.meters)
        if nominal_volts:
            set_nominal_volts(grid, nominal_volts)
        store_blocks(grid, encode(readings), source=source)


def add_new_meters(grid: Grid, names: Iterable[str]) -> list[str]:
    """Gives the names that were new."""
    known = equipment(grid).meter_names
    if new := [name for name in names if name not in known]:
        add_meters(grid, [Meter(name, name) for name in new])
    return new


def encode(readings: Readings) -> list[Block]:
    """Unsaved blocks."""
    return [block for group in regroup([readings]) for block in _encode_group(group)]


def _encode_group(readings: Readings) -> list[Block]:
    order = None if _is_in_order(readings) else np.argsort(readings.times, kind="stable")
    parts = (slice(start, start + BLOCK_READINGS) for start in range(0, len(readings), BLOCK_READINGS))

    def block(rows: slice) -> Block:
        return Block(**block_fields(readings[rows if order is None else order[rows]]))

    if len(readings) <= BLOCK_READINGS:
        return list(map(block, parts))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(block, parts))


@transaction.atomic
def store_blocks(grid: Grid, rows: Iterable[Block], *, source: Import | None = None) -> None:
    _take_turn(grid)
    now = timezone.now()
    is_bulk = False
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


def _take_turn(grid: Grid) -> None:
    """Wait for others who are adding to the grid, so that its blocks commit in the order of their ids.

    Locking the grid's row would make readings wait for trainings too. SQLite has one writer anyway.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [grid.pk.int % 2**63])


def block_fields(readings: Readings) -> dict[str, object]:
    return {
        "first_at": to_datetime(readings.times.min()),
        "last_at": to_datetime(readings.times.max()),
        "count": len(readings),
        "is_summarised": False,
        "data": blocks.encode(readings),
    }


def blocks_between(grid: Grid | UUID, start: datetime | None, end: datetime | None) -> QuerySet[Block]:
    return within(Block.objects.filter(grid=grid), start, end)


def within(rows: QuerySet[Block], start: datetime | None, end: datetime | None) -> QuerySet[Block]:
    """Those that reach into the time from `start` up to, and without, `end`."""
    bounds = {"last_at__gte": start, "first_at__lt": end}
    return rows.filter(**{lookup: time for lookup, time in bounds.items() if time})


def first_blocks(rows: QuerySet[Block], max_readings: int) -> list[int]:
    """The ids of the first to arrive, until they hold about `max_readings`."""
    ids = []
    for block_id, count in rows.order_by("pk").values_list("pk", "count")[:MAX_BLOCKS]:
        ids.append(block_id)
        max_readings -= count
        if max_readings <= 0:
            break
    return ids


def read(
    grid: Grid,
    start: datetime | None = None,
    end: datetime | None = None,
    meters: Collection[str] | None = None,
) -> list[Readings]:
    """From `start` up to, and without, `end`. Each meter's readings are in one part, in order of arrival."""
    return _grouped(blocks_between(grid, start, end), start, end, meters)


def resolved(
    rows: QuerySet[Block],
    start: datetime | None = None,
    end: datetime | None = None,
    meters: Collection[str] | None = None,
) -> list[Readings]:
    """As `read` gives them, but with one reading to a meter and time, and each part in order of time."""
    return [in_time_order(merged(part)) for part in _grouped(rows, start, end, meters)]


def _grouped(
    rows: QuerySet[Block], start: datetime | None, end: datetime | None, meters: Collection[str] | None
) -> list[Readings]:
    wanted = None if meters is None else set(meters)
    pieces = []
    for readings in _decoded(rows):
        # A compacted block holds every kind of meter, and is narrowed before the next is decoded.
        pieces += regroup([of_meters(between(readings, start, end), wanted)])
    return regroup(pieces)


def _decoded(rows: QuerySet[Block]) -> Iterator[Readings]:
    """In order of arrival. A run of small blocks is joined, as compaction will join it."""
    run: list[Readings] = []
    total = 0
    for data in rows.order_by("pk").values_list("data", flat=True):
        readings = blocks.decode(data)
        if run and total + len(readings) > BLOCK_READINGS:
            yield Readings.join(run)
            run = []
            total = 0
        run.append(readings)
        total += len(readings)
    if run:
        yield Readings.join(run)


def _stretches(
    rows: QuerySet[Block], start: datetime | None, end: datetime | None, part_readings: int
) -> Iterator[tuple[datetime | None, datetime | None]]:
    """The time from `start` to `end`, cut into stretches whose readings take little memory."""
    return pairwise([start, *cuts(within(rows, start, end), start, part_readings), end])


def in_parts(
    rows: QuerySet[Block],
    start: datetime,
    end: datetime,
    part_readings: int,
    meters: Collection[str] | None = None,
) -> Iterator[Readings]:
    """What `resolved` gives, a stretch at a time."""
    for bounds in _stretches(rows, start, end, part_readings):
        yield from resolved(within(rows, *bounds), *bounds, meters)


def in_order(
    grid: Grid,
    start: datetime | None,
    end: datetime | None,
    part_readings: int,
    meters: Collection[str] | None = None,
) -> Iterator[Readings]:
    """One reading to a meter and time, in order of time, a stretch at a time."""
    for bounds in _stretches(grid.blocks.all(), start, end, part_readings):
        if parts := resolved(blocks_between(grid, *bounds), *bounds, meters):
            yield in_time_order(Readings.join(parts))


def overlap(rows: QuerySet[Block], readings: Readings) -> Overlap:
    """With these blocks. No two of `readings` may share a meter and time."""
    if not len(readings):
        return Overlap(0, 0)
    instants, places = np.unique(readings.times, return_inverse=True)
    keys = places * len(readings.meters) + readings.meter_index
    order = np.argsort(keys)
    is_repeated = np.zeros(len(readings), bool)
    is_overwriting = np.zeros(len(readings), bool)
    near = within(rows, to_datetime(instants[0]), to_datetime(instants[-1] + 1))
    for data in near.values_list("data", flat=True).iterator(chunk_size=20):
        stored = blocks.decode(data)
        meters = stored.columns_in(readings.meters)
        wanted = np.searchsorted(instants, stored.times) * len(readings.meters) + meters
        found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        same = (readings.times[found] == stored.times) & (readings.meter_index[found] == meters)
        in_both = ~np.isnan(stored[same].values_of(readings.measurands) + readings.values[found[same]])
        is_repeated[found[same]] = True
        is_overwriting[found[same][in_both.any(axis=1)]] = True
    return Overlap(int(is_repeated.sum()), int(is_overwriting.sum()))


def cuts(rows: QuerySet[Block], start: datetime | None, part_readings: int) -> Iterator[datetime]:
    """The times after `start` by which another `part_readings` have begun, and more follow."""
    total = 0
    for first_at, count in rows.order_by("first_at").values_list("first_at", "count"):
        if total >= part_readings and (start is None or first_at > start):
            yield first_at
            start, total = first_at, 0
        total += count


def of_meters(readings: Readings, meters: Collection[str] | None) -> Readings:
    """None stands for all."""
    if meters is None:
        return readings
    return readings.of_meters(np.array([name in meters for name in readings.meters], bool))


def in_time_order(readings: Readings) -> Readings:
    return readings if _is_in_order(readings) else readings[np.argsort(readings.times, kind="stable")]


def _is_in_order(readings: Readings) -> bool:
    return bool((readings.times[:-1] <= readings.times[1:]).all())


def between(readings: Readings, start: datetime | None, end: datetime | None) -> Readings:
    inside = np.ones(len(readings), bool)
    if start:
        inside &= readings.times >= to_instant(start)
    if end:
        inside &= readings.times < to_instant(end)
    return readings if inside.all() else readings[inside]


def extent(grid: Grid) -> Extent:
    totals = grid.blocks.aggregate(
        first=Min("first_at"),
        last=Max("last_at"),
        received=Max("received_at"),
    )
    return Extent(*totals.values())
