"""Notices of voltage outside its limits, for every grid that has readings, with or without a gene table."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.models import Block
from apps.history.services import backlog
from apps.history.services.readings import read
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from apps.monitoring.models import LimitCheck, Policy
from apps.monitoring.services import notices
from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.readings import MICROSECOND
from gridgene.resampling import resample
from gridgene.warning.voltage_limits import LASTING, RECOVERED, SUSTAINED, Breach, Limits, Spell, find_spells

OVERLAP = LASTING + RECOVERED  # of one check with the last, so that no spell falls between them


def check_where_due(utility_id: UUID) -> None:
    """Where readings have come for times that are not close to the last check's end."""
    checked_until = OuterRef("limit_check__checked_until")
    new = Block.objects.filter(grid=OuterRef("pk"), pk__gt=OuterRef("last_block"))
    far = new.filter(
        Q(last_at__gte=checked_until + SUSTAINED / 2) | Q(first_at__lt=checked_until - SUSTAINED)
    )
    grids = Grid.objects.filter(utility=utility_id).alias(
        last_block=Coalesce(F("limit_check__last_block"), 0)
    )
    for grid_id in grids.filter(Exists(far) | Q(Exists(new), last_block=0)).values_list("pk", flat=True):
        with transaction.atomic():
            jobs.wake("check_limits", utility_id=utility_id, grid_id=grid_id)


def check(run: Run) -> None:
    """One stretch of the readings that have come since the last check."""
    grid = run.grid
    policy = Policy.of(grid)
    state = LimitCheck.objects.filter(grid=grid).first() or LimitCheck(grid=grid)
    _go_back_for_new_readings(grid, state, timedelta(hours=policy.late_hours))
    if not (state.checked_until and state.newest_at):
        return
    until = min(backlog.stretch_end(grid, state.checked_until) or state.newest_at, state.newest_at)
    troubles: dict[str, list[notices.Trouble]] = {breach: [] for breach in Breach}
    for spell in _spells(grid, policy.limits, state.checked_until, until) if policy.limits else ():
        troubles[spell.breach].append(notices.Trouble(spell.meter, spell.started_at, spell.ended_at))
    with run.finishing():
        notices.keep(grid, troubles, until)
        state.checked_until = until
        state.save()
        run.again_at = timezone.now() if until < state.newest_at else None


def _go_back_for_new_readings(grid: Grid, state: LimitCheck, lateness: timedelta) -> None:
    """Of a history that is imported first, only the end is checked: the rest is nobody's news."""
    new = grid.blocks.filter(pk__gt=state.last_block).aggregate(
        block=Max("pk"),
        first=Min("first_at"),
        last=Max("last_at"),
        posted=Min("first_at", filter=Q(source=None)),
    )
    if new["block"] is None:
        return
    if state.checked_until and state.newest_at:
        state.checked_until = min(state.checked_until, max(new["first"], state.newest_at - lateness))
        state.newest_at = max(state.newest_at, new["last"])
    else:
        state.checked_until = min(new["posted"] or new["last"], new["last"] - lateness)
        state.newest_at = new["last"]
    state.last_block = new["block"]


def _spells(grid: Grid, limits: Limits, since: datetime, until: datetime) -> list[Spell]:
    equipped = equipment(grid)
    under_way = [
        Spell(Breach(row.kind), meter, row.started_at, None)
        for row in grid.notices.filter(kind__in=list(Breach), ended_at=None)
        for meter in row.meters
        if meter in equipped.meter_names
    ]
    parts = read(grid, since - OVERLAP, until + MICROSECOND, equipped.meter_names)
    try:
        catalogue = find_catalogue(parts, equipped.meters)
    except InputError:  # No meter has two readings here, so nothing can be said to last.
        return under_way
    return find_spells(resample(parts, catalogue), limits, under_way)
