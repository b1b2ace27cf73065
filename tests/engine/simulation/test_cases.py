from dataclasses import replace

import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.network.powerflow import PowerFlow
from gridgene.simulation import ieee14, ieee33
from gridgene.simulation.case import assume_case


def test_ieee_33_has_its_published_loss_and_lowest_voltage():
    case = ieee33.case()
    flow = PowerFlow(case.network).solve(case.peak_injections_pu[None], 1.0)
    assert case.peak_mw == pytest.approx(3.715)
    assert flow.source_power_pu[0].real * 100 - 3.715 == pytest.approx(0.20268, abs=1e-5)
    assert abs(flow.voltages_pu[0]).argmin() == 17
    assert abs(flow.voltages_pu[0]).min() == pytest.approx(0.9131, abs=1e-4)


def test_ieee_14_has_its_published_solution():
    case = ieee14.case()
    injections = case.peak_injections_pu
    for plant in case.plants:
        injections[case.network.bus_index[plant.bus]] += complex(plant.p_mw, plant.q_mvar) / 100
    flow = PowerFlow(case.network).solve(injections[None], case.source_pu)
    published = [1.06, 1.045, 1.01, 1.018, 1.02, 1.07, 1.062, 1.09, 1.056, 1.051, 1.057, 1.055, 1.05, 1.036]
    assert abs(flow.voltages_pu[0]) == pytest.approx(published, abs=0.001)
    assert flow.source_power_pu[0].real * 100 == pytest.approx(232.4, abs=0.1)


def test_assumed_loads_drop_the_voltage_by_about_five_percent():
    case = assume_case(ieee33.case().network)
    flow = PowerFlow(case.network).solve(case.peak_injections_pu[None], 1.0)
    assert np.abs(flow.voltages_pu).min() == pytest.approx(0.95, abs=0.005)
    assert [plant.bus for plant in case.plants] == ["18", "33"]


def test_a_source_that_feeds_nothing_is_refused():
    network = ieee33.case().network
    with pytest.raises(InputError, match="no closed branch leaves the source"):
        assume_case(replace(network, branches=network.branches[1:]))
