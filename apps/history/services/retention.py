"""Removes the old readings of a grid that asks for it, but for those behind a fault, a gene or a warning."""

from datetime import datetime, timedelta

import numpy as np
from django.db import transaction
from django.utils import timezone

from apps.grids.models import LEAST_RETENTION_DAYS, Grid
from apps.grids.services.equipment import FOREVER
from apps.grids.services.grids import lock
from apps.history import blocks
from apps.history.models import Block
from apps.history.services import census, summaries
from apps.history.services.holds import HOLDERS
from apps.history.services.readings import block_fields
from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.readings import TIME, to_instant

RUN_UP_INTERVALS = 1100  # past the longest horizon that the settings allow
LEAST_RUN_UP = timedelta(days=2)
AFTERMATH = timedelta(hours=6)


def remove_old_readings(grid: Grid) -> int:
    """Gives the number removed. A history that was just uploaded stays, since its fault log may follow."""
    if grid.retention_days is None:
        return 0
    now = timezone.now()
    cutoff = now - timedelta(days=grid.retention_days)
    old = grid.blocks.filter(first_at__lt=cutoff, received_at__lt=now - timedelta(days=LEAST_RETENTION_DAYS))
    block_ids = list(old.values_list("pk", flat=True))
    if not block_ids:
        return 0
    starts, ends = _held(grid, cutoff)
    removed = sum(_trim(grid, block_id, starts, ends) for block_id in block_ids)
    if removed:
        census.recount(grid)
    return removed


def _held(grid: Grid, cutoff: datetime) -> tuple[np.ndarray, np.ndarray]:
    """The rising starts of the stretches to keep, and the latest end of any up to each."""
    needed = [(time, end or time) for time, end in grid.faults.values_list("time", "restored_at")]
    needed += [(start, end or FOREVER) for holder in HOLDERS for start, end in holder(grid)]
    run_up = _run_up(grid)
    stretches = sorted([(cutoff, FOREVER), *((start - run_up, end + AFTERMATH) for start, end in needed)])
    starts, ends = np.array([list(map(to_instant, stretch)) for stretch in stretches], TIME).T
    return starts, np.maximum.accumulate(ends)


def _run_up(grid: Grid) -> timedelta:
    settings = grid.settings
    intervals = max(RUN_UP_INTERVALS, 2 * (settings.horizon or 0), 2 * settings.gene_length)
    return max(LEAST_RUN_UP, intervals * _interval(grid))


def _interval(grid: Grid) -> timedelta:
    if grid.interval_seconds:
        return timedelta(seconds=grid.interval_seconds)
    try:
        return find_catalogue([census.current(grid).recent]).sampling.interval
    except InputError:
        return timedelta(days=1)


@transaction.atomic
def _trim(grid: Grid, block_id: int, starts: np.ndarray, ends: np.ndarray) -> int:
    lock(grid)
    row = Block.objects.filter(pk=block_id)
    data = row.select_for_update().values_list("data", flat=True).first()
    if data is None:
        return 0
    readings = blocks.decode(data)
    stretch = np.searchsorted(starts, readings.times, side="right") - 1
    kept = (stretch >= 0) & (readings.times <= ends[stretch])
    if not kept.all():
        summaries.forget(grid, row)
    if not kept.any():
        row.delete()
    elif not kept.all():
        row.update(**block_fields(readings[kept]))
    return int((~kept).sum())
