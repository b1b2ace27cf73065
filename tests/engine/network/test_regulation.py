import numpy as np
import pytest
from opendssdirect import dss

from gridgene.formats.opendss import read_opendss
from gridgene.formats.source import Source
from gridgene.network.regulation import Conditions, RegulatedFlow
from gridgene.network.solver import Solver
from gridgene.simulation import suburb

LEVELS = 0.75 + 0.7 * np.sin(np.arange(60) / 6)
RESTLESS_LEVELS = np.random.default_rng(0).uniform(0.2, 1.3, 600)  # Controls often pass near a band's edge.


@pytest.fixture(scope="module")
def regulated():
    network = suburb.feeder().network
    solver = Solver(network, model_loads=False)
    loads = network.circuit.loads
    return RegulatedFlow(solver, loads), -np.outer(LEVELS, loads.power), solver


@pytest.mark.parametrize("levels", [LEVELS, RESTLESS_LEVELS])
def test_taps_and_voltages_follow_those_of_opendss(regulated, levels):
    regulated_flow, _, solver = regulated
    feeder = suburb.feeder()
    circuit = feeder.network.circuit
    flow, taps = regulated_flow.solve(
        Conditions(-np.outer(levels, circuit.loads.power), np.ones(len(levels)))
    )
    dss.Text.Commands(
        feeder.script + "\nBatchEdit CapControl..* enabled=no\nSet tolerance=1e-8 maxiterations=100"
    )
    names = [
        f"{feeder.network.buses[bus].name}.{phase + 1}".lower()
        for bus, phase in zip(circuit.node_bus, circuit.node_phase, strict=True)
    ]
    for level, voltages, positions in zip(levels, flow.voltages, taps, strict=True):
        dss.Text.Command(f"Solve loadmult={level}")
        assert positions.tolist() == [control.TapNumber() for control in dss.RegControls]
        theirs = dict(zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusVMag(), strict=True))
        error = abs(voltages[:-1]) - [theirs[name] for name in names]
        assert abs(error / solver.base_voltage[:-1]).max() < 1e-5
    assert np.ptp(taps, axis=0).min() >= 6


def test_a_stuck_tap_stays_while_the_others_move(regulated):
    regulated_flow, power_va, _ = regulated
    stuck = np.zeros((len(LEVELS), 3), bool)
    stuck[10:40, 1] = True
    _, taps = regulated_flow.solve(Conditions(power_va, np.ones(len(LEVELS)), stuck=stuck))
    assert set(taps[9:40, 1]) == {taps[9, 1]}
    assert np.ptp(taps[9:40, 0]) >= 5
    assert taps[40, 1] < taps[39, 1]


def test_a_load_whose_law_jumps_stays_on_the_side_of_its_band_that_it_came_from():
    script = """New Circuit.a bus1=s basekv=1.7320508 r1=1e-6 x1=1e-6 r0=1e-6 x0=1e-6
    New Line.a bus1=s.1 bus2=e.1 phases=1 rmatrix=[1] xmatrix=[0] cmatrix=[0] length=1
    New Load.a bus1=e.1 phases=1 kv=1 kw=50 pf=1 model=4 cvrwatts=3"""
    network = read_opendss([Source("a.dss", script.encode())])
    regulated_flow = RegulatedFlow(Solver(network, model_loads=False), network.circuit.loads)
    watts = np.array([20e3, 55e3, 55e3, 70e3, 55e3, 55e3, 20e3, 55e3])
    flow, _ = regulated_flow.solve(Conditions(-watts[:, None], np.ones(len(watts))))
    per_unit = abs(flow.voltages[watts == 55e3, network.circuit.loads.nodes[0, 0]]) / 1000
    within = np.roots([0.055, 1, -1]).max()  # 1 − u = 0.055·u²
    slope = (1 / 0.95 - 0.5) / (0.95 - 0.5)
    below = (1 - 0.055 * (0.5 - 0.5 * slope)) / (1 + 0.055 * slope)  # 1 − u = 0.055·(0.5 + slope·(u − 0.5))
    assert below < 0.95 < within
    assert per_unit == pytest.approx([within, within, below, below, within], abs=1e-5)
