"""A network with what it supplies and generates, which a simulation needs and a `Network` does not hold."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import BASE_MVA, Network
from gridgene.network.powerflow import PowerFlow

_PEAK_DROP_PU = 0.05  # what planners usually allow along a feeder
_REACTIVE_SHARE = 0.4  # a power factor of 0.93
_GENERATION_SHARE = 0.25  # of the peak load


class Drive(StrEnum):
    """What a generator's output follows."""

    WIND = "wind"
    SUN = "sun"
    DEMAND = "demand"


@dataclass(frozen=True)
class Load:
    """At the year's peak."""

    bus: str
    p_mw: float
    q_mvar: float


@dataclass(frozen=True)
class Plant:
    """The generator at `bus`, at full output."""

    bus: str
    drive: Drive
    p_mw: float
    q_mvar: float = 0.0


@dataclass(frozen=True)
class Case:
    network: Network
    loads: tuple[Load, ...]
    plants: tuple[Plant, ...] = ()
    source_pu: float = 1.0

    @property
    def peak_mw(self) -> float:
        return sum(abs(load.p_mw) for load in self.loads)

    @property
    def peak_injections_pu(self) -> np.ndarray:
        """(buses,) complex, with every load at its peak and no generation."""
        injections = np.zeros(len(self.network.buses), complex)
        for load in self.loads:
            injections[self.network.bus_index[load.bus]] -= complex(load.p_mw, load.q_mvar) / BASE_MVA
        return injections


def assume_case(network: Network) -> Case:
    """Loads of mixed sizes that drop the voltage by 5% at the peak, and sun and wind for the generators."""
    flow = PowerFlow(network)
    fed = [bus for bus, live in zip(network.buses[1:], flow.energised[1:], strict=True) if live]
    if not fed:
        raise InputError("no closed branch leaves the source, which is the network's first bus")
    loaded = [bus.name for bus in fed if bus.has_load] or [bus.name for bus in fed]
    sizes = np.random.default_rng(0).lognormal(0, 0.5, len(loaded))

    def loads(scale: float) -> tuple[Load, ...]:
        pairs = zip(loaded, (scale * sizes).tolist(), strict=True)
        return tuple(Load(bus, size, _REACTIVE_SHARE * size) for bus, size in pairs)

    drop_pu = abs(flow.respond(Case(network, loads(1)).peak_injections_pu.conj()[:, None])).max()
    scale = float(_PEAK_DROP_PU / drop_pu)
    sites = [bus.name for bus in fed if bus.generator]
    rating_mw = _GENERATION_SHARE * scale * float(sizes.sum()) / max(len(sites), 2)
    drives = Drive.WIND, Drive.SUN
    plants = tuple(Plant(bus, drives[place % 2], rating_mw) for place, bus in enumerate(sites))
    return Case(network, loads(scale), plants, source_pu=1.02)
