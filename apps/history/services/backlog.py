"""A grid's readings from an instant on, a bounded stretch at a time, for matching."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet

from apps.grids.models import Grid
from apps.history import blocks
from apps.history.models import Import
from apps.history.services.readings import between, blocks_between, cuts, first_blocks
from gridgene.readings import Readings
from gridgene.samples import Sampling

STRETCH_READINGS = 100_000  # One grid's backlog holds up the others for a fraction of a second at most.
FEW_BLOCKS = 4


@dataclass(frozen=True)
class Arrival:
    readings: Readings
    received_at: datetime
    block_id: int


@dataclass(frozen=True)
class Backlog:
    arrivals: list[Arrival]  # in order of arrival
    last_block: int  # where the next call goes on
    has_more: bool


@dataclass(frozen=True)
class Stretch:
    arrivals: list[Arrival]  # in order of arrival
    until: datetime  # the `until` asked for, or earlier if readings were left for the next stretch


def stretch(grid: Grid, sampling: Sampling, *, after: datetime, until: datetime) -> Stretch:
    """Every reading of some of the first instants that follow `after`, up to and with `until`."""
    start, end = sampling.boundary_after(after), sampling.boundary_after(until)
    # A grid that is up to date has a block or two, and one query does.
    rows = list(_contents(grid, start, end)[: FEW_BLOCKS + 1])
    if len(rows) > FEW_BLOCKS:
        if cut := next(cuts(blocks_between(grid, start, end), start, STRETCH_READINGS), None):
            until = min(until, sampling.instant_until(cut) + sampling.interval)
        end = sampling.boundary_after(until)
        rows = list(_contents(grid, start, end))
    arrivals = [Arrival(between(blocks.decode(data), start, end), at, pk) for pk, data, at in sorted(rows)]
    return Stretch([arrival for arrival in arrivals if len(arrival.readings)], until)


def last_block(grid: Grid) -> int:
    """The id of the last to arrive, or 0."""
    return int(grid.blocks.aggregate(last=Max("pk", default=0))["last"])


def arrivals_after(grid: Grid, block_id: int, since: datetime | None = None) -> Backlog:
    """The first readings to have come after a block, whatever their times, but none from before `since`.

    Compaction may make a reading come twice. It never hides one.
    """
    rows = blocks_between(grid, since, None).filter(pk__gt=block_id)
    ids = first_blocks(rows, STRETCH_READINGS)
    if not ids:
        return Backlog([], block_id, False)
    contents = rows.filter(pk__lte=ids[-1]).order_by("pk").values_list("pk", "data", "received_at")
    arrivals = [Arrival(between(blocks.decode(data), since, None), at, pk) for pk, data, at in contents]
    return Backlog(arrivals, ids[-1], rows.filter(pk__gt=ids[-1]).exists())


def last_undo(grid: Grid) -> datetime | None:
    """When readings were last taken back. The grid gets a new revision then."""
    imports = Import.objects.filter(grid=grid, kind=Import.Kind.HISTORY)
    at: datetime | None = imports.aggregate(at=Max("undone_at"))["at"]
    return at


def _contents(grid: Grid | UUID, start: datetime, end: datetime) -> QuerySet[Any, tuple[int, Any, datetime]]:
    return blocks_between(grid, start, end).values_list("pk", "data", "received_at")
