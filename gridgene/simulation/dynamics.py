"""A network in the time domain, on ANDES: machines with exciters and governors, and constant-power loads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import BASE_MVA, Network
from gridgene.simulation.loading import peak_loads_pu, peak_mw

STEP_S = 0.1

# Typical values of a steam unit, per unit on its own rating. The extra damping stands in for a stabiliser.
_MACHINE = {
    "M": 10.0,
    "D": 4.0,
    "xl": 0.15,
    "xd": 1.8,
    "xq": 1.7,
    "xd1": 0.3,
    "xq1": 0.55,
    "xd2": 0.25,
    "xq2": 0.25,
    "Td10": 6.5,
    "Tq10": 0.4,
    "Td20": 0.06,
    "Tq20": 0.06,
}
_EXCITER = {"K": 100.0, "TATB": 0.2, "TB": 10.0, "TE": 0.1}
_GOVERNOR = {"R": 0.05, "T1": 0.3, "T2": 1.0, "T3": 2.1, "VMAX": 1.5, "VMIN": -1.0}  # limits out of the way
_SOURCE_RATING_SHARE = 1.5  # of the peak load
_PLANT_RATING_MVA = 60.0


@dataclass(frozen=True, eq=False)
class Controls:
    """Departures from the steady state, per unit. Each array has a row per step."""

    load_shares: np.ndarray  # (steps, loads) of each load's own power
    setpoints: np.ndarray  # (steps, machines) of the voltage regulators
    torques: np.ndarray  # (steps, machines)
    impedances: np.ndarray  # (steps, branches) complex, in series
    bus_leaks: np.ndarray  # (steps, buses) conductances behind the bus's meter
    line_leaks: np.ndarray  # (steps, buses) conductances that no meter sees


class Dynamics:
    """`setpoints_pu` names the buses with a machine, the source among them."""

    def __init__(self, network: Network, setpoints_pu: Mapping[str, float]) -> None:
        self.network = network
        self.machines = tuple(setpoints_pu)
        self.impedances = np.array([complex(branch.r_pu, branch.x_pu) for branch in network.branches])
        self._load_buses = np.flatnonzero(peak_loads_pu(network))
        self._machine_buses = [network.bus_index[bus] for bus in self.machines]
        self._system = system = _build(network, setpoints_pu)
        self._loads = system.PQ.Ppf.v + 1j * system.PQ.Qpf.v
        self._references = system.SEXS.vref0.v.copy()

    def at_rest(self, steps: int) -> Controls:
        buses = len(self.network.buses)
        machines = len(self.machines)
        return Controls(
            np.zeros((steps, len(self._loads))),
            np.zeros((steps, machines)),
            np.zeros((steps, machines)),
            np.zeros((steps, len(self.impedances)), complex),
            np.zeros((steps, buses)),
            np.zeros((steps, buses)),
        )

    def run(self, controls: Controls) -> np.ndarray | None:
        """(steps, buses, quantities) from the steady state on, or None if the system loses stability."""
        system = self._system
        integrator = self._system.TDS
        integrator.reinit()
        integrator.h = STEP_S
        truth = []
        for step in range(len(controls.load_shares)):
            self._apply(controls, step)
            if not integrator.itm_step():
                return None
            system.dae.t += STEP_S
            truth.append(self._measure(controls.bus_leaks[step]))
        return np.array(truth)

    def _apply(self, controls: Controls, step: int) -> None:
        """In place: ANDES's equations hold these arrays, and read a line's admittance, not its r and x."""
        system = self._system
        loads = self._loads * (1 + controls.load_shares[step])
        admittances = 1 / (self.impedances + controls.impedances[step])
        system.PQ.Ppf.v[:] = loads.real
        system.PQ.Qpf.v[:] = loads.imag
        system.Line.ghk.v[:] = admittances.real
        system.Line.bhk.v[:] = admittances.imag
        system.SEXS.vref0.v[:] = self._references + controls.setpoints[step]
        system.TGOV1N.paux0.v[:] = controls.torques[step]
        system.Shunt.g.v[:] = controls.bus_leaks[step] + controls.line_leaks[step]

    def _measure(self, bus_leaks: np.ndarray) -> np.ndarray:
        system = self._system
        voltages = system.Bus.v.v
        powers = -bus_leaks * voltages**2 + 0j
        powers[self._load_buses] -= system.PQ.Ppf.v + 1j * system.PQ.Qpf.v
        powers[self._machine_buses] += system.GENROU.Pe.v + 1j * system.GENROU.Qe.v
        return np.column_stack([voltages, powers.real * BASE_MVA, powers.imag * BASE_MVA])


def _build(network: Network, setpoints_pu: Mapping[str, float]) -> Any:
    """An initialised ANDES system. ANDES generates its code the first time that it runs."""
    try:
        import andes
    except ImportError as error:
        raise InputError(
            "time-domain episodes need ANDES, which is an optional extra:"
            " in GridGene's folder, run `pip install '.[andes]'`"
        ) from error

    system = andes.System(default_config=True, no_output=True)
    levels = {bus.name: bus.base_kv for bus in network.buses}
    for bus in network.buses:
        system.add("Bus", idx=bus.name, Vn=bus.base_kv)
        system.add("Shunt", bus=bus.name, Vn=bus.base_kv, b=bus.shunt_b_pu)
    for branch in network.branches:
        ends = {"bus1": branch.from_bus, "bus2": branch.to_bus}
        ends_kv = {"Vn1": levels[branch.from_bus], "Vn2": levels[branch.to_bus]}
        system.add("Line", **ends, **ends_kv, r=branch.r_pu, x=branch.x_pu, b=branch.b_pu, tap=branch.tap)
    for bus, load in zip(network.buses, peak_loads_pu(network).tolist(), strict=True):
        if load:
            system.add("PQ", bus=bus.name, Vn=bus.base_kv, p0=load.real, q0=load.imag)
    outputs_pu = {bus.name: bus.peak.output_mw / BASE_MVA for bus in network.buses}
    for name, setpoint in setpoints_pu.items():
        is_source = name == network.buses[0].name
        rating = _SOURCE_RATING_SHARE * peak_mw(network) if is_source else _PLANT_RATING_MVA
        place = {"bus": name, "Vn": levels[name], "Sn": rating}
        unit = system.add("Slack" if is_source else "PV", **place, v0=setpoint, p0=outputs_pu[name])
        machine = system.add("GENROU", **place, gen=unit, **_MACHINE)
        system.add("SEXS", syn=machine, **_EXCITER)
        system.add("TGOV1N", syn=machine, **_GOVERNOR)
    law = system.PQ.config
    law.p2p, law.q2q, law.p2z, law.q2z = 1, 1, 0, 0  # ANDES would turn the loads into impedances.
    system.TDS.config.linesearch = 0
    system.setup()
    system.PFlow.run()
    system.TDS.init()
    return system
