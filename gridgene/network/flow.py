"""Power flow for thousands of instants at once, by the implicit Z-bus method.

The solver's admittance matrix is factorised once. Whatever changes from instant to instant is an injected
current, which is iterated until it settles. A constant power S across a pair of nodes injects (S ÷ V)*. An
added series impedance z is a voltage z·I in its conductor, by the compensation theorem.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridgene.network.solver import Solver, across

TOLERANCE_PU = 1e-7  # of a pass's change in each voltage; what is then left is about ten times smaller
MAX_PASSES = 100
_DENSE_PER_FACTOR_ENTRY = 40  # A dense product does about this many entries in the time of one sparse entry.
_BLOCK_VALUES = 40_000  # Instants × unknowns that stay in the processor's cache.
_DEAD_PU = 1e-3


@dataclass(frozen=True, eq=False)
class Flow:
    """Complex values, a row per instant. A row is NaN where the power flow has no solution."""

    voltages: np.ndarray  # (instants, nodes asked for) in volts; 0 where a node is cut off from the source
    currents: np.ndarray  # (instants, lines asked for, 2 ends, conductors) in amperes, into the line
    source_power: np.ndarray  # (instants, 3) in VA, from each phase of the first source into its bus


class PowerFlow:
    """Constant powers at chosen ports, on a solver's network with its taps and switches as they stand.

    Args:
        solver: Make it with `model_loads=False`, unless the model's loads are to stay, as impedances.
        ports: (ports, 2) nodes. Power is injected at the first, and returns by the second, often `EARTH`.
        contacts: The (line, conductor) of each place where a series impedance may be added.
        nodes: Those whose voltages are wanted. By default all, and a last column of zeros for `EARTH`.
        lines: Those whose currents are wanted, as indices into the circuit's lines.
    """

    def __init__(
        self,
        solver: Solver,
        ports: np.ndarray,
        *,
        contacts: Sequence[tuple[int, int]] = (),
        nodes: np.ndarray | None = None,
        lines: Sequence[int] | np.ndarray = (),
    ) -> None:
        self._solver = solver
        ports = np.asarray(ports, int).reshape(-1, 2)
        self._ports = len(ports)
        port_voltages = across(ports, solver.size)
        width = solver.circuit.lines.nodes.shape[2]
        in_series = np.array([line * width + conductor for line, conductor in contacts], int)
        series_currents = solver.series_currents[in_series]
        # The unknowns are the ports' currents and the contacts' voltages. What they depend on are the ports'
        # voltages and the contacts' currents. By reciprocity one matrix, transposed, serves for both.
        feedback = sparse.vstack([port_voltages, series_currents], format="csr")
        own_drop = -solver.series_admittance[:, in_series]
        direct = sparse.vstack([sparse.csr_array((self._ports, len(in_series))), own_drop[in_series]])
        self._feedback = _Response(solver, feedback, feedback, _with_ports(direct, self._ports))
        self._loop_admittance = -self._feedback.diagonal(self._ports)
        nodes = np.arange(solver.size) if nodes is None else np.asarray(nodes, int) % solver.size
        conductors = (np.asarray(lines, int)[:, None] * width + np.arange(width)).ravel()
        self._shape = (len(nodes), len(lines), width)
        outputs, by_drop = _outputs(solver, nodes, conductors, own_drop)
        self._outputs = _Response(solver, feedback, outputs, _with_ports(by_drop, self._ports))
        base_volts = solver.base_voltage[ports.max(axis=1)]
        self._is_live = abs(self._feedback.from_source.sum(axis=0)[: self._ports]) > _DEAD_PU * base_volts
        contact_nodes = solver.circuit.lines.nodes[:, 1].ravel()[in_series]
        self._tolerance = TOLERANCE_PU * np.concatenate([base_volts, solver.base_voltage[contact_nodes]])

    def solve(
        self, power_va: np.ndarray, source: np.ndarray | float = 1.0, added_ohm: np.ndarray | None = None
    ) -> Flow:
        """The flow at each instant.

        Args:
            power_va: (instants, ports) complex power injected, so that a load is negative. A circuit of one
                conductor takes a third of the network's (`Circuit.power_share`). A dead port takes none.
            source: Times the voltage that the model gives its source: one, (instants,) or (instants, 3).
            added_ohm: (instants, contacts) in series with each contact's conductor, real or complex.
        """
        instants = len(power_va)
        source = np.asarray(source, complex)
        source = np.broadcast_to(source if source.ndim == 2 else source.reshape(-1, 1), (instants, 3))
        if added_ohm is None:
            added_ohm = np.zeros((instants, len(self._loop_admittance)))
        outputs = np.empty((instants, self._outputs.from_source.shape[1]), complex)
        step = max(_BLOCK_VALUES // max(len(self._tolerance), 1), 64)
        with np.errstate(all="ignore"):  # An instant without a solution ends as NaN.
            for start in range(0, instants, step):
                rows = slice(start, start + step)
                unknowns = self._settle(power_va[rows] * self._is_live, source[rows], added_ohm[rows])
                outputs[rows] = source[rows] @ self._outputs.from_source + self._outputs(unknowns)
        return self._flow(outputs, source)

    def _settle(self, power_va: np.ndarray, source: np.ndarray, added_ohm: np.ndarray) -> np.ndarray:
        """(instants, ports + contacts): each port's current, then the voltage across each contact."""
        ports = self._ports
        unloaded = source @ self._feedback.from_source
        unloaded[:, :ports] += ~self._is_live  # Any voltage will do to divide no power by.
        # Each contact is solved with its own loop, so that one far above the loop's impedance converges too.
        gain = added_ohm / (1 + added_ohm * self._loop_admittance)
        settled = np.full_like(unloaded, np.nan)
        unknowns = np.zeros_like(unloaded)
        rows = np.arange(len(unloaded))
        seen = unloaded
        for _ in range(MAX_PASSES):
            drops = gain * (seen[:, ports:] + self._loop_admittance * unknowns[:, ports:])
            drop_change = drops - unknowns[:, ports:]
            np.conjugate(power_va / seen[:, :ports], out=unknowns[:, :ports])
            unknowns[:, ports:] = drops
            previous = seen
            seen = unloaded + self._feedback(unknowns)
            change = seen - previous
            change[:, ports:] = drop_change
            moving = (abs(change) > self._tolerance).any(axis=1)
            if 2 * moving.sum() <= len(moving):
                settled[rows[~moving]] = unknowns[~moving]
                if not moving.any():
                    return settled
                rows, unknowns, seen, unloaded, power_va, gain = (
                    values[moving] for values in (rows, unknowns, seen, unloaded, power_va, gain)
                )
                moving = moving[moving]
        settled[rows[~moving]] = unknowns[~moving]
        return settled

    def _flow(self, outputs: np.ndarray, source: np.ndarray) -> Flow:
        nodes, lines, width = self._shape
        at_source = outputs[:, -3:]
        behind = source * self._solver.circuit.sources.voltage[0]
        supplied = (behind - at_source) @ self._solver.source_admittance[0].T
        currents = outputs[:, nodes:-3].reshape(len(outputs), 2, lines, width).swapaxes(1, 2)
        return Flow(outputs[:, :nodes], currents, at_source * supplied.conj())


def _with_ports(by_contact: sparse.sparray, ports: int) -> sparse.csr_array:
    """A matrix with a column for each contact, widened to all the unknowns."""
    return sparse.hstack([sparse.csr_array((by_contact.shape[0], ports)), by_contact], format="csr")


def _outputs(
    solver: Solver, nodes: np.ndarray, conductors: np.ndarray, own_drop: sparse.csr_array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The wanted voltages, each end's currents and the source's voltages: by node voltage, and by contact."""
    identity = sparse.eye_array(solver.size, format="csr")
    first, second = (currents[conductors] for currents in solver.end_currents)
    at_source = identity[solver.circuit.sources.nodes[0] % solver.size]
    by_voltage = sparse.vstack([identity[nodes], first, second, at_source], format="csr")
    through = own_drop[conductors]
    at_first = sparse.diags_array(1 / solver.conductor_ratio[conductors]) @ through
    before, after = (sparse.csr_array((count, through.shape[1])) for count in (len(nodes), 3))
    return by_voltage, sparse.vstack([before, at_first, -through, after], format="csr")


class _Response:
    """From the unknowns x to C·Y⁻¹·Bᵀ·x + D·x, as one dense matrix where that is the faster."""

    def __init__(
        self, solver: Solver, injected: sparse.csr_array, observed: sparse.csr_array, direct: sparse.csr_array
    ) -> None:
        """`injected` is B, (unknowns, nodes); `observed` is C, (outputs, nodes); `direct` is D."""
        self._solver = solver
        self._injected = injected
        self._observed = observed
        self._direct = direct
        self.from_source: np.ndarray = (observed @ solver.source_response.T).T  # (3, outputs)
        self._dense = None
        if np.prod(direct.shape) <= _DENSE_PER_FACTOR_ENTRY * solver.factor_entries:
            self._dense = np.ascontiguousarray(self(np.eye(direct.shape[1], dtype=complex)))

    def __call__(self, unknowns: np.ndarray) -> np.ndarray:
        """(instants, outputs) for (instants, unknowns)."""
        if self._dense is not None:
            return unknowns @ self._dense
        outputs = self._solver.respond(unknowns @ self._injected) @ self._observed.T
        return outputs + unknowns @ self._direct.T if self._direct.nnz else outputs

    def diagonal(self, first: int) -> np.ndarray:
        """How each output from the `first` on follows its own unknown."""
        count = self._direct.shape[1]
        return self(np.eye(count - first, count, first, dtype=complex))[:, first:].diagonal()
