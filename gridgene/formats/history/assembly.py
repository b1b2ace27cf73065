"""Gathered series as readings: a row for each meter and time, and a column for each measurand."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from gridgene.formats.history import energy
from gridgene.formats.history.gathering import Gatherer
from gridgene.formats.history.ordering import count_repeats, merged
from gridgene.formats.history.spool import Part
from gridgene.formats.history.targets import Target
from gridgene.formats.phases import lettered
from gridgene.readings import INTERVAL_ENERGIES, TIME, Measurand, Readings, in_standard_order, value_type


class Assembly:
    """Works a part at a time, once every row has been gathered."""

    def __init__(self, gathered: Gatherer) -> None:
        self._spool = gathered.spool
        self._clock = gathered.clock
        self._names = tuple(gathered.targets.directory.numbers)
        if gathered.clock.is_unsettled:
            gathered.clock.settle(self._spool.times.mapped(), self._spool.series.mapped())
        series = list(gathered.series)
        as_named = {target.measurand for targets in series for target in targets if target}
        self.letters = lettered(measurand.phase for measurand in as_named)
        meant = {one: Measurand(one.quantity, self.letters[one.phase]) for one in as_named}
        self.measurands = in_standard_order(meant.values())
        self.rows_merged = 0
        has_energy = any(one.quantity in INTERVAL_ENERGIES for one in self.measurands)
        clock = gathered.clock
        self._has_interval_ends = has_energy and (
            energy.marks_ends(clock.name) or clock.parts.counts_hours_from_one
        )
        self._intervals: dict[str, timedelta] = {}
        exports = {
            target.measurand for targets in series for target in targets if target and target.is_export
        }
        columns = {(named, False): self.measurands.index(measurand) for named, measurand in meant.items()}
        columns |= {(named, True): len(self.measurands) + index for index, named in enumerate(exports)}
        self._columns = (*self.measurands, *(meant[named] for named in exports))
        self._meters, self._indices = _layout(series, columns, len(self._columns))
        row_meters = [meter for targets in series for meter in _meters_of(targets)]
        self._meters_span_series = len(set(row_meters)) < len(row_meters)

    def parts(self) -> Iterator[Readings]:
        """Each is later than the last."""
        for part in self._spool.parts():
            repeats = count_repeats(part.times, part.series)
            self.rows_merged += repeats
            readings = self._by_meter(part)
            if repeats or self._meters_span_series:
                readings = merged(readings)
            if self._columns != self.measurands:
                readings = energy.netted(readings, self.measurands)
            if self._has_interval_ends:
                readings = self._from_starts(readings)
            if len(readings):
                yield readings

    def _from_starts(self, readings: Readings) -> Readings:
        if (moved := energy.from_starts(readings, self._intervals)) is None:
            cause = "one reading does not show how long its interval is; give the time at which it starts"
            raise self._clock.table.error(cause, field=self._clock.name)
        return moved

    def _by_meter(self, part: Part) -> Readings:
        """A row for each meter that has a value in a row of the table."""
        slots = self._meters.shape[1]
        width = slots * len(self._columns)
        dtype = value_type(self.measurands)
        if self._indices.shape[1] == width and (self._indices == np.arange(width)).all():
            values = part.cells.astype(dtype, copy=False)
        else:
            values = np.full((len(part.times), width + 1), np.nan, dtype)
            if (self._indices == self._indices[0]).all():
                values[:, self._indices[0]] = part.cells
            else:
                np.put_along_axis(values, self._indices[part.series], part.cells, axis=1)
            values = np.ascontiguousarray(values[:, :width])
        readings = Readings(
            np.repeat(part.times, slots).view(TIME),
            self._meters[part.series].ravel(),
            values.reshape(-1, len(self._columns)),
            self._names,
            self._columns,
        )
        return readings[~np.isnan(readings.values).all(axis=1)] if slots > 1 else readings


def _meters_of(targets: tuple[Target | None, ...]) -> list[int]:
    return list(dict.fromkeys(target.meter for target in targets if target))


def _layout(
    series: list[tuple[Target | None, ...]], columns: dict[tuple[Measurand, bool], int], width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' meters, (series, slots), and its cells' indices among their values, (series, cells).

    A cell that is not kept goes to the index after the last.
    """
    slot_count = max(len(_meters_of(targets)) for targets in series)
    meters = np.zeros((len(series), slot_count), np.int32)
    indices = np.full((len(series), len(series[0])), slot_count * width, np.int32)
    for number, targets in enumerate(series):
        slots = {meter: slot for slot, meter in enumerate(_meters_of(targets))}
        meters[number, : len(slots)] = list(slots)
        for cell, target in enumerate(targets):
            if target:
                indices[number, cell] = (
                    slots[target.meter] * width + columns[target.measurand, target.is_export]
                )
    return meters, indices
