"""A record's time axis, from its sampling rates and its timestamps."""

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.comtrade.config import Config

MAX_DURATION_S = 1e9
STAMP_TOLERANCE = 0.2  # Of a period: the rounding and jitter of timestamps.


def time_axis(timestamps: np.ndarray, config: Config, file: str) -> tuple[np.ndarray, list[str]]:
    """Seconds from the first sample, and notes for the user.

    Rates are exact where timestamps are rounded, so rates rule when the file has them.
    """
    with np.errstate(all="ignore"):
        stamps_s = timestamps * config.timestamp_unit_s
        if all(rate.hz for rate in config.rates):
            times_s, notes = _from_rates(stamps_s, config)
        else:
            times_s = stamps_s - stamps_s[0]
            notes = []
        wrong = np.flatnonzero(~((np.diff(times_s, prepend=-1) > 0) & (times_s < MAX_DURATION_S)))
    if wrong.size:
        cause = f"no sampling rate times sample {wrong[0] + 1}, and its timestamp is missing or out of order"
        raise InputError(cause, file=file)
    return times_s, notes


def _from_rates(stamps_s: np.ndarray, config: Config) -> tuple[np.ndarray, list[str]]:
    times_s = np.empty(len(stamps_s))
    notes = []
    ends = [min(rate.last_sample, len(times_s)) for rate in config.rates[:-1]] + [len(times_s)]
    first = 0
    for rate, end in zip(config.rates, ends, strict=True):
        if end == first:
            continue
        origin_s = 0.0
        if first:
            step_s, paused = _step_between_rates(stamps_s, times_s, first, 1 / rate.hz)
            origin_s = times_s[first - 1] + step_s
            if paused:
                notes.append(f"The recorder paused for {step_s:.3f} s before sample {first + 1}.")
        times_s[first:end] = origin_s + np.arange(end - first) / rate.hz
        first = end
    return times_s, notes


def _step_between_rates(
    stamps_s: np.ndarray, times_s: np.ndarray, first: int, period_s: float
) -> tuple[float, bool]:
    """The time to a rate's first sample, and whether that is a pause.

    Recorders differ on which of the two rates this step has, and some stop between bursts. The timestamps
    settle it, if they keep time otherwise; if not, the step has the new rate.
    """
    if first < 2:
        return period_s, False
    earlier_period_s = times_s[first - 1] - times_s[first - 2]
    earlier_step_s, step_s = np.diff(stamps_s[first - 2 : first + 1])
    if not (abs(earlier_step_s / earlier_period_s - 1) < STAMP_TOLERANCE and step_s > 0):
        return period_s, False
    for regular_s in (period_s, earlier_period_s):
        if abs(step_s / regular_s - 1) < STAMP_TOLERANCE:
            return regular_s, False
    return step_s, step_s > max(period_s, earlier_period_s)
