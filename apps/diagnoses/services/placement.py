"""Studies of where a feeder's meters would locate faults best."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.diagnoses.models import Placement
from apps.diagnoses.services.versions import Configuration, InUse, heard_meters
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment, load_network
from apps.grids.services.grids import lock
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.settings import Settings
from gridgene.formats.names import Names


@transaction.atomic
def start_placement(grid: Grid, *, actor: Actor, count: int, sites: Sequence[str] = ()) -> Placement:
    """`sites` are the buses that could take a meter, if not all could."""
    configuration = InUse.of(lock(grid)).configuration_at(timezone.now())
    if not (configuration.network and configuration.network_id and configuration.can_simulate):
        raise Conflict("Placing meters needs the grid's OpenDSS model. Upload it first.")
    row = Placement.objects.create(
        grid=grid,
        network_id=configuration.network_id,
        count=count,
        installed=_installed(grid, configuration),
        sites=Names(configuration.network.bus_index, "bus").require_all(sites, "sites"),
        job=jobs.request("place_meters", actor=actor, grid_id=grid.pk),
    )
    audit(actor, "placement.requested", row, grid=grid.name)
    return row


def _installed(grid: Grid, configuration: Configuration) -> list[str]:
    """A grid whose meters nobody has chosen has one at every bus. Then only those heard from are real."""
    assert configuration.network
    heard = set(heard_meters(grid))
    is_default = len({meter.bus for meter in configuration.meters}) == len(configuration.network.buses)
    return [meter.name for meter in configuration.meters if meter.name in heard or not is_default]


def run_placement(run: Run) -> None:
    from gridgene.diagnosis.placement import place_meters

    row = Placement.objects.get(job=run.job)
    origin = InUse.of(run.grid).origin
    settings = Settings(most_resistance_ohm=origin.settings["most_resistance_ohm"]) if origin else Settings()
    installed = [meter for meter in equipment(run.grid).meters if meter.name in row.installed]
    placed = place_meters(
        load_network(row.network_id), row.count, row.sites, settings, run.progress, installed
    )
    with run.finishing():
        row.steps = archive.to_plain(placed.steps)
        row.baseline = archive.to_plain(placed.installed)
        row.save(update_fields=["steps", "baseline"])
        run.result = {
            "summary": f"Up to {len(row.steps)} meters placed",
            "placement": str(row.pk),
            "url": row.get_absolute_url(),
        }
