"""A network with what it supplies and generates, which a simulation needs and a `Network` does not hold."""

from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import cycle

import numpy as np

from gridgene.errors import InputError
from gridgene.network.circuit import Circuit
from gridgene.network.model import BASE_MVA, Bus, Network
from gridgene.network.powerflow import PowerFlow

_SOURCE_PU = 1.02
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
    """A feeder model's own loads and ratings, or plausible ones. Generators are wind and sun by turns."""
    flow = PowerFlow(network)
    fed = [bus for bus, live in zip(network.buses[1:], flow.energised[1:], strict=True) if live]
    if not fed:
        raise InputError("no closed branch leaves the source, which is the network's first bus")
    loads, ratings_mw, source_pu = (
        _modelled(network, network.circuit) if network.three_phase else ((), {}, _SOURCE_PU)
    )
    case = Case(network, loads or _plausible_loads(network, fed, flow), source_pu=source_pu)
    sites = [bus.name for bus in fed if bus.generator]
    usual_mw = _GENERATION_SHARE * case.peak_mw / max(len(sites), 2)
    drives = zip(sites, cycle((Drive.WIND, Drive.SUN)))
    return replace(
        case, plants=tuple(Plant(bus, drive, ratings_mw.get(bus, usual_mw)) for bus, drive in drives)
    )


def _modelled(network: Network, circuit: Circuit) -> tuple[tuple[Load, ...], dict[str, float], float]:
    """Loads, generators' ratings and the source's voltage, with each bus's phases taken together."""
    drawn_mva = np.zeros((len(network.buses), 2), complex)
    np.add.at(
        drawn_mva, (circuit.load_bus, (circuit.loads.generator >= 0).astype(int)), circuit.loads.power / 1e6
    )
    powers = dict(zip(network.bus_index, drawn_mva.tolist(), strict=True))
    loads = tuple(Load(bus, load.real, load.imag) for bus, (load, _) in powers.items() if load)
    ratings_mw = {bus: -plant.real for bus, (_, plant) in powers.items() if plant}
    source_kv = float(abs(circuit.sources.voltage[0]).max()) * 3**0.5 / 1000
    return loads, ratings_mw, source_kv / network.buses[0].base_kv


def _plausible_loads(network: Network, fed: list[Bus], flow: PowerFlow) -> tuple[Load, ...]:
    """Of mixed sizes, and together as much as drops the voltage by `_PEAK_DROP_PU`."""
    loaded = [bus.name for bus in fed if bus.has_load] or [bus.name for bus in fed]
    sizes = np.random.default_rng(0).lognormal(0, 0.5, len(loaded))

    def loads(scale: float) -> tuple[Load, ...]:
        pairs = zip(loaded, (scale * sizes).tolist(), strict=True)
        return tuple(Load(bus, size, _REACTIVE_SHARE * size) for bus, size in pairs)

    drop_pu = abs(flow.respond(Case(network, loads(1)).peak_injections_pu.conj()[:, None])).max()
    return loads(_PEAK_DROP_PU / drop_pu)
