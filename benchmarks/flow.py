"""A month of three-phase power flow with regulators under control, beside OpenDSS's yearly mode.

Each load follows a profile of its own. Both sides stop at a change of 0.0001 pu and solve for every node.
Reading the model is not timed, but GridGene's factorisation is. Capacitor controls are off on both sides.
"""

import time
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
from opendssdirect import dss

from benchmarks.corpus import corpus_path
from benchmarks.result import Result
from gridgene.formats.opendss import build, child, script_at
from gridgene.network.model import Network
from gridgene.network.regulation import Conditions, RegulatedFlow
from gridgene.network.solver import Solver

TARGET_RATIO = 5
MASTERS = {
    "ieee123": "feeders/IEEETestCases/123Bus/IEEE123Master.dss",
    "ckt5": "feeders/EPRITestCircuits/ckt5/Master_ckt5.dss",
}
MONTH = 2880  # instants of 15 minutes
PROFILES = 20
TOLERANCE_PU = 1e-4
AGREEMENT_PU = 1e-4  # where the taps are the same
# A control within the tolerance of its band's edge may go either way, and then stays there for a while.
SAME_TAPS_SHARE = 0.99
RUNS = 3  # of each side, of which the fastest counts

Timed = tuple[float, np.ndarray, np.ndarray]
"""CPU seconds, the nodes' volts, and the taps."""


def run(scale: float) -> Result:
    instants = max(round(MONTH * scale), 2)
    random = np.random.default_rng(0)
    daily = 0.6 - 0.25 * np.cos(2 * np.pi * np.arange(instants) / 96)
    profiles = daily[:, None] * random.lognormal(0, 0.15, (instants, PROFILES))
    figures: dict[str, float | int | str | bool] = {"instants": instants}
    ratios = []
    agrees = True
    for name, master in MASTERS.items():
        network = build(script_at(corpus_path(master)))
        _with_gridgene(network, profiles[:2])  # Loads the compiled code.
        seconds, ours, our_taps = _fastest(partial(_with_gridgene, network, profiles))
        peer_seconds, theirs, their_taps = _fastest(
            partial(_with_opendss, corpus_path(master), network, profiles)
        )
        same = (our_taps == their_taps).all(axis=1)
        difference = float((abs(ours - theirs)[same] / Solver(network).base_voltage[:-1]).max())
        ratios.append(peer_seconds / seconds)
        agrees &= bool(difference < AGREEMENT_PU and same.mean() >= SAME_TAPS_SHARE)
        figures |= {
            f"{name}_gridgene_cpu_s": seconds,
            f"{name}_opendss_cpu_s": peer_seconds,
            f"{name}_same_taps_share": float(same.mean()),
            f"{name}_largest_difference_pu": difference,
        }
    return Result(f"{TARGET_RATIO}× OpenDSS", agrees and min(ratios) >= TARGET_RATIO, figures, min(ratios))


def _fastest(solve: Callable[[], Timed]) -> Timed:
    return min((solve() for _ in range(RUNS)), key=itemgetter(0))


def _profile_of(network: Network) -> dict[str, int]:
    return {name: number % PROFILES for number, name in enumerate(dict.fromkeys(network.circuit.loads.names))}


def _with_gridgene(network: Network, profiles: np.ndarray) -> Timed:
    loads = network.circuit.loads
    columns = list(map(_profile_of(network).__getitem__, loads.names))
    start = time.process_time()
    conditions = Conditions(profiles[:, columns] * -loads.power, np.ones(len(profiles)))
    regulated = RegulatedFlow(Solver(network, model_loads=False), loads)
    flow, taps = regulated.solve(conditions, tolerance_pu=TOLERANCE_PU)
    volts = abs(flow.voltages[:, :-1])
    return time.process_time() - start, volts, taps


def _with_opendss(master: Path, network: Network, profiles: np.ndarray) -> Timed:
    child.run(script_at(master))
    circuit = network.circuit
    for number, profile in enumerate(profiles.T):
        dss.Text.Command(f"new loadshape.p{number} npts={len(profile)} minterval=15")
        dss.LoadShape.PMult(np.ascontiguousarray(profile))
    for name, number in _profile_of(network).items():
        dss.Text.Command(f"edit load.{name} yearly=p{number} status=variable")
    dss.Text.Command("batchedit capcontrol..* enabled=no")
    dss.Text.Command(f"set mode=yearly stepsize=15m number=1 controlmode=static tolerance={TOLERANCE_PU}")
    known = {node: index for index, node in enumerate(dss.Circuit.AllNodeNames())}
    buses = (network.buses[bus].name.lower() for bus in circuit.node_bus)
    nodes = [
        known.get(f"{bus}.{phase + 1}", -1) for bus, phase in zip(buses, circuit.node_phase, strict=True)
    ]
    controls = {control.Transformer().lower(): control.Name() for control in dss.RegControls}
    volts = np.zeros((len(profiles), len(known) + 1))  # The last is for a node beyond a disabled line.
    taps = np.empty((len(profiles), len(controls)), int)
    seconds = 0.0
    for instant in range(len(profiles)):
        start = time.process_time()
        dss.Solution.Solve()
        seconds += time.process_time() - start  # Fetching the results into Python is not held against it.
        volts[instant, :-1] = dss.Circuit.AllBusVMag()
        for index, regulator in enumerate(circuit.regulators):
            dss.RegControls.Name(controls[regulator.name.lower()])
            taps[instant, index] = dss.RegControls.TapNumber()
    return seconds, volts[:, nodes], taps
