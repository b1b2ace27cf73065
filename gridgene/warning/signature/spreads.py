"""How healthy views scatter: the width of their core, and the weight of their tails."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel

WINSOR_SPREADS = 2.5  # Spreads describe the core of the healthy noise. Its tails are treated apart.
_WINSOR_PASSES = 4


@dataclass(frozen=True, eq=False)
class Spreads:
    """Each array is (scales, columns)."""

    variances: np.ndarray  # None is below 1: quiet between rare events is no safer for it.
    kurtoses: np.ndarray

    @classmethod
    def along(cls, views: np.ndarray, directions: np.ndarray | None = None) -> "Spreads":
        """Of `views` (samples, scales, channels), or along `directions` (scales, columns, channels)."""
        found = []
        for scale in range(views.shape[1]):
            healthy = views[:, scale].astype(np.float32, copy=False)
            found.append(
                _measure(
                    np.ascontiguousarray(healthy) if directions is None else healthy @ directions[scale].T
                )
            )
        variances, kurtoses = np.array(found, float).swapaxes(0, 1)
        return cls(np.maximum(variances, 1), kurtoses.copy())


@finite_kernel
def _measure(healthy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The winsorised variance and the kurtosis of each column."""
    rows, columns = healthy.shape
    totals, kurtoses = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    for row in range(rows):
        for column in range(columns):
            square = healthy[row, column] * healthy[row, column]
            totals[column] += square
            kurtoses[column] += square * square
    caps = np.empty_like(totals)
    for column in range(columns):
        kurtoses[column] *= rows / max(totals[column] ** 2, 1e-30)
    for _ in range(_WINSOR_PASSES):
        for column in range(columns):
            caps[column], totals[column] = WINSOR_SPREADS**2 * totals[column] / rows, 0
        for row in range(rows):
            for column in range(columns):
                totals[column] += min(healthy[row, column] * healthy[row, column], caps[column])
    for column in range(columns):
        totals[column] /= rows
    return totals, kurtoses
