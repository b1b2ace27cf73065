"""All that is stored of a grid, as the engine takes it."""

from datetime import timedelta

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services.faults import read_faults
from apps.history.services.readings import read
from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.resampling import resample
from gridgene.warning.matcher import Basis, History


def load_history(grid: Grid, basis: Basis | None = None) -> History:
    """Of the meters that have readings or, for a trained model, of its meters and at its instants."""
    equipped = equipment(grid)
    parts = read(grid, meters=basis.meters if basis else equipped.meter_names)
    if not parts:
        raise InputError("too little history: the grid has no readings; upload a history first")
    if basis:
        samples = resample(parts, basis.catalogue)
    else:
        interval = timedelta(seconds=grid.interval_seconds) if grid.interval_seconds else None
        samples = resample(parts, find_catalogue(parts, equipped.meters, interval))
    sampled = set(samples.meters)
    meters = tuple(meter for meter in equipped.meters if meter.name in sampled)
    networks = equipped.networks if len(equipped.network_ids) > 1 else ()
    return History(
        samples,
        read_faults(grid),
        equipped.network,
        meters,
        equipped.excluded,
        networks,
        equipped.meter_changes,
    )
