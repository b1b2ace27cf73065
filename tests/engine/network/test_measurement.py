import numpy as np
import pytest

from gridgene.formats.opendss import read_opendss
from gridgene.formats.source import Source
from gridgene.network.measurement import MeasurementModel
from gridgene.network.model import Branch, Bus, Network
from gridgene.network.sensitivity import Sensitivity
from gridgene.network.solver import Operation, Solver
from gridgene.readings import Channel, Meter, Quantity

FEEDER = """New Circuit.a bus1=s basekv=4.16 pu=1.02
New Linecode.c nphases=3 units=km rmatrix=[0.3|0.1 0.3|0.1 0.1 0.3] xmatrix=[0.7|0.3 0.6|0.2 0.3 0.7]
New Line.L1 bus1=s bus2=m linecode=c length=2 units=km
New Line.L2 bus1=m bus2=e linecode=c length=1 units=km
New Load.one phases=1 bus1=m.1 kv=2.4 kw=200 kvar=50 vminpu=0.5
New Load.two phases=1 bus1=e.3 kv=2.4 kw=90 kvar=40 vminpu=0.5
Set VoltageBases=[4.16]
CalcVoltageBases
"""
METERS = (Meter("one", "m", "A"), Meter("two", "e", "C"), Meter("end", "e"), Meter("tie", "m", line="L2"))
CHANNELS = (
    *(Channel(name, quantity) for name in ("one", "two") for quantity in (Quantity.P_MW, Quantity.Q_MVAR)),
    *(Channel("end", Quantity.V_PU, phase) for phase in "ABC"),
    Channel("tie", Quantity.P_MW, "C"),
    Channel("tie", Quantity.AMPS, "C"),
)
IS_INJECTION = np.arange(len(CHANNELS)) < 4
VALUES = np.r_[-0.2, -0.05, -0.09, -0.04, np.zeros(5)]


@pytest.fixture(scope="module")
def model():
    return MeasurementModel(read_opendss([Source("a.dss", FEEDER.encode())]), METERS, CHANNELS, IS_INJECTION)


def test_a_resistive_line_gives_the_voltage_and_the_supply_of_the_quadratic():
    network = Network((Bus("a", 11), Bus("b", 11)), (Branch("ab", "a", "b", 0.1, 0),))
    channels = [Channel("b", quantity) for quantity in (Quantity.P_MW, Quantity.Q_MVAR, Quantity.V_PU)]
    channels.append(Channel("a", Quantity.P_MW))
    line = MeasurementModel(network, network.default_meters, channels, np.arange(4) < 2)
    predicted = line.predict(np.array([[-90.0, 0, 0, 0]]), np.ones(1))
    assert predicted[0, 2:] == pytest.approx([0.9, 100], rel=1e-4)  # V(1 − V) / 0.1 = 0.9, on 100 MVA


def test_metered_powers_give_the_readings_of_the_solver_with_those_loads(model):
    solver = Solver(model.network)
    [voltages] = solver.solve(Operation.rated(model.circuit), None).voltages
    [nodes] = np.nonzero(model.circuit.node_bus == model.network.bus_index["e"])
    nodes = nodes[np.argsort(model.circuit.node_phase[nodes])]
    amps = abs(90e3 + 40e3j) / abs(voltages[nodes[2]])
    loss_w = amps**2 * 0.3
    expected = [*abs(voltages / solver.base_voltage)[nodes], (90e3 + loss_w) / 1e6, amps]
    assert model.predict(VALUES[None], np.ones(1))[0, 4:] == pytest.approx(expected, rel=2e-4)


def test_the_jacobian_agrees_with_two_power_flows(model):
    added = VALUES.copy()
    added[2] -= 0.001
    before, after = model.predict(np.array([VALUES, added]), np.ones(2))
    response = Sensitivity(model, VALUES, 1, None).to_power([model.terminals_at("e", "C")], np.array([-1e3]))
    assert response.outputs[0] == pytest.approx(after - before, rel=0.02, abs=2e-6)
