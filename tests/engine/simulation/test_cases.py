from dataclasses import replace

import pytest

from gridgene.errors import InputError
from gridgene.network.flow import PowerFlow
from gridgene.network.model import Drive, Peak
from gridgene.network.solver import Solver
from gridgene.simulation import ieee14, ieee33
from gridgene.simulation.loading import loaded_tables, peak_mw


def solve(network, *, generating):
    """Each bus's voltage per unit, and the source's MW."""
    solver = Solver(network, model_loads=False)
    loads = network.circuit.loads
    flow = PowerFlow(solver, loads.nodes).solve(-loads.power[None] * (generating | (loads.generator < 0)))
    return abs(flow.voltages[0] / solver.base_voltage)[:-1], 3 * flow.source_power[0, 0].real / 1e6


def test_ieee_33_has_its_published_loss_and_lowest_voltage():
    voltages, source_mw = solve(replace(ieee33.case(), source_pu=1), generating=False)
    assert peak_mw(ieee33.case()) == pytest.approx(3.715)
    assert source_mw - 3.715 == pytest.approx(0.20268, abs=1e-5)
    assert voltages.argmin() == 17
    assert voltages.min() == pytest.approx(0.9131, abs=1e-4)


def test_ieee_14_has_its_published_solution():
    voltages, source_mw = solve(ieee14.case(), generating=True)
    published = [1.06, 1.045, 1.01, 1.018, 1.02, 1.07, 1.062, 1.09, 1.056, 1.051, 1.057, 1.055, 1.05, 1.036]
    assert voltages == pytest.approx(published, abs=0.001)
    assert source_mw == pytest.approx(232.4, abs=0.1)


def test_assumed_loads_drop_the_voltage_by_about_five_percent():
    network = ieee33.case()
    loaded = loaded_tables(replace(network, buses=tuple(replace(bus, peak=Peak()) for bus in network.buses)))
    assert solve(replace(loaded, source_pu=1), generating=False)[0].min() == pytest.approx(0.95, abs=0.005)
    drives = {bus.name: bus.peak.drive for bus in loaded.buses if bus.peak.output_mw}
    assert drives == {"18": Drive.WIND, "33": Drive.SUN}


def test_a_source_that_feeds_nothing_is_refused():
    network = ieee33.case()
    with pytest.raises(InputError, match="no closed branch leaves the source"):
        loaded_tables(replace(network, branches=network.branches[1:]))
