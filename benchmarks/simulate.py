"""Faults of every type on IEEE 123, beside OpenDSS moving one fault about without compiling again."""

import numpy as np

from benchmarks.corpus import corpus_path
from benchmarks.opendss_peer import OpenDSSPeer
from benchmarks.result import Result, best_seconds
from gridgene.formats.opendss import load_opendss
from gridgene.network.circuit import EARTH
from gridgene.network.solver import Operation, Shunts, Solver
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import GROUNDED, fault_admittance

TARGET_RATIO = 20
MASTER = "feeders/IEEETestCases/123Bus/IEEE123Master.dss"
METERS = "149 13 18 60 76 250 151 56 66 83 95 450 300 6 11 33 39 71 85 104 114"
AGREEMENT_PU = 5e-4  # OpenDSS itself stops at a change of 1e-4.


def run(scale: float) -> Result:
    master = corpus_path(MASTER)
    network, count = load_opendss(master), max(round(5000 * scale), 1)
    feeder = Feeder(network, METERS.split())
    plan, nodes = feeder.plan(np.random.default_rng(0), faults=count), feeder.nodes[feeder.nodes != EARTH]
    legs, earth = (
        np.repeat(plan.resistance_ohm[:, None], 3, axis=1),
        np.where(GROUNDED[plan.types], 0, np.inf),
    )
    # At the lines' far buses, since for a fault along a line OpenDSS would have to rebuild the circuit.
    shunts = Shunts(
        feeder.sections.line[plan.section], np.ones(count), fault_admittance(plan.types, legs, earth)
    )
    far_ends = {branch.name: branch.to_bus for branch in network.branches}
    buses = [far_ends[feeder.sections.names[section]] for section in plan.section]
    peer = OpenDSSPeer(master, network)
    places, theirs = peer.places()[nodes], np.empty((count, len(nodes)), complex)

    def with_gridgene() -> np.ndarray:
        return Solver(network).solve(Operation.rated(feeder.circuit, count), shunts, nodes).voltages

    def with_opendss() -> None:
        for event, bus in enumerate(buses):
            peer.fault(bus, shunts.admittance[event].real)
            theirs[event] = peer.voltages(places)

    seconds, peer_seconds = best_seconds(with_gridgene), best_seconds(with_opendss, repeats=1)
    difference = float((abs(with_gridgene() - theirs) / feeder.solver.base_voltage[nodes]).max())
    figures: dict[str, float | int | str | bool] = {
        "faults": count,
        "gridgene_faults_per_s": count / seconds,
        "opendss_faults_per_s": count / peer_seconds,
        "largest_difference_pu": difference,
    }
    ratio = peer_seconds / seconds
    return Result(
        f"{TARGET_RATIO}× OpenDSS", ratio >= TARGET_RATIO and difference < AGREEMENT_PU, figures, ratio
    )
