"""Summaries of crowded tiles, so that a chart of a year reads as little as one of an hour.

They are only a short cut. Where there is none, or it does not yet count a block, the readings are read.
"""

import time
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np
from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import lock, revise
from apps.history import blocks, tiles
from apps.history.models import Block, Summary
from apps.history.services.readings import BLOCK_READINGS, between, in_parts, of_meters
from apps.history.services.totals import Totals
from apps.history.tiles import Tile
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from gridgene.readings import TIME, Readings, to_instant

READINGS_TO_A_CELL = 12  # of each meter. With fewer, summaries would add over a third to the storage.
PART_READINGS = 1_500_000  # More than up-to-date summaries leave to be read of 33 meters.
MOST_SUMMARIES = 200  # in one chart, which needs about twenty
TURN_SECONDS = 1
MOST_IDS = 10_000  # in one query, for SQLite


def outline(
    grid: Grid, start: datetime, end: datetime, resolution: timedelta, meters: Collection[str] | None = None
) -> Iterator[Readings]:
    """Parts, each in order of time, that have the extremes of every meter's channels and totals.

    A time may be early by up to `resolution`, and readings that near to either end may count too.
    """
    uncounted = list(_uncounted(grid.blocks.all()).values_list("first_at", "last_at"))
    near = _overlapping(grid, start, end).filter(level__lte=tiles.level_for(resolution))
    stored = _stored(near.filter(scaling=equipment(grid).scaling))
    usable = tiles.outermost(stored.keys() - tiles.touched(list(stored), uncounted))
    largest = sorted(usable, reverse=True)[:MOST_SUMMARIES]
    rows = Summary.objects.filter(pk__in=[stored[tile] for tile in largest] or [0]).order_by("first_at")
    covered: list[tuple[datetime, datetime]] = []
    for level, place, data in rows.values_list("level", "place", "data"):
        tile = Tile(level, place)
        since = covered.pop()[0] if covered and covered[-1][1] == tile.start else tile.start
        covered.append((since, tile.end))
        yield of_meters(between(blocks.decode(data), start - (start - tile.start) % tile.cell, end), meters)
    outside = grid.blocks.filter(*(~Q(first_at__gte=since, last_at__lt=until) for since, until in covered))
    edges = np.array([to_instant(time) for stretch in covered for time in stretch], TIME)
    totals = Totals(grid, meters)
    for part in map(totals.add, in_parts(outside, start, end, PART_READINGS, meters)):
        yield part[np.searchsorted(edges, part.times, side="right") % 2 == 0]


def summarise(run: Run) -> None:
    """Bring the summaries up to date with the blocks, a turn at a time."""
    grid = run.grid
    heads = list(grid.blocks.values_list("pk", "is_summarised", "first_at", "last_at", "count"))
    uncounted = {pk: tuple(span) for pk, is_summarised, *span in heads if not is_summarised}
    stored = _stored(grid.summaries.all())
    stale = tiles.touched(list(stored), (span[:2] for span in uncounted.values()))
    stale |= _stored(grid.summaries.exclude(scaling=equipment(grid).scaling)).keys()
    sound = {tile: pk for tile, pk in stored.items() if tile not in stale}
    least = max(BLOCK_READINGS, READINGS_TO_A_CELL * tiles.CELLS * len(equipment(grid).meters))
    wanted = [tile for tile in tiles.crowded([head[2:] for head in heads], least) if tile not in sound]
    made = _make(grid, wanted, sound)
    with run.finishing():
        is_current = lock(grid).revision == grid.revision  # Otherwise readings may have been removed.
        if is_current:
            Summary.objects.filter(pk__in=[stored[tile] for tile in stale]).delete()
            Summary.objects.bulk_create([_row(grid, *one) for one in made.items()], batch_size=20)
            _mark_counted(grid, uncounted)
        if not is_current or len(made) < len(wanted):
            run.again_at = timezone.now()


def summarise_where_due(utility_id: UUID) -> None:
    """Where new readings add up to a block, or fall in a summary, or a meter's scale was corrected."""
    uncounted = _uncounted(Block.objects.filter(grid__utility=utility_id))
    many = uncounted.values("grid").annotate(readings=Sum("count")).filter(readings__gte=BLOCK_READINGS)
    late = uncounted.filter(
        Exists(Summary.objects.filter(grid=OuterRef("grid"), last_at__gte=OuterRef("first_at")))
    )
    scalings = Summary.objects.filter(grid__utility=utility_id).values_list("grid", "scaling").distinct()
    grids = Grid.objects.filter(utility=utility_id).in_bulk()
    due = {pk for pk, scaling in scalings if pk in grids and scaling != equipment(grids[pk]).scaling}
    for grid_id in due.union(
        many.values_list("grid", flat=True), late.values_list("grid", flat=True).distinct()
    ):
        jobs.wake("summarise", utility_id=utility_id, grid_id=grid_id)


def forget(grid: Grid, rows: QuerySet[Block]) -> None:
    """Call it before readings of these blocks are removed, in that transaction, with the grid locked."""
    revise(grid)
    span = rows.aggregate(first=Min("first_at"), last=Max("last_at"))
    if span["first"]:
        _overlapping(grid, span["first"], span["last"]).delete()
        jobs.wake("summarise", utility_id=grid.utility_id, grid_id=grid.pk)


def _uncounted(rows: QuerySet[Block]) -> QuerySet[Block]:
    return rows.filter(is_summarised=False)


def _overlapping(grid: Grid, first_at: datetime, last_at: datetime) -> QuerySet[Summary]:
    return Summary.objects.filter(grid=grid, last_at__gte=first_at, first_at__lte=last_at)


def _stored(rows: QuerySet[Summary]) -> dict[Tile, int]:
    return {Tile(level, place): pk for pk, level, place in rows.values_list("pk", "level", "place")}


def _make(grid: Grid, wanted: list[Tile], sound: dict[Tile, int]) -> dict[Tile, bytes]:
    """As many as a turn has time for, each from its halves' summaries if they have any."""
    made: dict[Tile, bytes] = {}
    totals = Totals(grid)
    deadline = time.monotonic() + TURN_SECONDS
    for tile in wanted:
        kept = Summary.objects.filter(pk__in=[sound[half] for half in tile.halves if half in sound])
        found = made | {Tile(row.level, row.place): row.data for row in kept}
        parts = [blocks.decode(found[half]) for half in tile.halves if half in found]
        if rest := [half for half in tile.halves if half not in found]:
            unsummarised = in_parts(grid.blocks.all(), rest[0].start, rest[-1].end, PART_READINGS)
            parts += (tiles.extremes(totals.add(part), tile) for part in unsummarised)
        made[tile] = blocks.encode(tiles.extremes(Readings.join(parts), tile))
        if time.monotonic() > deadline:
            break
    return made


def _row(grid: Grid, tile: Tile, data: bytes) -> Summary:
    last_at = tile.end - timedelta.resolution
    return Summary(
        grid=grid,
        level=tile.level,
        place=tile.place,
        first_at=tile.start,
        last_at=last_at,
        scaling=equipment(grid).scaling,
        data=data,
    )


def _mark_counted(grid: Grid, spans: dict[int, tuple[object, ...]]) -> None:
    """Not a block that has come, or been compacted, since the turn began."""
    rows = _uncounted(grid.blocks.order_by("pk").select_for_update())
    now = rows.values_list("pk", "first_at", "last_at", "count")
    same = [pk for pk, *span in now if spans.get(pk) == tuple(span)]
    for first in range(0, len(same), MOST_IDS):
        Block.objects.filter(pk__in=same[first : first + MOST_IDS]).update(is_summarised=True)
