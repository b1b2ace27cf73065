"""How demand, wind, sun and the source's voltage move in normal operation. Days and seasons are UTC's."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from gridgene.network.model import BASE_MVA, Drive, Network
from gridgene.simulation.loading import peak_loads_pu

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
TAP_STEP_PU = 0.00625  # the usual 5/8%

# Share of the peak at 0, 2, 4 … 22 o'clock on a working day, and the weekend's share of a working day.
_CUSTOMERS = {
    "homes": ((0.42, 0.34, 0.33, 0.45, 0.62, 0.55, 0.58, 0.54, 0.62, 0.85, 0.82, 0.60), 1.04),
    "shops": ((0.30, 0.28, 0.28, 0.35, 0.68, 0.84, 0.85, 0.83, 0.78, 0.62, 0.44, 0.34), 0.70),
    "works": ((0.48, 0.47, 0.48, 0.70, 0.84, 0.85, 0.78, 0.84, 0.76, 0.60, 0.54, 0.50), 0.60),
}
_CUSTOMER_SHARES = (0.6, 0.25, 0.15)
_LATITUDE = np.radians(48)
_CUT_IN_M_S = 3.0
_RATED_M_S = 12.0
_UPSTREAM_PERIODS_DAYS = np.array([0.23, 0.61, 3.7])  # No two share a multiple, so the sum never repeats.


class Drift:
    """Series of unit variance that forget their past over `memory`, at any interval (Ornstein–Uhlenbeck)."""

    def __init__(self, rng: np.random.Generator, series: int, memory: timedelta, interval: timedelta) -> None:
        self._rng = rng.spawn(1)[0]
        self._kept = np.exp(-interval / memory)
        self._last = self._rng.standard_normal(series)

    def take(self, count: int) -> np.ndarray:
        """The next (count, series) values."""
        values = self._rng.standard_normal((count, len(self._last))) * np.sqrt(1 - self._kept**2)
        values[0] += self._kept * self._last
        reach = 1
        while reach < count:  # The recursion by doubling: a few passes over the array in place of a loop.
            values[reach:] += self._kept**reach * values[:-reach]
            reach *= 2
        self._last = values[-1].copy()
        return values


class Calendar:
    """What follows from the time alone."""

    def __init__(self, times: np.ndarray) -> None:
        self.days: np.ndarray = (times - np.datetime64("2000-01-03")) / np.timedelta64(1, "D")  # a Monday
        self.winter: np.ndarray = np.cos(2 * np.pi * (self.days + 13) / 365.25)  # 1 at the December solstice

    def demand_levels(self) -> np.ndarray:
        """(instants, 3): the share of their peak that homes, shops and works draw."""
        weekend = np.interp(self.days % 7, (0, 0.2, 4.9, 5.1, 7), (1, 0, 0, 1, 1))
        shapes = [
            np.interp(self.days % 1 * 24, range(0, 24, 2), hours, period=24) * (1 + weekend * (share - 1))
            for hours, share in _CUSTOMERS.values()
        ]
        return np.column_stack(shapes) * (0.95 + 0.1 * self.winter)[:, None]

    def sun_height(self) -> np.ndarray:
        """The sine of the sun's elevation, and 0 at night."""
        declination = np.radians(-23.44) * self.winter
        height = np.sin(_LATITUDE) * np.sin(declination)
        height -= np.cos(_LATITUDE) * np.cos(declination) * np.cos(2 * np.pi * self.days)
        return np.maximum(height, 0)


@dataclass(frozen=True, eq=False)
class Conditions:
    """A row per instant. Powers are complex and per unit, each positive in its own direction."""

    demand_pu: np.ndarray  # (instants, buses)
    generation_pu: np.ndarray  # (instants, buses)
    source_pu: np.ndarray  # (instants,)


class Profiles:
    def __init__(self, network: Network, interval: timedelta, rng: np.random.Generator) -> None:
        self._source_pu = network.source_pu
        self._peaks = peak_loads_pu(network)
        self._plants = {index: bus.peak for index, bus in enumerate(network.buses) if bus.peak.drive}
        buses = len(self._peaks)
        self._customers = rng.choice(len(_CUSTOMERS), buses, p=_CUSTOMER_SHARES)
        self._upstream_phases = rng.uniform(0, 2 * np.pi, len(_UPSTREAM_PERIODS_DAYS))
        self._temperature = Drift(rng, 1, 2 * DAY, interval)
        self._habits = Drift(rng, buses, 3 * HOUR, interval)
        self._appliances = Drift(rng, 2 * buses, 5 * MINUTE, interval)
        self._fronts = Drift(rng, 2, 10 * HOUR, interval)
        self._gusts = Drift(rng, len(self._plants), 20 * MINUTE, interval)

    def take(self, times: np.ndarray) -> Conditions:
        """The conditions at the next instants."""
        calendar = Calendar(times)
        levels = calendar.demand_levels()
        level = levels @ _CUSTOMER_SHARES
        return Conditions(
            self._demand(levels), self._generation(calendar, level), self._source(calendar.days, level)
        )

    def _demand(self, levels: np.ndarray) -> np.ndarray:
        count = len(levels)
        habits = self._habits.take(count)
        active, reactive = np.hsplit(self._appliances.take(count), 2)
        surge = 0.25 * (habits > 2.8)  # A large load switches in: a step that is no fault.
        usual = levels[:, self._customers] * np.exp(0.04 * self._temperature.take(count) + 0.07 * habits)
        usual *= 1 + 0.04 * active + surge
        return usual * (self._peaks.real + 1j * self._peaks.imag * (1 + 0.04 * reactive))

    def _generation(self, calendar: Calendar, level: np.ndarray) -> np.ndarray:
        windiness, clearness = self._fronts.take(len(level)).T
        generation = np.zeros((len(level), len(self._peaks)), complex)
        for (bus, plant), gusts in zip(self._plants.items(), self._gusts.take(len(level)).T, strict=True):
            if plant.drive is Drive.WIND:
                speed = (7 + calendar.winter) * np.exp(0.35 * windiness + 0.06 * gusts)
                output = np.clip((speed**3 - _CUT_IN_M_S**3) / (_RATED_M_S**3 - _CUT_IN_M_S**3), 0, 1)
            elif plant.drive is Drive.SUN:
                output = calendar.sun_height() * (0.65 + 0.35 * np.tanh(clearness + 0.5 * gusts))
            else:
                output = level * (1 + 0.02 * gusts)
            rating_pu = complex(plant.output_mw, plant.output_mvar) / BASE_MVA
            generation[:, bus] += output * rating_pu
        return generation

    def _source(self, days: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The grid above wanders, and a tap changer steps after it, aiming higher as the load rises."""
        turns = 2 * np.pi * days[:, None] / _UPSTREAM_PERIODS_DAYS + self._upstream_phases
        upstream = 0.002 * np.sin(turns).sum(axis=1)
        aim = 0.02 * (level - 0.85)
        return self._source_pu + upstream + TAP_STEP_PU * np.round((aim - upstream) / TAP_STEP_PU)
