import numpy as np
import pytest

from gridgene.warning.signature.baseline import Baseline, Moments, Neighbourhood

SIZE = 5
RNG = np.random.default_rng(0)
COVARIANCE = np.cov(RNG.normal(size=(SIZE, 12)))
LEVEL = RNG.normal(size=SIZE)
ROW = RNG.normal(size=SIZE)


@pytest.fixture
def baseline():
    every = np.ones(SIZE, bool)
    identity = np.eye(SIZE, dtype=np.float32)
    whole = Neighbourhood(
        np.arange(SIZE),
        every,
        every,
        np.arange(SIZE),
        identity,
        np.arange(SIZE),
        identity,
        np.zeros((0, SIZE)),
    )
    return Baseline((whole,), SIZE, Moments(LEVEL, (1000 * COVARIANCE,), np.array([1000.0])))


@pytest.mark.parametrize("absent", [[], [0], [4], [1, 3]])
def test_a_missing_value_counts_as_its_conditional_mean_whatever_was_guessed(baseline, absent):
    """E[a | b] = μa + Σab Σbb⁻¹ (b − μb), and the innovations are L⁻¹ (x − μ)."""
    missing = np.isin(np.arange(SIZE), absent)
    deviations = ROW - LEVEL
    deviations[missing] = COVARIANCE[missing][:, ~missing] @ np.linalg.solve(
        COVARIANCE[~missing][:, ~missing], deviations[~missing]
    )
    expected = np.linalg.solve(np.linalg.cholesky(COVARIANCE), deviations)
    guessed = np.where(missing, 7, ROW).astype(np.float32)
    assert baseline.innovations(guessed[None], missing[None])[0] == pytest.approx(expected, abs=1e-4)


def test_the_scores_are_the_precision_times_the_deviations(baseline):
    innovations = baseline.innovations(ROW[None].astype(np.float32), np.zeros((1, SIZE), bool))
    assert baseline.scores(innovations)[0] == pytest.approx(
        np.linalg.solve(COVARIANCE, ROW - LEVEL), abs=1e-4
    )
