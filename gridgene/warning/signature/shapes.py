"""Many hypotheses' shapes across the channels, held so that products with them are cheap.

A *narrow* shape moves a few channels, and is sparse. A *wide* one, such as a line's, moves most of the
measurements. But it moves all the customers of one transformer alike, so it is held by *point*: a set of
channels that no wide shape tells apart.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gridgene.compiling import kernel
from gridgene.warning.signature.channels import sparse_rows
from gridgene.warning.signature.hypotheses import Hypothesis

_NARROW_CHANNELS = 12
_PROBES = 2  # random mixes of the wide shapes; channels with the same sums in them make one point


def is_narrow(hypothesis: Hypothesis) -> bool:
    return len(hypothesis.channels) <= _NARROW_CHANNELS


class Shapes:
    def __init__(self, hypotheses: Sequence[Hypothesis], channel_count: int) -> None:
        """Those with wide shapes come first."""
        wide = [one for one in hypotheses if not is_narrow(one)]
        narrow = hypotheses[len(wide) :]
        members = _find_points(wide, channel_count)
        self.points = sparse_rows(members, channel_count)
        """(points, channels)"""
        self.narrow = sparse_rows(
            [one.channels for one in narrow], channel_count, [one.shape for one in narrow]
        )
        """(narrow hypotheses, channels)"""
        self.wide = np.empty((len(wide), len(members)), np.float32)
        """(wide hypotheses, points)"""
        firsts = self.points.indices[self.points.indptr[:-1]]
        for row, hypothesis in zip(self.wide, wide, strict=True):
            shape = np.zeros(channel_count, np.float32)
            shape[hypothesis.channels] = hypothesis.shape
            row[:] = shape[firsts]
        self._all_points = np.arange(len(members))

    def project(self, scores: np.ndarray, *selections: np.ndarray) -> list[np.ndarray]:
        """For each selection of rising columns, (rows, columns) each shape times (rows, channels)."""
        wide = len(self.wide)
        splits = [int(columns.searchsorted(wide)) for columns in selections]
        pooled = np.empty((len(scores), len(self._all_points)), np.float32)
        if any(splits):
            _multiply(scores, self.points, self._all_points, pooled, 0)
        found = []
        for columns, split in zip(selections, splits, strict=True):
            products = np.empty((len(scores), len(columns)), np.float32)
            if split:
                shapes = self.wide if split == wide else self.wide[columns[:split]]
                np.matmul(pooled, shapes.T, out=products[:, :split])
            if split < len(columns):
                _multiply(scores, self.narrow, columns[split:] - wide, products, split)
            found.append(products)
        return found


def _find_points(wide: Sequence[Hypothesis], channel_count: int) -> list[np.ndarray]:
    """The channels of each point. Those that no wide shape moves are in none."""
    sums = np.zeros((_PROBES, channel_count))
    for hypothesis, mix in zip(wide, np.random.default_rng(0).normal(size=(len(wide), _PROBES)), strict=True):
        for row, weight in zip(sums, mix / abs(hypothesis.shape).max().clip(1e-30), strict=True):
            row[hypothesis.channels] += weight * hypothesis.shape
    members = defaultdict(list)
    for channel, key in enumerate(zip(*sums.tolist(), strict=True)):
        if any(key):
            members[key].append(channel)
    return list(map(np.array, members.values()))


def _multiply(
    scores: np.ndarray, matrix: sparse.csr_array, rows: np.ndarray, products: np.ndarray, first: int
) -> None:
    """Fill the columns of `products` from `first` on with the scores times these rows of the matrix."""
    _sum_entries(scores, matrix.indptr, matrix.indices, matrix.data, rows, products, first)


@kernel
def _sum_entries(
    scores: np.ndarray,
    starts: np.ndarray,
    channels: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    products: np.ndarray,
    first: int,
) -> None:
    # Four instants share each entry's look-up. Unsigned indices spare the check for a negative one.
    last = len(scores) - 1
    for start in range(0, len(scores), 4):
        a = np.uint64(start)
        b = np.uint64(min(start + 1, last))
        c = np.uint64(min(start + 2, last))
        d = np.uint64(min(start + 3, last))
        for position in range(len(rows)):
            row = np.uint64(rows[position])
            at_a = at_b = at_c = at_d = np.float32(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                channel = np.uint64(channels[entry])
                at_a += values[entry] * scores[a, channel]
                at_b += values[entry] * scores[b, channel]
                at_c += values[entry] * scores[c, channel]
                at_d += values[entry] * scores[d, channel]
            column = np.uint64(first + position)
            products[a, column] = at_a
            products[b, column] = at_b
            products[c, column] = at_c
            products[d, column] = at_d
