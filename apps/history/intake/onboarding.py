"""A zip with a folder for each feeder, and one meter table. Each grid gets imports of its own."""

import io
import zipfile
from dataclasses import dataclass, field, replace
from typing import Any

from django.core.files.base import ContentFile

from apps.core.access import Actor
from apps.grids.models import Grid
from apps.grids.services.grids import create_grid
from apps.history.intake.batch import Batch, Contents
from apps.history.models import Import
from apps.history.services.imports import start_import
from apps.history.vocabularies import FIELDS
from apps.history.wording import counted
from apps.tenants.models import ApiKey, Membership
from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import folded
from gridgene.formats.source import Source

MAX_FEEDERS = 2000
Kind = Import.Kind


@dataclass
class Feeder:
    name: str
    network: list[Source] = field(default_factory=list)
    meters: list[tuple[str, ...]] = field(default_factory=list)  # its rows of the meter table


def meter_table(batch: Batch) -> Source | None:
    """The one file beside the folders that has "meter" in its name."""
    tables = [file for file in _contents(batch) if _is_meter_table(file.name)]
    if len(tables) > 1:
        raise InputError(
            f"both this and {tables[0].name} may be the meter table; keep one", file=tables[1].name
        )
    return tables[0] if tables else None


def read_onboarding(batch: Batch) -> Contents:
    source = meter_table(batch)
    fields = FIELDS[Kind.ONBOARDING]
    table = (
        read_fields(source, fields, required=("meter", "feeder"), options=batch.options) if source else None
    )
    feeders = _feeders(batch, table)
    if not 0 < len(feeders) <= MAX_FEEDERS:
        raise InputError(
            f"give a zip with a folder for each feeder, {MAX_FEEDERS:,} at most, or a meter table"
        )
    known = set(_grids(batch))
    batch.findings["onboarded"] = [
        {"feeder": one.name, "is_new": key not in known, "files": len(one.network), "meters": len(one.meters)}
        for key, one in feeders.items()
    ]
    new = len(feeders.keys() - known)

    def store() -> None:
        actor = _uploader(batch.row)
        grids = _grids(batch)
        zone = batch.row.options.get("zone") or "UTC"
        for key, feeder in feeders.items():
            try:
                grid = grids.get(key) or create_grid(actor=actor, name=feeder.name, time_zone=zone)
            except InputError as error:
                raise InputError(
                    error.cause, file=feeder.name, field="zone" if error.field == "time_zone" else ""
                ) from error
            if feeder.network:
                start_import(grid, actor=actor, kind=Kind.NETWORK, files=[_zipped(feeder)])
            if table is not None and feeder.meters:
                start_import(grid, actor=actor, kind=Kind.METERS, **_own_table(feeder, table))

    return Contents(f"{counted(len(feeders), 'feeder')}, {new:,} of them new", store)


def _contents(batch: Batch) -> list[Source]:
    """Without the one folder that a zip may have around everything."""
    files = batch.files
    if len({file.name.partition("/")[0] for file in files}) > 1:
        return files
    inner = [replace(file, name=file.name.partition("/")[2]) for file in files]
    return inner if all("/" in file.name or _is_meter_table(file.name) for file in inner) else files


def _is_meter_table(path: str) -> bool:
    return "/" not in path and "meter" in path.lower() and not path.lower().endswith(".dss")


def _feeders(batch: Batch, table: Fields | None) -> dict[str, Feeder]:
    """By folded name. One that has meters and no folder is a grid with no network."""
    feeders: dict[str, Feeder] = {}
    for file in _contents(batch):
        folder, _, path = file.name.partition("/")
        if path:
            feeders.setdefault(folded(folder), Feeder(folder)).network.append(replace(file, name=path))
    if table is not None:
        rows = zip(*map(table.text, _columns(table)), strict=True)
        for name, cells in zip(table.text("feeder", required=True), rows, strict=True):
            feeders.setdefault(folded(name), Feeder(name)).meters.append(cells)
    return feeders


def _columns(table: Fields) -> list[str]:
    return [name for name in table.column_indices if name != "feeder"]


def _grids(batch: Batch) -> dict[str, Grid]:
    return {folded(grid.name): grid for grid in Grid.objects.filter(utility=batch.row.utility_id)}


def _uploader(row: Import) -> Actor:
    for model in Membership, ApiKey:
        if holder := model.objects.filter(pk=row.uploader).first() if row.uploader else None:
            return holder.actor
    raise InputError("whoever uploaded this has left the utility; upload it again")


def _zipped(feeder: Feeder) -> "ContentFile[bytes]":
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in feeder.network:
            archive.writestr(file.name, file.read())
    return ContentFile(buffer.getvalue(), f"{feeder.name}.zip")


def _own_table(feeder: Feeder, table: Fields) -> dict[str, Any]:
    """The files and options that import the feeder's rows. The headings stay, as they may have units."""
    headings = {name: table.heading(name) for name in _columns(table)}
    text = "".join(csv_lines(list(headings.values()), feeder.meters))
    options: dict[str, Any] = {
        "columns": [{"name": heading, "role": role} for role, heading in headings.items()]
    }
    if table.options.decimal:
        options["decimal"] = table.options.decimal
    return {"files": [ContentFile(text.encode(), f"{feeder.name} meters.csv")], "options": options}
