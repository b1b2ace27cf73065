"""Ridge regression from sums of products, in which the features come before the targets."""

from collections.abc import Sequence

import numpy as np

_RIDGES = 10.0 ** np.arange(-6, 2)  # as shares of each feature's own sum of squares
_FLOOR = 1e-7  # keeps the errors' scatter invertible when one target merely copies another


def regress(scatter: np.ndarray, features: int, ridge: float) -> np.ndarray:
    """(features, targets)"""
    gram = scatter[:features, :features]
    return _solve(gram, scatter[:features, features:], ridge * gram.diagonal())


def choose_ridge(halves: Sequence[np.ndarray], features: int) -> float:
    """Each half of the rows predicts the other, and the likeliest penalty is kept."""
    total = halves[0] + halves[1]
    targets = total[features:, features:]
    grams, crosses = ([half[:features, part] for half in halves] for part in np.s_[:features, features:])

    def held_out_loss(ridge: float) -> float:
        scatter = targets + _FLOOR * np.diag(targets.diagonal() + 1e-30)
        for own, other in ((0, 1), (1, 0)):
            fit = _solve(grams[own], crosses[own], ridge * total.diagonal()[:features])
            scatter = scatter + fit.T @ (grams[other] @ fit - crosses[other]) - crosses[other].T @ fit
        return float(np.linalg.slogdet(scatter)[1])

    return float(min(_RIDGES, key=held_out_loss))


def _solve(gram: np.ndarray, cross: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    return np.linalg.solve(gram + np.diag(penalties + 1e-30), cross)
