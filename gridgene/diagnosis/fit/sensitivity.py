"""What each error in the model would do to the probes' readings, to first order.

An error acts as a small injected current. The impedance matrix carries that to the meters and to the fault,
whose own current then changes too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridgene.diagnosis.fit.observation import Observation
from gridgene.network.circuit import Capacitor
from gridgene.network.model import BASE_MVA
from gridgene.network.solver import Operation, Shunts, Solver, end_shares, thevenin
from gridgene.simulation.deviations import earth_return
from gridgene.simulation.probes import Probes

_ZERO_SEQUENCE = np.full((3, 3), 1 / 3)
_REACTANCE_SHARE = 0.65  # Conductors' reactance is known this much better than their resistance.
# An inverter with almost no voltage to follow may inject at any angle, or stop.
_UNLOCKED_PU, _UNLOCKED_DOUBT = (0.1, 0.3), 12


@dataclass(frozen=True, eq=False)
class Transfer:
    """Transfer impedances: the reading at some points, a row each, for a unit of each kind of injection."""

    nodes: np.ndarray  # (points, nodes) of current
    lines: np.ndarray  # (points, conductors × lines) of voltage dropped in series
    loads: np.ndarray  # (points, load branches) of current drawn

    def less(self, weights: np.ndarray, other: "Transfer") -> "Transfer":
        """Without what `weights`, (points, other's points), carries here from the points of `other`."""
        return Transfer(
            self.nodes - weights @ other.nodes,
            self.lines - weights @ other.lines,
            self.loads - weights @ other.loads,
        )


@dataclass(frozen=True, eq=False)
class Replay:
    """One fault, solved in full."""

    shunts: Shunts
    among_ends: np.ndarray  # (6, 6)
    voltages: np.ndarray  # (nodes,)
    current: np.ndarray  # (3,)
    unfaulted: np.ndarray  # (nodes,) without the fault, but with the loads' currents as they are with it
    rows: np.ndarray  # (6, nodes) of the impedance matrix, at the line's ends
    to_probes: np.ndarray  # (6, probes) as in `Impedances`
    readings: np.ndarray  # (probes,)


@dataclass(frozen=True, eq=False)
class PreFault:
    """The network before the fault."""

    operation: Operation
    deviations: np.ndarray  # of the load level, then of each generator's output
    voltages: np.ndarray  # (nodes,)
    effects: dict[str, np.ndarray]  # of each source of error on the probes
    readings: np.ndarray  # (probes,)


class Sensitivity:
    def __init__(self, solver: Solver, probes: Probes, head_nodes: np.ndarray, zones: np.ndarray) -> None:
        """`zones` number the load branches by the last meter whose line feeds them."""
        self._solver = solver
        self._head_nodes = head_nodes
        self._head_ohm = solver.impedance(head_nodes)[np.arange(len(head_nodes)), head_nodes]
        self.probes = probes.matrix(solver)
        lines = solver.circuit.lines
        count, conductors, _ = lines.impedance.shape
        # With the lines on the last axis, NumPy's inner loops are long.
        self._series_currents = solver.series_currents[
            np.arange(count * conductors).reshape(count, -1).T.ravel()
        ]
        patterns = np.stack([lines.impedance, lines.impedance.real, earth_return(lines)])
        self._patterns = np.ascontiguousarray(patterns.transpose(0, 2, 3, 1))
        self._at_loads = -solver.load_voltages.conj()
        self.transfer = self._transfer(solver.respond(self.probes.toarray()))
        probes.add_series(solver, self.transfer.lines.reshape(-1, conductors, count).transpose(0, 2, 1))
        # Behind a transformer, a load's phase shows only in the angle of its voltage.
        sectors = (
            np.round(
                np.angle(solver.load_voltages @ solver.source_response.sum(axis=0), deg=True) / 30 + 0.15
            )
            % 6
        )
        groups = np.unique(6 * zones + sectors, return_inverse=True)[1]
        branches = solver.circuit.loads
        self._is_load = branches.generator < 0
        self._by_zone = sparse.csr_array(
            (np.unique(groups)[:, None] == groups) & self._is_load, dtype=complex
        )
        self._by_generator = sparse.csr_array(
            np.arange(len(solver.circuit.generators))[:, None] == branches.generator, dtype=complex
        )
        self._banks = [_bank_admittance(bank, solver.size) for bank in solver.circuit.capacitors]
        self._bank_errors = np.array([0.5 - bank.in_service for bank in solver.circuit.capacitors])
        equipment = solver.circuit.equipment
        (tapped,) = np.nonzero(equipment.tapped_ends)
        self._taps = sparse.csr_array(
            (
                (equipment.admittance * equipment.tapped_ends)[tapped],
                (
                    equipment.regulator[tapped] * solver.size + equipment.rows[tapped],
                    equipment.columns[tapped],
                ),
            ),
            ((equipment.regulator.max(initial=0) + 1) * solver.size, solver.size),
        )

    def _transfer(self, rows: np.ndarray) -> Transfer:
        """To the points of which `rows`, (points, nodes), are the rows of the impedance matrix."""
        columns = np.ascontiguousarray(rows.T)
        parts = columns, self._series_currents @ columns, self._at_loads @ columns
        return Transfer(*(np.ascontiguousarray(part.T) for part in parts))

    def pre_fault(self, operation: Operation, deviations: np.ndarray) -> PreFault:
        (voltages,) = self._solver.solve(operation, None).voltages
        effects = self._lasting(self.transfer, voltages, self._load_currents(voltages, operation))
        return PreFault(operation, deviations, voltages, effects, self.probes @ voltages)

    def effects(
        self, observation: Observation, pre_fault: PreFault, replay: Replay, drops: dict[str, np.ndarray]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """By source of error, and the sum of their means. `drops`, (3, causes), are lost inside the fault."""
        (line,) = replay.shunts.line
        (x,) = replay.shunts.position
        (admittance,) = replay.shunts.admittance
        shares = end_shares(x)
        impedance = self._solver.circuit.lines.impedance[line, :3, :3]
        own = thevenin(replay.among_ends, impedance, x)
        feedback = (shares @ replay.to_probes).T @ np.linalg.solve(np.eye(3) + admittance @ own, admittance)
        currents = self._load_currents(replay.voltages, pre_fault.operation)
        transfer = self.transfer.less(feedback, self._transfer(shares @ replay.rows))
        during = self._lasting(transfer, replay.voltages, currents)
        during |= self._passing(transfer, pre_fault, replay, currents[0])
        # The faulted line's own error also acts between its ends and the fault.
        inside = x * (1 - x) * self._patterns[:, :3, :3, line] @ replay.current
        whole, resistive, earth = inside @ feedback.T
        during["lines"][:, line] += whole
        during["line angles"][:, line] += 2 * resistive - whole
        during["conductors"] += np.column_stack([resistive, (whole - resistive) * _REACTANCE_SHARE])
        during["earth"][:, 0] += earth
        during |= {name: feedback @ drop for name, drop in drops.items()}
        reach = max(abs(own.trace() / impedance.trace()), 1)  # The scan looks along the whole feeder.
        during["searched"] = np.column_stack([during["searched"], reach * self._moved(replay, feedback)])
        effects = observation.effects(replay.readings, during, pre_fault.effects)
        effects["load level"] *= pre_fault.deviations[0]
        effects["generators"] *= pre_fault.deviations[1:]
        if not observation.has_currents:  # Voltages alone resolve neither the zones nor these means.
            del effects["zone loads"], effects["zone response"]
            return effects, np.zeros(observation.size)
        return effects, effects["capacitors"] @ self._bank_errors + effects["arc lag"][:, 0]

    def _load_currents(self, voltages: np.ndarray, usual: Operation) -> np.ndarray:
        """At full output: under the usual mix of laws, under the model's own, and as impedances."""
        shares = np.array([usual.impedance_share[0], 0, 1])
        operation = Operation(np.ones((3, 1)), shares, np.ones((3, 3), complex))
        return self._solver.load_currents(self._solver.load_voltages @ voltages, operation)

    def _lasting(
        self, transfer: Transfer, voltages: np.ndarray, load_currents: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Errors that are there before the fault as well."""
        solver = self._solver
        sources = solver.circuit.sources
        flows = (self._series_currents @ voltages).reshape(self._patterns.shape[2:])
        drops = (self._patterns * flows).sum(axis=2)
        by_conductor = transfer.lines.reshape(-1, *flows.shape)
        whole, resistive = ((by_conductor * drop).sum(axis=1) for drop in drops[:2])
        all_whole, all_resistive, all_earth = drops.reshape(3, -1) @ transfer.lines.T
        impedance = sources.impedance[0]
        admittance = solver.source_admittance[0]
        fed = sources.nodes[0]
        supplied = admittance @ (sources.voltage[0] - voltages[fed])
        by_source = -transfer.nodes[:, fed] @ admittance
        sequences = np.column_stack([supplied, _ZERO_SEQUENCE @ supplied])
        base_ohm = 3 * solver.base_voltage[fed[0]] ** 2 / (BASE_MVA * 1e6)
        drawn, by_law, by_impedance = load_currents
        loads = transfer.loads * (drawn * self._is_load)
        zones = (self._by_zone @ loads.T).T
        charging = np.array([bank @ voltages for bank in self._banks]).reshape(-1, solver.size)
        return {
            "capacitors": -(transfer.nodes @ charging.T),
            "zone loads": np.hstack([zones, 1j * zones]),
            "lines": whole,
            "line angles": 2 * resistive - whole,
            "conductors": np.column_stack([all_resistive, (all_whole - all_resistive) * _REACTANCE_SHARE]),
            "earth": all_earth[:, None],
            "source": by_source @ impedance @ supplied[:, None],
            "source shape": by_source @ impedance @ np.column_stack([1j * sequences, sequences[:, 1]]),
            "weak source": by_source @ np.column_stack([1j * sequences, sequences / 3]) * base_ohm,
            "taps": transfer.nodes @ (self._taps @ voltages).reshape(-1, solver.size).T,
            "load level": loads.sum(axis=1, keepdims=True),
            "loads": loads,
            "load law": transfer.loads @ (by_impedance - by_law)[:, None],
            "generators": (self._by_generator @ (transfer.loads * drawn).T).T,
        }

    def _passing(
        self, transfer: Transfer, pre_fault: PreFault, replay: Replay, drawn: np.ndarray
    ) -> dict[str, np.ndarray]:
        """What changes only while the fault lasts."""
        sources = self._solver.circuit.sources
        loads = transfer.loads @ (drawn * self._is_load)
        branches = self._solver.circuit.loads
        per_unit = abs(self._solver.load_voltages @ replay.voltages) / branches.base_voltage
        rated = abs(branches.power) / branches.base_voltage * np.sign(drawn)
        doubt = np.interp(per_unit, _UNLOCKED_PU, (_UNLOCKED_DOUBT, 1))
        generators = (self._by_generator @ (transfer.loads * (rated * doubt)).T).T
        supply = transfer.nodes[:, sources.nodes[0]] @ self._solver.source_admittance[0] @ sources.voltage[0]
        sags = self._solver.load_voltages @ (replay.voltages - pre_fault.voltages)
        changes = self._solver.rated_admittance * pre_fault.operation.loads[0] * sags
        zones = (self._by_zone @ (transfer.loads * changes).T).T
        per_head_volt = transfer.nodes[:, self._head_nodes] / self._head_ohm
        head = per_head_volt * self._solver.base_voltage[self._head_nodes]
        return {
            "supply": np.hstack([head, 1j * head]),
            "zone response": np.hstack([zones, 1j * zones]),
            "source voltage": supply[:, None],
            "load response": np.column_stack([loads, 1j * loads]),
            "ride-through": np.column_stack([generators, 1j * generators]),
        }

    def _moved(self, replay: Replay, feedback: np.ndarray) -> np.ndarray:
        """The effect of moving the fault by the length of its line."""
        (line,) = replay.shunts.line
        (x,) = replay.shunts.position
        lines = self._solver.circuit.lines
        onward = end_shares(np.array(1)) - end_shares(np.array(0))
        farther, nearer = thevenin(
            replay.among_ends, lines.impedance[line, :3, :3], x + np.array([0.5, -0.5])
        )
        at_fault = (
            onward @ replay.unfaulted[lines.nodes[line, :, :3].ravel()] - (farther - nearer) @ replay.current
        )
        return -replay.current @ onward @ replay.to_probes - feedback @ at_fault


def _bank_admittance(bank: Capacitor, size: int) -> sparse.csr_array:
    """(nodes, nodes) with every step in service."""
    units = np.array(bank.units)
    places = np.repeat(np.arange(len(units)), 2), units.ravel() % size
    across = sparse.csr_array((np.tile([1, -1], len(units)), places), (len(units), size))
    return sparse.csr_array(across.T @ across * (1000j * bank.kvar / bank.rated_volts**2))
