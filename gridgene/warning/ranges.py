"""What each channel has read while its meter had voltage."""

from dataclasses import dataclass

import numpy as np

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
        is_blank = ~np.isfinite(values)
        np.putmask(values, is_blank, np.nan)
        lowest = np.fmin.reduce(values, initial=np.inf).astype(float)
        highest = np.fmax.reduce(values, initial=-np.inf).astype(float)
        np.putmask(values, is_blank, 0)
        totals = values.sum(axis=0, dtype=float)
        counts = len(values) - np.count_nonzero(is_blank, axis=0).astype(float)
        return cls(counts, totals / counts.clip(1), np.where(counts > 0, highest - lowest, 0))
