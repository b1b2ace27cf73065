"""Lasting steps, which are not developing faults: a meter that reads differently, or a switched network."""

from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from gridgene.warning.signature.baseline import Baseline, unit
from gridgene.warning.signature.evidence import Bank
from gridgene.warning.signature.signs import Signs

LASTING_SAMPLES, LASTING_TIME = 6, timedelta(minutes=1)  # Anything shorter is a glitch or a transient.
FIRST_MEASURE_SAMPLES = 16  # after announced switching, without warnings
NETWORK = -1  # in place of a channel
# A jump multiplies the dependents' squared residuals by the first, and adds at least the second.
_JUMP_FACTOR, _JUMP_SQUARES = 5.0, 150.0
_GROWING_FACTOR = 3.0  # A misfit that goes on to grow this much was no step.
_LONGEST_LULL = 2  # samples; a missing reading may hide a step for a moment
_RECENT_DECAY, _LEVEL_SHARE = 0.8, 0.95
_ONE_METER_SHARE = 0.8  # of a jump, if it is to be laid to one channel
_STEADY_HORIZONS = 0.5  # No developing fault stands still for so long.
_GAIN_ERRORS = 4.0  # standard errors, which understate slow ones
_SETTLED_VARIANCES, _SETTLED_BLOCKS = 16.0, 2


@dataclass
class Jump:
    first: np.ndarray  # the residuals just after it
    misfit: float  # their dependents' squares
    residuals: np.ndarray  # their sum since
    samples: int = 1
    lulls: int = 0

    def cause(self, baseline: Baseline) -> int:
        """The channel that best explains its first row, if that also explains what lasted; else `NETWORK`."""
        channel = int(abs(baseline.jump_directions @ self.first).argmax())
        expected, seen = unit(
            baseline.to_mismatch.of(np.array([baseline.step_directions[channel], self.residuals], np.float32))
        )
        return channel if (expected @ seen) ** 2 > _ONE_METER_SHARE else NETWORK


@dataclass
class StepWatch:
    recent: float = 0.0  # the fading peak of the misfit, up to any jump
    jump: Jump | None = None
    doubtful: bool = False
    size: float = 0.0
    growing_samples: int = 0
    steady_samples: int = 0

    @property
    def latest(self) -> float:
        return self.jump.misfit if self.jump else self.recent

    @property
    def is_suspicious(self) -> bool:
        """Until a possible step has proved lasting or not, no warning is raised on it."""
        return self.jump is not None or self.doubtful

    def advance(
        self, baseline: Baseline, signs: Signs, row: int, warning_open: bool, lasting: float
    ) -> int | None:
        """The channel that has stepped, or `NETWORK`, once it has lasted so many samples."""
        misfit, jump = signs.misfits[row], self.jump
        # This runs for every sample, where calls to max() would take most of its time.
        usual = self.recent if self.recent > signs.dependents else signs.dependents
        bar = _JUMP_FACTOR * usual if _JUMP_FACTOR * usual > usual + _JUMP_SQUARES else usual + _JUMP_SQUARES
        caution = _JUMP_FACTOR if warning_open else 1.0  # A fault may worsen in fits.
        if jump and (usual + bar) / 3 < misfit < _GROWING_FACTOR * jump.misfit:
            jump.residuals, jump.samples = jump.residuals + signs.residuals[row], jump.samples + 1
            jump.lulls = 0
        elif jump and misfit < jump.misfit and jump.lulls < _LONGEST_LULL:
            jump.lulls += 1
        elif not jump and misfit > bar * caution:
            self.jump = Jump(signs.residuals[row].astype(float), misfit, np.zeros(len(baseline.channels)))
        else:
            self.jump, self.recent = None, misfit if misfit > _RECENT_DECAY * usual else _RECENT_DECAY * usual
        self.doubtful, size = signs.doubts[row], signs.sizes[row]
        # The view of a lasting step grows and levels off, while that of a glitch fades from the start.
        self.growing_samples = self.growing_samples + 1 if size > _LEVEL_SHARE * self.size else 0
        self.size = max(size, self.size) if size else 0
        if self.jump and self.jump.samples >= lasting:
            return self.jump.cause(baseline)
        self.steady_samples = steady = self.steady_samples + 1 if signs.steady[row] else 0
        has_lasted = self.growing_samples >= lasting or (
            steady >= lasting and steady >= _STEADY_HORIZONS * baseline.horizon
        )
        return int(signs.channels[row]) if has_lasted else None


@dataclass
class Relearning:
    """A meter whose readings count as missing while its new gain is measured against the others."""

    channels: np.ndarray
    announced: bool
    products: np.ndarray  # (3, channels) sums of reading², reading × expected, and expected²
    samples: int = 0
    restarted: bool = False

    @classmethod
    def begin(cls, channels: np.ndarray, announced: bool) -> "Relearning":
        return cls(channels, announced, np.zeros((3, len(channels))))

    def restart(self, outage: np.ndarray) -> int:
        """The first of these rows to learn from. A step that ends in an outage may have been that fault."""
        if self.restarted or not self.announced or not outage.any():
            return 0
        self.products, self.samples, self.restarted = np.zeros_like(self.products), 0, True
        return int(outage.argmax())

    def note(self, readings: np.ndarray, expected: np.ndarray) -> None:
        readings, expected = (rows[:, self.channels].astype(float) for rows in (readings, expected))
        known = np.isfinite(readings * expected)
        self.products += np.where(known, [readings**2, readings * expected, expected**2], 0).sum(axis=1)
        self.samples += int(known.any(axis=1).sum())

    @property
    def gains(self) -> np.ndarray:
        """1 where the readings do not follow what was expected, or are not clearly off it."""
        own, crossed, expected = self.products
        expected = expected.clip(1e-30)
        gains = crossed / expected
        scatter = (own - gains * crossed).clip(0)
        error = np.sqrt(scatter / expected / max(self.samples, 1))
        return np.where((scatter < own / 2) & (abs(gains - 1) > _GAIN_ERRORS * error), gains, 1)


@dataclass
class Tally:
    samples: int = 0
    total: np.ndarray | None = None

    def add(self, rows: np.ndarray) -> None:
        self.samples += len(rows)
        self.total = rows.sum(axis=0, dtype=float) + (0 if self.total is None else self.total)

    @property
    def mean(self) -> np.ndarray:
        return np.zeros(1) if self.total is None else self.total / max(self.samples, 1)


@dataclass
class Shift:
    """The network is not as it was learnt. The dependents' new offsets are taken out, and spreads widen."""

    explained: bool  # by switch states that a power flow follows, so that names still hold
    offsets: np.ndarray | None = None  # (channels,) None until the first block has ended
    variances: np.ndarray | None = None  # (scales, patterns)
    residuals: Tally = field(default_factory=Tally)
    block_residuals: Tally = field(default_factory=Tally)
    squares: Tally = field(default_factory=Tally)  # of z, with the offsets out
    settled_blocks: int = 0

    def level(self, baseline: Baseline, whitened: np.ndarray) -> np.ndarray:
        """Note these residuals, and return them without the offsets."""
        for tally in (self.residuals, self.block_residuals):
            tally.add(whitened * ~baseline.channels.is_driver)
        return whitened if self.offsets is None else whitened - self.offsets.astype(np.float32)

    def note(self, z: np.ndarray) -> None:
        if self.offsets is not None:
            self.squares.add(z**2)

    def end_block(self, bank: Bank, usual: np.ndarray) -> bool:
        """True if the network has behaved as it was learnt for some blocks."""
        latest, self.block_residuals = self.block_residuals, Tally()
        if not latest.samples:
            return False
        settled = (bank.steady_z(latest.mean)[-1] ** 2 < _SETTLED_VARIANCES * usual[-1]).all()
        self.settled_blocks = self.settled_blocks + 1 if settled else 0
        self.offsets = self.residuals.mean
        # The offsets follow the load, so those of a few hours say little of the rest of the day.
        doubt = bank.steady_z(self.offsets) ** 2 * FIRST_MEASURE_SAMPLES / self.residuals.samples
        self.variances = np.maximum(usual, self.squares.mean) + doubt
        return self.settled_blocks >= _SETTLED_BLOCKS
