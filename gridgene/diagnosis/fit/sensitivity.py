"""What each error in the model would do to the metered voltages, to first order.

An error acts as a small injected current. The impedance matrix carries that to the meters and to the fault,
whose own current then changes too.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gridgene.diagnosis.fit.observation import Observation
from gridgene.network.model import BASE_MVA
from gridgene.network.solver import Operation, Shunts, Solver, end_shares, thevenin
from gridgene.simulation.deviations import earth_return

_ZERO_SEQUENCE = np.full((3, 3), 1 / 3)
# An inverter with almost no voltage to follow may inject at any angle, or stop.
_UNLOCKED_PU, _UNLOCKED_DOUBT = (0.1, 0.3), 12


@dataclass(frozen=True, eq=False)
class Reach:
    """The voltage at some points, a row each, for a unit of each kind of injection."""

    nodes: np.ndarray  # (points, nodes) of current
    lines: np.ndarray  # (points, lines, conductors) of voltage dropped in series
    legs: np.ndarray  # (points, legs) of current drawn

    @classmethod
    def of(cls, solver: Solver, rows: np.ndarray) -> "Reach":
        ends = solver.circuit.lines.nodes
        across = (rows[:, ends[:, 0]] - rows[:, ends[:, 1]]).transpose(1, 0, 2)
        lines = (across @ solver.line_admittance).transpose(1, 0, 2)
        return cls(rows, np.ascontiguousarray(lines), -(solver.load_voltages @ rows.conj().T).conj().T)


@dataclass(frozen=True, eq=False)
class Replay:
    """One fault, solved in full."""

    shunts: Shunts
    among_ends: np.ndarray  # (6, 6)
    voltages: np.ndarray  # (nodes,)
    current: np.ndarray  # (3,)
    unfaulted: np.ndarray  # (nodes,) without the fault, but with the loads' currents as they are with it
    rows: np.ndarray  # (6, nodes) of the impedance matrix, at the line's ends


@dataclass(frozen=True, eq=False)
class Background:
    """The network before the fault."""

    operation: Operation
    spreads: np.ndarray  # of the load level, then of each generator's output
    voltages: np.ndarray  # (nodes,)
    effects: dict[str, np.ndarray]  # of each source of error on the metered nodes


class Sensitivity:
    def __init__(self, solver: Solver, metered: np.ndarray) -> None:
        self._solver, self._metered = solver, metered
        self.reach = Reach.of(solver, solver.impedance(metered))
        lines, equipment, legs = solver.circuit.lines, solver.circuit.equipment, solver.circuit.loads
        self._patterns = np.stack([lines.impedance, lines.impedance.real, earth_return(lines)])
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
        self._is_load = legs.generator < 0
        self._by_generator = sparse.csr_array(
            legs.generator[:, None] == np.arange(len(solver.circuit.generators))
        )

    def background(self, operation: Operation, spreads: np.ndarray) -> Background:
        (voltages,) = self._solver.solve(operation, None).voltages
        effects = self._lasting(self.reach, voltages, self._leg_currents(voltages, operation))
        return Background(operation, spreads, voltages, effects)

    def effects(
        self, observation: Observation, background: Background, replay: Replay, drops: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """By source of error. `drops`, (3, causes), are voltages lost inside the fault itself."""
        (line,), (x,), (admittance,) = replay.shunts.line, replay.shunts.position, replay.shunts.admittance
        shares, impedance = end_shares(x), self._solver.circuit.lines.impedance[line, :3, :3]
        at_fault = Reach.of(self._solver, shares @ replay.rows)
        own = thevenin(replay.among_ends, impedance, x)
        feedback = at_fault.nodes[:, self._metered].T @ np.linalg.solve(
            np.eye(3) + admittance @ own, admittance
        )
        currents = self._leg_currents(replay.voltages, background.operation)
        meters, fault = (
            self._lasting(reach, replay.voltages, currents) | self._passing(reach, replay, currents[0])
            for reach in (self.reach, at_fault)
        )
        # The faulted line's own error also acts between its ends and the fault.
        whole, resistive, earth = -x * (1 - x) * self._patterns[:, line, :3, :3] @ replay.current
        fault["lines"][:, line] += whole
        fault["line angles"][:, line] += 2 * resistive - whole
        fault["conductors"] += np.column_stack([resistive, (whole - resistive) / 3])
        fault["earth"][:, 0] += earth
        during = {name: meters[name] - feedback @ fault[name] for name in meters}
        during |= {name: feedback @ drop for name, drop in drops.items()}
        during["searched"] = np.column_stack([during["searched"], self._moved(replay, feedback)])
        modelled = replay.voltages[self._metered]
        effects = {
            name: observation.effect(modelled, change, background.effects.get(name))
            for name, change in during.items()
        }
        effects["load level"] *= background.spreads[0]
        effects["generators"] *= background.spreads[1:]
        return effects

    def _leg_currents(self, voltages: np.ndarray, usual: Operation) -> np.ndarray:
        """At full output: under the usual mix of laws, under the model's own, and as impedances."""
        shares = np.array([usual.impedance_share[0], 0, 1])
        operation = replace(Operation.rated(self._solver.circuit, 3), impedance_share=shares)
        return self._solver.load_currents(np.tile(self._solver.load_voltages @ voltages, (3, 1)), operation)

    def _lasting(self, reach: Reach, voltages: np.ndarray, leg_currents: np.ndarray) -> dict[str, np.ndarray]:
        """Errors that are there before the fault as well."""
        solver = self._solver
        ends, sources = solver.circuit.lines.nodes, solver.circuit.sources
        flows = np.einsum("lij,lj->li", solver.line_admittance, voltages[ends[:, 0]] - voltages[ends[:, 1]])
        drops = np.einsum("klij,lj->lik", self._patterns, flows)
        whole, resistive, earth = (reach.lines.transpose(1, 0, 2) @ drops).transpose(2, 1, 0)
        impedance, admittance, fed = sources.impedance[0], solver.source_admittance[0], sources.nodes[0]
        supplied = admittance @ (sources.voltage[0] - voltages[fed])
        by_source = -reach.nodes[:, fed] @ admittance
        sequences = np.column_stack([supplied, _ZERO_SEQUENCE @ supplied])
        base_ohm = 3 * solver.base_voltage[fed[0]] ** 2 / (BASE_MVA * 1e6)
        drawn, by_law, by_impedance = leg_currents
        loads = reach.legs * (drawn * self._is_load)
        return {
            "lines": whole,
            "line angles": 2 * resistive - whole,
            "conductors": np.column_stack([resistive.sum(axis=1), (whole - resistive).sum(axis=1) / 3]),
            "earth": earth.sum(axis=1, keepdims=True),
            "source": by_source @ impedance @ supplied[:, None],
            "source shape": by_source @ impedance @ np.column_stack([1j * sequences, sequences[:, 1]]),
            "weak source": by_source @ np.column_stack([1j * sequences, sequences / 3]) * base_ohm,
            "taps": reach.nodes @ (self._taps @ voltages).reshape(-1, solver.size).T,
            "load level": loads.sum(axis=1, keepdims=True),
            "loads": loads,
            "load law": reach.legs @ (by_impedance - by_law)[:, None],
            "generators": (reach.legs * drawn) @ self._by_generator,
        }

    def _passing(self, reach: Reach, replay: Replay, drawn: np.ndarray) -> dict[str, np.ndarray]:
        """What changes only while the fault lasts."""
        sources = self._solver.circuit.sources
        loads = reach.legs @ (drawn * self._is_load)
        legs = self._solver.circuit.loads
        per_unit = abs(self._solver.load_voltages @ replay.voltages) / legs.base_voltage
        rated = abs(legs.power) / legs.base_voltage * np.exp(1j * np.angle(drawn))
        doubt = np.interp(per_unit, _UNLOCKED_PU, (_UNLOCKED_DOUBT, 1))
        generators = (reach.legs * (rated * doubt)) @ self._by_generator
        supply = reach.nodes[:, sources.nodes[0]] @ self._solver.source_admittance[0] @ sources.voltage[0]
        return {
            "source voltage": supply[:, None],
            "load response": np.column_stack([loads, 1j * loads]),
            "ride-through": np.column_stack([generators, 1j * generators]),
        }

    def _moved(self, replay: Replay, feedback: np.ndarray) -> np.ndarray:
        """The effect of moving the fault by the length of its line."""
        (line,), (x,), lines = replay.shunts.line, replay.shunts.position, self._solver.circuit.lines
        onward = end_shares(np.array(1)) - end_shares(np.array(0))
        farther, nearer = thevenin(
            replay.among_ends, lines.impedance[line, :3, :3], x + np.array([0.5, -0.5])
        )
        at_fault = (
            onward @ replay.unfaulted[lines.nodes[line, :, :3].ravel()] - (farther - nearer) @ replay.current
        )
        return -replay.current @ onward @ replay.rows[:, self._metered] - feedback @ at_fault
