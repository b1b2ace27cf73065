"""The loops in which each row needs the one before. They update their state arrays in place."""

import numpy as np

from gridgene.compiling import kernel, subroutine


@kernel
def fade(
    terms: np.ndarray, decays: np.ndarray, norms: np.ndarray, resets: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """(rows, scales, columns) `norms` × the fading sums of `terms`, which has that shape or one scale.

    `sums` (scales, columns) stands before the first row, and is emptied before each row in `resets`.
    """
    faded = np.empty((len(terms), len(decays), terms.shape[2]), np.float32)
    for row in range(len(terms)):
        for scale in range(len(decays)):
            decay, norm, own = (
                0.0 if resets[row] else decays[scale],
                norms[scale],
                min(scale, terms.shape[1] - 1),
            )
            for column in range(terms.shape[2]):
                sums[scale, column] = total = decay * sums[scale, column] + terms[row, own, column]
                faded[row, scale, column] = norm * total
    return faded


@subroutine
def _remember(row: np.ndarray, fresh: bool, decays: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Take `row` into the fading means, `sums` (lags, columns) ÷ `counts`. A `fresh` one starts them."""
    for lag in range(len(decays)):
        decay = 0.0 if fresh else decays[lag]
        counts[lag] = decay * counts[lag] + 1
        for column in range(len(row)):
            sums[lag, column] = decay * sums[lag, column] + row[column]


@kernel
def lay_out_lags(
    terms: np.ndarray,
    straight: np.ndarray,
    origin: np.ndarray,
    fresh: np.ndarray,
    learnt: np.ndarray,
    decays: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Write each `learnt` row and the fading means before it into `terms`, and return how many there were."""
    size, place, offsets = len(origin), 0, np.empty(len(origin))
    for row in range(len(straight)):
        for channel in range(size):
            offsets[channel] = straight[row, channel] - origin[channel]
        if learnt[row]:
            for channel in range(size):
                terms[0, place, channel] = offsets[channel]
            for lag in range(len(decays)):
                share = 1 / counts[lag]
                for channel in range(size):
                    terms[1 + lag, place, channel] = sums[lag, channel] * share
            place += 1
        _remember(offsets, fresh[row], decays, sums, counts)
    return place


@kernel
def hold(values: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """`values` (rows, columns) with each NaN replaced by the `latest` number in its column."""
    held = np.empty_like(values)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value, before = values[row, column], latest[column]
            held[row, column] = latest[column] = before if np.isnan(value) else value
    return held


@kernel
def offsets(values: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """`values` (rows, columns) less their `centre`, as float32; 0 where they are missing."""
    centred = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            offset = values[row, column] - centre[column]
            centred[row, column] = 0 if np.isnan(offset) else offset
    return centred


@kernel
def innovate(
    modal: np.ndarray,
    values: np.ndarray,
    centre: np.ndarray,
    fresh: np.ndarray,
    modes: np.ndarray,
    precision: np.ndarray,
    weights: np.ndarray,
    decays: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Turn `modal` (rows, modes) into its innovations, and give each missing cell of `values` its likeliest.

    A mode is predicted from its fading means, `sums` ÷ `counts`, by `weights` (lags, modes). `modal` was
    projected with the `centre` in the missing cells. A `fresh` row has no past: it starts the means and
    innovates 0.
    """
    size = modal.shape[1]
    predicted, error = np.empty(size), np.empty(size)
    for row in range(len(modal)):
        predicted[:] = 0
        for lag in range(len(decays)):
            share = 1 / counts[lag]
            for mode in range(size):
                predicted[mode] += weights[lag, mode] * sums[lag, mode] * share
        blanks = 0
        for mode in range(size):
            error[mode] = modal[row, mode] - predicted[mode]
            blanks += np.isnan(values[row, mode])
        if blanks:
            _fill(error, values[row], centre, modes, precision)
        kept = 0.0 if fresh[row] else 1.0
        for mode in range(size):
            modal[row, mode] = kept * error[mode]
            predicted[mode] += error[mode]
        _remember(predicted, fresh[row], decays, sums, counts)


@subroutine
def _fill(
    error: np.ndarray, values: np.ndarray, centre: np.ndarray, modes: np.ndarray, precision: np.ndarray
) -> None:
    """Choose the missing cells that make `error` least: their Gaussian conditional mean, by Cholesky."""
    cells = np.empty(len(values), np.int64)
    count = 0
    for cell in range(len(values)):
        cells[count] = cell
        count += np.isnan(values[cell])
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
        values[cells[i]] = centre[cells[i]] + solution[i]
        for mode in range(len(error)):
            error[mode] += solution[i] * modes[cells[i], mode]
