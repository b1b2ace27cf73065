"""What each customer of an unbalanced feeder draws and generates."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from gridgene.simulation.profiles import DAY, HOUR, MINUTE, Calendar, Drift

MAX_HOME_VA = 12_000  # at the peak. A larger customer is a business, whose meter also records kvarh.
_USUAL_SHARE = 0.8  # A model's loads are a peak that customers seldom reach together.
_SOLAR_SHARE = 0.15  # of homes have rooftop PV
_SOLAR_SIZE = (0.4, 0.8)  # of the home's peak
# Standard deviations, as shares of the demand: of homes, then of businesses.
_HABITS = (0.3, 0.1)
_APPLIANCES = (0.3, 0.05)
_SOURCE_WANDER_PU = 0.005
_SWITCHING_LEVELS = (0.5, 0.62)  # of the common demand: a switched capacitor opens below, and closes above


@dataclass(frozen=True, eq=False)
class Demand:
    """A row per instant."""

    customers_va: np.ndarray  # (instants, customers) complex, net of rooftop PV
    sunshine: np.ndarray  # share of a solar plant's rating
    source: np.ndarray  # times the model's voltage
    capacitors_on: np.ndarray


class Customers:
    """Homes and businesses whose peaks are `peaks_va`, (customers,) complex."""

    def __init__(self, peaks_va: np.ndarray, interval: timedelta, rng: np.random.Generator) -> None:
        count = len(peaks_va)
        self._peaks_va = peaks_va * _USUAL_SHARE
        self.is_business = abs(peaks_va) > MAX_HOME_VA
        self._shape = np.where(self.is_business, rng.integers(1, 3, count), 0)
        has_solar = ~self.is_business & (rng.random(count) < _SOLAR_SHARE)
        self._solar_w = has_solar * rng.uniform(*_SOLAR_SIZE, count) * peaks_va.real
        self._temperature = Drift(rng, 1, 2 * DAY, interval)
        self._habits = Drift(rng, count, 2 * HOUR, interval)
        self._appliances = Drift(rng, 2 * count, 15 * MINUTE, interval)
        self._clouds = Drift(rng, 1, 10 * HOUR, interval)
        self._shade = Drift(rng, count, 20 * MINUTE, interval)
        self._upstream = Drift(rng, 1, 4 * HOUR, interval)
        self._capacitors_on = False

    def take(self, times: np.ndarray) -> Demand:
        """The demand at the next instants."""
        count = len(times)
        calendar = Calendar(times)
        levels = calendar.demand_levels() * np.exp(0.08 * self._temperature.take(count))
        habits, appliances = (np.take(deviations, self.is_business) for deviations in (_HABITS, _APPLIANCES))
        active, reactive = np.hsplit(self._appliances.take(count), 2)
        use = np.exp(
            habits * self._habits.take(count) + appliances * active - (habits**2 + appliances**2) / 2
        )
        use *= levels[:, self._shape]
        drawn = use * (self._peaks_va.real + 1j * self._peaks_va.imag * (1 + 0.15 * reactive))
        sunshine = calendar.sun_height() * (0.65 + 0.35 * np.tanh(self._clouds.take(count)[:, 0]))
        drawn -= np.outer(sunshine, self._solar_w) * (1 + 0.05 * self._shade.take(count))
        source = 1 + _SOURCE_WANDER_PU * self._upstream.take(count)[:, 0]
        return Demand(drawn, sunshine, source, self._switch(levels[:, 0]))

    def _switch(self, level: np.ndarray) -> np.ndarray:
        """Between the two levels, the capacitors stay as they were."""
        low, high = _SWITCHING_LEVELS
        states = np.append(self._capacitors_on, level > high)
        is_decided = np.append(True, (level < low) | (level > high))
        on = states[np.maximum.accumulate(is_decided * np.arange(len(states)))][1:]
        self._capacitors_on = bool(on[-1])
        return on
