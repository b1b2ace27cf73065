"""Sorting a grid's recordings into events by their times."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from apps.diagnoses.models import Diagnosis, Recording
from apps.diagnoses.services import queue
from apps.grids.models import Grid
from gridgene.diagnosis.recordings.grouping import CLOCK_TOLERANCE, Arrival, group_arrivals
from gridgene.phasors import PHASES


def arrival_of(row: Recording) -> Arrival:
    return Arrival(row.meter, row.time, row.fault_type, row.description.get("phases", PHASES), row.batch)


def sort(
    grid: Grid,
    changed: Sequence[Recording],
    event_values: dict[UUID, dict[str, Any]],
    unbound: Recording | None = None,
) -> None:
    """Save the recordings, and group them anew with those of about their time.

    So the order in which they came does not matter. Those of an event that someone judged or arranged stay
    in it, but for one that is `unbound` by a corrected time. `event_values` are those of a new event, by the
    id of its first recording.
    """
    moved = {row.pk: row for row in changed}
    rows = list(({row.pk: row for row in _neighbours(grid, changed)} | moved).values())
    stored = {row.diagnosis_id for row in rows if not row._state.adding}
    free = Diagnosis.objects.only("verdict", "is_arranged", "created_at").in_bulk(stored)
    fixed = {event.pk for event in free.values() if event.verdict or event.is_arranged}
    touched = set()
    groups = group_arrivals([arrival_of(row) for row in rows])
    for indices in sorted(groups, key=len, reverse=True):  # When an event splits, its larger part keeps it.
        group = [rows[index] for index in indices]
        event = _claim(free, group)
        for row in group:
            if row.diagnosis_id in fixed and row is not unbound:
                if row.pk in moved:
                    touched.add(row.diagnosis_id)
                    row.save()
            elif row.pk in moved or row.diagnosis_id != (event and event.pk):
                event = event or queue.new_event(grid, group[0].time, **event_values.get(row.pk, {}))
                touched |= {row.diagnosis_id or event.pk, event.pk}
                row.diagnosis_id = event.pk
                row.save(force_insert=row._state.adding)
    if revised := touched & stored:
        queue.enqueue(grid, queue.of_grid(grid).filter(pk__in=revised))
    if touched - stored:
        queue.wake(grid)


def _neighbours(grid: Grid, rows: Sequence[Recording]) -> list[Recording]:
    """All the recordings of each event that one of `rows` is in, or might join."""
    events = {row.diagnosis_id for row in rows if not row._state.adding}
    for time in {row.time.replace(microsecond=0) for row in rows}:
        near = grid.recordings.filter(time__range=(time - 2 * CLOCK_TOLERANCE, time + 2 * CLOCK_TOLERANCE))
        events.update(near.values_list("diagnosis", flat=True))
    return list(grid.recordings.filter(diagnosis__in=events)) if events else []


def _claim(free: dict[UUID, Diagnosis], group: Sequence[Recording]) -> Diagnosis | None:
    """Of the events that the group's recordings were in, one with a verdict, or else that of most."""
    own = Counter(free[row.diagnosis_id] for row in group if row.diagnosis_id in free)
    if not own:
        return None
    return free.pop(
        min(
            own, key=lambda event: (not event.verdict, not event.is_arranged, -own[event], event.created_at)
        ).pk
    )
