"""From the units that meters report to per unit, MW and Mvar. Samples and totals share these rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from gridgene.readings import (
    BETWEEN_PHASES,
    INTERVAL_ENERGIES,
    MICROSECOND,
    IntervalChange,
    Measurand,
    Meter,
    Quantity,
    Readings,
    to_instant,
)

CONVERTED_TO = {
    Quantity.KWH_REGISTER: Quantity.P_MW,
    Quantity.KVARH_REGISTER: Quantity.Q_MVAR,
    Quantity.KWH: Quantity.P_MW,
    Quantity.KVARH: Quantity.Q_MVAR,
    Quantity.KW: Quantity.P_MW,
    Quantity.KVAR: Quantity.Q_MVAR,
    Quantity.VOLTS: Quantity.V_PU,
}
"""Where a meter reports one thing in several ways, the later entry counts, and last of all the value."""
OTHER_RATE = 1.5  # Two intervals differ if one is this many times the other.
_PRECEDENCE = list(dict.fromkeys([*CONVERTED_TO, *Quantity]))
_HOUR_US = timedelta(hours=1) // MICROSECOND


def converted(measurand: Measurand) -> Measurand:
    """What a measurand becomes: `kwh_a` is `p_mw_a`, and `volts_ll` is `v_pu`."""
    phase = "" if measurand.phase == BETWEEN_PHASES else measurand.phase
    return Measurand(CONVERTED_TO.get(measurand.quantity, measurand.quantity), phase)


def by_precedence(measurands: Iterable[Measurand]) -> list[Measurand]:
    """Each once. Of those that become the same, the last counts."""
    return sorted(set(measurands), key=lambda one: (_PRECEDENCE.index(one.quantity), one.phase))


def volts_per_nominal(phase: str) -> float:
    """What a sound voltage on this phase, or between these two, is of the meter's nominal voltage."""
    return 3**0.5 if len(phase) == 2 else 1.0


def scales(measurand: Measurand, meters: Sequence[Meter], intervals_us: np.ndarray) -> np.ndarray:
    """The factor that converts each meter's values, or the advances of its register.

    Args:
        measurand: What the values are.
        meters: The meters. One with no nominal voltage has no voltage in per unit.
        intervals_us: (meters,) how often each reports, in microseconds; NaN if that is not known.

    Returns:
        (meters,) float64.
    """
    quantity = measurand.quantity
    if quantity not in CONVERTED_TO:
        factors = np.ones(len(meters))
    elif quantity is Quantity.VOLTS:
        nominal = np.array([meter.nominal_volts or np.nan for meter in meters])
        factors = 1 / (nominal * volts_per_nominal(measurand.phase))
    elif quantity in (Quantity.KW, Quantity.KVAR):
        factors = np.full(len(meters), 1e-3)
    else:
        signs = np.array([1 if meter.line else -1 for meter in meters])
        factors = signs * 1e-3 * _HOUR_US / intervals_us
    return factors


def intervals_at(
    times: np.ndarray,
    meter_index: np.ndarray,
    names: Sequence[str],
    usual_us: np.ndarray,
    changes: Sequence[IntervalChange],
) -> np.ndarray:
    """(readings,) the interval that each one's meter had at the time, in microseconds.

    Args:
        times: (readings,) datetime64[us].
        meter_index: (readings,) into `names`.
        names: The meters.
        usual_us: (meters,) their usual intervals.
        changes: Of the meters whose intervals have changed, each one's in order of time.
    """
    intervals_us = usual_us[meter_index]
    if not changes:
        return intervals_us
    ends = np.cumsum(np.bincount(meter_index, minlength=len(names)))
    rows_of = dict(zip(names, np.split(np.argsort(meter_index, kind="stable"), ends), strict=False))
    for change in changes:
        if (rows := rows_of.get(change.meter)) is not None:
            intervals_us[rows[times[rows] >= to_instant(change.since)]] = change.interval // MICROSECOND
    return intervals_us


def energy_columns(readings: Readings) -> list[int]:
    """Those of its interval energies."""
    return [index for index, one in enumerate(readings.measurands) if one.quantity in INTERVAL_ENERGIES]


def with_energies_scaled(readings: Readings, factors: np.ndarray) -> Readings:
    """With the interval energies multiplied by `factors`, (readings,)."""
    if (factors == 1).all():
        return readings
    values = readings.values.copy()
    values[:, energy_columns(readings)] *= factors[:, None]
    return replace(readings, values=values)


def advances(
    stamps: np.ndarray, meters: np.ndarray, totals: np.ndarray, intervals_us: np.ndarray
) -> np.ndarray:
    """The energy of the interval that starts at each register reading.

    Args:
        stamps: (readings,) microseconds, rising within each meter.
        meters: (readings,) indices into `intervals_us`, with each meter's readings together.
        totals: (readings,) what the register showed.
        intervals_us: (meters,) how often each reports.

    Returns:
        (readings,) in the register's unit; NaN where no reading ends the interval.
    """
    elapsed = np.diff(stamps) / intervals_us[meters[:-1]]
    steps = np.diff(totals)
    was_reset = -steps > abs(totals[:-1]) / 2  # It rolled over, or the meter was exchanged.
    is_next = (np.diff(meters) == 0) & (elapsed > 0) & (elapsed < OTHER_RATE)
    rows = np.flatnonzero(is_next & ~was_reset)
    energies = np.full(len(stamps), np.nan)
    energies[rows] = steps[rows] / elapsed[rows]
    return energies


def total_of_phases(values: np.ndarray, is_reported: np.ndarray, is_voltage: np.ndarray | bool) -> np.ndarray:
    """The mean of voltages, or the sum of powers.

    It is missing if a phase is, since two phases of three would pass for a drop in load.

    Args:
        values: (..., phases) in per unit, MW or Mvar.
        is_reported: (..., phases) whether the meter has that phase at all.
        is_voltage: (...) or one for all.
    """
    counts = is_reported.sum(axis=-1)
    divisors = np.where(counts == 0, np.nan, np.where(is_voltage, counts, 1)).astype(values.dtype)
    return np.where(is_reported, values, 0).sum(axis=-1) / divisors
