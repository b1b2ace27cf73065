"""COMTRADE records: taking them in, and correcting how one is read."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo

from django.db import transaction

from apps.core.access import Actor
from apps.core.shortages import Shortage
from apps.core.times import written
from apps.diagnoses.models import Channels, Diagnosis, RecordFiles, Recording, Station
from apps.diagnoses.services import arranging, queue
from apps.diagnoses.services.files import (
    READ_AT_ONCE_BYTES,
    Recorders,
    choice_of,
    folder_of,
    is_large,
    read_record,
    storable,
    store_files,
)
from apps.diagnoses.services.sorting import arrival_of, sort
from apps.grids.models import NAME_LENGTH, Grid
from apps.grids.services.dating import happened
from apps.grids.services.grids import lock
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.channels import VoltageChoice
from gridgene.diagnosis.recordings import Description, describe_header, describe_recording, examine, traces
from gridgene.diagnosis.recordings.grouping import could_be_one_event, group_arrivals
from gridgene.diagnosis.recordings.measuring import measure_alone
from gridgene.errors import InputError
from gridgene.formats import comtrade
from gridgene.formats.source import Source
from gridgene.phasors import Measurements

MAX_RECORDS = 1000


@dataclass(frozen=True)
class Incoming:
    """A record that has been read, and not stored."""

    row: Recording
    files: comtrade.RecordFiles
    measurements: Measurements | None = None  # if it is its event's only record


def read_incoming(grid: Grid, sources: Sequence[Source], meter: str, time: datetime | None) -> list[Incoming]:
    """`meter` and `time` override what the records say, if those are of one recorder and of one event."""
    found = comtrade.find_records(sources)
    if len(found) > MAX_RECORDS:
        raise InputError(f"send at most {MAX_RECORDS:,} records at a time; these are {len(found):,}")
    recorders = Recorders.of(grid)
    meter = meter and recorders.named(meter)
    incoming = [_incoming(grid, files, recorders, meter, is_alone=len(found) == 1) for files in found]
    if meter and len(stations := {(one.row.station, one.row.device) for one in incoming}) > 1:
        raise InputError(
            f"these records are from {len(stations)} recorders; send each one's apart", field="meter"
        )
    folders: dict[PurePosixPath, list[Recording]] = defaultdict(list)
    for one in {one.row.digest: one for one in incoming}.values():
        folders[PurePosixPath(one.files.config.name).parent].append(one.row)
    for rows in folders.values():
        if len(rows) > 1 and could_be_one_event([arrival_of(row) for row in rows]):
            batch = uuid4()
            for row in rows:
                row.batch = batch
    rows = [one.row for one in incoming]
    if time:
        check_one_event(len(group_arrivals([arrival_of(row) for row in rows])))
    for row in rows:
        row.time = time or _possible_time(row, rows)
    return incoming


def check_one_event(count: int) -> None:
    if count > 1:
        raise InputError(f"is that of one event, and the files hold {count:,}; send them apart", field="time")


def _incoming(
    grid: Grid, files: comtrade.RecordFiles, recorders: Recorders, meter: str, *, is_alone: bool
) -> Incoming:
    is_unread = files.size > READ_AT_ONCE_BYTES
    record = files.read_header() if is_unread else files.read()
    meter = meter or recorders.meter_of(record)
    choice = recorders.choice_for(meter, record)
    description, analysed = (describe_header(record), None) if is_unread else examine(record, choice)
    if meter in recorders.choices and not choice:
        description = _noted(description, "It lacks the channels that are saved for its meter.")
    if not description.time:
        description = _noted(description, "It states no time, so it is dated as given, or when it arrived.")
    digest = hashlib.sha256(files.config.read())
    digest.update(files.data.read() if files.data else b"")
    row = Recording(
        grid=grid,
        digest=digest.hexdigest(),
        name=PurePosixPath(record.name).name[-NAME_LENGTH:],
        station=storable(record.station),
        device=storable(record.device),
        meter=meter,
        time=_clock_time(grid, description) or happened(None),
        choice=archive.to_plain(choice),
        description=plain_description(description),
        is_unread=is_unread,
    )
    if analysed and is_alone:  # That spares the worker reading and analysing it again.
        with suppress(Exception):  # The worker will meet the same, and report it with the event.
            measured = measure_alone(meter, analysed)
            row.windows = archive.to_plain(measured.windows[meter])
            return Incoming(row, files, measured.measurements)
    return Incoming(row, files)


def _noted(description: Description, note: str) -> Description:
    return replace(description, notes=(*description.notes, note))


def plain_description(description: Description) -> dict[str, Any]:
    """Without the names that its row holds."""
    return archive.to_plain(replace(description, file="", station="", device=""))


def _clock_time(grid: Grid, description: Description) -> datetime | None:
    if (time := description.time) is None:
        return None
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(grid.time_zone))


def _possible_time(row: Recording, sent: Sequence[Recording]) -> datetime:
    """By its own clock or, if that cannot be right, by that of a record sent with it as one event."""
    for one in (row, *(other for other in sent if row.batch and other.batch == row.batch)):
        with suppress(InputError):
            return happened(one.time)
    cause = (
        f"its clock says {written(row.time)}, which cannot be; check the grid's time zone, or send "
        "it with the time of the event"
    )
    raise InputError(cause, file=row.name)


@transaction.atomic
def add_recordings(
    grid: Grid, incoming: Sequence[Incoming], event: Diagnosis | None = None
) -> tuple[list[Recording], int]:
    """The row of each, and how many are new. They go to `event`, or else are sorted by their times."""
    grid = lock(grid)
    sent = {one.row.digest: one for one in incoming}
    stored = grid.recordings.filter(digest__in=sent)
    known = set(stored.values_list("digest", flat=True))
    new = [one for digest, one in sent.items() if digest not in known]
    rows = [one.row for one in new]
    queue.heard_from(grid, {row.meter for row in rows})
    if event:
        arranging.move(grid, [*stored, *rows], event)
    else:
        sort(grid, rows, {one.row.pk: _event_values(one) for one in new})
    store_files({one.row.pk: one.files for one in new})
    return sorted(stored.all() if known else rows, key=lambda row: (row.time, row.meter)), len(new)


def _event_values(incoming: Incoming) -> dict[str, Any]:
    """Those of an event that starts with this record. See `Diagnosis.is_measured_from`."""
    values: dict[str, Any] = {"name": folder_of(incoming.files.config.name)}
    if incoming.measurements:
        values |= {"measurements": archive.pack(incoming.measurements), "pending": incoming.row.pk}
    return values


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
    if choice and (absent := choice.labels - set(row.description["channels"])):
        raise InputError(
            f"there is no channel {min(absent)!r}; choose this meter's channels again", file=row.name
        )
    changed = [row]
    if remember:
        _remember(row, meter, choice)
        alike = grid.recordings.filter(station=row.station, device=row.device, meter=row.meter)
        if meter != row.meter or choice:
            changed += alike.filter(diagnosis__in=queue.revisable(grid)).exclude(diagnosis=row.diagnosis_id)
    if time:
        row.time = happened(time, "time")
        row.batch = None
    queue.heard_from(grid, [meter])
    for one in changed:
        _read_as(one, meter, choice or (recorders.choices.get(meter) if meter != one.meter else None))
    sort(grid, changed, {}, unbound=row if time else None)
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
    if choice and choice != choice_of(row) and choice.labels <= set(row.description["channels"]):
        row.choice = archive.to_plain(choice)
        row.is_unread = is_large(row)
        if not row.is_unread:
            row.description = plain_description(describe_recording(read_record(row), choice))


def read_samples(row: Recording) -> None:
    """The worker's part for a large record: describe it, keep what its page draws, and sort it anew."""
    header = archive.from_plain(row.description, Description)
    try:
        record = read_record(row)
        description = describe_recording(record, choice_of(row))
        drawn = traces.traces_of(record, choice_of(row), description.onset_s)
    except InputError as error:
        description = _noted(header, f"It cannot be read: {error.cause}.")
        drawn = None
    except MemoryError:  # Left unread, it would stop every run of the grid's diagnoses.
        description = _noted(header, f"It cannot be read. {Shortage.MEMORY.message}")
        drawn = None
    with transaction.atomic():
        grid = lock(row.grid)
        if (now := grid.recordings.filter(pk=row.pk).first()) is None or now.choice != row.choice:
            return
        if now.time == _clock_time(grid, header):  # Nobody gave it another.
            now.time = _clock_time(grid, description) or now.time
        now.description = plain_description(description)
        now.is_unread = False
        RecordFiles.objects.filter(pk=row.pk).update(traces=archive.to_plain(drawn))
        sort(grid, [now], {})
