"""The reader of each kind of import."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from apps.grids.models import NetworkChange
from apps.grids.services import assets, meters, networks
from apps.grids.services.dating import latest_allowed
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import lock
from apps.history.intake.batch import Batch, Contents
from apps.history.intake.outages import read_outages
from apps.history.intake.staging import StagedBlocks
from apps.history.models import Import
from apps.history.services import readings, reversal
from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats import histories, opendss, registers
from gridgene.formats.history.meters import Meters
from gridgene.formats.history.report import HistoryReport
from gridgene.formats.networks import read_network
from gridgene.progress import part

FILES_SHOWN = 10


def is_opendss(batch: Batch) -> bool:
    return bool(batch.row.options.get("master")) or any(file.suffix == ".dss" for file in batch.files)


def _read_network(batch: Batch) -> Contents:
    row, grid = batch.row, batch.grid
    if is_opendss(batch):
        network = opendss.read_opendss(batch.files, row.options.get("master"))
    else:
        network = read_network(batch.files, options=batch.options)

    def store() -> str | None:
        at = datetime.fromisoformat(row.options["valid_from"]) if row.options.get("valid_from") else None
        if at is None and networks.is_latest_model(lock(grid), network):
            return "The grid has this model already, so nothing changed"
        latest = grid.network_changes.filter(kind=NetworkChange.Kind.MODEL).last()
        if latest and row.options.get("corrects"):
            at = latest.at
        row.network_change = networks.set_network(grid, network, at=at, by=row.job.requested_by)
        return None

    return Contents(f"{len(network.buses):,} buses and {len(network.branches):,} branches", store)


def _read_meters(batch: Batch) -> Contents:
    grid = batch.grid
    equipped = equipment(grid)
    listed = {
        meter.name: meter
        for file in batch.files
        for meter in registers.read_meters(file, network=equipped.every_part, options=batch.options)
    }
    if not listed:
        raise InputError("the table lists no meter", file=batch.files[0].name)
    unlisted = () if grid.lists_meters else equipped.meter_names - listed.keys()
    reporting = readings.reporting(grid.blocks.all(), unlisted)
    summary = f"{len(listed):,} meters at {len({meter.bus for meter in listed.values()}):,} buses"

    def store() -> None:
        with reversal.recorded(batch.row):
            meters.list_meters(grid, list(listed.values()), keep=reporting)

    return Contents(summary, store)


def _read_assets(batch: Batch) -> Contents:
    network = equipment(batch.grid).every_part
    listed = [
        asset
        for file in batch.files
        for asset in registers.read_assets(file, network=network, options=batch.options)
    ]

    def store() -> str:
        with reversal.recorded(batch.row):
            done = assets.upsert_assets(batch.grid, listed, actor=None)
        return f"{len(listed):,} assets: {done.created:,} new and {done.updated:,} changed"

    return Contents(
        f"{len(listed):,} assets, {sum(bool(a.component) for a in listed):,} with a component", store
    )


def _read_history(batch: Batch) -> Contents:
    grid = batch.grid
    scales = dict(known := meters.voltage_scales(grid))
    known_meters = Meters(equipment(grid).every_part, meters.expected_meters(grid), scales)
    staged = batch.enter_context(StagedBlocks(grid))
    reports = histories.read_in_parts(
        batch.files, staged.add, known_meters, batch.options, latest_allowed(), part(batch.progress, 0, 0.9)
    )
    batch.progress(0.9, "Storing")

    def store() -> None:
        batch.row.new_meters = readings.add_new_meters(grid, staged.meters)
        readings.store_blocks(grid, staged.blocks(), source=batch.row)
        batch.row.replaced = meters.keep_scales(grid, scales, known)

    files = [archive.to_plain(report) for report in reports[:FILES_SHOWN]]
    summary = f"{sum(report.readings for report in reports):,} readings of {len(staged.meters):,} meters"
    return Contents(summary, store, _totals(reports), files)


def _totals(reports: Sequence[HistoryReport]) -> dict[str, Any]:
    totals: dict[str, Any] = {
        name: sum(getattr(report, name) for report in reports)
        for name in ("rows_kept", "rows_merged", "rows_refused")
    }
    for name in ("refusals", "missing"):
        totals[name] = dict(
            sum((Counter(getattr(report, name)) for report in reports), Counter()).most_common(50)
        )
    totals["start"] = min(report.start for report in reports if report.start).isoformat()
    totals["end"] = max(report.end for report in reports if report.end).isoformat()
    return totals


READERS: dict[str, Callable[[Batch], Contents]] = {
    Import.Kind.NETWORK: _read_network,
    Import.Kind.METERS: _read_meters,
    Import.Kind.HISTORY: _read_history,
    Import.Kind.FAULTS: read_outages,
    Import.Kind.ASSETS: _read_assets,
}
