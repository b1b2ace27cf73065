"""A grid's fault log, as people keep it by hand. With no `actor`, the caller has audited the change."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.db import transaction

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.grids.models import Grid
from apps.grids.services.dating import check_times, happened
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import announce, lock
from apps.history.models import Fault
from apps.history.serializers.faults import FaultSerializer
from apps.history.services import entries
from apps.tenants.services.audit import audit
from gridgene import archive, faults
from gridgene.errors import InputError
from gridgene.network.model import Component


def read_faults(grid: Grid) -> tuple[faults.Fault, ...]:
    rows = grid.faults.select_related("component").defer("by_hand").order_by("time")
    return tuple(row.plain for row in rows)


def nameable(grid: Grid) -> list[Component]:
    """The grid's components, and those that its faults still name after a network was corrected."""
    logged = grid.components.filter(pk__in=grid.faults.values("component"))
    return list(dict.fromkeys([*equipment(grid).components, *(row.plain for row in logged)]))


def read_steps(grid: Grid) -> Iterator[faults.Fault]:
    """The log as a file has it, with a row for each step of a restoration."""
    for row in grid.faults.select_related("component").defer("by_hand").order_by("time"):
        for step in row.steps:
            yield replace(row.plain, restored_at=step.restored_at, customers=step.customers)


@transaction.atomic
def log_fault(grid: Grid, fault: faults.Fault, *, actor: Actor | None) -> Fault:
    """A fault that the log has, by its time and its component or device, takes what is new in this one.

    A person's entry that says otherwise is a `Conflict`.
    """
    fault = _checked(lock(grid), fault)
    added = entries.add_faults(grid, [fault])
    row = Fault.objects.select_related("component").get(pk=added.rows[0].pk)
    if actor and (fields := entries.contradicted(row, fault)):
        names = ", ".join(fields).replace("_", " ")
        raise Conflict(f"The log has this fault already, with other values ({names}). Correct that entry.")
    if added.new or added.changed:
        _tell(row, actor, "fault.logged" if added.new else "fault.corrected")
    return row


@transaction.atomic
def correct_fault(row: Fault, *, actor: Actor | None, **changes: Any) -> Fault:
    """`changes` are fields of `gridgene.faults.Fault`. They hold whatever a log says later."""
    grid = lock(row.grid)
    row = grid.faults.select_related("component").filter(pk=row.pk).first() or _gone()
    before = row.plain if row.states_onset else replace(row.plain, onset=faults.Onset.UNKNOWN)
    after = replace(before, **changes)
    changed = [name for name in changes if getattr(before, name) != getattr(after, name)]
    if not changed:
        return row
    after = _checked(grid, after, before)
    others = grid.faults.filter(time=after.time).exclude(pk=row.pk).select_related("component")
    if any(entries.key_of(other.plain) == entries.key_of(after) for other in others):
        raise Conflict("The log has this fault already.")
    values = archive.to_plain(after)
    row.by_hand |= {name: values[name] for name in changed}
    if entries.RESTORATION.intersection(changed):
        row.by_hand["steps"] = []
    row.is_vouched_for = True
    entries.settle(grid, [row])
    _tell(row, actor, "fault.corrected", changes={name: values[name] for name in changed})
    return row


@transaction.atomic
def remove_fault(row: Fault, *, actor: Actor | None) -> None:
    """Its gene stays until the next training. No log brings back what a person removed."""
    lock(row.grid)
    if Fault.objects.filter(pk=row.pk).delete()[0]:
        if actor:
            entries.keep_out(row)
        _tell(row, actor, "fault.removed")


def _checked(grid: Grid, fault: faults.Fault, before: faults.Fault | None = None) -> faults.Fault:
    """With its component as the grid names it."""
    if fault.component and not (before and before.component == fault.component):
        fault = replace(fault, component=equipment(grid).resolve(fault.component))
    check_times(time=fault.time, restored_at=fault.restored_at)
    if fault.onset != faults.Onset.PLANNED:
        happened(fault.time, "time")
    if fault.restored_at and fault.restored_at < fault.time:
        raise InputError("must not be before the fault", field="restored_at")
    return fault


def _gone() -> Fault:
    raise Conflict("This fault has been removed.")


def _tell(row: Fault, actor: Actor | None, what: str, **details: Any) -> None:
    if actor:
        audit(actor, what, row, grid=row.grid.name, **details)
    announce(row.grid, what, FaultSerializer(row).data)
