"""Summaries of crowded tiles, so that a chart of a year reads as little as one of an hour.

They are only a short cut. Where there is none, or it does not yet count a block, the readings are read.

A chart of one meter among thousands must not read the others. So a large grid's summaries are split into
groups of meters, and it has overall ones too, which take all of its meters as one.
"""

import hashlib
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import lock, revise
from apps.history import blocks, tiles
from apps.history.models import Block, Summary
from apps.history.services.readings import BLOCK_READINGS, between, in_parts, in_time_order, of_meters, within
from apps.history.services.totals import Totals
from apps.history.tiles import Tile
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from gridgene.readings import TIME, TOTALS, Readings, to_instant
from gridgene.warning.runs import Period

ALL_METERS = ""  # the name of the one meter in an overall outline
READINGS_TO_A_CELL = 12  # of each meter. With fewer, summaries would add over a third to the storage.
GROUP_METERS = 100  # A grid with more is large.
# Cells of 9 minutes, for a chart of a week. They take more room than the readings, so only recent ones stay.
FINE_LEVEL = 36
FINE_KEPT_FOR = timedelta(weeks=5)
PART_READINGS = 1_500_000  # More than up-to-date summaries leave to be read of 33 meters.
WHOLE_READINGS = 300_000  # A tile with fewer is read at once, for all the summaries within it.
MAX_TILES = 200  # in one chart, which needs about twenty
TURN_SECONDS = 1  # of its own thread: by the clock, turns that share a worker would end with little done
MAX_IDS = 10_000  # in one query, for SQLite


class Key(NamedTuple):
    """Of the rows that are made together: an overall one, or one for each group of meters."""

    tile: Tile
    is_overall: bool


def outline(
    grid: Grid, start: datetime, end: datetime, resolution: timedelta, meters: Collection[str]
) -> Iterator[Readings]:
    """Parts, each in order of time, that have the extremes of these meters' channels and totals.

    A time may be early by up to `resolution`, and readings that near to either end may count too.
    """
    rows = grid.summaries.filter(is_overall=False, group__in=set(_groups_of(grid, meters).tolist()))
    covered, parts = _summarised(grid, rows, start, end, resolution)
    yield from (of_meters(part, meters) for part in parts)
    yield from _unsummarised(grid, covered, start, end, meters)


def overall_outline(grid: Grid, start: datetime, end: datetime, resolution: timedelta) -> Iterator[Readings]:
    """As `outline`, but of the totals alone, and with all of the grid's present meters taken as one."""
    meters = equipment(grid).meter_names
    if _group_count(grid) == 1:
        yield from map(_as_one, outline(grid, start, end, resolution, meters))
        return
    covered, parts = _summarised(grid, grid.summaries.filter(is_overall=True), start, end, resolution)
    yield from parts
    yield from map(_as_one, _unsummarised(grid, covered, start, end, meters))


def summarise(run: Run) -> None:
    """Bring the summaries up to date with the blocks, a turn at a time."""
    grid = run.grid
    heads = list(grid.blocks.values_list("pk", "is_summarised", "first_at", "last_at", "count"))
    uncounted = {pk: tuple(span) for pk, is_summarised, *span in heads if not is_summarised}
    spans = [head[2:] for head in heads]
    wanted = _wanted(grid, spans)
    stored = _stored(grid.summaries.filter(scaling=_basis(grid)))
    touched = tiles.touched([key.tile for key in stored], (span[:2] for span in uncounted.values()))
    sound = {key: stored[key] for key in wanted if key in stored and key.tile not in touched}
    missing = [key for key in wanted if key not in sound]
    too_large = tiles.crowded(spans, WHOLE_READINGS)
    reader = _TileReader(grid, {key.tile for key in missing}.difference(too_large))
    made = _make(grid, missing, sound, reader)
    with run.finishing():
        is_current = lock(grid).revision == grid.revision  # Otherwise readings may have been removed.
        if is_current:
            stale = set(grid.summaries.values_list("pk", flat=True)).difference(*sound.values())
            for ids in _in_batches(list(stale)):
                Summary.objects.filter(pk__in=ids).delete()
            Summary.objects.bulk_create(_rows(grid, made), batch_size=20)
            _mark_counted(grid, uncounted)
        if not is_current or len(made) < len(missing):
            run.again_at = timezone.now()


def summarise_where_due(utility_id: UUID) -> None:
    """Where new readings add up to a block, or fall in a summary, or the meters have changed."""
    uncounted = _uncounted(Block.objects.filter(grid__utility=utility_id))
    many = uncounted.values("grid").annotate(readings=Sum("count")).filter(readings__gte=BLOCK_READINGS)
    late = uncounted.filter(
        Exists(Summary.objects.filter(grid=OuterRef("grid"), last_at__gte=OuterRef("first_at")))
    )
    scalings = Summary.objects.filter(grid__utility=utility_id).values_list("grid", "scaling").distinct()
    grids = Grid.objects.filter(utility=utility_id).in_bulk()
    due = {pk for pk, scaling in scalings if pk in grids and scaling != _basis(grids[pk])}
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


def _stored(rows: QuerySet[Summary]) -> dict[Key, list[int]]:
    """The ids of the rows."""
    found = defaultdict(list)
    for pk, level, place, is_overall in rows.values_list("pk", "level", "place", "is_overall"):
        found[Key(Tile(level, place), is_overall)].append(pk)
    return dict(found)


def _group_count(grid: Grid) -> int:
    return max(math.ceil(len(equipment(grid).meters) / GROUP_METERS), 1)


def _groups_of(grid: Grid, meters: Iterable[str]) -> np.ndarray:
    """By name alone, so that a removed meter has one too."""
    return np.array([zlib.crc32(name.encode()) for name in meters], np.int64) % _group_count(grid)


def _basis(grid: Grid) -> str:
    """A digest of what summaries depend on, beside the readings."""
    equipped = equipment(grid)
    if _group_count(grid) == 1:
        return equipped.scaling
    return hashlib.sha256(repr([equipped.scaling, *sorted(equipped.meter_names)]).encode()).hexdigest()[:32]


def _as_one(readings: Readings) -> Readings:
    """The totals, as if one meter had reported them all."""
    return Readings(
        readings.times, np.zeros(len(readings), np.int32), readings.values_of(TOTALS), (ALL_METERS,)
    )


def _summarised(
    grid: Grid, rows: QuerySet[Summary], start: datetime, end: datetime, resolution: timedelta
) -> tuple[list[Period], list[Readings]]:
    """The stretches that the coarsest usable ones of `rows` cover, in order, and what they hold."""
    near = rows & _overlapping(grid, start, end)
    fitting = near.filter(level__lte=tiles.level_for(resolution), scaling=_basis(grid))
    stored = {key.tile: ids for key, ids in _stored(fitting).items()}
    reaching = within(grid.blocks.all(), None, max((tile.end for tile in stored), default=start))
    uncounted = _uncounted(reaching).values_list("first_at", "last_at")
    usable = tiles.outermost(stored.keys() - tiles.touched(list(stored), uncounted))
    ids = [pk for tile in sorted(usable, reverse=True)[:MAX_TILES] for pk in stored[tile]]
    covered: list[Period] = []
    parts = []
    chosen = Summary.objects.filter(pk__in=ids or [0]).order_by("first_at")
    for level, place, data in chosen.values_list("level", "place", "data"):
        tile = Tile(level, place)
        since = covered.pop()[0] if covered and covered[-1][1] >= tile.start else tile.start
        covered.append((since, tile.end))
        parts.append(between(blocks.decode(data), start - (start - tile.start) % tile.cell, end))
    return covered, parts


def _unsummarised(
    grid: Grid, covered: Sequence[Period], start: datetime, end: datetime, meters: Collection[str]
) -> Iterator[Readings]:
    """The readings outside the covered stretches, with their totals."""
    outside = grid.blocks.filter(*(~Q(first_at__gte=since, last_at__lt=until) for since, until in covered))
    edges = np.array([to_instant(time) for stretch in covered for time in stretch], TIME)
    totals = Totals(grid, meters)
    for part in map(totals.add, in_parts(outside, start, end, PART_READINGS, meters)):
        yield part[np.searchsorted(edges, part.times, side="right") % 2 == 0]


def _wanted(grid: Grid, spans: Sequence[tuple[datetime, datetime, int]]) -> list[Key]:
    """For blocks of these spans and counts. Halves come before their whole."""
    least = max(BLOCK_READINGS, READINGS_TO_A_CELL * tiles.CELLS * len(equipment(grid).meters))
    coarse = [Key(tile, False) for tile in tiles.crowded(spans, least)]
    if _group_count(grid) == 1 or not spans:
        return coarse
    crowded = tiles.crowded(spans, BLOCK_READINGS // 2)
    recent_from = min(max(last_at for _, last_at, _ in spans), timezone.now()) - FINE_KEPT_FOR
    fine = [Key(tile, False) for tile in crowded if tile.level == FINE_LEVEL and tile.end > recent_from]
    overall = [Key(tile, True) for tile in crowded]
    return sorted({*coarse, *fine, *overall}, key=lambda key: (key.tile.end, key))


class _TileReader:
    """A tile's readings, with their totals. Tiles within one of `read_whole` share one reading of it."""

    def __init__(self, grid: Grid, read_whole: Iterable[Tile]) -> None:
        self._grid = grid
        self._totals = Totals(grid)
        self._wholes = tiles.outermost(read_whole)
        self._held: dict[Tile, list[Readings]] = {}

    def parts(self, tile: Tile) -> Iterable[Readings]:
        whole = next((one for one in self._wholes if one.holds(tile)), None)
        if whole is None:
            return self._read(tile)
        if whole not in self._held:
            self._held = {whole: list(self._read(whole))}
        bounds = [to_instant(tile.start), to_instant(tile.end)]
        return [part[slice(*np.searchsorted(part.times, bounds))] for part in self._held[whole]]

    def _read(self, tile: Tile) -> Iterator[Readings]:
        return map(self._totals.add, in_parts(self._grid.blocks.all(), tile.start, tile.end, PART_READINGS))


def _make(
    grid: Grid, wanted: list[Key], sound: dict[Key, list[int]], reader: _TileReader
) -> dict[Key, list[bytes]]:
    """As many as a turn has time for, each from its halves' summaries if they have any. By group."""
    made: dict[Key, list[bytes]] = {}

    def sources(key: Key) -> Iterable[Readings]:
        if key in made:
            return map(blocks.decode, made[key])
        if key in sound:
            return map(
                blocks.decode, Summary.objects.filter(pk__in=sound[key]).values_list("data", flat=True)
            )
        if key.is_overall:
            return (_as_one(of_meters(part, equipment(grid).meter_names)) for part in reader.parts(key.tile))
        return reader.parts(key.tile)

    deadline = time.thread_time() + TURN_SECONDS
    for key in wanted:
        halves = [Key(half, key.is_overall) for half in key.tile.halves]
        has_summarised_half = any(half in made or half in sound for half in halves)
        parts = chain.from_iterable(map(sources, halves if has_summarised_half else [key]))
        extremes = [tiles.extremes(part, key.tile) for part in parts if len(part)]
        groups = [extremes] if key.is_overall else _by_group(grid, extremes)
        made[key] = [blocks.encode(in_time_order(Readings.join(group))) for group in groups]
        if time.thread_time() > deadline:
            break
    return made


def _by_group(grid: Grid, parts: Iterable[Readings]) -> list[list[Readings]]:
    """For each group of meters, an empty one too, its pieces of the parts."""
    pieces: list[list[Readings]] = [[] for _ in range(_group_count(grid))]
    for part in parts:
        groups = _groups_of(grid, part.meters)[part.meter_index]
        for group in np.flatnonzero(np.bincount(groups)):
            pieces[group].append(part[groups == group])
    return pieces


def _rows(grid: Grid, made: dict[Key, list[bytes]]) -> list[Summary]:
    basis = _basis(grid)
    return [
        Summary(
            grid=grid,
            level=tile.level,
            place=tile.place,
            first_at=tile.start,
            last_at=tile.end - timedelta.resolution,
            is_overall=is_overall,
            group=group,
            scaling=basis,
            data=data,
        )
        for (tile, is_overall), by_group in made.items()
        for group, data in enumerate(by_group)
    ]


def _mark_counted(grid: Grid, spans: dict[int, tuple[object, ...]]) -> None:
    """Not a block that has come, or been compacted, since the turn began."""
    rows = _uncounted(grid.blocks.order_by("pk").select_for_update())
    now = rows.values_list("pk", "first_at", "last_at", "count")
    same = [pk for pk, *span in now if spans.get(pk) == tuple(span)]
    for ids in _in_batches(same):
        Block.objects.filter(pk__in=ids).update(is_summarised=True)


def _in_batches(ids: list[int]) -> Iterator[list[int]]:
    return (ids[first : first + MAX_IDS] for first in range(0, len(ids), MAX_IDS))
