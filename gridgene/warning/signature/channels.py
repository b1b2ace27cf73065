"""The readings that the method uses, in its own order and sign convention.

*Drivers* are the powers that customers and generators decide. The *dependents*, the source's power and the
voltages, follow from them through the network, so a defect in it shows as a mismatch between the two.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gridgene.errors import InputError
from gridgene.readings import QUANTITIES
from gridgene.samples import Samples
from gridgene.warning.matcher import Deviation, History
from gridgene.warning.ranges import Ranges
from gridgene.warning.runs import dead_meters

VOLTAGE, ACTIVE, REACTIVE = range(len(QUANTITIES))
LEAST_PRESENCE = 0.4  # Below this share of instants, a channel's noise would be learnt mostly from guesses.
MOST_CHANNELS = 4500  # Training takes memory by their square, and time by their cube.
_SURVEYED_ROWS = 4000
_LISTED_DEVIATIONS = 8
_NOTABLE_SPREADS = 2.0


@dataclass(frozen=True, eq=False)
class Channels:
    """The drivers' P, the drivers' Q, the source's P and Q, then the voltages. Loads are negative."""

    meters: tuple[str, ...]
    meter_buses: tuple[str, ...]
    meter_index: np.ndarray  # (channels,)
    quantities: np.ndarray  # (channels,) into `QUANTITIES`
    signs: np.ndarray  # (channels,) −1 where the meter has the other convention
    drivers: int
    power_buses: tuple[str, ...]  # where both P and Q are reported, even if they never vary

    def __len__(self) -> int:
        return len(self.signs)

    @cached_property
    def is_voltage(self) -> np.ndarray:
        return self.quantities == VOLTAGE

    @cached_property
    def is_driver(self) -> np.ndarray:
        return np.arange(len(self)) < self.drivers

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """Runs of like channels, each of which is judged given those before it."""
        kinds = self.quantities + len(QUANTITIES) * self.is_driver
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(kinds)) + 1)

    def deviations(self, sizes: np.ndarray) -> tuple[Deviation, ...]:
        """The largest of `sizes` (channels,), with the signs of the meters' own convention."""
        order = np.argsort(-abs(sizes), kind="stable")[:_LISTED_DEVIATIONS]
        return tuple(
            Deviation(
                self.meters[self.meter_index[channel]],
                QUANTITIES[self.quantities[channel]],
                round(float(sizes[channel] * self.signs[channel]), 2),
            )
            for rank, channel in enumerate(order)
            if abs(sizes[channel]) >= _NOTABLE_SPREADS or rank == 0
        )


def choose_channels(history: History) -> Channels:
    """Those that are reported often enough and vary."""
    samples = history.samples
    ranges = Ranges.of(samples)
    reported = ranges.counts >= LEAST_PRESENCE * len(samples)
    used = reported & (ranges.spans > 0)
    if not used.any():
        raise InputError(
            f"too little history: no reading varies and is there {LEAST_PRESENCE:.0%} of the time"
        )
    if used.sum() > MOST_CHANNELS:
        raise InputError(
            f"the signature method takes up to {MOST_CHANNELS:,} channels (one meter's V, P or Q), not "
            f"{used.sum():,}; make a grid of each feeder"
        )
    places = {meter.name: meter.bus for meter in history.meters}
    buses = np.array([places.get(name, name) for name in samples.meters])
    power = ranges.means[:, ACTIVE] * used[:, ACTIVE]
    at_source = buses == (history.network.buses[0].name if history.network else buses[abs(power).argmax()])
    generating = {bus.name for bus in history.network.buses if bus.generator} if history.network else set()
    signs = _power_signs(samples, power, at_source, np.isin(buses, list(generating)))
    channels = lay_out(samples.meters, buses, at_source, used, reported)
    return replace(channels, signs=np.where(channels.is_voltage, 1.0, signs[channels.meter_index]))


def lay_out(
    meters: tuple[str, ...], buses: np.ndarray, at_source: np.ndarray, used: np.ndarray, reported: np.ndarray
) -> Channels:
    """`used` and `reported` are (meters, QUANTITIES); `buses` and `at_source` are (meters,)."""
    powers = [(among, quantity) for among in (~at_source, at_source) for quantity in (ACTIVE, REACTIVE)]
    groups = [*powers, (np.ones_like(at_source), VOLTAGE)]
    members = [np.flatnonzero(used[:, quantity] & among) for among, quantity in groups]
    sizes = [len(group) for group in members]
    return Channels(
        meters,
        tuple(buses.tolist()),
        np.concatenate(members),
        np.repeat([quantity for _, quantity in groups], sizes),
        np.ones(sum(sizes)),
        sizes[0] + sizes[1],
        tuple(dict.fromkeys(buses[reported[:, ACTIVE] & reported[:, REACTIVE]].tolist())),
    )


def _power_signs(
    samples: Samples, means: np.ndarray, at_source: np.ndarray, generating: np.ndarray
) -> np.ndarray:
    """(meters,) Most buses draw power. The source moves against them; alone, it mostly supplies power."""
    others = -1.0 if np.sign(means[~at_source & ~generating]).sum() > 0 else 1.0
    survey = samples[:: 1 + len(samples) // _SURVEYED_ROWS]
    changes = np.diff(np.where(dead_meters(survey), np.nan, survey.totals[:, :, ACTIVE]), axis=0)
    changes[~np.isfinite(changes)] = 0
    supplied, injected = changes[:, at_source].sum(axis=1), others * changes[:, ~at_source].sum(axis=1)
    together = float(supplied @ injected)
    clear = abs(together) > 0.3 * np.linalg.norm(supplied) * np.linalg.norm(injected)
    backwards = together > 0 if clear else means[at_source].sum() < 0
    return np.where(at_source, -1.0 if backwards else 1.0, others)
