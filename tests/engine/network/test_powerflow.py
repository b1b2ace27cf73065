from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.network.model import Branch, Bus, Network
from gridgene.network.powerflow import PowerFlow


def network_of(*branches, shunt=0.0):
    names = dict.fromkeys(name for branch in branches for name in (branch.from_bus, branch.to_bus))
    return Network(tuple(Bus(name, 11, shunt_b_pu=shunt) for name in names), branches)


RING = network_of(
    Branch("ab", "a", "b", 0.02, 0.06, b_pu=0.03),
    Branch("bc", "b", "c", 0.05, 0.2, tap=0.97),
    Branch("ca", "c", "a", 0.06, 0.17, b_pu=0.02),
    Branch("cd", "c", "d", 0.1, 0.2),
    shunt=0.01,
)


def test_a_resistive_line_solves_the_quadratic():
    flow = PowerFlow(network_of(Branch("ab", "a", "b", 0.1, 0))).solve(np.array([[0, -0.9]]))
    assert flow.voltages_pu[0] == pytest.approx([1, 0.9])  # V(1 − V) / 0.1 = 0.9
    assert flow.currents_pu[0] == pytest.approx([1])
    assert flow.source_power_pu == pytest.approx([1])


def test_a_tap_divides_the_voltage_at_the_from_bus():
    flow = PowerFlow(network_of(Branch("ab", "a", "b", 0, 0.1, tap=0.95))).solve(np.zeros((1, 2)), 1.02)
    assert flow.voltages_pu[0, 1] == pytest.approx(1.02 / 0.95)


def test_a_capacitor_lifts_the_voltage():
    flow = PowerFlow(network_of(Branch("ab", "a", "b", 0, 0.1), shunt=0.5)).solve(np.zeros((1, 2)))
    assert flow.voltages_pu[0, 1] == pytest.approx(1 / (1 - 0.1 * 0.5))


def test_buses_behind_an_open_switch_are_dead():
    network = network_of(
        Branch("ab", "a", "b", 0, 0, is_switch=True),
        Branch("bc", "b", "c", 0, 0, is_switch=True, closed=False),
    )
    flow = PowerFlow(network).solve(np.array([[0, -0.1, -0.2]]))
    assert flow.voltages_pu[0] == pytest.approx([1, 1, 0], abs=1e-6)
    assert flow.source_power_pu == pytest.approx([0.1], abs=1e-6)


def test_an_instant_without_a_solution_is_nan_and_spoils_no_other():
    flow = PowerFlow(network_of(Branch("ab", "a", "b", 0.1, 0))).solve(np.array([[0, -3], [0, -0.9]]))
    assert np.isnan(flow.voltages_pu[0]).all()
    assert flow.voltages_pu[1, 1] == pytest.approx(0.9)


@given(st.integers(0, 3), st.floats(0, 0.5))
def test_an_added_impedance_equals_a_changed_branch(place, resistance):
    injections = np.array([[0, -0.3 - 0.1j, 0.1, -0.1 - 0.05j]])
    branches = list(RING.branches)
    branches[place] = replace(branches[place], r_pu=branches[place].r_pu + resistance)
    expected = PowerFlow(replace(RING, branches=tuple(branches))).solve(injections)
    flow = PowerFlow(RING).solve(injections, added_impedances_pu=np.eye(4)[[place]] * resistance)
    assert flow.voltages_pu == pytest.approx(expected.voltages_pu, abs=1e-6)
    assert flow.source_power_pu == pytest.approx(expected.source_power_pu, abs=1e-6)


@given(st.integers(0, 2**32))
def test_every_bus_of_a_mesh_injects_what_it_was_given(seed):
    random = np.random.default_rng(seed)
    injections = random.uniform(-0.3, 0.1, (5, 4)) + 1j * random.uniform(-0.1, 0.1, (5, 4))
    power_flow = PowerFlow(RING)
    flow = power_flow.solve(injections, random.uniform(0.98, 1.05, 5))
    powers = flow.voltages_pu * np.conj(flow.voltages_pu @ power_flow.admittance.T)
    assert powers[:, 1:] == pytest.approx(injections[:, 1:], abs=1e-6)
    assert powers[:, 0] == pytest.approx(flow.source_power_pu)


@given(st.integers(0, 2**32), st.integers(3, 25))
def test_any_mesh_is_solved_alike_in_any_batch_even_where_series_capacitors_force_pivoting(seed, size):
    random = np.random.default_rng(seed)
    ends = [(random.integers(bus), bus) for bus in range(1, size)]
    ends += [random.choice(size, 2, replace=False) for _ in range(size // 2)]
    reactances = random.choice([0.02, 0.02, -0.02], len(ends))
    branches = (Branch(f"L{n}", str(a), str(b), 0.004, reactances[n]) for n, (a, b) in enumerate(ends))
    power_flow = PowerFlow(network_of(*branches))
    injections = random.uniform(-0.02, 0.01, (70, size)) * (1 + 0.3j)
    flow = power_flow.solve(injections)
    powers = flow.voltages_pu * np.conj(flow.voltages_pu @ power_flow.admittance.T)
    assert powers[:, 1:] == pytest.approx(injections[:, 1:], abs=1e-6)
    assert powers[:, 0] == pytest.approx(flow.source_power_pu)
    assert power_flow.solve(injections[66:67]).voltages_pu[0] == pytest.approx(
        flow.voltages_pu[66], abs=1e-14
    )
