"""The Jacobian of a measurement model at a usual operating point: how small changes move every reading."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gridgene.errors import InputError
from gridgene.network.circuit import NodePair
from gridgene.network.factors import Transfer
from gridgene.network.flow import PowerFlow
from gridgene.network.measurement import ASSUMED_REACTIVE_SHARE, MeasurementModel
from gridgene.network.solver import across, at_nodes

_CASES_AT_ONCE = 64
_MAX_PASSES = 40
_TOLERANCE = 1e-2  # of a pass's change, against the response itself; one more pass always follows
_STEP_PU = 1e-4  # the largest change of voltage in a finite difference
_USUAL_DROP_PU = 0.03  # under loads of which nothing is known
_UNMETERED_SHARE = 0.15  # of the supply; a smaller remainder is taken for losses


@dataclass(frozen=True, eq=False)
class Response:
    """A row for each case."""

    outputs: np.ndarray  # (cases, outputs) float32
    currents: np.ndarray | None  # (cases, conductors) complex amperes, if they were asked for


class Sensitivity:
    """Linearises a measurement model. Loads keep their power as the voltage changes.

    Args:
        model: Of the network and its meters.
        usual: (channels,) the mean readings. Only the injections are read.
        source: Times the voltage that the model gives its source.
        supply_mw: The mean power into the feeder, if it is metered. Unmetered loads share what is left of it.
    """

    def __init__(
        self, model: MeasurementModel, usual: np.ndarray, source: float, supply_mw: float | None
    ) -> None:
        self.model = model
        self._solver = solver = model.solver
        self._source = source
        metered_va = model.attachment.T @ usual
        ports, unmetered_va = self._unmetered_loads(metered_va, supply_mw)
        self.unmetered = ports, unmetered_va
        self.unmetered_share = abs(unmetered_va).sum() / max(
            abs(unmetered_va).sum() + abs(metered_va).sum(), 1e-9
        )
        ports = np.vstack([model.ports, ports])
        power_va = np.concatenate([metered_va, unmetered_va])
        self.load_mw = float(-power_va.real.clip(max=0).sum()) / 1e6 / model.circuit.power_share
        self.voltages: np.ndarray = PowerFlow(solver, ports).solve(power_va[None], source).voltages[0]
        if np.isnan(self.voltages).any():
            raise InputError("the network model does not solve under the usual readings")
        self._across = across(ports, solver.size)
        self._feedback = -power_va * _reciprocal(self._across @ self.voltages) ** 2
        self._quantities = model.quantities(self.voltages[model.watched_nodes, None], np.array([source]))
        self.outputs: np.ndarray = model.weights @ self._quantities[:, 0]

    def _unmetered_loads(
        self, metered_va: np.ndarray, supply_mw: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ports and the VA of the model's loads that no meter covers."""
        model = self.model
        circuit = model.circuit
        is_load = circuit.loads.generator < 0
        ports = circuit.loads.nodes[is_load]
        power_va = -circuit.loads.power[is_load]
        if not is_load.any():
            loaded = [bus.name for bus in model.network.buses[1:] if bus.has_load]
            ports = np.array([pair for bus in loaded for pair in model.terminals_at(bus)], int).reshape(-1, 2)
            power_va = np.full(len(ports), -complex(1, ASSUMED_REACTIVE_SHARE))
        kept = ~np.isin(circuit.node_bus[ports.max(axis=1)], circuit.node_bus[model.ports.max(axis=1)])
        kept &= self._solver.energised[ports.max(axis=1)]
        ports = ports[kept]
        power_va = power_va[kept]
        if not power_va.real.any():
            return ports[:0], power_va[:0]
        if supply_mw is not None:
            supply_w = supply_mw * 1e6 * circuit.power_share
            left_w = supply_w + metered_va.real.sum()
            scale = left_w / -power_va.real.sum() * (left_w > _UNMETERED_SHARE * abs(supply_w))
        elif is_load.any():
            scale = max(0.0, 0.5 - metered_va.real.sum() / power_va.real.sum())  # Half the peak is usual.
        else:
            scale = _USUAL_DROP_PU / self._largest_drop_pu(ports, power_va)
        return (ports, power_va * scale) if scale > 0 else (ports[:0], power_va[:0])

    def _largest_drop_pu(self, ports: np.ndarray, power_va: np.ndarray) -> float:
        currents = (power_va / self.model.base_volts(ports)).conj() @ across(ports, self._solver.size)
        return float(abs(self._solver.respond(currents[None]) / self._solver.base_voltage).max())

    @cached_property
    def currents(self) -> np.ndarray:
        """(conductors,) the usual amperes in each, numbered line × conductors + conductor."""
        return self._solver.series_currents @ self.voltages

    def to_power(
        self, cases: list[list[NodePair]], power_va: np.ndarray, conductors: np.ndarray | None = None
    ) -> Response:
        """The response to a power, (cases,), that is injected in equal shares at each case's terminals."""
        terminals = np.array([pair for case in cases for pair in case], int).reshape(-1, 2)
        sizes = np.array([len(case) for case in cases], int)
        pairs = across(terminals, self._solver.size)
        shares = np.repeat(power_va / sizes.clip(1), sizes) * _reciprocal(pairs @ self.voltages)
        spread = sparse.csr_array(
            (shares.conj(), np.arange(len(terminals)), np.r_[0, np.cumsum(sizes)]),
            (len(cases), len(terminals)),
        )
        return self._respond(spread @ pairs, None, conductors)

    def to_series_voltage(self, volts: sparse.csr_array) -> Response:
        """The response to voltages, (cases, conductors), that are dropped along lines."""
        return self._respond(volts @ self._solver.series_currents, volts, None)

    def to_taps(self) -> Response:
        """The response to a rise of 1 per unit in each regulator's output."""
        circuit = self.model.circuit
        equipment = circuit.equipment
        entries = np.flatnonzero(equipment.regulator >= 0)
        signs = np.array([1 if regulator.taps_output else -1 for regulator in circuit.regulators], int)
        change = (
            equipment.admittance[entries]
            * equipment.tapped_ends[entries]
            * signs[equipment.regulator[entries]]
        )
        currents = sparse.csr_array(
            (
                change * self.voltages[equipment.columns[entries]],
                (equipment.regulator[entries], equipment.rows[entries]),
            ),
            (len(signs), self._solver.size),
        )
        return self._respond(currents, None, None)

    def _respond(
        self, injected: sparse.csr_array, series_volts: sparse.csr_array | None, conductors: np.ndarray | None
    ) -> Response:
        """`injected` are amperes, (cases, nodes)."""
        solver = self._solver
        fed = np.unique(injected.indices)
        watched = self.model.watched_nodes
        nodes = np.concatenate([watched, fed])
        inputs = at_nodes(fed, solver.size)
        to_ports = Transfer(solver.factors, inputs, self._across)
        in_series = solver.series_currents[np.zeros(0, int) if conductors is None else conductors]
        to_outputs = Transfer(
            solver.factors,
            sparse.vstack([inputs, self._across]),
            sparse.vstack([at_nodes(nodes, solver.size), in_series]),
        )
        cases = injected.shape[0]
        slopes = np.empty((len(self._quantities), cases), np.float32)
        currents = np.empty((in_series.shape[0], cases), np.complex64)
        by_case = injected[:, fed]
        for start in range(0, cases, _CASES_AT_ONCE):
            block = slice(start, start + _CASES_AT_ONCE)
            amperes = by_case[block].T.toarray(order="C")
            changes = to_outputs(np.vstack([amperes, self._answer_of_loads(to_ports(amperes))]))
            currents[:, block] = changes[len(nodes) :]
            largest_pu = (abs(changes[: len(nodes)]) / solver.base_voltage[nodes, None]).max(
                axis=0, initial=1e-12
            )
            steps = _STEP_PU / largest_pu
            drops = None if series_volts is None else sparse.diags_array(steps) @ series_volts[block]
            moved = self.voltages[watched, None] + steps * changes[: len(watched)]
            quantities = self.model.quantities(moved, np.full(len(steps), self._source), drops)
            slopes[:, block] = (quantities - self._quantities) / steps
        outputs = self.model.weights.astype(np.float32) @ slopes
        return Response(outputs.T, None if conductors is None else currents.T)

    @cached_property
    def _among_ports(self) -> Transfer:
        return Transfer(self._solver.factors, self._across, self._across)

    def _answer_of_loads(self, volts: np.ndarray) -> np.ndarray:
        """(ports, cases) the amperes by which loads keep their power, when a cause moves their `volts`."""
        negligible = _TOLERANCE * abs(volts).max(axis=0, initial=0)
        total = amperes = (self._feedback[:, None] * volts).conj()
        for _ in range(_MAX_PASSES):
            volts = self._among_ports(amperes)
            amperes = (self._feedback[:, None] * volts).conj()
            total = total + amperes
            if (abs(volts) <= negligible).all():
                break
        return total


def _reciprocal(voltages: np.ndarray) -> np.ndarray:
    """Zero where a terminal is dead, so that it takes no power."""
    return np.divide(1, voltages, out=np.zeros_like(voltages), where=abs(voltages) > 1e-3)
