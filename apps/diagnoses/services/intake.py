"""Taking in events, whichever way they come. A worker then diagnoses them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from apps.diagnoses.models import Diagnosis
from apps.diagnoses.services import phasors, recordings
from apps.diagnoses.services.files import holds_records, unpacked
from apps.grids.models import Grid
from apps.grids.services.dating import happened
from gridgene.errors import InputError
from gridgene.formats.source import Source

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class Receipt:
    """`new` counts the records, or the events given as phasors, that had not been sent before."""

    diagnosis_ids: list[UUID]
    new: int
    recording_ids: list[UUID] = field(default_factory=list)


def submit_files(
    grid: Grid,
    sources: Sequence[Source],
    *,
    meter: str = "",
    time: datetime | None = None,
    diagnosis: Diagnosis | None = None,
) -> Receipt:
    """COMTRADE records or phasor tables, zipped or not, all or nothing. Sending them again is harmless.

    `meter` is that of every record, and `time` that of the one event, whatever the files say. Records
    sent with a `diagnosis` are added to that event.
    """
    time = time and happened(time, "time")
    files = unpacked(sources)
    if not holds_records(files):
        events = [event for source in files for event in phasors.read_table(grid, source)]
        if not events:
            raise InputError("there is neither a COMTRADE record nor a phasor table here", field="files")
        if diagnosis:
            raise InputError("only COMTRADE records can be added to an event", field="files")
        if time:
            recordings.check_one_event(len(events))
        return Receipt(*phasors.add_events(grid, [(event, time or own) for event, own in events]))
    if table := next((source for source in sources if source.suffix in _TABLES), None):
        raise InputError("send tables and COMTRADE records apart", file=table.name)
    rows, new = recordings.add_recordings(grid, recordings.read_incoming(grid, files, meter, time), diagnosis)
    return Receipt(list(dict.fromkeys(row.diagnosis_id for row in rows)), new, [row.pk for row in rows])


def submit_phasors(
    grid: Grid, rows: Sequence[Mapping[str, Any]], *, name: str = "", time: datetime | None = None
) -> Receipt:
    """One event, or more meters of the event that has this name and about this time."""
    event = phasors.from_rows(rows, name)
    return Receipt(*phasors.add_events(grid, [(event, time and happened(time, "time"))]))
