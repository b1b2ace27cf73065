"""Rows that repeat a series and a time."""

import numpy as np
import polars as pl

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that different series never give one key at one time.


def _suspects(times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The rows that share a key with another: all that repeat, and rarely a few more."""

    def keys() -> np.ndarray:
        spread = series.astype(np.uint64)
        spread *= _SPREAD
        spread += times.view(np.uint64)
        return spread

    ordered = keys()
    ordered.sort()
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(shared):
        return np.empty(0, np.intp)
    return np.flatnonzero(pl.Series(keys()).is_in(pl.Series(shared).implode()).to_numpy())


def _groups(times: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The suspect rows, with repeats together in their own order, and which of them start a group."""
    rows = _suspects(times, series)
    rows = rows[np.lexsort((series[rows], times[rows]))]
    starts = np.ones(len(rows), bool)
    starts[1:] = (times[rows[1:]] != times[rows[:-1]]) | (series[rows[1:]] != series[rows[:-1]])
    return rows, starts


def count_repeats(times: np.ndarray, series: np.ndarray) -> int:
    return int((~_groups(times, series)[1]).sum())


def merged(
    times: np.ndarray, series: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row per series and time, where it first stood. For each column the last value that is there wins."""
    rows, starts = _groups(times, series)
    if starts.all():
        return times, series, values
    kept = np.ones(len(times), bool)
    kept[rows[~starts]] = False
    result = values[kept]
    targets = (np.cumsum(kept) - 1)[rows[starts]][np.cumsum(starts) - 1]
    for column in range(values.shape[1]):
        present = ~np.isnan(values[rows, column])
        sources, places = rows[present], targets[present]
        last = np.append(places[1:] != places[:-1], True)[: len(places)]
        result[places[last], column] = values[sources[last], column]
    return times[kept], series[kept], result
