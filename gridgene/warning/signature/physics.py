"""What the network model says that the meters should read, and whether the history bears it out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from gridgene.compiling import kernel
from gridgene.network.model import BASE_MVA, Network
from gridgene.network.powerflow import Flow, PowerFlow
from gridgene.samples import Samples
from gridgene.warning.signature.channels import ACTIVE, REACTIVE, VOLTAGE, Channels

USUAL_LOAD = -(1 + 0.4j)  # what a unit load injects, at a power factor of 0.93
# The model may miss this share of the readings' variance: impedances out by half, or so.
LARGEST_MISFIT = 0.25
_USUAL_DROP_PU = 0.03


class MeteredNetwork:
    """One configuration of the network, as its meters see it."""

    def __init__(self, network: Network, channels: Channels, shunts_metered: bool) -> None:
        self.network, self.channels = network, channels
        unshunted = tuple(replace(bus, shunt_b_pu=0) for bus in network.buses)
        self.power_flow = PowerFlow(replace(network, buses=unshunted) if shunts_metered else network)
        # (channels,) the bus of each, or −1 where the network has none of that name
        self.buses = np.array([network.bus_index.get(bus, -1) for bus in channels.meter_buses])[
            channels.meter_index
        ]
        driving = np.flatnonzero(channels.is_driver & (self.buses >= 0))
        # With a bus's complex power as two numbers, P and Q each have a place of their own.
        self._injecting = driving, 2 * self.buses[driving] + (channels.quantities[driving] == REACTIVE)
        self._source_voltages = np.flatnonzero(channels.is_voltage & (self.buses == 0))
        slots = self.buses * 3 + channels.quantities
        sharing = np.unique(slots, return_inverse=True, return_counts=True)
        # Meters at one bus read the same voltage, and share its power.
        self.shares = np.where(channels.is_voltage, 1, 1 / sharing[2][sharing[1]]) * (self.buses >= 0)

    @cached_property
    def unmetered(self) -> np.ndarray:
        """(buses,) True where power is drawn or made, and not reported."""
        reported = set(self.channels.power_buses)
        active = [
            (bus.has_load or bool(bus.generator)) and bus.name not in reported for bus in self.network.buses
        ]
        return np.array([False, *active[1:]])

    @property
    def is_complete(self) -> bool:
        """Whether the readings settle a power flow."""
        return not self.unmetered.any() and self.channels.drivers > 0 and bool((self.buses >= 0).all())

    def injections(self, values: np.ndarray) -> np.ndarray:
        """(rows, buses) complex per unit, from (rows, channels)."""
        return _inject(values, *self._injecting, len(self.network.buses)).view(complex)

    def source_voltages(self, values: np.ndarray) -> np.ndarray:
        return (
            values[:, self._source_voltages].sum(axis=1, dtype=float) / len(self._source_voltages)
            if len(self._source_voltages)
            else np.ones(len(values))
        )

    def solve(self, values: np.ndarray) -> Flow:
        return self.power_flow.solve(self.injections(values), self.source_voltages(values))

    def dependents(self, flow: Flow) -> np.ndarray:
        """(rows, dependent channels) what they read under `flow`."""
        first = self.channels.drivers
        meters = self.buses[first:], self.channels.quantities[first:], self.shares[first:]
        return _meter(flow.voltages_pu, flow.source_power_pu, *meters)

    def usual_injections(self, mean: np.ndarray) -> np.ndarray:
        """(buses,) at the `mean` readings. Unmetered buses share the rest of the source's power."""
        injections, channels = self.injections(mean[None])[0], self.channels
        if not self.unmetered.any():
            return injections
        supplied = mean[~channels.is_driver & (channels.quantities == ACTIVE)].sum() / BASE_MVA
        each = (supplied + injections.real.sum()) / self.unmetered.sum()
        return injections + (
            each * USUAL_LOAD * self.unmetered if each > 0 else self.even_loads(self.unmetered)
        )

    def even_loads(self, loaded: np.ndarray) -> np.ndarray:
        """(buses,) where nothing tells their size: equal loads that drop the voltage by a usual amount."""
        pattern = USUAL_LOAD * loaded
        return (
            pattern * _USUAL_DROP_PU / max(abs(self.power_flow.respond(pattern.conj()[:, None])).max(), 1e-9)
        )

    def changes(
        self,
        usual: np.ndarray,
        source: float,
        injected: np.ndarray,
        seen: np.ndarray,
        resistances: np.ndarray | None,
    ) -> np.ndarray:
        """(cases, channels) under more `injected` power (cases, buses) and `resistances` (cases, branches).

        `seen` (cases,) marks the injections that pass through the buses' own meters.
        """
        count = self.channels.drivers
        flow = self.power_flow.solve(usual + injected, source, resistances)
        flow.source_power_pu[:] -= injected[:, 0]
        power = injected[:, self.buses[:count]] * seen[:, None] * self.shares[:count] * BASE_MVA
        drivers = np.where(self.channels.quantities[:count] == ACTIVE, power.real, power.imag)
        before = self.dependents(self.power_flow.solve(usual[None], source))
        return np.hstack([drivers, self.dependents(flow) - before])

    def slopes(self, mean: np.ndarray) -> np.ndarray:
        """(channels, dependent channels) how the power flow's readings follow each channel, near `mean`."""
        steps = 1e-3 * np.where(self.channels.is_voltage, 1, abs(mean[: self.channels.drivers]).max())
        readings = self.dependents(self.solve(np.vstack([mean, mean + np.diag(steps)])))
        return (readings[1:] - readings[0]) / steps[:, None]

    def misfit(self, values: np.ndarray) -> tuple[float, float]:
        """How much of the consecutive `values` the power flow misses: of their variance, and in all.

        Meter noise, which changes from row to row, is no miss; nor is a voltage that all buses share.
        """
        measured = values[:, self.channels.drivers :]
        errors = measured - self.dependents(self.solve(values))
        solved = np.isfinite(errors).all(axis=1)
        if solved.mean() < 0.9:
            return np.inf, np.inf
        variances, totals = [0.0], [0.0]
        for group in self.channels.groups:
            if not self.channels.is_driver[group[0]]:
                signal, error = (
                    part[solved][:, group - self.channels.drivers] for part in (measured, errors)
                )
                if self.channels.is_voltage[group[0]]:
                    signal, error = (part - part.mean(axis=1, keepdims=True) for part in (signal, error))
                scale = signal.var(axis=0).sum() + 1e-30
                noise = np.diff(error, axis=0).var(axis=0).sum() / 2
                variances.append((error.var(axis=0).sum() - noise) / scale)
                totals.append((error**2).mean(axis=0).sum() / scale)
        return float(max(variances)), float(sum(totals))


@lru_cache(maxsize=4)
def _meter_network(network: Network, channels: Channels, shunts_metered: bool) -> MeteredNetwork:
    """The latest few are kept, since each is factorised."""
    return MeteredNetwork(network, channels, shunts_metered)


@kernel
def _inject(values: np.ndarray, channels: np.ndarray, places: np.ndarray, buses: int) -> np.ndarray:
    powers = np.zeros((len(values), 2 * buses))
    for row in range(len(values)):
        for each in range(len(channels)):
            powers[row, np.uint64(places[each])] += values[row, np.uint64(channels[each])] * (1 / BASE_MVA)
    return powers


@kernel
def _meter(
    voltages: np.ndarray, supplied: np.ndarray, buses: np.ndarray, quantities: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    readings = np.empty((len(voltages), len(buses)))
    for row in range(len(voltages)):
        for channel, quantity in enumerate(quantities):
            if quantity == VOLTAGE:
                voltage = voltages[row, buses[channel]]
                reading = np.sqrt(voltage.real**2 + voltage.imag**2)
            else:
                reading = (supplied[row].real if quantity == ACTIVE else supplied[row].imag) * BASE_MVA
            readings[row, channel] = reading * shares[channel]
    return readings


@dataclass(frozen=True, eq=False)
class Physics:
    """The network as training found it."""

    reference: Network  # the configuration whose normal behaviour was learnt
    configurations: tuple[tuple[datetime, Network], ...]  # each in force from its time on
    shunts_metered: bool  # the Q readings include the buses' capacitors
    misfit: float | None  # None where the metering is too thin to check the model

    @property
    def is_refuted(self) -> bool:
        return self.misfit is not None and self.misfit > LARGEST_MISFIT

    @property
    def is_confirmed(self) -> bool:
        return self.misfit is not None and not self.is_refuted

    def metered(self, network: Network, channels: Channels) -> MeteredNetwork:
        return _meter_network(network, channels, self.shunts_metered)


def check_physics(physics: Physics, channels: Channels, values: np.ndarray) -> Physics:
    """With its misfit on healthy `values`, and the reading of the shunts that fits them better."""
    readings = (False, True) if any(bus.shunt_b_pu for bus in physics.reference.buses) else (False,)
    variants = [_meter_network(physics.reference, channels, metered) for metered in readings]
    if not variants[0].is_complete or channels.drivers == len(channels):
        return physics
    misfits = [variant.misfit(values) for variant in variants]
    metered = bool(misfits[-1][1] < misfits[0][1])
    return replace(physics, shunts_metered=metered, misfit=min(misfits[metered][0], 1.0))


def balanced(network: Network) -> Network:
    """Without the three-phase detail, which is large and of no use here."""
    return Network(network.buses, network.branches)


def stretches(samples: Samples, physics: Physics | None) -> Iterator[tuple[slice, Network | None]]:
    """The rows under each configuration."""
    if physics is None:
        yield slice(0, len(samples)), None
        return
    edges = [0, *(samples.count_before(time) for time, _ in physics.configurations[1:]), len(samples)]
    for (start, end), (_, network) in zip(pairwise(edges), physics.configurations, strict=True):
        if start < end:
            yield slice(start, end), network
