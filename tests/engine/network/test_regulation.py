import numpy as np
import pytest
from opendssdirect import dss

from gridgene.network.regulation import Conditions, RegulatedFlow
from gridgene.network.solver import Solver
from gridgene.simulation import suburb

LEVELS = 0.75 + 0.7 * np.sin(np.arange(60) / 6)


@pytest.fixture(scope="module")
def regulated():
    network = suburb.feeder().network
    solver = Solver(network, model_loads=False)
    loads = network.circuit.loads
    return RegulatedFlow(solver, loads), -np.outer(LEVELS, loads.power), solver


def test_taps_and_voltages_follow_those_of_opendss(regulated):
    regulated_flow, power_va, solver = regulated
    feeder = suburb.feeder()
    circuit = feeder.network.circuit
    flow, taps = regulated_flow.solve(Conditions(power_va, np.ones(len(LEVELS))))
    dss.Text.Commands(
        feeder.script + "\nBatchEdit CapControl..* enabled=no\nSet tolerance=1e-8 maxiterations=100"
    )
    names = [
        f"{feeder.network.buses[bus].name}.{phase + 1}".lower()
        for bus, phase in zip(circuit.node_bus, circuit.node_phase, strict=True)
    ]
    for level, voltages, positions in zip(LEVELS, flow.voltages, taps, strict=True):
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
