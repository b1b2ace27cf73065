"""A grid's fault log."""

from collections.abc import Sequence

from django.db import transaction

from apps.events import services as events
from apps.grids.models import Grid
from apps.grids.services.equipment import component_rows, equipment
from apps.grids.services.grids import lock
from apps.history.models import Fault, Import
from apps.history.serializers import FaultSerializer
from apps.tenants.access import Actor
from apps.tenants.services.audit import audit
from gridgene import faults
from gridgene.errors import InputError


@transaction.atomic
def log_fault(grid: Grid, fault: faults.Fault, *, actor: Actor) -> Fault:
    """Logging the same time and component again changes nothing."""
    network = equipment(grid).network
    if network and fault.component and fault.component not in network.component_buses:
        raise InputError(f"the network has no {fault.component}", field="component")
    if fault.restored_at and fault.restored_at < fault.time:
        raise InputError("must not be before the fault", field="restored_at")
    for row in add_faults(grid, [fault]):
        audit(actor, "fault.logged", row, grid=grid.name)
        events.record("fault.logged", FaultSerializer(row).data, utility_id=grid.utility_id, grid_id=grid.pk)
    return next(
        row for row in grid.faults.filter(time=fault.time) if _identity(row.plain) == _identity(fault)
    )


@transaction.atomic
def add_faults(grid: Grid, entries: Sequence[faults.Fault], *, source: Import | None = None) -> list[Fault]:
    """The rows made: one for each entry that the log did not have."""
    lock(grid)
    known = set(map(_identity, read_faults(grid)))
    new = {identity: fault for fault in entries if (identity := _identity(fault)) not in known}.values()
    components = component_rows(grid, (fault.component for fault in new if fault.component))
    return Fault.objects.bulk_create(
        Fault(
            grid=grid,
            source=source,
            time=fault.time,
            component=components[fault.component] if fault.component else None,
            restored_at=fault.restored_at,
            cause=fault.cause,
            onset=fault.onset,
            customers=fault.customers,
            device=fault.device,
        )
        for fault in new
    )


def read_faults(grid: Grid) -> tuple[faults.Fault, ...]:
    return tuple(row.plain for row in grid.faults.select_related("component").order_by("time"))


def _identity(fault: faults.Fault) -> tuple[object, ...]:
    return fault.time, fault.component or fault.device
