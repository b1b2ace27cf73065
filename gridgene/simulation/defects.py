"""The six defects of an unbalanced feeder, as changes to its power flow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np
from scipy import sparse

from gridgene.errors import InputError
from gridgene.faults import Defect
from gridgene.network.circuit import EARTH
from gridgene.network.components import grid_components
from gridgene.network.flow import PowerFlow
from gridgene.network.model import PRIMARY_KV, Component, Kind
from gridgene.network.regulation import equipment_part, shunt_between, turns_multiples
from gridgene.network.solver import Solver
from gridgene.network.topology import Tree
from gridgene.phasors import PHASES
from gridgene.simulation.customers import MeteredFeeder
from gridgene.simulation.failures import Failure, Pace, scheduled_failures

# A defect of severity 1. The first is a step; the others grow to this size.
TURNS_RISE = 0.04  # of the secondary voltage
SERVICE_DROP = 0.03  # of the voltage, at the customer's peak current
CONTACT_DROP_VOLTS = 25.0  # at the conductor's peak current
LEAK_AMPS = 3.0

# At 15 minutes a defect lasts 2 to 8 days, and one comes every 12.5.
PACE = Pace(developing=(192, 768), outage=(4, 16), quiet=96, usual=1200)
_KINDS = (Kind.TRANSFORMER, Kind.SERVICE, Kind.REGULATOR, Kind.CAPACITOR, Kind.LINE, Kind.LINE)
_MIN_CONTACT_AMPS = 1.0  # keeps the resistance of a contact in an idle conductor finite


def failing_components(feeder: MeteredFeeder) -> dict[Component, str]:
    """What can fail, with its phases: all that serves a customer, and the capacitors that are energised."""
    network = feeder.network
    tree = Tree(network)
    serving = {step.name for meter in feeder.customers for step in tree.upstream(meter.bus)}
    lines = serving.intersection(network.switchable)
    transformers = {meter.transformer for meter in feeder.customers}
    found = {}
    for part, location in grid_components(network, feeder.customers).items():
        bus = network.buses[network.bus_index[location.buses[0]]]
        if part.kind is Kind.LINE:
            can_fail = part.name in lines and bus.base_kv >= PRIMARY_KV
        elif part.kind is Kind.TRANSFORMER:
            can_fail = part.name in transformers
        else:
            can_fail = part.kind in _KINDS and tree.rank(bus.name) < len(tree.order)
        if can_fail:
            found[part] = location.phases or PHASES
    return found


def random_failures(
    feeder: MeteredFeeder,
    start: datetime,
    end: datetime,
    interval: timedelta,
    *,
    seed: int = 0,
    count: int | None = None,
) -> tuple[Failure, ...]:
    """Failures that never overlap, with each of the six defects about as often."""
    phases = failing_components(feeder)
    pools = [pool for kind in _KINDS if (pool := [part for part in phases if part.kind is kind])]

    def choose(count: int, rng: np.random.Generator) -> list[Component]:
        turns = np.resize(rng.permutation(len(pools)), count)
        return [pools[turn][rng.integers(len(pools[turn]))] for turn in turns]

    rng = np.random.default_rng([seed, 1])
    failures = scheduled_failures(start, end, interval, PACE, choose, rng, count)
    return tuple(replace(one, phase=str(rng.choice(list(phases[one.component])))) for one in failures)


def with_phases(feeder: MeteredFeeder, failures: Sequence[Failure]) -> list[Failure]:
    """Each failure with its phase, once it is known that the feeder can have it."""
    phases = failing_components(feeder)
    for failure in failures:
        if failure.component not in phases:
            raise InputError(f"{failure.component} is not a live component of this feeder that can fail")
        if failure.phase not in ("", *phases[failure.component]):
            raise InputError(f"{failure.component} has no phase {failure.phase!r}")
    return [replace(one, phase=one.phase or phases[one.component][0]) for one in failures]


@dataclass(eq=False)
class Changes:
    """How the feeder departs from its model over some instants. Each array has a row per instant."""

    stuck: np.ndarray  # (instants, regulators)
    fuse_blown: np.ndarray  # (instants, capacitor units), bank by bank
    service_ohm: np.ndarray  # (instants, customers)
    is_cut_off: np.ndarray  # (instants, customers) by a failed transformer or service
    contacts: list[tuple[int, int]] = field(default_factory=list)
    added_ohm: list[np.ndarray] = field(default_factory=list)
    adjustments: list[sparse.coo_array] = field(default_factory=list)
    multiples: list[np.ndarray] = field(default_factory=list)
    open_lines: list[tuple[range, str]] = field(default_factory=list)


class Defects:
    """`peaks_va` are the customers' peak loads."""

    def __init__(self, feeder: MeteredFeeder, solver: Solver, peaks_va: np.ndarray) -> None:
        self._feeder = feeder
        self._solver = solver
        self._circuit = solver.circuit
        self._peaks_va = peaks_va
        self._customer_names = [meter.name for meter in feeder.customers]
        self._units = [(bank, unit) for bank in self._circuit.capacitors for unit in bank.units]

    def changes(self, times: np.ndarray, failures: Sequence[Failure]) -> Changes:
        per_customer = len(times), len(self._customer_names)
        changes = Changes(
            stuck=np.zeros((len(times), len(self._circuit.regulators)), bool),
            fuse_blown=np.zeros((len(times), len(self._units)), bool),
            service_ohm=np.zeros(per_customer),
            is_cut_off=np.zeros(per_customer, bool),
        )
        for failure in failures:
            developing, out = failure.rows(times)
            if developing:
                size = np.zeros(len(times))
                size[developing] = failure.growth_at(times[developing])
                self._degrade(changes, failure, size, developing)
            if out:
                self._isolate(changes, failure.component, out)
        return changes

    def _degrade(self, changes: Changes, failure: Failure, growth: np.ndarray, rows: range) -> None:
        circuit = self._circuit
        name = failure.component.name
        match failure.cause:
            case Defect.SHORTED_TURNS:
                rise = np.zeros(len(growth))
                rise[rows] = TURNS_RISE * failure.severity
                changes.adjustments += self._primary_entries(name)
                changes.multiples += list(turns_multiples(1 / (1 + rise[:, None])).T)
            case Defect.SERVICE_CONNECTION:
                customer = self._customer_names.index(name)
                volts = self._feeder.customers[customer].nominal_volts or 0
                changes.service_ohm[:, customer] += (
                    growth * SERVICE_DROP * volts**2 / abs(self._peaks_va[customer])
                )
            case Defect.STUCK_REGULATOR:
                changes.stuck[rows, [regulator.name for regulator in circuit.regulators].index(name)] = True
            case Defect.BLOWN_FUSE:
                units = (
                    bank.name == name and failure.phase in circuit.phases_of(u) for bank, u in self._units
                )
                changes.fuse_blown[rows, list(units).index(True)] = True
            case Defect.BAD_CONTACT:
                contact = circuit.lines.names.index(name), PHASES.index(failure.phase)
                changes.contacts.append(contact)
                changes.added_ohm.append(growth * CONTACT_DROP_VOLTS / self._peak_amps(*contact))
            case _:
                node = circuit.lines.nodes[circuit.lines.names.index(name), 1, PHASES.index(failure.phase)]
                conductance = LEAK_AMPS / self._solver.base_voltage[node]
                changes.adjustments.append(shunt_between(circuit, (node, EARTH), conductance))
                changes.multiples.append(growth)

    def _primary_entries(self, name: str) -> list[sparse.coo_array]:
        """A transformer's entries with one end on its primary, and those with both."""
        equipment = self._circuit.equipment
        transformer = next(one for one in self._circuit.transformers if one.name == name)
        entries = np.arange(*transformer.entries)
        ends = np.isin([equipment.rows[entries], equipment.columns[entries]], transformer.windings[0].nodes)
        return [equipment_part(self._circuit, entries[ends.sum(axis=0) == count]) for count in (1, 2)]

    def _peak_amps(self, line: int, conductor: int) -> float:
        loads = self._circuit.loads
        flow = PowerFlow(self._solver, loads, nodes=np.zeros(0, int), lines=[line]).solve(-loads.power[None])
        return float(np.fmax(abs(flow.currents[0, 0, 0, conductor]), _MIN_CONTACT_AMPS))

    def _isolate(self, changes: Changes, component: Component, rows: range) -> None:
        """A capacitor or a regulator is mended with no outage."""
        if component.kind is Kind.LINE:
            changes.open_lines.append((rows, component.name))
        for customer, meter in enumerate(self._feeder.customers):
            if component in (
                Component(Kind.SERVICE, meter.name),
                Component(Kind.TRANSFORMER, meter.transformer),
            ):
                changes.is_cut_off[rows, customer] = True
