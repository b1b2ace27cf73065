"""What each channel has read while its meter had voltage."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import kernel
from gridgene.readings import QUANTITIES
from gridgene.samples import Samples
from gridgene.warning.runs import dead_meters


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each array is (meters, QUANTITIES). Zeros from outages would stretch every span until no sag showed."""

    counts: np.ndarray
    means: np.ndarray  # 0 without a reading
    spans: np.ndarray  # highest less lowest; 0 without a reading

    @classmethod
    def of(cls, samples: Samples) -> "Ranges":
        values = samples.totals.copy()
        values[dead_meters(samples)] = np.nan
        shape = len(samples.meters), len(QUANTITIES)
        counts, totals, lowest, highest = _tally(values.reshape(len(values), shape[0] * shape[1]))
        spans = np.where(counts > 0, highest - lowest, 0)
        return cls(*(array.reshape(shape) for array in (counts, totals / counts.clip(1), spans)))


@kernel
def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = values.shape[1]
    counts, totals = np.zeros(size), np.zeros(size)
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    for row in range(len(values)):
        for column in range(size):
            value = values[row, column]
            if np.isfinite(value):
                counts[column] += 1
                totals[column] += value
                lowest[column], highest[column] = min(lowest[column], value), max(highest[column], value)
    return counts, totals, lowest, highest
