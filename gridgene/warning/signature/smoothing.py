"""Exponential smoothing of each channel: pseudo-measurements for blanks, and means of the last few values."""

import numpy as np

from gridgene.compiling import kernel

LAG_DECAY = 0.5  # A bus's injection is predicted from the mean of its last few values.
_GUESS_DECAY = 0.93  # A missing load is taken to drift from its last reading towards its mean.
_MEAN_DECAY = 0.995


def fill_blanks(values: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`values` with a guess for each blank, and the share of its channel's variance that is then unknown."""
    filled = np.empty_like(values)
    doubt = np.empty_like(values)
    _fill_guesses(values, state, filled, doubt)
    return filled, doubt


@kernel
def _fill_guesses(values: np.ndarray, state: np.ndarray, filled: np.ndarray, doubt: np.ndarray) -> None:
    guesses = state[0]
    means = state[1]
    known = state[2]
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            mean = means[column]
            is_blank = np.isnan(value)
            guess = mean + np.float32(_GUESS_DECAY) * (guesses[column] - mean) if is_blank else value
            known[column] = np.float32(_GUESS_DECAY**2) * known[column] if is_blank else np.float32(1)
            means[column] = mean + np.float32(1 - _MEAN_DECAY) * (guess - mean)
            filled[row, column] = guesses[column] = guess
            doubt[row, column] = 1 - known[column]


def lagged_means(
    values: np.ndarray, missing: np.ndarray, fresh: np.ndarray, means: np.ndarray, was_missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns) the exponentially weighted means before each row, and which are stale."""
    was_absent = np.concatenate([was_missing[None], missing])
    was_missing[:] = was_absent[-1]
    stale = was_absent[:-1] | fresh[:, None]
    lags = np.empty(values.shape, np.float32)
    _fill_lags(values, stale, means, lags)
    return lags, stale


@kernel
def _fill_lags(values: np.ndarray, stale: np.ndarray, means: np.ndarray, lags: np.ndarray) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            lags[row, column] = means[column]
            kept = 0.0 if stale[row, column] else LAG_DECAY
            means[column] = kept * means[column] + (1 - kept) * values[row, column]
