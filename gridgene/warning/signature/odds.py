"""From each pattern's z to the odds of a fault, and to the component that it would be."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel

# While its name is in doubt, evidence counts for as little as this share. So a warning waits for the name to
# settle, but not for long.
DOUBTFUL_SHARE = 0.25
_LARGEST_Z = 1e9  # Half its square is still a 64-bit integer.
_FAINTEST_LOG = -60  # of a term against the largest. Subnormal numbers are slow.


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A row per usable instant."""

    strengths: np.ndarray  # (rows,) log(1 + the odds of a fault against health)
    scores: np.ndarray  # (rows,) the same, less for doubt about the name
    shares: np.ndarray  # (rows, patterns) the posterior, given a fault
    posterior: np.ndarray  # (rows, components)
    leaders: np.ndarray  # (rows,) the likeliest component; −1 without a pattern
    certainties: np.ndarray  # (rows,) its posterior


@dataclass(frozen=True, eq=False)
class Odds:
    """The arrays are (scales, patterns), unless they say otherwise."""

    log_priors: np.ndarray
    freedoms: np.ndarray  # of Student's t in health
    least_variances: np.ndarray
    lookalikes: np.ndarray  # (patterns,) True for faults between the meters
    owners: np.ndarray  # (patterns,) the place of each one's component
    components: int

    def weigh(self, z: np.ndarray, variances: np.ndarray) -> Verdicts:
        """`z` is (rows, scales, patterns), and `variances` are its healthy ones."""
        rows = len(z)
        if not len(self.owners):
            nothing = np.zeros(rows)
            return Verdicts(nothing, nothing, z[:, 0], z[:, 0], np.full(rows, -1), nothing)
        widths = (self.freedoms - 2) * np.maximum(variances, self.least_variances)
        squares, ratios = _square(z.reshape(rows, widths.size), _flat(1 / widths))
        # Whether: loads jump more often than Gaussian noise would, so health is Student's t.
        terms = np.log1p(ratios, out=ratios)
        peaks = _lower(terms, _flat((self.freedoms + 1) / 2), log_priors := _flat(self.log_priors))
        strengths = np.logaddexp(0, peaks + np.log(np.exp(terms, out=terms).sum(axis=1)))
        # Which: faults between the meters differ only in detail, which uneven spreads would swamp.
        pooled = variances @ self.lookalikes / max(np.count_nonzero(self.lookalikes), 1)
        _lower(squares, _flat(0.5 / np.where(self.lookalikes, pooled[:, None], variances)), log_priors)
        weights = np.exp(squares, out=squares).reshape(z.shape)
        shares, posterior = _share_out(weights, self.owners, self.components)
        leaders = posterior.argmax(axis=1)
        certainties = posterior[np.arange(rows), leaders]
        scores = strengths * (DOUBTFUL_SHARE + (1 - DOUBTFUL_SHARE) * certainties**2)
        return Verdicts(strengths, scores, shares, posterior, leaders, certainties)


def _flat(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32).ravel()


@finite_kernel
def _square(z: np.ndarray, tightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns) the squares of z above 0, and those times their column's `tightness`."""
    squares, ratios = np.empty(z.shape, np.float32), np.empty(z.shape, np.float32)
    for row in range(len(z)):
        for column in range(len(tightness)):
            positive = min(max(z[row, column], np.float32(0)), np.float32(_LARGEST_Z))
            squares[row, column] = positive * positive
            ratios[row, column] = positive * positive * tightness[column]
    return squares, ratios


@finite_kernel
def _lower(terms: np.ndarray, slopes: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    """Turn `terms` into terms × `slopes` + `log_priors`, less each row's peak, and return the peaks."""
    peaks = np.empty(len(terms))
    for row in range(len(terms)):
        peak = _FAINTEST_LOG  # A whole number is near enough, and only its maximum compiles to vector code.
        for column in range(len(slopes)):
            terms[row, column] = term = terms[row, column] * slopes[column] + log_priors[column]
            peak = max(peak, int(term))
        for column in range(len(slopes)):
            terms[row, column] = max(terms[row, column] - np.float32(peak), np.float32(_FAINTEST_LOG))
        peaks[row] = peak
    return peaks


@finite_kernel
def _share_out(weights: np.ndarray, owners: np.ndarray, components: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's and each component's share of the `weights` (rows, scales, patterns) of a row."""
    shares, posterior = np.zeros((len(weights), len(owners))), np.zeros((len(weights), components))
    for row in range(len(weights)):
        total = 0.0
        for scale in range(weights.shape[1]):
            for pattern in range(len(owners)):
                shares[row, pattern] += weights[row, scale, pattern]
        for pattern in range(len(owners)):
            total += shares[row, pattern]
        for pattern in range(len(owners)):
            shares[row, pattern] /= total
        for pattern in range(len(owners)):
            posterior[row, np.uint64(owners[pattern])] += shares[row, pattern]
    return shares, posterior
