"""A network's power flow with its own loads, by which a user can check that it was read as meant."""

from dataclasses import dataclass

import numpy as np

from gridgene.network.model import Network
from gridgene.network.solver import Operation, Solver

_LIVE_PU = 0.5
_MAX_ROUNDS = 200  # An overloaded feeder settles slowly.


@dataclass(frozen=True)
class Snapshot:
    source_kw: float  # from all the sources
    source_kvar: float
    lowest_pu: float  # of the nodes above 0.5 pu, which leaves out neutrals and what is switched off
    highest_pu: float
    lowest_bus: str


class OwnSolution:
    """The network solved with its own loads."""

    def __init__(self, network: Network) -> None:
        self._network = network
        solver = Solver(network)
        circuit = network.circuit
        (voltages,) = solver.solve(Operation.rated(circuit), None, max_rounds=_MAX_ROUNDS).voltages
        self.base_volts = solver.base_voltage[:-1]  # (nodes,)
        self.voltages_pu: np.ndarray = abs(voltages[:-1]) / self.base_volts
        at_sources = voltages[circuit.sources.nodes]
        currents = np.einsum("sij,sj->si", solver.source_admittance, circuit.sources.voltage - at_sources)
        self.source_kva = complex(np.vdot(currents, at_sources)) / 1000 / circuit.power_share

    def bus_of(self, node: int | np.integer) -> str:
        return self._network.buses[self._network.circuit.node_bus[node]].name


def snapshot(network: Network) -> Snapshot | None:
    """None for tables that state no loads."""
    if not network.three_phase and not len(network.circuit.loads.power):
        return None
    solution = OwnSolution(network)
    per_unit = solution.voltages_pu
    lowest = np.where(per_unit > _LIVE_PU, per_unit, np.inf).argmin()
    return Snapshot(
        round(solution.source_kva.real, 2),
        round(solution.source_kva.imag, 2),
        round(float(per_unit[lowest]), 5),
        round(float(per_unit.max()), 5),
        solution.bus_of(lowest),
    )
