"""Merges the small blocks that live posts leave. The work depends on what is new, not on a grid's history."""

from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from apps.history import blocks
from apps.history.models import Block, Census
from apps.history.services import census
from apps.history.services.readings import BLOCK_READINGS, block_fields
from gridgene.readings import Readings

# Matching is done with a block by then.
SETTLED_AFTER = timedelta(minutes=5)
WORTH_MERGING = 32  # blocks; a grid's growing last block is not written again for fewer
MAX_MERGED = 5000  # blocks in one transaction


def compact_utility(utility_id: UUID) -> None:
    loose = (
        Block.objects.filter(grid__utility=utility_id, is_loose=True)
        .values("grid")
        .annotate(blocks=Count("pk"))
    )
    for grid_id in loose.filter(blocks__gte=WORTH_MERGING).values_list("grid", flat=True):
        compact(grid_id)


def compact(grid_id: UUID) -> None:
    census.current(grid_id)
    for run, is_closed in _runs(grid_id):
        with transaction.atomic():
            # A merged block has its run's last id. A census that stood within the run would count it twice.
            if (
                not Census.objects.filter(grid=grid_id, last_block__gte=run[-1])
                .select_for_update()
                .only("pk")
            ):
                return
            rows = list(Block.objects.filter(pk__in=run).order_by("pk").select_for_update())
            if len(rows) == len(run):
                merged = Readings.join([blocks.decode(row.data) for row in rows])
                Block.objects.filter(pk=run[-1]).update(is_loose=not is_closed, **block_fields(merged))
                Block.objects.filter(pk__in=run[:-1]).delete()


def _runs(grid_id: UUID) -> Iterator[tuple[list[int], bool]]:
    """Loose blocks with no other between them, so that merging them changes no reading's turn.

    A run is closed when nothing more can join it.
    """
    rows = Block.objects.filter(grid=grid_id).order_by("pk")
    loose = set(rows.filter(is_loose=True).values_list("pk", flat=True))
    if not loose:
        return
    settled = timezone.now() - SETTLED_AFTER
    run: list[int] = []
    total = 0
    heads = rows.filter(pk__range=(min(loose), max(loose))).values_list("pk", "count", "received_at")
    for block_id, count, received_at in heads:
        if received_at >= settled:
            break
        if run and (block_id not in loose or total + count > BLOCK_READINGS or len(run) == MAX_MERGED):
            yield run, True
            run, total = [], 0
        if block_id in loose:
            run.append(block_id)
            total += count
    if len(run) > 1:
        yield run, False
