"""Each gene's record of warnings, kept from the events that tell of them. It goes by key, across versions."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import Combinable

from apps.events.models import Event
from apps.genes.models import Gene, Sighting
from apps.genes.models.tables import FLAGGED_AFTER, Record
from gridgene.faults import Defect
from gridgene.warning.matcher import Verdict

RIGHT = ("confirmed", "prevented")
# A person's verdict outranks the fault log.
HIT = Q(verdict__in=RIGHT) | Q(verdict="", came_true=True)
FALSE = Q(verdict="false")
FLAGGED = Q(false_warnings__gte=FLAGGED_AFTER) & Q(false_warnings__gt=F("hits"))


def note_warning(event: Event) -> None:
    """From any event that carries a warning."""
    data = event.data
    component_id = data["component"] and data["component"]["id"]
    values = {
        "component_id": component_id,
        "gene_key": data["gene_key"],
        "cleared_at": data["cleared_at"],
        "verdict": data["verdict"] or "",
    }
    if event.kind == "case.verdict":
        values["judged_at"] = event.created_at
    if not Sighting.objects.filter(pk=data["id"]).update(**values):
        Sighting.objects.create(
            pk=data["id"],
            grid_id=data["grid"],
            raised_at=data["raised_at"],
            first_component_id=component_id,
            **values,
        )


def set_came_true(grid_id: UUID, ids: set[UUID]) -> None:
    """One row at a time, so that it never holds a lock that matching waits for while waiting itself."""
    sightings = Sighting.objects.filter(grid=grid_id)
    for pk in ids ^ set(sightings.filter(came_true=True).values_list("pk", flat=True)):
        sightings.filter(pk=pk).update(came_true=pk in ids)


def verdicts(grid_id: UUID) -> tuple[Verdict, ...]:
    """What people found of the warnings that a gene named, for training to take as priors."""
    defect = Gene.objects.filter(grid=grid_id, key=OuterRef("gene_key")).values("defect")[:1]
    judged = Sighting.objects.filter(grid=grid_id).exclude(verdict="").exclude(gene_key="")
    return tuple(
        Verdict(row.raised_at, row.component.plain, Defect(row.defect), row.verdict in RIGHT)
        for row in judged.annotate(defect=Subquery(defect)).select_related("component").order_by("raised_at")
        if row.component and row.defect
    )


def tallies(grid_id: UUID | Combinable) -> QuerySet[Any, Any]:
    """`gene_key` and the fields of `Record`, for each gene that has warned."""
    return (
        Sighting.objects.filter(grid=grid_id)
        .values("gene_key")
        .annotate(
            hits=Count("gene_key", filter=HIT),
            false_warnings=Count("gene_key", filter=FALSE),
            last_match=Max("raised_at"),
        )
    )


def attach_records(genes: Iterable[Gene]) -> list[Gene]:
    """Give each of one grid's genes its `record`, in one query."""
    genes = list(genes)
    if genes:
        rows = tallies(genes[0].grid_id).filter(gene_key__in=[gene.key for gene in genes])
        records = {row.pop("gene_key"): Record(**row) for row in rows}
        for gene in genes:
            gene.record = records.get(gene.key, Record())
    return genes
