"""A meter's `v_pu`, `p_mw` and `q_mvar`, worked out from what it reported."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta

import numpy as np

from gridgene.cataloguing import STEPS_OF_A_CHANGE, find_interval_changes, find_intervals
from gridgene.conversion import (
    advances,
    by_precedence,
    converted,
    energy_columns,
    intervals_at,
    scales,
    total_of_phases,
    with_energies_scaled,
)
from gridgene.readings import (
    INTERVAL_ENERGIES,
    MICROSECOND,
    REGISTERS,
    TOTALS,
    Channel,
    Measurand,
    Meter,
    Quantity,
    Readings,
)

ENERGIES = frozenset({*INTERVAL_ENERGIES, *REGISTERS})
"""Only these need to know how often their meter reports."""
_MISFIT_READINGS = STEPS_OF_A_CHANGE / 3  # The least change of interval leaves so many too few or too many.


def with_totals(
    readings: Readings,
    meters: Iterable[Meter] = (),
    *,
    intervals: Mapping[str, timedelta] | None = None,
    channels: Collection[Channel] = (),
) -> Readings:
    """The same rows, with `TOTALS` as the first three measurands, and then all the others.

    A total that the meter reported stays. A register gives the power of the interval that its next reading
    ends, so its last reading gives none.

    Args:
        readings: At most one row for each meter and time.
        meters: Their nominal voltages, and which of them measure a line.
        intervals: How often each meter reports, for turning energy into power. By default, as in `readings`.
        channels: Phases that meters have, even if `readings` lacks them. A total needs them all.
    """
    others = tuple(measurand for measurand in readings.measurands if measurand not in TOTALS)
    values = readings.values_of((*TOTALS, *others))
    if others:
        values = values.copy() if values is readings.values else values
        columns = _converted_columns(readings, meters, intervals or {})
        meters_with = _meters_by_phase(channels)
        for index, total in enumerate(TOTALS):
            own = columns.get(total, values[:, index])
            derived = _from_phases(total.quantity, columns, readings, meters_with)
            values[:, index] = np.where(np.isnan(own), derived, own).astype(np.float32)
    return replace(readings, values=values, measurands=(*TOTALS, *others))


def _converted_columns(
    readings: Readings, meters: Iterable[Meter], intervals: Mapping[str, timedelta]
) -> dict[Measurand, np.ndarray]:
    listed = {meter.name: meter for meter in meters}
    own = [listed.get(name) or Meter(name, name) for name in readings.meters]
    intervals_us = _intervals_us(readings, intervals)
    if changes := find_interval_changes([readings], _irregular_meters(readings, intervals_us)):
        own_us = intervals_at(readings.times, readings.meter_index, readings.meters, intervals_us, changes)
        readings = with_energies_scaled(readings, intervals_us[readings.meter_index] / own_us)
    columns: dict[Measurand, np.ndarray] = {}
    for measurand in by_precedence(readings.measurands):
        values = readings.values[:, readings.measurands.index(measurand)]
        if measurand.quantity in REGISTERS:
            values = _energies(readings, values, intervals_us)
        values = values * scales(measurand, own, intervals_us)[readings.meter_index]
        target = converted(measurand)
        columns[target] = np.where(np.isnan(values), columns.get(target, np.nan), values)
    return columns


def _intervals_us(readings: Readings, given: Mapping[str, timedelta]) -> np.ndarray:
    if any(one.quantity in ENERGIES for one in readings.measurands) and set(readings.meters) - given.keys():
        given = {**find_intervals([readings]), **given}
    return np.array([given[name] / MICROSECOND if name in given else np.nan for name in readings.meters])


def _irregular_meters(readings: Readings, intervals_us: np.ndarray) -> dict[str, int]:
    """The intervals of the meters whose counts of readings do not fit them. Counting needs no sorting."""
    counts = np.bincount(readings.meter_index, minlength=len(readings.meters))
    if not energy_columns(readings) or counts.max(initial=0) <= STEPS_OF_A_CHANGE:
        return {}
    stamps = readings.times.view(np.int64)
    first = np.full(len(counts), stamps.max())
    last = np.full(len(counts), stamps.min())
    np.minimum.at(first, readings.meter_index, stamps)
    np.maximum.at(last, readings.meter_index, stamps)
    expected = (last - first) / intervals_us + 1
    is_irregular = (counts > STEPS_OF_A_CHANGE) & (abs(counts - expected) >= _MISFIT_READINGS)
    return {readings.meters[index]: int(intervals_us[index]) for index in np.flatnonzero(is_irregular)}


def _energies(readings: Readings, totals: np.ndarray, intervals_us: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(totals))
    rows = rows[np.lexsort((readings.times[rows], readings.meter_index[rows]))]
    stamps = readings.times[rows].view(np.int64)
    energies = np.full(len(totals), np.nan)
    energies[rows] = advances(stamps, readings.meter_index[rows], totals[rows], intervals_us)
    return energies


def _meters_by_phase(channels: Collection[Channel]) -> Mapping[Measurand, set[str]]:
    """The meters that have each converted measurand of a phase."""
    found = defaultdict(set)
    for channel in channels:
        if channel.phase:
            found[converted(channel.measurand)].add(channel.meter)
    return found


def _from_phases(
    quantity: Quantity,
    columns: Mapping[Measurand, np.ndarray],
    readings: Readings,
    meters_with: Mapping[Measurand, Collection[str]],
) -> np.ndarray:
    """(readings,) from the phases to earth, or else from those between phases."""
    totals = np.full(len(readings), np.nan)
    for phases in (("AB", "BC", "CA"), ("A", "B", "C")):
        if not any(Measurand(quantity, phase) in columns for phase in phases):
            continue
        missing = np.full(len(readings), np.nan, np.float32)
        values = np.column_stack([columns.get(Measurand(quantity, phase), missing) for phase in phases])
        is_reported = np.zeros((len(readings.meters), len(phases)), bool)
        for index, phase in enumerate(phases):
            names = meters_with[Measurand(quantity, phase)]
            is_reported[:, index] = [name in names for name in readings.meters]
            is_reported[readings.meter_index[~np.isnan(values[:, index])], index] = True
        is_reported = is_reported[readings.meter_index]
        found = total_of_phases(values, is_reported, quantity is Quantity.V_PU)
        totals = np.where(is_reported.any(axis=1), found, totals)
    return totals
