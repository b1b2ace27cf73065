"""A radial feeder at the frequencies of a transient, to carry a meter's waveforms down to every bus.

Quantities are referred to the meter's side of every transformer and regulator.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gridgene.diagnosis.fit.locator import Locator
from gridgene.network.circuit import EARTH
from gridgene.network.model import BASE_MVA
from gridgene.network.topology import other_end
from gridgene.phasors import BALANCED

MAX_SWITCHED_BANKS = 4  # The largest are tried both on and off. The others stay as the model has them.
_RESISTIVE_SHARE = 0.5  # of a load's power; the rest, with all its vars, is motors: R and L in series


@dataclass(frozen=True)
class Shunting:
    """How the feeder is loaded, and which of its switched banks are on."""

    load_level: float
    banks: tuple[bool, ...]


class Ladder:
    """The primary buses that one meter's line feeds. Bus 0 is the meter's own.

    Attributes:
        buses: Their names.
        ratio: (buses, 3) each one's volts for a volt at the meter, with no load.
        drop: (buses, 3) complex: what the usual load takes off that, as a share.
        switched_banks: How many entries `Shunting.banks` has.
        load_siemens: The conductance of all its loads at their ratings, over the three phases.
    """

    def __init__(self, locator: Locator, meter: int, frequencies: np.ndarray) -> None:
        """`frequencies` are Laplace's s over the power frequency's ω, so that 1j is the power frequency."""
        feeder = locator.feeder
        circuit = feeder.circuit
        tree = locator.routes.tree
        self._s = frequencies[:, None, None]
        own = feeder.meters[meter].bus
        fed = locator.routes.buses_beyond(circuit.lines.names[feeder.probes.line[meter]])
        needed = {bus for name in locator.routes.names for bus in tree.ends(name)}
        for bus in reversed(fed):
            if bus in needed:
                needed.add(other_end(tree.feeding[bus], bus))
        self.buses = [own, *(bus for bus in fed if bus in needed)]
        index = {bus: at for at, bus in enumerate(self.buses)}
        self._parent = np.array([0, *(index[other_end(tree.feeding[bus], bus)] for bus in self.buses[1:])])
        self._series(locator)
        for bus in fed:  # What is behind a service transformer counts at its primary bus.
            index.setdefault(bus, index[other_end(tree.feeding[bus], bus)])
        self._shunts(locator, np.array([index.get(bus.name, 0) for bus in feeder.network.buses]))
        self.admittances = lru_cache(maxsize=4)(self._admittances)
        self.input_admittance = lru_cache(maxsize=256)(lambda shunting: self.admittances(shunting)[0].copy())

    def _series(self, locator: Locator) -> None:
        network = locator.feeder.network
        circuit = locator.feeder.circuit
        by_bus = np.full((len(network.buses), 3), np.nan, complex)
        (phased,) = np.nonzero(circuit.node_phase < 3)
        by_bus[circuit.node_bus[phased], circuit.node_phase[phased]] = locator.operating.usual.voltages[
            phased
        ]
        volts = by_bus[[network.bus_index[bus] for bus in self.buses]]
        lines = locator.routes.line_indices
        self.ratio = np.ones((len(self.buses), 3))
        self._impedance = np.zeros((len(self.buses), 3, 3), complex)
        self._charging = np.zeros((len(self.buses), 3, 3))
        depth = np.zeros(len(self.buses), int)
        for at, bus in enumerate(self.buses[1:], 1):
            branch = locator.routes.tree.feeding[bus]
            parent = self._parent[at]
            depth[at] = depth[parent] + 1
            self.ratio[at] = self.ratio[parent]
            if branch.name in lines:
                self._impedance[at] = circuit.lines.impedance[lines[branch.name], :3, :3]
                self._charging[at] = 2 * circuit.lines.shunt[lines[branch.name], :3, :3].imag
            else:
                self.ratio[at] *= np.nan_to_num(abs(volts[at]) / abs(volts[parent]), nan=1)
                base_ohm = network.buses[network.bus_index[bus]].base_kv ** 2 / BASE_MVA
                self._impedance[at] = complex(branch.r_pu, branch.x_pu) * base_ohm * np.eye(3)
        self._turns = self.ratio[:, :, None] * self.ratio[:, None]
        self._impedance /= self._turns
        self._levels = [np.flatnonzero(depth == level) for level in range(1, depth.max() + 1)]
        self._volts = np.nanmean(abs(volts[0]))
        self._angles = np.angle(np.nansum(volts[0] / BALANCED) * BALANCED)
        self.drop = np.nan_to_num(volts * volts[0].conj() / (abs(volts[0]) ** 2 * self.ratio) - 1)

    def _shunts(self, locator: Locator, rung: np.ndarray) -> None:
        """`rung` gives each of the network's buses its index here, or 0 if the meter does not feed it."""
        circuit = locator.feeder.circuit
        solver = locator.feeder.solver
        # Behind a transformer, a load's phase shows only in the angle of its voltage.
        angles = np.angle(solver.load_voltages @ locator.operating.usual.voltages)[:, None]
        shares = np.cos(angles - self._angles) ** 8
        siemens = circuit.loads.power.conj() * (circuit.loads.generator < 0) / self._volts**2
        self._loads = np.zeros((len(self.buses), 3), complex)
        np.add.at(
            self._loads, rung[circuit.load_bus], siemens[:, None] * shares / shares.sum(axis=1, keepdims=True)
        )
        self._loads[0] = 0
        self.load_siemens = float(self._loads.real.sum())
        self._banks: list[tuple[int, np.ndarray]] = []
        self._charging *= self._turns
        for bank in sorted(circuit.capacitors, key=lambda bank: -bank.kvar * len(bank.units)):
            units = np.array(bank.units)
            if at := rung[circuit.node_bus[units.max()]]:
                ends = (circuit.node_phase[units, None] == np.arange(3)) & (units != EARTH)[..., None]
                across = ends[:, 0] * 1.0 - ends[:, 1]
                volts = bank.rated_volts / solver.base_voltage[units.max()] * self._volts
                susceptance = across.T @ across * 1000 * bank.kvar / volts**2
                if len(self._banks) < MAX_SWITCHED_BANKS:
                    self._banks.append((at, susceptance))
                else:
                    self._charging[at] += susceptance * bank.in_service
        self.switched_banks = len(self._banks)

    def _branches(self, rows: np.ndarray) -> np.ndarray:
        """(rows, frequencies, 3, 3) the impedance that feeds each bus."""
        return self._impedance.real[rows, None] + self._impedance.imag[rows, None] * self._s

    def _admittances(self, shunting: Shunting) -> np.ndarray:
        """(buses, frequencies, 3, 3) of all that each bus feeds, with no fault."""
        susceptance = self._charging.copy()
        for (at, bank), is_on in zip(self._banks, shunting.banks, strict=True):
            susceptance[at] += bank * is_on
        loads = self._loads[:, None] * shunting.load_level
        motors = 1 / ((1 - _RESISTIVE_SHARE) * loads.real + 1j * np.minimum(loads.imag, 0) + 1e-12)
        own = _RESISTIVE_SHARE * loads.real + 1 / (motors.real + motors.imag * self._s[:, 0])
        total = susceptance[:, None] * self._s + own[..., None] * np.eye(3)
        for rows in reversed(self._levels):
            seen = np.linalg.solve(np.eye(3) + total[rows] @ self._branches(rows), total[rows])
            np.add.at(total, self._parent[rows], seen)
        return total

    def carry(self, volts: np.ndarray, amps: np.ndarray, shunting: Shunting) -> tuple[np.ndarray, np.ndarray]:
        """From the meter's superimposed spectra, (frequencies, 3), to each bus's, (buses, frequencies, 3).

        Gives the voltage there, and the current of the fault, if the fault lies at that bus or beyond it.
        """
        admittances = self.admittances(shunting)
        at_bus = np.zeros((2, len(self.buses), *volts.shape, 1), complex)
        at_bus[0, 0] = volts[..., None]
        at_bus[1, 0] = amps[..., None] - admittances[0] @ volts[..., None]
        for rows in self._levels:
            near, fault = at_bus[:, self._parent[rows]]
            impedance = self._branches(rows)
            beyond = fault + admittances[rows] @ (impedance @ fault)
            at_bus[0, rows] = np.linalg.solve(
                np.eye(3) + impedance @ admittances[rows], near - impedance @ beyond
            )
            at_bus[1, rows] = beyond
        return at_bus[0, ..., 0], at_bus[1, ..., 0]
