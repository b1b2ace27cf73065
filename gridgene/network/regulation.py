"""Time series with voltage regulators under control.

A tap depends on the one before it, so the instants are not independent. They are still solved together. The
controls are stepped through time, and what they sense is extrapolated from the nearest taps at which that
instant has been solved. The taps that they end at are solved next, and so are any at which a control's choice
was close. That is repeated until nothing is left to solve. The control law is that of OpenDSS's static mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gridgene.compiling import kernel, subroutine
from gridgene.network.circuit import EARTH, Circuit, LoadBranches, NodePair
from gridgene.network.flow import TOLERANCE_PU, Flow, PowerFlow, State
from gridgene.network.solver import Solver

_MAX_SOLUTIONS = 8  # of one instant, at different taps; further ones are extrapolated
_MAX_MOVES = 60  # at one instant; controls that hunt are left where they are
_SLOPE_TOLERANCE_PU = 1e-4
_STEP_SHARE = 0.7  # of the steps that would reach the set point, a control takes this share at a time
_CONTINUATION = (1 / 8, 1 / 64, 0)  # of the way from the instant before; a larger last step would overshoot
# An extrapolation may err by a share of itself, and by a share of the control's own step for any tap's step.
_ERROR_SHARE = 0.06
_CROSS_ERROR_SHARE = 0.015
_SET_VOLTS, _HALF_BAND, _STEP_VOLTS, _DIRECTION, _LOWEST, _HIGHEST, _DELAY = range(7)  # rows of the settings


@dataclass(frozen=True, eq=False)
class Conditions:
    """A row for each instant, in order of time. The first four are as for `PowerFlow.solve`."""

    power_va: np.ndarray
    source: np.ndarray
    added_ohm: np.ndarray | None = None
    multiples: np.ndarray | None = None
    stuck: np.ndarray | None = None  # (instants, regulators) true while a tap cannot move

    def __getitem__(self, rows: slice | np.ndarray) -> "Conditions":
        optional = (self.added_ohm, self.multiples, self.stuck)
        kept = (None if values is None else values[rows] for values in optional)
        return Conditions(self.power_va[rows], self.source[rows], *kept)

    def toward(self, other: "Conditions", share: float) -> "Conditions":
        """With the powers and the source moved that share of the way to the other's."""
        power_va = self.power_va + share * (other.power_va - self.power_va)
        return replace(self, power_va=power_va, source=self.source + share * (other.source - self.source))


def equipment_part(circuit: Circuit, entries: np.ndarray) -> sparse.coo_array:
    """Those `entries` of the circuit's equipment, as an adjustment for `PowerFlow`."""
    equipment = circuit.equipment
    size = len(circuit.node_bus) + 1
    places = equipment.rows[entries], equipment.columns[entries]
    return sparse.coo_array((equipment.admittance[entries], places), (size, size))


def shunt_between(circuit: Circuit, pair: NodePair, admittance: complex) -> sparse.coo_array:
    """An `admittance` across two nodes, as an adjustment for `PowerFlow`."""
    size = len(circuit.node_bus) + 1
    ends = [(node, sign) for node, sign in zip(pair, (1, -1), strict=True) if node != EARTH]
    rows, columns, signs = zip(*((i, j, one * other) for i, one in ends for j, other in ends), strict=True)
    return sparse.coo_array((np.array(signs) * complex(admittance), (rows, columns)), (size, size))


def turns_multiples(turns: np.ndarray) -> np.ndarray:
    """(instants, 2 × windings) for windings with `turns`, (instants, windings), times the model's.

    The entries with one end on such a winding go as 1 ÷ turns, and those with both as its square.
    """
    return np.stack([1 / turns - 1, 1 / turns**2 - 1], axis=2).reshape(len(turns), 2 * turns.shape[1])


class RegulatedFlow:
    """A `PowerFlow`, with the same arguments, whose regulators follow their controls."""

    def __init__(
        self,
        solver: Solver,
        ports: np.ndarray | LoadBranches,
        *,
        contacts: Sequence[tuple[int, int]] = (),
        adjustments: Sequence[sparse.coo_array] = (),
        nodes: np.ndarray | None = None,
        lines: Sequence[int] | np.ndarray = (),
    ) -> None:
        self._relays = _Relays(solver.circuit)
        self._adjustments = len(adjustments)
        self._power_flow = PowerFlow(
            solver,
            ports,
            contacts=contacts,
            adjustments=[*adjustments, *self._relays.adjustments],
            nodes=nodes,
            lines=lines,
            watched=[node for regulator in solver.circuit.regulators for node in regulator.control.sensed],
        )
        self._sensing = sensing_matrix(solver.circuit)[:, self._power_flow.adjusted_nodes].toarray()

    def solve(
        self,
        conditions: Conditions,
        positions: np.ndarray | None = None,
        *,
        tolerance_pu: float = TOLERANCE_PU,
    ) -> tuple[Flow, np.ndarray]:
        """The flow, and the taps: (instants, regulators) in steps from neutral.

        `positions`, (regulators,), are the taps before the first instant. By default they are the model's.
        """
        before = self._relays.model_positions if positions is None else positions
        if len(before):
            state, taps = self._regulate(conditions, before, tolerance_pu)
        else:
            taps = np.zeros((len(conditions.source), 0), int)
            state = self._settle(conditions, taps, tolerance_pu)
        self._follow_jumps(conditions, taps, tolerance_pu, state)
        return self._power_flow.flow(state, conditions.source), taps

    def _regulate(
        self, conditions: Conditions, before: np.ndarray, tolerance_pu: float
    ) -> tuple[State, np.ndarray]:
        """The power flow's state, and the taps."""
        state, controls = self._estimate(conditions, before)
        rows = np.arange(len(conditions.source))
        state_taps = controls.taps.copy()
        state = self._settle(conditions, state_taps, tolerance_pu, state)
        rows, wanted = controls.learn(rows, state_taps, self._sensed_volts(state, state_taps))
        while len(rows):
            found = self._settle(conditions[rows], wanted, tolerance_pu, state[rows])
            final = np.flatnonzero((wanted == controls.taps[rows]).all(axis=1))
            state[rows[final]] = found[final]
            state_taps[rows[final]] = wanted[final]
            rows, wanted = controls.learn(rows, wanted, self._sensed_volts(found, wanted))
        rows = np.flatnonzero((state_taps != controls.taps).any(axis=1))
        state[rows] = self._settle(conditions[rows], controls.taps[rows], tolerance_pu, state[rows])
        return state, controls.taps

    def _estimate(self, conditions: Conditions, before: np.ndarray) -> tuple[State, "_Controls"]:
        """A rough state and rough taps, by one pass from the solution under the median load."""
        instants = len(conditions.source)
        usual = conditions[np.argsort(conditions.power_va.real.sum(axis=1))[[instants // 2]]]
        state, slopes = self._linearise(usual, before)
        controls = _Controls(usual, before, slopes, self._relays.settings)
        controls.estimate(before[None], self._sensed_volts(state, before[None]))
        state, slopes = self._linearise(usual, controls.taps[0])
        taps = controls.taps.repeat(instants, axis=0)
        state = self._settle(conditions, taps, np.inf, state.repeated(instants))
        controls = _Controls(conditions, before, slopes, self._relays.settings)
        controls.estimate(taps, self._sensed_volts(state, taps))
        return state, controls

    def _follow_jumps(
        self, conditions: Conditions, taps: np.ndarray, tolerance_pu: float, state: State
    ) -> None:
        """Where a load's law jumps, two solutions may exist. Takes that which the instant before leads to."""
        sides = self._power_flow.band_sides(state)
        rows = 1 + np.flatnonzero((sides[1:] != sides[:-1]).any(axis=1))
        while len(rows):
            found = state[rows - 1]
            for left in _CONTINUATION:
                nearer = conditions[rows].toward(conditions[rows - 1], left)
                found = self._settle(nearer, taps[rows], tolerance_pu, found)
            found_sides = self._power_flow.band_sides(found)
            other = np.flatnonzero((found_sides != sides[rows]).any(axis=1) & ~found.is_unsolved)
            state[rows[other]] = found[other]
            sides[rows[other]] = found_sides[other]
            rows = 1 + rows[other]
            rows = rows[rows < len(sides)]

    def _settle(
        self, conditions: Conditions, taps: np.ndarray, tolerance_pu: float, start: State | None = None
    ) -> State:
        own = conditions.multiples
        if own is None:
            own = np.zeros((len(taps), self._adjustments))
        return self._power_flow.settle(
            conditions.power_va,
            conditions.source,
            conditions.added_ohm,
            np.hstack([own, turns_multiples(self._relays.turns(taps))]),
            tolerance_pu=tolerance_pu,
            start=start,
        )

    def _sensed_volts(self, state: State, taps: np.ndarray) -> np.ndarray:
        """(instants, regulators) with line-drop compensation."""
        plain, once, twice = np.hsplit((self._sensing @ self._power_flow.adjusted_voltages(state)).T, 3)
        turns = self._relays.turns(taps)
        return abs(plain + (once + twice / turns) / turns)

    def _linearise(self, instant: Conditions, taps: np.ndarray) -> tuple[State, np.ndarray]:
        """The state at `taps`, and the (controls, taps) volts that each senses for a step of each tap."""
        trials = taps + np.eye(len(taps) + 1, len(taps), dtype=int)
        state = self._settle(instant[np.zeros(len(trials), int)], trials, _SLOPE_TOLERANCE_PU)
        volts = self._sensed_volts(state, trials)
        return state[-1:], np.nan_to_num((volts[:-1] - volts[-1]).T.copy())


class _Controls:
    """The taps through time, as far as the power flows that have been solved tell."""

    def __init__(
        self, conditions: Conditions, before: np.ndarray, slopes: np.ndarray, settings: np.ndarray
    ) -> None:
        instants = len(conditions.source)
        self.taps = np.tile(before, (instants, 1))
        self._before = before
        self._slopes = slopes
        self._settings = settings
        self._stuck = np.zeros(self.taps.shape, bool) if conditions.stuck is None else conditions.stuck.copy()
        self._solutions = np.zeros(instants, int)
        self._solved_taps = np.zeros((_MAX_SOLUTIONS, *self.taps.shape), int)
        self._solved_volts = np.zeros(self._solved_taps.shape)

    def learn(self, rows: np.ndarray, taps: np.ndarray, volts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Takes the `volts` that were sensed at `taps`. Returns the rows to solve next, and at which taps."""
        self._solved_taps[self._solutions[rows], rows] = taps
        self._solved_volts[self._solutions[rows], rows] = volts
        self._solutions[rows] += 1
        wanted = np.empty_like(self.taps)
        is_wanted = np.zeros(len(wanted), bool)
        _step_through(
            self._solutions,
            self._solved_taps,
            self._solved_volts,
            self._stuck,
            self._slopes,
            self._settings,
            self._before.astype(int),
            np.zeros(len(self._before), int),
            self.taps,
            wanted,
            is_wanted,
        )
        rows = np.flatnonzero(is_wanted & (self._solutions < _MAX_SOLUTIONS))
        return rows, wanted[rows]

    def estimate(self, taps: np.ndarray, volts: np.ndarray) -> None:
        """Sets the taps from rough `volts` at every instant, which do not count as a solution afterwards."""
        self.learn(np.arange(len(taps)), taps, volts)
        self._solutions[:] = 0


class _Relays:
    """What the regulators' controls sense, and their settings."""

    def __init__(self, circuit: Circuit) -> None:
        regulators = circuit.regulators
        equipment = circuit.equipment
        controls = [regulator.control for regulator in regulators]
        own = [equipment.regulator == index for index in range(len(regulators))]
        self.adjustments = [
            equipment_part(circuit, entries & (equipment.tapped_ends == ends))
            for entries in own
            for ends in (1, 2)
        ]
        self.model_positions = np.array([regulator.position for regulator in regulators], int)
        self._steps = np.array([regulator.step for regulator in regulators])
        self._model_taps = np.array([regulator.tap for regulator in regulators])
        self.settings = np.array(
            [
                (
                    control.set_volts,
                    control.band_volts / 2,
                    regulator.step * regulator.output.rated_volts / control.pt_ratio,
                    1 if regulator.taps_output else -1,
                    round((regulator.min_tap - 1) / regulator.step),
                    round((regulator.max_tap - 1) / regulator.step),
                    control.delay_s,
                )
                for regulator, control in zip(regulators, controls, strict=True)
            ],
            float,
        ).T.copy()

    def turns(self, taps: np.ndarray) -> np.ndarray:
        """Of each tapped winding, against the model's."""
        return (1 + taps * self._steps) / self._model_taps


def sensing_matrix(circuit: Circuit) -> sparse.csr_array:
    """(3 × regulators, nodes + 1): from node voltages to what the controls sense, in three parts.

    A control senses the sum over k of part k ÷ turns^k, where turns are its winding's against the model's.
    """
    equipment = circuit.equipment
    count = len(circuit.regulators)
    entries: list[tuple[int, int, complex]] = []
    for index, regulator in enumerate(circuit.regulators):
        control = regulator.control
        sensed = zip(control.sensed, (1, -1), strict=True)
        entries += [(index, node, sign / control.pt_ratio) for node, sign in sensed if node != EARTH]
        terminal = regulator.output.coils[control.coil][0]
        compensator_ohm = complex(control.r_volts, control.x_volts) / control.ct_amps
        for entry in np.flatnonzero((equipment.regulator == index) & (equipment.rows == terminal)):
            row = equipment.tapped_ends[entry] * count + index
            entries.append((row, equipment.columns[entry], equipment.admittance[entry] * compensator_ohm))
    rows, columns, values = ([entry[part] for entry in entries] for part in range(3))
    return sparse.csr_array((values, (rows, columns)), (3 * count, len(circuit.node_bus) + 1), complex)


@kernel
def _step_through(
    solutions: np.ndarray,
    solved_taps: np.ndarray,
    solved_volts: np.ndarray,
    stuck: np.ndarray,
    slopes: np.ndarray,
    settings: np.ndarray,
    now: np.ndarray,
    moves: np.ndarray,
    taps: np.ndarray,
    wanted: np.ndarray,
    is_wanted: np.ndarray,
) -> None:
    """Fills in the `taps` from those `now` before the first instant, and the taps `wanted` solved next."""
    count = now.size
    for instant in range(solutions.size):
        for _ in range(_MAX_MOVES):
            nearest = 0
            distance = 1 << 30
            for solution in range(solutions[instant]):
                steps = 0
                for unit in range(count):
                    steps += abs(now[unit] - solved_taps[solution, instant, unit])
                if steps < distance:
                    nearest = solution
                    distance = steps
            soonest = np.inf
            is_close = False
            for unit in range(count):
                moves[unit] = 0
                volts = solved_volts[nearest, instant, unit]
                if stuck[instant, unit] or not volts > settings[_SET_VOLTS, unit] / 2:
                    continue
                margin = _CROSS_ERROR_SHARE * distance * settings[_STEP_VOLTS, unit]
                for other in range(count if distance else 0):
                    change = slopes[unit, other] * (now[other] - solved_taps[nearest, instant, other])
                    volts += change
                    margin += _ERROR_SHARE * abs(change)
                moves[unit] = _move(volts, now[unit], settings, unit)
                if distance:
                    lower = _move(volts - margin, now[unit], settings, unit)
                    is_close |= lower != _move(volts + margin, now[unit], settings, unit)
                if moves[unit] and settings[_DELAY, unit] < soonest:
                    soonest = settings[_DELAY, unit]
            if distance and not is_wanted[instant] and (is_close or soonest == np.inf):
                is_wanted[instant] = True
                for unit in range(count):
                    wanted[instant, unit] = now[unit]
            if soonest == np.inf:
                break
            for unit in range(count):
                if settings[_DELAY, unit] == soonest:
                    now[unit] += moves[unit]
        for unit in range(count):
            taps[instant, unit] = now[unit]


@subroutine
def _move(volts: float, tap: int, settings: np.ndarray, unit: int) -> int:
    """The steps that a control takes from `tap` when it senses `volts`."""
    error = settings[_SET_VOLTS, unit] - volts
    if abs(error) <= settings[_HALF_BAND, unit]:
        return 0
    needed = int(abs(error) / settings[_STEP_VOLTS, unit] + 0.5)
    steps = int(_STEP_SHARE * needed) if needed > 1 else needed
    moved = tap + (steps if error * settings[_DIRECTION, unit] > 0 else -steps)
    return int(min(max(moved, settings[_LOWEST, unit]), settings[_HIGHEST, unit])) - tap
