"""The loops in which each row needs the one before. They update their state arrays in place."""

import numpy as np
from numba import njit


@njit(cache=True)
def fade(terms: np.ndarray, decays: np.ndarray, resets: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """(rows, scales, columns) fading sums of `terms`, which has that shape or only one scale.

    `sums` (scales, columns) stands before the first row, and is emptied before each row in `resets`.
    """
    faded = np.empty((len(terms), len(decays), terms.shape[2]))
    for row in range(len(terms)):
        for scale in range(len(decays)):
            decay = 0.0 if resets[row] else decays[scale]
            term = terms[row, min(scale, terms.shape[1] - 1)]
            for column in range(terms.shape[2]):
                sums[scale, column] = decay * sums[scale, column] + term[column]
                faded[row, scale, column] = sums[scale, column]
    return faded


@njit(cache=True)
def hold(values: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """`values` (rows, columns) with each NaN replaced by the `latest` number in its column."""
    held = np.empty(values.shape)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            if not np.isnan(values[row, column]):
                latest[column] = values[row, column]
            held[row, column] = latest[column]
    return held


@njit(cache=True)
def count_streaks(flags: np.ndarray, endings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(rows, columns) how many `flags` have been set since the last of the `endings`."""
    streaks = np.empty(flags.shape, np.int64)
    for row in range(len(flags)):
        for column in range(flags.shape[1]):
            counts[column] = 0 if endings[row, column] else counts[column] + flags[row, column]
            streaks[row, column] = counts[column]
    return streaks


@njit(cache=True)
def innovate(
    modal: np.ndarray,
    missing: np.ndarray,
    fresh: np.ndarray,
    modes: np.ndarray,
    precision: np.ndarray,
    weights: np.ndarray,
    decays: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Turn `modal` (rows, modes) into its innovations, and return the likeliest value of each missing cell.

    A mode is predicted from its fading means, `sums` ÷ `counts`, by `weights` (lags, modes). `modal` was
    projected with 0 in the missing cells. A `fresh` row has no past: it starts the means and innovates 0.
    """
    fills = np.zeros(missing.shape)
    size = modal.shape[1]
    predicted = np.empty(size)
    for row in range(len(modal)):
        for mode in range(size):
            predicted[mode] = 0.0
        for lag in range(len(decays)):
            for mode in range(size):
                predicted[mode] += weights[lag, mode] * sums[lag, mode] / counts[lag]
        error = modal[row]
        for mode in range(size):
            error[mode] -= predicted[mode]
        _fill(error, missing[row], modes, precision, fills[row])
        for lag in range(len(decays)):
            decay = 0.0 if fresh[row] else decays[lag]
            counts[lag] = decay * counts[lag] + 1
            for mode in range(size):
                sums[lag, mode] = decay * sums[lag, mode] + predicted[mode] + error[mode]
        if fresh[row]:
            for mode in range(size):
                error[mode] = 0.0
    return fills


@njit(cache=True, fastmath=True)
def _fill(
    error: np.ndarray, missing: np.ndarray, modes: np.ndarray, precision: np.ndarray, fills: np.ndarray
) -> None:
    """Choose the missing cells that make `error` least: their Gaussian conditional mean, by Cholesky."""
    cells = np.empty(len(missing), np.int64)
    count = 0
    for cell in range(len(missing)):
        cells[count] = cell
        count += missing[cell]
    factor, solution = np.empty((count, count)), np.empty(count)
    for i in range(count):
        total = 0.0
        for mode in range(len(error)):
            total -= modes[cells[i], mode] * error[mode]
        for j in range(i + 1):
            entry = precision[cells[i], cells[j]]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry / factor[j, j] if j < i else max(entry, 1e-30) ** 0.5
        for j in range(i):
            total -= factor[i, j] * solution[j]
        solution[i] = total / factor[i, i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            solution[i] -= factor[j, i] * solution[j]
        solution[i] /= factor[i, i]
        fills[cells[i]] = solution[i]
        for mode in range(len(error)):
            error[mode] += solution[i] * modes[cells[i], mode]
