"""Events that arrive as phasors, in a table or as JSON."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

import numpy as np
from django.db import transaction

from apps.diagnoses.models import Diagnosis
from apps.diagnoses.services import queue
from apps.diagnoses.services.files import storable
from apps.grids.models import Grid
from apps.grids.services.dating import happened
from apps.grids.services.equipment import check_names
from apps.grids.services.grids import lock
from gridgene import archive
from gridgene.diagnosis.recordings.grouping import CLOCK_TOLERANCE
from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.fields import read_fields
from gridgene.formats.options import ReadOptions
from gridgene.formats.phasors import (
    COLUMNS,
    VOLTAGE_COLUMNS,
    from_columns,
    phasor_lines,
    read_phasors,
    to_columns,
)
from gridgene.formats.source import Source
from gridgene.phasors import Measurements

MAX_EVENTS = 2000
VALUES = COLUMNS[2:]
_DATING = {"event": "event id, id, case", "date": "", "time": "timestamp, datetime, date time, event time"}

Dated = tuple[Measurements, datetime | None]


def read_table(grid: Grid, source: Source) -> list[Dated]:
    """An event's time is that in its first row."""
    options = ReadOptions(zone=grid.time_zone)
    events = read_phasors(source, options=options)
    fields = read_fields(source, _DATING, required=("event",), options=options)
    times: dict[str, datetime] = {}
    for row, (name, at) in enumerate(zip(fields.text("event"), fields.times("date", "time"), strict=True)):
        try:
            if at and name not in times:
                times[name] = happened(at)
        except InputError as error:
            raise fields.error(row, "time", error.cause) from error
    return [(event, times.get(event.name)) for event in events]


def from_rows(rows: Sequence[Mapping[str, Any]], name: str) -> Measurements:
    """One event from JSON rows, each with `meter` and a table's `VALUES`, under the rules of a table."""
    lines = csv_lines(COLUMNS, (("1", row["meter"], *map(row.get, VALUES)) for row in rows))
    try:
        [event] = read_phasors(Source("phasors.csv", "".join(lines).encode()))
    except InputError as error:
        place = [str(error.row - 2)] if error.row else []  # A table's first row of values is its row 2.
        field = "meter" if error.field == "bus" else error.field
        raise InputError(error.cause, field=".".join(filter(None, ["phasors", *place, field]))) from error
    return replace(event, name=name)


def to_rows(event: Measurements) -> list[dict[str, Any]]:
    """They have the currents' fields only if it has any."""
    phasors = to_columns(event)
    names = VOLTAGE_COLUMNS[2:] if np.isnan(phasors[:, 6:]).all() else VALUES
    values = np.stack([abs(phasors), np.angle(phasors, deg=True)], axis=-1).reshape(len(phasors), -1)
    return [
        {"meter": meter}
        | {name: round(x, 6) if np.isfinite(x) else None for name, x in zip(names, row, strict=False)}
        for meter, row in zip(event.meters, values.tolist(), strict=True)
    ]


def measurements_of(diagnosis: Diagnosis) -> Measurements | None:
    data = diagnosis.measurements
    return archive.unpack(bytes(data), Measurements) if data else None


@transaction.atomic
def add_events(grid: Grid, events: Sequence[Dated]) -> tuple[list[UUID], int]:
    """The id of each, and how many brought something new. One with no time is dated now."""
    if len(events) > MAX_EVENTS:
        raise InputError(f"send at most {MAX_EVENTS:,} events at a time; these are {len(events):,}")
    check_names({meter for event, _ in events for meter in event.meters})
    grid = lock(grid)
    now = happened(None)
    queue.heard_from(grid, {meter for event, _ in events for meter in event.meters})
    digests = [_digest(*dated) for dated in events]
    known = {row.digest: row for row in queue.of_grid(grid).filter(digest__in=digests)}
    new = 0
    for digest, (event, time) in zip(digests, events, strict=True):
        if digest in known:
            continue
        row, is_new = _join(grid, event, time) if time else (None, True)
        known[digest] = row or queue.new_event(
            grid, time or now, name=storable(event.name), digest=digest, measurements=archive.pack(event)
        )
        new += is_new
    queue.wake(grid)
    return list(dict.fromkeys(known[digest].pk for digest in digests)), new


def _digest(event: Measurements, time: datetime | None) -> str:
    return hashlib.sha256(repr((time and time.timestamp(), *phasor_lines([event]))).encode()).hexdigest()


def _join(grid: Grid, event: Measurements, time: datetime) -> tuple[Diagnosis | None, bool]:
    """Add the meters to the nearest event of that name and time that does not contradict them."""
    near = queue.of_grid(grid).filter(
        name=storable(event.name), raised_at__range=(time - CLOCK_TOLERANCE, time + CLOCK_TOLERANCE)
    )
    for row in sorted(near.exclude(digest=""), key=lambda row: abs(row.raised_at - time)):
        earlier = measurements_of(row)
        assert earlier
        had = dict(zip(earlier.meters, to_columns(earlier).round(6), strict=True))
        sent = zip(event.meters, to_columns(event).round(6), strict=True)
        if not all(np.array_equal(had.get(meter, values), values, equal_nan=True) for meter, values in sent):
            continue
        if added := [at for at, meter in enumerate(event.meters) if meter not in had]:
            meters = *earlier.meters, *(event.meters[at] for at in added)
            joined = from_columns(
                meters, np.vstack([to_columns(earlier), to_columns(event)[added]]), earlier.name
            )
            near.filter(pk=row.pk).update(measurements=archive.pack(joined))
            queue.enqueue(grid, near.filter(pk=row.pk))
        return row, bool(added)
    return None, True
