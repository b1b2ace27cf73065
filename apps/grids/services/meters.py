"""A grid's meters, and their swaps and repairs."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Max

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.core.rows import save
from apps.grids.models import Grid, Meter, MeterChange
from apps.grids.serializers import MeterChangeSerializer
from apps.grids.services.dating import happened
from apps.grids.services.equipment import NO_NETWORK, check_names, equipment
from apps.grids.services.grids import announce, lock, revise
from apps.tenants.services.audit import audit
from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.history.meters import Scale, Scales
from gridgene.formats.names import Names, folded
from gridgene.network import model


def expected_meters(grid: Grid) -> tuple[model.Meter, ...]:
    """The meters that readings may name. None, with neither a network nor a list, lets them name any."""
    equipped = equipment(grid)
    return equipped.meters if equipped.network_ids or grid.lists_meters else ()


def voltage_scales(grid: Grid) -> Scales:
    """A copy for a reader to add to, and for `keep_scales` once the readings are stored."""
    return {
        folded(name): {wiring: Scale(*scale) for wiring, scale in scales.items()}
        for name, scales in equipment(grid).scales.items()
    }


def keep_scales(grid: Grid, scales: Scales, known: Scales) -> dict[str, Any]:
    """Store those that differ from the `known`. Gives what each such meter had, for `restore_scales`."""
    changed = {name: scale for name, scale in scales.items() if scale != known.get(name)}
    if not changed:
        return {}
    before = {row.name: row.scales for row in grid.meters.all() if folded(row.name) in changed}
    restore_scales(grid, {name: changed[folded(name)] for name in before})
    return before


@transaction.atomic
def restore_scales(grid: Grid, scales: dict[str, Any]) -> None:
    rows = [row for row in lock(grid).meters.all() if row.name in scales]
    for row in rows:
        row.scales = scales[row.name]
    Meter.objects.bulk_update(rows, ["scales"], batch_size=200)
    revise(grid)


@transaction.atomic
def restore(grid: Grid, rows: Sequence[dict[str, Any]], *, are_listed: bool) -> None:
    """Make these the grid's meters again."""
    names = {row["name"] for row in rows}
    _delete(meter for meter in lock(grid).meters.all() if meter.name not in names)
    Meter.objects.bulk_create(
        [Meter(grid=grid, **row) for row in rows],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["bus", "phase", "ratio", "position"],
    )
    _listed(grid, are_listed)


@transaction.atomic
def add_meters(grid: Grid, meters: Sequence[model.Meter], *, replace: bool = False) -> None:
    """Meters that the grid has already keep their bus, phase and ratio, unless `replace`."""
    lock(grid)
    check_names(name for meter in meters for name in (meter.name, meter.bus))
    known = set(grid.meters.values_list("name", flat=True))
    if len(known.union(meter.name for meter in meters)) > limits.METERS:
        raise InputError(f"a grid may have at most {limits.METERS:,} meters")
    rows = [
        Meter(
            grid=grid, name=meter.name, bus=meter.bus, phase=meter.phase, ratio=meter.ratio, position=position
        )
        for position, meter in enumerate(meters, _next_position(grid))
        if replace or meter.name not in known
    ]
    Meter.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["grid", "name"], update_fields=["bus", "phase", "ratio"]
    )
    revise(grid)


@transaction.atomic
def list_meters(grid: Grid, meters: Sequence[model.Meter], *, keep: Collection[str]) -> None:
    """Take in a meter table. The first ends the default of a meter to each bus, but for those to `keep`."""
    if not lock(grid).lists_meters:
        wanted = {*keep, *(meter.name for meter in meters)}
        _delete(meter for meter in grid.meters.all() if meter.name not in wanted)
    add_meters(grid, meters, replace=True)
    _listed(grid)


@transaction.atomic
def choose_buses(grid: Grid, buses: Collection[str], *, actor: Actor) -> None:
    """These buses, and no others, have meters. One that had none gets a meter of its own name."""
    if not equipment(lock(grid)).network_ids:
        raise Conflict(NO_NETWORK)
    chosen = dict.fromkeys(_buses(grid, buses, "buses"))
    if not chosen:
        raise InputError("choose at least one bus", field="buses")
    _delete(meter for meter in grid.meters.all() if meter.bus not in chosen)
    metered = set(grid.meters.values_list("bus", flat=True))
    if taken := grid.meters.filter(name__in=chosen.keys() - metered).first():
        raise InputError(
            f"the meter named {taken.name!r} is at bus {taken.bus!r}; add one by another name", field="buses"
        )
    add_meters(grid, [model.Meter(bus, bus) for bus in chosen if bus not in metered])
    audit(actor, "meters.chosen", grid, buses=len(chosen))
    _listed(grid)


@transaction.atomic
def save_meter(meter: Meter, *, actor: Actor, **values: Any) -> Meter:
    """Add a meter or change one. Its name stays, since stored readings go by it."""
    grid = meter.grid
    lock(grid)
    if meter._state.adding:
        meter.position = _next_position(grid)
        if grid.meters.filter(name__iexact=values["name"]).exists():
            raise InputError("the grid has a meter of this name", field="name")
    elif values.get("name", meter.name) != meter.name:
        raise InputError("a meter cannot be renamed, since its readings go by its name", field="name")
    if "bus" in values:
        [values["bus"]] = _buses(grid, [values["bus"]], "bus")
    save(meter, **values)
    audit(actor, "meter.saved", meter, grid=grid.name, changes=values)
    _listed(grid)
    return meter


@transaction.atomic
def remove_meter(meter: Meter, *, actor: Actor) -> None:
    """Its stored readings stay, and count again if a meter of its name returns."""
    grid = meter.grid
    lock(grid)
    if not grid.meters.exclude(pk=meter.pk).exists():
        raise Conflict("A grid keeps at least one meter. Add another first.")
    audit(actor, "meter.removed", meter, grid=grid.name)
    _delete([meter])
    _listed(grid)


def forget(grid: Grid, names: Collection[str]) -> None:
    """Drop meters that nobody listed, unless a network has a bus of their name."""
    network = equipment(lock(grid)).every_part
    unwanted = set(names).difference(network.bus_index if network else ())
    _delete(meter for meter in grid.meters.all() if meter.name in unwanted)
    revise(grid)


@transaction.atomic
def record_change(
    grid: Grid, *, actor: Actor, meter: str, at: datetime | None = None, **values: Any
) -> MeterChange:
    """A swap or repair, from which matching learns the meter's baseline anew."""
    name = Names(equipment(lock(grid)).meter_names, "meter").require(meter, "meter")
    change = MeterChange(grid=grid, meter=grid.meters.get(name=name), at=happened(at), created_by=actor.name)
    save(change, **values)
    revise(grid)
    audit(actor, "meter.changed", change, reason=change.note, grid=grid.name, at=change.at.isoformat())
    announce(grid, "meter.changed", MeterChangeSerializer(change).data)
    return change


@transaction.atomic
def remove_change(change: MeterChange, *, actor: Actor) -> None:
    lock(change.grid)
    audit(actor, "meter.change_removed", change, grid=change.grid.name, at=change.at.isoformat())
    change.delete()
    revise(change.grid)


def _buses(grid: Grid, names: Iterable[str], field: str) -> list[str]:
    """As the network, if there is one, spells them."""
    network = equipment(lock(grid)).every_part
    return Names(network.bus_index, "bus").require_all(names, field) if network else list(names)


def _delete(meters: Iterable[Meter]) -> None:
    Meter.objects.filter(pk__in=[meter.pk for meter in meters]).delete()


def _next_position(grid: Grid) -> int:
    return int(grid.meters.aggregate(last=Max("position", default=-1))["last"]) + 1


def _listed(grid: Grid, are_listed: bool = True) -> None:
    grid.lists_meters = are_listed
    grid.save(update_fields=["lists_meters"])
    revise(grid)
    announce(grid, "meters.listed", {"grid": grid.pk, "meters": grid.meters.count()})
