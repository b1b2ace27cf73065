"""A meter's `v_pu`, `p_mw` and `q_mvar`. They are derived when read, so a wrong base can be mended."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services import census
from apps.history.services.readings import of_meters
from gridgene.readings import REGISTERS, TOTALS, Readings
from gridgene.totals import ENERGIES, with_totals


class Totals:
    """For the readings of a grid, or of some of its meters."""

    def __init__(self, grid: Grid, meters: Collection[str] | None = None) -> None:
        self._grid = grid
        self._meters = meters

    def add(self, readings: Readings) -> Readings:
        """With `TOTALS` as the first three measurands. No two readings may share a meter and time."""
        if readings.measurands == TOTALS:
            return readings
        meters = equipment(self._grid).meters
        has_energy = any(one.quantity in ENERGIES for one in readings.measurands)
        intervals = self._tally.intervals if has_energy else None
        return with_totals(readings, meters, intervals=intervals, channels=self._tally.channels)

    @property
    def reach(self) -> timedelta:
        """How far ahead the reading may be that gives a register's power."""
        if not any(one.quantity in REGISTERS for one in self._tally.recent.measurands):
            return timedelta(0)
        return 2 * max(self._tally.intervals.values(), default=timedelta(0))

    @cached_property
    def _tally(self) -> census.Tally:
        tally = census.current(self._grid)
        own = of_meters(tally.recent, self._meters)
        return tally if own is tally.recent else replace(tally, recent=own)
