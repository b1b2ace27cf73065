"""A grid's hypotheses side by side, as arrays, and their shapes as a baseline whitens them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from gridgene.faults import Defect
from gridgene.warning.signature.baseline import Baseline, Neighbourhood
from gridgene.warning.signature.hypotheses import LINES, Hypothesis
from gridgene.warning.signature.shapes import Shapes, is_narrow

WITNESSES = 4
_USUAL_PRIOR = 1e-3
_RARITY_WEIGHT = 8  # what is added to a squared threshold for each unit of a size's rarity
_MIN_THRESHOLD = 3.0
# Loads have heavier tails than meters' noise. So the chance of a bus's or a generator's z-score is taken
# to fall as a power of it, and their thresholds are higher.
_LOAD_TAIL_INDEX = 8
_LOAD_MARGIN = 1.5
_MIN_DISTINCT = 0.02  # of a shape's energy must be left once others are taken out, or it cannot be judged


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows of a sparse matrix that touch one neighbourhood."""

    rows: np.ndarray
    entries: np.ndarray  # (those rows, its channels)


def _restrict(matrix: sparse.csr_array, neighbourhoods: Sequence[Neighbourhood]) -> Iterator[_Part]:
    gathered = sparse.csr_array(matrix.T)[np.concatenate([one.channels for one in neighbourhoods])]
    for first, last in pairwise(np.cumsum([0, *(len(one.channels) for one in neighbourhoods)])):
        starts = gathered.indptr[first : last + 1]
        own = slice(starts[0], starts[-1])
        rows, positions = np.unique(gathered.indices[own], return_inverse=True)
        entries = np.zeros((len(rows), last - first), np.float32)
        entries[positions, np.repeat(np.arange(last - first), np.diff(starts))] = gathered.data[own]
        yield _Part(rows, entries)


class Library:
    """Those with wide shapes come first."""

    def __init__(
        self,
        hypotheses: Sequence[Hypothesis],
        noise: sparse.csr_array,
        neighbourhoods: Sequence[Neighbourhood],
    ) -> None:
        """`noise` is (sources, channels): the shapes of the noise that follows the loads."""
        self.hypotheses = sorted(hypotheses, key=is_narrow)
        self.index = {hypothesis.name: index for index, hypothesis in enumerate(self.hypotheses)}
        self.table = Shapes(self.hypotheses, noise.shape[1])
        self.noise = noise
        self.own_noise = _own_sources(self.hypotheses[len(self.table.wide) :], noise)
        matrices = self.table.points, self.table.narrow, noise
        self.parts = list(zip(*(_restrict(one, neighbourhoods) for one in matrices), strict=True))
        """For each neighbourhood, the points, the narrow shapes and the noise sources that touch it"""
        self.everything = np.arange(len(self.hypotheses))
        self.causes = self._gather(lambda one: one.cause, str)
        self.families = self._gather(lambda one: one.family, str)
        self.is_line = self.families == LINES
        self.is_defect = self._gather(lambda one: isinstance(one.cause, Defect), bool)
        self.is_primary = self._gather(lambda one: one.is_primary, bool)
        self.moves_injections = self._gather(lambda one: one.moves_injections, bool)
        self.is_abrupt = self._gather(lambda one: one.trait.is_abrupt, bool)
        self.is_erratic = self._gather(lambda one: one.trait.is_erratic and not one.moves_injections, bool)
        self.is_centred = self._gather(lambda one: one.trait.is_centred, bool)
        self.first_scales = self._gather(lambda one: one.trait.first_scale, int)
        self.drivers = self._gather(lambda one: one.driver, np.intp)
        self.erring = self._gather(lambda one: one.erring, np.intp)
        self.driver_scales = self._gather(lambda one: one.driver_scale, np.float32)
        self.floors = self._gather(lambda one: one.sizes.floor, np.float32)
        self.sizes = self._gather(
            lambda one: (one.sizes.typical, one.sizes.low, min(one.sizes.high, 1e12)), float
        )
        self.log_priors = np.log(self._gather(lambda one: one.prior, float))
        usual = self._gather(lambda one: one.trait.threshold, float)
        surprise = (np.log(_USUAL_PRIOR) - self.log_priors) * self.is_defect
        gaussian = np.sqrt((usual**2 + 2 * surprise).clip(_MIN_THRESHOLD**2))
        heavy_tailed = _LOAD_MARGIN * usual * np.exp(surprise / _LOAD_TAIL_INDEX)
        self.thresholds = np.where(self.moves_injections, heavy_tailed, gaussian).astype(np.float32)

    def __len__(self) -> int:
        return len(self.hypotheses)

    def _gather(self, field: Callable[[Hypothesis], object], kind: type) -> np.ndarray:
        return np.array(list(map(field, self.hypotheses)), kind)

    def shapes(self, columns: np.ndarray) -> np.ndarray:
        """(columns, channels)"""
        shapes = np.zeros((len(columns), self.noise.shape[1]), np.float32)
        for row, column in zip(shapes, columns.tolist(), strict=True):
            row[self.hypotheses[column].channels] = self.hypotheses[column].shape
        return shapes


def _own_sources(hypotheses: Sequence[Hypothesis], noise: sparse.csr_array) -> np.ndarray:
    """(hypotheses,) the source of noise that has the same channels, or −1."""
    sources = {
        tuple(noise.indices[start:end].tolist()): source
        for source, (start, end) in enumerate(pairwise(noise.indptr))
    }
    return np.array([sources.get(tuple(one.channels.tolist()), -1) for one in hypotheses], np.intp)


def _energies(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


class Geometry:
    """A library's shapes under one baseline."""

    def __init__(self, library: Library, baseline: Baseline) -> None:
        self.library = library
        self.baseline = baseline
        table = library.table
        wide_count = len(table.wide)
        by_point = table.wide.T.copy()
        energies = np.zeros(len(library), np.float32)
        noise_energies = np.zeros(library.noise.shape[0], np.float32)
        overlaps = np.zeros((len(noise_energies), wide_count), np.float32)
        for (points, narrow, sources), (_, block) in zip(library.parts, baseline.blocks, strict=True):
            # Not by the points' own products, which would lose a shape that the baseline nearly cancels.
            wide = block @ points.entries.T @ by_point[points.rows]
            energies[:wide_count] += _energies(wide.T)
            energies[wide_count + narrow.rows] += _energies(narrow.entries @ block.T)
            noise = sources.entries @ block.T
            noise_energies[sources.rows] += _energies(noise)
            overlaps[sources.rows] += noise @ wide
        self.norms = np.sqrt(energies + np.float32(1e-30))
        """(hypotheses,) standard deviations of one sample for a size of 1"""
        overlaps /= self.norms[:wide_count]
        shares = np.square(overlaps, out=overlaps)
        shares /= noise_energies[:, None]
        shares /= np.maximum(shares.sum(axis=0), 1)
        self.noise_shares = shares
        """(noise sources, wide hypotheses) how much of the noise along each shape is each source's"""
        # One that the meters barely see would have to be absurdly large to stand out, so it is less likely.
        rarity = np.log1p(1 / (self.norms * library.sizes[:, 0]) ** 2) * library.is_line
        self.thresholds = np.sqrt(library.thresholds**2 + _RARITY_WEIGHT * rarity).astype(np.float32)
        self._directions: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._last_taken: tuple[list[int], np.ndarray, np.ndarray] | None = None

    def _direction(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        if column not in self._directions:
            shape = self.library.shapes(np.array([column])) / self.norms[column]
            scores = self.baseline.shape_scores(shape[0])[None]
            self._directions[column] = (
                scores[0],
                self.library.table.project(scores, self.library.everything)[0][0] / self.norms,
            )
        return self._directions[column]

    def scores_of(self, column: int) -> np.ndarray:
        """(channels,) the scores when the innovations are one standard deviation along a hypothesis."""
        return self._direction(column)[0]

    def cosines(self, column: int) -> np.ndarray:
        """(hypotheses,) between one's whitened shape and every other."""
        return self._direction(column)[1]

    def witnesses(self) -> np.ndarray:
        """(hypotheses, a few) the channels on which each shows best. It is judged while half report."""
        sharpness = self.baseline.sharpness
        found = np.empty((len(self.library), WITNESSES), np.intp)
        for row, hypothesis in zip(found, self.library.hypotheses, strict=True):
            clarity = abs(hypothesis.shape) * sharpness[hypothesis.channels]
            least = np.partition(clarity, -WITNESSES)[-WITNESSES] if len(clarity) > WITNESSES else 0
            clear = np.flatnonzero(clarity >= max(least, clarity.max() / 4))
            order = clear[np.argsort(-clarity[clear], kind="stable")]
            row[:] = hypothesis.channels[order.take(np.arange(WITNESSES), mode="wrap")]
        return found

    def span(self, columns: np.ndarray) -> np.ndarray:
        """(columns, directions) sizes of these hypotheses that together give orthonormal innovations.

        A direction in which they nearly cancel is left out, since the sizes along it would be arbitrary.
        """
        cosines = np.array([self.cosines(column)[columns] for column in columns.tolist()], float)
        energies, mixes = np.linalg.eigh(cosines.reshape(len(columns), len(columns)))
        is_distinct = energies > _MIN_DISTINCT / 2
        sizes = mixes[:, is_distinct] / np.sqrt(energies[is_distinct]) / self.norms[columns, None]
        return sizes.astype(np.float32)

    def given(self, explained: Sequence[int], columns: np.ndarray) -> "Conditional":
        """How to judge `columns` with the `explained` taken out. Each of those is judged given the rest."""
        taken = sorted(explained)
        cosines, inverse = self._mutual(taken)
        cosines = cosines[:, columns]
        weights = inverse @ cosines
        left = 1 - np.einsum("ij,ij->j", weights, cosines)
        positions = columns.searchsorted(taken).tolist()
        for row, (column, position) in enumerate(zip(taken, positions, strict=True)):
            if position < len(columns) and columns[position] == column:
                left[position] = 1 / inverse[row, row]
                weights[:, position] = -inverse[row] * left[position]
                weights[row, position] = 0
        roots = np.sqrt(left * (left > _MIN_DISTINCT)).astype(np.float32)
        return Conditional(self, np.array(taken, np.intp), columns, weights.astype(np.float32), roots)

    def _mutual(self, taken: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """(taken, hypotheses) their cosines, and the inverse of those among themselves. The last are kept."""
        if not self._last_taken or self._last_taken[0] != taken:
            cosines = np.array(list(map(self.cosines, taken)), np.float32).reshape(-1, len(self.library))
            self._last_taken = taken, cosines, np.linalg.inv(cosines[:, taken] + 1e-5 * np.eye(len(taken)))
        return self._last_taken[1:]


@dataclass(frozen=True, eq=False)
class Conditional:
    geometry: Geometry
    taken: np.ndarray
    columns: np.ndarray
    weights: np.ndarray  # (taken, columns)
    roots: np.ndarray  # (columns,) the length of what is left of each unit shape; 0 if too little

    @cached_property
    def norms(self) -> np.ndarray:
        return self.geometry.norms[self.columns] * self.roots

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        norms = self.geometry.norms
        scales = np.divide(1, self.roots, out=np.zeros_like(self.roots), where=self.roots > 0)
        return scales / norms[self.columns], self.weights * scales / norms[self.taken, None]

    def of(self, scores: np.ndarray) -> np.ndarray:
        """(rows, columns) u, from (rows, channels)."""
        library = self.geometry.library
        scales, weights = self._factors
        if len(self.columns) == 1:  # Over many rows, it is faster to combine the shapes first.
            shape = np.r_[scales, -weights[:, 0]] @ library.shapes(np.r_[self.columns, self.taken])
            return (scores @ shape)[:, None]
        u, explained = library.table.project(scores, self.columns, self.taken)
        u *= scales
        if len(self.taken):
            u -= explained @ weights
        return u
