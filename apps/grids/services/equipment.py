"""A grid's network, components and meters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.grids.models import NAME_LENGTH, Component, Grid, Meter, NetworkModel
from apps.grids.services.grids import lock
from gridgene import archive
from gridgene.errors import InputError
from gridgene.network import model

ALWAYS = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Equipment:
    network: model.Network | None
    meters: tuple[model.Meter, ...]


def equipment(grid: Grid) -> Equipment:
    """The latest network, and the meters."""
    return _equipment(grid.pk, grid.revision)


def network_at(grid: Grid, time: datetime) -> model.Network | None:
    return _latest(NetworkModel.objects.filter(grid=grid, valid_from__lte=time))


@transaction.atomic
def set_network(grid: Grid, network: model.Network) -> NetworkModel:
    """A grid's first network holds for all its history; a later one holds from now."""
    lock(grid)
    valid_from = timezone.now() if grid.networks.exists() else ALWAYS
    row = NetworkModel.objects.create(grid=grid, valid_from=valid_from, data=archive.pack(network))
    component_rows(grid, network.components)
    add_meters(grid, network.default_meters)
    _revise(grid)
    return row


@transaction.atomic
def add_meters(grid: Grid, meters: Sequence[model.Meter], *, replace: bool = False) -> None:
    """Meters that the grid has already keep their bus, phase and ratio, unless `replace`."""
    lock(grid)
    _check_names(meter.name for meter in meters)
    known = set(grid.meters.values_list("name", flat=True))
    rows = [
        Meter(
            grid=grid, name=meter.name, bus=meter.bus, phase=meter.phase, ratio=meter.ratio, position=position
        )
        for position, meter in enumerate(meters, len(known))
        if replace or meter.name not in known
    ]
    if rows:
        Meter.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["grid", "name"],
            update_fields=["bus", "phase", "ratio"],
        )
        _revise(grid)


def component_rows(grid: Grid, components: Iterable[model.Component]) -> dict[model.Component, Component]:
    """The row of each component, made if it is new."""
    wanted = set(components)
    _check_names(component.name for component in wanted)
    stored = Component.objects.filter(grid=grid, name__in={component.name for component in wanted})
    rows = {row.plain: row for row in stored}
    if new := sorted(wanted - rows.keys()):
        made = [Component(grid=grid, kind=component.kind, name=component.name) for component in new]
        Component.objects.bulk_create(made, ignore_conflicts=True)
        rows = {row.plain: row for row in stored.all()}
    return rows


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if len(name) > NAME_LENGTH or "\0" in name:
            raise InputError(f"the name {name[:30]!r}… is over {NAME_LENGTH} characters long, or is not text")


def _revise(grid: Grid) -> None:
    grid.revision = uuid4()
    grid.save(update_fields=["revision"])


@lru_cache(maxsize=1024)
def _equipment(grid_id: UUID, revision: UUID) -> Equipment:
    meters = tuple(meter.plain for meter in Meter.objects.filter(grid=grid_id))
    return Equipment(_latest(NetworkModel.objects.filter(grid=grid_id)), meters)


def _latest(networks: QuerySet[NetworkModel]) -> model.Network | None:
    network_id = networks.order_by("-valid_from").values_list("pk", flat=True).first()
    return _unpacked(network_id) if network_id else None


@lru_cache(maxsize=128)
def _unpacked(network_id: UUID) -> model.Network:
    return archive.unpack(bytes(NetworkModel.objects.get(pk=network_id).data), model.Network)
