"""Asking the worker to diagnose events, for the first time or anew."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.cases.models import OPEN, Case, State
from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.diagnoses.models import Diagnosis, Recorder
from apps.diagnoses.models.events import VOID
from apps.grids.models import Grid
from apps.grids.services.grids import lock
from apps.jobs import services as jobs
from apps.tenants.services.audit import audit

REVISABLE_FOR = timedelta(days=7)  # A later correction does not bring an old, closed event back.


def new_event(grid: Grid, time: datetime, pending: UUID | None = None, **values: object) -> Diagnosis:
    """The caller wakes the worker."""
    return Diagnosis.objects.create(
        grid=grid,
        kind=Case.Kind.DIAGNOSIS,
        state=State.CLOSED,
        raised_at=time,
        pending=pending or uuid4(),
        **values,
    )


def heard_from(grid: Grid, meters: Iterable[str]) -> None:
    Recorder.objects.bulk_create(
        [Recorder(grid=grid, meter=meter) for meter in meters], ignore_conflicts=True
    )


def of_grid(grid: Grid) -> QuerySet[Diagnosis]:
    return Diagnosis.objects.filter(grid=grid).exclude(finding__in=VOID)


def revisable(grid: Grid) -> QuerySet[Diagnosis]:
    """Those that a change to the network or to a recorder's settings reaches by itself."""
    is_current = Q(state__in=OPEN) | Q(created_at__gt=timezone.now() - REVISABLE_FOR)
    return of_grid(grid).filter(is_current, verdict="")


def enqueue(grid: Grid, events: QuerySet[Diagnosis], *, obstacle: str = "") -> None:
    if events.update(pending=uuid4(), obstacle=obstacle):
        wake(grid)


def wake(grid: Grid, kind: str = "diagnose", *, urgent: bool = True) -> None:
    jobs.wake(kind, utility_id=grid.utility_id, grid_id=grid.pk, urgent=urgent)


@transaction.atomic
def diagnose_again(diagnosis: Diagnosis, *, actor: Actor) -> None:
    """With the models now in use."""
    if diagnosis.verdict:
        raise Conflict("A diagnosis with a verdict stands. Withdraw the verdict first.")
    grid = lock(diagnosis.grid)
    enqueue(grid, of_grid(grid).filter(pk=diagnosis.pk))
    audit(actor, "diagnosis.repeated", diagnosis, id=str(diagnosis.pk), grid=grid.name)
