"""A plain limit alarm, as a control room has today: the yardstick for the two methods in a backtest."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from gridgene.network.model import Component, Kind
from gridgene.samples import Samples
from gridgene.warning.matcher import History, Trace
from gridgene.warning.runs import after_gap, dead_meters, watched_periods
from gridgene.warning.scoring import from_trace, score_warnings

DEADBAND = 0.9
LIMITS = np.geomspace(20, 2, 25)  # In standard deviations, widest first.


@dataclass(frozen=True, eq=False)
class LimitAlarm:
    """Warns when any channel is `limit` standard deviations from its mean, and names that channel's bus."""

    mean: np.ndarray  # (meters, QUANTITIES)
    spread: np.ndarray
    buses: tuple[Component, ...]  # of each meter
    limit: float = 1.0

    @classmethod
    def fit(cls, history: History, budget_per_week: float, window: timedelta) -> "LimitAlarm":
        """With the tightest limit that keeps to the budget on the history."""
        samples = history.samples
        values = np.ma.masked_invalid(_live_values(history.included_samples))
        spread = values.std(axis=0, dtype=np.float64).filled(0)
        bus_of = {meter.name: meter.bus for meter in history.meters}
        buses = tuple(Component(Kind.BUS, bus_of.get(meter, meter)) for meter in samples.meters)
        alarm = cls(
            values.mean(axis=0, dtype=np.float64).filled(0), np.where(spread > 1e-9, spread, np.inf), buses
        )
        trace = alarm.trace(samples)
        watched = watched_periods(samples)
        chosen = LIMITS[0]
        for limit in LIMITS:
            warnings = from_trace(trace, samples.times, limit)
            card = score_warnings(warnings, history.faults, watched, window, history.excluded)
            if (card.false_per_week or 0) > budget_per_week:
                break
            chosen = limit
        return replace(alarm, limit=float(chosen))

    def trace(self, samples: Samples) -> Trace:
        distances = np.nan_to_num(np.abs(_live_values(samples) - self.mean) / self.spread).max(axis=2)
        levels = np.where(after_gap(samples), np.nan, distances.max(axis=1) / self.limit)
        return Trace(levels, distances.argmax(axis=1), self.buses, DEADBAND)


def _live_values(samples: Samples) -> np.ndarray:
    return np.where(dead_meters(samples)[:, :, None], np.nan, samples.totals)
