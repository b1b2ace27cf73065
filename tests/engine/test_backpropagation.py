from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.backpropagation import BPNetwork


@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 3), st.integers(0, 1000))
def test_a_step_follows_the_gradient_that_finite_differences_give(width, hidden, outputs, seed):
    random = np.random.default_rng(seed)
    inputs, targets = random.normal(size=(5, width)), random.uniform(size=(5, outputs))
    network = BPNetwork.fit(inputs, targets, hidden, epochs=1, seed=seed)
    stepped = deepcopy(network)
    stepped.descend(inputs, targets, np.array([2]), rate=0.1)

    def error(layer, place, nudge):
        nudged = deepcopy(network)
        getattr(nudged, layer)[place] += nudge
        return ((nudged.predict(inputs)[2] - targets[2]) ** 2).sum() / 2

    for layer in "hidden", "output":
        for place, step in np.ndenumerate(getattr(stepped, layer) - getattr(network, layer)):
            slope = (error(layer, place, 1e-5) - error(layer, place, -1e-5)) / 2e-5
            assert step == pytest.approx(-0.1 * slope, abs=1e-9)


def test_learns_what_no_single_layer_can_despite_a_constant_input():
    inputs = np.array([[0, 0, 7], [0, 1, 7], [1, 0, 7], [1, 1, 7]], float)
    exclusive_or = np.array([[0], [1], [1], [0]], float)
    network = BPNetwork.fit(inputs, exclusive_or, hidden=4, epochs=20_000)
    assert network.predict(inputs) == pytest.approx(exclusive_or, abs=0.1)


def test_a_row_gets_the_same_bits_alone_as_in_a_batch():
    inputs = np.random.default_rng(0).normal(size=(50, 33))
    network = BPNetwork.fit(inputs, inputs[:, :1] > 0, hidden=12, epochs=2)
    assert np.array_equal(network.predict(inputs), [network.predict(row[None])[0] for row in inputs])
