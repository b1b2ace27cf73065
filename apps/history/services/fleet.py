"""What each of a utility's feeders still lacks before it is monitored."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from apps.grids.models import Grid, NetworkChange
from apps.history.models import Block, Fault, Import
from apps.jobs.models import UNFINISHED, Job, State

LACKING = {
    "network": Q(has_network=False),
    "meters": Q(lists_meters=False),
    "readings": Q(last_reading_at=None),
    "training": Q(is_trained=False),
    "publishing": Q(is_published=False),
}
"""Filters for what `with_progress` gives."""


def with_progress(grids: QuerySet[Grid]) -> QuerySet[Any]:
    """In one query. `failed_import` is one that no import of its kind has made good since."""
    own = {"grid": OuterRef("pk")}
    itself = Grid.objects.filter(pk=OuterRef("pk"))
    imports = Import.objects.filter(**own)
    mended = Import.objects.filter(
        grid=OuterRef("grid"), kind=OuterRef("kind"), imported_at__gt=OuterRef("created_at")
    )
    failed = imports.filter(~Exists(mended), job__state=State.FAILED).order_by("created_at")
    trainings = Job.objects.filter(kind="train", **own).order_by("-created_at")
    return grids.annotate(
        has_network=Exists(NetworkChange.objects.filter(**own)),
        has_faults=Exists(Fault.objects.filter(**own)),
        last_reading_at=Subquery(Block.objects.filter(**own).order_by("-last_at").values("last_at")[:1]),
        is_trained=Exists(itself.filter(versions__isnull=False)),
        is_published=Exists(itself.filter(versions__is_live=True)),
        last_training=Subquery(trainings.values("pk")[:1]),
        training_state=Subquery(trainings.values("state")[:1]),
        working=Exists(imports.filter(job__state__in=UNFINISHED)),
        failed_import=Subquery(failed.values("pk")[:1]),
    )
