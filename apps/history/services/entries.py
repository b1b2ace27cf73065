"""One row to a fault, however many logs and people tell of it, so that any one log can be taken back."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import transaction

from apps.grids.models import NAME_LENGTH, Grid
from apps.grids.services.equipment import component_rows
from apps.grids.services.grids import announce, lock
from apps.history.models import Cause, Fault, FaultEntry, Import
from gridgene import archive, faults
from gridgene.errors import InputError
from gridgene.formats.names import folded

BATCH = 2000
_STORED = [
    "time", "component", "restored_at", "cause", "onset", "states_onset", "customers", "device", "by_hand",
    "is_vouched_for", "phase",
]  # fmt: skip


@dataclass(frozen=True)
class Added:
    rows: list[Fault]  # each once
    new: int
    changed: int  # of those that the log had


def key_of(fault: faults.Fault) -> str:
    """In a storm, outages that name nothing may share a minute, so the rest of the row tells them apart."""
    what = (
        fault.component
        or folded(fault.device)
        or (folded(fault.cause), fault.customers, str(_utc_end(fault)))
    )
    phase = "" if fault.component or fault.device else fault.phase
    return hashlib.sha256(f"{fault.time.astimezone(UTC)} {what}{phase}".encode()).hexdigest()[:32]


def cause_key(cause: str) -> str:
    return folded(cause)[:NAME_LENGTH]


@transaction.atomic
def add_faults(grid: Grid, logged: Sequence[faults.Fault], *, source: Import | None = None) -> Added:
    """From an import or, with no `source`, by hand."""
    lock(grid)
    known = _known(grid, logged, is_log=source is not None)
    said: dict[Fault, dict[str, Any]] = defaultdict(dict)
    for fault in logged:
        if "\0" in fault.cause + fault.device:
            raise InputError(f"the cause or device of the fault at {fault.time} is not text")
        if (key := key_of(fault)) not in known:
            known[key] = Fault(grid=grid, key=key, time=fault.time)
        said[known[key]] |= _given(fault)
    before = {row: row.plain for row in said if not row._state.adding}
    if source:
        entries = (FaultEntry(fault_id=row.pk, source=source, values=values) for row, values in said.items())
        FaultEntry.objects.bulk_create(entries, batch_size=BATCH)  # The foreign key is checked at commit.
    else:
        for row, values in said.items():
            row.by_hand, row.is_vouched_for = row.by_hand | values, True
    settle(grid, list(said))
    return Added(list(said), len(said) - len(before), sum(row.plain != was for row, was in before.items()))


def take_back(grid: Grid, source: Import) -> tuple[int, int]:
    """The numbers of the import's faults that went, and that stay for another log or a person."""
    lock(grid)
    told = FaultEntry.objects.filter(source=source).values_list("fault", flat=True)
    ids = sorted(set(told) & set(grid.faults.values_list("pk", flat=True)))
    kept = sum(_take_back(grid, source, ids[start : start + BATCH]) for start in range(0, len(ids), BATCH))
    announce_many(grid, len(ids))
    return len(ids) - kept, kept


def _take_back(grid: Grid, source: Import, ids: list[UUID]) -> int:
    entries, rows = FaultEntry.objects.filter(fault__in=ids), Fault.objects.filter(pk__in=ids)
    entries.filter(source=source).delete()
    elsewhere = set(entries.values_list("fault", flat=True))
    rows.filter(is_vouched_for=False).exclude(pk__in=elsewhere).only("pk").delete()
    staying = list(rows.select_related("component"))
    for row in staying:
        if row.pk not in elsewhere:
            row.by_hand = _given(row.plain, with_onset=row.states_onset)
    settle(grid, staying)
    return len(staying)


def settle(grid: Grid, rows: Sequence[Fault]) -> None:
    """Work out the rows' values from what is said of them, and save them."""
    onsets = dict(Cause.objects.filter(utility=grid.utility_id).values_list("text", "onset"))
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH)):
        said: dict[UUID, dict[str, Any]] = defaultdict(dict)
        entries = FaultEntry.objects.filter(fault__in=[row.pk for row in batch]).order_by("pk")
        for fault_id, values in entries.values_list("fault", "values"):
            said[fault_id] |= values
        merged = [archive.from_plain(said[row.pk] | row.by_hand, faults.Fault) for row in batch]
        components = component_rows(grid, (fault.component for fault in merged if fault.component))
        for row, fault in zip(batch, merged, strict=True):
            for name in ("time", "phase", "cause", "customers", "device"):
                setattr(row, name, getattr(fault, name))
            row.component = components[fault.component] if fault.component else None
            row.restored_at = (
                fault.restored_at if fault.restored_at and fault.restored_at >= fault.time else None
            )
            row.states_onset = fault.onset != faults.Onset.UNKNOWN
            row.onset = fault.onset if row.states_onset else onsets.get(cause_key(fault.cause), "unknown")
        Fault.objects.bulk_create(batch, update_conflicts=True, unique_fields=["id"], update_fields=_STORED)


def announce_many(grid: Grid, count: int) -> None:
    """One event for a change to many faults."""
    if count:
        announce(grid, "faults.changed", {"grid": grid.pk, "count": count})


def _known(grid: Grid, logged: Sequence[faults.Fault], *, is_log: bool) -> dict[str, Fault]:
    """The grid's faults as they stand and, for a log that knows of no correction, as first logged."""
    rows = grid.faults.select_related("component")
    if not is_log:
        rows = rows.filter(time__in={fault.time for fault in logged})
    return {row.key: row for row in rows if is_log} | {key_of(row.plain): row for row in rows}


def _given(fault: faults.Fault, *, with_onset: bool = True) -> dict[str, Any]:
    """What is left blank leaves standing what others have said."""
    values = archive.to_plain(fault)
    del values["feeder"]
    if fault.onset == faults.Onset.UNKNOWN or not with_onset:
        del values["onset"]
    return {name: value for name, value in values.items() if value not in (None, "")}


def _utc_end(fault: faults.Fault) -> object:
    return fault.restored_at and fault.restored_at.astimezone(UTC)
