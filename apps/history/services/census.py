"""How many readings a grid has, and each meter's latest.

Storing a reading does nothing for this. Whoever asks takes in the blocks that have come since the last time.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from uuid import UUID, uuid4

import numpy as np
from django.db.models import Sum
from django.utils import timezone

from apps.core.memory import cached_in_bytes
from apps.grids.models import Grid
from apps.history import blocks
from apps.history.models import Block, Census
from apps.history.services.readings import between, first_blocks, overlap, resolved
from apps.jobs import services as jobs
from gridgene.cataloguing import find_intervals
from gridgene.formats.history.ordering import merged
from gridgene.readings import TIME, Channel, Readings, to_datetime

RECENT_READINGS = 9  # of each channel: enough to show its interval despite a gap or two
SILENT_AFTER = timedelta(days=3)  # behind the grid's newest reading; smart meters may be this late
STEP_READINGS = 1_000_000  # a fraction of a second's work


@dataclass(frozen=True, eq=False)
class Tally:
    """Of a grid's blocks up to `last_block`."""

    last_block: int = 0
    count: int = 0  # A meter and time counts once, however often it was sent.
    recent: Readings = field(default_factory=lambda: Readings.join([]))  # each channel's last few

    @cached_property
    def last_times(self) -> np.ndarray:
        """(meters of `recent`,) the time of each one's latest reading."""
        stamps = np.full(len(self.recent.meters), np.iinfo(np.int64).min)
        np.maximum.at(stamps, self.recent.meter_index, self.recent.times.view(np.int64))
        return stamps.view(TIME)

    @cached_property
    def last_readings(self) -> dict[str, datetime]:
        """By meter, removed ones too."""
        times = zip(self.recent.meters, self.last_times, strict=True)
        return {name: to_datetime(time) for name, time in times if not np.isnat(time)}

    @property
    def newest_at(self) -> datetime | None:
        return to_datetime(self.recent.times.max()) if len(self.recent) else None

    @cached_property
    def intervals(self) -> dict[str, timedelta]:
        """How often each meter has reported lately, if it has twice."""
        return find_intervals([self.recent])

    @cached_property
    def channels(self) -> list[Channel]:
        """All that were ever reported."""
        return _channels(self.recent)

    @cached_property
    def live_channels(self) -> list[Channel]:
        """Those that are not silent."""
        return _channels(between(self.recent, self.newest_at and self.newest_at - SILENT_AFTER, None))


def current(grid: Grid | UUID) -> Tally:
    """Two queries, unless readings have come since anyone asked."""
    row = _row(grid)
    return _save(row, _caught_up(row.grid_id, _stored(row)))


def at_hand(grid: Grid) -> Tally | None:
    """For a page. None while a worker has much to count, as after a large import."""
    uncounted = grid.blocks.filter(pk__gt=_row(grid).last_block).aggregate(total=Sum("count", default=0))
    if uncounted["total"] <= STEP_READINGS:
        return current(grid)
    jobs.wake("census", utility_id=grid.utility_id, grid_id=grid.pk)
    return None


def recount(grid: Grid) -> None:
    """After old readings were removed. Until it is done, the last count stands."""
    row = _row(grid)
    tally = _caught_up(grid.pk, Tally())
    Census.objects.filter(pk=row.pk, edition=row.edition).update(edition=uuid4(), **_fields(tally))


def forget(grid: Grid) -> None:
    """Call it before readings are taken back, in that transaction."""
    afresh = {"edition": uuid4(), "undone_at": timezone.now(), **_fields(Tally())}
    Census.objects.update_or_create(grid=grid, defaults=afresh)


def last_undo(grid: Grid) -> datetime | None:
    """When readings were last taken back. The grid gets a new revision then."""
    return Census.objects.filter(grid=grid).values_list("undone_at", flat=True).first()


def _row(grid: Grid | UUID) -> Census:
    return Census.objects.get_or_create(grid_id=getattr(grid, "pk", grid))[0]


def _stored(row: Census) -> Tally:
    return _decoded(row.last_block, row.count, bytes(row.recent)) if row.recent else Tally()


@cached_in_bytes(share=1 / 100)  # A tally keeps its intervals and channels, which take long for many meters.
def _decoded(last_block: int, count: int, recent: bytes) -> Tally:
    return Tally(last_block, count, blocks.decode(recent))


def _fields(tally: Tally) -> dict[str, object]:
    recent = blocks.encode(tally.recent) if len(tally.recent) else b""
    return {"last_block": tally.last_block, "count": tally.count, "recent": recent}


def _save(row: Census, tally: Tally) -> Tally:
    """Unless someone else has saved or forgotten it since the row was read."""
    if tally.last_block != row.last_block:
        same = Census.objects.filter(pk=row.pk, edition=row.edition, last_block=row.last_block)
        same.update(**_fields(tally))
    return tally


def _caught_up(grid_id: UUID, tally: Tally) -> Tally:
    rows = Block.objects.filter(grid=grid_id)
    while ids := first_blocks(rows.filter(pk__gt=tally.last_block), STEP_READINGS):
        parts = resolved(rows.filter(pk__gt=tally.last_block, pk__lte=ids[-1]))
        earlier = rows.filter(pk__lte=tally.last_block)
        new = sum(len(part) - overlap(earlier, _late(part, tally)).repeated for part in parts)
        recent = [part for part in (tally.recent, *map(_latest, parts)) if len(part)]
        tally = Tally(ids[-1], tally.count + new, _latest(merged(Readings.join(recent))))
    return tally


def _late(readings: Readings, tally: Tally) -> Readings:
    """Those that are no newer than their meter's latest. Only they can have come before."""
    last_times = np.append(tally.last_times, np.datetime64("NaT"))  # for index −1, of a new meter
    return readings[readings.times <= last_times[readings.columns_in(tally.recent.meters)]]


def _latest(readings: Readings) -> Readings:
    """The rows that hold the last few values of any channel."""
    order = np.lexsort((readings.times, readings.meter_index))
    is_kept = np.zeros(len(readings), bool)
    for column in readings.values.T:
        rows = order[~np.isnan(column[order])]
        meters = readings.meter_index[rows]
        ends = np.cumsum(np.bincount(meters))[meters]
        is_kept[rows[np.arange(len(rows)) >= ends - RECENT_READINGS]] = True
    return readings[is_kept]


def _channels(readings: Readings) -> list[Channel]:
    return [
        Channel(readings.meters[meter], measurand.quantity, measurand.phase)
        for measurand, column in zip(readings.measurands, readings.values.T, strict=True)
        for meter in np.unique(readings.meter_index[~np.isnan(column)]).tolist()
    ]
