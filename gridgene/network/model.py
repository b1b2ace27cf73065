"""The one description of a grid, which warning, diagnosis and simulation share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from gridgene.errors import InputError
from gridgene.network.circuit import Circuit
from gridgene.readings import Meter

BASE_MVA = 100.0


class Kind(StrEnum):
    BUS = "bus"
    GENERATOR = "generator"
    LINE = "line"
    BREAKER = "breaker"
    TRANSFORMER = "transformer"
    SERVICE = "service"  # a customer's connection, named as its meter
    REGULATOR = "regulator"  # each single-phase unit is one, named as its transformer
    CAPACITOR = "capacitor"


@dataclass(frozen=True, order=True)
class Component:
    """Something that can fail."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Bus:
    name: str
    base_kv: float
    generator: str = ""
    has_load: bool = True
    shunt_b_pu: float = 0.0
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Branch:
    """A line, transformer or switch. Impedances are positive-sequence, per unit on `BASE_MVA`."""

    name: str
    from_bus: str
    to_bus: str
    r_pu: float
    x_pu: float
    b_pu: float = 0.0
    tap: float = 1.0
    is_transformer: bool = False
    breaker: str = ""
    length_km: float | None = None
    is_switch: bool = False
    closed: bool = True


@dataclass(frozen=True)
class Device:
    """What clears a fault beyond its branch. `kind` is breaker, relay, recloser or fuse."""

    kind: str
    name: str
    branch: str


@dataclass(frozen=True)
class Network:
    """The first bus is the source. `circuit` is the three-phase detail, which only a feeder model gives."""

    buses: tuple[Bus, ...]
    branches: tuple[Branch, ...]
    devices: tuple[Device, ...] = ()
    circuit: Circuit | None = field(default=None, repr=False, compare=False)

    def switched(self, states: Mapping[str, bool]) -> "Network":
        """This network with the named branches closed (true) or open. Letter case does not matter."""
        wanted = {name.lower(): closed for name, closed in states.items()}
        known = {branch.name.lower() for branch in self.branches}
        if self.circuit:
            known &= {name.lower() for name in self.circuit.lines.names}
        for name in states:
            if name.lower() not in known:
                raise InputError(f"the network has no switch or line named {name!r}")
        branches = (replace(b, closed=wanted.get(b.name.lower(), b.closed)) for b in self.branches)
        return replace(self, branches=tuple(branches))

    def with_short_circuit(self, mva: float, x_over_r: float = 10.0) -> "Network":
        """This network with a three-phase short-circuit level of `mva` at its first bus.

        The source keeps the model's ratio of zero- to positive-sequence impedance.
        """
        if self.circuit is None or not 0 < mva < 1e7:
            cause = "a short-circuit level is a positive number of MVA, and needs an OpenDSS model"
            raise InputError(cause, field="short_circuit_mva")
        impedance = self.circuit.sources.impedance.copy()
        wanted = self.buses[0].base_kv ** 2 / mva * complex(1, x_over_r) / abs(complex(1, x_over_r))
        positive, zero = impedance[0, 0, 0] - impedance[0, 0, 1], impedance[0, 0].sum()
        impedance[0] = wanted * (np.eye(3) + (abs(zero / positive) - 1) / 3)
        sources = replace(self.circuit.sources, impedance=impedance)
        return replace(self, circuit=replace(self.circuit, sources=sources))

    @cached_property
    def bus_index(self) -> dict[str, int]:
        return {bus.name: index for index, bus in enumerate(self.buses)}

    @cached_property
    def component_buses(self) -> dict[Component, tuple[str, ...]]:
        """Every component, with the one or two buses that it stands at."""
        places: dict[Component, tuple[str, ...]] = {}
        for bus in self.buses:
            places[Component(Kind.BUS, bus.name)] = (bus.name,)
            if bus.generator:
                places[Component(Kind.GENERATOR, bus.generator)] = (bus.name,)
        for branch in self.branches:
            places[Component(Kind.LINE, branch.name)] = (branch.from_bus, branch.to_bus)
            if branch.breaker:
                places[Component(Kind.BREAKER, branch.breaker)] = (branch.from_bus, branch.to_bus)
        return places

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(self.component_buses)

    @property
    def default_meters(self) -> tuple[Meter, ...]:
        return tuple(Meter(bus.name, bus.name) for bus in self.buses)
