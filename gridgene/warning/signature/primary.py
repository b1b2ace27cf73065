"""The hypotheses that need a network model: defects of buses, generators, lines, breakers and capacitors."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from gridgene.faults import Defect
from gridgene.network.circuit import NodePair
from gridgene.network.model import Component, Kind
from gridgene.network.topology import other_end
from gridgene.phasors import PHASES
from gridgene.readings import Quantity
from gridgene.warning.signature.hypotheses import Harmless, Hypothesis, Sizes, modelled
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.residuals import Layout

POWER_SHARE = 0.01  # of the grid's load: the typical size of a defect that draws power
CONTACT_DROP_PU = 0.003  # typical, at the usual current
_MIN_LEAK = 0.1  # of a typical one, where every load is metered
_MIN_AT_BUS = 0.2  # of a typical defect of a bus or a generator
_UNMETERED_SWING = 0.3  # of the unmetered load. No smaller leak can be told from a change in that load.
_IDLE_SHARE = 1e-3  # of the largest current: a contact that carries less shows nothing
_NEAREST_METERS = 6
_FUSE = Sizes("kvar", typical=1, low=0.7, high=1.3, floor=0.5)  # as shares of one phase of the bank
_STUCK = Sizes("V", typical=1, serious=2)  # outside the band, as the control senses it
_TAP = Sizes("%", typical=1, low=-3, high=3, floor=1)
# The kVA that each defect of size 1 injects, and its weight against the others of its cause.
_AT_BUSES: dict[Kind, dict[Defect, tuple[complex, float]]] = {
    Kind.BUS: {Defect.LEAKAGE: (-1, 0.2), Defect.EXTRA_LOAD: (-complex(1, 0.4), 1)},
    Kind.GENERATOR: {Defect.OVER_EXCITATION: (1j, 1), Defect.UNDER_EXCITATION: (-1j, 1)},
}


class _Supplied(TypedDict):
    """The fields of a hypothesis that say who is fed through a bus."""

    meters: tuple[int, ...]
    customers: int | None
    is_primary: bool


@dataclass(frozen=True)
class _Conductor:
    index: int  # among `Physics.conductors`
    line: str
    phase: str
    base_volts: float
    far_bus: str


class PrimaryHypotheses:
    def __init__(self, layout: Layout, physics: Physics) -> None:
        self._layout = layout
        self._channels = layout.channels
        self._physics = physics
        self._network = physics.network
        self._circuit = physics.model.circuit
        self._one = int(layout.columns["one"][0])
        self._measurements = np.flatnonzero(~layout.channels.is_injection)
        self._columns = physics.jacobians.columns[self._measurements]
        self._typical_kw = POWER_SHARE * 1000 * physics.sensitivity.load_mw or 1.0

    def find(self, *, with_lines: bool) -> list[Hypothesis]:
        found = [*self._at_buses(), *self._fuses(), *self._regulators()]
        if with_lines:
            found += [*self._leaks(), *self._contacts()]
        return [hypothesis for hypothesis in found if hypothesis.shape.any()]

    def _shapes(self, cases: list[list[NodePair]], kva: np.ndarray) -> np.ndarray:
        """(cases, measurements) under powers that no meter records."""
        response = self._physics.sensitivity.to_power(cases, kva * 1000 * self._circuit.power_share)
        return self._physics.as_residuals(response.outputs[:, self._measurements], self._measurements)

    @cached_property
    def _meters_at(self) -> dict[str, list[tuple[int, str]]]:
        """Each bus's meters, with their phases. A customer is at its transformer's primary."""
        found = defaultdict(list)
        for index, meter in enumerate(self._channels.meters):
            if terminals := self._physics.model.terminals_of(meter):
                bus = self._network.buses[self._circuit.node_bus[max(terminals[0])]].name
                found[bus].append((index, self._circuit.phases_of(tuple(terminals))))
        return found

    @cached_property
    def _beyond(self) -> dict[tuple[str, str], tuple[int, tuple[int, ...]]]:
        """For each bus and phase, how many customers are fed through it, and the nearest meters that are."""
        tree = self._physics.tree
        found: dict[tuple[str, str], tuple[int, tuple[int, ...]]] = defaultdict(lambda: (0, ()))
        for bus in reversed(tree.order):
            for phase in PHASES:
                own = [index for index, phases in self._meters_at.get(bus, ()) if phase in phases]
                count, meters = found[bus, phase]
                count += sum(bool(self._channels.meters[index].transformer) for index in own)
                found[bus, phase] = count, meters = count, (*own, *meters)[:_NEAREST_METERS]
                if branch := tree.feeding.get(bus):
                    before = found[other_end(branch, bus), phase]
                    found[other_end(branch, bus), phase] = before[0] + count, (*before[1], *meters)
        return found

    def _supplied(self, bus: str, phase: str) -> _Supplied:
        counts, meters = zip(*(self._beyond[bus, letter] for letter in phase or PHASES), strict=True)
        has_customers = bool(self._channels.by_transformer)
        return {
            "meters": tuple(dict.fromkeys(meter for own in meters for meter in own))[:_NEAREST_METERS],
            "customers": sum(counts) if has_customers else None,
            "is_primary": True,
        }

    def _at_buses(self) -> Iterator[Hypothesis]:
        """Where a bus's power is metered the change shows there, and the model accounts for the rest."""
        channels = self._channels
        cases: list[tuple[Component, str, np.ndarray, Defect, tuple[complex, float]]] = []
        for component, location in self._network.locations.items():
            bus = location.buses[0]
            meters = [index for index, _ in self._meters_at.get(bus, ())]
            metered = channels.among(meters, channels.is_injection & channels.is_judged)
            # On a three-phase feeder, power drawn at an unmetered bus is a line's leakage.
            if len(metered) or component.kind is Kind.GENERATOR or not self._network.three_phase:
                cases += [
                    (component, bus, metered, *defect) for defect in _AT_BUSES.get(component.kind, {}).items()
                ]
        terminals = [self._physics.model.terminals_at(bus) for _, bus, *_ in cases]
        powers = np.array([power for *_, (power, _) in cases], complex)
        for (component, bus, metered, defect, (power, weight)), shape in zip(
            cases, self._shapes(terminals, powers), strict=True
        ):
            is_active = channels.of(Quantity.P_MW)[metered]
            recorded = (
                np.where(
                    is_active, power.real / max(is_active.sum(), 1), power.imag / max((~is_active).sum(), 1)
                )
                / 1000
            )
            if bus == self._network.buses[0].name:
                shape = self._at_source(shape)
            unexplained = shape - self._physics.jacobian(self._measurements, metered) @ recorded
            yield modelled(
                defect,
                component,
                "",
                channels=np.r_[metered, self._measurements],
                shape=np.r_[recorded, unexplained],
                driver=self._one,
                sizes=Sizes(
                    "kvar" if power.imag and not power.real else "kW",
                    self._typical_kw,
                    floor=_MIN_AT_BUS * self._typical_kw,
                    serious=5 * self._typical_kw,
                ),
                weight=weight,
                **self._supplied(bus, ""),
            )

    def _at_source(self, shape: np.ndarray) -> np.ndarray:
        """The source holds its voltage, so only its own power changes."""
        return shape * self._channels.is_flow[self._measurements]

    @cached_property
    def _live_conductors(self) -> list[_Conductor]:
        lines = self._circuit.lines
        solver = self._physics.model.solver
        found = []
        for index, conductor in enumerate(self._physics.conductors.tolist()):
            line, phase = divmod(conductor, lines.nodes.shape[2])
            node = lines.nodes[line, 1, phase]
            name = lines.names[line]
            if solver.closed[line] and solver.energised[node] and name in self._physics.tree.branches:
                letter = PHASES[phase] if self._network.three_phase else ""
                far_bus = self._physics.tree.ends(name)[1]
                found.append(_Conductor(index, name, letter, float(solver.base_voltage[node]), far_bus))
        return found

    def _leaks(self) -> Iterator[Hypothesis]:
        conductors = [
            one for one in self._live_conductors if not self._physics.tree.branches[one.line].is_switch
        ]
        least = _MIN_LEAK + _UNMETERED_SWING * self._physics.sensitivity.unmetered_share / POWER_SHARE
        for conductor in conductors:
            kw = conductor.base_volts / 1000 if self._network.three_phase else 1.0  # for a size of 1
            typical = self._typical_kw / kw / (3 if conductor.phase else 1)
            yield modelled(
                Defect.LEAKAGE,
                Component(Kind.LINE, conductor.line),
                conductor.phase,
                is_phased=bool(conductor.phase),
                channels=self._measurements,
                shape=kw * self._physics.jacobians.to_leaks[conductor.index][self._columns],
                driver=self._one,
                sizes=Sizes(
                    "A" if conductor.phase else "kW", typical, floor=least * typical, serious=2 * typical
                ),
                **self._supplied(conductor.far_bus, conductor.phase),
            )

    def _contacts(self) -> Iterator[Hypothesis]:
        """A branch's bad contact is its breaker's, if it has one. Its size is its usual drop."""
        physics = self._physics
        usual_amps = physics.usual_amps
        idle_amps = _IDLE_SHARE * usual_amps.max(initial=0)
        for conductor in (one for one in self._live_conductors if usual_amps[one.index] > idle_amps):
            breaker = physics.tree.branches[conductor.line].breaker
            typical = CONTACT_DROP_PU * conductor.base_volts
            yield modelled(
                Defect.BAD_CONTACT,
                Component(Kind.BREAKER, breaker) if breaker else Component(Kind.LINE, conductor.line),
                conductor.phase,
                branch=conductor.line,
                is_phased=bool(conductor.phase),
                channels=self._measurements,
                shape=physics.jacobians.to_contacts[conductor.index][self._columns],
                driver=int(self._layout.columns["currents"][conductor.index]),
                driver_scale=1 / usual_amps[conductor.index],
                sizes=Sizes("V", typical, floor=0.05 * typical, serious=2 * typical),
                weight=1 if breaker or self._network.three_phase else 0.2,
                **self._supplied(conductor.far_bus, conductor.phase),
            )

    def _fuses(self) -> Iterator[Hypothesis]:
        """A bank loses one of its phases."""
        units = [(bank, unit) for bank in self._circuit.capacitors for unit in bank.units]
        shapes = self._shapes([[unit] for _, unit in units], np.full(len(units), -1j))
        for (bank, unit), shape in zip(units, shapes, strict=True):
            sizes = (_FUSE.typical, _FUSE.low, _FUSE.high, _FUSE.floor)
            yield modelled(
                Defect.BLOWN_FUSE,
                Component(Kind.CAPACITOR, bank.name),
                self._circuit.phases_of(unit),
                is_phased=True,
                channels=self._measurements,
                shape=shape,
                driver=self._one,
                sizes=Sizes(_FUSE.unit, *(bank.kvar * share for share in sizes)),
                is_primary=True,
            )

    def _regulators(self) -> Iterator[Hypothesis]:
        shapes = self._physics.tap_effects[:, self._measurements] / 100
        for regulator, shape in zip(self._circuit.regulators, shapes, strict=True):
            name = f"tap {regulator.name}"
            yield Hypothesis(
                Harmless.TAP_CHANGE, name, self._measurements, shape, self._one, _TAP, is_primary=True
            )
            yield modelled(
                Defect.STUCK_REGULATOR,
                Component(Kind.REGULATOR, regulator.name),
                self._circuit.phases_of(regulator.output.nodes).replace("ABC", ""),
                channels=self._measurements,
                shape=shape * 100 / regulator.control.set_volts,
                driver=self._one,
                sizes=_STUCK,
            )
