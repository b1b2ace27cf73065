"""Uploads as the engine's sources, and which meter and channels each record is of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

from django.core.files import File
from django.db.models.functions import Length

from apps.core import blobs
from apps.diagnoses.models import RecordFiles, Recording
from apps.grids.models import NAME_LENGTH, Grid
from apps.grids.services.equipment import equipment
from gridgene import archive
from gridgene.diagnosis.channels import VoltageChoice, channel_labels
from gridgene.errors import InputError
from gridgene.formats import comtrade, limits
from gridgene.formats.names import Names, folded
from gridgene.formats.source import Source, check_size, checked_zip, open_zip

READ_AT_ONCE_BYTES = 8 * limits.MEGABYTE  # The samples of a larger record are left to the workers.
UPLOAD_BYTES = 200 * limits.MEGABYTE  # once unzipped


def sources_of(files: Sequence["File[Any]"]) -> list[Source]:
    check_size(sum(file.size for file in files), UPLOAD_BYTES, "the upload holds", "")
    return [Source(file.name or "", file.read()) for file in files]


def unpacked(sources: Sequence[Source]) -> list[Source]:
    """A zip, within a zip too, becomes a folder of its name."""
    for _ in range(2):
        room = UPLOAD_BYTES - sum(one.size for one in sources if one.suffix != ".zip")
        files = []
        for source in sources:
            members = _members(source, room) if source.suffix == ".zip" else [source]
            room -= sum(member.size for member in members) * (source.suffix == ".zip")
            files += members
        sources = files
    if deeper := next((source for source in sources if source.suffix == ".zip"), None):
        raise InputError("zips are opened only two deep", file=deeper.name)
    return list(sources)


def _members(source: Source, room: int) -> list[Source]:
    with checked_zip(source, room):
        folder = source.name[: -len(source.suffix)]
    return [replace(member, name=f"{folder}/{member.name}") for member in open_zip(source)]


def holds_records(sources: Sequence[Source]) -> bool:
    return any(source.suffix in comtrade.SUFFIXES for source in sources)


def folder_of(name: str) -> str:
    return storable(PurePosixPath(name).parent.name)


def storable(text: str) -> str:
    """A name from a file, as its column can hold it."""
    return text.replace("\0", "").strip()[:NAME_LENGTH]


def store_files(records: Mapping[UUID, comtrade.RecordFiles]) -> None:
    """By the id of each one's recording."""
    for recording_id, files in records.items():
        data = files.data.read() if files.data else None
        blobs.insert(RecordFiles(recording_id=recording_id, config=files.config.read(), data=data))


def stored_files(recording: Recording) -> Iterator[Source]:
    files = RecordFiles.objects.filter(pk=recording.pk)
    yield Source(recording.name, blobs.read(files, "config") or b"")
    if (data := blobs.read(files)) is not None:
        yield Source(f"{recording.name.rpartition('.')[0]}.dat", data)


def read_record(recording: Recording) -> comtrade.Record:
    return comtrade.RecordFiles(*stored_files(recording)).read()


def is_large(recording: Recording) -> bool:
    sizes = RecordFiles.objects.values_list(Length("config"), Length("data")).get(pk=recording.pk)
    return sum(size or 0 for size in sizes) > READ_AT_ONCE_BYTES


def choice_of(recording: Recording) -> VoltageChoice | None:
    return recording.choice and archive.from_plain(recording.choice, VoltageChoice)


@dataclass(frozen=True)
class Recorders:
    """What is known of a grid's recorders."""

    meters: Names
    by_bus: dict[str, str]  # the meters that are alone at their bus
    stations: dict[tuple[str, str], str]
    choices: dict[str, VoltageChoice]
    relays: Names  # the meters that measure a line
    grid_name: str

    @classmethod
    def of(cls, grid: Grid) -> "Recorders":
        meters = equipment(grid).meters
        at_bus: dict[str, list[str]] = {}
        for meter in meters:
            at_bus.setdefault(meter.bus, []).append(meter.name)
        return cls(
            Names((meter.name for meter in meters), "meter"),
            {bus: names[0] for bus, names in at_bus.items() if len(names) == 1},
            {(row.name, row.device): row.meter for row in grid.stations.all()},
            {row.meter: archive.from_plain(row.choice, VoltageChoice) for row in grid.channel_choices.all()},
            Names((meter.name for meter in meters if meter.line), "meter"),
            grid.name,
        )

    def named(self, meter: str) -> str:
        """As the grid spells it. A grid that lists no meters takes any name."""
        return self.meters.require(meter, "meter") if self.meters.known else meter

    def meter_of(self, record: comtrade.Record) -> str:
        """As someone said, or else the one that its station, or its file, is named after."""
        station = storable(record.station)
        stem = storable(PurePosixPath(record.name).stem)
        said = self.stations.get((station, storable(record.device)))
        found = said or self.meters.find(station) or self.by_bus.get(station) or self.meters.find(stem)
        return found or self._relay_of(record) or station or stem

    def _relay_of(self, record: comtrade.Record) -> str | None:
        """By its device's name. A record that is named for the feeder is of the feeder's only relay."""
        if relay := self.relays.find(record.device):
            return relay
        is_feeders = folded(self.grid_name) in (folded(record.station), folded(record.device))
        return next(iter(self.relays.known)) if is_feeders and len(self.relays.known) == 1 else None

    def choice_for(self, meter: str, record: comtrade.Record) -> VoltageChoice | None:
        """The saved choice, unless the record lacks its channels."""
        choice = self.choices.get(meter)
        return choice if choice and choice.labels <= set(channel_labels(record)) else None
