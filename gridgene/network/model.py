"""The one description of a grid, which warning, diagnosis and simulation share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress

import numpy as np

from gridgene.archive import stored_as
from gridgene.errors import InputError
from gridgene.network.circuit import Circuit, Winding
from gridgene.phasors import PHASES
from gridgene.readings import Meter

BASE_MVA = 100.0
"""Of the per-unit values in buses and branches."""
PRIMARY_KV = 1.0
"""Between phases. Below it, a bus is on a secondary and serves customers."""


class Kind(StrEnum):
    BUS = "bus"
    GENERATOR = "generator"
    LINE = "line"
    BREAKER = "breaker"
    TRANSFORMER = "transformer"
    SERVICE = "service"  # a customer's connection, named as its meter
    REGULATOR = "regulator"  # each single-phase unit is one, named as its transformer
    CAPACITOR = "capacitor"


TRANSFORMER_KINDS = (Kind.TRANSFORMER, Kind.REGULATOR, Kind.LINE)
"""What a transformer may be called."""
_SAME_VOLTAGE = 0.25  # A regulator's windings differ by less than this share.


@dataclass(frozen=True, order=True)
class Component:
    """Something that can fail."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Location:
    """Where a component stands."""

    buses: tuple[str, ...]  # one, or its two ends
    phases: str  # such as "AC"; a transformer's are those of its primary; empty if not known


class Drive(StrEnum):
    """What a generator's output follows."""

    WIND = "wind"
    SUN = "sun"
    DEMAND = "demand"


@dataclass(frozen=True)
class Peak:
    """A bus's load at the year's peak, and its generator at full output. Only simulation needs them."""

    load_mw: float = 0.0
    load_mvar: float = 0.0
    output_mw: float = 0.0
    output_mvar: float = 0.0
    drive: Drive | None = None


@dataclass(frozen=True)
class Bus:
    name: str
    base_kv: float
    generator: str = ""
    has_load: bool = True
    shunt_b_pu: float = 0.0
    x: float | None = None
    y: float | None = None
    peak: Peak = field(default=Peak(), compare=False)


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
    """The first bus is the source. `three_phase` is a feeder model's circuit; tables give none."""

    buses: tuple[Bus, ...]
    branches: tuple[Branch, ...]
    devices: tuple[Device, ...] = ()
    three_phase: Circuit | None = field(
        default=None, repr=False, compare=False, metadata=stored_as("circuit")
    )
    source_pu: float = field(default=1.0, compare=False)  # of a network that has only tables
    notes: tuple[str, ...] = field(default=(), compare=False)  # what its import left out or assumed
    mrids: tuple[tuple[Component, str], ...] = field(default=(), repr=False, compare=False)  # from CIM

    @cached_property
    def circuit(self) -> Circuit:
        """The feeder model's circuit, or else the tables as a circuit of one conductor."""
        from gridgene.network.balanced import balanced_circuit

        return self.three_phase or balanced_circuit(self)

    @property
    def switchable(self) -> tuple[str, ...]:
        """The names of the branches that can be opened and closed."""
        lines = set(self.circuit.lines.names)
        return tuple(branch.name for branch in self.branches if branch.name in lines)

    @property
    def open_branches(self) -> list[str]:
        """Those that are open, on all phases or on some."""
        partly = self.three_phase.lines.partly_open if self.three_phase else ()
        return [branch.name for branch in self.branches if not branch.closed or branch.name in partly]

    def switched(self, states: Mapping[str, bool]) -> "Network":
        """This network with the named branches closed (true) or open. Letter case does not matter."""
        wanted = {name.lower(): closed for name, closed in states.items()}
        known = {name.lower() for name in self.switchable}
        for name in states:
            if name.lower() not in known:
                raise InputError(f"the network has no switch or line named {name!r}")
        branches = (replace(b, closed=wanted.get(b.name.lower(), b.closed)) for b in self.branches)
        return replace(self, branches=tuple(branches))

    @property
    def branches_by_device(self) -> dict[str, str]:
        """The branch that each name of a device, of a breaker or of a branch stands for."""
        branches = {branch.name: branch.name for branch in self.branches}
        branches |= {branch.breaker: branch.name for branch in self.branches if branch.breaker}
        return branches | {device.name: device.branch for device in self.devices}

    def with_devices(self, listed: tuple[Device, ...]) -> "Network":
        """With the devices of a utility's list. Each replaces the model's own of its name or its branch."""
        if not listed:
            return self
        branches = {branch.name for branch in self.branches}
        added = [device for device in listed if device.branch in branches]
        names = {device.name.lower() for device in added}
        protected = {device.branch for device in added}
        kept = (one for one in self.devices if one.name.lower() not in names and one.branch not in protected)
        return replace(self, devices=(*kept, *added))

    def with_short_circuit(self, mva: float, x_over_r: float = 10.0) -> "Network":
        """This network with a three-phase short-circuit level of `mva` at its first bus.

        The source keeps the model's ratio of zero- to positive-sequence impedance.
        """
        if self.three_phase is None or not 0 < mva < 1e7:
            cause = "a short-circuit level is a positive number of MVA, and needs a three-phase model"
            raise InputError(cause, field="short_circuit_mva")
        impedance = self.circuit.sources.impedance.copy()
        wanted = self.buses[0].base_kv ** 2 / mva * complex(1, x_over_r) / abs(complex(1, x_over_r))
        positive = impedance[0, 0, 0] - impedance[0, 0, 1]
        zero = impedance[0, 0].sum()
        impedance[0] = wanted * (np.eye(3) + (abs(zero / positive) - 1) / 3)
        sources = replace(self.circuit.sources, impedance=impedance)
        return replace(self, three_phase=replace(self.circuit, sources=sources))

    @cached_property
    def bus_index(self) -> dict[str, int]:
        return {bus.name: index for index, bus in enumerate(self.buses)}

    @cached_property
    def locations(self) -> dict[Component, Location]:
        """Every component, with where it stands. In tables every branch is a line, even a transformer."""
        circuit = self.three_phase
        bus_phases, line_phases = self._phases()
        found: dict[Component, Location] = {}
        for bus in self.buses:
            location = Location((bus.name,), bus_phases.get(bus.name, PHASES))
            found[Component(Kind.BUS, bus.name)] = location
            if bus.generator:
                found[Component(Kind.GENERATOR, bus.generator)] = location
        for branch in self.branches:
            phases = line_phases.get(branch.name) or bus_phases.get(branch.to_bus, PHASES)
            location = Location((branch.from_bus, branch.to_bus), phases)
            if not (branch.is_transformer and circuit and circuit.transformers):
                found[Component(Kind.LINE, branch.name)] = location
            if branch.breaker:
                found[Component(Kind.BREAKER, branch.breaker)] = location
        return found | self._apparatus()

    def _phases(self) -> tuple[dict[str, str], dict[str, str]]:
        """Of each bus and of each line, if the model says."""
        if not (circuit := self.three_phase):
            return {}, {}
        at_bus = np.zeros((len(self.buses), len(PHASES)), bool)
        (nodes,) = np.nonzero(circuit.node_phase < len(PHASES))
        at_bus[circuit.node_bus[nodes], circuit.node_phase[nodes]] = True
        lines = zip(circuit.lines.names, circuit.lines.nodes[:, 0].tolist(), strict=True)
        return (
            {
                bus.name: "".join(compress(PHASES, own))
                for bus, own in zip(self.buses, at_bus.tolist(), strict=True)
            },
            {name: circuit.phases_of(own) for name, own in lines},
        )

    def _apparatus(self) -> dict[Component, Location]:
        """A transformer with a tap changer is a regulator, and a transformer too if it steps the voltage."""
        if not (circuit := self.three_phase):
            return {}

        def between(first: Winding, second: Winding) -> Location:
            buses = (self.buses[circuit.node_bus[winding.nodes[0]]].name for winding in (first, second))
            return Location(tuple(buses), circuit.phases_of(first.nodes))

        found = {Component(Kind.TRANSFORMER, t.name): between(*t.windings[:2]) for t in circuit.transformers}
        for regulator in circuit.regulators:
            found[Component(Kind.REGULATOR, regulator.name)] = between(regulator.input, regulator.output)
            if abs(regulator.output.rated_volts / regulator.input.rated_volts - 1) < _SAME_VOLTAGE:
                del found[Component(Kind.TRANSFORMER, regulator.name)]
        for bank in circuit.capacitors:
            bus = self.buses[circuit.node_bus[max(bank.units[0])]].name
            found[Component(Kind.CAPACITOR, bank.name)] = Location((bus,), circuit.phases_of(bank.units))
        return found

    @cached_property
    def component_buses(self) -> dict[Component, tuple[str, ...]]:
        """Every component, with the one or two buses that it stands at."""
        return {component: location.buses for component, location in self.locations.items()}

    def resolve(self, component: Component) -> Component | None:
        """The network's own name for a component, or None if it has no such thing.

        Logs call a transformer or a regulator by either word, or a line, which it is in a network of tables.
        """
        if component in self.locations:
            return component
        if component.kind not in TRANSFORMER_KINDS or component.name not in self._transformer_names:
            return None
        choices = (Component(kind, component.name) for kind in TRANSFORMER_KINDS)
        return next((choice for choice in choices if choice in self.locations), None)

    def buses_of(self, component: Component) -> tuple[str, ...]:
        """Where a component stands, by any name that `resolve` takes. Empty if it is not in the network."""
        resolved = self.resolve(component)
        return self.locations[resolved].buses if resolved else ()

    @cached_property
    def _transformer_names(self) -> set[str]:
        if self.three_phase and self.three_phase.transformers:
            return {transformer.name for transformer in self.three_phase.transformers}
        return {branch.name for branch in self.branches}  # Tables need not mark their transformers.

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(self.component_buses)

    @property
    def default_meters(self) -> tuple[Meter, ...]:
        return tuple(Meter(bus.name, bus.name) for bus in self.buses)
