"""Voltage that stays outside its limits, or unbalanced. It takes no model and no training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from math import ceil

import numpy as np

from gridgene.readings import Quantity, to_datetime
from gridgene.samples import Samples
from gridgene.warning.runs import DEAD_VOLTAGE_PU

SUSTAINED = timedelta(minutes=10)  # EN 50160 judges ten-minute means.
LASTING = timedelta(hours=1)  # of unbalance
RECOVERED = timedelta(hours=1)  # So a voltage that hovers at its limit gives one spell.


class Breach(StrEnum):
    HIGH = "voltage_high"
    LOW = "voltage_low"
    UNBALANCE = "voltage_unbalance"


@dataclass(frozen=True)
class Limits:
    lowest_pu: float
    highest_pu: float
    unbalance: float  # the largest deviation of a phase's magnitude from the three's mean, as a share of it


ANSI_C84_1 = Limits(0.95, 1.05, 0.03)
"""Range A of service voltage."""
EN_50160 = Limits(0.9, 1.1, 0.02)


@dataclass(frozen=True)
class Spell:
    """A time for which one meter's voltage was outside a limit."""

    breach: Breach
    meter: str
    started_at: datetime
    ended_at: datetime | None  # the first instant of its recovery; none until the readings show one


def find_spells(samples: Samples, limits: Limits, under_way: Iterable[Spell] = ()) -> list[Spell]:
    """Every spell in the samples, by its start. Missing readings and interruptions neither start nor end one.

    Args:
        samples: Their `v_pu` channels are judged, so volts need their true nominal voltage.
        limits: What the voltage of each phase must keep to.
        under_way: Spells that earlier samples left open. They go on, or end, in these.
    """
    starts = {(one.breach, one.meter): one.started_at for one in under_way}
    spells = []
    for meter, voltages in _voltages(samples):
        excesses = {
            Breach.HIGH: np.fmax.reduce(voltages, axis=1) - limits.highest_pu,
            Breach.LOW: limits.lowest_pu - np.fmin.reduce(voltages, axis=1),
        }
        if voltages.shape[1] == 3:
            shares = voltages / voltages.mean(axis=1, keepdims=True)
            excesses[Breach.UNBALANCE] = abs(shares - 1).max(axis=1) - limits.unbalance
        for breach, excess in excesses.items():
            least = LASTING if breach is Breach.UNBALANCE else SUSTAINED
            found = _spells(samples, excess, least, starts.pop((breach, meter), None))
            spells += [Spell(breach, meter, *times) for times in found]
    spells += [Spell(breach, meter, started_at, None) for (breach, meter), started_at in starts.items()]
    return sorted(spells, key=lambda spell: spell.started_at)


def _voltages(samples: Samples) -> Iterator[tuple[str, np.ndarray]]:
    """Each meter's (instants, phases) voltages, NaN where it has none. Those to earth are preferred."""
    columns: dict[str, dict[str, int]] = defaultdict(dict)
    for column, channel in enumerate(samples.catalogue.channels):
        if channel.quantity == Quantity.V_PU:
            columns[channel.meter][channel.phase] = column
    for meter, by_phase in columns.items():
        to_earth = [column for phase, column in by_phase.items() if phase in ("A", "B", "C")]
        between = [column for phase, column in by_phase.items() if phase in ("AB", "BC", "CA")]
        voltages = samples.values[:, to_earth or between or list(by_phase.values())]
        yield meter, np.where(voltages < DEAD_VOLTAGE_PU, np.nan, voltages)


def _spells(
    samples: Samples, excess: np.ndarray, least: timedelta, started_at: datetime | None
) -> Iterator[tuple[datetime, datetime | None]]:
    """`excess` is (instants,): above 0 outside the limit, and NaN where that is not known."""
    if not (started_at or (excess > 0).any()):
        return
    interval = samples.sampling.interval
    is_judged = ~np.isnan(excess)
    is_judged[: samples.count_before(started_at) if started_at else 0] = False
    times = samples.times[is_judged]
    is_outside = excess[is_judged] > 0
    starts = np.flatnonzero(np.diff(is_outside, prepend=~is_outside[:1]))
    for start, length in zip(starts, np.diff(starts, append=len(times)), strict=True):
        if is_outside[start] and started_at is None and length >= ceil(least / interval):
            started_at = to_datetime(times[start])
        elif not is_outside[start] and started_at and length >= ceil(RECOVERED / interval):
            yield started_at, to_datetime(times[start])
            started_at = None
    if started_at:
        yield started_at, None
