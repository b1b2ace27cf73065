"""Faults, and the events that look like them, as meters would see them on a network model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.names import Names
from gridgene.network.circuit import EARTH
from gridgene.network.model import Network
from gridgene.network.solver import Operation, Shunts, Solver, circuit_of, end_shares
from gridgene.phasors import BALANCED, PHASES, Measurements
from gridgene.progress import Progress, silent
from gridgene.readings import Meter
from gridgene.simulation.deviations import (
    WIDE,
    Spread,
    about_one,
    draw_operation,
    log_uniform,
    measure,
    measure_currents,
    vary_network,
)
from gridgene.simulation.faults import FAULTED, GROUNDED, fault_admittance, find_sections
from gridgene.simulation.probes import ABSENT, Probes

RESISTANCE_OHM = (0.01, 50.0)
MAX_BUSES = 20_000  # Preparing to locate faults takes time in proportion to the sections times the buses.
_EVENTS_PER_VARIANT = 25
_MAX_VARIANTS = 80


class Cause(IntEnum):
    FAULT = 0
    UPSTREAM_FAULT = 1
    LOAD_STEP = 2
    LOCAL_LOAD_STEP = 3
    MOTOR_START = 4
    CAPACITOR = 5
    GENERATOR_TRIP = 6
    SOURCE_STEP = 7
    BLOCK_LOAD = 8


HARMLESS = tuple(cause for cause in Cause if cause > Cause.UPSTREAM_FAULT)


@dataclass(frozen=True)
class _Switched:
    max_share: float  # of the feeder's load on each phase
    max_pu: float  # that planners let it move the voltage
    power_factor: tuple[float, float]
    signs: tuple[int, ...]  # −1 takes such a load off, or puts a capacitor on
    balanced_share: float  # of those on three-phase lines have three phases
    one_phase_size: float


_SWITCHED = {
    Cause.MOTOR_START: _Switched(0.6, 0.15, (0.15, 0.45), (1,), 1.0, 0.2),
    Cause.CAPACITOR: _Switched(0.4, 0.06, (0.0, 0.01), (1, -1), 0.9, 0.3),
    Cause.BLOCK_LOAD: _Switched(0.4, 0.08, (0.8, 0.96), (1, -1), 0.4, 1.0),
}


@dataclass(frozen=True, eq=False)
class Plan:
    """What happens in each event. Section, position and resistance are a fault's; a motor has a place too."""

    cause: np.ndarray
    types: np.ndarray  # index into `TYPES`
    section: np.ndarray  # index into `Feeder.sections`
    position: np.ndarray
    resistance_ohm: np.ndarray  # of each leg to earth or to the star point, or between two phases

    def __len__(self) -> int:
        return len(self.cause)

    def __getitem__(self, events: slice | np.ndarray) -> "Plan":
        return Plan(*(getattr(self, part.name)[events] for part in fields(self)))


@dataclass(frozen=True, eq=False)
class Events:
    """Per-unit phasors, (events, meters, 3), with NaN for a phase that a meter lacks."""

    meters: tuple[str, ...]
    before: np.ndarray
    during: np.ndarray
    plan: Plan
    currents: np.ndarray | None = None  # (events, meters, 2, 3) amperes before and during, if any has a line

    def measurements(self, event: int, name: str = "") -> Measurements:
        currents = None if self.currents is None else self.currents[event]
        return Measurements(self.meters, self.before[event], self.during[event], name=name, currents=currents)


def _on_buses(network: Network, meters: Sequence[Meter | str]) -> tuple[Meter, ...]:
    """A plain name is a meter at the bus of that name. Buses come back as the network spells them."""
    buses = Names(network.bus_index, "bus")
    placed = {}
    for given in meters:
        meter = Meter(given, given) if isinstance(given, str) else given
        if (bus := buses.find(meter.bus)) is None:
            raise InputError(buses.unknown(meter.bus), field="meters")
        name = bus if isinstance(given, str) else meter.name
        placed[name] = replace(meter, name=name, bus=bus)
    if not placed:
        raise InputError("name at least one meter", field="meters")
    return tuple(placed.values())


class Feeder:
    """A network with its meters, ready to simulate."""

    def __init__(self, network: Network, meters: Sequence[Meter | str]) -> None:
        if len(network.buses) > MAX_BUSES:
            raise InputError(
                f"faults are simulated and located on at most {MAX_BUSES:,} buses, and this model has "
                f"{len(network.buses):,}; leave out its secondaries, or split it by feeder"
            )
        self.network = network
        self.circuit = circuit_of(network)
        self.meters = _on_buses(network, meters)
        self.solver = Solver(network)
        self.sections = find_sections(network, self.solver)
        (usable,) = np.nonzero((self.circuit.node_phase < 3) & self.solver.energised[:-1])
        by_bus = np.full((len(network.buses), 3), EARTH)
        by_bus[self.circuit.node_bus[usable], self.circuit.node_phase[usable]] = usable
        wanted = [[phase in (meter.phase.upper() or PHASES) for phase in PHASES] for meter in self.meters]
        self.nodes = np.where(wanted, by_bus[[network.bus_index[meter.bus] for meter in self.meters]], EARTH)
        if (self.nodes == EARTH).all():
            raise InputError("no meter is on an energised phase; check the switches", field="meters")
        self.probes = Probes(network, self.meters, self.nodes)

    def plan(
        self,
        random: np.random.Generator,
        *,
        faults: int,
        harmless: int = 0,
        upstream: int = 0,
        resistance_ohm: tuple[float, float] = RESISTANCE_OHM,
    ) -> Plan:
        """Every type is as likely as another, and then every section that has its phases."""
        permits = self.sections.permits
        count = faults + harmless + upstream
        causes = [c for c in HARMLESS if c != Cause.GENERATOR_TRIP or self.circuit.generators]
        cause = np.concatenate(
            [
                np.repeat([Cause.FAULT, Cause.UPSTREAM_FAULT], [faults, upstream]),
                random.choice(causes, harmless),
            ]
        )
        types = random.choice(np.flatnonzero(permits.any(axis=0)), count) * (cause <= Cause.UPSTREAM_FAULT)
        section = random.integers(len(permits), size=count)
        for kind in np.unique(types[types > 0]):
            section[types == kind] = random.choice(np.flatnonzero(permits[:, kind]), (types == kind).sum())
        plan = Plan(cause, types, section, random.random(count), log_uniform(random, resistance_ohm, count))
        return plan[random.permutation(count)]

    def simulate(
        self,
        plan: Plan,
        random: np.random.Generator,
        spread: Spread = WIDE,
        generators_on: Sequence[bool] | None = None,
        progress: Progress = silent,
    ) -> Events:
        """`generators_on` follows the circuit's generators; without it each event draws its own."""
        readings = np.full((2, len(plan), self.probes.count + 1), np.nan, complex)  # `ABSENT` is the last.
        variants = min(-(-len(plan) // _EVENTS_PER_VARIANT), _MAX_VARIANTS)
        on = None if generators_on is None else np.array(generators_on, bool)
        for variant in range(variants):
            progress(variant / variants, "Simulating events")
            events = slice(variant, None, variants)
            solver = Solver(vary_network(self.network, spread, random))
            part = plan[events]
            operation = draw_operation(self.circuit, len(part), spread, random, on)
            changed = self._change(operation, part, random)
            shunts = self._shunts(part, spread, random)
            readings[0, events, :-1] = self._read(solver, operation, None)
            readings[1, events, :-1] = self._read(solver, changed, shunts)
        volts = readings[..., self.probes.voltage] / self.solver.base_voltage[self.nodes]
        before, during, drifts = measure(volts[0], volts[1], spread, random)
        currents = None
        if (self.probes.current != ABSENT).any():
            currents = measure_currents(readings[..., self.probes.current], drifts, spread, random)
        return Events(tuple(meter.name for meter in self.meters), before, during, plan, currents)

    def _read(self, solver: Solver, operation: Operation, shunts: Shunts | None) -> np.ndarray:
        """(events, probes) in volts and amperes."""
        matrix = self.probes.matrix(solver)
        nodes = np.unique(matrix.indices)
        solution = solver.solve(operation, shunts, nodes)
        readings = solution.voltages @ matrix[:, nodes].T
        if shunts:
            drawn = solution.shunt_currents[:, None] @ end_shares(shunts.position)
            readings += (drawn @ self.probes.through(shunts.line))[:, 0]
        return readings

    def _change(self, operation: Operation, plan: Plan, random: np.random.Generator) -> Operation:
        loads = self.circuit.loads
        events = len(plan)
        cause = plan.cause[:, None]
        is_load = loads.generator < 0
        scale = np.where((cause == Cause.LOAD_STEP) & is_load, about_one(random, 0.4, (events, 1)), 1)
        if len(is_load):
            bus = self.circuit.load_bus
            local = (cause == Cause.LOCAL_LOAD_STEP) & is_load & (bus == random.choice(bus, (events, 1)))
            scale = np.where(local, random.uniform(0, 2.5, (events, 1)), scale)
        tripped = random.random((events, len(self.circuit.generators) + 1)) < 0.7
        scale = np.where((cause == Cause.GENERATOR_TRIP) & ~is_load & tripped[:, loads.generator], 0, scale)
        step = about_one(random, 0.06, (events, 1)) * about_one(random, 0.001, (events, 3))
        source = np.where(cause == Cause.SOURCE_STEP, step, 1)
        source = np.where(cause == Cause.UPSTREAM_FAULT, _upstream_sags(plan.types, random), source)
        return Operation(operation.loads * scale, operation.impedance_share, operation.source * source)

    def _shunts(self, plan: Plan, spread: Spread, random: np.random.Generator) -> Shunts:
        events = len(plan)
        phases = FAULTED[plan.types].sum(axis=1)
        grounded = GROUNDED[plan.types]
        resistance = plan.resistance_ohm
        legs = np.where((phases == 2) & ~grounded, resistance / 2, resistance)
        # Where the earth path has resistance of its own, it takes a share of the whole from the legs.
        shared = grounded & (phases == 2) & (random.random(events) < spread.earth_resistance_share)
        share = shared * random.uniform(0, 0.95, events)
        earthed = grounded | ((phases == 3) & (random.random(events) < 0.5) & (spread.fault_legs > 0))
        uneven = about_one(random, spread.fault_legs, (events, 3)) ** (random.random((events, 1)) < 0.5)
        admittance = fault_admittance(
            plan.types * (plan.cause == Cause.FAULT),
            np.maximum(legs * (1 - share), 1e-6)[:, None] * uneven,
            np.where(earthed, legs * share / 2, np.inf),
        )
        line = self.sections.line[plan.section]
        return Shunts(line, plan.position, admittance + self._switched(plan, line, random))

    def _switched(self, plan: Plan, line: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Motors, capacitors and blocks of load, sized by the feeder's load, within what the place bears."""
        admittance = np.zeros((len(plan), 3, 3), complex)
        load_va = abs(self.circuit.loads.power[self.circuit.loads.generator < 0].sum()) or 1e6
        for cause, kind in _SWITCHED.items():
            (events,) = np.nonzero(plan.cause == cause)
            nodes = self.circuit.lines.nodes[line[events], 1, :3]
            count = len(events)
            draws = random.random((count, 3)) * (nodes != EARTH)
            one = nodes[np.arange(count), draws.argmax(axis=1)]
            balanced = draws.all(axis=1) & (random.random(count) < kind.balanced_share)
            rows = self.solver.impedance(one)
            own = rows[np.arange(count), one]
            all_three = np.take_along_axis(rows, nodes, axis=1).sum(axis=1)
            positive_sequence = (3 * own - all_three) / 2
            behind = abs(np.where(balanced, positive_sequence, own))
            size = log_uniform(random, (0.02, kind.max_share), count)
            size *= np.where(balanced, 1, kind.one_phase_size)
            by_size = size * load_va / 3 / self.solver.base_voltage[one] ** 2
            siemens = np.minimum(by_size, kind.max_pu / behind)
            lag = np.arccos(random.uniform(*kind.power_factor, count))
            siemens = siemens * np.exp(-1j * lag) * random.choice(kind.signs, count)
            shape = np.where(
                balanced[:, None, None], np.eye(3) - 1 / 3, np.eye(3) * (nodes == one[:, None])[:, None]
            )
            admittance[events] = siemens[:, None, None] * shape
        return admittance


def _upstream_sags(types: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each phase of the source during a fault behind it, as a multiple of what it was."""
    events = len(types)
    faulted = FAULTED[types]
    left = random.uniform(0.1, 0.88, (events, 1)) * np.exp(1j * random.normal(0, 0.1, (events, 1)))
    star = (faulted @ BALANCED / np.maximum(faulted.sum(axis=1), 1) * ~GROUNDED[types])[:, None]
    return np.where(faulted, (star + left * (BALANCED - star)) / BALANCED, 1)
