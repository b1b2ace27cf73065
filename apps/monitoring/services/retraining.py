"""Where the meters are too few to follow recorded switching, names come back only with a new model."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.genes.services import versions
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.jobs import services as jobs
from apps.jobs.models import UNFINISHED
from apps.monitoring.services.status import Status, statuses
from gridgene.warning.matcher import NoticeKind

SETTLED_INTERVALS = 1000  # Training needs 672 instants of a configuration, and some will have gone missing.
RETRY_AFTER = timedelta(days=1)


def retrain_switched_grids(utility_id: UUID) -> None:
    """Each gets a draft, which a curator publishes like any other."""
    for status in statuses(Grid.objects.filter(utility=utility_id)):
        if _needs_model(status) and not _was_just_trained(status.grid):
            with transaction.atomic():
                jobs.wake("train", utility_id=utility_id, grid_id=status.grid.pk)


def _needs_model(status: Status) -> bool:
    is_unnamed = any(notice.kind == NoticeKind.NETWORK_CHANGED for notice in status.notices)
    changes = equipment(status.grid).network_ids[1:] if is_unnamed else ()
    if not (changes and status.live and status.matched_until):
        return False
    settled = changes[-1][0] + SETTLED_INTERVALS * status.live.sampling.interval
    drafts = versions.drafts(status.grid).values_list("model__basis__trained_until", flat=True)
    trained_until = max([status.live.trained_until, *map(datetime.fromisoformat, drafts)])
    return trained_until < settled <= status.matched_until


def _was_just_trained(grid: Grid) -> bool:
    """So that a training that fails, or whose draft is discarded, is not repeated all day."""
    is_recent = Q(state__in=UNFINISHED) | Q(finished_at__gt=timezone.now() - RETRY_AFTER)
    return grid.jobs.filter(is_recent, kind="train").exclude(key="").exists()
