"""Time series with voltage regulators under control.

A tap depends on the one before it, so the instants are not independent. They are still solved together: the
controls are stepped through time on a linear model of what they sense, the instants whose taps moved are
solved again, and so on until no tap changes. The control law is that of OpenDSS's static mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gridgene.compiling import kernel
from gridgene.network.circuit import EARTH, Circuit, LoadBranches, NodePair
from gridgene.network.flow import TOLERANCE_PU, Flow, PowerFlow
from gridgene.network.solver import Solver

_MAX_ROUNDS = 30
_MAX_MOVES = 60  # at one instant; controls that hunt are left where they are
_FIRST_TOLERANCE_PU = 3e-3  # The first round only has to find the taps roughly.
_STEP_SHARE = 0.7  # of the steps that would reach the set point, a control takes this share at a time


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
    return np.stack([1 / turns - 1, 1 / turns**2 - 1], axis=2).reshape(len(turns), -1)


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
        nodes = np.arange(solver.size) if nodes is None else nodes
        self._wanted = len(nodes)
        self._adjustments = len(adjustments)
        self._power_flow = PowerFlow(
            solver,
            ports,
            contacts=contacts,
            adjustments=[*adjustments, *self._relays.adjustments],
            nodes=np.concatenate([nodes, self._relays.nodes]),
            lines=lines,
        )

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
        relays = self._relays
        start = relays.model_positions if positions is None else positions
        taps = np.tile(start, (len(conditions.power_va), 1))
        stuck = np.zeros(taps.shape, bool) if conditions.stuck is None else conditions.stuck.copy()
        if len(start):
            slopes = self._slopes(conditions, start)
            _, volts = self._at(conditions, taps, _FIRST_TOLERANCE_PU)
            taps = _step_through(volts, taps, start, stuck, slopes, relays.settings)
        flow, volts = self._at(conditions, taps, tolerance_pu)
        settled = 0
        for _ in range(_MAX_ROUNDS if len(start) else 0):
            rest = slice(settled, None)
            before = taps[settled - 1] if settled else start
            stepped = _step_through(volts[rest], taps[rest], before, stuck[rest], slopes, relays.settings)
            moved = settled + np.flatnonzero((stepped != taps[rest]).any(axis=1))
            if not len(moved):
                break
            taps[rest] = stepped
            settled = moved[0] + 1  # Or a control at the edge of its band could swing for ever.
            again, volts[moved] = self._at(conditions[moved], taps[moved], tolerance_pu)
            flow.voltages[moved] = again.voltages
            flow.currents[moved] = again.currents
            flow.source_power[moved] = again.source_power
        return replace(flow, voltages=flow.voltages[:, : self._wanted]), taps

    def _at(self, conditions: Conditions, taps: np.ndarray, tolerance_pu: float) -> tuple[Flow, np.ndarray]:
        """The flow at these taps, and the volts that each control then senses."""
        turns = self._relays.turns(taps)
        own = np.zeros((len(taps), self._adjustments))
        multiples = own if conditions.multiples is None else conditions.multiples
        flow = self._power_flow.solve(
            conditions.power_va,
            conditions.source,
            conditions.added_ohm,
            np.hstack([multiples, turns_multiples(turns)]),
            tolerance_pu=tolerance_pu,
        )
        return flow, self._relays.sensed_volts(flow.voltages[:, self._wanted :], turns)

    def _slopes(self, conditions: Conditions, start: np.ndarray) -> np.ndarray:
        """(regulators, regulators): the volts that each control senses for a step of each tap."""
        trials = start + np.eye(len(start) + 1, len(start), dtype=int)
        _, volts = self._at(conditions[np.zeros(len(trials), int)], trials, TOLERANCE_PU)
        return np.nan_to_num((volts[:-1] - volts[-1]).T.copy())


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
        sensed = [node for control in controls for node in control.sensed]
        wired = equipment.columns[equipment.regulator >= 0] if regulators else np.zeros(0, int)
        self.nodes = np.unique(np.concatenate([wired, np.array(sensed, int)]))
        self.model_positions = np.array([regulator.position for regulator in regulators], int)
        self._steps = np.array([regulator.step for regulator in regulators])
        self._model_taps = np.array([regulator.tap for regulator in regulators])
        # A control senses Σ over k of (voltages @ `_sensing[k]`) ÷ turns^k.
        self._sensing = np.zeros((3, len(self.nodes), len(regulators)), complex)
        for index, (regulator, control) in enumerate(zip(regulators, controls, strict=True)):
            self._sensing[0, self.nodes.searchsorted(control.sensed), index] = (
                np.array([1, -1]) / control.pt_ratio
            )
            entries = own[index] & (equipment.rows == regulator.output.coils[control.coil][0])
            compensated = equipment.admittance[entries] * complex(control.r_volts, control.x_volts)
            places = (
                equipment.tapped_ends[entries],
                self.nodes.searchsorted(equipment.columns[entries]),
                index,
            )
            np.add.at(self._sensing, places, compensated / control.ct_amps)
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

    def sensed_volts(self, voltages: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """(instants, regulators) with line-drop compensation, for the `voltages` of `nodes`."""
        plain, once, twice = voltages @ self._sensing
        return abs(plain + (once + twice / turns) / turns)


@kernel
def _step_through(
    volts: np.ndarray,
    solved_taps: np.ndarray,
    start: np.ndarray,
    stuck: np.ndarray,
    slopes: np.ndarray,
    settings: np.ndarray,
) -> np.ndarray:
    """The taps at each instant. `volts` were sensed at `solved_taps`, and change from there by `slopes`."""
    set_volts, half_band, step_volts, direction, lowest, highest, delay = settings
    count = len(start)
    taps = np.empty_like(solved_taps)
    now = start.copy()
    moves = np.zeros(count, np.int64)
    for instant in range(len(volts)):
        for _ in range(_MAX_MOVES):
            soonest = np.inf
            for unit in range(count):
                error = set_volts[unit] - volts[instant, unit]
                for other in range(count):
                    error -= slopes[unit, other] * (now[other] - solved_taps[instant, other])
                moves[unit] = 0
                is_live = volts[instant, unit] > set_volts[unit] / 2
                if is_live and abs(error) > half_band[unit] and not stuck[instant, unit]:
                    needed = np.rint(abs(error) / step_volts[unit])
                    steps = (
                        min(max(np.floor(_STEP_SHARE * needed), 1), needed) * np.sign(error) * direction[unit]
                    )
                    moves[unit] = min(max(now[unit] + steps, lowest[unit]), highest[unit]) - now[unit]
                    if moves[unit]:
                        soonest = min(soonest, delay[unit])
            if soonest == np.inf:
                break
            for unit in range(count):
                if delay[unit] == soonest:
                    now[unit] += moves[unit]
        for unit in range(count):
            taps[instant, unit] = now[unit]
    return taps
