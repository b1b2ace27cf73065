"""Meters that a training found listed under the wrong transformer or phase, for a curator to confirm."""

from collections.abc import Collection
from uuid import UUID

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Correction
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.meters import accept_corrections


def listed(grid: Grid) -> list[Correction]:
    """Those of the newest training. One is confirmed once the meter table agrees with it."""
    newest = grid.trained_models.order_by("-created_at").values("pk")[:1]
    meters = {meter.name: meter for meter in equipment(grid).meters}
    rows = [row for row in Correction.objects.filter(model=newest).order_by("meter") if row.meter in meters]
    for row in rows:
        meter = meters[row.meter]
        row.is_confirmed = row.transformer in ("", meter.transformer) and row.phase in ("", meter.phase)
    return rows


def unconfirmed(grid: Grid) -> list[Correction]:
    return [row for row in listed(grid) if not row.is_confirmed]


def confirm(grid: Grid, *, actor: Actor, ids: Collection[UUID] | None = None) -> int:
    """Write these, or all, into the meter table. Gives how many meters changed."""
    chosen = [row.plain for row in unconfirmed(grid) if ids is None or row.pk in ids]
    if not chosen:
        raise Conflict("None of these waits to be confirmed.")
    return accept_corrections(grid, chosen, actor=actor)
