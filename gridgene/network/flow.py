"""Power flow for thousands of instants at once, by the implicit Z-bus method.

The solver's admittance matrix is factorised once. Whatever changes from instant to instant is an injected
current, which is iterated until it settles (the compensation theorem):

- A constant power S across a pair of nodes injects (S ÷ V)*.
- An added series impedance z is a voltage z·I in its conductor.
- A change ΔY among a few nodes, such as a tap's, injects −(1 + ΔY·Z)⁻¹·ΔY times their voltages without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridgene.network.circuit import EARTH, LoadBranches
from gridgene.network.factors import Transfer
from gridgene.network.solver import Solver, across, at_nodes

TOLERANCE_PU = 1e-7  # of a pass's change in each voltage; what is then left is about ten times smaller
MAX_PASSES = 100
_BLOCK_VALUES = 24_000  # Instants × unknowns that stay in the processor's cache.
_MIN_BLOCK_INSTANTS = 32
_CACHED_VALUES = 1_000_000  # of compensations
_DEAD_PU = 1e-3


@dataclass(frozen=True, eq=False)
class Flow:
    """Complex values, a row per instant. A row is NaN where the power flow has no solution."""

    voltages: np.ndarray  # (instants, nodes asked for) in volts; 0 where a node is cut off from the source
    currents: np.ndarray  # (instants, lines asked for, 2 ends, conductors) in amperes, into the line
    source_power: np.ndarray  # (instants, 3) in VA, from each phase of the first source into its bus


@dataclass(frozen=True, eq=False)
class State:
    """Where the iteration of a `PowerFlow` stands: two arrays, (unknowns, instants). Index it by instant."""

    unknowns: np.ndarray  # the ports' currents, the contacts' voltages and the adjusted nodes' currents
    seen: np.ndarray  # the ports' voltages, the contacts' currents and the adjusted nodes' voltages

    @property
    def is_unsolved(self) -> np.ndarray:
        """(instants,) All that is seen at such an instant is NaN."""
        return np.isnan(self.seen[:1]).any(axis=0)

    def __getitem__(self, instants: slice | np.ndarray) -> "State":
        """A copy."""
        if isinstance(instants, slice):
            return State(self.unknowns[:, instants].copy(), self.seen[:, instants].copy())
        return State(self.unknowns.take(instants, axis=1), self.seen.take(instants, axis=1))

    def repeated(self, count: int) -> "State":
        """Each instant `count` times."""
        return State(self.unknowns.repeat(count, axis=1), self.seen.repeat(count, axis=1))

    def __setitem__(self, instants: slice | np.ndarray, other: "State") -> None:
        self.unknowns[:, instants] = other.unknowns
        self.seen[:, instants] = other.seen


@dataclass(frozen=True, eq=False)
class _Given:
    """A column for each instant that is still being iterated."""

    loading: np.ndarray  # (ports, instants) VA, or the rated siemens of ports that follow laws
    unloaded: np.ndarray  # (unknowns, instants) what is seen while the unknowns are all zero
    contact_gain: np.ndarray  # (contacts, instants)
    compensation: np.ndarray  # (instants, adjusted nodes, adjusted nodes), or empty if nothing is adjusted

    def __getitem__(self, kept: np.ndarray) -> "_Given":
        return _Given(
            self.loading.take(kept, axis=1),
            self.unloaded.take(kept, axis=1),
            self.contact_gain.take(kept, axis=1),
            self.compensation[kept],
        )

    def compensating_currents(self, voltages: np.ndarray) -> np.ndarray:
        """(adjusted nodes, instants), for the `voltages` that those nodes would have without adjustments."""
        if not self.compensation.size:
            return np.zeros_like(voltages)
        return (self.compensation @ voltages.T[..., None])[..., 0].T


class PowerFlow:
    """Given powers at chosen ports, on a solver's network with its switches as they stand.

    Args:
        solver: Make it with `model_loads=False`, unless the model's loads are to stay, as impedances.
        ports: (ports, 2) nodes. Power is injected at the first, and returns by the second, often `EARTH`.
            Each power is constant. Give `LoadBranches` instead, and each follows its branch's law of voltage.
        contacts: The (line, conductor) of each place where a series impedance may be added.
        adjustments: Sparse (nodes + 1, nodes + 1) admittances of which multiples may be added to the network.
        nodes: Those whose voltages are wanted. By default all, and a last column of zeros for `EARTH`.
        lines: Those whose currents are wanted, as indices into the circuit's lines.
        watched: Nodes to count among the adjusted ones, whose voltages every `State` holds.
    """

    def __init__(
        self,
        solver: Solver,
        ports: np.ndarray | LoadBranches,
        *,
        contacts: Sequence[tuple[int, int]] = (),
        adjustments: Sequence[sparse.coo_array] = (),
        nodes: np.ndarray | None = None,
        lines: Sequence[int] | np.ndarray = (),
        watched: Sequence[int] = (),
    ) -> None:
        self._solver = solver
        self._laws = ports if isinstance(ports, LoadBranches) else None
        pairs = np.asarray(self._laws.nodes if self._laws else ports, int).reshape(-1, 2)
        width = solver.circuit.lines.nodes.shape[2]
        in_series = np.array([line * width + conductor for line, conductor in contacts], int)
        adjusted, self._adjustments = _compact(adjustments, [node for node in watched if node != EARTH])
        self.adjusted_nodes = adjusted
        self._cached_compensations: dict[bytes, np.ndarray] = {}
        self._ports = slice(0, len(pairs))
        self._contacts = slice(len(pairs), len(pairs) + len(in_series))
        self._adjusted = slice(self._contacts.stop, self._contacts.stop + len(adjusted))
        # By reciprocity, the matrix that gives what is seen is the transpose of that which injects unknowns.
        feedback = sparse.vstack(
            [across(pairs, solver.size), solver.series_currents[in_series], at_nodes(adjusted, solver.size)],
            format="csr",
        )
        unknowns = feedback.shape[0]
        own_drop = sparse.eye_array(len(in_series), unknowns, k=len(pairs), format="csr")
        by_drop = -solver.series_admittance[:, in_series] @ own_drop  # (conductors, unknowns)
        self._feedback = Transfer(solver.factors, feedback, feedback, own_drop.T @ by_drop[in_series])
        self._seen_from_source = feedback @ solver.source_response.T
        to_each = self._feedback(np.eye(unknowns, unknowns - len(pairs), -len(pairs)))
        self._loop_admittance = -to_each[self._contacts].diagonal()[:, None]
        self._from_adjusted = to_each[:, len(in_series) :].copy()
        nodes = np.arange(solver.size) if nodes is None else np.asarray(nodes, int)
        conductors = (np.asarray(lines, int)[:, None] * width + np.arange(width)).ravel()
        self._shape = (len(nodes), len(lines), width)
        observed, direct = _outputs(solver, nodes, conductors, by_drop)
        self._outputs = Transfer(solver.factors, feedback, observed, direct)
        self._outputs_from_source = observed @ solver.source_response.T
        contact_nodes = solver.circuit.lines.nodes[:, 1].ravel()[in_series]
        self._base_volts = solver.base_voltage[np.concatenate([pairs.max(axis=1), contact_nodes, adjusted])]
        is_dead = abs(self._seen_from_source.sum(axis=1)) <= _DEAD_PU * self._base_volts
        self._dead_ports = np.flatnonzero(is_dead[self._ports])

    def solve(
        self,
        power_va: np.ndarray,
        source: np.ndarray | float = 1.0,
        added_ohm: np.ndarray | None = None,
        multiples: np.ndarray | None = None,
        *,
        tolerance_pu: float = TOLERANCE_PU,
    ) -> Flow:
        """The flow at each instant.

        Args:
            power_va: (instants, ports) complex power injected, so that a load is negative. A circuit of one
                conductor takes a third of the network's (`Circuit.power_share`). A dead port takes none.
            source: Times the voltage that the model gives its source: one, (instants,) or (instants, 3).
            added_ohm: (instants, contacts) in series with each contact's conductor, real or complex.
            multiples: (instants, adjustments) real; how many times each adjustment is added.
            tolerance_pu: An instant is solved when a pass changes no voltage by more.
        """
        state = self.settle(power_va, source, added_ohm, multiples, tolerance_pu=tolerance_pu)
        return self.flow(state, source)

    def settle(
        self,
        power_va: np.ndarray,
        source: np.ndarray | float = 1.0,
        added_ohm: np.ndarray | None = None,
        multiples: np.ndarray | None = None,
        *,
        tolerance_pu: float = TOLERANCE_PU,
        start: State | None = None,
    ) -> State:
        """The first half of `solve`. Iteration may `start` from an earlier state, which is overwritten."""
        instants = len(power_va)
        source = _by_phase(source, instants)
        if added_ohm is None:
            added_ohm = np.zeros((instants, len(self._loop_admittance)))
        if multiples is None:
            multiples = np.zeros((instants, len(self._adjustments)))
        compensations, chosen = self._compensations(multiples)
        tolerance_volts = tolerance_pu * self._base_volts[:, None]
        settled = start or State(*np.empty((2, len(self._base_volts), instants), complex))
        with np.errstate(all="ignore"):  # An instant without a solution ends as NaN.
            for block in _blocks(*settled.seen.shape):
                compensation = compensations[chosen[block]]
                given = self._given(power_va[block], source[block], added_ohm[block], compensation)
                state = self._resumed(given, start[block]) if start else self._unloaded(given)
                settled[block] = self._iterate(given, state, tolerance_volts, MAX_PASSES)
        return settled

    def flow(self, state: State, source: np.ndarray | float = 1.0) -> Flow:
        """The second half of `solve`."""
        instants = state.unknowns.shape[1]
        source = _by_phase(source, instants)
        nodes, lines, width = self._shape
        outputs = np.empty((len(self._outputs_from_source), instants), complex)
        for block in _blocks(*state.unknowns.shape):
            unloaded = self._outputs_from_source @ source[block].T
            outputs[:, block] = self._outputs.add(state.unknowns[:, block], unloaded)
        outputs[:, state.is_unsolved] = np.nan
        at_source = outputs[-3:].T
        behind = source * self._solver.circuit.sources.voltage[0]
        supplied = (behind - at_source) @ self._solver.source_admittance[0].T
        currents = outputs[nodes:-3].reshape(2, lines, width, instants).transpose(3, 1, 0, 2)
        return Flow(outputs[:nodes].T, currents, at_source * supplied.conj())

    def adjusted_voltages(self, state: State) -> np.ndarray:
        """(adjusted nodes, instants)"""
        return state.seen[self._adjusted]

    def band_sides(self, state: State) -> np.ndarray:
        """(instants, ports whose laws jump) −1 where one is below its band, 1 above it, and 0 within."""
        if (laws := self._laws) is None:
            return np.zeros((state.seen.shape[1], 0), np.int8)
        (ports,) = np.nonzero(laws.jumps)
        volts = abs(state.seen[ports]).T
        is_above = volts > (laws.max_pu * laws.base_voltage)[ports]
        return is_above.astype(np.int8) - (volts < (laws.min_pu * laws.base_voltage)[ports])

    def _compensations(self, multiples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """−(1 + ΔY·Z)⁻¹·ΔY for each distinct row of `multiples`, and which of them each instant has.

        They are cached, since taps keep returning to the same steps.
        """
        if not multiples.any():
            return np.zeros((1, 0, 0)), np.zeros(len(multiples), int)
        cached = self._cached_compensations
        if len(cached) * len(self.adjusted_nodes) ** 2 > _CACHED_VALUES:
            cached.clear()
        numbers: dict[bytes, int] = {}
        chosen = np.array(
            [numbers.setdefault(row.tobytes(), len(numbers)) for row in multiples.astype(float)]
        )
        if new := [key for key in numbers if key not in cached]:
            change = np.tensordot([np.frombuffer(key) for key in new], self._adjustments, 1)
            impedance = self._from_adjusted[self._adjusted]
            found = -np.linalg.solve(np.eye(len(impedance)) + change @ impedance, change)
            cached.update(zip(new, found, strict=True))
        return np.array([cached[key] for key in numbers]), chosen

    def _given(
        self, power_va: np.ndarray, source: np.ndarray, added_ohm: np.ndarray, compensation: np.ndarray
    ) -> _Given:
        loading = np.array(power_va.T, complex, order="C")
        loading[self._dead_ports] = 0
        if self._laws:
            loading.view(float)[:] *= 1 / self._laws.base_voltage[:, None] ** 2
            np.conjugate(loading, out=loading)
        unloaded = self._seen_from_source @ source.T
        unloaded[self._dead_ports] = 1  # Any voltage will do to divide no power by.
        # Each contact is solved with its own loop, so that one far above the loop's impedance converges too.
        gain = added_ohm.T / (1 + added_ohm.T * self._loop_admittance)
        return _Given(loading, unloaded, gain, compensation)

    def _unloaded(self, given: _Given) -> State:
        state = State(np.zeros_like(given.unloaded), given.unloaded.copy())
        self._compensate(given, state)
        return state

    def _resumed(self, given: _Given, state: State) -> State:
        """`state`, made to suit the given adjustments. An instant that had no solution starts afresh."""
        adjusted = self._adjusted
        earlier = state.unknowns[adjusted]
        currents = given.compensating_currents(state.seen[adjusted] - self._from_adjusted[adjusted] @ earlier)
        np.add(state.seen, self._from_adjusted @ (currents - earlier), out=state.seen)
        state.unknowns[adjusted] = currents
        (failed,) = np.nonzero(state.is_unsolved)
        if len(failed):
            state[failed] = self._unloaded(given[failed])
        return state

    def _iterate(self, given: _Given, state: State, tolerance_volts: np.ndarray, passes: int) -> State:
        """Once half of the instants have settled, it goes on with the others alone."""
        contacts = self._contacts
        unknowns = state.unknowns
        moving = np.arange(unknowns.shape[1])
        while passes and 2 * len(moving) > unknowns.shape[1]:
            passes -= 1
            drops = given.contact_gain * (state.seen[contacts] + self._loop_admittance * unknowns[contacts])
            drop_change = drops - unknowns[contacts]
            unknowns[contacts] = drops
            self._draw(given.loading, state.seen[self._ports], unknowns[self._ports])
            unknowns[self._adjusted] = 0
            change = state.seen
            state = State(unknowns, self._feedback.add(unknowns, given.unloaded.copy()))
            self._compensate(given, state)
            change -= state.seen
            change[contacts] = drop_change
            excess = (abs(change) - tolerance_volts).max(axis=0, initial=0)
            (moving,) = np.nonzero(excess > 0)
        is_unsolved = np.isnan(excess)
        if not passes:
            is_unsolved[moving] = True
        elif len(moving):
            state[moving] = self._iterate(given[moving], state[moving], tolerance_volts, passes)
        state.seen[:, is_unsolved] = np.nan
        return state

    def _draw(self, loading: np.ndarray, voltages: np.ndarray, currents: np.ndarray) -> None:
        """Sets the `currents` that the ports inject at `voltages`."""
        if self._laws is None:
            np.divide(loading, voltages, out=currents)
            np.conjugate(currents, out=currents)
            return
        # Single precision errs by 1e-7 of a load's current, and so by far less than that of a voltage.
        active, reactive = self._laws.admittance_factors(abs(voltages.astype(np.complex64)).T)
        np.multiply(loading.real, active.T, out=currents.real)
        np.multiply(loading.imag, reactive.T, out=currents.imag)
        currents *= voltages

    def _compensate(self, given: _Given, state: State) -> None:
        """Adds the adjusted nodes' currents, and their effect, to a `state` that lacks them."""
        if given.compensation.size:
            currents = given.compensating_currents(state.seen[self._adjusted])
            state.unknowns[self._adjusted] = currents
            np.add(state.seen, self._from_adjusted @ currents, out=state.seen)


def _by_phase(source: np.ndarray | float, instants: int) -> np.ndarray:
    """(instants, 3)"""
    source = np.asarray(source, complex)
    return np.broadcast_to(source if source.ndim == 2 else source.reshape(-1, 1), (instants, 3))


def _blocks(unknowns: int, instants: int) -> Iterator[slice]:
    step = max(_BLOCK_VALUES // max(unknowns, 1), _MIN_BLOCK_INSTANTS)
    return (slice(start, start + step) for start in range(0, instants, step))


def _compact(adjustments: Sequence[sparse.coo_array], others: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The adjustments' nodes with the `others`, and the adjustments among them: (adjustments, n, n)."""
    nodes = np.unique(np.concatenate([np.array(others, int), *(matrix.row for matrix in adjustments)]))
    compact = np.zeros((len(adjustments), len(nodes), len(nodes)), complex)
    for dense, matrix in zip(compact, adjustments, strict=True):
        np.add.at(dense, (nodes.searchsorted(matrix.row), nodes.searchsorted(matrix.col)), matrix.data)
    return nodes, compact


def _outputs(
    solver: Solver, nodes: np.ndarray, conductors: np.ndarray, by_drop: sparse.csr_array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The wanted voltages, each end's currents and the source's voltages: by node voltage, and by unknown."""
    first, second = (currents[conductors] for currents in solver.end_currents)
    at_source = at_nodes(solver.circuit.sources.nodes[0], solver.size)
    by_voltage = sparse.vstack([at_nodes(nodes, solver.size), first, second, at_source], format="csr")
    through = by_drop[conductors]
    at_first = sparse.diags_array(1 / solver.conductor_ratio[conductors]) @ through
    before, after = (sparse.csr_array((count, through.shape[1])) for count in (len(nodes), 3))
    return by_voltage, sparse.vstack([before, at_first, -through, after], format="csr")
