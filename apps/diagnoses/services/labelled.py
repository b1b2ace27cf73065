"""Events whose truth is known: those uploaded with labels, and those that have been reviewed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.diagnoses.models import Diagnosis, LabelledFile, LabelledSet
from apps.diagnoses.services import queue
from apps.diagnoses.services.files import Recorders, folder_of, holds_records, storable, unpacked
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment, load_network
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.examples import Labelled
from gridgene.diagnosis.inputs import label_events, measure_or_note
from gridgene.errors import InputError
from gridgene.formats import comtrade
from gridgene.formats.names import Names, quoted
from gridgene.formats.phasors import read_phasors
from gridgene.formats.source import Source
from gridgene.network.model import Kind, Network
from gridgene.phasors import FaultType, Measurements
from gridgene.progress import Progress

MAX_NOTES = 20


@dataclass(frozen=True)
class Stored:
    events: tuple[Labelled, ...]


@transaction.atomic
def add_set(grid: Grid, sources: Sequence[Source], labels: Source, *, actor: Actor) -> LabelledSet:
    """`sources` are phasor tables, or zips with a folder of COMTRADE records for each event."""
    job = jobs.request("read_labelled", actor=actor, grid_id=grid.pk)
    row = LabelledSet.objects.create(
        grid=grid, name=storable(", ".join(one.name for one in sources)), job=job
    )
    for source in *sources, labels:
        LabelledFile.objects.create(
            source=row, name=source.name, holds_labels=source is labels, data=source.read()
        )
    audit(actor, "labelled_events.uploaded", row, grid=grid.name)
    return row


@transaction.atomic
def remove_set(row: LabelledSet, *, actor: Actor) -> None:
    """Models that learnt from it stay as they are."""
    if row.job.is_unfinished:
        raise Conflict("These files are still being read.")
    audit(actor, "labelled_events.removed", row, grid=row.grid.name)
    row.delete()


def read_set(run: Run) -> None:
    row = LabelledSet.objects.get(job=run.job)
    *given, labels = (
        Source(file.name, bytes(file.data)) for file in row.files.order_by("holds_labels", "pk")
    )
    sources = unpacked(given)
    notes = list[str]()
    if holds_records(sources):
        events = _measure(sources, Recorders.of(run.grid), notes, run.progress)
    else:
        events = [event for source in sources for event in read_phasors(source)]
    if len({event.name for event in events}) < len(events):
        raise InputError("two tables have an event of the same name; upload each with its own labels")
    labelled = label_events(events, labels)
    if unlisted := len(events) - len(labelled):
        notes.insert(0, f"Events that the labels do not list are left out: {unlisted:,}.")
    labelled = [one for one in labelled if one.measurements.meters and not one.measurements.flashover]
    _check(run.grid, labelled, labels, notes)
    with run.finishing():
        row.events = len(labelled)
        row.faults = sum(one.fault_type is not FaultType.NONE for one in labelled)
        row.data = archive.pack(Stored(tuple(labelled)))
        row.notes = notes[:MAX_NOTES]
        row.save()
        row.files.all().delete()
        run.result = {
            "summary": f"Events: {row.events:,}, of which faults: {row.faults:,}",
            "url": row.get_absolute_url(),
        }


def _measure(
    sources: Sequence[Source], recorders: Recorders, notes: list[str], progress: Progress
) -> list[Measurements]:
    """An event is named after its folder or, if it has none, after its one record."""
    folders = defaultdict(list)
    for files in comtrade.find_records(sources):
        folders[folder_of(files.config.name) or files.config.stem].append(files)
    events: list[Measurements] = []
    for name, found in folders.items():
        progress(len(events) / len(folders), "Measuring the recordings")
        records: dict[str, comtrade.Record] = {}
        for record in map(comtrade.RecordFiles.read, found):
            if records.setdefault(meter := recorders.meter_of(record), record) is not record:
                cause = (
                    f"event {quoted(name)} has two records of meter {quoted(meter)}; give each event a folder"
                )
                raise InputError(cause, file=record.name)
        choices = {
            meter: choice for meter in records if (choice := recorders.choice_for(meter, records[meter]))
        }
        events.append(measure_or_note(records, choices, name, notes.append))
    return events


def _check(grid: Grid, labelled: Sequence[Labelled], labels: Source, notes: list[str]) -> None:
    """Training would pass over an unknown section or meter without a word."""
    if not labelled:
        raise InputError("the table labels no event that can be measured", file=labels.name)
    equipped = equipment(grid)
    if network := equipped.every_part:
        lines = Names((branch.name for branch in network.branches), "line")
        if wrong := next(
            (one.section for one in labelled if one.section and not lines.find(one.section)), None
        ):
            raise InputError(lines.unknown(wrong), file=labels.name, field="section")
    meters = Names((meter.name for meter in equipped.meters), "meter")
    seen = {meter for one in labelled for meter in one.measurements.meters}
    unknown = sorted(meter for meter in seen if meters.known and not meters.find(meter))
    if len(unknown) == len(seen):
        raise InputError(meters.unknown(unknown[0]))
    notes[:0] = [f"The grid has no meter {quoted(meter)}, so training leaves it out." for meter in unknown]


def reviewed(grid: Grid) -> QuerySet[Diagnosis]:
    return (
        queue.of_grid(grid)
        .exclude(actual_fault_type="")
        .exclude(measurements=None)
        .filter(self_clearing__isnull=True)
    )


def training_events(grid: Grid, network: Network | None) -> list[Labelled]:
    """Each once, so that none is tested on after being learnt. A review overrules an uploaded label.

    A fault under other switch states teaches its type, and not its section.
    """
    events = [
        event
        for data in grid.labelled_sets.exclude(data=None)
        .order_by("created_at")
        .values_list("data", flat=True)
        for event in archive.unpack(bytes(data or b""), Stored).events
    ]
    for row in reviewed(grid).select_related("actual_component").order_by("raised_at"):
        then = load_network(row.network_id) if row.network_id else None
        line = row.actual_component
        is_placed = line and line.kind == Kind.LINE and _open_branches(then) == _open_branches(network)
        measurements = archive.unpack(bytes(row.measurements or b""), Measurements)
        events.append(
            Labelled(measurements, FaultType(row.actual_fault_type), line.name if line and is_placed else "")
        )
    return list({_fingerprint(event.measurements): event for event in events}.values())


def _fingerprint(event: Measurements) -> frozenset[bytes]:
    return frozenset(phasors.round(6).tobytes() for phasors in abs(event.during))


def _open_branches(network: Network | None) -> set[str]:
    return {branch.name for branch in network.branches if not branch.closed} if network else set()
