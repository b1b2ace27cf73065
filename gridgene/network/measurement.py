"""The measurement model h(x): what meters should read, given the powers that are injected.

A customer is placed at the primary terminals of its transformer. The drop in the transformer and the service
is left out: models seldom have it right, and it is easily learnt from the readings.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from gridgene.network.circuit import EARTH, NodePair
from gridgene.network.flow import PowerFlow
from gridgene.network.model import Network
from gridgene.network.regulation import sensing_matrix
from gridgene.network.solver import Solver, across, at_nodes
from gridgene.phasors import PHASES
from gridgene.readings import Channel, Meter, Quantity

ASSUMED_REACTIVE_SHARE = 0.3  # of the active power, where only that is metered: a power factor of 0.96
_MEGA = 1e6


class MeasurementModel:
    """One configuration of a network, as its meters see it.

    The *outputs* of h are the channels, in their own units, and then the voltage that each regulator's
    control senses, in per unit of its set point. An output is 0 for an injection, and for a meter that has no
    place in the network.

    Args:
        network: With its switches as they stand.
        meters: Every meter that `channels` name.
        channels: Of `v_pu`, `p_mw`, `q_mvar` or `amps`.
        is_injection: (channels,) the powers that make up x. Other powers are a line's or the source's.
    """

    def __init__(
        self, network: Network, meters: Sequence[Meter], channels: Sequence[Channel], is_injection: np.ndarray
    ) -> None:
        self.network = network
        self.solver = Solver(network, model_loads=False)
        self.circuit = circuit = network.circuit
        self._meters = {meter.name: meter for meter in meters}
        self._channels = channels
        self._is_injection = is_injection
        self._transformers = {transformer.name.lower(): transformer for transformer in circuit.transformers}
        self._lines = {name.lower(): index for index, name in enumerate(circuit.lines.names)}
        self._nodes = {(bus, phase): node for node, (bus, phase) in enumerate(self._bus_phases())}
        self.ports, self.attachment = self._attach()
        self._terminals, self._voltage_weights = self._voltage_terminals()
        self._flow_voltages, self._flow_currents, self._flow_ends, self._flow_weights = self._flow_terminals()
        self.is_placed = is_injection & (abs(self.attachment).sum(axis=1) > 0)
        self.is_placed |= (abs(self._voltage_weights).sum(axis=0) + abs(self._flow_weights).sum(axis=0)) > 0

    def _bus_phases(self) -> list[tuple[int, int]]:
        return list(zip(self.circuit.node_bus.tolist(), self.circuit.node_phase.tolist(), strict=True))

    def terminals_at(self, bus: str, phases: str = "") -> list[NodePair]:
        """The bus's phases to earth, or the one pair between two named phases."""
        index = self.network.bus_index.get(bus, -1)
        letters = phases if phases and self.network.three_phase else PHASES
        nodes = [
            node for letter in letters if (node := self._nodes.get((index, PHASES.index(letter)))) is not None
        ]
        return (
            [(nodes[0], nodes[1])] if len(letters) == len(nodes) == 2 else [(node, EARTH) for node in nodes]
        )

    def terminals_of(self, meter: Meter, phase: str = "") -> list[NodePair]:
        """Where a meter, or one of its phases, is connected."""
        transformer = self._transformers.get(meter.transformer.lower())
        if transformer is None:
            return self.terminals_at(
                meter.bus, (meter.phase or phase) if meter.transformer else (phase or meter.phase)
            )
        coils = list(transformer.windings[0].coils)
        bus = self.network.buses[self.circuit.node_bus[max(coils[0])]].name
        if len(coils) > 1:
            return self.terminals_at(bus, phase or meter.phase) or coils
        is_rephased = len(meter.phase) == len(self.circuit.phases_of(tuple(coils))) == 1
        return (self.terminals_at(bus, meter.phase) if is_rephased else []) or coils

    def base_volts(self, terminals: np.ndarray) -> np.ndarray:
        """(terminals,) across each pair of nodes, at 1 per unit."""
        is_phase = (terminals != EARTH) & (self.circuit.node_phase[terminals] < len(PHASES))
        return self.solver.base_voltage[terminals.max(axis=1)] * np.where(is_phase.all(axis=1), 3**0.5, 1)

    def _attach(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The ports, (ports, 2), and the VA that a unit of each channel injects, (channels, ports)."""
        reactive = {channel.meter for channel in self._channels if channel.quantity is Quantity.Q_MVAR}
        entries = []
        for index in np.flatnonzero(self._is_injection).tolist():
            channel = self._channels[index]
            assumed = 0 if channel.meter in reactive else ASSUMED_REACTIVE_SHARE
            power = 1j if channel.quantity is Quantity.Q_MVAR else complex(1, assumed)
            terminals = self.terminals_of(self._meters[channel.meter], channel.phase)
            entries += [
                (index, pair, power * _MEGA * self.circuit.power_share / len(terminals)) for pair in terminals
            ]
        return _by_terminal(entries, len(self._channels))

    def _voltage_terminals(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Pairs of nodes, and the (pairs, channels) weights that turn their volts into readings."""
        entries = []
        for index, channel in enumerate(self._channels):
            if channel.quantity is Quantity.V_PU:
                phase = channel.phase if set(channel.phase) <= set(PHASES) else ""
                terminals = self.terminals_of(self._meters[channel.meter], phase)
                entries += [(index, pair, 1 / len(terminals)) for pair in terminals]
        pairs, weights = _by_terminal(entries, len(self._channels))
        return pairs, sparse.csr_array(sparse.diags_array(1 / self.base_volts(pairs)) @ weights.T)

    def _flow_terminals(self) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray, sparse.csr_array]:
        """The conductors whose flow is metered.

        Returns each one's voltage and current by node voltage, its (end, conductor), and the weights that
        turn all the watts, then vars, then amperes into readings.
        """
        is_flow = ~self._is_injection & np.array(
            [one.quantity is not Quantity.V_PU for one in self._channels], bool
        )
        flows = np.flatnonzero(is_flow).tolist()
        found = {index: self._metered_conductors(self._channels[index]) for index in flows}
        ends = sorted({end for own in found.values() for end in own})
        rows = {end: row for row, end in enumerate(ends)}
        weights = sparse.lil_array((3 * len(ends), len(self._channels)))
        for index, own in found.items():
            part = (Quantity.P_MW, Quantity.Q_MVAR, Quantity.AMPS).index(self._channels[index].quantity)
            for end in own:
                scale = 1 / len(own) if part == 2 else 1 / (_MEGA * self.circuit.power_share)
                weights[part * len(ends) + rows[end], index] = scale
        nodes = [self._node_at(*end) for end in ends]
        voltages = at_nodes(np.array(nodes, int), self.solver.size)
        currents = _stack([self._current_at(*end) for end in ends], self.solver.size)
        return voltages, currents, np.array(ends, int).reshape(-1, 2), sparse.csr_array(weights)

    def _metered_conductors(self, channel: Channel) -> list[tuple[int, int]]:
        """(end, conductor) for a line's; the source's phases count as a third end."""
        meter = self._meters[channel.meter]
        wanted = (channel.phase or meter.phase) if self.network.three_phase else ""
        phases = [PHASES.index(letter) for letter in wanted or PHASES]
        if not meter.line:
            is_source = meter.bus == self.network.buses[0].name
            return [(2, phase) for phase in phases if is_source and self._node_at(2, phase) != EARTH]
        if (line := self._lines.get(meter.line.lower())) is None:
            return []
        nodes = self.circuit.lines.nodes[line]
        end = int(self.circuit.node_bus[nodes[1].max()] == self.network.bus_index.get(meter.bus))
        width = nodes.shape[1]
        return [
            (end, line * width + phase) for phase in phases if phase < width and nodes[end, phase] != EARTH
        ]

    def _node_at(self, end: int, conductor: int) -> int:
        if end == 2:
            return int(self.circuit.sources.nodes[0, conductor])
        return int(self.circuit.lines.nodes[:, end].flat[conductor])

    def _current_at(self, end: int, conductor: int) -> sparse.csr_array:
        """(1, nodes) The source's current has a part from its own voltage as well."""
        if end < 2:
            return self.solver.end_currents[end][[conductor]]
        admittance = sparse.csr_array(self.solver.source_admittance[0][[conductor]])
        return -admittance @ at_nodes(self.circuit.sources.nodes[0], self.solver.size)

    def _sensed(self) -> sparse.csr_array:
        """(regulators, nodes) from node voltages to what each control senses, per unit of its set point."""
        per_volt = sparse.diags_array(
            [1 / one.control.set_volts for one in self.circuit.regulators], dtype=float
        )
        return sparse.csr_array(sparse.hstack([per_volt] * 3) @ sensing_matrix(self.circuit))

    @cached_property
    def _reading(self) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        """The nodes that h needs, the matrix from their voltages to its phasors, and where each kind ends."""
        parts = (
            across(self._terminals, self.solver.size),
            self._flow_voltages,
            self._flow_currents,
            self._sensed(),
        )
        matrix = sparse.vstack(parts, format="csr")
        nodes = np.unique(matrix.indices)
        return nodes, matrix[:, nodes], np.cumsum([part.shape[0] for part in parts])[:-1]

    @cached_property
    def twins(self) -> np.ndarray:
        """(channels,) for a voltage, the first channel across the same terminals; for any other, itself."""
        weights = sparse.csc_array(self._voltage_weights)
        terminals = np.split(weights.indices, weights.indptr[1:-1])
        firsts: dict[bytes | int, int] = {}
        return np.array(
            [firsts.setdefault(own.tobytes() or channel, channel) for channel, own in enumerate(terminals)],
            int,
        )

    @property
    def watched_nodes(self) -> np.ndarray:
        return self._reading[0]

    @cached_property
    def weights(self) -> sparse.csr_array:
        """(outputs, quantities): h is this times the `quantities`."""
        of_channels = sparse.vstack([self._voltage_weights, self._flow_weights]).T
        return sparse.block_diag([of_channels, sparse.eye_array(len(self.circuit.regulators))], format="csr")

    def quantities(
        self, voltages: np.ndarray, source: np.ndarray, series_volts: sparse.csr_array | None = None
    ) -> np.ndarray:
        """(quantities, cases) the distinct volts, watts, vars and amperes that are metered or sensed.

        Args:
            voltages: (watched nodes, cases) complex volts.
            source: (cases,) times the voltage that the model gives its source.
            series_volts: (cases, conductors) dropped across bad contacts.
        """
        _, matrix, edges = self._reading
        across_terminals, at_flows, currents, sensed = np.split(matrix @ voltages, edges)
        ends, conductors = self._flow_ends.T
        behind = self.solver.source_admittance[0] @ self.circuit.sources.voltage[0]
        currents[ends == 2] += np.outer(behind[conductors[ends == 2]], source)
        if series_volts is not None:
            lines = conductors[ends < 2]
            signs = np.where(ends[ends < 2], 1, -1 / self.solver.conductor_ratio[lines])
            currents[ends < 2] += (
                signs[:, None] * (self.solver.series_admittance[lines] @ series_volts.T).toarray()
            )
        power = at_flows * currents.conj()
        return np.vstack([abs(across_terminals), power.real, power.imag, abs(currents), abs(sensed)])

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.solver, self.ports, nodes=self.watched_nodes)

    @cached_property
    def _injecting(self) -> tuple[np.ndarray, sparse.csr_array, sparse.csr_array]:
        """The injections among the channels, and from those to the watts and to the vars at each port."""
        (channels,) = np.nonzero(self._is_injection)
        to_ports = self.attachment[channels].T
        parts = [sparse.csr_array(part, dtype=float, copy=True) for part in (to_ports.real, to_ports.imag)]
        for part in parts:
            part.eliminate_zeros()
        return channels, parts[0], parts[1]

    def predict(self, values: np.ndarray, source: np.ndarray) -> np.ndarray:
        """(instants, outputs) h(x); a row is NaN where the power flow has no solution.

        Args:
            values: (instants, channels) without blanks. Only the injections are read.
            source: (instants,) times the voltage that the model gives its source.
        """
        channels, to_watts, to_vars = self._injecting
        injections = np.ascontiguousarray(values.T[channels], float)
        power_va = np.empty((len(self.ports), len(values)), complex)
        power_va.real = to_watts @ injections
        power_va.imag = to_vars @ injections
        flow = self._power_flow.solve(power_va.T, source)
        return (self.weights @ self.quantities(flow.voltages.T, source)).T


def _by_terminal(
    entries: Sequence[tuple[int, NodePair, complex]], channels: int
) -> tuple[np.ndarray, sparse.csr_array]:
    """The distinct pairs of nodes among (channel, pair, weight), and the (channels, pairs) weights."""
    pairs = {pair: column for column, pair in enumerate(dict.fromkeys(pair for _, pair, _ in entries))}
    rows = np.array([channel for channel, _, _ in entries], int)
    columns = np.array([pairs[pair] for _, pair, _ in entries], int)
    weights = sparse.csr_array(
        ([weight for _, _, weight in entries], (rows, columns)), (channels, len(pairs))
    )
    return np.array(list(pairs), int).reshape(-1, 2), weights


def _stack(rows: list[sparse.csr_array], columns: int) -> sparse.csr_array:
    return sparse.vstack([sparse.csr_array((0, columns), dtype=complex), *rows], format="csr")
