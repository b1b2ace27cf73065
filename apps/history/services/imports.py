"""Importing files: they are kept as uploaded, and a worker reads them in, all or nothing."""

from collections.abc import Callable, Sequence
from pathlib import Path

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.meters import add_meters
from apps.grids.services.networks import set_network
from apps.history.models import Import, Upload
from apps.history.services.faults import add_faults
from apps.history.services.readings import latest_allowed, store
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from apps.tenants.access import Actor
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.formats import faults, histories, networks, registers
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source, unzipped
from gridgene.progress import part


@transaction.atomic
def start_import(grid: Grid, *, actor: Actor, kind: str, files: Sequence[UploadedFile]) -> Import:
    job = jobs.request("import", actor=actor, grid_id=grid.pk)
    options = archive.to_plain(ReadOptions(zone=grid.time_zone))
    row = Import.objects.create(grid=grid, kind=kind, options=options, job=job)
    for position, file in enumerate(files):
        Upload.objects.create(source=row, position=position, name=file.name or "", file=file)
    audit(actor, "import.started", row, files=[file.name for file in files])
    return row


def run_import(run: Run) -> None:
    row = Import.objects.select_related("grid").get(job=run.job)
    sources = [Source.from_path(Path(upload.file.path), upload.name) for upload in row.uploads.all()]
    run.progress(0, "Reading the files")
    write = _READERS[Import.Kind(row.kind)](row, sources, run)
    run.progress(0.8, "Storing")
    with run.finishing():
        row.summary = write()
        row.save(update_fields=["summary"])
        run.result = {"summary": row.summary, "url": row.get_absolute_url()}


# Each reads its files, which may take long, and returns the write, which says what it stored.
Write = Callable[[], str]


def _read_network(row: Import, sources: list[Source], run: Run) -> Write:
    network = networks.read_network(sources)

    def write() -> str:
        set_network(row.grid, network)
        return f"{len(network.buses):,} buses and {len(network.branches):,} branches"

    return write


def _read_meters(row: Import, sources: list[Source], run: Run) -> Write:
    network = equipment(row.grid).network
    meters = {
        m.name: m for source in unzipped(sources) for m in registers.read_meters(source, network=network)
    }

    def write() -> str:
        add_meters(row.grid, list(meters.values()), replace=True)
        return f"{len(meters):,} meters"

    return write


def _read_history(row: Import, sources: list[Source], run: Run) -> Write:
    equipped = equipment(row.grid)
    readings, _ = histories.read_histories(
        sources,
        network=equipped.network,
        meters=equipped.meters if equipped.network else (),
        options=archive.from_plain(row.options, ReadOptions),
        not_after=latest_allowed(),
        progress=part(run.progress, 0, 0.8),
    )

    def write() -> str:
        store(row.grid, readings, source=row)
        return f"{len(readings):,} readings of {len(readings.meters):,} meters"

    return write


def _read_faults(row: Import, sources: list[Source], run: Run) -> Write:
    network, options = equipment(row.grid).network, archive.from_plain(row.options, ReadOptions)
    entries = [
        f for one in unzipped(sources) for f in faults.read_faults(one, network=network, options=options)
    ]

    def write() -> str:
        added = len(add_faults(row.grid, entries, source=row))
        return f"{added:,} faults" + (
            f"; {len(entries) - added:,} were known" if added < len(entries) else ""
        )

    return write


_READERS = {
    Import.Kind.NETWORK: _read_network,
    Import.Kind.METERS: _read_meters,
    Import.Kind.HISTORY: _read_history,
    Import.Kind.FAULTS: _read_faults,
}
