"""What a feeder's fault recorders measure, as linear functions of its node voltages."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gridgene.errors import InputError
from gridgene.formats.names import Names, quoted
from gridgene.network.circuit import EARTH
from gridgene.network.model import Network
from gridgene.network.solver import Solver, circuit_of
from gridgene.readings import Meter

ABSENT = -1


class Probes:
    """A probe is one phase's voltage at a meter, or its current from the meter's bus into its line.

    Attributes:
        voltage: (meters, 3) each voltage's index among the probes, or `ABSENT`.
        current: The same for the currents, which come after all the voltages.
        line: (meters,) each meter's index into the circuit's lines, or `ABSENT`.
        end: (meters,) 0 if it stands at that line's first bus, and 1 at its second.
    """

    def __init__(self, network: Network, meters: Sequence[Meter], nodes: np.ndarray) -> None:
        """`nodes`, (meters, 3), are those of the meters' voltages, with `EARTH` for an absent phase."""
        self.nodes = nodes
        self._lines = circuit_of(network).lines
        self.line, self.end = np.array([_line_end(network, meter) for meter in meters]).T
        has_voltage = nodes != EARTH
        has_current = has_voltage & (self.line != ABSENT)[:, None]
        has_current &= self._lines.nodes[self.line, self.end, :3] != EARTH
        present = np.array([has_voltage, has_current])
        self.count = int(present.sum())
        self.voltage, self.current = np.where(present, np.cumsum(present).reshape(present.shape) - 1, ABSENT)
        self._meter, self._phase = np.nonzero(has_current)
        self._rows = self.current[has_current]

    def matrix(self, solver: Solver) -> sparse.csr_array:
        """(probes, nodes) from node voltages to readings, if nothing is connected along a metered line."""
        line = self.line[self._meter]
        end = self.end[self._meter]
        series = solver.line_admittance[line, self._phase]
        shunt = self._lines.shunt[line, self._phase] * solver.closed[line, None]
        has_voltage = self.voltage != ABSENT
        rows = np.repeat(self._rows, series.shape[1])
        entries = (
            (np.ones(has_voltage.sum()), self.voltage[has_voltage], self.nodes[has_voltage]),
            ((series + shunt).ravel(), rows, self._lines.nodes[line, end].ravel()),
            (-series.ravel(), rows, self._lines.nodes[line, 1 - end].ravel()),
        )
        values, rows, columns = (np.concatenate(part) for part in zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns % solver.size)), (self.count, solver.size))

    def through(self, lines: np.ndarray) -> np.ndarray:
        """(lines, 6, probes) what a probe reads beyond `matrix`, for each ampere drawn along its own line.

        The solver draws such a current from the line's two ends, and a CT lies between its bus and the line.
        """
        shares = np.zeros((len(lines), 6, self.count))
        at, probe = np.nonzero(lines[:, None] == self.line[self._meter])
        shares[at, 3 * self.end[self._meter[probe]] + self._phase[probe], self._rows[probe]] = 1
        return shares

    def add_series(self, solver: Solver, by_line: np.ndarray) -> None:
        """Add to `by_line`, (probes, lines, conductors), the effect of a volt dropped in a CT's own line."""
        line = self.line[self._meter]
        sign = 1 - 2 * self.end[self._meter, None]
        by_line[self._rows, line] -= sign * solver.line_admittance[line, self._phase]


def _line_end(network: Network, meter: Meter) -> tuple[int, int]:
    if not meter.line:
        return ABSENT, 0
    circuit = circuit_of(network)
    lines = Names(circuit.lines.names, "line")
    if (name := lines.find(meter.line)) is None:
        if Names((branch.name for branch in network.branches), "branch").find(meter.line):
            return ABSENT, 0  # A transformer's currents are not modelled, but the meter's voltages are.
        raise InputError(lines.unknown(meter.line), field="meters")
    line = circuit.lines.names.index(name)
    buses = circuit.node_bus[circuit.lines.nodes[line].max(axis=1)].tolist()
    if network.bus_index[meter.bus] not in buses:
        cause = f"meter {quoted(meter.name)} is at bus {meter.bus}, where line {name} does not end"
        raise InputError(cause, field="meters")
    return line, buses.index(network.bus_index[meter.bus])
