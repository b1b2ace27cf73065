"""The first stage: set aside what failed meters report, and find the outages and gaps."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gridgene.readings import Samples, to_datetime, to_instant
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.runs import DEAD_VOLTAGE_PU, FAILED_SAMPLES, LONGEST_OUTAGE, after_gap
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.kernels import count_streaks, hold

# One dark meter may be an outage at its bus or its own failure. Matching waits this long to see.
LONE_OUTAGE, LONE_OUTAGE_SAMPLES = timedelta(hours=8), 64
LEAST_SHARE = 0.25  # of the channels; an instant with fewer is skipped
_BRIDGED_INTERVALS = 2  # A row further from the one before cannot be predicted from it.
# Repeats that chance would give once in e⁷ ≈ 1,000 instants are set aside; once in e²⁵, reported.
_DOUBTED_NATS, _FROZEN_NATS = 7.0, 25.0
_PLAUSIBLE_VOLTAGE_PU, _PLAUSIBLE_FACTOR = 2.0, 20.0  # the second, of the grid's largest usual power
_TROUBLES = (NoticeKind.METER_SILENT, NoticeKind.METER_FROZEN, NoticeKind.METER_DEAD)


@dataclass(frozen=True, eq=False)
class Screened:
    values: np.ndarray  # (instants, channels); NaN where missing or not to be trusted
    usable: np.ndarray  # (instants,) not an outage, and enough channels
    broken: np.ndarray  # (instants,) in an outage or just after a long gap: what went before is over
    outage: np.ndarray  # (instants,)
    fresh: np.ndarray  # (instants,) usable, but with no usable row just before
    failed: np.ndarray  # (instants, meters) frozen, garbled, or dead without an outage
    notices: tuple[Notice, ...]


@dataclass
class ScreenState:
    previous: np.ndarray  # (channels,) the latest reading of each
    repeats: np.ndarray  # (channels,) how often in a row it came again
    voltages: np.ndarray  # (meters,) the latest of each
    silent_for: np.ndarray  # (meters,) instants in a row
    dark_for: np.ndarray
    troubles: np.ndarray  # (troubles, meters) which notices are open
    last_time: datetime | None = None
    last_usable: datetime | None = None


@dataclass(frozen=True, eq=False)
class Screen:
    channels: Channels
    repeat_nats: np.ndarray  # (channels,) −log of the chance that a working meter repeats its reading
    limits: np.ndarray  # (channels,) Beyond these, a number is a logger's code for "no value".

    @classmethod
    def fit(cls, channels: Channels, samples: Samples) -> "Screen":
        values = channels.read(samples)
        pairs = np.isfinite(values[1:] - values[:-1]) & (values[1:] != 0)
        repeats = (values[1:] == values[:-1]) & pairs
        sizes = np.quantile(np.nan_to_num(abs(values)), 0.9, axis=0)
        limits = _PLAUSIBLE_FACTOR * sizes[~channels.is_voltage].max(initial=0) or np.inf
        nats = -np.log((repeats.sum(axis=0) + 1) / (pairs.sum(axis=0) + 2))
        return cls(channels, nats, np.where(channels.is_voltage, _PLAUSIBLE_VOLTAGE_PU, limits))

    def start(self) -> ScreenState:
        size, meters = len(self.channels), len(self.channels.meters)
        return ScreenState(
            np.full(size, np.nan),
            np.zeros(size, np.int64),
            np.full(meters, np.nan),
            np.zeros(meters, np.int64),
            np.zeros(meters, np.int64),
            np.zeros((len(_TROUBLES), meters), bool),
        )

    def advance(self, samples: Samples, state: ScreenState) -> Screened:
        channels, interval = self.channels, samples.sampling.interval
        values = channels.read(samples)
        dark = np.ascontiguousarray(_find_dark(samples, state))
        absurd = abs(values) > self.limits
        values[absurd] = np.nan
        garbled = absurd.astype(np.float32) @ channels.membership > 0
        silent = np.isnan(samples.values).all(axis=2) | garbled
        silent_for = count_streaks(silent, ~silent, state.silent_for)
        outage, dead = _tell_outages(samples, count_streaks(dark, ~dark, state.dark_for))
        doubted, frozen = self._find_repeats(values, state)
        values[doubted | dark[:, channels.meter_index]] = np.nan
        usable = ~outage & (np.isfinite(values).sum(axis=1) >= LEAST_SHARE * len(channels))
        troubles = np.stack([silent_for >= FAILED_SAMPLES, frozen, dead], axis=1)
        broken = outage | after_gap(samples, to_instant(state.last_time) if state.last_time else None)
        fresh, times = np.zeros(len(samples), bool), samples.times[usable]
        if len(times):
            before = to_instant(state.last_usable) if state.last_usable else np.datetime64(0, "us")
            fresh[usable] = np.diff(times, prepend=before) > np.timedelta64(_BRIDGED_INTERVALS * interval)
            state.last_usable = to_datetime(times[-1])
        state.last_time = to_datetime(samples.times[-1])
        failed = frozen | garbled | (dark & ~outage[:, None])
        return Screened(values, usable, broken, outage, fresh, failed, _notices(samples, troubles, state))

    def _find_repeats(self, values: np.ndarray, state: ScreenState) -> tuple[np.ndarray, np.ndarray]:
        """The (instants, channels) not to trust and the frozen (instants, meters). Zero is a natural rest."""
        before = np.vstack([state.previous.copy(), hold(values, state.previous)[:-1]])
        again = (values == before) & (values != 0)
        repeats = count_streaks(again, ~again & ~np.isnan(values), state.repeats)
        membership = self.channels.membership
        nats = (repeats * self.repeat_nats).astype(np.float32) @ membership
        lasting = (repeats >= FAILED_SAMPLES).astype(np.float32) @ membership > 0
        return again & (nats > _DOUBTED_NATS)[:, self.channels.meter_index], lasting & (nats > _FROZEN_NATS)


def _find_dark(samples: Samples, state: ScreenState) -> np.ndarray:
    """(instants, meters) without voltage. A blank after a zero counts, unless power flows or all is blank."""
    voltages = np.ascontiguousarray(samples.values[:, :, 0], float)
    held = hold(voltages, state.voltages)
    return (held < DEAD_VOLTAGE_PU) & (~np.isnan(voltages) | (samples.values[:, :, 1:] == 0).any(axis=2))


def _tell_outages(samples: Samples, dark_for: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The instants of outages, and the (instants, meters) that are dead: dark in a grid that is not."""
    if not dark_for.any():
        return np.zeros(len(dark_for), bool), dark_for > 0
    interval = samples.sampling.interval
    flowing = abs(samples.values[:, :, 1]) > 0  # Power without voltage: a blown fuse at the meter.
    unpowered = (dark_for > 0) & (dark_for <= LONGEST_OUTAGE / interval) & ~flowing
    several = unpowered.sum(axis=1, keepdims=True) > 1
    waiting = unpowered & (several | (dark_for <= min(LONE_OUTAGE / interval, LONE_OUTAGE_SAMPLES)))
    return waiting.any(axis=1), (dark_for >= FAILED_SAMPLES) & ~waiting


def _notices(samples: Samples, troubles: np.ndarray, state: ScreenState) -> tuple[Notice, ...]:
    changes = troubles != np.concatenate([state.troubles[None], troubles[:-1]])
    state.troubles = troubles[-1]
    return tuple(
        Notice(
            _TROUBLES[trouble],
            to_datetime(samples.times[row]),
            samples.meters[meter],
            ended=not troubles[row, trouble, meter],
        )
        for row, trouble, meter in zip(*changes.nonzero(), strict=True)
    )
