"""Sums of products of healthy rows and their pasts. They add up, so a fold's fit needs no pass over rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np

from gridgene.warning.signature.kernels import lay_out_lags
from gridgene.warning.signature.residual import LAG_DECAYS

TERMS = 1 + len(LAG_DECAYS)  # a row, then its fading mean at each lag
PAIRS = tuple(combinations_with_replacement(range(TERMS), 2))
_PIECE = 2048  # rows whose terms are held at once
_RESOLUTION = 2e-7  # Readings are float32. Counting their rounding as noise keeps every variance above 0.


@dataclass(frozen=True, eq=False)
class Moments:
    """The arrays are of offsets from `origin`, and have an entry for each stretch of rows."""

    origin: np.ndarray  # (channels,) near the rows' mean
    counts: np.ndarray  # (stretches,)
    totals: np.ndarray  # (stretches, TERMS, channels)
    products: Sequence[np.ndarray]  # each (PAIRS, channels, channels)

    def of(self, stretches: Sequence[int]) -> "Moments":
        places = list(stretches)
        products = [self.products[place] for place in places]
        return Moments(self.origin, self.counts[places], self.totals[places], products)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.totals[:, 0].sum(axis=0) / self.count

    def scatter(self, first: int, second: int, centre: np.ndarray) -> np.ndarray:
        """(channels, channels) the sum of products of one of the `PAIRS`, as offsets from `centre`."""
        shift, totals = centre - self.origin, self.totals.sum(axis=0)
        scatter = np.outer(self.count * shift - totals[first], shift) - np.outer(shift, totals[second])
        for products in self.products:
            scatter += products[PAIRS.index((first, second))]
        if first == second:
            squares = scatter.diagonal() + self.count * centre**2
            scatter.flat[:: len(centre) + 1] += _RESOLUTION**2 * squares
        return scatter


def take_moments(
    straight: np.ndarray, fresh: np.ndarray, learnt: np.ndarray, edges: Sequence[int]
) -> Moments:
    """Of the `learnt` rows between each two `edges`. The rows are consecutive, and no cell is missing."""
    origin, size, stretches = straight[learnt.argmax()].astype(float), straight.shape[1], len(edges) - 1
    products = [np.zeros((len(PAIRS), size, size)) for _ in range(stretches)]
    moments = Moments(origin, np.zeros(stretches, int), np.zeros((stretches, TERMS, size)), products)
    memory = LAG_DECAYS, np.zeros((len(LAG_DECAYS), size)), np.ones(len(LAG_DECAYS))
    terms = np.empty((TERMS, _PIECE, size))
    for stretch, (start, last) in enumerate(pairwise(edges)):
        for end in (*(start + np.flatnonzero(learnt[start:last])[_PIECE::_PIECE]), last):
            piece, start = slice(start, end), end
            count = lay_out_lags(terms, straight[piece], origin, fresh[piece], learnt[piece], *memory)
            moments.counts[stretch] += count
            moments.totals[stretch] += np.ones(count) @ terms[:, :count]
            for pair, (first, second) in enumerate(PAIRS):
                products[stretch][pair] += terms[first, :count].T @ terms[second, :count]
    return moments
