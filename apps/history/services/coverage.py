"""Which components a grid's meters can see. A worker estimates it when it is asked for and out of date."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from apps.core.errors import Conflict
from apps.grids.models import Grid
from apps.grids.services.equipment import NO_NETWORK, equipment
from apps.history.models import Coverage
from apps.history.services import census
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from gridgene import archive
from gridgene.conversion import converted
from gridgene.errors import InputError
from gridgene.readings import QUANTITIES

# The estimate holds an array of every defect by every channel.
MAX_BUSES = 10_000
MAX_METERS = 5000


@dataclass(frozen=True)
class Metering:
    """The numbers of meters that the estimate counted on."""

    full: int
    partial: int  # They lack one or two of V, P and Q.
    silent: int  # They have no recent readings, or neither a transformer nor a bus of the network.
    is_assumed: bool  # The grid has no readings, so each is taken to report everything.
    buses: list[str]  # of those that are not silent


def current(grid: Grid) -> Coverage | None:
    """None while it is being worked out."""
    equipped = equipment(grid)
    if equipped.network is None:
        raise Conflict(NO_NETWORK)
    if len(equipped.network.buses) > MAX_BUSES or len(equipped.meters) > MAX_METERS:
        raise Conflict(
            f"This is estimated for up to {MAX_BUSES:,} buses and {MAX_METERS:,} meters. "
            "A backtest shows what was seen."
        )
    tally = census.at_hand(grid)
    row = Coverage.objects.filter(grid=grid, basis=_basis(grid, tally)).first() if tally else None
    if row is None:
        jobs.wake("coverage", utility_id=grid.utility_id, grid_id=grid.pk)
    elif row.problem:
        raise Conflict(row.problem)
    return row


def estimate(run: Run) -> None:
    grid = run.grid
    if equipment(grid).network is None:  # It was taken back meanwhile.
        return
    tally = census.current(grid)
    row = Coverage(grid=grid, basis=_basis(grid, tally))
    if not Coverage.objects.filter(grid=grid, basis=row.basis).exists():
        try:
            row.metering, row.sights = _sights(grid, tally)
        except (InputError, np.linalg.LinAlgError) as error:
            row.problem = f"No estimate can be made for this network: {error}"
        with run.finishing():
            row.save()


def _sights(grid: Grid, tally: census.Tally) -> tuple[Any, Any]:
    from gridgene.warning.signature.coverage import find_coverage

    equipped = equipment(grid)
    heard = _heard(tally)
    network = equipped.network
    assert network
    reported = {
        meter.name: heard.get(meter.name, set()) if tally.count else set(QUANTITIES)
        for meter in equipped.meters
        if meter.bus in network.bus_index or meter.transformer
    }
    meters = [meter for meter in equipped.meters if reported.get(meter.name)]
    full = sum(len(quantities) == len(QUANTITIES) for quantities in reported.values())
    buses = sorted({meter.bus for meter in meters if meter.bus in network.bus_index})
    metering = Metering(full, len(meters) - full, len(equipped.meters) - len(meters), not tally.count, buses)
    sights = [archive.to_plain(sight) for sight in find_coverage(network, meters, reported)]
    return archive.to_plain(metering), sights


def _heard(tally: census.Tally) -> dict[str, set[str]]:
    """The quantities that each meter still reports, as they are sampled."""
    heard: dict[str, set[str]] = {}
    for channel in tally.live_channels:
        if (quantity := converted(channel.measurand).quantity) in QUANTITIES:
            heard.setdefault(channel.meter, set()).add(quantity.value)
    return heard


def _basis(grid: Grid, tally: census.Tally) -> str:
    """Changes with the network, the meters and what they report."""
    equipped = equipment(grid)
    heard = sorted((meter, sorted(quantities)) for meter, quantities in _heard(tally).items())
    parts = equipped.network_ids[-1][1], equipped.meters, heard, bool(tally.count)
    return hashlib.sha256(repr(parts).encode()).hexdigest()
