"""The nominal voltages that an import set, and taking them back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import lock
from apps.grids.services.meters import set_nominal_volts
from apps.history.models import Import
from apps.history.services import census, readings
from gridgene.errors import InputError
from gridgene.formats.history.bases import VoltageSurvey, find_bases
from gridgene.readings import MICROSECOND, Meter, Quantity

SURVEYED = timedelta(days=2)
PART_READINGS = 1_000_000

Changes = dict[str, list[float | None]]
"""By meter, what it had and what it was given."""


def _of_grid(grid: Grid) -> dict[str, float | None]:
    return {meter.name: meter.nominal_volts for meter in equipment(lock(grid)).meters}


@contextmanager
def recorded(grid: Grid, row: Import) -> Iterator[None]:
    """Around whatever an import does to a grid's meters."""
    before = _of_grid(grid)
    yield
    changes = {
        name: [before.get(name), volts] for name, volts in _of_grid(grid).items() if volts != before.get(name)
    }
    if changes:
        row.replaced.setdefault("volts", {}).setdefault(str(grid.pk), {}).update(changes)


def take_back(grid: Grid, row: Import) -> None:
    """But for what a person or a later import has set since. The import's readings are gone already."""
    changes: Changes = row.replaced.get("volts", {}).get(str(grid.pk), {})
    _hand_down(grid, row, changes)
    now = _of_grid(grid)
    restored = {
        name: before for name, (before, after) in changes.items() if name in now and now[name] == after
    }
    if restored:
        unscaled = {name: now[name] for name, before in restored.items() if before is None}
        set_nominal_volts(grid, restored | _for_remaining_readings(grid, unscaled))


def _hand_down(grid: Grid, row: Import, changes: Changes) -> None:
    """A later import that replaced this one's value must not bring it back when it is undone in turn."""
    since = Import.objects.filter(utility=row.utility_id, imported_at__gt=row.imported_at)
    for later in since.filter(replaced__volts__has_key=str(grid.pk)):
        for name, change in later.replaced["volts"][str(grid.pk)].items():
            if name in changes and change[0] == changes[name][1]:
                change[0] = changes[name][0]
        later.save(update_fields=["replaced"])


def _for_remaining_readings(grid: Grid, unscaled: dict[str, float | None]) -> dict[str, float | None]:
    """A meter that still has volts needs a scale: what they would be given, or else the one it has."""
    tally = census.current(grid)
    names = {one.meter for one in tally.channels if one.quantity is Quantity.VOLTS}.intersection(unscaled)
    volts = {name: unscaled[name] for name in names}
    if not names:
        return volts
    equipped = equipment(lock(grid))
    meters: dict[str, Meter] = {one.name: replace(one, nominal_volts=None) for one in equipped.meters}
    last_times = [tally.last_readings[name] for name in names]
    start = min(last_times) - SURVEYED
    for part in readings.in_parts(
        grid.blocks.all(), start, max(last_times) + MICROSECOND, PART_READINGS, names
    ):
        survey = VoltageSurvey()
        survey.add(part)
        with suppress(InputError):
            bases = find_bases(survey.levels(part.meters), meters, equipped.every_part, None)
            volts |= {name: base.volts for name, base in bases.items() if not base.doubt}
    return volts
