"""Continuous operation of an unbalanced feeder, as its SCADA and its smart meters report it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
from scipy import sparse

from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.network.regulation import Conditions, RegulatedFlow, shunt_between
from gridgene.network.solver import Solver
from gridgene.progress import Progress, silent
from gridgene.readings import Readings
from gridgene.simulation.customers import MeteredFeeder
from gridgene.simulation.defects import Changes, Defects, random_failures, with_phases
from gridgene.simulation.demand import Customers, Demand
from gridgene.simulation.failures import Failure, Span, logged_faults, true_spans
from gridgene.simulation.metering import FeederTruth, ScadaMeters, SmartMeters
from gridgene.simulation.operation import LONGEST_INTERVAL, check_size, instants_between

_BLOCK_INSTANTS = 672  # A block is always solved whole, so that a later end changes no earlier reading.
_MODEL_ERROR = 0.04  # standard deviation of the true impedances of lines around the model's
_TOLERANCE_PU = 1e-5


@dataclass(frozen=True, eq=False)
class FeederRun:
    """What a utility would hold, and what only a simulation knows: `spans` and `taps`."""

    scada: Readings  # volts, amps, kW and kvar on each phase
    smart_meters: Readings  # volts, kWh, and a business's kvarh
    faults: tuple[Fault, ...]
    spans: tuple[Span, ...]
    taps: np.ndarray  # (instants, regulators) in steps from neutral


def simulate_feeder(
    feeder: MeteredFeeder,
    start: datetime,
    end: datetime,
    interval: timedelta = LONGEST_INTERVAL,
    *,
    seed: int = 0,
    failures: Sequence[Failure] | None = None,
    progress: Progress = silent,
) -> FeederRun:
    """Readings from `start` up to `end`, in order of time. `failures` defaults to `defects.random_failures`.

    With one seed and start, a later `end` changes no earlier reading, so a history can be continued.
    Failures may overlap.
    """
    check_size(len(feeder.meters), end - start, interval)
    times = instants_between(start, end, interval)
    if failures is None:
        failures = random_failures(feeder, start, end, interval, seed=seed)
    failures = with_phases(feeder, failures)
    grid_rng, demand_rng, scada_rng, meter_rng = np.random.default_rng(seed).spawn(4)
    grid = _Grid(feeder, grid_rng)
    customers = Customers(grid.peaks_va, interval, demand_rng)
    scada = ScadaMeters(feeder.scada, interval, scada_rng)
    smart_meters = SmartMeters(feeder.customers, customers.is_business, interval, meter_rng)
    scada_parts: list[Readings] = []
    meter_parts: list[Readings] = []
    taps = []
    for first in range(0, len(times), _BLOCK_INSTANTS):
        progress(first / len(times), "Solving the power flow")
        block = times[first] + np.arange(_BLOCK_INSTANTS) * np.timedelta64(interval)
        truth = grid.run(block, customers.take(block), failures)
        for parts, readings in ((scada_parts, scada.read(truth)), (meter_parts, smart_meters.read(truth))):
            parts.append(readings[readings.times <= times[-1]])
        taps.append(truth.taps)
    return FeederRun(
        Readings.join(scada_parts),
        Readings.join(meter_parts),
        logged_faults(failures, start, end),
        true_spans(failures, start, end),
        np.concatenate(taps)[: len(times)],
    )


class _Grid:
    """The feeder as it really is: a little unlike its model, with controls that act, and with defects."""

    def __init__(self, feeder: MeteredFeeder, rng: np.random.Generator) -> None:
        circuit = feeder.network.circuit
        errors = rng.normal(1, _MODEL_ERROR, (len(circuit.lines.names), 1, 1))
        lines = replace(circuit.lines, impedance=circuit.lines.impedance * errors)
        self._circuit = replace(circuit, lines=lines)
        self._network = replace(feeder.network, three_phase=self._circuit)
        self._intact = Solver(self._network, model_loads=False)
        self._positions = np.array([regulator.position for regulator in circuit.regulators], int)
        loads = circuit.loads
        customers = {meter.name: index for index, meter in enumerate(feeder.customers)}
        (metered,) = np.nonzero(np.isin(loads.names, list(customers)) & (loads.generator < 0))
        owners = np.array([customers[loads.names[branch]] for branch in metered])
        shares = 1 / np.bincount(owners)[owners]
        # (customers, load branches): a customer's equal shares, which also average its voltages.
        self._shares = sparse.csr_array((shares, (owners, metered)), (len(customers), len(loads.power)))
        self.peaks_va: np.ndarray = (self._shares > 0) @ loads.power
        self._nominal_volts = self._shares @ loads.base_voltage
        self._solar_va = np.where(loads.generator >= 0, -loads.power, 0)
        self._defects = Defects(feeder, self._intact, self.peaks_va)
        self._scada_lines = np.array([circuit.lines.names.index(meter.line) for meter in feeder.scada], int)
        scada_buses = np.array([feeder.network.bus_index[meter.bus] for meter in feeder.scada], int)
        self._scada_ends = (circuit.node_bus[lines.nodes[self._scada_lines, 1, 0]] == scada_buses).astype(int)

    def run(self, times: np.ndarray, demand: Demand, failures: Sequence[Failure]) -> FeederTruth:
        changes = self._defects.changes(times, failures)
        self._switch_capacitors(changes, demand.capacitors_on)
        drawn_va = demand.customers_va * ~changes.is_cut_off
        service_drops = changes.service_ohm * drawn_va / self._nominal_volts
        injected = np.outer(demand.sunshine, self._solar_va)
        injected -= (drawn_va + abs(service_drops * drawn_va) / self._nominal_volts) @ self._shares
        conditions = Conditions(
            injected,
            demand.source,
            np.reshape(changes.added_ohm, (-1, len(times))).T,
            np.reshape(changes.multiples, (-1, len(times))).T,
            changes.stuck,
        )
        edges = {0, len(times), *(edge for rows, _ in changes.open_lines for edge in (rows.start, rows.stop))}
        parts = [self._solve(changes, conditions, slice(*rows)) for rows in pairwise(sorted(edges))]
        volts, scada_volts, scada_amps, taps = map(np.concatenate, zip(*parts, strict=True))
        volts = np.where((volts > 0) & ~changes.is_cut_off, abs(volts - service_drops), 0)
        return FeederTruth(times, volts, drawn_va, scada_volts, scada_amps, taps)

    def _switch_capacitors(self, changes: Changes, on: np.ndarray) -> None:
        """Those that have a control are switched, or else the largest bank."""
        banks = self._circuit.capacitors
        switched = [bank for bank in banks if bank.is_controlled]
        switched = switched or sorted(banks, key=lambda bank: bank.kvar * len(bank.units))[-1:]
        units = ((bank, unit) for bank in banks for unit in bank.units)
        for (bank, unit), is_blown in zip(units, changes.fuse_blown.T, strict=True):
            if bank in switched or is_blown.any():
                susceptance = bank.kvar * 1000 / bank.rated_volts**2
                changes.adjustments.append(shunt_between(self._circuit, unit, 1j * susceptance))
                changes.multiples.append(
                    (on if bank in switched else bank.in_service) * ~is_blown - bank.in_service
                )

    def _solve(self, changes: Changes, conditions: Conditions, rows: slice) -> tuple[np.ndarray, ...]:
        """Customers' volts, SCADA's voltages and currents, and the taps, while no line opens or closes."""
        opened = {name: False for out, name in changes.open_lines if rows.start in out}
        solver = Solver(self._network.switched(opened), model_loads=False) if opened else self._intact
        ports = self._circuit.loads.nodes
        scada_nodes = self._circuit.lines.nodes[self._scada_lines, self._scada_ends, :3]
        flow, taps = RegulatedFlow(
            solver,
            ports,
            contacts=changes.contacts,
            adjustments=changes.adjustments,
            nodes=np.concatenate([ports.T.ravel(), scada_nodes.ravel()]),
            lines=self._scada_lines,
        ).solve(conditions[rows], self._positions, tolerance_pu=_TOLERANCE_PU)
        if np.isnan(flow.source_power).any():
            raise InputError("the power flow has no solution: the feeder cannot carry its loads")
        self._positions = taps[-1]
        first, second, scada_volts = np.hsplit(flow.voltages, [len(ports), 2 * len(ports)])
        scada_amps = flow.currents[:, np.arange(len(scada_nodes)), self._scada_ends, :3]
        return abs(first - second) @ self._shares.T, scada_volts.reshape(scada_amps.shape), scada_amps, taps
