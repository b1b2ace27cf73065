"""Figures that loggers write in place of a missing value."""

import numpy as np

_NINES = [
    (10**digits - 1) / 10**decimals for digits in range(2, 10) for decimals in range(min(digits - 1, 5))
]
# The ends of integers' ranges, also as a meter scales them.
_RANGE_ENDS = [end / scale for end in (32767, 32768, 65535, 2**31 - 1, 2**32 - 1) for scale in (1, 10, 100)]
_FIGURES = np.array([*_NINES, *_RANGE_ENDS, 7777, 8888], np.float32)
_NEGATIVES = np.array([-1, -9, -9.9, -9.99, -9.999], np.float32)
_LONG = 900  # A shorter figure, such as 99, is more likely to be a reading.
_MARGIN = 3  # A long figure is a reading unless it is this many times the series' largest other value.
_SHORT_MARGIN = 10
_PLAINLY_NO_READING = -9000  # and below, even with no other value to go by


def find_placeholders(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The indices of the placeholders among `values`. `series` numbers each value's channel."""
    return np.concatenate([_far_from_others(values, series), _only_negatives(values, series)])


def _far_from_others(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    suspects = _among(sizes, _FIGURES)
    if not len(suspects):
        return suspects
    own = sizes[suspects]
    sizes[suspects] = np.nan
    largest = np.full(series.max() + 1, np.nan)
    np.fmax.at(largest, series, sizes)
    others = largest[series[suspects]]
    is_far = np.where(own > _LONG, own > _MARGIN * others, (own > _SHORT_MARGIN * others) & (others > 0))
    return suspects[is_far | (np.isnan(others) & (values[suspects] < _PLAINLY_NO_READING))]


def _only_negatives(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """-1 or the like, where it recurs exactly in a series of positive values that have decimals."""
    negatives = np.flatnonzero(values < 0)
    suspects = negatives[_among(values[negatives], _NEGATIVES)]
    if not len(suspects):
        return suspects

    def count(indices: np.ndarray) -> np.ndarray:
        return np.bincount(series[indices], minlength=series.max() + 1)

    is_marked = (count(suspects) > 1) & (count(suspects) == count(negatives))
    if is_marked.any():
        is_marked &= count(np.flatnonzero((values > 0) & (values % 1 != 0))) > 0
    return suspects[is_marked[series[suspects]]]


def _among(values: np.ndarray, figures: np.ndarray) -> np.ndarray:
    """The indices of the values that are one of the figures. Most columns have none in their range."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    lowest = np.fmin.reduce(rounded, initial=np.inf)
    highest = np.fmax.reduce(rounded, initial=-np.inf)
    return np.flatnonzero(np.isin(rounded, figures[(figures >= lowest) & (figures <= highest)]))
