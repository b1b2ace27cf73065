"""Which components a grid's meters can see. A worker estimates it when it is asked for and out of date."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.utils import timezone

from apps.core.errors import Conflict
from apps.grids.models import Grid
from apps.grids.services.equipment import NO_NETWORK, equipment
from apps.history import blocks
from apps.history.models import Coverage, Import
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from gridgene import archive
from gridgene.errors import InputError
from gridgene.readings import QUANTITIES

MOST_BUSES = 1500  # The work grows with the cube of the buses.
RECENT_BLOCKS = 200


@dataclass(frozen=True)
class Metering:
    """The numbers of meters that the estimate counted on."""

    full: int
    partial: int  # They lack one or two of V, P and Q.
    silent: int  # They have no recent readings, or stand at no bus of the network.
    is_assumed: bool  # The grid has no readings, so each is taken to report everything.
    buses: list[str]  # of those that are not silent


def current(grid: Grid) -> Coverage | None:
    """None while it is being worked out."""
    network = equipment(grid).network
    if network is None:
        raise Conflict(NO_NETWORK)
    if len(network.buses) > MOST_BUSES:
        raise Conflict(f"This is estimated for up to {MOST_BUSES:,} buses. A backtest shows what was seen.")
    row = Coverage.objects.filter(grid=grid, basis=_basis(grid)).first()
    if row is None:
        jobs.wake("coverage", utility_id=grid.utility_id, grid_id=grid.pk)
    elif row.problem:
        raise Conflict(row.problem)
    return row


def estimate(run: Run) -> None:
    grid = run.grid
    row = Coverage(grid=grid, basis=_basis(grid))
    if not Coverage.objects.filter(grid=grid, basis=row.basis).exists():
        try:
            row.metering, row.sights = _sights(grid)
        except (InputError, np.linalg.LinAlgError) as error:
            row.problem = f"No estimate can be made for this network: {error}"
        with run.finishing():
            row.save()


def _sights(grid: Grid) -> tuple[Any, Any]:
    from gridgene.warning.signature.coverage import find_coverage

    equipped, heard = equipment(grid), _heard(grid)
    network = equipped.network
    assert network
    reported = {
        meter.name: heard.get(meter.name, set()) if heard else set(QUANTITIES)
        for meter in equipped.meters
        if meter.bus in network.bus_index
    }
    meters = [meter for meter in equipped.meters if reported.get(meter.name)]
    full = sum(len(quantities) == len(QUANTITIES) for quantities in reported.values())
    buses = sorted({meter.bus for meter in meters})
    metering = Metering(full, len(meters) - full, len(equipped.meters) - len(meters), not heard, buses)
    sights = [archive.to_plain(sight) for sight in find_coverage(network, meters, reported)]
    return archive.to_plain(metering), sights


def _heard(grid: Grid) -> dict[str, set[str]]:
    """The quantities of each meter in the latest readings."""
    heard: dict[str, set[str]] = {}
    for data in grid.blocks.order_by("-last_at").values_list("data", flat=True)[:RECENT_BLOCKS].iterator(20):
        readings = blocks.decode(data)
        for column, quantity in enumerate(QUANTITIES):
            for meter in np.unique(readings.meter_index[~np.isnan(readings.values[:, column])]):
                heard.setdefault(readings.meters[meter], set()).add(quantity)
    return heard


def _basis(grid: Grid) -> str:
    """Changes with the network, the meters and the imported histories, and daily for posted readings."""
    equipped = equipment(grid)
    histories = Import.objects.filter(grid=grid, kind=Import.Kind.HISTORY, imported_at__isnull=False)
    imported = sorted(histories.values_list("imported_at", flat=True), key=str)
    parts = (
        equipped.network_ids[-1][1],
        equipped.meters,
        imported,
        grid.blocks.exists(),
        timezone.now().date(),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()
