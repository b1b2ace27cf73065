"""A circuit's admittance matrix, factorised, and its voltages during faults, many events at once.

The admittance matrix, with every load at its rated admittance, is factorised once. A fault is a small
correction to that solution (Thevenin's theorem), and what loads and generators draw beyond their rated
admittance is injected as a current until it settles. Volts, amperes and ohms throughout. An array over nodes
has one more entry than the circuit has nodes, which is zero, so that `EARTH` indexes it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gridgene.errors import InputError
from gridgene.network.circuit import EARTH, Circuit, LoadBranches
from gridgene.network.factors import Factors
from gridgene.network.model import Network
from gridgene.phasors import BALANCED

TOLERANCE_PU = 2e-5
MAX_ROUNDS = 25  # An inverter cut off behind a bolted fault has no voltage to follow, and never settles.
DENSE_NODES = 700  # Below this the whole impedance matrix is faster than its sparse factors.
_BATCH_VALUES = 25_000  # Events × loads that stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Operation:
    """How loads, generators and the source stand, a row per event."""

    loads: np.ndarray  # (events, loads) times each load's rated power
    impedance_share: np.ndarray  # (events,) how much of each load is a plain impedance, whatever its law
    source: np.ndarray  # (events, 3) complex, times each phase of the source's voltage

    @classmethod
    def rated(cls, circuit: Circuit, events: int = 1) -> "Operation":
        return cls(
            np.ones((events, len(circuit.loads.power))), np.zeros(events), np.ones((events, 3), complex)
        )

    def __getitem__(self, events: slice | np.ndarray) -> "Operation":
        return Operation(self.loads[events], self.impedance_share[events], self.source[events])


@dataclass(frozen=True, eq=False)
class Shunts:
    """What each event connects part of the way along a line: a fault, a motor or a capacitor."""

    line: np.ndarray  # (events,) index into the circuit's lines
    position: np.ndarray  # (events,) from 0 at the line's first bus to 1 at its second
    admittance: np.ndarray  # (events, 3, 3)

    def __getitem__(self, events: slice | np.ndarray) -> "Shunts":
        return Shunts(self.line[events], self.position[events], self.admittance[events])


@dataclass(frozen=True, eq=False)
class Solution:
    voltages: np.ndarray  # (events, nodes asked for)
    shunt_currents: np.ndarray  # (events, 3)


def circuit_of(network: Network) -> Circuit:
    """The three-phase circuit, which faults need."""
    if network.three_phase is None:
        raise InputError("simulating faults needs a three-phase model, from OpenDSS or CIM")
    return network.three_phase


class Solver:
    """The network with its switches as they stand.

    Without `model_loads` the matrix is the bare network's, for a `flow.PowerFlow` with powers of its own.
    """

    def __init__(self, network: Network, *, model_loads: bool = True) -> None:
        self.circuit = circuit = network.circuit
        self.size = len(circuit.node_bus) + 1
        bases = np.array([bus.base_kv for bus in network.buses]) * 1000 / 3**0.5
        self.base_voltage = np.append(bases[circuit.node_bus], 1)
        opened = {branch.name for branch in network.branches if not branch.closed}
        self.closed = np.array([name not in opened for name in circuit.lines.names], bool)
        self.line_admittance = _invert(circuit.lines.impedance) * self.closed[:, None, None]
        self.source_admittance = _invert(circuit.sources.impedance)
        loads = circuit.loads
        self.load_voltages = _load_voltages(loads, self.size)  # (loads, nodes)
        self._injection = sparse.csr_array(self.load_voltages.conj().T)
        self._load_admittance = loads.power.conj() / loads.base_voltage**2 * model_loads
        self.rated_admittance = np.where(loads.generator < 0, self._load_admittance, 0)
        self._model_lines()
        admittance = self._admittance()
        islands = connected_components(abs(admittance[:-1, :-1]), directed=False)[1]
        fed = circuit.sources.nodes[circuit.sources.nodes != EARTH]
        self.energised = np.append(np.isin(islands, islands[fed]), False)
        live = sparse.diags_array(self.energised.astype(float))
        try:
            self.factors = Factors(
                sparse.csc_array(live @ admittance @ live + sparse.eye_array(self.size) - live)
            )
        except RuntimeError:
            raise InputError("the model does not solve: part of it has no path to earth") from None
        currents = np.zeros((3, self.size), complex)
        for nodes, voltage, matrix in zip(
            circuit.sources.nodes, circuit.sources.voltage, self.source_admittance, strict=True
        ):
            currents[:, nodes] += (matrix * voltage).T
        self.source_response = self.respond(currents)  # (3, nodes) to each phase of the source alone

    def _model_lines(self) -> None:
        """Sparse matrices with a row for each conductor, numbered line × conductors + conductor."""
        lines = self.circuit.lines
        ratio = np.ones(len(lines.names)) if lines.ratio is None else lines.ratio
        self.conductor_ratio = np.repeat(ratio, lines.nodes.shape[2])
        stepped = sparse.diags_array(1 / self.conductor_ratio)
        first = stepped @ at_nodes(lines.nodes[:, 0].ravel(), self.size)
        second = at_nodes(lines.nodes[:, 1].ravel(), self.size)
        shunt = _block_diagonal(lines.shunt * self.closed[:, None, None])
        self.series_admittance = _block_diagonal(self.line_admittance)  # (conductors, conductors)
        # From node voltages to the current in each conductor's series impedance, and to that into each end.
        self.series_currents = sparse.csr_array(self.series_admittance @ (first - second))
        self.end_currents = (
            sparse.csr_array(stepped @ (shunt @ first + self.series_currents)),
            sparse.csr_array(shunt @ second - self.series_currents),
        )

    def _admittance(self) -> sparse.csr_array:
        circuit = self.circuit
        equipment = circuit.equipment
        fed = at_nodes(circuit.sources.nodes.ravel(), self.size)
        matrix = fed.T @ _block_diagonal(self.source_admittance) @ fed
        for end, currents in enumerate(self.end_currents):
            matrix += at_nodes(circuit.lines.nodes[:, end].ravel(), self.size).T @ currents
        matrix += sparse.coo_array((equipment.admittance, (equipment.rows, equipment.columns)), matrix.shape)
        matrix += self._injection @ sparse.diags_array(self.rated_admittance) @ self.load_voltages
        matrix.eliminate_zeros()
        return sparse.csr_array(matrix)

    def respond(self, currents: np.ndarray) -> np.ndarray:
        """The voltages that injected `currents`, (cases, nodes), add."""
        return self.factors.solve((currents * self.energised).T).T

    def impedance(self, nodes: np.ndarray) -> np.ndarray:
        """Rows of the impedance matrix, which is symmetric: (len(nodes), nodes)."""
        if self.size <= DENSE_NODES:
            return self._dense[nodes]
        currents = np.zeros((len(nodes), self.size), complex)
        currents[np.arange(len(nodes)), nodes] = 1
        return self.respond(currents)

    @cached_property
    def _dense(self) -> np.ndarray:
        return np.ascontiguousarray(self.respond(np.eye(self.size, dtype=complex)))

    @cached_property
    def _dense_to_loads(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The voltage at loads by node injected, at nodes by load injected, and at loads by load injected."""
        at_loads = np.ascontiguousarray(self._dense @ self.load_voltages.T)
        return at_loads, np.ascontiguousarray(self._dense @ self._injection), self._injection.T @ at_loads

    def load_currents(self, voltages: np.ndarray, operation: Operation) -> np.ndarray:
        """What each load draws at `voltages`, (events, loads), by the laws that `LoadBranches` describes."""
        loads = self.circuit.loads
        active, reactive = loads.admittance_factors(abs(voltages))
        plain = operation.impedance_share[:, None] * (loads.generator < 0)
        admittance = np.empty(plain.shape, complex)
        admittance.real = (active + plain * (1 - active)) * self._load_admittance.real
        admittance.imag = (reactive + plain * (1 - reactive)) * self._load_admittance.imag
        return admittance * operation.loads * voltages

    def solve(
        self,
        operation: Operation,
        shunts: Shunts | None,
        nodes: np.ndarray | None = None,
        *,
        max_rounds: int = MAX_ROUNDS,
    ) -> Solution:
        """The voltages at `nodes`, or at all."""
        events = len(operation.source)
        step = max(_BATCH_VALUES // max(len(self.rated_admittance), 1), 32)
        watched = None if nodes is None else self.impedance(nodes)
        from_loads = None if watched is None else self._injection.T @ watched.T
        voltages = []
        currents = []
        for start in range(0, max(events, 1), step):
            batch = operation[start : start + step]
            point = _Point(self, shunts[start : start + step]) if shunts else None
            extra, current = self._settle(batch, point, max_rounds)
            if watched is None:
                injected = (self._injection @ extra.T).T
                if point:
                    np.subtract.at(
                        injected, (np.arange(len(extra))[:, None], point.nodes), point.spread(current)
                    )
                voltage = batch.source @ self.source_response + self.respond(injected)
            else:
                voltage = batch.source @ self.source_response[:, nodes] + extra @ from_loads
                if point:
                    voltage -= (point.spread(current)[:, None] @ watched.T[point.nodes])[:, 0]
            voltages.append(voltage)
            currents.append(current)
        return Solution(np.concatenate(voltages), np.concatenate(currents))

    def _settle(
        self, operation: Operation, point: "_Point | None", max_rounds: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The current that each load injects beyond its rated admittance's, and the current of the shunt."""
        unloaded = operation.source @ (self.load_voltages @ self.source_response.T).T
        extra = np.zeros_like(unloaded)
        current = np.zeros((len(unloaded), 3), complex)
        voltages = np.zeros_like(unloaded)
        tolerance = TOLERANCE_PU * self.circuit.loads.base_voltage
        moving: slice | np.ndarray = slice(None)
        for done in range(max_rounds):
            latest = unloaded[moving] + self._at_loads(extra[moving]) if done else unloaded.copy()
            if point:
                current[moving] = point.current(operation.source[moving], extra[moving], moving)
                latest -= (current[moving][:, None] @ point.at_loads[moving])[:, 0]
            changed = (abs(latest - voltages[moving]) > tolerance).any(axis=1)
            if not changed.any() or done == max_rounds - 1:
                break
            voltages[moving] = latest
            if 2 * changed.sum() < len(changed):
                moving = np.arange(len(extra))[moving][changed]
                latest = latest[changed]
            extra[moving] = self.rated_admittance * latest - self.load_currents(latest, operation[moving])
        return extra, current

    def _at_loads(self, injected: np.ndarray) -> np.ndarray:
        if self.size <= DENSE_NODES:
            return injected @ self._dense_to_loads[2]
        return (self.load_voltages @ self.respond((self._injection @ injected.T).T).T).T

    def impedances_about(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For groups of `nodes`: the impedances among each group, to the loads, and from the loads."""
        if self.size <= DENSE_NODES:
            rows = self._dense
            place = nodes
            (to_loads, from_loads, _) = self._dense_to_loads
        else:
            distinct, place = np.unique(nodes, return_inverse=True)
            rows = self.impedance(distinct)
            to_loads = rows @ self.load_voltages.T
            from_loads = rows @ self._injection
        return rows[place[:, :, None], nodes[:, None]], to_loads[place], from_loads[place]


class _Point:
    """A shunt at x along a line draws (1 − x) of its current from the first bus and x from the second."""

    def __init__(self, solver: Solver, shunts: Shunts) -> None:
        lines = solver.circuit.lines
        self.nodes = lines.nodes[shunts.line, :, :3].reshape(-1, 6)
        self._shares = end_shares(shunts.position)
        among, to_loads, from_loads = solver.impedances_about(self.nodes)
        self.at_loads = self._shares @ to_loads
        self._from_loads = self._shares @ from_loads
        self._from_source = self._shares @ solver.source_response.T[self.nodes]
        own = thevenin(among, lines.impedance[shunts.line, :3, :3], shunts.position)
        self._gain = np.linalg.solve(np.eye(3) + shunts.admittance @ own, shunts.admittance)

    def current(self, source: np.ndarray, extra: np.ndarray, events: slice | np.ndarray) -> np.ndarray:
        open_circuit = (
            self._from_source[events] @ source[..., None] + self._from_loads[events] @ extra[..., None]
        )
        return (self._gain[events] @ open_circuit)[..., 0]

    def spread(self, current: np.ndarray) -> np.ndarray:
        return (current[:, None] @ self._shares)[:, 0]


def end_shares(position: np.ndarray) -> np.ndarray:
    """(..., 3, 6): from the phases at a line's two ends to those at `position`."""
    x = np.asarray(position, complex)[..., None, None]
    return np.concatenate([(1 - x) * np.eye(3), x * np.eye(3)], axis=-1)


def thevenin(among_ends: np.ndarray, line_impedance: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Zff = (1 − x)²·Zii + x²·Zjj + x(1 − x)·(Zij + Zji + Zline)"""
    x = np.asarray(position)[..., None, None]
    half = line_impedance.shape[-1]
    first = among_ends[..., :half, :half]
    second = among_ends[..., half:, half:]
    across = among_ends[..., :half, half:] + among_ends[..., half:, :half] + line_impedance
    return (1 - x) ** 2 * first + x**2 * second + x * (1 - x) * across


def _invert(impedance: np.ndarray) -> np.ndarray:
    absent = np.eye(impedance.shape[-1]) * (impedance == 0).all(axis=-1, keepdims=True)
    return np.linalg.inv(impedance + absent) - absent


def at_nodes(nodes: np.ndarray, size: int) -> sparse.csr_array:
    """(len(nodes), size): picks the voltage of each node, which is nothing for `EARTH`."""
    is_node = nodes != EARTH
    starts = np.append(0, np.cumsum(is_node))
    return sparse.csr_array((np.ones(starts[-1], complex), nodes[is_node], starts), (len(nodes), size))


def across(pairs: np.ndarray, size: int) -> sparse.csr_array:
    """(len(pairs), size): from node voltages to the voltage across each of `pairs`, (pairs, 2)."""
    return at_nodes(pairs[:, 0], size) - at_nodes(pairs[:, 1], size)


def _block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    count, width, _ = blocks.shape
    block, row, column = np.nonzero(blocks)
    indices = block * width + row, block * width + column
    return sparse.csr_array((blocks[block, row, column], indices), (count * width, count * width))


def _load_voltages(loads: LoadBranches, size: int) -> sparse.csr_array:
    """From node voltages to the voltage that each load follows."""
    count = len(loads.power)
    own = across(loads.nodes, size)
    rows, columns, values = np.broadcast_arrays(
        loads.balanced[:, :, None],
        loads.balanced[:, None],
        np.outer(BALANCED, BALANCED.conj()) / 3 - np.eye(3),
    )
    to_positive = sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), (count, count))
    return own + to_positive @ own
