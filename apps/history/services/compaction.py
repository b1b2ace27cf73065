"""Merges the small blocks that live posts leave."""

from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.history import blocks
from apps.history.models import Block
from apps.history.services.readings import BLOCK_READINGS, block_fields
from gridgene.readings import Readings

SETTLED_AFTER = timedelta(
    minutes=5
)  # Matching is done with a block by then, and no earlier post is in flight.


def compact(grid_id: UUID) -> None:
    for run in _runs(grid_id):
        with transaction.atomic():
            rows = list(Block.objects.filter(pk__in=run).order_by("pk").select_for_update())
            if len(rows) == len(run):
                merged = Readings.join([blocks.decode(row.data) for row in rows])
                Block.objects.filter(pk=run[-1]).update(**block_fields(merged))
                Block.objects.filter(pk__in=run[:-1]).delete()


def _runs(grid_id: UUID) -> Iterator[list[int]]:
    """Live blocks with no other block between them, so that merging them changes no reading's turn."""
    settled = timezone.now() - SETTLED_AFTER
    heads = (
        Block.objects.filter(grid=grid_id).order_by("pk").values_list("pk", "count", "source", "received_at")
    )
    run: list[int] = []
    total = 0
    for block_id, count, source, received_at in heads:
        is_mergeable = source is None and received_at < settled
        if not is_mergeable or total + count > BLOCK_READINGS:
            if len(run) > 1:
                yield run
            run, total = [], 0
        if is_mergeable:
            run.append(block_id)
            total += count
    if len(run) > 1:
        yield run
