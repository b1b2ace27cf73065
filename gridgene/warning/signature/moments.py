"""Sums of products of healthy rows and their pasts. They add up, so a fold's fit needs no pass over rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gridgene.compiling import kernel
from gridgene.warning.signature.kernels import remember
from gridgene.warning.signature.residual import LAG_DECAYS

TERMS = 1 + len(LAG_DECAYS)  # a row, then its fading mean at each lag
_PIECE = 2048  # rows whose terms are held at once
_RESOLUTION = 2e-7  # Readings are float32. Counting their rounding as noise keeps every variance above 0.


@dataclass(frozen=True, eq=False)
class Moments:
    origin: np.ndarray  # (channels,) near the rows' mean
    # One for each stretch. A side is `TERMS` × channels as offsets from the origin, then a constant 1.
    parts: Sequence[np.ndarray]

    def of(self, stretches: Iterable[int]) -> "Moments":
        return Moments(self.origin, [self.parts[stretch] for stretch in stretches])

    @cached_property
    def _totals(self) -> np.ndarray:
        return np.sum([part[-1] for part in self.parts], axis=0)

    @property
    def count(self) -> int:
        return round(self._totals[-1])

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self._totals[: len(self.origin)] / self.count

    def scatter(self, first: int, second: int, centre: np.ndarray) -> np.ndarray:
        """(channels, channels) the sum of products of two of the `TERMS`, as offsets from `centre`."""
        size, shift = len(centre), centre - self.origin
        rows, columns = (slice(term * size, (term + 1) * size) for term in (first, second))
        scatter = np.outer(self.count * shift - self._totals[rows], shift)
        scatter -= np.outer(shift, self._totals[columns])
        for part in self.parts:
            scatter += part[rows, columns]
        if first == second:
            squares = scatter.diagonal() + self.count * centre**2
            scatter.flat[:: size + 1] += _RESOLUTION**2 * squares
        return scatter


def take_moments(
    straight: np.ndarray, fresh: np.ndarray, learnt: np.ndarray, edges: Sequence[int]
) -> Moments:
    """Of the `learnt` rows between each two `edges`. The rows are consecutive, and no cell is missing."""
    origin = straight[learnt.argmax()].astype(float)
    sums, counts = np.zeros((len(LAG_DECAYS), len(origin))), np.ones(len(LAG_DECAYS))
    terms = np.empty((max(_PIECE, len(origin)), TERMS * len(origin) + 1))
    parts = []
    for first, last in pairwise(edges):
        rows, start = first + np.flatnonzero(learnt[first:last]), first
        parts.append(np.zeros((terms.shape[1], terms.shape[1])))
        for end in (*rows[len(terms) :: len(terms)], last):
            piece, start = slice(start, end), end
            count = _lay_out(
                terms, straight[piece], origin, fresh[piece], learnt[piece], LAG_DECAYS, sums, counts
            )
            parts[-1] += terms[:count].T @ terms[:count]
    return Moments(origin, parts)


@kernel
def _lay_out(
    terms: np.ndarray,
    straight: np.ndarray,
    origin: np.ndarray,
    fresh: np.ndarray,
    learnt: np.ndarray,
    decays: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Write the terms of each learnt row, and return how many there were."""
    size, place, offsets = len(origin), 0, np.empty(len(origin))
    for row in range(len(straight)):
        for channel in range(size):
            offsets[channel] = straight[row, channel] - origin[channel]
        if learnt[row]:
            for channel in range(size):
                terms[place, channel] = offsets[channel]
            for lag in range(len(decays)):
                means, share = terms[place, (1 + lag) * size :], 1 / counts[lag]
                for channel in range(size):
                    means[channel] = sums[lag, channel] * share
            terms[place, -1] = 1
            place += 1
        remember(offsets, fresh[row], decays, sums, counts)
    return place
