from dataclasses import replace
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gridgene.network.layout import positions
from gridgene.network.model import Branch, Bus, Network
from gridgene.simulation import ieee14, ieee33


def network_of(count, pairs):
    branches = (Branch(f"L{n}", str(a), str(b), 0.1, 0.1) for n, (a, b) in enumerate(pairs))
    return Network(tuple(Bus(str(n), 11) for n in range(count)), tuple(branches))


def turn(a, b, c):
    return round((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]), 9)


def assert_untangled(network):
    points = positions(network)
    assert len(set(points.values())) == len(network.buses)
    lines = [(points[branch.from_bus], points[branch.to_bus]) for branch in network.branches]
    for (a, b), (c, d) in combinations(lines, 2):
        assert not (turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0)
    for a, b in lines:
        assert not [p for p in points.values() if turn(a, b, p) == 0 and min(a, b) < p < max(a, b)]


@given(st.lists(st.floats(0, 0.999), max_size=40))
def test_no_line_of_a_radial_feeder_crosses_another_or_passes_through_a_bus(shares):
    assert_untangled(network_of(len(shares) + 1, [(int(s * n), n) for n, s in enumerate(shares, 1)]))


def test_the_trunk_is_horizontal_and_every_line_runs_along_an_axis():
    network = ieee33.case()
    points = positions(network)
    assert [points[str(n)] for n in range(1, 19)] == [(x, 0) for x in range(18)]
    assert all(0 in np.subtract(points[b.from_bus], points[b.to_bus]) for b in network.branches)


def test_given_coordinates_are_kept_and_a_bus_without_any_stands_by_its_neighbour():
    network = ieee14.case()
    assert_untangled(network)
    buses = tuple(replace(bus, x=None, y=None) if bus.name == "8" else bus for bus in network.buses)
    points = positions(replace(network, buses=buses))
    assert 0 < np.hypot(*np.subtract(points.pop("8"), points["7"])) < 1
    assert points == {bus.name: (bus.x, bus.y) for bus in buses if bus.name != "8"}


def test_a_mesh_whose_coordinates_are_all_zero_is_laid_out_wide_with_its_buses_apart():
    network = ieee14.case()
    buses = tuple(replace(bus, x=0, y=0) for bus in network.buses)
    points = np.array(list(positions(replace(network, buses=buses)).values()))
    width, height = np.ptp(points, axis=0)
    assert width > 1.99 * height
    assert min(np.hypot(*(a - b)) for a, b in combinations(points, 2)) > 0.4


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=25))
def test_islands_loops_and_parallel_lines_all_get_places_of_their_own(pairs):
    points = positions(network_of(8, pairs))
    assert np.isfinite(list(points.values())).all()
    assert len(set(points.values())) == 8


def test_a_feeder_three_thousand_buses_deep_is_laid_out():
    assert positions(network_of(3000, [(n, n + 1) for n in range(2999)]))["2999"] == (2999, 0)
