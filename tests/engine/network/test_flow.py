from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.formats.opendss import read_opendss
from gridgene.formats.source import Source
from gridgene.network.circuit import EARTH
from gridgene.network.flow import PowerFlow
from gridgene.network.model import Branch, Bus, Network
from gridgene.network.solver import Operation, Solver

BASE_VA = 100e6 / 3
BASE_VOLTS = 11_000 / 3**0.5


def network_of(*branches, shunt=0.0):
    names = dict.fromkeys(name for branch in branches for name in (branch.from_bus, branch.to_bus))
    return Network(tuple(Bus(name, 11, shunt_b_pu=shunt) for name in names), branches)


def solve_pu(network, injections, source=1.0, contacts=(), added_pu=None):
    """Voltages, currents into each end of each branch, and the source's power, all per unit."""
    solver = Solver(network, model_loads=False)
    ports = [(bus, EARTH) for bus in range(len(network.buses))]
    power_flow = PowerFlow(solver, ports, contacts=contacts, lines=range(len(network.branches)))
    added_ohm = None if added_pu is None else np.array(added_pu) * 11**2 / 100
    flow = power_flow.solve(np.array(injections) * BASE_VA, source, added_ohm)
    voltages = (flow.voltages / solver.base_voltage)[:, :-1]
    return voltages, flow.currents[..., 0] * BASE_VOLTS / BASE_VA, flow.source_power.sum(axis=1) / BASE_VA


RING = network_of(
    Branch("ab", "a", "b", 0.02, 0.06, b_pu=0.03),
    Branch("bc", "b", "c", 0.05, 0.2, tap=0.97),
    Branch("ca", "c", "a", 0.06, 0.17, b_pu=0.02),
    Branch("cd", "c", "d", 0.1, 0.2),
    shunt=0.01,
)


def test_a_resistive_line_solves_the_quadratic():
    voltages, currents, supplied = solve_pu(network_of(Branch("ab", "a", "b", 0.1, 0)), [[0, -0.9]])
    assert voltages[0] == pytest.approx([1, 0.9])  # V(1 − V) / 0.1 = 0.9
    assert currents[0, 0] == pytest.approx([1, -1])
    assert supplied == pytest.approx([1])


def test_a_tap_divides_the_voltage_at_the_from_bus_whatever_the_bases():
    network = Network((Bus("a", 33), Bus("b", 11)), (Branch("ab", "a", "b", 0, 0.1, tap=0.95),))
    assert solve_pu(network, [[0, 0]], 1.02)[0][0, 1] == pytest.approx(1.02 / 0.95)


def test_a_capacitor_lifts_the_voltage():
    voltages, _, _ = solve_pu(network_of(Branch("ab", "a", "b", 0, 0.1), shunt=0.5), [[0, 0]])
    assert voltages[0, 1] == pytest.approx(1 / (1 - 0.1 * 0.5))


def test_buses_behind_an_open_switch_are_dead():
    network = network_of(
        Branch("ab", "a", "b", 0, 0, is_switch=True),
        Branch("bc", "b", "c", 0, 0, is_switch=True, closed=False),
    )
    voltages, _, supplied = solve_pu(network, [[0, -0.1, -0.2]])
    assert voltages[0] == pytest.approx([1, 1, 0], abs=1e-6)
    assert supplied == pytest.approx([0.1], abs=1e-6)


def test_an_instant_without_a_solution_is_nan_and_spoils_no_other():
    voltages, _, _ = solve_pu(network_of(Branch("ab", "a", "b", 0.1, 0)), [[0, -3], [0, np.nan], [0, -0.9]])
    assert np.isnan(voltages[:2]).all()
    assert voltages[2, 1] == pytest.approx(0.9)


@given(st.integers(0, 3), st.floats(0, 0.5))
def test_an_added_impedance_equals_a_changed_branch(index, resistance):
    injections = [[0, -0.3 - 0.1j, 0.1, -0.1 - 0.05j]]
    branches = list(RING.branches)
    branches[index] = replace(branches[index], r_pu=branches[index].r_pu + resistance)
    expected = solve_pu(replace(RING, branches=tuple(branches)), injections)
    found = solve_pu(RING, injections, contacts=[(index, 0)], added_pu=[[resistance]])
    for one, other in zip(found, expected, strict=True):
        assert one == pytest.approx(other, abs=1e-6)


@given(st.integers(0, 2**32), st.integers(3, 25))
def test_every_bus_of_any_mesh_injects_what_it_was_given_even_with_series_capacitors(seed, size):
    random = np.random.default_rng(seed)
    ends = [(random.integers(bus), bus) for bus in range(1, size)]
    ends += [random.choice(size, 2, replace=False) for _ in range(size // 2)]
    reactances = random.choice([0.02, 0.02, -0.02], len(ends))
    branches = (Branch(f"L{n}", str(a), str(b), 0.004, reactances[n]) for n, (a, b) in enumerate(ends))
    injections = random.uniform(-0.02, 0.01, (70, size)) * (1 + 0.3j)
    voltages, _, supplied = solve_pu(network_of(*branches), injections)
    currents = np.zeros_like(voltages)
    for (one, other), reactance in zip(ends, reactances, strict=True):
        current = (voltages[:, one] - voltages[:, other]) / complex(0.004, reactance)
        currents[:, one] += current
        currents[:, other] -= current
    injections[:, 0] += supplied
    assert voltages * currents.conj() == pytest.approx(injections, abs=1e-6)


def test_a_contact_on_one_phase_of_an_unbalanced_feeder_equals_a_changed_line():
    def feeder(ohm):
        script = f"""New Circuit.a bus1=s basekv=12.47 r1=0.1 x1=1 r0=0.2 x0=2
        New Line.a bus1=s bus2=e rmatrix=[1|0.3 {1 + ohm}|0.3 0.3 1] xmatrix=[2|1 2|1 1 2] length=1
        New Load.wye bus1=e.2 phases=1 kv=7.2 kw=300 kvar=100 vminpu=0.6
        New Load.delta bus1=e.1.3 phases=1 conn=delta kv=12.47 kw=500 kvar=50 vminpu=0.6"""
        return read_opendss([Source("a.dss", script.encode())])

    sound = feeder(0)
    loads = sound.circuit.loads
    power_flow = PowerFlow(Solver(sound, model_loads=False), loads.nodes, contacts=[(0, 1)], lines=[0])
    flow = power_flow.solve(-loads.power[None], added_ohm=np.array([[9]]))
    expected = Solver(feeder(9)).solve(Operation.rated(sound.circuit), None).voltages
    assert flow.voltages == pytest.approx(expected, abs=0.2)
    delivered = flow.voltages[0, sound.circuit.lines.nodes[0, 1]] @ -flow.currents[0, 0, 1].conj()
    assert delivered == pytest.approx(800e3 + 150e3j)
