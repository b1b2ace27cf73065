"""Bus goals (Eq. 1–4): how near each meter's readings are to their usual values, from 0 to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridgene.errors import InputError
from gridgene.readings import QUANTITIES
from gridgene.samples import Samples
from gridgene.warning.ranges import Ranges
from gridgene.warning.runs import dead_meters

_FITTED_CELLS = 10_000_000  # Of a longer history, evenly spread instants say the same.


@dataclass(frozen=True, eq=False)
class GoalScale:
    """Each array is (meters, QUANTITIES). A channel that never varied, or was never read, has weight 0."""

    mean: np.ndarray
    span: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, samples: Samples, weights: tuple[float, float, float]) -> "GoalScale":
        ranges = Ranges.of(samples[:: 1 + samples.values.size // _FITTED_CELLS])
        varies = ranges.spans > 0
        if not varies.any():
            raise InputError("the history never varies: no live meter has two different readings")
        used = varies * np.array(weights, np.float32)
        if not used.any():
            raise InputError("no quantity that varies in the history has a weight above 0", field="weights")
        return cls(
            ranges.means.astype(np.float32), np.where(varies, ranges.spans, 1).astype(np.float32), used
        )

    @cached_property
    def judged(self) -> np.ndarray:
        """(meters,) True for the meters that have a goal."""
        return self.weights.sum(axis=1) > 0

    def goals(self, samples: Samples) -> np.ndarray:
        """(instants, meters) float32; 0 without voltage; NaN without readings. Weights rescale to fit."""
        values = samples.totals
        nearness = np.fmax(1 - abs(values - self.mean) / self.span, 0) * self.weights
        total, weight = (
            sum(part[:, :, quantity] for quantity in range(len(QUANTITIES)))
            for part in (nearness, ~np.isnan(values) * self.weights)
        )
        goals = total / np.where(weight > 0, weight, np.nan)
        goals[dead_meters(samples)] = 0
        return goals
