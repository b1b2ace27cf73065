"""The stages' arithmetic, against textbook results."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter
from scipy.special import softmax

from gridgene.warning.signature.budget import Budget, Peaks
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.kernels import fade, innovate
from gridgene.warning.signature.moments import take_moments
from gridgene.warning.signature.observed import lead_up
from gridgene.warning.signature.odds import Odds
from gridgene.warning.signature.projection import Projection
from gridgene.warning.signature.residual import LAG_DECAYS
from gridgene.warning.signature.spreads import Spreads
from gridgene.warning.signature.steps import Relearning
from gridgene.warning.trigger import Trigger


@given(st.integers(0, 2**32))
def test_missing_cells_take_their_gaussian_conditional_mean(seed):
    random = np.random.default_rng(seed)
    modes = random.normal(size=(6, 6)) + 5 * np.eye(6)
    values, missing = random.normal(size=(1, 6)), random.permutation(6)[None] < random.integers(6)
    precision, nothing = modes @ modes.T, np.zeros((1, 6))
    modal, fresh = np.where(missing, 0, values) @ modes, np.zeros(1, bool)
    fills, centre = np.where(missing, np.nan, values), np.zeros(6)
    innovate(modal, fills, centre, fresh, modes, precision, nothing, np.zeros(1), nothing.copy(), np.ones(1))
    covariance, lost = np.linalg.inv(precision), missing[0]
    expected = covariance[lost][:, ~lost] @ np.linalg.solve(covariance[~lost][:, ~lost], values[0, ~lost])
    assert fills[missing] == pytest.approx(expected, abs=1e-8)


def test_a_fading_sum_is_a_first_order_filter_that_restarts():
    terms, resets = np.random.default_rng(0).normal(size=20), np.arange(20) == 12
    faded = fade(terms.reshape(-1, 1, 1), np.array([0.7]), np.ones(1), resets, np.zeros((1, 1)))
    assert faded.ravel() == pytest.approx(
        np.hstack([lfilter([1], [1, -0.7], part) for part in np.split(terms, [12])]), abs=1e-6
    )


@given(st.integers(0, 2**32), st.integers(1, 70), st.integers(1, 40), st.integers(0, 140))
def test_a_projected_row_is_the_matrix_product_with_the_same_bits_in_any_batch(seed, rows, depth, columns):
    random = np.random.default_rng(seed)
    values, matrix = (
        random.normal(size=(rows, depth)).astype(np.float32),
        random.normal(size=(depth, columns)),
    )
    projection = Projection(matrix)
    whole = projection.of(values)
    assert whole == pytest.approx(values @ matrix, abs=1e-4)
    batches = np.split(values, np.sort(random.integers(rows, size=3)))
    assert np.array_equal(np.vstack([projection.of(batch) for batch in batches]), whole)


@given(st.integers(0, 2**32))
def test_moments_less_a_fold_are_those_of_the_other_rows_and_their_pasts(seed):
    random = np.random.default_rng(seed)
    values, fresh = 5 + random.normal(size=(90, 3)).astype(np.float32), np.isin(np.arange(90), [0, 50])
    learnt = (random.random(90) < 0.7) & ~fresh
    others = take_moments(values, fresh, learnt, [0, 30, 60, 90]).of([0, 2])
    rows = [row for row in np.flatnonzero(learnt) if not 30 <= row < 60]
    pasts = [values[50 * (row > 50) : row][::-1] for row in rows]
    means = np.array([np.average(past, 0, LAG_DECAYS[2] ** np.arange(len(past))) for past in pasts])
    centre = values[rows].mean(axis=0, dtype=float)
    assert (others.count, others.mean) == (len(rows), pytest.approx(centre))
    assert others.scatter(0, 3, centre) == pytest.approx(
        (values[rows] - centre).T @ (means - centre), abs=1e-6
    )


@given(st.integers(0, 2**32), st.sampled_from([1, 10, 10_000]))
def test_the_odds_are_students_and_the_posterior_is_gaussian(seed, size):
    z = (size * np.random.default_rng(seed).normal(size=(5, 1, 3))).astype(np.float32)
    priors, variances, freedoms = np.array([0.2, 0.3, 0.5]), np.array([[1, 2, 1.5]]), np.full((1, 3), 9.0)
    odds = Odds(np.log(priors[None]), freedoms, 0 * variances, np.zeros(3, bool), np.array([0, 1, 1]), 2)
    verdicts, rises = odds.weigh(z, variances), z[:, 0].clip(0).astype(float)
    health = stats.t(9, scale=np.sqrt(variances * 7 / 9))
    assert verdicts.strengths == pytest.approx(np.log1p(health.pdf(0) / health.pdf(rises) @ priors), rel=1e-5)
    shares = softmax(rises**2 / (2 * variances) + np.log(priors), axis=1)
    assert verdicts.posterior == pytest.approx(shares @ [[1, 0], [0, 1], [0, 1]], abs=1e-4)


def test_spreads_are_those_of_the_core_and_tails_are_told_apart():
    views = np.random.default_rng(0).normal(0, [3, 3, 0.1], (20_000, 1, 3))
    views[::500, 0, 1] = 100
    spreads = Spreads.along(views.astype(np.float16))
    assert spreads.variances[0] == pytest.approx([9, 9, 1], rel=0.05)
    assert spreads.kurtoses[0] == pytest.approx(
        stats.moment(views[:, 0], 4, center=0) / stats.moment(views[:, 0], 2, center=0) ** 2, rel=0.01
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
        normal.dynamics.response(signature, decay)[dependents], abs=1e-4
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
