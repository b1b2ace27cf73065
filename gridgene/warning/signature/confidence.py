"""From the model's posterior to a confidence that has been checked against logged faults."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

FEWEST_OUTCOMES = 10
_SUREST = 0.999  # Beyond this, what limits a name is the model, not the noise.
_PRIOR = np.array([0.5, 0.0])  # A model of this kind is overconfident.


@dataclass(frozen=True)
class Confidence:
    """Platt scaling of the leading component's posterior."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, posteriors: np.ndarray, right: np.ndarray) -> "Confidence | None":
        """From the first names given before faults whose own genes were left out."""
        if len(right) < FEWEST_OUTCOMES:
            return None
        odds, signs = _log_odds(posteriors), np.where(right, 1, -1)

        def loss(line: np.ndarray) -> float:
            misfit = np.logaddexp(0, -signs * (line[0] * odds + line[1])).sum()
            return float(misfit + ((line - _PRIOR) ** 2).sum())

        return cls(*map(float, minimize(loss, _PRIOR, bounds=[(0, 2), (None, None)]).x))

    def of(self, posteriors: np.ndarray) -> np.ndarray:
        """For candidates, best first. The others share what the first leaves, and none passes it."""
        first = expit(self.slope * _log_odds(posteriors[0]) + self.intercept)
        others = posteriors[1:] * (1 - first) / max(1 - posteriors[0], 1 - _SUREST)
        return np.concatenate([[first], others.clip(max=first)])


def _log_odds(posteriors: np.ndarray) -> np.ndarray:
    return logit(np.clip(posteriors, 1 - _SUREST, _SUREST))
