"""Balanced power flow for many instants at once, on a radial or meshed network.

Every bus but the source injects constant power. The admittance matrix is factorised once, for the iteration
in `zbus`. Everything is per unit on `BASE_MVA`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from gridgene.network.model import Branch, Bus, Network
from gridgene.network.zbus import Model, elimination, iterate

SMALLEST_IMPEDANCE_PU = 1e-6  # Stands in for an ideal switch, whose admittance would be infinite.


@dataclass(frozen=True, eq=False)
class Flow:
    """Complex values, a row per instant. A row is NaN where the load is more than the network can carry."""

    voltages_pu: np.ndarray  # (instants, buses); 0 where a bus is cut off from the source
    currents_pu: np.ndarray  # (instants, branches) through the series impedance, from the from-bus
    source_power_pu: np.ndarray  # (instants,) what the first bus injects


class PowerFlow:
    """A tap is the ratio of an ideal transformer at the branch's from-bus, as in MATPOWER."""

    def __init__(self, network: Network) -> None:
        branches, size = network.branches, len(network.buses)
        from_index = np.array([network.bus_index[branch.from_bus] for branch in branches], np.intp)
        to_index = np.array([network.bus_index[branch.to_bus] for branch in branches], np.intp)
        closed = np.array([branch.closed for branch in branches], bool)
        links = sparse.coo_array(
            (np.ones(closed.sum()), (from_index[closed], to_index[closed])), (size, size)
        )
        islands = connected_components(links, directed=False)[1]
        self.energised: np.ndarray = islands == islands[0]  # (buses,)

        impedances = np.array([complex(branch.r_pu, branch.x_pu) for branch in branches], complex)
        impedances = np.where(abs(impedances) < SMALLEST_IMPEDANCE_PU, SMALLEST_IMPEDANCE_PU, impedances)
        self.series_admittances = np.where(closed, 1 / impedances, 0)
        taps = np.array([branch.tap for branch in branches], float)
        identity = sparse.eye_array(size, format="csr")
        # (branches, buses): turns bus voltages into the voltage across each series impedance.
        self.incidence = sparse.diags_array(1 / taps) @ identity[from_index] - identity[to_index]
        charging = np.array([branch.b_pu for branch in branches], float) * closed / 2
        shunt_susceptances = (
            np.array([bus.shunt_b_pu for bus in network.buses], float)
            + np.bincount(from_index, charging / taps**2, size)
            + np.bincount(to_index, charging, size)
        )
        self.admittance = sparse.csr_array(
            self.incidence.T @ sparse.diags_array(self.series_admittances) @ self.incidence
            + sparse.diags_array(1j * shunt_susceptances)
        )
        self._fed = np.flatnonzero(self.energised)[1:]
        self._factors = splu(sparse.csc_array(self.admittance[self._fed][:, self._fed]))
        no_load_voltages = identity[[0]].toarray()[0] - self.respond(self.admittance[:, [0]].toarray())[:, 0]
        self._model = Model(
            no_load_voltages,
            from_index,
            to_index,
            1 / taps,
            self.series_admittances,
            shunt_susceptances[0],
            self._fed,
            **elimination(self._factors, self._fed),
        )

    def respond(self, currents: np.ndarray) -> np.ndarray:
        """The voltages that injected `currents` (buses, cases) add while the source holds its own."""
        voltages = np.zeros(currents.shape, complex)
        voltages[self._fed] = self._factors.solve(currents[self._fed].astype(complex, copy=False))
        return voltages

    def solve(
        self,
        injections_pu: np.ndarray,
        source_voltage_pu: np.ndarray | float = 1.0,
        added_impedances_pu: np.ndarray | None = None,
    ) -> Flow:
        """The flow under complex `injections_pu` (instants, buses): loads negative, the source's ignored.

        `added_impedances_pu` (instants, branches) lies in series with each branch, as a bad contact does.
        """
        powers = np.ascontiguousarray(injections_pu, complex)
        source = np.full(len(powers), source_voltage_pu, float)
        if added_impedances_pu is None:
            added, loops = np.empty((0, 0), complex), np.empty(0, complex)
        else:
            added, loops = np.ascontiguousarray(added_impedances_pu, complex), self.loop_admittances
        return Flow(*iterate(self._model, powers, source, added, loops))

    @cached_property
    def loop_admittances(self) -> np.ndarray:
        """The current that a unit series voltage in each branch drives through it: 0 outside a mesh."""
        ends = self.incidence.T.toarray()
        across = (ends * self.respond(ends)).sum(axis=0)
        return self.series_admittances * (1 - self.series_admittances * across)


def prepare() -> None:
    """Compile the iteration, unless its machine code is already on disk."""
    network = Network((Bus("a", 1), Bus("b", 1)), (Branch("ab", "a", "b", 1, 1),))
    PowerFlow(network).solve(np.zeros((1, 2)))
