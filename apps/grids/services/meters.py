"""A grid's meters, and their swaps and repairs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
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
from apps.grids.services.equipment import NO_NETWORK, check_names, component_rows, equipment
from apps.grids.services.grids import announce, lock, revise
from apps.tenants.services.audit import audit
from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.names import Names
from gridgene.network import model
from gridgene.network.components import grid_components
from gridgene.warning.matcher import Correction

PLACE = "bus", "line", "transformer", "phase", "ratio"


@transaction.atomic
def set_nominal_volts(grid: Grid, volts: Mapping[str, float | None]) -> None:
    """By meter. Its stored readings in volts take the new scale too."""
    rows = [row for row in lock(grid).meters.all() if row.name in volts]
    for row in rows:
        row.nominal_volts = volts[row.name]
    Meter.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=["nominal_volts"], batch_size=2000
    )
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
        update_fields=[*PLACE, "position"],
    )
    _listed(grid, are_listed)


@transaction.atomic
def add_meters(grid: Grid, meters: Sequence[model.Meter], *, replace: bool = False) -> None:
    """Meters that the grid has already stay as they are, unless `replace`."""
    lock(grid)
    check_names(name for meter in meters for name in (meter.name, meter.bus, meter.line, meter.transformer))
    known = {row.name: row.plain for row in grid.meters.all()}
    if len(known.keys() | {meter.name for meter in meters}) > limits.METERS:
        raise InputError(f"a grid may have at most {limits.METERS:,} meters")
    rows = [
        Meter(grid=grid, position=position, **asdict(meter))
        for position, meter in enumerate(meters, _next_position(grid))
        if replace or meter.name not in known
    ]
    for row in rows:
        if row.name in known and row.nominal_volts is None:
            row.nominal_volts = _nominal_at(known[row.name], row.ratio)
    Meter.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["grid", "name"],
        update_fields=[*PLACE, "nominal_volts"],
        batch_size=2000,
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
    """These buses, and no others, have meters. One that had none gets a meter of its own name.

    Customers that are listed under a transformer stay.
    """
    if not equipment(lock(grid)).network_ids:
        raise Conflict(NO_NETWORK)
    chosen = dict.fromkeys(_buses(grid, buses, "buses"))
    if not chosen:
        raise InputError("choose at least one bus", field="buses")
    _delete(meter for meter in grid.meters.filter(transformer="") if meter.bus not in chosen)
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
    if values.get("ratio") and values.get("nominal_volts", meter.nominal_volts) == meter.nominal_volts:
        values["nominal_volts"] = _nominal_at(meter.plain, values["ratio"])
    save(meter, **values | _place(grid, asdict(meter.plain) | values))
    audit(actor, "meter.saved", meter, grid=grid.name, changes=values)
    _listed(grid)
    return meter


@transaction.atomic
def accept_corrections(grid: Grid, corrections: Iterable[Correction], *, actor: Actor) -> int:
    """List the meters under the transformers and phases that their readings show. Gives how many changed.

    What a correction leaves empty stays. A meter that someone has moved elsewhere meanwhile is a `Conflict`.
    """
    rows = {row.name: row for row in lock(grid).meters.all()}
    changes = {}
    for correction in corrections:
        row = rows.get(correction.meter)
        if row is None:
            raise Conflict(f"The grid no longer has the meter {correction.meter!r}.")
        transformer = correction.transformer or row.transformer
        phase = correction.phase or row.phase
        if (row.transformer, row.phase) == (transformer, phase):
            continue
        if (row.transformer, row.phase) != (correction.listed_transformer, correction.listed_phase):
            raise Conflict(f"The meter {row.name!r} has been edited since this was found. Train again.")
        save(row, transformer=transformer, phase=phase)
        changes[row.name] = {"transformer": transformer, "phase": phase}
    if changes:
        audit(actor, "meters.corrected", grid, changes=changes)
        _listed(grid)
    return len(changes)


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
    change = MeterChange(grid=grid, meter=name, at=happened(at), created_by=actor.name)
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


def _nominal_at(meter: model.Meter, ratio: float) -> float | None:
    """The volts that are 1 pu follow a corrected ratio."""
    return meter.nominal_volts and meter.nominal_volts * (meter.ratio / ratio)


def _place(grid: Grid, values: dict[str, Any]) -> dict[str, str]:
    """A meter's bus, line and transformer, checked, and as the grid spells them."""
    equipped = equipment(lock(grid))
    bus = values["bus"]
    line = values["line"]
    transformer = values["transformer"]
    if not bus and (line or not transformer):
        raise InputError("give its bus" if line else "give its bus or its transformer", field="bus")
    if bus:
        [bus] = _buses(grid, [bus], "bus")
    if line and equipped.every_part:
        lines = (one.name for one in equipped.every_part.branches if bus in (one.from_bus, one.to_bus))
        line = Names(lines, "line").find(line)
        if line is None:
            raise InputError(f"no line of this name ends at bus {bus!r}", field="line")
    known = (one.name for one in equipped.components if one.kind == model.Kind.TRANSFORMER)
    return {
        "bus": bus,
        "line": line,
        "transformer": Names(known, "transformer").find(transformer) or transformer,
    }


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
    listed = grid_components(equipment(grid).network, equipment(grid).meters)
    component_rows(grid, (one for one in listed if one.kind in (model.Kind.TRANSFORMER, model.Kind.SERVICE)))
    announce(grid, "meters.listed", {"grid": grid.pk, "meters": grid.meters.count()})
