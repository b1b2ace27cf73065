"""The stages' arithmetic, against textbook results."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from gridgene.warning.signature.budget import Budget, Peaks
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.kernels import fade, innovate
from gridgene.warning.signature.observed import lead_up
from gridgene.warning.signature.steps import Relearning
from gridgene.warning.trigger import Trigger


@given(st.integers(0, 2**32))
def test_missing_cells_take_their_gaussian_conditional_mean(seed):
    random = np.random.default_rng(seed)
    modes = random.normal(size=(6, 6)) + 5 * np.eye(6)
    values, missing = random.normal(size=(1, 6)), random.permutation(6)[None] < random.integers(6)
    precision, nothing = modes @ modes.T, np.zeros((1, 6))
    modal, fresh = np.where(missing, 0, values) @ modes, np.zeros(1, bool)
    fills = innovate(
        modal, missing, fresh, modes, precision, nothing, np.zeros(1), nothing.copy(), np.ones(1)
    )
    covariance, lost = np.linalg.inv(precision), missing[0]
    expected = covariance[lost][:, ~lost] @ np.linalg.solve(covariance[~lost][:, ~lost], values[0, ~lost])
    assert fills[missing] == pytest.approx(expected, abs=1e-8)


def test_a_fading_sum_is_a_first_order_filter_that_restarts():
    terms, resets = np.random.default_rng(0).normal(size=20), np.arange(20) == 12
    faded = fade(terms.reshape(-1, 1, 1), np.array([0.7]), resets, np.zeros((1, 1)))
    assert faded.ravel() == pytest.approx(
        np.hstack([lfilter([1], [1, -0.7], part) for part in np.split(terms, [12])])
    )


def test_healthy_residuals_are_white_noise_of_unit_variance(grid, trained):
    samples, baseline = grid.future(8), trained.model.baseline
    days = [lead_up(baseline, samples, grid.day(grid.split + day))[1:] for day in (2, 4, 6, 8)]
    residuals = np.vstack(days)[:, baseline.channels.drivers :]
    assert residuals.std() == pytest.approx(1, abs=0.1)
    assert (residuals[1:] * residuals[:-1]).mean() == pytest.approx(0, abs=0.05)


def test_the_response_to_a_growing_change_is_what_the_filter_gives(trained):
    baseline = trained.model.baseline
    normal, signature, decay = baseline.normal, trained.genes[-1].signature.astype(float), baseline.decays[1]
    straight = normal.dynamics.centre + decay ** np.arange(400)[::-1, None] * signature
    whitened, _ = normal.dynamics.advance(straight, np.arange(400) == 0, normal.start())
    dependents = slice(baseline.channels.drivers, None)
    assert whitened[-1, dependents] == pytest.approx(
        normal.dynamics.response(signature, decay)[dependents], abs=1e-6
    )


@pytest.mark.parametrize("per_week", [1, 4])
def test_the_threshold_raises_the_budgeted_warnings_on_fresh_scores(per_week):
    def scores(weeks):
        return np.logaddexp(
            0, lfilter([0.44], [1, -0.9], random.normal(size=672 * weeks)).clip(0) ** 2 / 2 - 2
        )

    random, budget, raised = np.random.default_rng(per_week), Budget(per_week, timedelta(minutes=15)), 0
    for _ in range(12):
        peaks, trigger = Peaks(), Trigger()
        peaks.extend(scores(10))
        raised += sum(
            trigger.advance(level) and trigger.is_open for level in scores(15) / peaks.threshold(budget)
        )
    assert raised / (12 * 15) == pytest.approx(per_week, rel=0.3)


def test_confidence_matches_how_often_such_names_were_right():
    posteriors = np.repeat([0.7, 0.99], 500)
    confidence = Confidence.fit(posteriors, np.hstack([np.arange(500) < 200, np.arange(500) < 450]))
    assert [confidence.of(np.array([posterior]))[0] for posterior in (0.7, 0.99)] == pytest.approx(
        [0.4, 0.9], abs=0.01
    )
    chances = confidence.of(np.array([0.7, 0.25, 0.05]))
    assert chances.sum() <= 1
    assert list(chances) == sorted(chances, reverse=True)


def test_a_relearnt_gain_is_kept_only_where_it_was_measured():
    random = np.random.default_rng(0)
    expected = random.normal(1, 0.1, (96, 4))
    readings = expected * [1.02, 1, 0, 0] + random.normal(0, 0.001, (96, 4)) * [1, 1, 1, 0]
    relearning = Relearning.begin(np.arange(4), announced=False)
    relearning.note(readings, expected)
    assert relearning.gains[0] == pytest.approx(1.02, abs=0.0005)
    assert list(relearning.gains[1:]) == [1, 1, 1]
