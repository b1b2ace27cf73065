"""Bus goals (Eq. 1–4): how near each meter's readings are to their usual values, from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.readings import QUANTITIES, Samples
from gridgene.warning.runs import dead_meters


@dataclass(frozen=True, eq=False)
class GoalScale:
    """Each array is (meters, QUANTITIES). A channel that never varied, or was never read, has weight 0."""

    mean: np.ndarray
    span: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, samples: Samples, weights: tuple[float, float, float]) -> "GoalScale":
        """Zeros from outages are left out: they would stretch every span until no sag showed."""
        live = np.isfinite(samples.values) & ~dead_meters(samples)[:, :, None]
        highest = samples.values.max(axis=0, where=live, initial=-np.inf)
        lowest = samples.values.min(axis=0, where=live, initial=np.inf)
        varies = highest > lowest
        if not varies.any():
            raise InputError("the history never varies: no live meter has two different readings")
        used = varies * np.array(weights, np.float32)
        if not used.any():
            raise InputError("no quantity that varies in the history has a weight above 0", field="weights")
        mean = samples.values.sum(axis=0, where=live, dtype=np.float64) / live.sum(axis=0).clip(1)
        return cls(mean.astype(np.float32), np.where(varies, highest - lowest, 1), used)

    @property
    def judged(self) -> np.ndarray:
        """(meters,) True for the meters that have a goal."""
        return self.weights.sum(axis=1) > 0

    def goals(self, samples: Samples) -> np.ndarray:
        """(instants, meters) float32; 0 without voltage; NaN without readings. Weights rescale to fit."""
        total, weight = np.zeros((2, *samples.values.shape[:2]), np.float32)
        for quantity in range(len(QUANTITIES)):
            values = samples.values[:, :, quantity]
            distance = np.abs(values - self.mean[:, quantity]) / self.span[:, quantity]
            present = self.weights[:, quantity] * ~np.isnan(values)
            total += present * np.fmax(1 - distance, 0)
            weight += present
        goals = np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0)
        goals[dead_meters(samples)] = 0
        return goals
