import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.network.circuit import EARTH
from gridgene.network.flow import PowerFlow
from gridgene.network.solver import Solver
from gridgene.simulation import ieee14
from gridgene.simulation.dynamics import Dynamics
from gridgene.simulation.episodes import simulate_episodes

START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def dynamics():
    pytest.importorskip("andes")
    return Dynamics(ieee14.case(), ieee14.VOLTAGE_SETPOINTS_PU)


def test_left_alone_the_system_stays_at_its_published_solution(dynamics):
    truth = dynamics.run(dynamics.at_rest(20))
    assert truth[:, 0, 1] == pytest.approx(232.4, abs=0.1)
    assert truth[:, 13, 0] == pytest.approx(1.036, abs=0.001)


def test_disturbed_readings_obey_an_independent_power_flow(dynamics):
    controls = dynamics.at_rest(30)
    controls.load_shares[5:, 10] = 0.5
    controls.setpoints[8:, 3] = -0.03
    controls.impedances[10:, 3] = 0.1
    controls.bus_leaks[12:, 6] = 0.1
    voltage, p_mw, q_mvar = dynamics.run(controls)[-1].T
    network = dynamics.network
    solver = Solver(network, model_loads=False)
    power_flow = PowerFlow(solver, [(bus, EARTH) for bus in range(14)], contacts=[(3, 0)])
    added_ohm = np.array([[0.1 * 69**2 / 100]])
    flow = power_flow.solve((p_mw + 1j * q_mvar)[None] * 1e6 / 3, voltage[0] / network.source_pu, added_ohm)
    assert abs(flow.voltages[0] / solver.base_voltage)[:-1] == pytest.approx(voltage, abs=2e-4)
    assert p_mw[13] == pytest.approx(-1.5 * 14.9)
    assert p_mw[6] == pytest.approx(-10 * voltage[6] ** 2)
    assert voltage[5] < 1.06


def test_a_collapse_is_reported_and_leaves_nothing_behind(dynamics):
    controls = dynamics.at_rest(10)
    controls.load_shares[2:] = 10
    assert dynamics.run(controls) is None
    assert dynamics.run(dynamics.at_rest(5))[:, 0, 1] == pytest.approx(232.4, abs=0.1)


@pytest.mark.usefixtures("dynamics")
def test_episodes_are_seeded_and_each_fault_ends_its_own():
    run = simulate_episodes(START, faulty=2, healthy=2, seed=5)
    hours = (run.samples.times - run.samples.times[0]) // np.timedelta64(1, "h")
    assert all(24 <= readings <= 40 for readings in np.bincount(hours))
    ends = {START + timedelta(hours=hour, seconds=count / 2) for hour, count in enumerate(np.bincount(hours))}
    assert len(ends) == 4
    assert len({fault.time for fault in run.faults} & ends) == 2
    assert [(span.end, span.component) for span in run.spans if span.component] == [
        (fault.time, fault.component) for fault in run.faults
    ]
    np.testing.assert_array_equal(simulate_episodes(START, 2, 2, seed=5).samples.totals, run.samples.totals)


def test_without_andes_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "andes", None)
    with pytest.raises(InputError, match=r"pip install '\.\[andes\]'"):
        simulate_episodes(START, 1, 0)
