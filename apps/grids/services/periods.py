"""Planned work and storms. `period.started` and `period.ended` are announced when their times come."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.core.rows import save
from apps.grids.models import Grid, Period
from apps.grids.serializers import PeriodSerializer
from apps.grids.services.dating import check_times
from apps.grids.services.grids import announce, lock, revise
from apps.jobs import services as jobs
from apps.tenants.services.audit import audit


def in_force(time: datetime | None = None) -> QuerySet[Period]:
    """Of every grid, to filter further. For one grid, `Equipment.periods_at` takes no query."""
    time = time or timezone.now()
    return Period.objects.filter(Q(ends_at=None) | Q(ends_at__gt=time), starts_at__lte=time)


@transaction.atomic
def add_period(grid: Grid, *, actor: Actor, starts_at: datetime | None = None, **values: Any) -> Period:
    check_times(starts_at=starts_at, ends_at=values.get("ends_at"))
    lock(grid)
    period = save(Period(grid=grid, starts_at=starts_at or timezone.now(), created_by=actor.name), **values)
    return _changed(period, actor, "period.added")


@transaction.atomic
def change_period(period: Period, *, actor: Actor, **values: Any) -> Period:
    check_times(starts_at=values.get("starts_at"), ends_at=values.get("ends_at"))
    lock(period.grid)
    period.refresh_from_db(fields=["starts_at", "ends_at", "announced"])
    if period.announced != "planned" and values.get("kind", period.kind) != period.kind:
        raise Conflict("A period that has started keeps its kind. Remove it and add another.", field="kind")
    return _changed(save(period, **values), actor, "period.changed")


def end_period(period: Period, *, actor: Actor) -> Period:
    if period.state != "started":
        raise Conflict("This period is not in force.")
    return change_period(period, actor=actor, ends_at=timezone.now())


@transaction.atomic
def remove_period(period: Period, *, actor: Actor) -> None:
    """Its readings count as normal operation again, from the next training on."""
    grid = period.grid
    lock(grid)
    period.refresh_from_db(fields=["announced"])
    audit(actor, "period.removed", period, starts_at=period.starts_at.isoformat())
    data = PeriodSerializer(period).data | {"state": "ended", "ends_at": timezone.now()}
    period.delete()
    revise(grid)
    if period.announced == "started":
        announce(grid, "period.ended", data)


def announce_due(grid: Grid) -> datetime | None:
    """Tell of the periods that have started or ended since the last call. Gives the time of the next call."""
    lock(grid)
    due = []
    for period in grid.periods.all():
        state = period.state
        if state != period.announced:
            # One that is entered after its end was never in force for anyone, so it is no news.
            if "started" in (state, period.announced):
                kind = "period.started" if state == "started" else "period.ended"
                announce(grid, kind, PeriodSerializer(period).data)
            period.announced = state
            period.save(update_fields=["announced"])
        due.append({"planned": period.starts_at, "started": period.ends_at}.get(state))
    return min(filter(None, due), default=None)


def _changed(period: Period, actor: Actor, action: str) -> Period:
    grid = period.grid
    revise(grid)
    audit(
        actor,
        action,
        period,
        reason=period.note,
        starts_at=period.starts_at.isoformat(),
        ends_at=period.ends_at and period.ends_at.isoformat(),
    )
    if at := announce_due(grid):
        jobs.wake("periods", utility_id=grid.utility_id, grid_id=grid.pk, at=at)
    return period
