"""COMTRADE records: taking them in, sorting them into events, and correcting how one is read."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db import transaction

from apps.core.access import Actor
from apps.diagnoses.models import Channels, Diagnosis, RecordFiles, Recording, Station
from apps.diagnoses.services import queue
from apps.diagnoses.services.files import Recorders, choice_of, folder_of, read_record, storable
from apps.grids.models import NAME_LENGTH, Grid
from apps.grids.services.dating import happened
from apps.grids.services.grids import lock
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.channels import VoltageChoice, channel_columns
from gridgene.diagnosis.recordings import Description, describe_recording
from gridgene.diagnosis.recordings.grouping import CLOCK_TOLERANCE, Arrival, group_arrivals
from gridgene.errors import InputError
from gridgene.formats import comtrade
from gridgene.formats.source import Source

MOST_RECORDS = 1000


@dataclass(frozen=True)
class Incoming:
    """A record that has been read, and not stored."""

    row: Recording
    files: comtrade.RecordFiles


def read_incoming(grid: Grid, sources: Sequence[Source], meter: str, time: datetime | None) -> list[Incoming]:
    """`meter` and `time` override what the records say."""
    found, recorders, now = comtrade.find_records(sources), Recorders.of(grid), happened(None)
    if len(found) > MOST_RECORDS:
        raise InputError(f"send at most {MOST_RECORDS:,} records at a time; these are {len(found):,}")
    meter = meter and recorders.named(meter)
    incoming = []
    for files in found:
        record = files.read()
        of_meter = meter or recorders.meter_of(record)
        choice = recorders.choice_for(of_meter, record)
        description = describe_recording(record, choice)
        if of_meter in recorders.choices and not choice:
            description = _noted(description, "It lacks the voltage channels that are saved for its meter.")
        if not (time or description.time):
            description = _noted(description, "It states no time, so it is dated when it arrived.")
        row = Recording(
            grid=grid,
            digest=hashlib.sha256(
                files.config.read() + (files.data.read() if files.data else b"")
            ).hexdigest(),
            name=PurePosixPath(record.name).name[-NAME_LENGTH:],
            station=storable(record.station),
            device=storable(record.device),
            meter=of_meter,
            time=time or _clock_time(grid, description) or now,
            choice=archive.to_plain(choice),
            description=plain_description(description),
        )
        incoming.append(Incoming(row, files))
    return incoming


def _noted(description: Description, note: str) -> Description:
    return replace(description, notes=(*description.notes, note))


def plain_description(description: Description) -> dict[str, Any]:
    """Without the names that its row holds."""
    return archive.to_plain(replace(description, file="", station="", device=""))


def _clock_time(grid: Grid, description: Description) -> datetime | None:
    if (time := description.time) is None:
        return None
    time = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(grid.time_zone))
    try:
        return happened(time)
    except InputError as error:
        cause = (
            f"its clock says {time:%Y-%m-%d %H:%M %Z}, which cannot be; check the grid's time zone, or send "
            "it with the time of the event"
        )
        raise InputError(cause, file=description.file) from error


@transaction.atomic
def add_recordings(grid: Grid, incoming: Sequence[Incoming]) -> tuple[list[Recording], int]:
    """The row of each, and how many are new."""
    grid = lock(grid)
    stored = grid.recordings.filter(digest__in=[one.row.digest for one in incoming])
    known = set(stored.values_list("digest", flat=True))
    new = [one for digest, one in {one.row.digest: one for one in incoming}.items() if digest not in known]
    _sort(grid, [one.row for one in new], {one.row.pk: folder_of(one.files.config.name) for one in new})
    RecordFiles.objects.bulk_create(
        RecordFiles(
            recording=one.row,
            config=one.files.config.read(),
            data=one.files.data.read() if one.files.data else None,
        )
        for one in new
    )
    return list(stored.select_related("diagnosis").order_by("time", "meter")), len(new)


@transaction.atomic
def correct(
    recording: Recording,
    *,
    actor: Actor,
    meter: str = "",
    time: datetime | None = None,
    choice: VoltageChoice | None = None,
    remember: bool = True,
) -> Recording:
    """What is left out stays. With `remember`, the meter and the channels hold for the recorder's later
    records, and for those of its earlier ones that await review.
    """
    grid = lock(recording.grid)
    row = grid.recordings.get(pk=recording.pk)
    recorders = Recorders.of(grid)
    meter = recorders.named(meter) if meter and meter != row.meter else row.meter
    if choice:
        channel_columns(read_record(row), choice)
    changed = [row]
    if remember:
        _remember(row, meter, choice)
        alike = grid.recordings.filter(station=row.station, device=row.device, meter=row.meter)
        if meter != row.meter or choice:
            changed += alike.filter(diagnosis__in=queue.revisable(grid)).exclude(diagnosis=row.diagnosis_id)
    row.time = happened(time, "time") if time else row.time
    for one in changed:
        _read_as(one, meter, choice or (recorders.choices.get(meter) if meter != one.meter else None))
    _sort(grid, changed, {})
    audit(
        actor,
        "recording.corrected",
        row,
        grid=grid.name,
        remember=remember,
        meter=meter,
        time=row.time.isoformat(),
        choice=row.choice,
    )
    return row


def _remember(row: Recording, meter: str, choice: VoltageChoice | None) -> None:
    if meter != row.meter:
        twins = row.diagnosis.recordings.filter(station=row.station, device=row.device).exclude(pk=row.pk)
        if not (row.station or row.device) or twins.exists():
            cause = (
                "its station and device names do not tell this recorder from others, so its meter cannot be "
                "remembered; correct this record alone, and name the meter when sending later ones"
            )
            raise InputError(cause, field="remember")
        Station.objects.update_or_create(
            grid=row.grid, name=row.station, device=row.device, defaults={"meter": meter}
        )
    if choice:
        defaults = {"choice": archive.to_plain(choice)}
        Channels.objects.update_or_create(grid=row.grid, meter=meter, defaults=defaults)


def _read_as(row: Recording, meter: str, choice: VoltageChoice | None) -> None:
    row.meter = meter
    if choice and choice != choice_of(row) and set(choice.channels) <= set(row.description["channels"]):
        row.choice = archive.to_plain(choice)
        row.description = plain_description(describe_recording(read_record(row), choice))


def _sort(grid: Grid, changed: Sequence[Recording], folders: dict[UUID, str]) -> None:
    """Save the recordings, and group them anew with those of about their time, so that the order in which
    they came does not matter. The recordings of an event with a verdict stay in it, unless corrected.
    """
    moved = {row.pk: row for row in changed}
    rows = list(({row.pk: row for row in _neighbours(grid, changed)} | moved).values())
    events = Diagnosis.objects.filter(pk__in={row.diagnosis_id for row in rows}).only("verdict", "created_at")
    free = {event.pk: event for event in events}
    reviewed = {event.pk for event in events if event.verdict}
    touched = set()
    groups = group_arrivals([Arrival(row.meter, row.time, row.fault_type) for row in rows])
    for indices in sorted(groups, key=len, reverse=True):  # When an event splits, its larger part keeps it.
        group = [rows[index] for index in indices]
        event = _claim(free, group)
        for row in group:
            if row.pk in moved or row.diagnosis_id not in (event and event.pk, *reviewed):
                event = event or queue.new_event(grid, group[0].time, name=folders.get(row.pk, ""))
                touched |= {row.diagnosis_id, event.pk}
                row.diagnosis_id = event.pk
                row.save(force_insert=row._state.adding)
    queue.enqueue(grid, queue.of_grid(grid).filter(pk__in=touched))


def _neighbours(grid: Grid, rows: Sequence[Recording]) -> list[Recording]:
    """All the recordings of each event that one of `rows` is in, or might join."""
    events = {row.diagnosis_id for row in rows}
    for time in {row.time.replace(microsecond=0) for row in rows}:
        near = grid.recordings.filter(time__range=(time - 2 * CLOCK_TOLERANCE, time + 2 * CLOCK_TOLERANCE))
        events.update(near.values_list("diagnosis", flat=True))
    return list(grid.recordings.filter(diagnosis__in=events))


def _claim(free: dict[UUID, Diagnosis], group: Sequence[Recording]) -> Diagnosis | None:
    """Of the events that the group's recordings were in, one with a verdict, or else that of most."""
    own = Counter(free[row.diagnosis_id] for row in group if row.diagnosis_id in free)
    if not own:
        return None
    return free.pop(min(own, key=lambda event: (not event.verdict, -own[event], event.created_at)).pk)
