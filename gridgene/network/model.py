"""The one description of a grid, which warning, diagnosis and simulation share."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

BASE_MVA = 100.0


class Kind(StrEnum):
    BUS = "bus"
    GENERATOR = "generator"
    LINE = "line"
    BREAKER = "breaker"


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
class Meter:
    """What reports readings. A bus may have several; by default it has one, named after it."""

    name: str
    bus: str
    phase: str = ""
    ratio: float = 1.0


@dataclass(frozen=True)
class Network:
    """The first bus is the source."""

    buses: tuple[Bus, ...]
    branches: tuple[Branch, ...]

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
