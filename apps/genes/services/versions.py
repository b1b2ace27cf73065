"""Drafting and publishing versions of a gene table."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from apps.events import services as events
from apps.genes.models import Gene, TrainedModel, Version
from apps.genes.serializers import VersionSerializer
from apps.grids.services.grids import lock
from apps.tenants.access import Actor
from apps.tenants.errors import Conflict
from apps.tenants.services.audit import audit


@transaction.atomic
def create_draft(model: TrainedModel, genes: Sequence[Gene], *, author: str) -> Version:
    grid = lock(model.grid)
    number = grid.versions.aggregate(last=Max("number", default=0))["last"] + 1
    draft = Version.objects.create(grid=grid, number=number, model=model, created_by=author)
    draft.genes.add(*genes)
    return draft


@transaction.atomic
def publish(version: Version, *, actor: Actor) -> None:
    """Make it the version that live readings are matched against."""
    grid = lock(version.grid)
    version.refresh_from_db()
    if version.is_live:
        raise Conflict("This version is live already.")
    grid.versions.filter(is_live=True).update(is_live=False)
    if not version.published_at:
        version.published_at, version.published_by = timezone.now(), actor.name
    version.is_live = True
    version.save()
    audit(actor, "gene_table.published", version)
    data = VersionSerializer(version).data
    events.record("gene_table.published", data, utility_id=grid.utility_id, grid_id=grid.pk)
